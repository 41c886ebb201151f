"""The one channel for whatever featlab changes or doubts in a user's data."""

import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE_DIRECTORY = str(Path(__file__).parent.parent)


class DataWarning(UserWarning):
    """Something that featlab changed or doubts in the data.

    The command line prints these, the explorer shows them, and runs and models store them.

    Attributes
    ----------
    code : str
        The kind of warning, such as "target_leakage" or "unseen_level".
    message : str
        What happened. It quotes no cell of the table, so it is safe to store.
    column : str or None
        The column concerned, if there is one.
    count : int or None
        The number of rows or cells concerned.
    detail : str
        Examples from the table, or a remedy that quotes one. Shown, and never stored.

    Examples
    --------
    >>> import warnings
    >>> import featlab
    >>> with warnings.catch_warnings(action="error", category=featlab.DataWarning):
    ...     warnings.warn(featlab.DataWarning("unseen_level", "'city' has an unseen level."))
    Traceback (most recent call last):
    featlab.DataWarning: 'city' has an unseen level.
    """

    __module__ = "featlab"

    def __init__(
        self,
        code: str,
        message: str,
        column: str | None = None,
        count: int | None = None,
        detail: str = "",
    ) -> None:
        super().__init__(code, message, column, count, detail)
        self.code, self.message, self.detail = code, message, detail
        self.column, self.count = column, count

    def without_detail(self) -> DataWarning:
        """Returns the part that a run or a model stores."""
        return DataWarning(self.code, self.message, self.column, self.count)

    def __str__(self) -> str:
        return f"{self.message} {self.detail}".rstrip()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataWarning) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


def emit_warnings(data_warnings: Iterable[DataWarning]) -> None:
    """Raises each as a Python warning, attributed to the first caller outside featlab."""
    for warning in data_warnings:
        warnings.warn(warning, stacklevel=2, skip_file_prefixes=(_PACKAGE_DIRECTORY,))

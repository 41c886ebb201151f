"""The model file: a zip of JSON and plain arrays. Loading one runs no code from it."""

import contextlib
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from featlab._base.errors import InputError
from featlab.ensemble.manifest import Manifest
from featlab.ensemble.model import Model
from featlab.ensemble.stored_ensemble import StoredEnsemble, collect_arrays
from featlab.tables.schema import StoredRecord
from featlab.tables.table import Column
lazy from featlab.ensemble.format_1 import upgrade_format_1

FORMAT = 3
_DTYPE_BY_SUFFIX = {".f32": "<f4", ".f64": "<f8", ".i32": "<i4"}
_MAX_UNCOMPRESSED_BYTES = 2 << 30
# What zipfile, zlib, json, pydantic and NumPy raise on corrupt content.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError,
    RuntimeError, StopIteration,
)  # fmt: skip


class _Description(StoredRecord):
    """The content of `model.json`."""

    format: Literal[2, 3]
    """Format 3 added fields, whose defaults give the behaviour of format 2."""
    manifest: Manifest
    ensemble: StoredEnsemble


def serialize_model(model: Model) -> bytes:
    """Equal models give equal bytes: the archive holds no timestamp."""
    ensemble = StoredEnsemble.from_ensemble(model.ensemble)
    description = _Description(format=3, manifest=model.manifest, ensemble=ensemble)
    entries = {"model.json": json.dumps(description.model_dump(mode="json"), indent=1).encode()}
    for name, array in collect_arrays(model.ensemble).items():
        entries[name] = array.astype(_DTYPE_BY_SUFFIX[Path(name).suffix]).tobytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def load_model(path: str | os.PathLike[str] | BinaryIO) -> Model:
    """Open a model that `featlab fit`, the explorer or an estimator saved.

    Loading runs no code from the file, and imports neither JAX nor Textual.

    Parameters
    ----------
    path : str, path-like or binary file
        A model file of any format.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is unreadable, corrupt or from a later release.

    Examples
    --------
    >>> import featlab
    >>> featlab.fit("sklearn:diabetes", "progression", input=["age", "bmi"]).save("my.model")
    >>> featlab.load_model("my.model").required_columns
    {'age': 'number', 'bmi': 'number'}
    """
    if not isinstance(path, str | os.PathLike):
        return _read_archive(path, "The file")
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from None
    with file:
        return _read_archive(file, os.fspath(path))


# A pickled model refers to this function, by its public name.
load_model.__module__ = "featlab"


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Tells a model from a table, which may be a zip too: a workbook is one."""
    file = Path(path).expanduser()
    try:
        with zipfile.ZipFile(file) if file.is_file() else contextlib.nullcontext() as archive:
            return archive is not None and "model.json" in archive.namelist()
    except _CORRUPTION_ERRORS:
        return file.suffix == ".model"


def _read_archive(file: BinaryIO, name: str) -> Model:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise ValueError("the archive exceeds the size limit")
            content = json.loads(archive.read("model.json"))
            if content["format"] > FORMAT:
                raise InputError(f"{name} is from a later featlab. Upgrade to open it.")
            arrays = {
                entry: np.frombuffer(archive.read(entry), _DTYPE_BY_SUFFIX[Path(entry).suffix])
                for entry in archive.namelist()
                if entry != "model.json"
            }
        if content["format"] == 1:
            content = upgrade_format_1(content)
        description = _Description.model_validate(content)
        model = Model(description.manifest, description.ensemble.to_ensemble(arrays))
        _check_consistency(model)
    except InputError:
        raise
    except _CORRUPTION_ERRORS:
        raise InputError(f"{name} is damaged, or is not a featlab model.") from None
    return model


def _check_consistency(model: Model) -> None:
    """Predicts one row of missing values, which fails if the shapes do not fit together."""
    columns = {
        name: Column(name, kind, np.full(1, np.nan))
        for name, kind in model.required_columns.items()
    }
    values = model.ensemble.predict(columns, 1)
    if values.size != max(len(model.classes), 1) or not np.isfinite(values).all():
        raise ValueError("the weights do not match their description")

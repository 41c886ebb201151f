"""The schema of `model.json` in format 1, and its conversion to format 2.

These records describe files that exist, so they never change.
"""

from typing import Any, Literal

from featlab.tables.formats import ColumnKind
from featlab.tables.options import ReadOptions
from featlab.tables.schema import Schema, StoredRecord, create_format_1_schema

_RENAMED_KEYS = {
    "centre": "center",
    "spread": "scale",
    "marks_blanks": "has_missing_indicator",
    "cycles": "periods",
    "share": "weight",
    "style": "encoding",
}

type _Encoding = Literal["plain", "bins"]
type _Shape = tuple[int, int]


class _Target(StoredRecord):
    name: str
    classes: tuple[str, ...]
    centre: float
    spread: float


class _Code(StoredRecord):
    name: str
    kind: Literal["number", "category", "date"]
    means: tuple[float, ...]
    marks_blanks: bool
    levels: tuple[str, ...]
    centre: float
    spread: float
    knots: tuple[float, ...]
    cycles: tuple[float, ...]


class _Reading(StoredRecord):
    """Format 1 wrote every key, and set only `dates` and `missing`."""

    sheet: None = None
    encoding: None = None
    separator: None = None
    decimal: None = None
    header: None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: tuple[str, ...] = ()
    kinds: dict[str, str] = {}  # noqa: RUF012


class _Net(StoredRecord):
    hidden: tuple[_Shape, ...]
    hidden_bias: tuple[_Shape, ...]
    output: _Shape
    output_bias: _Shape


class _Member(StoredRecord):
    share: float
    style: _Encoding
    activation: Literal["relu", "squareplus"]
    nets: tuple[_Net, ...]


class _Description(StoredRecord):
    format: Literal[1]
    target: _Target
    codes: dict[_Encoding, tuple[_Code, ...]]
    roles: dict[str, Literal["input", "output", "both", "drop"]]
    ids: tuple[str, ...]
    reading: _Reading
    held_out: tuple[int, float, float, float | None]
    """The row count, the error, the error of a constant prediction, and the accuracy."""
    rows: int
    output_share: float
    give_aways: tuple[str, ...]
    members: tuple[_Member, ...]


def upgrade_format_1(content: Any) -> dict[str, Any]:
    """Validates the content of a format 1 `model.json`, and returns its format 2 equivalent."""
    description = _Description.model_validate(content)
    old = description.model_dump()
    score_keys = ("row_count", "error", "constant_error", "accuracy")
    manifest = {
        "roles": old["roles"],
        "table_schema": _build_schema(description),
        "feature_names": [code.name for code in next(iter(description.codes.values()))],
        "copied_columns": old["ids"],
        "row_count": old["rows"],
        "score": dict(zip(score_keys, old["held_out"], strict=True)),
        "output_share": old["output_share"],
        "warnings": [{"code": "target_leakage", "message": text} for text in old["give_aways"]],
    }
    ensemble = {
        "target": _rename_keys(old["target"]),
        "encoders": {key: [*map(_rename_keys, codes)] for key, codes in old["codes"].items()},
        "members": [*map(_rename_keys, old["members"])],
    }
    return {"format": 2, "manifest": manifest, "ensemble": ensemble}


def _rename_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {_RENAMED_KEYS.get(key, key): value for key, value in record.items()}


def _build_schema(description: _Description) -> Schema:
    codes, target = next(iter(description.codes.values())), description.target
    kinds: dict[str, ColumnKind] = {code.name: code.kind for code in codes}
    kinds[target.name] = "category" if target.classes else "number"
    levels = {code.name: code.levels for code in codes} | {target.name: target.classes}
    options = ReadOptions(dates=description.reading.dates, missing=description.reading.missing)
    return create_format_1_schema(kinds, options, levels).select(kinds, omissible=[target.name])

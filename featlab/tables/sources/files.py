"""Identifies a file's format by its content, decompresses it, and calls the matching loader."""

import bz2
import gzip
import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy from compression import zstd

import pandas as pd
lazy import pyarrow
lazy import pyarrow.ipc
lazy import pyarrow.parquet

from featlab._base.errors import InputError
from featlab.tables.limits import MAX_BYTES, check_size
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import normalize_cell
from featlab.tables.schema import Schema
from featlab.tables.sources.frames import load_data
from featlab.tables.sources.grid import Grid
lazy from featlab.tables.sources.delimited import load_delimited
lazy from featlab.tables.sources.workbook import load_sheets, load_workbook

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET, _ARROW = b"PAR1\x15", b"ARROW1\0"
_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml", "xl/workbook.xml"}
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: zstd.open(stream),
}
_UNSUPPORTED_FORMATS = {
    "an ARFF file": rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s",
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[XAB][23]\n|X\n\0\0",
    "an SQLite database": rb"SQLite format 3\0",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05][\x95c(}\]]",
    "a PDF document": rb"%PDF-",
    "an Avro file": rb"Obj\x01",
    "a tar, 7z or RAR archive": rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a",
    "JSON": rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*[\[{])',
    "HTML or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)",
}


def load_file(path: Path, options: ReadOptions, schema: Schema | None) -> Grid:
    stored = _read_bytes(path)
    data = _decompress(path.name, stored)
    if data.startswith((_ZIP, _OLE)):
        return load_workbook(path.name, data, options, schema)
    if options.sheet is not None and schema is None:
        raise InputError(f"--sheet: {path.name} is not a workbook, so it has no sheets.")
    if data.startswith((_PARQUET, _ARROW)):
        return _load_arrow(path.name, data)
    if _STATA.match(data):
        return _load_stata(path.name, data)
    for description, signature in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, data):
            raise InputError(
                f"{path.name} is {description}, which featlab does not read. "
                "Save the table as CSV, Parquet or a workbook."
            )
    return load_delimited(path.name, data, options, schema, path if data is stored else None)


def list_sheets(path: str | Path) -> list[str]:
    """Returns the sheets of a workbook that are not empty, and [] for any other file."""
    path = Path(path).expanduser()
    data = _decompress(path.name, _read_bytes(path))
    return [*load_sheets(path.name, data)] if data.startswith((_ZIP, _OLE)) else []


def _read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a directory or a stream. Name a regular file.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path.name} has {size:,} bytes and the limit is {MAX_BYTES:,}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None


def _decompress(name: str, data: bytes) -> bytes:
    try:
        return _extract_content(name, data)
    except (
        OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile,
        zstd.ZstdError,
    ) as error:  # fmt: skip
        noun = "a workbook or a zip archive" if data.startswith(_ZIP) else "a compressed file"
        raise InputError(f"Cannot open {name} as {noun}: {error}.") from None


def _extract_content(name: str, data: bytes) -> bytes:
    open_stream = next((f for magic, f in _DECOMPRESSORS.items() if re.match(magic, data)), None)
    if open_stream:
        stream = open_stream(io.BytesIO(data))
    elif data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [each for each in archive.namelist() if not re.search(r"/$|^__MACOSX/", each)]
        if _WORKBOOK_MEMBERS.intersection(members):
            return data
        if len(members) != 1:
            raise InputError(f"{name} is a zip archive of {len(members)} files. Extract one.")
        stream = archive.open(members[0])
    else:
        return data
    content = io.BytesIO()
    with stream:
        while chunk := stream.read(1 << 24):
            if content.tell() + len(chunk) > MAX_BYTES:
                raise InputError(
                    f"{name} decompresses to more than {MAX_BYTES:,} bytes, the limit."
                )
            content.write(chunk)
    return content.getvalue()


def _load_arrow(name: str, data: bytes) -> Grid:
    format_name = "Parquet" if data.startswith(_PARQUET) else "Arrow"
    try:
        buffer = pyarrow.BufferReader(data)
    except ImportError:
        raise InputError(
            f"{name} is a {format_name} file, which needs the parquet extra: pip install pyarrow"
        ) from None
    try:
        if format_name == "Parquet":
            file = pyarrow.parquet.ParquetFile(buffer)
            check_size(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
        else:
            table = pyarrow.ipc.open_file(buffer).read_all()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {name} as {format_name}: {error}") from None
    if len(set(table.column_names)) < table.num_columns:
        raise InputError(f"{name} has more than one column with the same name.")
    # pandas stores its index last, or as a range in the metadata. A named index is data.
    columns: dict[str, Any] = {}
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, str) and index in table.column_names:
            columns[index] = table[index]
        elif isinstance(index, dict) and index["name"] is not None:
            values = range(index["start"], index["stop"], index["step"])
            columns |= {index["name"]: values} if len(values) == table.num_rows else {}
    columns |= zip(table.column_names, table.columns, strict=True)
    grid = load_data({k: v for k, v in columns.items() if not str(k).startswith("__index_level_")})
    grid.names = [normalize_cell(each) for each in grid.names]
    return grid


def _load_stata(name: str, data: bytes) -> Grid:
    try:
        frame = pd.read_stata(io.BytesIO(data))
    except (ValueError, LookupError, OSError, struct.error) as error:
        raise InputError(f"Cannot read {name} as a Stata file: {error}") from None
    return load_data(frame)

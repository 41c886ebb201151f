"""Workbooks, Parquet, Arrow, Stata and in-memory data."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featlab._base.errors import InputError
from featlab.tables.options import ReadOptions
from featlab.tables.read import list_sheets, read_table

COLUMNS = {
    "town": ["Zürich", "Oslo", "Oslo"],
    "price": [1250.5, None, 0.125],
    "sold": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1), None],
    "rooms": [3, 12, 4],
}
ROWS = [list(COLUMNS), *map(list, zip(*COLUMNS.values(), strict=True))]
CSV = "town,price,sold,rooms\nZürich,1250.5,2024-01-31,3\nOslo,,2024-02-01,12\nOslo,0.125,,4\n"


def get_contents(table):
    return {name: (column.kind, column.to_strings()) for name, column in table.columns.items()}


@pytest.mark.parametrize(
    "convert",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pa.table(columns).to_pylist(),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).to_dict(),
        lambda columns: pl.DataFrame(columns).cast({"rooms": pl.Int128}),
        lambda columns: dict(pd.DataFrame(columns).items()),
    ],
)
def test_in_memory_data_equals_csv(read_content, convert):
    assert read_table(convert(COLUMNS)).fingerprint == read_content(CSV).fingerprint


@pytest.mark.parametrize("method", ["to_parquet", "to_feather", "to_stata"])
def test_binary_file_equals_csv(read_content, tmp_path, method):
    frame = pd.DataFrame(COLUMNS).astype({"sold": "datetime64[s]"}).set_index("town")
    getattr(frame.reset_index() if method == "to_feather" else frame, method)(tmp_path / "table")
    assert read_table(tmp_path / "table").fingerprint == read_content(CSV).fingerprint
    assert list_sheets(tmp_path / "table") == []


def test_workbook_equals_csv(read_content, write_workbook):
    sales = [[None, *row] for row in (["Sales"], [], *ROWS)]
    path = write_workbook(cover=[["See the next sheet"]], empty=[], sales=sales)
    path = path.rename(path.with_suffix(".csv"))
    table = read_table(path)
    assert table.fingerprint == read_content(CSV).fingerprint
    assert "--sheet" in table.warnings[0].message
    assert list_sheets(path) == ["cover", "sales"]
    with pytest.raises(InputError, match="Did you mean 'sales'"):
        read_table(path, ReadOptions(sheet="sale"))


def test_schema_selects_sheet_by_names(read_content, write_workbook):
    table, path = read_content(CSV), write_workbook(other=[["a", "b"], [1, 2]], sales=ROWS)
    assert read_table(path, schema=table.schema).fingerprint == table.fingerprint


def test_merged_cells_fill_their_rows(write_workbook):
    rows = [["Survey"], ["site", "Measurements"], [None, "x", "y"]]
    rows += [["north", 1, 5], [None, 2, None], [None, 3, 7], ["south", 4], [None, 5, 9]]
    rows += [["Source: the field book"]]
    merged = ["A1:C1", "A2:A3", "B2:C2", "A4:A6", "A7:A8", "C4:C5", "B7:C7", "A9:C9"]
    assert get_contents(read_table(write_workbook(merged, data=rows))) == {
        "site": ("category", ["north", "north", "north", "south", "south"]),
        "x": ("number", ["1", "2", "3", "4", "5"]),
        "y": ("number", ["5", "5", "7", "4", "9"]),
    }


def test_distant_cell_on_unused_sheet(read_content, write_workbook):
    workbook = openpyxl.load_workbook(path := write_workbook(notes=[["a"]], sales=ROWS))
    workbook["notes"]["XFD1048576"] = "b"
    workbook.save(path)
    assert read_table(path).fingerprint == read_content(CSV).fingerprint
    with pytest.raises(InputError, match="Cannot read the sheet 'notes'"):
        read_table(path, ReadOptions(sheet="notes"))


def test_times_and_durations_are_seconds(write_workbook):
    columns = {
        "start": [datetime.time(8, 7), datetime.time(17, 45, 30)],
        "wait": [datetime.timedelta(minutes=5), datetime.timedelta(hours=26)],
    }
    path = write_workbook(data=[list(columns), *zip(*columns.values(), strict=True)])
    for source in (path, columns, pa.table(columns), pl.DataFrame(columns), pd.DataFrame(columns)):
        assert get_contents(read_table(source)) == {
            "start": ("number", ["29220", "63930"]),
            "wait": ("number", ["300", "93600"]),
        }


@pytest.mark.parametrize("container", ["parquet", "arrow", "pandas", "polars"])
def test_arrow_types(tmp_path, container):
    table = pa.table(
        {
            "day": pa.array([datetime.date(1970, 1, 2), None], pa.date32()),
            "view": pa.array(["a", None], pa.string_view()),
            "coded": pa.array(["x", "y"]).dictionary_encode(),
            "amount": pa.array([Decimal("1.500"), None], pa.decimal128(6, 3)),
            "key": pa.array([2**60 + 1, None]),
            "half": pa.array([0.5, None], pa.float32()),
            "nothing": pa.nulls(2),
            "list": [[1], [2, 3]],
            "struct": [{"a": 1}, {"a": 2}],
        }
    )
    pq.write_table(table, tmp_path / "table.parquet")
    source = {
        "parquet": lambda: tmp_path / "table.parquet",
        "arrow": lambda: table,
        "pandas": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": lambda: pl.from_arrow(table),
    }[container]()
    result = read_table(source, ReadOptions(decimal=","))
    assert get_contents(result) == {
        "day": ("date", ["1970-01-02", ""]),
        "view": ("category", ["a", ""]),
        "coded": ("category", ["x", "y"]),
        "amount": ("number", ["1.5", ""]),
        "key": ("category", [str(2**60 + 1), ""]),
        "half": ("number", ["0.5", ""]),
        "nothing": ("number", ["", ""]),
        "list": ("text", ["[1]", "[2, 3]"]),
        "struct": ("text", ['{"a": 1}', '{"a": 2}']),
    }
    assert result.get_column("list").exclusion_reason == "nested values"


def test_pandas_dtypes_are_read_without_mutation():
    times = pd.to_datetime(["1970-01-02 01:00", None, "1970-01-03 13:00"])
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3], dtype="Int64"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "grade": pd.Categorical([10, 2, None], categories=[10, 2, 5]),
            "when": times.tz_localize("Etc/GMT-1"),
            "month": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
            "mixed": [1.5, "2", None],
            "wait": pd.to_timedelta([60, None, 1], unit="s"),
            "ratio": [np.inf, 1.0, 2.0],
            "sparse": pd.arrays.SparseArray([0.0, 0.0, 2.5], fill_value=0.0),
        }
    )
    before = frame.copy(deep=True)
    table = read_table(frame)
    assert get_contents(table) == {
        "0": ("number", ["1", "", "3"]),
        "flag": ("category", ["True", "", "False"]),
        "grade": ("category", ["10", "2", ""]),
        "when": ("date", ["1970-01-02 00:00:00", "", "1970-01-03 12:00:00"]),
        "month": ("date", ["2024-01-01", "", "2024-03-01"]),
        "mixed": ("number", ["1.5", "2", ""]),
        "wait": ("number", ["60", "", "1"]),
        "ratio": ("number", ["", "1", "2"]),
        "sparse": ("number", ["0", "0", "2.5"]),
    }
    pd.testing.assert_frame_equal(frame, before)
    assert table.take(np.array([2, 0])).get_column("grade").to_strings() == ["", "10"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3], "not a 1-D list"),
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], index=[1, 0])}, "different indexes"),
        (np.ones((2, 2), complex), "Complex data"),
        (pa.table([[1], [2]], names=["a", "a"]), "same name"),
        ({}, "no columns"),
        ({"a": []}, "no rows"),
    ],
)
def test_invalid_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_table(data)


def test_optional_and_heavy_imports(tmp_path):
    (tmp_path / "a.csv").write_text(CSV, encoding="utf-8")
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "a.parquet")
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import featlab.tables.table\n"
        "assert not {'pandas', 'scipy', 'pydantic'} & set(sys.modules)\n"
        "import featlab.tables.schema\n"
        "assert 'pandas' not in sys.modules\n"
        "from featlab.tables.read import read_table\n"
        "print(read_table(sys.argv[1] + '/a.csv').row_count)\n"
        "read_table(sys.argv[1] + '/a.parquet')"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True
    )
    assert result.stdout == "3\n", result.stderr
    assert "pip install pyarrow" in result.stderr

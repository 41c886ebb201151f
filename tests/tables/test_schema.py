"""New data is read as the training data was, row for row, or is reported or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError

from featlab._base.errors import InputError
from featlab.tables.options import ReadOptions
from featlab.tables.read import read_table
from featlab.tables.schema import Schema, create_format_1_schema

WEIGHTS = [50 + index * 1.5 for index in range(31)]


def get_counts(table):
    return [(warning.code, warning.column, warning.count) for warning in table.warnings]


@pytest.mark.parametrize(
    ("training", "options", "cells", "expected"),
    [
        (["1,5", "3000"], {"decimal": ","}, ["2.500"], ["2500"]),
        (["1.200", "3.000"], {"decimal": ","}, ["2.500"], ["2500"]),
        (["1,5", "3000"], {"decimal": ","}, ["2.500", "0.5"], ["2.5", "0.5"]),
        (["1,5", "3,5"], {}, ["2.513"], ["2.513"]),
        (["1.5", "3.5"], {}, ["2,513"], ["2.513"]),
        (["1.5", "3000.5"], {}, ["2,513"], ["2513"]),
        (["1", "3000"], {}, ["2,513"], ["2513"]),
        (["1000.5", "3000.5"], {}, ["2.513"], ["2.513"]),
        (["13/01/2023", "20/12/2023"], {}, ["02/11/2023"], ["2023-11-02"]),
        (["01/13/2023", "12/20/2023"], {}, ["02/11/2023"], ["2023-02-11"]),
        (["13/01/2023", "20/12/2023"], {}, ["2/11/23", "2/25/23"], ["2023-02-11", "2023-02-25"]),
        (["01/13/2023", "12/20/2023"], {}, ["02.11.2023"], ["2023-11-02"]),
        (["01.13.2023", "12.20.2023"], {}, ["02.11.2023"], ["2023-02-11"]),
        (["O'Neil", "Lee"], {}, ["O’Neil"], ["O'Neil"]),
        (["1/14/50", "12/1/99"], {}, ["1/2/55"], ["1955-01-02"]),
        (["1931-01-14", "1999-12-01"], {}, ["1/22/35"], ["1935-01-22"]),
        (["2024-01-14", "2024-12-01"], {}, ["45322", "20240131"], ["2024-01-31"] * 2),
        (["2024-01-31 10:00+03:00"], {}, ["2024-01-31 11:00"], ["2024-01-31 08:00:00"]),
        (["0.1", "0.9"], {}, ["40%"], ["0.4"]),
        (["10%", "90%"], {}, ["0.4", "40%"], ["0.4", "0.4"]),
        (["70 kg", "80 kg"], {}, ["75", "76 KG"], ["75", "76"]),
        (["10", "20"], {}, ["$15"], ["15"]),
        (["1.5", "2.5"], {}, ["<1.5"], ["1.5"]),
        (["59:30", "1:02:03"], {}, ["58:00"], ["3480"]),
        (["0", "1"], {}, ["TRUE", "false"], ["1", "0"]),
        (["20", "25", "-999"], {}, ["-999"], [""]),
        (["20", "25", "21"], {"missing": ("a=21",)}, ["21.0"], [""]),
        (["Paris", "Oslo"], {}, ["paris ", "OSLO", "Rome"], ["Paris", "Oslo", "Rome"]),
        (["Aa", "aa"], {}, ["AA", "aa"], ["AA", "aa"]),
        (["006", "007"], {}, ["7", "6.0"], ["007", "006"]),
        (["1.1", "1.10"], {"kinds": {"a": "category"}}, ["1.10"], ["1.10"]),
        (["0.5", "1.5"], {"kinds": {"a": "category"}}, ["1,5"], ["1.5"]),
        (["False", "True"], {}, ["TRUE", "0", "WAHR"], ["True", "False", "True"]),
        (["FR", "NA", "US"], {}, ["NA"], ["NA"]),
        (["red", "blue"], {}, ["NA"], [""]),
    ],
)
def test_cells_are_read_by_training_format(read_cells, training, options, cells, expected):
    stored = read_cells(training, **options).schema.model_dump_json()
    table = read_cells(cells, Schema.model_validate_json(stored))
    assert table.get_column("a").to_strings() == expected


@pytest.mark.parametrize(
    ("training", "cells", "message"),
    [
        (["70 kg", "80 kg"], ["154 lb"], "'lb'.* 'kg'"),
        (["70 kg", "80 kg"], ["75 kg", "75 kg", "12 stone", "154 lb"], "'lb'.* 'kg'"),
        (["$10", "$20"], ["¥1500"], r"'¥'.* '\$'"),
        (["10", "20"], ["$10", "¥1500"], r"'\$' and '¥'"),
        (["5", "50", "95"], ["40%"], "5 to 95 with no unit"),
        (["10%", "90%"], ["40"], "40 with no unit"),
        (["2024-01-31"], ["01/02/2024"], "--dates"),
        (WEIGHTS, ["red"], "no number in 1 of 1 row.*'red' in row 1"),
        (WEIGHTS, [1000 * weight for weight in WEIGHTS], "another scale.* 50 to 95"),
        (WEIGHTS, [weight / 1000 for weight in WEIGHTS], "another scale.* 50 to 95"),
        (WEIGHTS, [""] * 20, "no value in 20 of 20 rows.* 50 to 95"),
        (["male", "female"], ["M", "F"] * 10, "unseen levels in 20 of 20 rows"),
    ],
)
def test_unusable_column_is_refused(read_cells, training, cells, message):
    with pytest.raises(InputError, match=f"'a' .*{message}"):
        read_cells(cells, read_cells(training).schema)


def test_unit_below_header_is_compared(read_content):
    schema = read_content("x,y\nkg,cm\n70,170\n80,180\n").schema
    with pytest.raises(InputError, match=r"'x' has the unit 'lb'.* 'kg'"):
        read_content("x,y\n(lb),(cm)\n154,175\n", schema)


def test_format_1_schema_refuses_no_drift(read_cells):
    schema = create_format_1_schema({"a": "category"}, ReadOptions(), {"a": ["male", "female"]})
    assert get_counts(read_cells(["M", "F"] * 10, schema)) == [("unseen_level", "a", 20)]


def test_declared_kind_overrides_refusal(read_cells):
    table = read_cells([""] * 20, read_cells(WEIGHTS).schema, kinds={"a": "number"})
    assert get_counts(table) == [("missing_values", "a", 20)]


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        (WEIGHTS, [49, 100], []),
        (WEIGHTS, [70, 70_000, 0.07], [("out_of_range", "a", 2)]),
        (WEIGHTS, [70, 999], [("out_of_range", "a", 1)]),
        (WEIGHTS, ["pending", 70, 80], [("unparsed_cells", "a", 1)]),
        (WEIGHTS, [""], [("missing_values", "a", 1)]),
        ([*WEIGHTS, ""], [70, "", 80], []),
        ([*WEIGHTS, ""], [""] * 20, [("missing_values", "a", 20)]),
        (["Paris", "Oslo"], ["Rome"] * 20, [("unseen_level", "a", 20)]),
        (["2024-01-01", "2024-02-01"], ["2030-01-01"] * 20, [("out_of_range", "a", 20)]),
    ],
)
def test_drift_is_reported_by_column_and_count(read_cells, training, cells, expected):
    assert get_counts(read_cells(cells, read_cells(training).schema)) == expected


def test_new_sentinel_is_missing_and_range_is_named(read_cells):
    table = read_cells([70, 999], read_cells(WEIGHTS).schema)
    assert table.get_column("a").to_strings() == ["70", ""]
    assert "50 to 95" in str(table.warnings[0])


@pytest.fixture
def schema():
    columns = {
        "id": ["a", "b"],
        "visit_date": ["2024-01-31", "2024-03-01"],
        "x": [1, 9],
        "y": [0, 5],
    }
    return read_table(columns).schema.select(["visit_date", "x"], omissible=["y"])


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"x": [3], "visit_date": ["2024-02-01"]}),
        pd.DataFrame({"X ": [3], "other": [[1]], "Visit Date": ["2024-02-01"]}),
        {"x": 3, "VisitDate": "2024-02-01"},
        [{"visit_date": "2024-02-01", "x": 3}],
        pd.Series({"x": 3, "visit_date": "2024-02-01"}),
        list(pd.DataFrame({"x": [3], "visit_date": ["2024-02-01"]}).itertuples(index=False)),
        [["a", "2024-02-01", 3, None]],
        [["a", "2024-02-01", 3]],
        np.array([["2024-02-01", "3"]]),
    ],
)
def test_columns_match_by_name_or_position(schema, data):
    table = read_table(data, schema=schema)
    assert [(name, *column.to_strings()) for name, column in table.columns.items()] == [
        ("visit_date", "2024-02-01"),
        ("x", "3"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,visit_dte\n3,2024-02-01\n", "lacks 1 column .*'visit_date'. Did you mean 'visit_dte'"),
        ("x,Visit Date,VISIT_DATE\n3,2024-02-01,2024-02-02\n", "lacks 1 column"),
        ("x,x,visit_date\n3,4,2024-02-01\n", "more than one column named 'x'"),
        ("2024-02-01,3\n2024-02-02,4\n", "--no-header"),
    ],
)
def test_unmatched_column_is_refused(read_content, schema, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, schema)


def test_array_of_other_width_is_refused(schema):
    with pytest.raises(InputError, match=r"5 columns.* expects 4 or 3 or 2"):
        read_table(np.zeros((1, 5)), schema=schema)


@pytest.mark.parametrize(
    "content", ["0,2,30\n", ",2,30\n", "2,30\n", "?,2,30,\n", "y,a,b\n0,2,30\n"]
)
def test_headerless_columns_keep_positions(read_content, content):
    schema = read_content("5,1,10\n7,4,50\n6,3,20\n").schema.select(["col2", "col3"], ["col1"])
    table = read_content(content, schema)
    assert [column.values.tolist() for column in table.columns.values()] == [[2], [30]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x\na,1\n,\nb,3\n", ["1", "", "3"]),
        ("id,x\n,\nb,3\n", ["", "3"]),
        ("id,x\n,\n", [""]),
        ("id,x\na,1\n\nb,3\n,\n,\n", ["1", "3"]),
        ("x\n1\n\n3\n\n", ["1", "", "3"]),
        ("id,x\nNA,NA\nb,3\nNA,NA\n", ["", "3", ""]),
        ("x,z\npending,pending\n2,2\n3,3\n", ["", "2", "3"]),
        ("id,x\n,pending\nb,2\nc,3\n", ["", "2", "3"]),
        ("id,x\na,1\nb,2\nc,\n", ["1", "2", ""]),
        ("id,x\n#1,1\n#2,2\n#3\n", ["1", "2", ""]),
        ("id,x\nAnn Lee,1\nBo Yu,2\nMary Ann Smith,\n", ["1", "2", ""]),
        ("id,x\nShell,1\nBP,2\nTotal,7\n", ["1", "2", "7"]),
    ],
)
def test_one_output_row_for_each_input_row(read_content, schema, content, expected):
    assert read_content(content, schema.select(["x"])).get_column("x").to_strings() == expected


@pytest.mark.parametrize(
    "ids",
    [["1.10", "7e2", "999", "NA", ""], [*map(str, range(300)), "00123", "999", str(2**60 + 1)]],
)
def test_ids_are_verbatim(read_content, schema, ids):
    content = "ID,x\n" + "".join(f"{each},3\n" for each in ids)
    table = read_content(content, schema.select(["x"]), ["id", "absent"], missing=("999",))
    assert table.verbatim == {"id": ids}


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([3, 10]),
        np.array([0.5, 2.0]),
        np.array(["1", "2"], object),
        np.array(["0.50", "1.0"], object),
        np.array([" <=50K", " >50K"], object),
        pd.Series([3, 10], dtype="category"),
        pl.Series([True, False]),
    ],
)
def test_labels_equal_training_values(labels):
    table = read_table({"y": labels})
    restored = table.schema.get_column("y").restore_labels(table.get_column("y").to_strings())
    assert [(each, type(each)) for each in restored.tolist()] == [
        (each, type(each)) for each in np.asarray(labels).tolist()
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["TRUE", "FALSE"], [True, False]), ([1, 2], [1, 2]), (["01", "02"], ["01", "02"])],
)
def test_labels_from_text(read_cells, cells, expected):
    table = read_cells(cells)
    restored = table.schema.get_column("a").restore_labels(table.get_column("a").to_strings())
    assert repr(restored.tolist()) == repr(expected)


def test_schema_stores_only_selected_columns_and_rows():
    table = read_table({"name": ["Ann", "Bo", "Cy"], "x": [1.0, np.nan, 9.0]})
    schema = table.take(np.array([0, 1])).schema.select(["x"])
    assert "Ann" not in schema.model_dump_json()
    column = schema.get_column("x")
    assert (column.position, column.maximum, column.missing_rate) == (1, 1, 0.5)


@pytest.mark.parametrize("path", [(), ("source",), ("columns", 0), ("columns", 0, "format")])
def test_unknown_key_is_refused(schema, path):
    stored = section = schema.model_dump(mode="json")
    for key in path:
        section = section[key]
    section["unknown"] = 1
    with pytest.raises(ValidationError, match="unknown"):
        Schema.model_validate(stored)


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("number", ["40%", "01313", "-999", "70 kg", "-1"], ["40", "1313", "-999", "", ""]),
        ("number", ["70 kg", "80 kg"], ["70", "80"]),
        ("date", ["14-Jan-70"], ["2070-01-14"]),
        (
            "date",
            ["2024-01-31 10:00 UTC +03:00", "2024-01-31 10:00 CET"],
            ["2024-01-31 10:00:00", ""],
        ),
        ("number", ["<1.5", "2", "3"], ["", "2", "3"]),
        ("date", ["1/14/50", "12/1/99"], ["2050-01-14", "1999-12-01"]),
        ("date", ["2024-01-31 10:00 UTC+03:00"], ["2024-01-31 13:00:00"]),
        ("date", ["2024-01-31 10:00+03:00"], ["2024-01-31 07:00:00"]),
        ("category", ["08:07", "7"], ["08:07", "007"]),
    ],
)
def test_format_1_readings(read_cells, kind, cells, expected):
    levels = {"a": ["007", "08:07"]} if kind == "category" else {}
    schema = create_format_1_schema({"a": kind}, ReadOptions(missing=("a=-1",)), levels)
    assert read_cells(cells, schema).get_column("a").to_strings() == expected

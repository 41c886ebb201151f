"""The kind, format and values that are inferred for a column of training data."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from featlab._base.errors import InputError
from featlab.tables.options import ReadOptions
from featlab.tables.read import read_table
from featlab.tables.sentinels import check_no_sentinels
from featlab.tables.summary import summarise_table

MEASUREMENTS = [f"{20 + index / 4}" for index in range(40)]


def get_codes(table):
    return [warning.code for warning in table.warnings]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "None", "#DIV/0!", "2"], [1, None, None, None, 2]),
        (["−3", "(4)", "1 000.5", "1e3", "１２"], [-3, -4, 1000.5, 1000, 12]),
        (["4.50-", "2.25"], [-4.5, 2.25]),
        (["1'234.5", "1,23,456.75"], [1234.5, 123456.75]),
        (["$5", "-$1,200.50", "($3)", "7"], [5, -1200.5, -3, 7]),
        (["5 €", "EUR 6", "€7,5"], [5, 6, 7.5]),
        (["40%", "0.7%", "150 %", "0.25"], [0.4, 0.007, 1.5, 0.25]),
        (["40%", "12%", "35"], [0.4, 0.12, 0.35]),
        (["40%", "12", "35"], [40, 12, 35]),
        (["70 kg", "82.5kg", "64 KG", "91"], [70, 82.5, 64, 91]),
        (["1 star", "4 stars"], [1, 4]),
        (["<1.5", "2.25", "> 9", "≤0.5", "3.5"], [1.5, 2.25, 9, 0.5, 3.5]),
        (["08:07", "8:07 PM", "12:00 AM", "23:59:30"], [29220, 72420, 0, 86370]),
        (["1 days 02:00:00", "0 days 00:00:01.5", "-1 day, 23:00:00"], [93600, 1.5, -3600]),
        (["1h 30m", "45 min", "PT2M5S", "2 days"], [5400, 2700, 125, 172800]),
        (["10:00 UTC+03:00", "01:00:00+02:00", "08h07"], [25200, 82800, 29220]),
        (["90 min", "2 h"], [5400, 7200]),
        (["59:30", "1:02:03"], [3570, 3723]),
        (["3:45.25", "4:01"], [225.25, 241]),
    ],
)
def test_numbers(read_cells, cells, expected):
    column = read_cells(cells).get_column("a")
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, np.array(expected, float))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1/31/24", "2/1/24"], ["2024-01-31", "2024-02-01"]),
        (["1/14/50", "6/2/68", "12/1/99"], ["1950-01-14", "1968-06-02", "1999-12-01"]),
        (["14/1/35", "2/6/70", "1/12/08"], ["1935-01-14", "1970-06-02", "2008-12-01"]),
        (["14/1/24", "2/6/33"], ["2024-01-14", "2033-06-02"]),
        (["14-Jan-50", "02-Jun-99"], ["1950-01-14", "1999-06-02"]),
        (["01.02.2024", "3 Mar 2024", "2024/4/5"], ["2024-02-01", "2024-03-03", "2024-04-05"]),
        (["Monday, March 4th, 2024", "31JAN2024"], ["2024-03-04", "2024-01-31"]),
        (["5. März 2024", "1 de enero de 2024"], ["2024-03-05", "2024-01-01"]),
        (["2024-02", "Mar 2024", "04/2024", "2024Q3"], [f"2024-0{m}-01" for m in (2, 3, 4, 7)]),
        (["Jan-24", "Feb-24"], ["2024-01-01", "2024-02-01"]),
        (["01.13.2024", "02.03.2024"], ["2024-01-13", "2024-02-03"]),
        (["2024-01-31T09", "31.01.2024 9.00", "31 Jan 2024 9 AM"], ["2024-01-31 09:00:00"] * 3),
        (["2024年1月31日"], ["2024-01-31"]),
        (["2024-01-31", "2024-02-30", "2024-03-01"], ["2024-01-31", "", "2024-03-01"]),
        (["2024-01-31", "9999-12-31", "2024-03-01"], ["2024-01-31", "", "2024-03-01"]),
        (["1/31/2024 1:05 PM"], ["2024-01-31 13:05:00"]),
        (["Wed Jan 31 10:00:00 +0100 2024"], ["2024-01-31 09:00:00"]),
        (["20240131T100000Z"], ["2024-01-31 10:00:00"]),
    ],
)
def test_dates(read_cells, cells, expected):
    column = read_cells(cells).get_column("a")
    assert (column.kind, column.to_strings()) == ("date", expected)


@pytest.mark.parametrize(
    "zone",
    [
        "+03:00",
        " +0300",
        "+03",
        " UTC+03:00",
        " UTC+3",
        " GMT+0300 (Moscow)",
        " MSK",
        " Asia/Qatar",
    ],
)
def test_zones_convert_to_utc(read_cells, zone):
    column = read_cells([f"2024-01-31 10:00{zone}"]).get_column("a")
    assert column.to_strings() == ["2024-01-31 07:00:00"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["US", "NA", "FR", ""], None),
        (["male", "NA", "None"], ["male", "", "None"]),
        (["1-", "2-", "3+"], None),
        (["<5", ">5"], None),
        (["<18", "18-25", "26-65", ">65"], None),
        (["12A", "3B", "4G"], None),
        (["01313", "10001", "", "94110"], None),
        (['=""01313""', '=""10001""'], ["01313", "10001"]),
        (["1234567890123456789", "", "1234567890123456788"], None),
        (["12E34", "56E78"], None),
        (["09:00-17:00", "10:00-18:00"], None),
        (["1.2.10", "1.3.11"], None),
        (["TRUE", "false", "true"], ["TRUE", "false", "TRUE"]),
        (["mass [kg]", "a\x1bb", "c\u200b"], ["mass [kg]", "a b", "c"]),
        (["0", "1", "2", "3+"] * 5, None),
    ],
)
def test_categories(read_cells, cells, expected):
    column = read_cells(cells).get_column("a")
    assert (column.kind, column.to_strings()) == ("category", expected or cells)


@pytest.mark.parametrize("variant", ["O'NEIL", "O’Neil", "O'Neil."])
def test_similar_levels_are_reported(read_cells, variant):
    assert get_codes(read_cells(["O'Neil", "Lee", variant])) == ["similar_levels"]


def test_postcodes_are_a_category(read_cells):
    postcodes = [f"{code:05}" for code in (1313, 2139, *range(10_001, 10_014))]
    table = read_cells(np.random.default_rng(0).choice(postcodes, 200))
    column = table.get_column("a")
    assert (column.levels, column.exclusion_reason) == (tuple(postcodes), None)
    assert "--kind a=number" in table.warnings[0].message


def test_stray_words_are_missing(read_cells):
    table = read_cells([*MEASUREMENTS, "about 7", "inf"])
    assert table.get_column("a").missing_count == 2
    assert (table.warnings[0].count, table.warnings[0].column) == (2, "a")
    assert "'about 7' in row 41" in table.warnings[0].detail


@pytest.mark.parametrize("placeholder", ["..", "...", "*", "x", "n.d.", "not measured"])
def test_common_placeholder_is_missing(read_cells, placeholder):
    table = read_cells(MEASUREMENTS + [placeholder] * 20)
    assert (table.get_column("a").kind, table.get_column("a").missing_count) == ("number", 20)
    assert read_cells([placeholder], table.schema).get_column("a").missing_count == 1


def test_censored_cells_are_their_bound(read_cells):
    table = read_cells(MEASUREMENTS + ["<1.5"] * 15)
    assert table.get_column("a").values[40:].tolist() == [1.5] * 15
    assert [(warning.code, warning.count) for warning in table.warnings] == [("censored", 15)]


@pytest.mark.parametrize(
    ("cells", "units"),
    [(["$10", "¥1500"] * 20, r"'\$' and '¥'"), (["70 kg", "154 lb"], "'kg' and 'lb'")],
)
def test_mixed_units_are_refused(read_cells, cells, units):
    with pytest.raises(InputError, match=units):
        read_cells(cells)
    assert read_cells(cells, kinds={"a": "text"}).get_column("a").exclusion_reason


def test_repeated_package_sizes_are_a_category(read_cells):
    table = read_cells(["60 kg", "2 lbs", "1 kg"] * 20)
    assert (table.get_column("a").kind, get_codes(table)) == ("category", ["mixed_units"])


@pytest.mark.parametrize("codes", [[-999], [9999], [-99.9], [-999, -888], [-32768]])
def test_sentinels_are_missing(read_cells, codes):
    column = read_cells([*MEASUREMENTS, *codes]).get_column("a")
    assert (column.missing_count, column.format.sentinels) == (len(codes), tuple(codes))
    with pytest.raises(InputError, match=f"--missing a={codes[0]}"):
        check_no_sentinels(column)


@pytest.mark.parametrize(
    ("cells", "options", "missing_count", "codes"),
    [
        ([20, 450, 999, 870], {}, 0, []),
        ([-1, 0, 1, 1], {}, 0, []),
        ([-1, 20, 25, 30], {}, 0, ["possible_sentinel"]),
        ([-999, 20, 25], {"kinds": {"a": "number"}}, 0, ["possible_sentinel"]),
        ([-999, 20, 25], {"missing": ("-999",)}, 1, []),
        ([-999, 20, 25], {"missing": ("a=-999.0",)}, 1, []),
        ([7, 20, 25], {"missing": ("b=7",)}, 0, []),
        (["red", "unknown"], {"missing": ("unknown",)}, 1, []),
        (["2024-01-31", "1970-01-01"], {"missing": ("1 Jan 1970",)}, 1, []),
    ],
)
def test_declared_and_doubtful_codes(read_cells, cells, options, missing_count, codes):
    table = read_cells(cells, **options)
    assert (table.get_column("a").missing_count, get_codes(table)) == (missing_count, codes)
    check_no_sentinels(table.get_column("a"))


@pytest.mark.parametrize("options", [ReadOptions(), ReadOptions(missing=("-999.9",))])
def test_float32_sentinel(options):
    table = read_table({"a": np.array([1.5, -999.9, 2.5], np.float32)}, options)
    assert table.get_column("a").missing_count == 1
    assert read_table({"a": [-999.9]}, schema=table.schema).get_column("a").missing_count == 1


def test_suggested_options_are_shell_quoted():
    (warning,) = read_table({"Body Mass (g)": [3750, -999, 3800]}).warnings
    option = warning.detail.split("pass ")[1].split(";")[0]
    assert shlex.split(option) == ["--missing", "Body Mass (g)=-999"]


def test_stored_messages_quote_no_cells(read_content):
    rows = [f"{value},{value} parsecs,Secret\n" for value in MEASUREMENTS]
    rows += ["-999,7 parsecs,secret\n", "<0.0123,secret 1,Secret\n", "Source: secret\n"]
    table = read_content("Secret title\na,b,c\n" + "".join(rows))
    assert len(set(get_codes(table))) == 6
    stored = " ".join(str(warning.without_detail()) for warning in table.warnings).lower()
    assert [cell for cell in ("secret", "999", "0123", "parsec") if cell in stored] == []


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([10, 2, 1], "category", ("1", "2", "10")),
        (["1.1", "1.10"], "category", ("1.1", "1.10")),
        (["007", "012"], "number", ("7", "12")),
        ([45322], "date", ("2024-01-31",)),
        ([20240131], "date", ("2024-01-31",)),
        ([1706659200], "date", ("2024-01-31",)),
    ],
)
def test_declared_kind(read_cells, cells, kind, expected):
    column = read_cells(cells, kinds={"a": kind}).get_column("a")
    assert (column.kind, column.to_category().levels) == (kind, expected)


def test_compact_dates_need_a_date_name():
    table = read_table({"order_date": [20240131, 20231201], "revenue": [20240131, 20231201]})
    assert [column.kind for column in table.columns.values()] == ["date", "number"]


def test_exclusion_reasons():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": range(1, 201),
            "mass": rng.normal(size=200),
            "salary": rng.choice(90_000, 200, replace=False),
            "year": range(1820, 2020),
            "fluid": np.arange(200) % 50,
            "patient_id": np.arange(200) // 4,
            "key": [f"K{i}" for i in range(200)],
            "remark": [f"this one looked like number {i}" for i in range(200)],
            "street": [f"S{i % 150}" for i in range(200)],
            "site": "north",
            "nothing": None,
        }
    )
    columns = read_table(frame).columns
    assert {name: c.exclusion_reason for name, c in columns.items() if c.exclusion_reason} == {
        "n": "an id",
        "patient_id": "an id",
        "key": "an id",
        "remark": "free text",
        "street": "too many levels: 150 in 200 rows",
        "site": "the same value in every row",
        "nothing": "every value is missing",
    }
    assert [name for name, c in columns.items() if c.is_id] == ["n", "patient_id", "key"]
    assert columns["n"].values[-1] == 200
    columns = read_table(frame, detect_counters=False).columns
    assert [name for name, c in columns.items() if c.is_id] == ["patient_id", "key"]


def test_summary(read_content):
    summary = summarise_table(read_content("x,pet,no\n1,cat,\n2,dog,\n2,dog,\n5,dog,\n,,?\n"))
    x, pet, no = json.loads(json.dumps(summary, allow_nan=False))["columns"]
    assert summary["rows"] == 5
    assert (x["mean"], x["missing"], x["histogram"]) == (2.5, 1, [1, 2, 0, 0, 1])
    assert x["distribution"] == "1 to 5, median 2"
    assert (pet["mean"], pet["distribution"]) == (None, "dog 75%, cat 25%")
    assert (no["missing"], no["set_aside"]) == (5, "every value is missing")

"""The same rows have the same values from any source, alone or among others."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from featlab.tables.read import read_table

ROW_COUNT = 40
# The separator, the decimal and grouping marks, the date format and the booleans.
LOCALES = {
    "iso": (",", ".", "", "%Y-%m-%d", ("False", "True")),
    "us": (",", ".", ",", "%m/%d/%y", ("FALSE", "TRUE")),
    "uk": ("\t", ".", ",", "%d %b %Y", ("false", "true")),
    "de": (";", ",", ".", "%d.%m.%Y", ("FALSCH", "WAHR")),
    "fr": (";", ",", "\u202f", "%Y/%m/%d", ("FAUX", "VRAI")),
}
SOURCES = [*LOCALES, "workbook", "parquet", "pandas", "polars", "records"]


def generate_records(rng):
    def generate_record():
        record = {
            "amount": round(float(rng.uniform(900, 9000)), 2),
            "dose": round(float(rng.uniform(1, 9)), 3),
            "count": int(rng.integers(500, 5000)),
            "share": int(rng.integers(1, 100)) / 100,
            "born": datetime.date(1950, 1, 1) + datetime.timedelta(int(rng.integers(18_000))),
            "start": datetime.time(int(rng.integers(24)), int(rng.integers(60))),
            "town": str(rng.choice(["Zürich", "O'Fallon", "Paris, TX"])),
            "postcode": str(rng.choice(["01313", "02139", "10001"])),
            "insured": bool(rng.integers(2)),
        }
        return record | {str(rng.choice(list(record))): None}

    return [generate_record() for _ in range(ROW_COUNT)]


def format_csv(records, locale):
    separator, decimal, group, date_format, booleans = LOCALES[locale]

    def format_cell(name, value):
        match value:
            case None:
                return ""
            case bool():
                return booleans[value]
            case float() if name == "share" and locale != "iso":
                return f"{value:.0%}"
            case int() | float():
                return f"{value:,}".translate({ord(","): group, ord("."): decimal})
            case datetime.date():
                return value.strftime(date_format)
            case datetime.time():
                return value.strftime("%I:%M %p" if locale == "us" else "%H:%M")
        return value

    rows = [{name: format_cell(name, value) for name, value in each.items()} for each in records]
    return pd.DataFrame(rows).to_csv(sep=separator, index=False)


@pytest.fixture
def save_as(tmp_path, write_workbook):
    def save(records, source):
        path = tmp_path / "table"
        match source:
            case "workbook":
                return write_workbook(data=[list(records[0]), *(list(r.values()) for r in records)])
            case "parquet":
                pl.DataFrame(records).write_parquet(path)
            case "pandas" | "polars" | "records":
                return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "records": list}[source](
                    records
                )
            case _:
                path.write_text(format_csv(records, source), encoding="utf-8")
        return path

    return save


def get_values(table, schema):
    return np.array(
        [
            table.columns[each.name].get_level_codes(each.levels)
            if each.levels
            else table.columns[each.name].values
            for each in schema.columns
        ]
    )


@pytest.mark.parametrize("training_source", SOURCES)
def test_values_do_not_depend_on_source_or_batch(save_as, training_source):
    rng = np.random.default_rng(SOURCES.index(training_source))
    records = generate_records(rng)
    training = read_table(save_as(records, training_source))
    schema = training.schema
    expected = get_values(training, schema)
    np.testing.assert_array_equal(expected[1], np.array([r["dose"] for r in records], float))

    for source in SOURCES:
        table = read_table(save_as(records, source), schema=schema)
        np.testing.assert_array_equal(get_values(table, schema), expected, source)
        for row in rng.choice(ROW_COUNT, 3).tolist():
            born = records[row]["born"]
            # One date such as 02/11/73 cannot show an order that training did not.
            if source == "us" != training_source and born and born.day <= 12:
                continue
            alone = read_table(save_as(records[row : row + 1], source), schema=schema)
            np.testing.assert_array_equal(get_values(alone, schema)[:, 0], expected[:, row], source)

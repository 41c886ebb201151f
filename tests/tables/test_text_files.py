"""Delimited text gives the same table however it is saved, or an error that names the remedy."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile
from compression import zstd

import numpy as np
import pytest

from featlab._base.errors import InputError
from featlab.tables import limits
from featlab.tables.read import read_table
from featlab.tables.sources import files

HEADER = ["town", "price", "rooms", "sold"]
ROWS = [
    ["Zürich", 1250.5, 3, "2024-01-31"],
    ["New York", 980.25, None, "2024-02-01"],
    ["Oslo", 0.125, 12, "2024-03-15"],
    ["Oslo", 15000.75, 4, "2023-12-02"],
    ["Zürich", -7.5, 3, "2024-07-04"],
]


def format_rows(separator=",", missing="", format_cell=str, end="", rows=(HEADER, *ROWS)):
    lines = (separator.join(missing if c is None else format_cell(c) for c in row) for row in rows)
    return "".join(f"{line}{end}\n" for line in lines)


def format_european(cell):
    return f"{cell:,}".translate(str.maketrans(",.", ".,")) if type(cell) is float else str(cell)


def format_prices(template):
    return format_rows(format_cell=lambda c: template.format(c) if type(c) is float else str(c))


def quote_strings(cell):
    return f'"{cell}"' if isinstance(cell, str) else str(cell)


def create_zip(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


CLEAN = format_rows()
BODY = format_rows(rows=ROWS)
NAMES = ",".join(HEADER) + "\n"
NUMBERED_BODY = format_rows(rows=[[index + 1, *row] for index, row in enumerate(ROWS)])
VARIANTS = {
    "semicolons": format_rows(";"),
    "tabs": format_rows("\t"),
    "bars": format_rows("|"),
    "spaces": format_rows("  ", "NA", quote_strings),
    "spaces and tabs": format_rows("   ", "NA", quote_strings).replace('   "2', '\t"2'),
    "padding": format_rows(" , "),
    "single quotes": format_rows(format_cell=lambda cell: f"'{cell}'"),
    "decimal commas": format_rows(";", format_cell=format_european),
    "quoted decimal commas": format_rows(format_cell=lambda cell: f'"{format_european(cell)}"'),
    "currency": format_prices('"${:,}"'),
    "units in cells": format_prices("{} EUR"),
    "footnote": CLEAN + "Source: the land registry\n",
    "footnote with a comma": CLEAN + "\nSource: land registry, Oslo\n",
    "NA": format_rows(missing="NA"),
    "question marks": format_rows(missing="?"),
    "dashes": format_rows(missing="-"),
    "trailing separators": format_rows(end=","),
    "trailing separators on data only": NAMES + format_rows(end=",", rows=ROWS),
    "empty first column": format_rows(rows=[[None, *row] for row in (HEADER, *ROWS)]),
    "blank lines": "\n" + NAMES + "\n  \n" + BODY + ",,,\n\n",
    "title": "Sales\n\n" + CLEAN,
    "padded title": "Sales,,,\nRows:,5,,\n,,,\n" + CLEAN,
    "long preamble": "".join(f"Setting {i} is on\n" for i in range(12)) + CLEAN,
    "comments": "# exported today, by hand\n" + CLEAN.replace("Oslo", "# part 2\nOslo", 1),
    "group names": "Place,Facts,Facts,Facts\n" + CLEAN,
    "units row": NAMES + ",EUR,-,\n" + BODY,
    "row of dashes": NAMES + ",-,-,\n" + BODY,
    "DOS end of file": CLEAN + "\x1a",
    "survey header": NAMES + "Where?,How much?,Rooms?,When?\n"
    + format_rows(rows=[[f'"{{""ImportId"":""Q{i}""}}"' for i in range(4)]]) + BODY,
    "repeated header": CLEAN.replace("Oslo,15000", NAMES + "Oslo,15000"),
    "total": CLEAN + "Total,17224.125,22,\n",
    "total and average": CLEAN + "Total,17224.125,22,\nAverage,3444.83,5.5,\n",
    "minimum and maximum": CLEAN + "Min,-7.5,3,\nMax,15000.75,12,\n",
    "unlabelled total": CLEAN + ",17224.125,22,\n",
    "subtotal": CLEAN.replace("Zürich,-7", "Subtotal,17231.625,19,\nZürich,-7"),
    "Markdown": format_rows(" | ", rows=[["", *r, ""] for r in (HEADER, ["---"] * 4, *ROWS)]),
    "code fence": f"```csv\n{CLEAN}```\n",
    "separator line": "sep=;\n" + format_rows(";"),
    "R write.table": NAMES + NUMBERED_BODY,
    "R write.csv": '"",' + NAMES + NUMBERED_BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "combining accents": CLEAN.replace("ü", "u\u0308"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma, zstd)},
    "zip": create_zip(table=CLEAN),
}  # fmt: skip


def test_clean_file(read_content):
    table = read_content(CLEAN)
    assert (list(table.columns), table.row_count, table.warnings) == (HEADER, 5, ())
    assert table.get_column("town").levels == ("New York", "Oslo", "Zürich")
    assert table.get_column("price").values.tolist() == [row[1] for row in ROWS]
    assert table.get_column("rooms").to_strings() == ["3", "", "12", "4", "3"]
    assert table.get_column("sold").values[0] == 19753
    assert pickle.loads(pickle.dumps(table)).fingerprint == table.fingerprint
    assert read_content(CLEAN.replace("0.125", "0.126")).fingerprint != table.fingerprint


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_file(read_content, variant):
    clean = read_content(CLEAN)
    assert read_content(VARIANTS[variant]).fingerprint == clean.fingerprint
    assert read_content(VARIANTS[variant], clean.schema).fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("text", "options", "names", "row_count"),
    [
        (BODY, {}, ["col1", "col2", "col3", "col4"], 5),
        ("Sales\n" + BODY, {}, ["col1", "col2", "col3", "col4"], 5),
        ('18.0   8   307.0\t"a name"\n' * 4, {}, ["col1", "col2", "col3", "col4"], 4),
        ('18.0 8 307.0\t"a name"\n' * 4, {}, ["col1", "col2", "col3", "col4"], 4),
        ("position\tx\n1.5 2.5\t1\n3.5 4.5\t2\n", {}, ["position", "x"], 2),
        ("x y\n1,5 2,5\n3,5 4,5\n5,5 1,5\n", {}, ["x", "y"], 3),
        ("# x y\n1 2\n3 4\n", {}, ["x", "y"], 2),
        ("First run\n\nx y\n1 2\n3 4\n5 6\n", {}, ["x", "y"], 3),
        ("x,y,z\n1,2\n3,4\n", {"kinds": {"x": "category"}}, ["x", "y", "z"], 2),
        ("x,y,id\npending,pending,a\n1,2,b\n3,4,c\n", {}, ["x", "y", "id"], 3),
        ("a,x\nb,y\na,y\nb,x\n", {}, ["col1", "col2"], 4),
        ("pet,size\ncat,small\ndog,big\n", {}, ["pet", "size"], 2),
        ("pet,size\ncat,small\n", {"header": False}, ["col1", "col2"], 2),
        ("5,9\n1,2\n3,4\n", {"header": True}, ["5", "9"], 2),
        ("land,2019,2020\nPeru,1.5,2\nChad,3,4\n", {}, ["land", "2019", "2020"], 2),
        ("0,1,2\n1.5,2.5,3\n4,5,6\n", {}, ["0", "1", "2"], 2),
        ("x,y\n1,2\n", {}, ["x", "y"], 1),
        ("x,y\n1,2\n,\n3,4\n", {}, ["x", "y"], 2),
        ("x\n1.5\n2\n", {}, ["x"], 2),
        ("x,y,z\n1,2\n3,4\n", {}, ["x", "y", "z"], 2),
        ("town\nNew York\nOslo\nSan Jose\nRome\n", {}, ["town"], 4),
        ("home town\nNew York\nOslo\nSan Jose\nSan Jose\n", {}, ["home town"], 4),
        ("street\n12 Main Street\n3 Oak Road\n", {}, ["street"], 2),
        ("body mass\n70 kg\n82 kg\n", {}, ["body mass"], 2),
        ("x,y,z\nlost,lost,a\n3,4,b\n5,6,c\n7,8,a\n", {}, ["x", "y", "z"], 4),
        ("x,y\n1,2\n3,4\nEnd of report\n", {}, ["x", "y"], 2),
        ("x,y\nNA,NA\n1,2\n3,4\n", {}, ["x", "y"], 3),
        ("x,y,z\n1,,\n1,2,3\n4,5,6\n", {}, ["x", "y", "z"], 3),
        ('x,"two\nlines"\n1,"a\nb"\n2,it\'s\n', {}, ["x", "two lines"], 2),
        ("name,x\nAnn,1\nBo,9\nCy,4\nMax,2\n", {}, ["name", "x"], 4),
        ("grade,x\nGood,1\nPoor,9\nGood,4\nAverage,2\n", {}, ["grade", "x"], 4),
        ("brand,x\nBP,1\nTotal,7\nBP,4\nTotal,2\n", {}, ["brand", "x"], 4),
    ],
)
def test_header_and_row_count(read_content, text, options, names, row_count):
    table = read_content(text, **options)
    assert (list(table.columns), table.row_count) == (names, row_count)


def test_duplicate_names_are_numbered(read_content):
    table = read_content("x,x,y\n1,2,3\n4,5,6\n")
    assert [table.get_column(name).values[0] for name in ("x_1", "x_2")] == [1, 2]
    assert [warning.code for warning in table.warnings] == ["duplicate_name"]
    with pytest.raises(InputError, match="Use 'x_1' or 'x_2'"):
        table.get_column("x")
    with pytest.raises(InputError, match="Did you mean 'y'"):
        table.get_column("Y")


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ('a,b\n"1,234",1\n"2,500",2\n', "--decimal", {"decimal": "."}, "1234"),
        ("a;b\n1.234;1\n2.500;2\n", "--decimal", {"decimal": ","}, "1234"),
        ("a;b\n1,234;1\n2,500;2\n", "--decimal", {"decimal": ","}, "1.234"),
        ("a;b\n" + "7;1\n" * 300 + "1.000;2\n", "--decimal", {"decimal": ","}, "7"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "--dates", {"dates": "day-first"}, "2024-02-01"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "--dates", {"dates": "month-first"}, "2024-01-02"),
        ("a\n1,5\n2,25\n3,5\n", "--separator", {"separator": ";"}, "1.5"),
        (
            'b,a\n1,"large\n2,x\n3,14" pizza\n4,y\n',
            "Line 2 .* --quote",
            {"quote": "none"},
            '"large',
        ),
        ('b,a\n0,"x\n1,y"\n2,z\n', "Line 2 .* --quote", {"quote": "double"}, "x 1,y"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_ambiguity_names_its_option(read_content, text, message, options, expected):
    with pytest.raises(InputError, match=message):
        read_content(text)
    assert read_content(text, **options).get_column("a").to_strings()[0] == expected


def test_apostrophes_are_not_quotes(read_content):
    names = ["Bo", "'t Hart", "Cy", "O'Neil", "Di", "'s Gravesande", "Jones'"] * 5
    table = read_content("name,x\n" + "".join(f"{name},{i}\n" for i, name in enumerate(names)))
    assert table.get_column("name").to_strings() == names


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (",,\n,,\n", {}, "is empty"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "Line 3 .* 3 fields"),
        ("x,y\n" + "1,2\n" * 300 + "3,4,5\n", {}, "Line 302 .* 3 fields"),
        ("x,y\n" + '1,"a"\n' * 300 + '3,"b\n', {}, "Line 302 .* quote"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", {}, "Line 3 has fewer than 3"),
        ('{"x": [1, 2]}', {}, "JSON"),
        ("% cars\n@RELATION cars\n@attribute x real\n@data\n1\n", {}, "ARFF"),
        (b"$FL2@(#) SPSS DATA FILE", {}, "SPSS"),
        (gzip.compress(b"X\n\0\0\0\3"), {}, "R data"),
        (bytes(range(256)) * 4, {}, "not .*text"),
        (b"PK\x03\x04 truncated", {}, "as a workbook"),
        (b"PAR1\x15 truncated", {}, "as Parquet"),
        (b"<stata_dta> truncated", {}, "as a Stata file"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "as a compressed file"),
        (create_zip(a=CLEAN, b=CLEAN), {}, "archive of 2 files"),
        (CLEAN, {"encoding": "ascii"}, "not ascii"),
        (CLEAN, {"encoding": "runes"}, "no text encoding"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"sheet": "a"}, "not a workbook"),
        (CLEAN, {"kinds": {"prise": "number"}}, "Did you mean 'price'"),
        (CLEAN, {"missing": ("prise=0",)}, "Did you mean 'price'"),
        (CLEAN, {"kinds": {"town": "number"}}, "cannot be read as a number"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_input_is_refused(read_content, content, options, message):
    with pytest.raises(InputError, match=message):
        read_content(content, **options)


def test_limits(read_content, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot open"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="10,001 columns"):
        read_table(np.zeros((1, 10_001)))
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="decompresses to more than 1,000 bytes"):
        read_content(gzip.compress(b"1,2\n" * 1000))
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    with pytest.raises(InputError, match="5 rows and the limit is 4"):
        read_content(CLEAN)


@pytest.mark.parametrize(("line", "message"), [("1,2,3", "3 fields"), ('1,"a', "quote")])
def test_error_names_line_when_pandas_reads_path(read_content, line, message):
    with pytest.raises(InputError, match=f"Line 1002 .*{message}"):
        read_content("x,y\r\n" + "1,2\r\n" * 1000 + line)


def test_short_row_is_reported(read_content):
    table = read_content('x,y,z\n1,"a\nb",3\n4,c\n6,d,\n')
    assert table.get_column("z").to_strings() == ["3", "", ""]
    assert table.warnings[0].message.startswith("Line 4 has fewer than 3 fields. ")


def test_code_page_is_reported_and_remembered(read_content):
    content = "town,n\nŁódź,1\nOslo,2\n".encode("cp1250")
    assert "--encoding" in read_content(content).warnings[0].message
    table = read_content(content, encoding="cp1250")
    assert table.get_column("town").to_strings()[0] == "Łódź"
    for new_content in (content, content.decode("cp1250")):
        assert read_content(new_content, table.schema).fingerprint == table.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_encoding_shown_only_by_last_line(read_content, encoding):
    content = ("a,n\n" + "abcdefghij,1\n" * 20_000 + "é±§¶,2\n").encode(encoding)
    assert read_content(content).get_column("a").to_strings()[-1] == "é±§¶"


@pytest.mark.parametrize(
    ("common", "last", "kind", "expected"),
    [
        ("0,5", "oops", "number", ["0.5", ""]),
        ("10001", "01313", "category", ["10001", "01313"]),
        ("12", "1152921504606846977", "category", ["12", "1152921504606846977"]),
    ],
)
def test_cell_below_sample_decides_kind(read_content, common, last, kind, expected):
    # The parser converts its first chunk before it reaches the last row.
    column = read_content("a;b\n" + f"{common};1\n" * 270_000 + f"{last};3\n").get_column("a")
    assert (column.kind, column.take([0, -1]).to_strings()) == (kind, expected)

import openpyxl
import pytest

from featlab.tables.options import ReadOptions
from featlab.tables.read import read_table


@pytest.fixture
def read_content(tmp_path):
    """Writes text or bytes to a file, and reads it with the given options."""

    def read(content, schema=None, verbatim=(), **options):
        path = tmp_path / "table.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), schema=schema, verbatim=verbatim)

    return read


@pytest.fixture
def read_cells(read_content):
    """Reads cells as the column "a" of a file that has a second column."""

    def read(cells, schema=None, **options):
        rows = [f'"{cell}",k{index % 2}\n' for index, cell in enumerate(cells)]
        return read_content("a,b\n" + "".join(rows), schema, header=True, **options)

    return read


@pytest.fixture
def write_workbook(tmp_path):
    """Writes one sheet for each keyword, merges `merged` in the last, and returns the path."""

    def write(merged=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for cell_range in merged:
            sheet.merge_cells(cell_range)
        workbook.save(tmp_path / "workbook.xlsx")
        return tmp_path / "workbook.xlsx"

    return write

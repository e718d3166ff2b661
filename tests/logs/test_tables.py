"""The table reader that sheets use, and what it refuses."""

import io
import zipfile

import openpyxl
import pytest

from tellsign.base.errors import InputError
from tellsign.tables import MissingColumn, Row, read_table

CELLS = [["A title"], [], [None, "ID", "Reply"], [0, 7, "Yes."], [1, 8, "Well", "no"]]
ROWS = [Row(4, {"id": "7", "reply": "Yes."}, False), Row(5, {"id": "8", "reply": "Well"}, True)]


def test_a_workbook_and_a_csv_give_the_same_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in CELLS:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "a.csv").write_text("A title\n\n;ID;Reply\n0;7;Yes.\n1;8;Well;no\n")
    for name in ("a.xlsx", "a.csv"):
        assert list(read_table(tmp_path / name, ["id", "reply"])) == ROWS
        with pytest.raises(MissingColumn, match="no `prompt` column"):
            list(read_table(tmp_path / name, ["prompt"]))


def open_document(rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(data := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {spaces}>{table}</office:document-content>")
    return data.getvalue()


def repeated(text, rows=1, columns=1):
    cell = f'<table:table-cell table:number-columns-repeated="{columns}" office:value-type="string">'
    start = f'<table:table-row table:number-rows-repeated="{rows}">'
    return f"{start}{cell}<text:p>{text}</text:p></table:table-cell></table:table-row>"


def test_a_small_file_that_repeats_a_cell_without_end_is_refused(tmp_path):
    path = tmp_path / "a.ods"
    path.write_bytes(open_document(repeated("reply") + repeated("Yes.", rows=2)))
    assert [row.cells for row in read_table(path, ["reply"])] == [{"reply": "Yes."}] * 2
    path.write_bytes(open_document(repeated("reply") + repeated("word " * 6000, rows=90_000, columns=100)))
    with pytest.raises(InputError, match="a sheet is too large"):
        list(read_table(path, ["reply"]))

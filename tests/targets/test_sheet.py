import csv

import openpyxl
import pytest

from tellsign.base.errors import InputError
from tellsign.tables import read_table
from tellsign.targets import Query, Usage, add_to_sheet, is_sheet, open_target, recorded_queries, why_unusable

ASKED = [Query("=1+1"), Query('Café, or "tea"?\nChoose.'), Query("Hi"), Query("Hi"), Query("-5; @home")]
REPLIES = ["2", 'I’d say "tea";\n\nit’s calmer, really.', "Hello", "Hey", "'- Minus five"]
TEXTS = [*REPLIES[:4], "- Minus five"]


@pytest.fixture
def sheet(tmp_path):
    path = tmp_path / "queries.csv"
    target = open_target(f"export:{path}")
    exchanges = target.ask(ASKED[:2]) + target.ask(ASKED[2:])
    assert {(e.text, e.fatal, e.absent) for e in exchanges} == {(None, False, False)}
    assert str(path) in why_unusable(exchanges)
    return path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def filled(path, replies=REPLIES):
    header, *rows = rows_of(path)
    return [header, *([*row[:-1], reply] for row, reply in zip(rows, replies, strict=True))]


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def texts(path, asked=ASKED):
    return [exchange.text for exchange in open_target(path).ask(asked)]


def test_the_sheet_is_private_and_holds_no_formula(sheet):
    assert [row[2] for row in rows_of(sheet)] == ["query", "'=1+1", ASKED[1].text, "Hi", "Hi", "'-5; @home"]
    assert sheet.stat().st_mode & 0o777 == 0o600


def test_a_sheet_is_never_exported_over(sheet):
    with pytest.raises(InputError, match="already exists"):
        open_target(f"export:{sheet}")


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_replies_are_read_as_excel_saves_them(sheet, encoding, delimiter):
    header, *rows = filled(sheet)
    edited = [["My check"], [], [name.title() for name in header], rows[4], *rows[:4], ["", "", "", ""]]
    assert texts(save(sheet, [["", *row, ""] for row in edited], encoding, delimiter=delimiter)) == TEXTS


def test_replies_are_read_from_a_workbook(sheet):
    book = openpyxl.Workbook()
    page = book.create_sheet()
    for row in filled(sheet, [2, *REPLIES[1:]]):
        page.append(row)
    book.save(sheet.with_suffix(".xlsx"))
    assert texts(sheet.with_suffix(".xlsx")) == TEXTS


def test_version_1_stays_readable(tmp_path):
    assert texts(
        save(tmp_path / "s.csv", [["id", "reply"], ["v1-3639efcd08ab", "Hello"]]), [Query("Hi")]
    ) == ["Hello"]


def test_any_subset_will_do_and_no_reply_counts_twice(sheet):
    exchanges = open_target(save(sheet, filled(sheet, ["#NAME?", " ", "", "Hey", ""]))).ask(ASKED)
    assert [exchange.text for exchange in exchanges] == [None, None, "Hey", None, None]
    assert [exchange.absent for exchange in exchanges] == [False, True, False, True, True]
    assert "formula" in exchanges[0].problem


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda rows: [rows[0], *(row[:-1] for row in rows[1:])], "no replies yet"),
        (lambda rows: [row[1:] for row in rows], "no columns id and reply"),
        (lambda rows: [*rows, ["", "", "", "A second paragraph."]], "Row 7 .* inside one cell"),
        (lambda rows: [*rows[:2], [*rows[2], "after a comma"]], "Row 3 .* inside one cell"),
        (lambda rows: [[cell.replace("v1-", "v2-") for cell in row] for row in rows], "newer Tellsign"),
    ],
)
def test_a_spoilt_sheet_is_refused(sheet, edit, words):
    with pytest.raises(InputError, match=words):
        open_target(save(sheet, edit(filled(sheet))))


def test_a_damaged_workbook_is_refused(sheet):
    path = as_workbook(sheet, filled(sheet))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="Cannot read"):
        open_target(path)


def as_workbook(path, rows):
    book = openpyxl.Workbook()
    page = book.create_sheet()
    for row in rows:
        page.append(row)
    for row in page.iter_rows():
        for cell in row:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    page.cell(900, 2).font = openpyxl.styles.Font(bold=True)
    book.save(path := path.with_suffix(".xlsx"))
    return path


def moved(rows):
    return [
        ["My check"],
        [],
        *([*reversed(row), name] for row, name in zip(rows, ["Seen", *"vwxyz"], strict=True)),
    ]


SAVERS = {
    "utf-8": lambda path, rows: save(path, rows, lineterminator="\n"),
    "excel": lambda path, rows: save(path, moved(rows), "cp1252", delimiter=";"),
    "unicode text": lambda path, rows: save(path, rows, "utf-16", delimiter="\t"),
    "workbook": lambda path, rows: as_workbook(path, moved(rows)),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_a_sheet_grows_by_what_it_lacks_and_keeps_every_reply(sheet, saver):
    path = SAVERS[saver](sheet, filled(sheet, [*REPLIES[:3], "", REPLIES[4]]))
    asked = [*ASKED, Query("Hi"), Query("=茶?"), Query("Bye")]
    for added in (3, 0):
        target = open_target(path)
        exchanges = target.ask(asked)
        assert [exchange.text for exchange in exchanges] == [*TEXTS[:3], None, TEXTS[4], None, None, None]
        waiting = add_to_sheet(target, [exchange.query for exchange in exchanges if exchange.absent])
        assert (waiting.count, waiting.added, Usage.of(exchanges)) == (4, added, Usage(pasted=4))
        assert Usage.of(exchanges).sentence() == "4 replies were pasted by hand."
    assert waiting.sentence().startswith(f"4 queries wait for a reply in {path}.")
    *_, before, one, two, three = read_table(path, ["id", "reply"])
    assert [row.cells["query"] for row in (one, two, three)] == ["Hi", "'=茶?", "Bye"]
    assert three.number == before.number + 3
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_csv_without_a_last_line_end_keeps_its_bytes(sheet):
    before = save(sheet, filled(sheet)).read_bytes().rstrip()
    sheet.write_bytes(before)
    assert add_to_sheet(open_target(sheet), [Query("Bye")]).added == 1
    assert sheet.read_bytes().startswith(before + b"\r\n")


def test_a_sheet_that_cannot_grow_is_left_as_it_is(sheet):
    path = as_workbook(sheet, filled(sheet))
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"cannot hold.*CSV UTF-8"):
        add_to_sheet(open_target(path), [Query("Ring \x07")])
    assert path.read_bytes() == before


def test_an_export_holds_what_was_asked_and_sends_nothing(tmp_path):
    target = open_target(f"export:{tmp_path / 's.csv'}")
    assert Usage.of(target.ask(ASKED[:3])).sentence() == "No request was sent."
    waiting = add_to_sheet(target, ASKED[:4])
    assert (waiting.count, waiting.added, len(rows_of(tmp_path / "s.csv"))) == (4, 1, 5)
    assert (is_sheet(target), recorded_queries(target)) == (True, None)
    assert (is_sheet(open_target(str.upper)), add_to_sheet(open_target(str.upper), ASKED)) == (False, None)


def test_a_sheets_own_queries_get_their_replies_though_a_spreadsheet_altered_them(sheet):
    rows = filled(sheet, [*REPLIES[:3], "", REPLIES[4]])
    rows[2][2] = "Café, or “tea”? Choose."
    target = open_target(save(sheet, rows))
    asked = recorded_queries(target)
    assert [query.text for query in asked] == ["=1+1", rows[2][2], "Hi", "-5; @home"]
    assert [exchange.text for exchange in target.ask(asked)] == [*TEXTS[:3], TEXTS[4]]


def test_a_stray_cell_far_from_the_table_is_refused(sheet):
    book = openpyxl.load_workbook(path := as_workbook(sheet, filled(sheet)))
    book.worksheets[1]["XFD5000"] = "x"
    book.save(path)
    with pytest.raises(InputError, match="stray cells"):
        open_target(path)

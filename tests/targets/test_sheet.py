import csv

import openpyxl
import pytest

from tellsign.errors import InputError
from tellsign.targets import Query, open_target, why_unusable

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
    with pytest.raises(InputError, match="as a workbook"):
        open_target(sheet.rename(sheet.with_suffix(".xlsx")))

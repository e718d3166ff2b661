"""Containers, files as people save them, and limits."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import tracemalloc
import unicodedata
import zipfile
from collections import Counter
from datetime import UTC, datetime

import openpyxl
import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tellsign.base.errors import InputError
from tellsign.base.files import NESTING, RECORD_CHARACTERS
from tellsign.logs import Reply, read_replies, read_rows

ROWS = [
    {"app": "café", "response": 'It’s "fine"; really,\n\n- a\tlist', "time": "2026-01-13T10:00:00"},
    {"app": "7", "response": "Second.", "time": "2026-01-14T10:00:00"},
]
REPLIES = [Reply(r["response"], r["app"], time=datetime.fromisoformat(r["time"] + "Z")) for r in ROWS]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def as_csv(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def as_xlsx(*extra_cells):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes about this export"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["App", "Response", "Time"]):
        sheet.append(row)
    sheet.append(["café", ROWS[0]["response"], datetime(2026, 1, 13, 10)])
    sheet.append([7, "Second.", datetime(2026, 1, 14, 10)])
    for cell in extra_cells:
        sheet[cell] = "stray"
    book.save(data)
    return data.getvalue()


def as_parquet():
    table, data = pyarrow.Table.from_pylist(ROWS), io.BytesIO()
    parquet.write_table(table.set_column(2, "time", table["time"].cast(pyarrow.timestamp("ns"))), data)
    return data.getvalue()


def as_zip(**files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def without_dimension(workbook):
    with zipfile.ZipFile(io.BytesIO(workbook)) as book:
        return as_zip(**{name: re.sub(rb"<dimension.*?>", b"", book.read(name)) for name in book.namelist()})


def repeating_parquet():
    texts = pyarrow.DictionaryArray.from_arrays([0] * 64, ["word " * 200_000])
    parquet.write_table(pyarrow.table({"response": texts}), data := io.BytesIO(), compression="zstd")
    return data.getvalue()


SAVED = {
    "log.jsonl": JSON_LINES,
    "lines.json": JSON_LINES,
    "no-suffix": JSON_LINES,
    "windows.jsonl": ("\n" + JSON_LINES).replace("\n", "\r\n").encode("utf-16"),
    "joined.jsonl": "".join("\ufeff" + line for line in JSON_LINES.splitlines(keepends=True)),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "pretty.jsonl": "".join(json.dumps(row, indent=2) for row in ROWS),
    "python.json": json.dumps([row | {"score": float("nan")} for row in ROWS]),
    "one-line.jsonl": JSON_LINES.replace("}\n", "}"),
    "titled.csv": "Response\n" + as_csv(delimiter=";"),
    "wrapped.json": json.dumps({"count": 2, "data": ROWS}),
    "log.csv": as_csv(),
    "excel.csv": ("sep=;\r\nExport, January;;\r\n;;\r\n" + as_csv(delimiter=";") + ";;\r\n").encode("cp1252"),
    "bom.csv": as_csv().replace("app,response", " App ,RESPONSE").encode("utf-8-sig"),
    "joined.csv": as_csv(ROWS[:1]) + as_csv(ROWS[1:]),
    "unicode.txt": as_csv(delimiter="\t").encode("utf-16"),
    "log.xlsx": as_xlsx(),
    "log.parquet": as_parquet(),
    "log.parquet.gz": gzip.compress(as_parquet()),
    "log.jsonl.1.gz": gzip.compress(JSON_LINES.encode()),
    "log.zip": as_zip(**{"in/log.csv": as_csv(), "__MACOSX/in/._log.csv": b"\0\5"}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_replies(read, name):
    assert read(SAVED[name], name) == (REPLIES, {})


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv", "log.parquet", "log.jsonl.1.gz"])
def test_standard_input(name):
    data = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    program = "from tellsign.logs import *; print(ascii(list(read_replies('-'))))"
    done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True, check=True)
    assert done.stdout.decode().strip() == ascii(REPLIES)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")), st.sampled_from(",;\t"))
def test_any_text_survives_csv_and_json(read, middle, delimiter):
    rows = [{"app": "a", "response": f"Start {middle} end"}]
    expected = [Reply(unicodedata.normalize("NFC", rows[0]["response"]), "a")]
    assert read(as_csv(rows, delimiter=delimiter), "log.csv")[0] == expected
    assert read(json.dumps(rows, ensure_ascii=False), "log.json")[0] == expected
    assert read(json.dumps(rows[0], ensure_ascii=False))[0] == expected


def test_a_long_file_is_not_judged_by_half_a_character(read):
    rows = [{"response": f"{n} " + "한국어 문장입니다. " * 300} for n in range(200)]
    replies, _ = read("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    assert [reply.response for reply in replies] == [row["response"].strip() for row in rows]


def test_text_files(read):
    replies, _ = read("Answer\n\nOne, with\n\n---\nparts.\r\n%%%\r\nTwo.\n", "replies.txt")
    assert [reply.response for reply in replies] == ["Answer\n\nOne, with\n\n---\nparts.", "Two."]
    assert read('{"city": "Oslo"}', "reply.txt")[0] == [Reply('{"city": "Oslo"}')]


def test_a_folder_is_read_in_natural_order_and_strays_are_counted(tmp_path):
    for name in ("b/part-10.txt", "b/part-2.txt", "a/x.txt", ".git/y.txt", "photo.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "users.csv").write_text("id,name\n1,x\n")
    skipped = Counter()
    replies = read_replies(tmp_path, fields={"app": "@folder"}, skipped=skipped)
    assert [(r.app, r.response) for r in replies] == [
        ("a", "a/x.txt"),
        ("b", "b/part-2.txt"),
        ("b", "b/part-10.txt"),
    ]
    assert skipped == {"file of another kind": 1, "file without replies": 1}


def test_a_files_name_keeps_its_dots(tmp_path):
    for name in ("llama-3.1-8b.jsonl", "llama-3.3.jsonl.2", "gpt-4.1.csv"):
        (tmp_path / name).write_text('{"response": "Yes."}')
    apps = [reply.app for reply in read_replies(tmp_path, fields={"app": "@file"})]
    assert apps == ["gpt-4.1", "llama-3.1-8b", "llama-3.3"]


def test_a_spreadsheets_counts_and_its_total_row(read):
    sheet = "app;response;input tokens\na;Yes.;1.200\na;No.;1 200\na;So.;7.0\nTotal;;2.407\n"
    assert [reply.prompt_tokens for reply in read(sheet, "log.csv", textless=True)[0]] == [1200, 1200, 7]


def test_one_column_needs_no_quotes(read):
    replies, _ = read('Response\r\nYes, twice.\r\n"No; never"\r\nA|b\r\n', "log.csv")
    assert [reply.response for reply in replies] == ["Yes, twice.", "No; never", "A|b"]


def test_repeats_are_found_after_their_digests_spill(read, monkeypatch):
    monkeypatch.setattr("tellsign.logs.scratch._RECENT", 3)
    monkeypatch.setattr("tellsign.logs.reader._BATCH_SECONDS", -1)
    replies, skipped = read([{"id": number % 10, "response": "Yes."} for number in range(25)])
    assert (len(replies), skipped) == (10, {"logged twice": 15})


def test_damaged_lines_are_counted(read):
    assert read('se": "cut"}\n' + JSON_LINES + '{"response": "cut') == (REPLIES, {"not valid JSON": 2})


def test_a_servers_own_messages_among_its_json(read):
    for output in ("Starting up\n" + JSON_LINES, JSON_LINES.replace("}\n", "}\nRetrying\n", 1)):
        assert read(output, "output") == (REPLIES, {"not valid JSON": 1})


REFUSED = {
    "empty.jsonl": (b"", "is empty"),
    "blank.csv": (b"\xef\xbb\xbf \n", "is empty"),
    "header.csv": ("app,response\n", "is empty"),
    "list.json": ("[]", "is empty"),
    "other.csv": ("a,b\n1,2\n", "no `response` column; name the field"),
    "twice.csv": ("response,Response\n1,2\n", "more than one `response`"),
    "quote.csv": ('response\n"never closed\nnext\n', "broken at line 3"),
    "commas.csv": ("app,response\na,Well, no\n", "row 2 has more cells"),
    "python.jsonl": ("{'response': 'x'}\n", "line 1 is not valid JSON"),
    "cut.json": (json.dumps(ROWS)[:-9], "not valid JSON"),
    "image.jsonl": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "not a log in a known format"),
    "cut.parquet": (as_parquet()[:-20], "damaged or cut short"),
    "cut.xlsx": (as_xlsx()[:-200], "damaged or cut short"),
    "stray.xlsx": (as_xlsx("XFD1048576"), "cells"),
    "cut.jsonl.gz": (gzip.compress(JSON_LINES.encode())[:-12], "damaged or cut short"),
    "mixed.jsonl": (
        (b'{"response": "%s"}\n' % (b"word " * 2000)) * 120 + b'{"response": "caf\xe9"}\n',
        "save it as UTF-8",
    ),
    "deep.jsonl": (
        '{"response": "a"}\n{"a":' + "[" * NESTING + "]" * NESTING + "}",
        "line 2 is nested deeper",
    ),
    "deeper.jsonl": ('{"a":' * 100_000, "nested deeper"),
    "deep.json": ("[" * 100_000, "nested deeper"),
    "syntax.json": ('[\n {"response": "a"},\n {"response": b}\n]', "at line 3, column 15"),
    "far.json": ("[" + '{"response": "%s"},\n' % ("a" * 999) * 1200 + "  ?]", "at line 1,201, column 3"),
    "undeclared.xlsx": (without_dimension(as_xlsx("WQK5003")), "stray cells"),
    "cells.parquet": (repeating_parquet(), "unpacks to over 500 times"),
    "log.tar.gz": (gzip.compress(b"log.jsonl".ljust(257, b"\0") + b"ustar\0"), "unpack it first"),
    "russian.csv": ("response\nЭто потому, что небо рассеивает свет.\n".encode("cp1251"), "save it as UTF-8"),
    "polish.csv": (
        "response\nDzieje się tak, bo światło się rozprasza.\n".encode("cp1250"),
        "save it as UTF-8",
    ),
    "mac.csv": ("response\nIt is so—as you may know.\n".encode("mac-roman"), "save it as UTF-8"),
    "one-byte.csv": ("response\nA café.\n".encode() + b"A caf\xe9 too.\n", "save it as UTF-8"),
    "photos.zip": (as_zip(**{"a.png": "x"}), "holds no logs"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_files_are_refused_with_their_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as refusal:
        read(content, name)
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "start"), [("a.jsonl", '{"response": "'), ("a.json", '[{"response": "'), ("a.csv", "response\n")]
)
def test_an_endless_record_is_refused(read, name, start):
    with pytest.raises(InputError, match="longer than the limit"):
        read(start + "word " * (RECORD_CHARACTERS // 4), name)


def test_decompression_bombs_are_refused(read):
    padding = b'{"response": "a"}\n' + (b" " * (1 << 20) + b"\n") * 24
    for name, bomb in {"a.jsonl.gz": gzip.compress(padding), "a.zip": as_zip(**{"a.jsonl": padding})}.items():
        with pytest.raises(InputError, match="unpacks to over 500 times"):
            read(bomb, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        list(read_replies([tmp_path / "nothing.csv"]))


def test_a_large_json_document_is_streamed(tmp_path):
    rows = [{"response": f"{n} " + "word " * 4000} for n in range(1200)]
    (tmp_path / "big.json").write_text(json.dumps({"data": rows}))
    tracemalloc.start()
    count = sum(1 for _ in read_replies(tmp_path / "big.json"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1200
    assert peak < (tmp_path / "big.json").stat().st_size / 2


def test_plain_tables(tmp_path):
    (tmp_path / "prompts.csv").write_text('My prompts\nAct;Prompt\nchef;"Cook;\nwell"\n')
    assert list(read_rows(tmp_path / "prompts.csv")) == [{"act": "chef", "prompt": "Cook;\nwell"}]
    with pytest.raises(InputError, match="no `text` column"):
        list(read_rows(tmp_path / "prompts.csv", column="text"))


@pytest.mark.parametrize(
    "spelling",
    [
        1768298400,
        "1768298400000",
        1768298400000000000,
        "2026-01-13T11:00:00+01:00",
        "2026-01-13 10:00:00 UTC",
        "2026/01/13 10:00",
        "1/13/2026 10:00 AM",
        "13.01.2026 10:00",
        "Tue, 13 Jan 2026 10:00:00 GMT",
    ],
)
def test_times(read, spelling):
    replies, _ = read([{"response": "a", "time": spelling}], strict_times=True)
    assert replies[0].time == datetime(2026, 1, 13, 10, tzinfo=UTC)


def test_an_ambiguous_date_is_never_guessed(read):
    rows = [{"response": "a", "time": "01/02/2026"}]
    with pytest.raises(InputError, match=r"'01/02/2026' can be read in two ways.*dates=day-first"):
        read(rows, strict_times=True)
    assert read(rows, strict_times=True, fields={"dates": "day-first"})[0][0].time.month == 2
    assert read(rows, strict_times=True, fields={"dates": "month-first"})[0][0].time.month == 1
    assert read(rows, strict_times=True, fields={"time": ""}) == read(rows) == ([Reply("a")], {})

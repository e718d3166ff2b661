"""From a byte stream to rows, by what the bytes are rather than what the file is called."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tellsign.errors import InputError
from tellsign.files import ENCODING_ADVICE, RECORD_CHARACTERS, StrPath, Unreadable, decode, reading, too_long
from tellsign.logs import json_rows
from tellsign.logs.sources import HEAD_BYTES, LogFile, open_files
from tellsign.tables import parquet, workbooks
from tellsign.tables.delimited import csv_rows, find_delimiter
from tellsign.tables.header import Columns, Row

_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".har"}
_REPLY_SEPARATOR = "%%%"


def read_rows(path: StrPath, *, column: str | Sequence[str] = "prompt") -> Iterator[dict[str, Any]]:
    """The rows of a table in any supported container. Its header names `column`, or one of several.

    Names from a CSV or xlsx header are trimmed and in lower case, with `_` for spaces.
    """
    columns = Columns([column] if isinstance(column, str) else list(column))
    for file in open_files(path, Counter()):
        with reading(file.path):
            for row in file_rows(file, columns):
                if not isinstance(row, dict):
                    raise InputError(
                        f"{file.path} is not a table with a `{columns.first}` column throughout."
                    )
                yield row


def file_rows(file: LogFile, columns: Columns) -> Iterator[Any]:
    """Rows, or strings from a text file."""
    head = file.head()
    if head.startswith(parquet.SIGNATURE):
        return parquet.parquet_rows(file.stream)
    if head.startswith(workbooks.SIGNATURES):
        return (row.cells for row in workbooks.workbook_rows(file.stream, columns))
    encoding, start = _decode(head)
    text = io.TextIOWrapper(file.stream, encoding)
    if not start.strip() and len(head) < HEAD_BYTES:
        return iter(())
    if file.suffix == ".txt" and _STARTS_AS_JSON.match(start) and not _is_json_log(start, columns):
        return _text_replies(text)  # A reply may itself be JSON.
    if file.suffix in _JSON_SUFFIXES or _STARTS_AS_JSON.match(start):
        return json_rows.records(text, start, is_lines=file.suffix in {".jsonl", ".ndjson", ".log"})
    if file.suffix in {".txt", ".md"} and find_delimiter(start, list(columns.wanted)) != "\t":
        return _text_replies(text)  # With tabs it is a spreadsheet's "Unicode text".
    delimiter = find_delimiter(start, columns)
    is_table = delimiter == "\t" or (delimiter is not None and file.suffix in {".csv", ".tsv"})
    if not is_table and json_rows.LINE_WITH_JSON.search(start):  # A server's messages, with JSON among them.
        return json_rows.json_lines(text)
    return map(_whole_cells, csv_rows(json_rows.lines(text), start, columns))


def _whole_cells(row: Row) -> dict[str, str]:
    if row.stray:
        raise Unreadable(
            f"row {row.number:,} has more cells than the header; quote cells that hold the delimiter"
        )
    return row.cells


def _is_json_log(start: str, columns: Columns) -> bool:
    return columns.are_among(re.findall(r'"([\w .@-]{1,40})"\s*:', start[:50_000])) or bool(
        re.match(r'\s*\{.*\}\s*\n\{"', start)
    )


def _decode(head: bytes) -> tuple[str, str]:
    """The encoding of a file, and the text that it starts with."""
    if len(head) == HEAD_BYTES:  # Do not judge the encoding by half a character.
        head = head[: next((end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii()), None)]
    encoding, start = decode(head) or ("", "\0")
    if "\0" in start[:100]:
        raise Unreadable(f"it is not a log in a known format or encoding; {ENCODING_ADVICE}")
    return "utf-8-sig" if encoding == "utf-8" else encoding, start


def _text_replies(text: io.TextIOBase) -> Iterator[str]:
    reply = io.StringIO()
    for line in json_rows.lines(text):
        if line.strip() == _REPLY_SEPARATOR:
            yield reply.getvalue()
            reply = io.StringIO()
        elif reply.write(line) and reply.tell() > RECORD_CHARACTERS:
            raise too_long("a reply")
    if reply.getvalue().strip():
        yield reply.getvalue()

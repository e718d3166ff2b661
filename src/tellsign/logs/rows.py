"""From a byte stream to rows, by what the bytes are rather than what the file is called."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from tellsign.errors import InputError
from tellsign.files import StrPath, decode
from tellsign.logs import json_rows, tables
from tellsign.logs.limits import RECORD_CHARACTERS, Unreadable, too_long
from tellsign.logs.sources import HEAD_BYTES, Source, open_sources, reading

_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".har"}
_REPLY_SEPARATOR = "%%%"


def read_rows(path: StrPath, *, column: str = "prompt") -> Iterator[dict[str, Any]]:
    """The rows of a table in any supported container. Its header is the first row that names `column`.

    Names from a CSV or xlsx header are trimmed and in lower case, with `_` for spaces.
    """
    for source in open_sources(path, Counter()):
        with reading(source.path):
            for row in source_rows(source, [tables.column_name(column)]):
                if not isinstance(row, dict):
                    raise InputError(f"{source.path} is not a table with a `{column}` column throughout.")
                yield row


def source_rows(source: Source, columns: Collection[str]) -> Iterator[Any]:
    """Rows, or strings from a text file. A table's header is known by one of `columns`."""
    head = source.head()
    if head.startswith(b"PAR1"):
        return tables.parquet_rows(source.stream)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return tables.workbook_rows(source.stream, columns)
    encoding, start = _decode(head)
    text = io.TextIOWrapper(source.stream, encoding)
    if not start.strip() and len(head) < HEAD_BYTES:
        return iter(())
    if source.suffix == ".txt" and _STARTS_AS_JSON.match(start) and not _mentions(start, columns):
        return _text_replies(text)  # A reply may itself be JSON.
    if source.suffix in _JSON_SUFFIXES or _STARTS_AS_JSON.match(start):
        return json_rows.records(text, start, is_lines=source.suffix in {".jsonl", ".ndjson", ".log"})
    delimiter = tables.find_delimiter(start, columns)
    if source.suffix in {".txt", ".md"} and delimiter != "\t":  # Tabs: a spreadsheet's "Unicode text".
        return _text_replies(text)
    if delimiter is None and '\n{"' in start:  # A server's own messages, with its JSON log among them.
        return json_rows.json_lines(text)
    return tables.csv_rows(json_rows.lines(text), columns, delimiter or ",")


def _mentions(start: str, columns: Collection[str]) -> bool:
    return any(f'"{column}"' in start for column in columns)


def _decode(head: bytes) -> tuple[str, str]:
    """The encoding of a file, and the text that it starts with."""
    if len(head) == HEAD_BYTES:  # Do not judge the encoding by half a character.
        head = head[: next((end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii()), None)]
    encoding, start = decode(head) or ("", "\0")
    if "\0" in start[:100]:
        raise Unreadable("it is not a log in a known format; text must be saved as UTF-8")
    return "utf_8_sig" if encoding == "utf_8" else encoding, start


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

"""JSON Lines and JSON documents of any size, one record at a time."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tellsign.base.files import RECORD_CHARACTERS, Unreadable, too_deep, too_long
from tellsign.base.wording import bare_name
from tellsign.logs.names import ENVELOPES, RESPONSE
from tellsign.logs.values import DECODER, NOT_JSON, has, is_too_deep, parse_json

LINE_WITH_JSON = re.compile(r'^[^{"\n]*+(?=\{".*\}\s*$)', re.MULTILINE)
"""Matches what a log collector puts before the record: a time, a level, the name of a pod."""

# Joining files with `cat` leaves byte order marks inside; a crash leaves zero bytes.
_PADDING = " \t\n\0\x1a\ufeff,"
_CHUNK, _BLOCK = 1 << 19, 1 << 16
_GAP = re.compile(r"(?:[\s,\ufeff\0\x1a]++|//[^\n]*+\n|/\*.*?\*/)*+", re.DOTALL)
_LONGEST_TOKEN = 40
"""A fault this near the end of what has been read may only be a value that is cut."""


def lines(text: io.TextIOBase) -> Iterator[str]:
    """The lines of a text. One past the limit is refused before it fills the memory."""
    return chain.from_iterable(map(io.StringIO, _blocks(text)))


def _blocks(text: io.TextIOBase) -> Iterator[str]:
    """Whole lines, many at a time."""
    done = 0
    while block := text.read(_BLOCK):
        block += text.readline(RECORD_CHARACTERS + 1)
        start = block.rfind("\n", 0, -1) + 1
        if len(block) - start > RECORD_CHARACTERS:
            number = done + block.count("\n", 0, start) + 1
            raise too_long(f"line {number:,}")
        done += block.count("\n")
        yield block


def json_records(text: io.TextIOBase, start: str, *, is_lines: bool) -> Iterator[Any]:
    """`start` is how the text begins; `is_lines` says that the file's name promises JSON Lines."""
    first, _, rest = start.lstrip().partition("\n")
    if (prefix := LINE_WITH_JSON.match(first)) and prefix[0].strip("[, \t"):
        return json_lines(text)
    if first.startswith("[") or first.rstrip().endswith(("{", "[")) or rest.startswith(('  "', '\t"')):
        return _document(text)
    if is_lines or (rest.strip() and first.rstrip(" ,").endswith("}")):
        return json_lines(text)
    return _document(text)


def json_lines(text: io.TextIOBase) -> Iterator[Any]:
    """The values on each line, and NOT_JSON for a damaged one. A text with none that is whole is refused."""
    return chain.from_iterable(_json_blocks(text))


def _json_blocks(text: io.TextIOBase) -> Iterator[list[Any]]:
    faults: list[str] = []
    done, any_valid = 0, False
    for block in (each.split("\n") for each in _blocks(text)):
        if not block[-1]:
            block.pop()
        try:
            values = list(map(parse_json, block))
            if is_too_deep(*values):
                raise RecursionError
        except (ValueError, RecursionError):
            values = [v for n, line in enumerate(block, done + 1) for v in _on_line(line, n, faults)]
        any_valid = any_valid or any(value is not NOT_JSON for value in values)
        done += len(block)
        yield values
    if faults and not any_valid:
        raise Unreadable(faults[0])


def _on_line(line: str, number: int, faults: list[str]) -> Iterator[Any]:
    """Tolerates padding, a prefix and several records. The first fault of a file is added to `faults`."""
    line = line.strip(_PADDING)
    if line[:1] != "{" and (prefix := LINE_WITH_JSON.match(line)):
        line = line[prefix.end() :]
    while line:
        try:
            record, end = DECODER.raw_decode(line)
            if end < len(line) and not isinstance(record, dict):
                raise ValueError("Extra data")
            if is_too_deep(record):
                raise RecursionError
        except RecursionError:
            raise too_deep(f"line {number:,}") from None
        except ValueError as error:
            if not faults:
                cause = f"{getattr(error, 'msg', error)}, at column {getattr(error, 'colno', 1):,}"
                faults.append(f"line {number:,} is not valid JSON ({cause})")
            yield NOT_JSON
            return
        yield record
        line = line[end:].lstrip(_PADDING)


class _TooLarge(Exception):
    pass


class _Cursor:
    def __init__(self, stream: io.TextIOBase) -> None:
        self._stream, self._text, self._place = stream, "", 0
        self._line = self._column = 0
        """How many lines, and characters of the last line, have been dropped from the start."""

    def _read_on(self) -> bool:
        more = self._stream.read(max(_CHUNK, len(self._text) - self._place))
        breaks = self._text.count("\n", 0, self._place)
        self._line += breaks
        self._column = (
            (0 if breaks else self._column) + self._place - self._text.rfind("\n", 0, self._place) - 1
        )
        self._text, self._place = self._text[self._place :] + more, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that counts; none at the end."""
        while True:
            self._place = gap.end() if (gap := _GAP.match(self._text, self._place)) else self._place
            if len(self._text) - self._place > _LONGEST_TOKEN or not self._read_on():
                return self._text[self._place : self._place + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._place += found
        return found

    def value(self, limit: int = RECORD_CHARACTERS) -> Any:
        self.peek()
        while True:
            start = self._place
            try:
                value, end = DECODER.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                may_go_on = (
                    error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_TOKEN
                )
                if may_go_on and len(self._text) - start > limit:
                    raise _TooLarge from None
                if not may_go_on or not self._read_on():
                    raise self.fault(error.msg, error.pos - start) from None
            except RecursionError:
                raise too_deep(self.where()) from None
            except ValueError:
                raise self.fault("a number is too long") from None
            else:
                if end - start > RECORD_CHARACTERS:
                    raise _TooLarge
                if is_too_deep(value):
                    raise too_deep(self.where())
                self._place = end
                return value

    def _position(self, ahead: int) -> str:
        place = self._place + ahead
        breaks = self._text.count("\n", 0, place)
        column = place - self._text.rfind("\n", 0, place) + (0 if breaks else self._column)
        return f"line {self._line + breaks + 1:,}, column {column:,}"

    def where(self) -> str:
        return f"the record at {self._position(0)}"

    def fault(self, cause: str, ahead: int = 0) -> Unreadable:
        cause = cause.removesuffix(" at").removesuffix(" starting")
        return Unreadable(f"it is not valid JSON at {self._position(ahead)} ({cause})")


def _document(text: io.TextIOBase) -> Iterator[Any]:
    cursor = _Cursor(text)
    try:
        while cursor.peek():
            if cursor.take("["):
                yield from _items(cursor)
            else:
                yield from _pieces(cursor, depth=0)
    except _TooLarge:
        raise too_long(cursor.where()) from None


def _items(cursor: _Cursor) -> Iterator[Any]:
    while not cursor.take("]"):
        yield cursor.value()


def _pieces(cursor: _Cursor, depth: int) -> Iterator[Any]:
    """A value whole, or a large envelope as many small ones, each with a record and the fields before it."""
    try:
        yield cursor.value(_CHUNK if cursor.peek() == "{" and depth < 3 else RECORD_CHARACTERS)
        return
    except _TooLarge:
        if depth >= 3 or not cursor.take("{"):
            raise
    fields: dict[str, Any] = {}
    is_envelope, size = False, 0
    while not cursor.take("}"):
        key = cursor.value()
        if not isinstance(key, str) or not cursor.take(":"):
            raise cursor.fault("Expecting a name and ':'")
        if bare_name(key) in ENVELOPES and not has(fields, *RESPONSE) and cursor.peek() in ("[", "{"):
            items = ([item] for item in _items(cursor)) if cursor.take("[") else _pieces(cursor, depth + 1)
            for item in items:
                is_envelope = True
                yield fields | {key: item}
        else:
            fields[key] = cursor.value()
            if (size := size + len(key) + len(str(fields[key]))) > RECORD_CHARACTERS:
                raise _TooLarge
    if not is_envelope:
        yield fields

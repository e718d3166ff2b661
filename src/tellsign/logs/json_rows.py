"""JSON Lines, and which of the two kinds of JSON file a text is."""

import io
import re
from collections.abc import Iterator
from typing import Any

from tellsign.files import NESTING, RECORD_CHARACTERS, Unreadable, too_deep, too_long
from tellsign.logs.json_documents import document
from tellsign.logs.json_values import DECODER, is_too_deep
from tellsign.logs.values import NOT_JSON

LINE_WITH_JSON = re.compile(r'^[^{"\n]*+(?=\{".*\}\s*$)', re.MULTILINE)
"""Matches what a log collector puts before the record: a time, a level, the name of a pod."""

# Joining files with `cat` leaves byte order marks inside; a crash leaves zero bytes.
_PADDING = " \t\n\0\x1a\ufeff,"


def lines(text: io.TextIOBase) -> Iterator[str]:
    number = 0
    while line := text.readline(RECORD_CHARACTERS + 1):
        number += 1
        if len(line) > RECORD_CHARACTERS:
            raise too_long(f"line {number:,}")
        yield line


def records(text: io.TextIOBase, start: str, *, is_lines: bool) -> Iterator[Any]:
    """`start` is how the text begins; `is_lines` says that the file's name promises JSON Lines."""
    first, _, rest = start.lstrip().partition("\n")
    if (prefix := LINE_WITH_JSON.match(first)) and prefix[0].strip("[, \t"):
        return json_lines(text)
    if first.startswith("[") or first.rstrip().endswith(("{", "[")) or rest.startswith(('  "', '\t"')):
        return document(text)
    if is_lines or (rest.strip() and first.rstrip(" ,").endswith("}")):
        return json_lines(text)
    return document(text)


def _may_be_deep(line: str) -> bool:
    if "[" in line:
        return line.count("{") + line.count("[") > NESTING
    return line.rfind("{") > 0 and line.count("{") > NESTING


def json_lines(text: io.TextIOBase) -> Iterator[Any]:
    first_fault, any_valid = None, False
    for number, line in enumerate(lines(text), 1):
        line = line.strip(_PADDING)
        if line[:1] != "{" and (prefix := LINE_WITH_JSON.match(line)):
            line = line[prefix.end() :]
        while line:
            try:
                record, end = DECODER.raw_decode(line)
                if end < len(line) and not isinstance(record, dict):
                    raise ValueError("Extra data")
                if _may_be_deep(line) and is_too_deep(record):
                    raise RecursionError
            except RecursionError:
                raise too_deep(f"line {number:,}") from None
            except ValueError as error:
                cause = f"{getattr(error, 'msg', error)}, at column {getattr(error, 'colno', 1):,}"
                first_fault = first_fault or f"line {number:,} is not valid JSON ({cause})"
                yield NOT_JSON
                break
            any_valid = True
            yield record
            line = line[end:].lstrip(_PADDING)
    if first_fault and not any_valid:
        raise Unreadable(first_fault)

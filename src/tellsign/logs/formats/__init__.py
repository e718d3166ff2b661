"""One module a log format. Each record is recognised by its own shape, so a file may mix formats."""

from collections.abc import Iterator
from typing import Any

from tellsign.logs.fields import USUAL_NAMES
from tellsign.logs.formats import plain
from tellsign.logs.json_rows import ENVELOPES
from tellsign.logs.values import UNRECOGNISED, Found, Record, Skip, dig

COLUMNS = [*USUAL_NAMES["response"]]


def records(row: Any) -> Iterator[Record | Skip]:
    yield row if isinstance(row, dict | Skip) else {"response": row}


def read(record: Record) -> Found:
    return plain.read(record)

"""One module a log format. Each record is recognised by its own shape, so a file may mix formats."""

from collections.abc import Iterator
from typing import Any

from tellsign.logs.fields import USUAL_NAMES
from tellsign.logs.formats import batch, bodies, chatgpt, chats, har, langfuse, litellm, otlp, plain, spans
from tellsign.logs.json_rows import ENVELOPES
from tellsign.logs.values import UNRECOGNISED, Found, Record, Skip, dig

COLUMNS = (*USUAL_NAMES["response"], *chats.COLUMNS, "content")
"""A table's header names one of these."""

_WRAPPERS = (otlp.WRAPPER, har.WRAPPER, langfuse.WRAPPER)
_FORMATS = (
    spans.FORMAT,
    litellm.FORMAT,
    langfuse.FORMAT,
    batch.FORMAT,
    chatgpt.FORMAT,
    bodies.FORMAT,
    chats.FORMAT,
)
_ENVELOPE_KEYS = {path[0] for path in ENVELOPES}


def records(row: Any) -> Iterator[Record | Skip]:
    """The records in a row, which may be a whole batch. Fields named by the user refer to these."""
    if isinstance(row, list):
        if chats.is_chat(row):
            yield {"messages": row}
        else:
            for item in row:
                yield from records(item)
    elif isinstance(row, dict):
        yield from _unwrap(row)
    elif isinstance(row, str):
        yield {"response": row}
    else:
        yield row if isinstance(row, Skip) else UNRECOGNISED


def _unwrap(row: Record) -> Iterator[Record | Skip]:
    for wrapper in _WRAPPERS:
        if wrapper.matches(row):
            yield from wrapper.unwrap(row)
            return
    if _ENVELOPE_KEYS.isdisjoint(row) or plain.response_column(row):
        yield row
        return
    lists = (dig(row, *path) for path in ENVELOPES)
    inner = next((found for found in lists if isinstance(found, list)), None)
    yield from [row] if inner is None else records(inner)


def read(record: Record) -> Found:
    for log_format in _FORMATS:
        if log_format.matches(record):
            return log_format.read(record)
    return plain.read(record)

"""Whole conversations: ShareGPT, and lists of messages with roles."""

from typing import Any

from tellsign.logs.formats.messages import is_assistant, is_user, message_text
from tellsign.logs.formats.plain import response_column
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import NO_TEXT, Format, Found, Generation, Record, Skip, first, objects

COLUMNS = ("conversations", "conversation", "messages", "chat_messages")


def is_chat(turns: Any) -> bool:
    return any(map(is_user, objects(turns)))


def _turns(record: Record) -> list[Record]:
    return objects(embedded(first(record, *COLUMNS)))


def _matches(record: Record) -> bool:
    # Beside a response, the messages are only its history.
    return not response_column(record) and bool(_turns(record))


def _read(record: Record) -> Found:
    turns, prompt = _turns(record), ""
    if not any(map(is_assistant, turns)):
        yield NO_TEXT
    for turn in turns:
        text = message_text(turn)
        if is_user(turn):
            prompt = text
        elif is_assistant(turn) and text.startswith('<div class="markdown'):
            yield Skip("stored as rendered HTML")
        elif is_assistant(turn):
            # A conversation logged at each turn repeats its earlier replies.
            time = first(turn, "time", "timestamp", "created_at")
            yield Generation(text, prompt=prompt, time=time, model=first(turn, "model"), key=("turn", prompt))


FORMAT = Format(_matches, _read)

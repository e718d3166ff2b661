"""What a log stores as a call's result: text, a response, messages, a stream, or any of these as JSON."""

import re
from typing import Any

from tellsign.logs.formats import streams
from tellsign.logs.formats.bodies import is_body, items_text, read_body, read_message
from tellsign.logs.formats.endings import described, is_error, outcome
from tellsign.logs.formats.messages import is_turn, message_text, opened, role
from tellsign.logs.json_values import embedded
from tellsign.logs.values import (
    AMOUNTS,
    FAILED,
    NO_TEXT,
    NOT_TEXT,
    Generation,
    Record,
    Skip,
    completed,
    first,
    has,
    objects,
)

MAY_BE_STRUCTURED = re.compile(r"\s*+(?:[\[{]|data:|event:|: )")

_INSIDE = (
    *("generations", "outputBodyJson", "body", "response", "message", "messages", "output", "outputs"),
    *("content", "text", "completion", "answer", "reply", "generation", "generated_text", "outputText"),
    *("output_text", "result", "results", "predictions", "data"),
)
_SILENT_ITEM = re.compile(
    r"reasoning|(?:redacted_)?thinking|function|\w*tool_(?:use|result)|\w*_call(?:_output)?|tool-call"
)
_ITEM_FIELDS = (
    *("arguments", "function", "input", "args", "call_id", "summary", "encrypted_content", "thinking"),
    *("signature", "action", "status"),
)
_DEPTH = 6

Items = list[Generation | Skip]


def read_output(output: Any) -> Items:
    if output is None:
        return [Generation(NO_TEXT)]
    if isinstance(output, int | float):
        return [Generation(str(output).removesuffix(".0"))]
    if found := _read(output, _DEPTH, is_strict=False):
        return found
    return [Generation(NOT_TEXT if output else NO_TEXT)]


def _read(value: Any, depth: int, *, is_strict: bool) -> Items:
    """Inside a string only an API's own shapes count (`is_strict`), as a model may itself answer in JSON."""
    if isinstance(value, str):
        parsed = embedded(value)
        if parsed is value and MAY_BE_STRUCTURED.match(value):
            parsed = streams.chunks(value) or value
        found = [] if parsed is value or not depth else _read(parsed, depth - 1, is_strict=True)
        return found or ([] if is_strict else [Generation(NO_TEXT if value == "{}" else value)])
    if isinstance(value, dict) and depth:
        return _read_object(value, depth, is_strict=is_strict)
    if isinstance(value, list) and depth:
        return _read_list(value, depth, is_strict=is_strict)
    return []


def _read_object(value: Record, depth: int, *, is_strict: bool) -> Items:
    if is_body(value):
        return list(read_body(value))
    if is_error(value):
        return [described(FAILED, value)]
    if is_turn(turn := opened(value)):
        return list(read_message(turn)) if role(turn) == "assistant" else []
    if _is_silent(value):
        return [Generation(NO_TEXT)]
    for name in _INSIDE:
        if found := _read(first(value, name), depth - 1, is_strict=is_strict):
            around = described(outcome("text", value), value)
            if isinstance(around.text, Skip):
                return [around]
            known = ("model", "capped", *AMOUNTS)
            return list(completed(found, **{field: getattr(around, field) for field in known}))
    is_empty = not is_strict and has(value, *_INSIDE) and not first(value, *_INSIDE)
    return [described(NO_TEXT, value)] if is_empty else []


def _read_list(items: list[Any], depth: int, *, is_strict: bool) -> Items:
    records = [opened(item) for item in items if isinstance(item, dict)]
    if len(records) > 1 and (message := streams.assemble(objects(items))):
        return list(read_message(message))
    roles = list(map(role, records))
    if {"user", "system"} & set(roles):  # The whole conversation, of which only the end is new.
        return list(read_message(records[-1])) if roles[-1] == "assistant" else [Generation(NO_TEXT)]
    if any(map(_is_silent, records)) or any(first(record, "type") == "message" for record in records):
        return [Generation(items_text(records) or message_text({"content": items}) or NO_TEXT)]
    if records and all(first(record, "type") in ("text", "output_text") for record in records):
        return [Generation(text)] if (text := message_text({"content": items})) else []
    if any(
        has(record, "role", "speaker", "sender", "from", "who") and not role(record) for record in records
    ):
        return []  # Turns of unknown speakers.
    return [found for item in items for found in _read(item, depth - 1, is_strict=is_strict)]


def _is_silent(item: Record) -> bool:
    """A tool call or a piece of reasoning."""
    if first(item, "tool_calls", "function_call", "toolUse") and not first(item, "content", "text", "answer"):
        return True
    kind = first(item, "type")
    if isinstance(kind, str) and _SILENT_ITEM.fullmatch(kind):
        return has(item, *_ITEM_FIELDS)
    return has(item, "name") and has(item, "arguments") and len(item) <= 3

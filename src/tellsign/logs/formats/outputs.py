"""What a log stores as a call's result: text, a response, messages, a stream, or any of these as JSON."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from tellsign.base.responses import server_events
from tellsign.logs.formats.messages import is_turn, message_text, opened, role
from tellsign.logs.formats.responses import (
    described,
    ending_of,
    is_cap,
    is_error,
    items_text,
    outcome,
    read_body,
    read_message,
    withheld,
)
from tellsign.logs.values import (
    AMOUNTS,
    FAILED,
    NO_TEXT,
    NOT_TEXT,
    Generation,
    Record,
    Skip,
    completed,
    dig,
    embedded,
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
_AI_SDK_TEXT = re.compile(r'^0:(".*")\r?$', re.MULTILINE)
_EVENTS = re.compile(r"^data:", re.MULTILINE)
_MARKS_OF_A_STREAM = ("message_start", "messageStart", "response.created", "start", "message-start")


def read_output(output: Any) -> Items:
    """The generations in a call's result: at least one, which may only say why it has no text."""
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
            parsed = chunks(value) or value
        found = [] if parsed is value or not depth else _read(parsed, depth - 1, is_strict=True)
        return found or ([] if is_strict else [Generation(NO_TEXT if value == "{}" else value)])
    if isinstance(value, dict) and depth:
        return _read_object(value, depth, is_strict=is_strict)
    if isinstance(value, list) and depth:
        return _read_list(value, depth, is_strict=is_strict)
    return []


def _read_object(value: Record, depth: int, *, is_strict: bool) -> Items:
    if found := read_body(value):
        return found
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
    if len(records) > 1 and (message := assemble(objects(items))):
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


def chunks(text: str) -> list[Record]:
    """The objects in a captured stream; none if the text is no stream."""
    text = text.lstrip("\ufeff \r\n")
    if text.startswith("{"):
        return (
            objects([embedded(line) for line in text.split("\n")]) if "}\n{" in text.replace("\r", "") else []
        )
    if _EVENTS.search(text):
        return [_event(name, data) for name, data in server_events(text)]
    with suppress(ValueError):
        return [{"type": "text-delta", "delta": json.loads(piece)} for piece in _AI_SDK_TEXT.findall(text)]
    return []


def _event(name: str, data: str) -> Record:
    chunk = embedded(data)
    return {"event": name} | (chunk if isinstance(chunk, dict) else {"data": data})


def assemble(stream: list[Record]) -> Record | None:
    """The assistant's message; None for chunks of no known protocol."""
    pieces = [piece for piece in map(_piece, stream) if isinstance(piece, str)]
    if not pieces and not any(chunk.get("type") in _MARKS_OF_A_STREAM for chunk in stream):
        return None
    message: Record = {"role": "assistant", "content": "".join(pieces)}
    for chunk in stream:
        if is_error(chunk) or chunk.get("type") == "response.failed":
            message["error"] = True
        ends = (
            _first_choice(chunk),
            chunk.get("delta"),
            chunk.get("messageStop"),
            chunk.get("response"),
            chunk,
        )
        for ending in filter(None, map(ending_of, ends)):
            if withheld(ending) or (is_cap(ending) and "finish_reason" not in message):
                message["finish_reason"] = ending
        if chunk.get("event") == "message_replace":
            message["finish_reason"] = "content_filter"
        for head in (chunk, *(chunk.get(name) for name in ("message", "response", "metadata", "delta"))):
            if isinstance(head, dict) and has(head, "model", "modelVersion", "usage", "usageMetadata"):
                said = described("", head)
                facts = {"model": said.model, "id": said.key}
                facts |= {"prompt_tokens": said.prompt_tokens, "completion_tokens": said.reply_tokens}
                facts |= {"reasoning_tokens": said.reasoning_tokens, "provider": said.host}
                message |= {name: value for name, value in facts.items() if value}
    return message


def _first_choice(chunk: Record) -> Record | None:
    return next((c for c in objects(first(chunk, "choices", "candidates")) if not c.get("index")), None)


def _piece(chunk: Record) -> Any:
    if choice := _first_choice(chunk):
        return None if first(choice, "message") else message_text(first(choice, "delta", "content") or choice)
    kind = chunk.get("type")
    if kind in ("response.output_text.delta", "text-delta"):  # OpenAI, and Vercel's AI SDK
        return first(chunk, "delta", "textDelta", "text")
    if kind == "content-delta":  # Cohere
        return dig(chunk, "delta", "message", "content", "text")
    if kind == "content_block_delta" or has(chunk, "contentBlockDelta", "contentBlockIndex"):
        return dig(first(chunk, "contentBlockDelta") or chunk, "delta", "text")
    if chunk.get("event") in ("message", "agent_message") and "answer" in chunk:  # Dify
        return chunk["answer"]
    if "generation_token_count" in chunk:  # Llama on Bedrock
        return chunk.get("generation")
    return dig(chunk, "message", "content") or chunk.get("response") if "done" in chunk else None


def merged(stream: list[Record]) -> Record:
    """The texts of an unknown stream, joined by where they stand in a chunk, so that a user can name one."""
    texts: defaultdict[str, list[str]] = defaultdict(list)

    def add(path: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                add(f"{path}.{key}", inner)
        elif isinstance(value, str):
            pieces = texts[path]
            if len(pieces) == 1 and len(value) > len(pieces[0]) > 1 and value.startswith(pieces[0]):
                pieces.clear()  # Some streams repeat all that they have sent so far.
            pieces.append(value)

    for chunk in stream:
        kind = first(chunk, "type", "event")
        add(
            "stream" if kind in (None, "message") else f"stream.{kind}", chunk | {"type": None, "event": None}
        )
    return {path: "".join(pieces) for path, pieces in texts.items()}

"""A captured stream (server-sent events, NDJSON or a JSON array of chunks) joined into one message."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from tellsign.events import server_events
from tellsign.logs.formats.endings import described, ending_of, is_cap, is_error, withheld
from tellsign.logs.formats.messages import message_text
from tellsign.logs.json_values import embedded
from tellsign.logs.values import Record, dig, first, has, objects

_AI_SDK_TEXT = re.compile(r'^0:(".*")\r?$', re.MULTILINE)
_EVENTS = re.compile(r"^data:", re.MULTILINE)
_MARKS_OF_A_STREAM = ("message_start", "messageStart", "response.created", "start", "message-start")


def chunks(text: str) -> list[Record]:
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

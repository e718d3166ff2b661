"""A captured stream (server-sent events, NDJSON or a JSON array of chunks) joined into one message."""

import re
from typing import Any

from tellsign.logs.formats.bodies import FILTER_ENDINGS, is_error
from tellsign.logs.formats.messages import message_text
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import FAILED, FILTERED, NOT_A_GENERATION, Record, Skip, dig, first, objects


def assemble(stream: Any) -> Record | Skip:
    chunks = objects(_chunks(stream) if isinstance(stream, str) else stream)
    if any(is_error(chunk) or chunk.get("type") == "response.failed" for chunk in chunks):
        return FAILED
    if any(map(_is_filtered, chunks)):
        return FILTERED
    pieces = [piece for piece in map(_piece, chunks) if isinstance(piece, str)]
    if not pieces:
        return NOT_A_GENERATION
    heads = [head for chunk in chunks for head in (chunk.get("message"), chunk.get("response"), chunk)]
    return {
        "role": "assistant",
        "content": "".join(pieces),
        "model": next(filter(None, (first(head, "model", "modelVersion") for head in heads)), None),
        "id": next(filter(None, (first(head, "id", "responseId") for head in heads)), None),
    }


def _chunks(text: str) -> list[Any]:
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
    if text.lstrip().startswith("{"):
        return [embedded(line) for line in text.split("\n")]
    events = (event.split("\n") for event in text.split("\n\n"))
    return [embedded("\n".join(line[5:] for line in lines if line.startswith("data:"))) for lines in events]


def _first_choice(chunk: Record) -> Record | None:
    return next((c for c in objects(first(chunk, "choices", "candidates")) if not c.get("index")), None)


def _is_filtered(chunk: Record) -> bool:
    ending = first(_first_choice(chunk) or chunk.get("delta"), "finish_reason", "finishReason", "stop_reason")
    return ending in FILTER_ENDINGS or chunk.get("event") == "message_replace"


def _piece(chunk: Record) -> Any:
    if choice := _first_choice(chunk):
        return message_text(first(choice, "delta", "content") or choice)
    if chunk.get("type") == "response.output_text.delta":
        return chunk.get("delta")
    if dig(chunk, "delta", "type") == "text_delta":
        return dig(chunk, "delta", "text")
    if chunk.get("event") in ("message", "agent_message"):
        return chunk.get("answer")
    return dig(chunk, "message", "content") or chunk.get("response") if "done" in chunk else None

"""Stored API responses: OpenAI Chat Completions and Responses, Anthropic, Gemini, Bedrock and Ollama."""

from dataclasses import replace
from typing import Any

from tellsign.logs.formats.messages import is_assistant, message_text
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import (
    FAILED,
    FILTERED,
    NO_TEXT,
    Format,
    Found,
    Generation,
    Record,
    Skip,
    dig,
    first,
    objects,
)

FILTER_ENDINGS = ("content_filter", "SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "refusal")


def is_body(value: Any) -> bool:
    return isinstance(value, dict) and _answers(value) is not None


def is_error(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return bool(value.get("error")) or "error" in (value.get("type"), value.get("event"), value.get("object"))


def _answers(body: Record) -> list[tuple[str, Any]] | None:
    """Each choice's text and the reason it ended; None for a shape that is no API's response."""
    if (choices := objects(body.get("choices"))) and {"message", "finish_reason", "delta"} & choices[
        0
    ].keys():
        return [(message_text(c.get("message") or c), c.get("finish_reason")) for c in choices]
    if (candidates := objects(body.get("candidates"))) and {"content", "finishReason"} & candidates[0].keys():
        return [(message_text(c.get("content")), c.get("finishReason")) for c in candidates]
    if body.get("object") == "response":
        text = "\n\n".join(message_text(item) for item in objects(body.get("output")) if is_assistant(item))
        return [(text, dig(body, "incomplete_details", "reason"))]
    if "done" in body and isinstance(body.get("response"), str):
        return [(body["response"], None)]
    message = body.get("message") or dig(body, "output", "message") or body
    if isinstance(message, dict) and is_assistant(message) and {"content", "parts"} & message.keys():
        return [(message_text(message), body.get("stop_reason"))]
    return None


def read_body(body: Record) -> Found:
    if is_error(body) or body.get("status") == "failed":
        yield FAILED
        return
    if body.get("object") == "chat.completion.chunk" or body.get("done") is False:
        yield Skip("fragment of a stream")
        return
    for text, ending in _answers(body) or ():
        if ending in FILTER_ENDINGS:
            yield FILTERED
        else:
            yield Generation(
                text,
                time=first(body, "time", "timestamp", "created", "created_at", "createTime"),
                model=first(body, "model", "modelVersion"),
                key=first(body, "id", "responseId"),
            )


def read_output(output: Any) -> Found:
    """What a log stores as a call's result: text, a response, messages, or any of these as JSON."""
    parsed = embedded(output)
    if is_body(parsed) or is_error(parsed):
        yield from read_body(parsed)
    elif turns := [turn for turn in objects(parsed) if is_assistant(turn)]:
        yield Generation(message_text(turns[-1]))
    elif isinstance(output, str):
        yield Generation(output)  # A model may answer in JSON.
    elif isinstance(output, int | float):
        yield Generation(str(output).removesuffix(".0"))
    elif isinstance(output, list) and output and all(isinstance(choice, str) for choice in output):
        yield from map(Generation, output)
    elif isinstance(output, list):
        yield Generation(message_text({"content": output}))
    elif isinstance(text := first(output, "content", "text", "completion", "answer", "response"), str):
        yield Generation(text)
    else:
        yield Skip("reply is not text") if output else NO_TEXT


def completed(found: Found, **known: Any) -> Found:
    """Add what the record around a response knows. The response's own model and id are kept."""
    for item in found:
        if isinstance(item, Generation):
            own = {name for name in ("model", "key") if getattr(item, name) is not None}
            item = replace(item, **{k: v for k, v in known.items() if v is not None and k not in own})
        yield item


FORMAT = Format(is_body, read_body)

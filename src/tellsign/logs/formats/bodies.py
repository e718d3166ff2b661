"""Stored API responses: OpenAI Chat Completions and Responses, Gemini, Bedrock, Cohere and Ollama."""

from typing import Any

from tellsign.logs.formats.endings import described, ending_of, is_cap, outcome
from tellsign.logs.formats.messages import has_tools, is_turn, message_text, opened, role
from tellsign.logs.values import FILTERED, Format, Found, Record, Skip, dig, first, has, is_set, objects

FRAGMENT = Skip("fragment of a stream")


def is_body(value: Any) -> bool:
    return isinstance(value, dict) and _answers(value) is not None


def _answers(body: Record) -> list[str | Skip] | None:
    """Each choice's text, or why it has none; None for a shape that is no API's response."""
    choices = objects(first(body, "choices"))
    if choices and has(choices[0], "message", "finish_reason", "delta"):
        if first(choices[0], "delta") is not None and first(choices[0], "message") is None:
            return [FRAGMENT]
        return [outcome(message_text(first(c, "message") or c), c, body) for c in choices]
    candidates = objects(first(body, "candidates"))
    if candidates and has(candidates[0], "content", "finishReason"):
        return [outcome(message_text(first(c, "content")), c, body) for c in candidates]
    if dig(body, "promptFeedback", "blockReason"):
        return [FILTERED]
    if first(body, "object") == "response":
        return [outcome(items_text(objects(first(body, "output"))), body)]
    if first(body, "done") is not None and has(body, "response", "message") and not role(body):
        text = first(body, "response") or message_text(first(body, "message"))
        if isinstance(text, str):
            return [outcome(text, body) if is_set(first(body, "done")) else FRAGMENT]
    if (
        isinstance(message := dig(body, "output", "message"), dict)
        and is_turn(message)
        and not has(body, "input")
    ):
        return [outcome(message_text(message), body)]
    if first(body, "generation_id") and has(body, "text"):
        return [outcome(message_text(body), body)]
    return None


def items_text(items: list[Record]) -> str:
    """The answer among the items of one response."""
    return "\n\n".join(filter(None, (message_text(item) for item in items if role(item) == "assistant")))


def read_body(body: Record) -> Found:
    choices = objects(first(body, "choices", "candidates"))
    for place, text in enumerate(_answers(body) or ()):
        generation = described(text, body, counted=not place)
        if place < len(choices):
            choice = choices[place]
            generation.capped = is_cap(ending_of(choice)) or None
            generation.has_tools = has_tools(first(choice, "message", "content")) or None
        if text is FRAGMENT and generation.key is None:
            yield FRAGMENT  # Without an id, only the closing chunk stands for the request.
            continue
        generation.piece_of = generation.key if text is FRAGMENT else None
        yield generation


def read_message(turn: Record) -> Found:
    """One message of the assistant, such as a response of Anthropic's."""
    turn = opened(turn)
    yield described(outcome(message_text(turn), turn), turn)


FORMAT = Format(
    ("choices", "candidates", "promptFeedback", "object", "done", "stopReason", "generation_id"),
    is_body,
    read_body,
)

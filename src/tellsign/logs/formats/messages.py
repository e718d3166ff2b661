"""Chat messages in the shapes that vendors and frameworks give them."""

from typing import Any

from tellsign.logs.json_rows import embedded
from tellsign.logs.values import Record, dig, first, objects

_ASSISTANTS = {"assistant", "model", "ai", "gpt", "chatgpt", "bing", "bard", "bot"}
_USERS = {"user", "human"}
_TEXT_PARTS = (None, "text", "output_text", "input_text")


def role(message: Record) -> str:
    return str(first(message, "role", "from", "sender", "type") or "").strip().lower()


def is_assistant(message: Record) -> bool:
    return role(message) in _ASSISTANTS


def is_user(message: Record) -> bool:
    return role(message) in _USERS


def message_text(message: Any) -> str:
    """What the reader of the chat saw: no reasoning, tool calls or images."""
    content = first(message, "content", "parts", "value", "text")
    if isinstance(content, list):
        return "".join(map(_part_text, content))
    return content if isinstance(content, str) else ""


def _part_text(part: Any) -> str:
    if isinstance(part, dict) and part.get("type") in _TEXT_PARTS and not part.get("thought"):
        part = first(part, "text", "content")
    return part if isinstance(part, str) else ""


def last_prompt(request: Any) -> str | None:
    """The last user turn of a request, a list of messages or a bare prompt."""
    parsed = embedded(request)
    turns = first(parsed, "messages", "contents", "input", "prompt", "query") or dig(
        parsed, "body", "messages"
    )
    turns = turns or parsed
    if isinstance(turns, str):
        return turns
    return next((message_text(turn) for turn in reversed(objects(turns)) if is_user(turn)), None)

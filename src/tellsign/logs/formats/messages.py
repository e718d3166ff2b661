"""Chat messages in the shapes that vendors and frameworks give them."""

import re
from functools import lru_cache
from typing import Any

from tellsign.logs import names
from tellsign.logs.json_values import embedded
from tellsign.logs.values import Record, first, has, is_set, spellings
from tellsign.tables.header import bare_name

_ROLES = {
    spelling: role
    for role, others in {
        "assistant": "model ai gpt chatgpt bing bard bot chatbot agent llm claude gemini outbound outgoing",
        "user": "human customer client visitor prompter contact enduser inbound incoming",
        "system": "developer",
        "tool": "function functioncall observation ipython toolresult",
    }.items()
    for spelling in (role, *others.split())
}
_ROLE_NAME = re.compile(
    r"(?:message|msg|turn)?(?:role|from|sender|author|speaker|who|actor|direction|type|source)(?:type|role)?"
)
_TEXT_PARTS = (None, "text", "output_text", "input_text")
_WORDED_PARTS = (*_TEXT_PARTS, "thinking", "reasoning")
_TOOLS = ("tools", "functions", "toolConfig", "tool_calls", "function_call", "tool_call_id", "images")


@lru_cache(maxsize=512)
def _role_keys(keys: tuple[str, ...]) -> list[str]:
    found = [(bare != "role", key) for bare, key in spellings(keys).items() if _ROLE_NAME.fullmatch(bare)]
    return [key for _, key in sorted(found)]


def role(message: Record) -> str | None:
    """assistant, user, system or tool; None if the message does not say, or not in known words."""
    if (flag := first(message, "isCreatedByUser", "is_user", "is_human")) is not None:
        return "user" if is_set(flag) else "assistant"
    if (flag := first(message, "is_bot", "is_assistant")) is not None:
        return "assistant" if is_set(flag) else "user"
    said = [message[key] for key in _role_keys(tuple(message))]
    if "lc" in message and isinstance(path := message.get("id"), list):  # LangChain names the class.
        said += path[-1:]
    for value in said:
        word = first(value, "role", "type") or value
        if isinstance(word, str) and len(word) < 30:
            word = bare_name(word).removesuffix("chunk").removesuffix("message")
            if word in _ROLES:
                return _ROLES[word]
    return None


def opened(turn: Record) -> Record:
    """A turn with the fields of the message that it wraps, if it wraps one."""
    inner = embedded(first(turn, "message", "kwargs", "data", "payload"))
    if (
        not isinstance(inner, dict)
        or not has(inner, *names.CONTENT, "tool_calls")
        or not (role(inner) or role(turn))
    ):
        return turn
    outer = {key: value for key, value in turn.items() if bare_name(key) not in names.CONTENT}
    return (
        outer
        | {key: value for key, value in inner.items() if value is not None}
        | {"role": role(inner) or role(turn)}
    )


def is_turn(turn: Record) -> bool:
    return role(turn) is not None and has(turn, *names.CONTENT, "tool_calls")


def message_text(message: Any) -> str:
    """What the reader of the chat saw: no reasoning, tool calls, images or running commentary."""
    if first(message, "phase") == "commentary" or is_set(first(message, "isThought")):
        return ""
    for name in names.CONTENT:
        content = first(message, name)
        if isinstance(parsed := embedded(content), list) and all(map(_is_part, parsed)):
            content = parsed
        if isinstance(content, dict):
            content = message_text(content) if first(content, "type") in _TEXT_PARTS else ""
        if text := _joined(content) if isinstance(content, list) else content:
            return text if isinstance(text, str) else str(text).removesuffix(".0")
    return ""


def has_tools(holder: Any) -> bool:
    """Whether a request or a message has tools, their calls or results, or parts such as images."""
    if type(holder) is not dict:
        return False
    if is_set(first(holder, *_TOOLS)):
        return True
    parts = first(holder, "content", "parts")
    return type(parts) is list and any(
        first(part, "type") not in _WORDED_PARTS or not has(part, "type", "text")
        for part in parts
        if type(part) is dict
    )


def _is_part(part: Any) -> bool:
    """Strict, because a model may itself answer with a JSON list."""
    kinds = ("text", "output_text", "input_text", "thinking", "reasoning", "tool_use", "tool_result")
    return isinstance(part, dict) and (first(part, "type") in kinds or part.keys() - {"thought"} == {"text"})


def _joined(parts: list[Any]) -> str:
    """Adjoining parts are one text, cut at citations. A tool call between them ends a paragraph."""
    runs: list[list[str]] = [[]]
    for part in parts:
        if isinstance(part, dict) and first(part, "type") in _TEXT_PARTS and not is_set(part.get("thought")):
            part = first(part, "text", "content")
            part = first(part, "value") if isinstance(part, dict) else part
        if isinstance(part, str):
            runs[-1].append(part)
        else:
            runs.append([])
    return "\n\n".join(filter(None, map("".join, runs)))

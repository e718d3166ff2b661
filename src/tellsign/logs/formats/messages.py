"""Chat messages and requests in the shapes that vendors give them, and the conversation that they make."""

import re
from collections import OrderedDict
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from tellsign.base.wording import bare_name
from tellsign.logs import names
from tellsign.logs.values import (
    NOT_A_GENERATION,
    Generation,
    Record,
    Skip,
    TurnRow,
    embedded,
    first,
    has,
    is_set,
    spellings,
)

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
_HISTORY_TURNS = 100
_OPEN_CHARACTERS = 1 << 25
Turns = tuple[tuple[str, str], ...]
_TURNS = (
    "messages",
    "contents",
    "input",
    "prompt",
    "prompts",
    "query",
    "question",
    "message",
    "inputText",
    "turns",
)
_AROUND = ("body", "json", "kwargs", "data", "inputs")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_prompt", "preamble")


@lru_cache(maxsize=512)
def _role_keys(keys: tuple[str, ...]) -> list[str]:
    found = [(bare != "role", key) for bare, key in spellings(keys).items() if _ROLE_NAME.fullmatch(bare)]
    return [key for _, key in sorted(found)]


def _is_usual(message: Any) -> bool:
    """Whether it is only a known role and a text, as nearly all messages are. They need no search."""
    return (
        type(message) is dict
        and len(message) == 2
        and type(speaker := message.get("role")) is str
        and speaker in _ROLES
        and type(text := message.get("content")) is str
        and not text.lstrip().startswith("[")
    )


def role(message: Record) -> str | None:
    """assistant, user, system or tool; None if the message does not say, or not in known words."""
    if _is_usual(message):
        return _ROLES[message["role"]]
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
    """Whether an object has both a known role and a place for content."""
    return role(turn) is not None and has(turn, *names.CONTENT, "tool_calls")


def message_text(message: Any) -> str:
    """What the reader of the chat saw: no reasoning, tool calls, images or running commentary."""
    if _is_usual(message):
        return str(message["content"])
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
    if type(holder) is not dict or _is_usual(holder):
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


class ChatSoFar(msgspec.Struct, frozen=True, gc=False):
    """What had been said when a model replied."""

    system: str | None = None
    model: str | None = None
    history: Turns = ()
    prompt: str | None = None
    since: Turns = ()
    """The assistant's turns after the prompt."""
    has_tools: bool = False

    def after(self, role: str | None, text: str) -> "ChatSoFar":
        """The conversation with one more turn. The role `model` names who answers from here on."""
        system, model, history, prompt, since = self.system, self.model, self.history, self.prompt, self.since
        if role == "tool":
            return replace(self, has_tools=True)
        if not text.strip():  # Such as a tool's result, which Anthropic's API sends in the user's name.
            return self
        if role == "user":
            history, prompt, since = self.turns, text, ()
        elif role == "assistant":
            since = (*since, (role, text))[-_HISTORY_TURNS:]
        elif role == "system":
            system = f"{system}\n\n{text}" if system and prompt is None and text not in system else text
        elif role == "model":
            model = text
        return ChatSoFar(system, model, history, prompt, since, self.has_tools)

    @property
    def turns(self) -> Turns:
        """The latest turns, with the prompt and what followed it."""
        asked = () if self.prompt is None else (("user", self.prompt),)
        return (*self.history, *asked, *self.since)[-_HISTORY_TURNS:]

    def answered_by(self, generation: Generation) -> "ChatSoFar":
        """Tell `generation` its context, and go on after it."""
        generation.prompt = generation.prompt or self.prompt
        generation.system = generation.system or self.system
        generation.history = generation.history or self.history or None
        generation.has_tools = generation.has_tools or self.has_tools
        generation.model = generation.model or self.model
        return self.after("assistant", generation.text) if isinstance(generation.text, str) else self


class OpenConversations:
    """Follows a log that has a row for each turn. It forgets the conversations that have long been quiet."""

    def __init__(self) -> None:
        self._open: OrderedDict[Any, tuple[ChatSoFar, int]] = OrderedDict()
        self._characters = 0

    def follow(self, turn: TurnRow) -> Generation | Skip:
        """Add a turn to its conversation. An assistant's comes back with its context."""
        key = str(turn.conversation)
        before, size = self._open.pop(key, (ChatSoFar(), 0))
        if isinstance(turn.said, str):
            # A system prompt after the user has spoken opens the next chat, where rows do not say which.
            is_new = turn.conversation is None and turn.role == "system" and before.prompt is not None
            now = (ChatSoFar(model=before.model) if is_new else before).after(turn.role, turn.said)
        else:
            now = before.answered_by(turn.said)
            now = before if before.prompt is None else now  # Stored responses alone are no conversation.
        weight = 1000 + len(now.system or "") + sum(len(text) for _, text in now.turns)
        self._open[key] = now, weight
        self._characters += weight - size
        while self._characters > _OPEN_CHARACTERS:
            self._characters -= self._open.popitem(last=False)[1][1]
        return NOT_A_GENERATION if isinstance(turn.said, str) else turn.said


def read_request(request: Any) -> ChatSoFar:
    """The conversation as it was sent, with the model that was asked for."""
    parsed = embedded(request)
    while isinstance(parsed, list) and len(parsed) == 1 and not isinstance(parsed[0], dict):
        parsed = embedded(request := parsed[0])
    if isinstance(parsed, list):
        return read_turns(parsed)
    if not isinstance(parsed, dict):
        return ChatSoFar(prompt=request if isinstance(request, str) else None)
    if role(parsed):
        return read_turns([parsed])
    inner = first(parsed, *_TURNS, *_AROUND)
    asked = read_request(inner)
    if asked.prompt is None and isinstance(inner, str) and not asked.turns:  # The user may write JSON too.
        asked = replace(asked, prompt=inner)
    system = first(parsed, *_SYSTEM) or first(first(parsed, "config"), *_SYSTEM)
    model = first(parsed, "model", "modelId")
    return replace(
        asked,
        system=message_text({"content": system}) or asked.system,
        model=model if isinstance(model, str) else asked.model,
        has_tools=asked.has_tools or has_tools(parsed),
        history=asked.history or read_turns(first(parsed, *names.USUAL["history"])).turns,
    )


def read_turns(turns: Any) -> ChatSoFar:
    """The conversation in a list of messages, or of pairs of question and answer."""
    conversation = ChatSoFar()
    for item in turns if isinstance(turns := embedded(turns), list) else ():
        if _is_usual(item):
            conversation = conversation.after(_ROLES[item["role"]], item["content"])
            continue
        for turn in _as_turns(item):
            conversation = conversation.after(role(turn), message_text(turn))
            if has_tools(turn):
                conversation = replace(conversation, has_tools=True)
    return conversation


def _as_turns(item: Any) -> list[Record]:
    if isinstance(item, dict):
        return [opened(item)]
    if not isinstance(item, list) or len(item) != 2:
        return []
    if role({"role": item[0]}):
        return [{"role": item[0], "content": item[1]}]
    return [{"role": "user", "content": item[0]}, {"role": "assistant", "content": item[1]}]

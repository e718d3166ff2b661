"""Conversations: lists of turns, logs with a row for each turn, ChatGPT's exports and Codex's sessions."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tellsign.logs import names
from tellsign.logs.formats.messages import ChatSoFar, is_turn, message_text, opened, role
from tellsign.logs.formats.responses import read_message
from tellsign.logs.values import (
    NO_TEXT,
    NOT_A_GENERATION,
    Format,
    Found,
    Generation,
    Record,
    Skip,
    TurnRow,
    dig,
    embedded,
    first,
    objects,
)

COLUMNS = ("conversations", "conversation", "messages", "chat_messages", "messagesTree", "chat", "turns")

_DEPTH = 4
_ID = ("id", "messageId", "uuid")
_PARENT = ("parentId", "parentMessageId", "parent_message_uuid", "parent")

Chat = tuple[list[Record], Record]
"""Turns, and the setting that the objects around them give."""
_CONVERSATION = ("conversation_id", "session_id", "thread_id", "chat_id", "conversation", "session")
_MARKER = re.compile("\ue200([^\ue200-\ue202]*)\ue202?([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")
_CODEX_KINDS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")


def turns_in(value: Any) -> list[Record]:
    """The turns of a list, or of an object that holds them by id. Branches follow their parent."""
    value = embedded(value)
    items = objects(list(value.values()) if isinstance(value, dict) else value)
    if isinstance(value, dict) and len(items) < len(value):
        return []
    turns, waiting = [], items[::-1]
    while waiting:
        turns.append(opened(item := waiting.pop()))
        waiting += objects(first(item, "children"))[::-1]
    return turns


def is_chat(turns: list[Record]) -> bool:
    """Whether any of the turns is by a user or an assistant."""
    return any(role(turn) in ("user", "assistant") and is_turn(turn) for turn in turns)


def has_strangers(turns: list[Record]) -> bool:
    """Whether the replies may be the turns of a speaker whose name says nothing."""
    roles = [role(turn) for turn in turns if message_text(turn)]
    return None in roles and "assistant" not in roles


def setting(holder: Record) -> Record:
    """The model and the system prompt that an object gives for the chat within it."""
    options = first(holder, "runSettings", "settings", "config", "params", "metadata")
    given = {
        n: first(holder, *names.USUAL[n]) or first(options, *names.USUAL[n]) for n in ("model", "system")
    }
    return {name: value for name, value in given.items() if isinstance(value, str)}


def find(holder: Record, around: Record | None = None, depth: int = _DEPTH) -> Iterator[Chat]:
    """Every list of turns in a record, with the setting of the objects around it."""
    around = (around or {}) | setting(holder)
    for key, value in holder.items():
        is_copy = "." in key and key.partition(".")[0] in holder  # A flattened column is there twice.
        if is_copy or not isinstance(value := embedded(value), dict | list):
            continue
        if is_chat(turns := turns_in(value)):
            # In a comparison, conversation_a is by model_a.
            own = first(holder, f"model_{key.rpartition('_')[2]}")
            yield turns, around | ({"model": own} if isinstance(own, str) else {})
        elif depth:
            for inner in [value] if isinstance(value, dict) else objects(value):
                yield from find(inner, around, depth - 1)


def read(chats: list[Chat]) -> Found:
    """Exports such as Open WebUI's hold the same turns twice: as a tree, and as the branch on screen."""
    states: dict[str, ChatSoFar] = {}
    for turns, around in sorted(chats, key=lambda chat: -len(chat[0])):
        state = start = ChatSoFar(around.get("system"), around.get("model"))
        known, latest = set(states), dict[str, ChatSoFar]()
        for turn in turns:
            if (name := str(first(turn, *_ID))) in known:
                continue
            chat = str(conversation_of(turn))
            state = states.get(str(first(turn, *_PARENT))) or latest.get(chat, start)
            if role(turn) == "assistant":
                for found in _replies(turn, state):
                    state = state.answered_by(found)
                    yield found
            else:
                state = state.after(role(turn), message_text(turn))
            latest[chat] = state
            if first(turn, *_ID) is not None:
                states[name] = state
        if not any(role(turn) == "assistant" for turn in turns):
            state.answered_by(unanswered := Generation(NO_TEXT, model=start.model))
            yield unanswered


def _replies(turn: Record, state: ChatSoFar) -> Iterator[Generation]:
    for found in read_message(turn):
        if isinstance(found, Generation):
            if isinstance(found.text, str) and found.text.startswith('<div class="markdown'):
                found.text = Skip("stored as rendered HTML")
            found.piece_of = found.key
            # A conversation logged at each turn repeats its earlier replies.
            found.key = (found.key, state.prompt, len(state.since), found.model)
            yield found


def conversation_of(record: Record) -> object:
    """The id that keeps one chat's rows apart from the others, if the record has one."""
    return first(record, *_CONVERSATION)


def _is_turn_row(record: Record) -> bool:
    return first(record, *names.RESPONSE) is None and is_turn(opened(record))


def _read_turn_row(record: Record) -> Iterator[TurnRow | Skip]:
    turn = opened(record)
    speaker = role(turn)
    if speaker != "assistant":
        yield TurnRow(conversation_of(turn), str(speaker), message_text(turn))
    elif first(turn, "model") == "<synthetic>":  # Claude Code's own notices.
        yield NOT_A_GENERATION
    else:
        for found in read_message(turn):
            if isinstance(found, Generation):
                found.piece_of = found.key
                found.key = found.key and (found.key, conversation_of(turn))
                yield TurnRow(conversation_of(turn), speaker, found)


TURN = Format((*names.CONTENT, "tool_calls", "kwargs", "data", "payload"), _is_turn_row, _read_turn_row)


def _shown_for(marker: re.Match[str]) -> str:
    """An entity is shown as its name, and a link as its title. Citations and widgets have no words."""
    kind, details = marker[1] or "", marker[2] or ""
    if kind.endswith("entity") and isinstance(fields := embedded(details), list) and len(fields) > 1:
        return str(fields[1])
    return details.partition("\ue202")[0] if kind in ("url", "link_title", "video") else ""


def _visible_branch(conversation: Record) -> list[Record]:
    nodes, branch = dict(embedded(first(conversation, "mapping"))), []
    place = first(conversation, "current_node") or next(reversed(nodes), None)
    while node := nodes.pop(str(place), None):  # Popping ends a cycle.
        branch.append(dig(node, "message"))
        place = dig(node, "parent")
    return [message for message in reversed(branch) if isinstance(message, dict)]


def _is_shown(message: Record) -> bool:
    return (
        dig(message, "content", "content_type") in (None, "text", "multimodal_text")
        and message.get("recipient") in (None, "all")
        and not dig(message, "metadata", "is_visually_hidden_from_conversation")
    )


def _read_chatgpt(conversation: Record) -> Found:
    messages, state = _visible_branch(conversation), ChatSoFar()
    if not any(role(message) == "assistant" for message in messages):
        yield NO_TEXT
    for message in messages:
        text = _MARKER.sub(_shown_for, message_text(message.get("content")))
        if role(message) != "assistant":
            state = state.after(role(message), text) if _is_shown(message) else state
        elif not _is_shown(message):
            yield NOT_A_GENERATION
        else:
            generation = Generation(
                text,
                app=first(conversation, "gizmo_id") or dig(message, "metadata", "gizmo_id") or "ChatGPT",
                time=first(message, "create_time") or first(conversation, "create_time"),
                model=dig(message, "metadata", "model_slug"),
                key=message.get("id"),
            )
            state = state.answered_by(generation)
            yield generation


CHATGPT = Format(
    ("mapping",),
    lambda record: isinstance(embedded(first(record, "mapping")), dict) and first(record, "response") is None,
    _read_chatgpt,
)


def _read_codex(record: Record) -> Iterable[TurnRow | Skip]:
    kind, payload = first(record, "type"), embedded(first(record, "payload"))
    if kind == "turn_context":
        return [TurnRow(None, "model", str(first(payload, "model") or ""))]
    if kind == "session_meta":
        system = first(payload, "base_instructions", "instructions")
        return [TurnRow(None, "system", message_text({"content": system}))]
    if kind == "response_item" and isinstance(payload, dict) and is_turn(payload):
        return _read_turn_row(record)
    if kind == "response_item" and str(dig(payload, "type")).endswith("_call"):
        return [TurnRow(None, "assistant", Generation(NO_TEXT))]
    return [NOT_A_GENERATION]


CODEX = Format(("payload",), lambda record: first(record, "type") in _CODEX_KINDS, _read_codex)

"""Finds the system prompts in a config, by the names that apps and APIs give them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tellsign.clones.prompts.cards import card_prompt

# Surest first. Only the best rank in a file counts: beside a `system`, a `prompt` is the user's turn.
_RANKED = (
    "systemprompt systemprompts systemmessage systeminstruction systeminstructions systemrole systemtemplate "
    "systemmessageprompt systemprompttemplate systemmessagetemplate sysprompt preprompt developerprompt",
    "system",
    "instructions instruction custominstructions preamble",
    "prompt prompts prompttemplate prompttext promptprefix template",
)
_RANKS = {name: rank for rank, names in enumerate(_RANKED) for name in names.split()}
_SYSTEM_ROLES = ("system", "developer")
_TEXT_FIELDS = ("text", "content", "parts", "value", "template")
_NAME_FIELDS = ("id", "name", "title")
_SETTINGS = re.compile(
    r"model\w*|llm|provider|temperature|topp|max\w*tokens|api\w+|baseurl|messages|id|object|dependencies"
)
_PROMPT_PARTS = re.compile(
    r"role|persona(?:lity)?|rules|tone|style|goals?|tasks?|objectives?|constraints|guidelines|outputformat"
)
_PROMPT_FILE = re.compile(r"\S+\.(?:txt|md|j2|jinja2?|prompt)\}?")
_DEEPEST = 40
_FEWEST_LETTERS_UNSPACED = 8


@dataclass(frozen=True)
class FoundPrompt:
    name: str
    """Of the record that holds it, or else the path of keys to it."""
    text: str
    rank: int


def prompts_in(document: Any) -> list[FoundPrompt]:
    named = list(_search(document, "", "", set(), 0))
    # If the system prompt is kept in another file, no lesser text may stand in for it.
    ranks = (each.rank for each in named if _is_prose(each.text) or _PROMPT_FILE.fullmatch(each.text))
    best = min(ranks, default=0)
    return [prompt for prompt in named if prompt.rank == best and _is_prose(prompt.text)]


def listed_texts(document: Any) -> list[FoundPrompt]:
    """The entries of a bare list of prompts."""
    is_list = isinstance(document, list) and all(
        isinstance(each, str) and _is_prose(each) for each in document
    )
    return [FoundPrompt(f"[{number}]", text, 0) for number, text in enumerate(document, 1)] if is_list else []


def is_written_as_prompt(document: Any, found: list[FoundPrompt], *, is_text_file: bool) -> bool:
    """Whether the whole document is what the model reads: a prompt laid out as JSON or YAML."""
    if found and found[0].rank == 0:
        return False
    if not isinstance(document, dict):
        return is_text_file and not found
    # Such prompts often sit under one key, the persona's name.
    inner = next(iter(document.values())) if len(document) == 1 else None
    keys = [_plain(key) for key in (inner if isinstance(inner, dict) else document)]
    has_parts = any(map(_PROMPT_PARTS.fullmatch, keys))
    if not found:
        return has_parts or is_text_file
    return has_parts and not any(map(_SETTINGS.fullmatch, keys))


def _search(node: Any, place: str, name: str, seen: set[int], depth: int) -> Iterator[FoundPrompt]:
    # YAML's aliases can make a small file a huge or endless tree.
    if not isinstance(node, dict | list) or id(node) in seen or depth > _DEEPEST:
        return
    seen.add(id(node))
    if isinstance(node, list):
        if any(map(_is_message, node)):
            yield FoundPrompt(name or place, _system_turns(node), 0)
            return
        for number, item in enumerate(node, 1):
            yield from _search(item, f"{place}[{number}]", name, seen, depth + 1)
        return
    name = next((str(node[key]) for key in _NAME_FIELDS if _is_label(node.get(key))), name)
    card = card_prompt(node) or _agent_prompt(node)
    if card is not None or _is_message(node):
        yield FoundPrompt(name or place, card or _system_turns([node]), 0)
        return
    for key, value in node.items():
        inner, rank = f"{place}.{key}".lstrip("."), _RANKS.get(_plain(key))
        if rank is not None:
            for suffix, text in _values(key, value):
                yield FoundPrompt(name or inner + suffix, text, rank)
        yield from _search(value, inner, name, seen, depth + 1)


def _agent_prompt(node: dict[Any, Any]) -> str | None:
    """CrewAI makes an agent's prompt of three fields."""
    parts = [node.get(field) for field in ("role", "backstory", "goal")]
    return "\n".join(str(part).strip() for part in parts) if all(isinstance(p, str) for p in parts) else None


def _values(key: str, value: Any) -> list[tuple[str, str]]:
    """The texts under a prompt's key. Under `prompts` there may be many, by name or in a list."""
    if _plain(key).endswith("prompts") and isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value, 1)
        return [(f".{name}", _text(entry)) for name, entry in entries if not _is_message(entry)]
    is_chat = isinstance(value, list) and any(map(_is_message, value))
    return [] if is_chat else [("", _text(value))]


def _is_message(node: Any) -> bool:
    if not isinstance(node, dict) or not any(field in node for field in _TEXT_FIELDS):
        return False
    return _role(node) in (*_SYSTEM_ROLES, "user", "assistant", "human")


def _role(message: dict[Any, Any]) -> str:
    role = message.get("role")
    return role.lower() if isinstance(role, str) else ""


def _system_turns(messages: list[Any]) -> str:
    turns = (turn for turn in messages if _is_message(turn) and _role(turn) in _SYSTEM_ROLES)
    # Dify keeps both editors' texts, and says which one is in use.
    texts = (turn.get("jinja2_text") if turn.get("edition_type") == "jinja2" else turn for turn in turns)
    return "\n\n".join(filter(None, map(_text, texts)))


def _text(value: Any, *, in_list: bool = False, depth: int = 0) -> str:
    """A string, a list of lines, or content parts as the APIs nest them."""
    if isinstance(value, dict) and depth < len(_TEXT_FIELDS):
        inner = next((value[field] for field in _TEXT_FIELDS if value.get(field)), None)
        return _text(inner, in_list=in_list, depth=depth + 1)
    if isinstance(value, list) and not in_list:
        return "\n".join(_text(part, in_list=True, depth=depth) for part in value).strip()
    return value if isinstance(value, str) else ""


def _is_label(value: Any) -> bool:
    return isinstance(value, str | int) and 0 < len(str(value)) <= 100


def _is_prose(text: str) -> bool:
    """Not a file name, an id or a choice such as `system: linux`."""
    beyond_latin = sum(character > "\u0e00" for character in text[:200])
    return len(text.split(maxsplit=3)) > 2 or beyond_latin >= _FEWEST_LETTERS_UNSPACED


def _plain(key: object) -> str:
    return re.sub(r"[\W_]", "", str(key)).lower()

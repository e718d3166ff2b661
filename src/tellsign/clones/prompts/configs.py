"""Finds the system prompts in JSON, YAML, TOML, a character card or an Ollama Modelfile.

Errors give a line's number and never quote it, as configs hold secrets.
"""

import base64
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import yaml

from tellsign.base.errors import InputError

PROSE_SUFFIXES = (".txt", ".md")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
AS_TEXT = "save the prompt alone as a .txt file"

_SYNTAXES = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"} | dict.fromkeys(JSON_SUFFIXES, "JSON")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_DIFY = re.compile(r"^kind: *app *$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:[\w#\s-].*\n)+?)---[ \t]*\n")
_HEADER_FIELD = re.compile(r"^(?:model|tools|description):", re.MULTILINE)
_LONGEST_YAML = 2 << 20


def prompts_of(text: str, path: PurePath) -> list[tuple[str, str]]:
    """The named prompts in a file's text. The file's name is a hint at its form."""
    if _is_modelfile(text, path):
        return [(path.name, _modelfile_prompt(text, path))]
    document = _parse_document(text, path)
    if document is None or isinstance(document, str):
        return [(path.name, document or _without_front_matter(text))]
    found = _prompts_in(document)
    if _is_written_as_prompt(document, found, is_text_file=path.suffix.lower() in PROSE_SUFFIXES):
        return [(path.name, text)]
    if not (found := found or _listed_texts(document)):
        raise InputError(
            f"{path} holds no system prompt under a usual name, such as `system_prompt`, `instructions` or a "
            f"message with the role `system` (a file's name or a word or two does not count); {AS_TEXT}."
        )
    return [(prompt.name or path.name, prompt.text) for prompt in found]


def _parse_document(text: str, path: PurePath) -> Any:
    """The values in a config, or None if the text is prose."""
    suffix = path.suffix.lower()
    guess = "JSON" if _STARTS_AS_JSON.match(text) else "YAML" if _DIFY.search(text) else None
    syntax = _SYNTAXES.get(suffix, guess)
    if syntax is None:
        return None
    if syntax == "YAML" and len(text) > _LONGEST_YAML:
        raise InputError(f"{path} is over the limit of {_LONGEST_YAML:,} characters for YAML; {AS_TEXT}.")
    parsers: dict[str, Callable[[str], Any]] = {"JSON": _json, "YAML": _yaml, "TOML": tomllib.loads}
    try:
        return parsers[syntax](text)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        if suffix in PROSE_SUFFIXES:  # Prompts in the style of JSON are seldom valid JSON.
            return None
        raise InputError(f"{path} is not valid {syntax}{_place(error)}; mend it, or {AS_TEXT}.") from None


def _without_front_matter(text: str) -> str:
    """Agent and prompt files in Markdown open with settings between two `---` lines."""
    header = _FRONT_MATTER.match(text)
    return text[header.end() :] if header and _HEADER_FIELD.search(header[1]) else text


def _json(text: str) -> Any:
    """One value, or a list of them if several follow each other, as in JSON Lines."""
    decoder, blank = json.JSONDecoder(strict=False), re.compile(r"\s*")
    values, position = [], 0
    while (position := blank.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = decoder.raw_decode(text, position)
        values.append(value)
    return values[0] if len(values) == 1 else values


def _yaml(text: str) -> Any:
    # The base loader builds only strings, lists and mappings, whatever tags the file has.
    values = [value for value in yaml.load_all(text, yaml.BaseLoader) if value]
    return values[0] if len(values) == 1 else values


def _place(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return " (it is nested too deeply)"
    line = re.findall(r"\bline (\d+)", str(error))
    return f" (see line {line[-1]})" if line else ""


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
class _FoundPrompt:
    name: str
    """Of the record that holds it, or else the path of keys to it."""
    text: str
    rank: int


def _prompts_in(document: Any) -> list[_FoundPrompt]:
    named = list(_search(document, "", "", set(), 0))
    # If the system prompt is kept in another file, no lesser text may stand in for it.
    ranks = (each.rank for each in named if _is_prose(each.text) or _PROMPT_FILE.fullmatch(each.text))
    best = min(ranks, default=0)
    return [prompt for prompt in named if prompt.rank == best and _is_prose(prompt.text)]


def _listed_texts(document: Any) -> list[_FoundPrompt]:
    """The entries of a bare list of prompts."""
    is_list = isinstance(document, list) and all(
        isinstance(each, str) and _is_prose(each) for each in document
    )
    return (
        [_FoundPrompt(f"[{number}]", text, 0) for number, text in enumerate(document, 1)] if is_list else []
    )


def _is_written_as_prompt(document: Any, found: list[_FoundPrompt], *, is_text_file: bool) -> bool:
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


def _search(node: Any, place: str, name: str, seen: set[int], depth: int) -> Iterator[_FoundPrompt]:
    # YAML's aliases can make a small file a huge or endless tree.
    if not isinstance(node, dict | list) or id(node) in seen or depth > _DEEPEST:
        return
    seen.add(id(node))
    if isinstance(node, list):
        if any(map(_is_message, node)):
            yield _FoundPrompt(name or place, _system_turns(node), 0)
            return
        for number, item in enumerate(node, 1):
            yield from _search(item, f"{place}[{number}]", name, seen, depth + 1)
        return
    name = next((str(node[key]) for key in _NAME_FIELDS if _is_label(node.get(key))), name)
    card = _card_prompt(node) or _agent_prompt(node)
    if card is not None or _is_message(node):
        yield _FoundPrompt(name or place, card or _system_turns([node]), 0)
        return
    for key, value in node.items():
        inner, rank = f"{place}.{key}".lstrip("."), _RANKS.get(_plain(key))
        if rank is not None:
            for suffix, text in _values(key, value):
                yield _FoundPrompt(name or inner + suffix, text, rank)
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


_CARD_FIELDS = ("system_prompt", "description", "personality", "scenario", "post_history_instructions")
_CHARACTER = re.compile(r"\{\{char\}\}|<bot>|<char>", re.IGNORECASE)
_LARGEST_IMAGE = 32 << 20


def _card_prompt(node: dict[Any, Any]) -> str | None:
    """A character card of version 1 to 3, as a chat front end joins its fields. None if this is no card.

    Greetings and sample chats are left out, as any user can see them.
    """
    if str(node.get("spec")).startswith("chara_card") and isinstance(node.get("data"), dict):
        node = node["data"]
    elif not {"first_mes", "description"} <= node.keys():
        return None
    parts = (node.get(field) for field in _CARD_FIELDS)
    text = "\n\n".join(part.strip() for part in parts if isinstance(part, str) and part.strip())
    name = node.get("name")
    return _CHARACTER.sub(lambda _: name, text) if isinstance(name, str) else text


def embedded_card(path: Path) -> str:
    """The JSON that a PNG card carries, as Base64 in a text chunk."""
    try:
        with path.open("rb") as file:
            image = file.read(_LARGEST_IMAGE)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    for keyword in (b"tEXtccv3\0", b"tEXtchara\0"):
        if (start := image.find(keyword)) >= 4:
            end = start + len(b"tEXt") + int.from_bytes(image[start - 4 : start])
            try:
                return base64.b64decode(image[start + len(keyword) : end]).decode()
            except ValueError as error:
                raise InputError(f"The character card in {path} is damaged; export it as JSON.") from error
    raise InputError(f"{path} is an image without a character card; save the prompt as a text file.")


_COMMANDS = "from|system|template|license|adapter|draft|renderer|parser|requires|parameter|message"
_START = re.compile(rf"(?:\s*#.*\n)*+\s*(?:{_COMMANDS})[ \t]", re.IGNORECASE)
_FROM = re.compile(r"^[ \t]*from[ \t]+\S+[ \t]*$", re.IGNORECASE | re.MULTILINE)
_SETTING = re.compile(r"^[ \t]*(?:system|parameter|template)[ \t]", re.IGNORECASE | re.MULTILINE)
# As in Ollama, a quoted value has no escapes and ends at the first line that ends with its quotes.
_STATEMENT = re.compile(
    rf'''\s*(?:\#[^\n]*|(?P<command>message[ \t]+\w+|parameter[ \t]+\w+|{_COMMANDS})[ \t]+
    (?:"""(?P<long>.*?)"""|(?!""")"(?P<short>.*?)"|(?P<bare>[^"\s][^\n]*)))[ \t]*(?:\n|\Z)''',
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def _is_modelfile(text: str, path: PurePath) -> bool:
    if not _START.match(text):
        return False
    return "modelfile" in path.name.lower() or bool(_FROM.search(text) and _SETTING.search(text))


def _modelfile_prompt(text: str, path: PurePath) -> str:
    system, messages = "", []
    position, text = 0, text.rstrip()
    while position < len(text):
        statement = _STATEMENT.match(text, position)
        if statement is None:
            line = text.count("\n", 0, len(text) - len(text[position:].lstrip())) + 1
            raise InputError(f"{path} is not a valid Modelfile: check line {line:,} and its quotes.")
        command = (statement["command"] or "").lower().split()
        value = statement["long"] or statement["short"] or statement["bare"] or ""
        if command == ["system"]:
            system = value  # Ollama keeps the last.
        elif command == ["message", "system"]:
            messages.append(value)
        position = statement.end()
    prompt = "\n\n".join(part.strip() for part in (system, *messages) if part.strip())
    if not prompt:
        raise InputError(f"{path} is a Modelfile without a SYSTEM prompt.")
    return prompt

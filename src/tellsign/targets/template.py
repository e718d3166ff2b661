"""Fills `{{name}}` in parsed values, so that no query can break the JSON or the URL around it."""

import json
import re
import secrets
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from string import ascii_letters, ascii_lowercase, digits
from typing import Any
from urllib.parse import quote

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_EMBEDDED = re.compile(r"(\d*(?:/[\w/-]*,\d*)?)\s*([\[{].*[\]}])(\x1e?)\s*", re.S)
_ALPHABETS = (digits, digits + "abcdef", digits + ascii_lowercase, digits + ascii_letters)
_SHORTEST_ID = 10
"""Shorter ones would repeat, and join two queries into one conversation."""


def strings(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Every string in a JSON value, after the name of the field that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item, name)


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """A field whose string is changed to None is left out."""
    if isinstance(value, dict):
        changed = {key: map_strings(item, change) for key, item in value.items()}
        return {key: item for key, item in changed.items() if item is not None or value[key] is None}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder that is a whole string keeps its value's type, so that numbers stay numbers."""

    def change(text: str) -> Any:
        whole = PLACEHOLDER.fullmatch(text)
        return values[whole[1]] if whole else fill_text(text, values)

    return map_strings(template, change)


def fill_text(template: str, values: Mapping[str, Any], *, in_url: bool = False) -> str:
    """Values are escaped for a URL, or for the JSON that the text itself is."""
    in_json = "{{" in template and embedded_json(template) is not None

    def change(match: re.Match[str]) -> str:
        text = "" if values.get(match[1]) is None else str(values[match[1]])
        if in_url:
            return quote(text, safe="", errors="replace")
        return json.dumps(text)[1:-1] if in_json else text

    return PLACEHOLDER.sub(change, template)


def embedded_json(text: str) -> tuple[str, Any, str] | None:
    """The object or array that a text is, between the marks that Socket.IO and SignalR put around it."""
    if found := _EMBEDDED.fullmatch(text):
        with suppress(ValueError, RecursionError):
            return found[1], json.loads(found[2]), found[3]
    return None


def fresh_id(example: str) -> str:
    """A new id in the example's form: a UUID, or random characters of its kinds after its prefix."""
    if _UUID.search(example):
        return _UUID.sub(lambda _: str(uuid.uuid4()), example)
    prefix, rest = re.split(r"(?<=[a-z][-_])|$", example, maxsplit=1)
    prefix, rest = (prefix, rest) if rest and prefix[:-1].isalpha() else ("", example)
    kinds = (kind for kind in _ALPHABETS if set(rest) <= set(kind))
    alphabet = next(kinds, _ALPHABETS[-1])
    return prefix + "".join(secrets.choice(alphabet) for _ in range(max(len(rest), _SHORTEST_ID)))


def merge(base: Any, extra: Any) -> Any:
    """Tables are joined at any depth, and elsewhere `extra` wins."""
    if isinstance(base, dict) and isinstance(extra, dict):
        return base | {key: merge(base.get(key), item) for key, item in extra.items()}
    return extra

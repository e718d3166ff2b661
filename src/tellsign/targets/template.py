"""Fills `{{name}}` in parsed values, so that no query can break the JSON or the URL around it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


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
    def change(match: re.Match[str]) -> str:
        text = "" if values.get(match[1]) is None else str(values[match[1]])
        return quote(text, safe="", errors="replace") if in_url else text

    return PLACEHOLDER.sub(change, template)


def merge(base: Any, extra: Any) -> Any:
    if isinstance(base, dict) and isinstance(extra, dict):
        return base | {key: merge(base.get(key), item) for key, item in extra.items()}
    return extra

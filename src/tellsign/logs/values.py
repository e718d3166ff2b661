"""What a format reader gives out, and look-ups that tolerate any shape of record."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Skip:
    reason: str


@dataclass(frozen=True, slots=True)
class Generation:
    """A reply as its log has it, before cleaning."""

    text: str
    app: Any = None
    prompt: Any = None
    time: Any = None
    model: Any = None
    key: Any = None
    """Two generations with the same text and key are one. Without a key, none is a repeat."""


Found = Iterator[Generation | Skip]


@dataclass(frozen=True)
class Format:
    matches: Callable[[Record], bool]
    read: Callable[[Record], Found]


@dataclass(frozen=True)
class Wrapper:
    """A shape that holds records rather than being one."""

    matches: Callable[[Record], bool]
    unwrap: Callable[[Record], Iterator[Record | Skip]]


FILTERED = Skip("stopped by a filter")
FAILED = Skip("failed request")
NOT_JSON = Skip("not valid JSON")
NO_TEXT = Skip("no reply text")
NOT_A_GENERATION = Skip("not a model's reply")
UNRECOGNISED = Skip("no reply field")


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(record: Any, *keys: str) -> Any:
    """The first of `keys` that holds something. Zero and false are something."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) is not None and value != "":
                return value
    return None


def objects(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

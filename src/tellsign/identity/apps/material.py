"""The texts that ship with the package: probes, and the parts from which apps are put together."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from tellsign.errors import InputError

Split = Literal["train", "test"]


@dataclass(frozen=True)
class ShippedProbe:
    id: str
    kind: str
    text: str
    rewords: str | None = None


@dataclass(frozen=True)
class Role:
    id: str
    system: str
    passage: str
    """What retrieval finds, where the app uses it."""
    questions: tuple[str, ...]


@dataclass(frozen=True)
class Parts:
    roles: tuple[Role, ...]
    temperatures: tuple[float, ...]
    rag_templates: tuple[str, ...]
    cot_templates: tuple[str, ...]
    general_questions: tuple[str, ...]


@cache
def shipped_probes() -> tuple[ShippedProbe, ...]:
    """The kinds that tell most come first."""
    return TypeAdapter(tuple[ShippedProbe, ...]).validate_python(_read("probes")["probes"])


@cache
def parts(split: Split) -> Parts:
    if split not in get_args(Split):
        raise InputError(f"There are no {split!r} apps; choose train or test.")
    return TypeAdapter(Parts).validate_python(_read(split))


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))

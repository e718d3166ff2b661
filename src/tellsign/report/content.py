"""What a report says, apart from whether a terminal or a page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["finding", "settled", "open"]


@dataclass(frozen=True)
class Grid:
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str | float, ...]]
    """A float is a share from 0 to 1."""
    brief: bool = True
    """Whether the terminal shows it too."""


@dataclass(frozen=True)
class Curve:
    title: str
    across: str
    points: Sequence[tuple[int, float]]
    thresholds: Sequence[tuple[int, float]] = ()
    lowest: float = 0.0
    labels: Sequence[str] = ()
    """One for each point, where points are of several kinds."""
    events: Sequence[tuple[int, str]] = ()


@dataclass(frozen=True)
class Section:
    heading: str
    tone: Tone
    lead: str
    remarks: Sequence[str] = ()
    parts: Sequence[Grid | Curve] = ()


@dataclass(frozen=True)
class Report:
    subject: str
    sections: Sequence[Section]
    """The first holds the verdict."""
    limits: Sequence[str] = ()
    """What the result does not prove."""


def printable(text: object) -> str:
    """Untrusted text, with control and direction characters spelt out rather than obeyed."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))

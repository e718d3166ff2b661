"""What a report says, apart from whether a terminal or a page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Tone = Literal["finding", "settled", "open"]
Position = int | datetime
"""Where a value lies along a curve: at a count, or at a time."""

_LONG_TEXT = 60


@dataclass(frozen=True)
class Marked:
    """A cell that stands out, or that leads to a section of the page."""

    text: str
    tone: Tone | None = None
    link: str | None = None
    """The `anchor` of a section."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Grid:
    """A table, with hints on where it is shown."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str | float | Marked, ...]]
    """A float is a share from 0 to 1."""
    brief: bool = True
    """Whether the terminal shows it too."""
    unfolded: bool = False
    """Whether the page shows it at once however long it is."""
    on_page: bool = True
    """False for the terminal's short form of a table that the page has in full."""
    folded: bool = False
    """Whether the page shows it only on a click, however short it is."""

    @property
    def widths(self) -> list[int | None]:
        """The longest line of each column in characters. None for long text, which shares what is left."""
        longest = (
            max(len(line) for cell in cells for line in str(cell).split("\n"))
            for cells in zip(self.columns, *self.rows, strict=True)
        )
        return [length if length <= _LONG_TEXT else None for length in longest]


@dataclass(frozen=True)
class Curve:
    """Values up to 1, in order. Positions are all counts or all times."""

    title: str
    across: str
    """What is counted. Times need no such word."""
    points: Sequence[tuple[Position, float]]
    thresholds: Sequence[tuple[Position, float]] = ()
    lowest: float = 0.0
    labels: Sequence[str] = ()
    """One for each point, where points are of several kinds."""
    events: Sequence[tuple[Position, str]] = ()


@dataclass(frozen=True)
class Tally:
    """A count that a page opens with, and what it counts."""

    title: str
    tone: Tone | None
    count: int
    members: str


@dataclass(frozen=True)
class Section:
    """A heading with its sentence, then remarks, then tables and curves."""

    heading: str
    tone: Tone
    lead: str
    remarks: Sequence[str] = ()
    parts: Sequence[Grid | Curve] = ()
    anchor: str | None = None
    brief: bool = True
    """Whether the terminal shows it too."""
    tallies: Sequence[Tally] = ()
    """Only the page shows them."""
    on_demand: bool = False
    """Whether the page shows it only once a link to its `anchor` is followed."""


@dataclass(frozen=True)
class Report:
    """All that is said of one result. Its texts are untrusted, and are escaped when it is rendered."""

    subject: str
    sections: Sequence[Section]
    """The first holds the verdict."""
    limits: Sequence[str] = ()
    """What the result does not prove."""
    wide: bool = False
    """Whether the page has a table of many columns."""


def printable(text: object) -> str:
    """Untrusted text, with control and direction characters spelt out rather than obeyed."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def spoken(verdict: str) -> str:
    """A verdict of JSON, as people read it. Every check says "cannot tell" in the same words."""
    return "cannot tell" if verdict in ("inconclusive", "undecided") else verdict

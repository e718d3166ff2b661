"""What a scan says. Positions count an app's replies from 1, in order of time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tellsign.identity import Identification, Verdict


@dataclass(frozen=True)
class Writer:
    """One style among an app's replies, and whose it is."""

    verdict: Verdict
    model: str | None
    family: str | None
    """Like `model`, None unless the verdict asserts it."""
    nearest: str | None
    """The likeliest family, asserted or not."""
    probability: float
    share: float
    """Of its period's distinct, readable replies."""

    @property
    def is_named(self) -> bool:
        return self.verdict in ("model", "family")

    @property
    def is_sure(self) -> bool:
        """To contradict a log is to accuse whoever served the model, so it takes more than a verdict."""
        return self.is_named and self.probability >= 0.9

    @property
    def label(self) -> str:
        hint = f" (nearest: {self.nearest})" if self.nearest else ""
        return self.model or self.family or f"an unnamed writer{hint}"


@dataclass(frozen=True)
class Period:
    """A stretch without a swap."""

    first: int
    last: int
    start: datetime | None
    writers: tuple[Writer, ...]
    """Largest share first. More than one is a mixture."""


@dataclass(frozen=True)
class Swap:
    reply: int
    """The first reply in the new style."""
    time: datetime | None
    before: Writer
    after: Writer


@dataclass(frozen=True)
class Claim:
    """A model name in the log, held against the replies logged under it."""

    model: str
    replies: int
    status: Literal["consistent", "contradicted", "unchecked"]
    reason: str
    writers: tuple[Writer, ...] = ()


@dataclass(frozen=True)
class Point:
    """One step of the timeline: the replies from `first` up to the next point."""

    first: int
    time: datetime | None
    family: str
    """The likeliest for these few replies. A hint for plotting, never a verdict."""
    probability: float


@dataclass(frozen=True)
class Ruling:
    status: Literal["allowed", "breach", "undecided"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class AppScan(Identification):
    app: str
    scored: int
    """How many of its replies were read for style: all, or an even sample of a long log."""
    mixture: tuple[Writer, ...] = ()
    """The writers of the latest period that has several."""
    swaps: tuple[Swap, ...] = ()
    periods: tuple[Period, ...] = ()
    claims: tuple[Claim, ...] = ()
    timeline: tuple[Point, ...] = ()
    policy: Ruling | None = None
    """None without a policy, or if no rule covers the app."""


@dataclass(frozen=True)
class Scan:
    apps: tuple[AppScan, ...]
    """By name."""
    skipped: dict[str, int]
    status: Literal["done", "breach", "undecided"]
    reason: str
    missing_apps: tuple[str, ...] = ()
    """Named by the policy, but with no reply in the logs."""

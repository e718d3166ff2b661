"""What a scan says. Positions count an app's replies from 1, in order of time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tellsign.evidence.tokenizers import Lineage
from tellsign.identity import Identification, Verdict
from tellsign.scanning.style.series import Cause

Standing = Literal["breach", "needs a look", "unconfirmed", "confirmed"]
"""Where an app stands, from the most urgent to the least."""


@dataclass(frozen=True)
class Writer:
    """One style or one tokenizer among an app's replies, and whose it is."""

    verdict: Verdict
    model: str | None
    family: str | None
    """Like `model`, None unless the verdict asserts it."""
    nearest: str | None
    """The likeliest family, asserted or not."""
    probability: float
    share: float
    """Of its period's distinct, readable replies."""
    certain: Literal["model", "family"] | None = None
    """How much of the verdict is sure enough to accuse someone. That takes more than a name does."""
    ruled_out: tuple[str, ...] = ()
    logged_as: tuple[str, ...] = ()
    """The names under which its replies are logged, less rare ones. Empty if too many have no name."""
    lineage: Lineage | None = None
    """Its tokenizer, where that is what tells it from the app's other writers."""

    @property
    def is_named(self) -> bool:
        """Whether the verdict asserts a model or a family."""
        return self.verdict in ("model", "family")

    @property
    def label(self) -> str:
        """The most exact name that the verdict asserts."""
        return self.model or self.family or "an unnamed model"


@dataclass(frozen=True)
class Period:
    """A stretch without a swap."""

    first: int
    last: int
    start: datetime | None
    writers: tuple[Writer, ...]
    """Largest share first. More than one is a mixture."""
    hidden_mixture: bool = False
    """Whether it has several writers that the logged names do not tell apart."""


@dataclass(frozen=True)
class Swap:
    """A change of model."""

    reply: int
    """The first reply of the new writer."""
    time: datetime | None
    before: Writer
    after: Writer
    declared: bool = False
    """Whether the logged names change with the writer."""


@dataclass(frozen=True)
class Change:
    """A change of style or of tokenizer, whatever caused it. Those that a model caused are the swaps."""

    reply: int
    time: datetime | None
    cause: Cause
    reason: str


@dataclass(frozen=True)
class NameDoubt:
    """Logged names and styles that do not pair up."""

    kind: Literal["two names, one style", "one name, two styles"]
    apps: tuple[str, ...]
    models: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class LoggedModel:
    """A model name in the log, held against the replies logged under it."""

    model: str
    replies: int
    status: Literal["consistent", "contradicted", "unchecked"]
    reason: str
    writers: tuple[Writer, ...] = ()
    requests: int = 0
    """With those that left no text, and those that asked for this name and were served under another."""
    is_alias: bool = False
    """Whether it was only ever asked for, and served under other names."""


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
    """What a policy says of one app."""

    status: Literal["allowed", "breach", "undecided"]
    reason: str
    rule: str = ""
    """The line of the policy that decided."""
    basis: Literal["log", "text", "counts"] | None = None
    """Whether a breach rests on a logged name, on style, or on token counts."""
    as_logged: bool = False
    """Whether the log names models, all are permitted, and no evidence points to one that is not."""


@dataclass(frozen=True, kw_only=True)
class AppScan(Identification):
    """All that a scan found out about one app."""

    app: str
    scored: int
    """How many of its replies were read for style: all, or an even sample of a long log."""
    mixture: tuple[Writer, ...] = ()
    """The writers of the latest period that has several."""
    swaps: tuple[Swap, ...] = ()
    periods: tuple[Period, ...] = ()
    claims: tuple[LoggedModel, ...] = ()
    timeline: tuple[Point, ...] = ()
    policy: Ruling | None = None
    """None without a policy, or if no rule covers the app."""
    changes: tuple[Change, ...] = ()
    requests: int = 0
    """With those that left no text. `replies` counts the others."""
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    next_step: str | None = None
    standing: Standing = "needs a look"
    teams: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    """Like `teams`, the commonest first."""
    cost: float | None = None
    """The total of the costs in the log, in its currency. None if it gives none but 0."""

    @property
    def has_hidden_change(self) -> bool:
        """Whether it has a swap or a mixture that its log does not declare."""
        return any(not swap.declared for swap in self.swaps) or any(p.hidden_mixture for p in self.periods)

    @property
    def is_contradicted(self) -> bool:
        """Whether the evidence speaks against any of its logged names."""
        return any(claim.status == "contradicted" for claim in self.claims)


@dataclass(frozen=True)
class Scan:
    """The result of `scan`: the apps in some logs, and what they come to."""

    apps: tuple[AppScan, ...]
    """By name."""
    skipped: dict[str, int]
    status: Literal["done", "breach", "undecided"]
    reason: str
    missing_apps: tuple[str, ...] = ()
    """Named by the policy, but with no request in the logs."""
    name_doubts: tuple[NameDoubt, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    policy_file: str | None = None
    rules: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    """The period that was asked for."""

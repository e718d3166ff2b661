"""What one fingerprint showed about one app."""

from dataclasses import dataclass

from tellsign.clones.calibration import Calibration
from tellsign.clones.fingerprints.judging.prompt_fit import PromptFit
from tellsign.clones.fingerprints.judging.rule import Finding
from tellsign.targets import Exchange


@dataclass(frozen=True)
class Standing:
    """The evidence after a round of queries."""

    queries: int
    score: float
    threshold: float


@dataclass(frozen=True)
class Observation:
    """One exchange, with only as much of the reply as the fingerprint lists. It holds a secret query."""

    control: bool
    number: int
    query: str
    opening: str
    problem: str | None
    """It may quote the app, and so the query."""
    cause: str | None
    """The same in Tellsign's words alone."""


@dataclass(frozen=True)
class Check:
    fingerprint: str
    model: str
    finding: Finding
    queries: int
    """Requests whose replies it read. Other fingerprints may have read the same."""
    replies: int = 0
    """Independent ones, to the queries that depend on the prompt."""
    sufficient: bool = False
    """Whether there were enough replies to both kinds of query to judge at all."""
    steps: tuple[Standing, ...] = ()
    fit: PromptFit | None = None
    """The last score, and its parts."""
    calibration: Calibration | None = None
    """The threshold for a copy, and how many honest apps would pass it."""
    clearing_threshold: float | None = None
    model_misfit: float | None = None
    """The fingerprint's own model gives about 0."""
    repeats_itself: bool = False
    passes_alone: bool = False
    """The score reaches the threshold of a single check, which is lower than that of several."""
    no_copy: bool = False
    """The replies speak against a copy, provided that the app runs the fingerprint's model."""
    model_doubted: bool = False
    """The app fits that model too poorly to be cleared."""


def was_asked(exchange: Exchange) -> bool:
    """Not so a query that was only written to a sheet, or given up with the app."""
    return bool(exchange.requests or exchange.replayed or exchange.text is not None)

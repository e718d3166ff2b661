"""What an identification says."""

from dataclasses import dataclass
from typing import Literal

from tellsign.evidence.assessment import Expectation
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.tokenizers import Lineage
from tellsign.invisible_traces.manual import SelfDescription
from tellsign.targets import Exchange, Usage

Verdict = Literal["model", "family", "unknown", "inconclusive"]


@dataclass(frozen=True)
class Candidate:
    """A version in a ranking. Being first is no verdict."""

    model: str
    family: str
    probability: float


@dataclass(frozen=True)
class FamilyCandidate:
    """A family in a ranking. Its probability includes versions that are not on record."""

    family: str
    probability: float


@dataclass(frozen=True)
class Habit:
    """Something in the replies that speaks for the best candidate against its rivals."""

    kind: str
    """word, phrase or layout."""
    example: str
    """For a word or phrase, a quotation from the replies, and so untrusted text. A layout is described."""
    replies: int
    share: float
    """Its part in all that speaks for the candidate."""


@dataclass(frozen=True)
class Step:
    """The probability of the family that leads in the end, after so many replies."""

    replies: int
    probability: float


@dataclass(frozen=True)
class Identification:
    """Which model is behind an app or wrote some replies, and the evidence for that."""

    verdict: Verdict
    model: str | None
    family: str | None
    """Like `model`, None unless the verdict asserts it."""
    reason: str
    replies: int
    candidates: tuple[Candidate, ...] = ()
    families: tuple[FamilyCandidate, ...] = ()
    """Best first, like `candidates`. A family's probability includes versions that the reference lacks."""
    unknown_probability: float | None = None
    """That the writer is of no family in the reference, or none of the candidates given."""
    threshold: float | None = None
    """The probability from which a family is asserted."""
    distinct_replies: int = 0
    """The replies that counted: readable, and no repeats."""
    language: str | None = None
    reference_date: str | None = None
    notes: tuple[str, ...] = ()
    habits: tuple[Habit, ...] = ()
    steps: tuple[Step, ...] = ()
    target: str | None = None
    claimed_models: tuple[str, ...] = ()
    """What the API or the log calls the model. It has no part in the verdict."""
    self_description: SelfDescription | None = None
    """What the app says it is. It has no part in the verdict either."""
    exchanges: tuple[Exchange, ...] = ()
    ruled_out: tuple[str, ...] = ()
    """The families that the evidence speaks against."""
    expected: Expectation | None = None
    usage: Usage | None = None
    """None if no app was asked."""
    contradicted: tuple[Expectation, ...] = ()
    """The claimed models, if the evidence contradicts every one of them."""
    evidence: tuple[EvidenceSummary, ...] = ()
    lineage: Lineage | None = None
    """The app's tokenizer and the families that use it. It may be known where no family is named."""
    next_step: str | None = None
    """How to get further, where a live app's version is not named."""

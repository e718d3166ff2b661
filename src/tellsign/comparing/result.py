"""What a comparison says."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.stats.sequential import Share
from tellsign.targets import Usage

Verdict = Literal["same", "different", "inconclusive"]
SignKind = Literal[
    "hidden prompt", "tokenizer", "token counts", "cache", "logprobs", "settings", "names", "cut", "bill"
]


@dataclass(frozen=True)
class Sign:
    """Something else that the exchanges show."""

    kind: SignKind
    side: str
    """The side that it is about, or the candidate that the suspect was compared with."""
    text: str
    is_finding: bool = False
    """It is cause for a claim by itself, whichever model answered."""


@dataclass(frozen=True)
class Contrast:
    """The suspect against one candidate."""

    candidate: str
    verdict: Verdict
    pairs: int
    """Replies that counted, on each side."""
    questions: int
    separation: float | None = None
    """Like `standard_error`, only from style."""
    standard_error: float | None = None
    p_value: float | None = None
    distinguishable: bool = False
    """The sides are measurably not identical. In style, another host of the same model can be that too."""
    method: Literal["knowledge", "tokenizer", "metadata", "style"] = "knowledge"
    """The evidence that the verdict rests on."""
    alike: bool = False
    """Enough replies showed no hint of a difference, whether or not they could have shown a sibling."""
    agreement: float | None = None
    """The share of the things dated by both sides that got the same year."""
    swapped_share: Share | None = None
    seems: str | None = None
    """The model or family that the other answers point to."""
    evidence: tuple[EvidenceSummary, ...] = ()
    curve: tuple[float, ...] = field(default=(), repr=False)
    """The log-likelihood ratio of each of `sequential.SHARES`, which a history pools."""


def nearest_of(contrasts: Iterable[Contrast]) -> Contrast:
    """The candidate that the suspect is most like."""
    order = ("same", "inconclusive", "different")
    return min(
        contrasts,
        key=lambda c: (order.index(c.verdict), -(c.agreement or 0), c.separation is None, c.separation),
    )


@dataclass(frozen=True)
class Specimen:
    """One request, with a reply of each side. All are untrusted text."""

    question: str
    replies: tuple[str | None, ...]
    """The suspect's first, then the candidates' in order."""
    years: tuple[tuple[str, int | None, int | None], ...] = ()
    """Each thing asked about, with the year of the suspect and that of the nearest candidate."""
    time: datetime | None = None
    """When the suspect answered."""
    ids: tuple[tuple[str, str], ...] = ()
    """Those of the suspect's request and response, each with its place."""
    is_swapped: bool = False
    """Another model seems to have answered it."""


@dataclass(frozen=True)
class PastRun:
    """One line of a history."""

    time: datetime
    target: str
    candidate: str
    """The match, or else the nearest."""
    verdict: Verdict
    separation: float | None
    reason: str
    swapped_share: Share | None = None
    """This and `curve` came with version 2."""
    curve: tuple[float, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """Whether the suspect is one of the candidates."""

    verdict: Verdict
    reason: str
    match: str | None
    """The candidate that the suspect is, when the verdict is `same`."""
    queries: int
    """Questions put to all sides together, replayed ones included. A log's own replies are not counted."""
    target: str
    candidates: tuple[Contrast, ...]
    """In the order given."""
    signs: tuple[Sign, ...]
    usage: Usage
    usage_by_side: dict[str, Usage]
    history: tuple[PastRun, ...] = ()
    """The runs in the history file, this one last."""
    specimens: tuple[Specimen, ...] = field(default=(), repr=False)
    """For the page. They may quote a log's users, so JSON output leaves them out."""
    swapped_share: Share | None = None
    """Against the nearest candidate. None if the requests could not be judged one by one."""
    notes: tuple[str, ...] = ()
    is_complete: bool = True
    """False if a side stopped answering before the end."""

    @property
    def nearest(self) -> Contrast:
        """The match, or else the candidate that the suspect is most like."""
        return nearest_of(self.candidates)

    @property
    def is_finding(self) -> bool:
        """Whether the model or the bill is wrong."""
        return self.verdict == "different" or any(sign.is_finding for sign in self.signs)

"""What the three ways of detecting a copied prompt have in common, and their false-alarm rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from tellsign.stats.conformal import conformal_threshold
from tellsign.targets import Exchange, Query

DetectorName = Literal["leakage", "canary", "promprint"]
Verdict = Literal["clone", "different", "inconclusive"]
Finding = Literal["clone", "lead", "unclear", "different", "other model"]
"""A lead is too weak to accuse anyone in a run of so many pairs of an app and a prompt."""

FALSE_ALARMS = 0.02
"""The limit for one check of an honest app with the same job."""
SWEEP_FALSE_ALARMS = 0.05
"""The limit on the chance of any false accusation in a whole sweep."""

_COMPETITORS = 5
"""How many of a run's prompts are taken to share a suspect's job. Other prompts score far lower."""


def rate_a_pair(prompts: int, suspects: int) -> float:
    """Bonferroni's share of a run's limit. No pair is held to less than it would be in a check of its own."""
    return min(FALSE_ALARMS, SWEEP_FALSE_ALARMS / (suspects * min(prompts, _COMPETITORS)))


@dataclass(frozen=True)
class Calibration:
    """The score that a copy must exceed, and how many honest apps would exceed it too."""

    threshold: float
    false_alarm_rate: float
    honest_apps: int
    """How many the rate was measured on."""
    extrapolated: bool
    """The rate is too small for so few apps to show, and rests on an exponential tail."""

    @classmethod
    def of(cls, honest_scores: Sequence[float], rate: float) -> "Calibration":
        """The lowest threshold that an app like those behind the scores passes with at most this chance."""
        found = conformal_threshold(honest_scores, rate)
        return cls(found.value, found.rate, len(honest_scores), found.extrapolated)


@dataclass(frozen=True)
class Look:
    """The evidence after a round of queries."""

    queries: int
    score: float
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Check:
    """What an app's replies show about one prompt. Each detector adds its own evidence."""

    finding: Finding
    score: float
    calibration: Calibration | None = None
    """None where the chance of a false alarm is computed, not measured."""

    @property
    def subject(self) -> str:
        """What reports call the prompt, key or fingerprint."""
        raise NotImplementedError


@dataclass(frozen=True)
class Judgement:
    """What a detector makes of the exchanges so far."""

    verdict: Verdict
    reason: str
    """It quotes neither the prompt nor the app."""
    checks: tuple[Check, ...]
    """The one that decides comes first."""
    next_round: Sequence[Query] = ()
    """Empty once more replies would change nothing."""
    caveats: tuple[str, ...] = ()
    look_after: int | None = None
    """Judge again after so many of the round's queries, unless a person carries them all in a sheet."""


class Detector(Protocol):
    """Looks for one or more prompts in an app. It sends nothing and remembers no app."""

    @property
    def name(self) -> DetectorName:
        """What results call it."""

    @property
    def budget(self) -> int:
        """The most requests to send, unless the user says otherwise."""

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """Called before the first round, with no exchanges, and after each."""

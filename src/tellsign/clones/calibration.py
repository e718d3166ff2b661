"""Thresholds for a check that looks at its score several times and may stop early (split conformal).

Each honest app goes through the whole check, and the highest score of all its looks is kept. An app like them
then passes the k-th highest of n such scores with a chance of at most k / (n + 1), whenever the check stops.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

FALSE_ALARMS = 0.02
"""The limit for one check of an honest app with the same job."""
SWEEP_FALSE_ALARMS = 0.05
"""The limit on the chance of any false accusation in a whole sweep."""

_COMPETITORS = 5
"""How many of a run's prompts are taken to share a suspect's job. Other prompts score far lower."""
_TAIL = 0.15
"""The share of the scores from which their tail is estimated."""


@dataclass(frozen=True)
class Bar:
    threshold: float
    """A score must lie above it."""
    false_alarm_rate: float
    honest_apps: int
    extrapolated: bool
    """The rate is too small for so few apps to show, and rests on an exponential tail."""

    def sentence(self) -> str:
        return (
            f"About 1 in {round(1 / self.false_alarm_rate, -1):,.0f} honest apps with the same job "
            f"would pass it, going by a trial of {self.honest_apps} such apps on a small open model."
        )


def rate_a_pair(prompts: int, suspects: int) -> float:
    """Bonferroni's share of a run's limit. No pair is held to less than it would be in a check of its own."""
    return min(FALSE_ALARMS, SWEEP_FALSE_ALARMS / (suspects * min(prompts, _COMPETITORS)))


class HonestScores:
    def __init__(self, highest: Iterable[float]) -> None:
        self._scores = sorted(highest, reverse=True)

    def bar(self, rate: float) -> Bar:
        """The lowest threshold with a false-alarm rate of at most `rate`."""
        scores, places = self._scores, len(self._scores) + 1
        if rank := math.floor(rate * places):
            return Bar(scores[rank - 1], rank / places, len(scores), extrapolated=False)
        count = max(1, round(_TAIL * len(scores)))
        excess = sum(score - scores[count] for score in scores[:count])
        # The prediction bound for an exponential tail, which allows for the error in its estimated scale.
        fitted = scores[count] + excess * (((count + 1) / places / rate) ** (1 / count) - 1)
        return Bar(max(fitted, scores[0]), rate, len(scores), extrapolated=True)

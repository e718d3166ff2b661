"""Thresholds for a check that looks at its score several times and may stop early (split conformal).

Each honest app goes through the whole check, and the highest score of all its looks is kept. An app like them
then passes the k-th highest of n such scores with a chance of at most k / (n + 1), whenever the check stops.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from tellsign.stats.conformal import conformal_threshold

FALSE_ALARMS = 0.02
"""The limit for one check of an honest app with the same job."""
SWEEP_FALSE_ALARMS = 0.05
"""The limit on the chance of any false accusation in a whole sweep."""

_COMPETITORS = 5
"""How many of a run's prompts are taken to share a suspect's job. Other prompts score far lower."""


@dataclass(frozen=True)
class Calibration:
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
        self._scores = list(highest)

    def bar(self, rate: float) -> Calibration:
        """The lowest threshold with a false-alarm rate of at most `rate`."""
        found = conformal_threshold(self._scores, rate)
        return Calibration(found.value, found.rate, len(self._scores), found.extrapolated)

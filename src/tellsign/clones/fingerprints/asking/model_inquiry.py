"""Whether an app runs a fingerprint's model: one look before the marks, and one more to clear it."""

from tellsign.clones.fingerprints.asking.answers import OPENING_TOKENS, Answers, Series
from tellsign.clones.fingerprints.judging.model_fit import misfit
from tellsign.clones.fingerprints.openings import Openings

_FIRST_LOOK, _SECOND_LOOK = 16, 48
"""Requests in all. The first shows a stranger, but it takes the second to tell kindred models apart."""


class ModelInquiry:
    def __init__(self, controls: Openings, answers: Answers) -> None:
        self.series = Series(controls, answers, OPENING_TOKENS)
        self.misfits: list[float] = []
        """One for each look that had enough replies."""
        self._look(_FIRST_LOOK)

    def complete(self) -> None:
        if not self.series.dried_up:
            self._look(_SECOND_LOOK)

    @property
    def misfit(self) -> float | None:
        return self.misfits[-1] if self.misfits else None

    @property
    def is_complete(self) -> bool:
        return self.series.sample.repeats_itself or len(self.series.answers) >= 0.8 * _SECOND_LOOK

    def _look(self, requests: int) -> None:
        series = self.series
        if (more := max(1, round(requests / len(series.exchanges))) - series.times) > 0:
            series.ask(more)
            if series.sufficient:
                self.misfits.append(misfit(series.openings, series.sample))

"""Do the replies come from the prompt or an edit of it, rather than from some other prompt?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from tellsign.clones.format import Kind, Power
from tellsign.clones.likelihood import balance, mixture
from tellsign.clones.openings import TEMPERATURES, Array, Openings
from tellsign.clones.sample import Sample

_DOUBT = 0.03
_PRIOR = 20.0
_RUNS = 12
# The lowest thresholds, by temperature. Prompts that people write come closer to a prompt than
# generated look-alikes do; these spared such prompts in development.
_FLOORS = dict(zip(TEMPERATURES, (0.27, 0.27, 0.22, 0.2, 0.2), strict=True))
_FIRST_TOKEN_FLOOR = 0.28
# How many standard deviations the threshold keeps above each kind of honest prompt.
_CLEARANCE: dict[Kind, float] = {"lookalike": 2.0, "unrelated": 2.6}


@dataclass(frozen=True)
class FalseAlarm:
    """How often held-out prompts of one kind reach the threshold, in simulated checks like this one."""

    kind: Kind
    prompts: int
    rate: float
    upper_bound: float
    """At 95% confidence, with each prompt as one trial: all that so few prompts can prove."""


@dataclass(frozen=True)
class PromptEvidence:
    score: float
    threshold: float
    """A score at or above it means a copy."""
    unlike_copies: float
    """Standard deviations by which the replies fall below held-out edits; 0 if they lean to the prompt."""
    temperature: float
    false_alarms: tuple[FalseAlarm, ...]


class PromptTest:
    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._table = openings.table
        # Nodes after the same words move together under a change of prompt, whatever the query.
        paths = list(dict.fromkeys(openings.paths))
        self._by_path = np.eye(len(paths))[[paths.index(path) for path in openings.paths]]
        self._by_query = np.eye(len(openings.paths))[:, openings.roots]

    def weigh(self, sample: Sample) -> PromptEvidence:
        observed = sample.observed(self._openings)[None]
        temperature = self._temperature(sample)
        # First tokens alone cannot tell an edit from a look-alike, so they accuse exact copies only.
        exact = sample.depth == 1
        honest = {kind: self._simulate(sample, kind, temperature, exact) for kind in _CLEARANCE}
        threshold = _threshold(honest, _FIRST_TOKEN_FLOOR if exact else _FLOORS[TEMPERATURES[temperature]])
        edits = self._simulate(sample, "edit", temperature, exact=False)
        lenient = float(self._score(observed, sample.depth, temperature, exact=False)[0])
        return PromptEvidence(
            score=float(self._score(observed, sample.depth, temperature, exact)[0]),
            threshold=threshold,
            unlike_copies=float((edits.mean() - lenient) / max(edits.std(), 0.05)) if lenient < 0 else 0.0,
            temperature=TEMPERATURES[temperature],
            false_alarms=tuple(_false_alarm(kind, scores, threshold) for kind, scores in honest.items()),
        )

    def power(self, replies: int) -> Power:
        """What to expect from `replies` replies in all."""
        queries, depth = len(self._table.queries), int(self._openings.depths.max()) + 1
        sample = Sample(self._openings.no_counts(), np.full(queries, replies // queries), depth, {}, False)
        usual, exact = TEMPERATURES.index(0.7), depth == 1
        scores = {kind: self._simulate(sample, kind, usual, exact) for kind in _CLEARANCE}
        threshold = _threshold(scores, _FIRST_TOKEN_FLOOR if exact else _FLOORS[0.7])
        own, edits = (self._simulate(sample, kind, usual, exact) >= threshold for kind in _COPIES)
        return Power(exact_copy=round(float(own.mean()), 2), edited_copy=round(float(edits.mean()), 2))

    def _temperature(self, sample: Sample) -> int:
        rows = self._table.rows("own", "edit", "lookalike", "unrelated", held_out=False)
        fits = [
            mixture(sample.counts[None], tempered[rows], self._by_path, _DOUBT).sum()
            for tempered in self._openings.probabilities
        ]
        return int(np.argmax(fits))

    def _score(self, counts: Array, depth: int, temperature: int, exact: bool) -> Array:
        tempered = self._openings.probabilities[temperature]
        groups = self._by_query if depth == 1 else self._by_path
        copies = self._table.rows(*_COPIES[: 1 if exact else 2], held_out=False)
        others = self._table.rows("lookalike", "unrelated", held_out=False)
        ratios = mixture(counts, tempered[copies], groups, _DOUBT)
        return balance(ratios - mixture(counts, tempered[others], groups, _DOUBT), _PRIOR)

    def _simulate(self, sample: Sample, kind: Kind, temperature: int, exact: bool) -> Array:
        """(prompts, runs) scores. Seeded, so that a transcript is judged the same every time."""
        rows = self._table.rows(kind, held_out=kind != "own")
        runs = _RUNS * (8 if kind == "own" else 1)
        counts = sample.imitate(self._openings, rows, temperature, runs, np.random.default_rng(0))
        return self._score(counts, sample.depth, temperature, exact).reshape(len(rows), runs)


_COPIES: tuple[Kind, ...] = ("own", "edit")


def _threshold(honest: dict[Kind, Array], floor: float) -> float:
    return max(floor, *(float(scores.mean() + _CLEARANCE[kind] * scores.std()) for kind, scores in honest.items()))


def _false_alarm(kind: Kind, scores: Array, threshold: float) -> FalseAlarm:
    prompts, rate = len(scores), float(np.mean(scores >= threshold))
    bound = betaincinv(rate * prompts + 1, prompts * (1 - rate), 0.95) if rate < 1 else 1.0
    return FalseAlarm(kind, prompts, rate, float(bound))

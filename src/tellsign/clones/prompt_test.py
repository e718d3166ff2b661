"""Do the replies come from the prompt or an edit of it, rather than from some other prompt?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from tellsign.clones.format import Kind, Power
from tellsign.clones.likelihood import balance, dirichlet, mixture
from tellsign.clones.openings import TEMPERATURES, Array, Openings
from tellsign.clones.sample import Sample

_DOUBT = 0.03
_PRIOR, _PRIOR_A_PAIR = 20.0, 1.5
_RUNS = 12
# The lowest thresholds, by temperature. Prompts that people write come closer to a prompt than
# generated look-alikes do; these spared such prompts in development.
_FLOORS = dict(zip(TEMPERATURES, (0.28, 0.26, 0.24, 0.24, 0.24), strict=True))
_FIRST_TOKEN_FLOOR = 0.28
# Replies that the prompt itself explains to within sampling noise need less of a lead over other prompts.
# It takes many replies to show that, unless the app is greedy.
_EXACT_BONUS, _EXACT_MISFIT, _EXACT_REPLIES, _QUERIES_A_STRAY = 0.14, 2.3, 84, 7
# How many standard deviations the threshold keeps above each kind of honest prompt.
_CLEARANCE: dict[Kind, float] = {"lookalike": 1.7, "unrelated": 2.6}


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


@dataclass(frozen=True)
class _Scores:
    accusing: Array
    edited: Array
    """For the prompt or any edit of it. An app is cleared on this one."""


class PromptTest:
    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._table = openings.table
        # Nodes after the same words move together under a change of prompt, whatever the query.
        paths = list(dict.fromkeys(openings.paths))
        self._by_path = np.eye(len(paths))[[paths.index(path) for path in openings.paths]]
        self._by_query = np.eye(len(openings.paths))[:, openings.roots]
        # The paper's few pairs, each one token deep, could never outweigh the usual prior.
        self._prior = _PRIOR if openings.depths.any() else _PRIOR_A_PAIR * len(openings.roots)

    def weigh(self, sample: Sample) -> PromptEvidence:
        temperature = self._temperature(sample)
        seen = self._scores(sample.observed(self._openings)[None], sample, temperature)
        threshold, honest = self._calibrate(sample, temperature)
        edits, lenient = self._simulate(sample, "edit", temperature).edited, float(seen.edited[0])
        return PromptEvidence(
            score=float(seen.accusing[0]),
            threshold=threshold,
            unlike_copies=float((edits.mean() - lenient) / max(edits.std(), 0.05)) if lenient < 0.05 else 0.0,
            temperature=TEMPERATURES[temperature],
            false_alarms=tuple(
                _false_alarm(
                    kind, len(self._table.rows(kind, held_out=True)), float(np.mean(scores >= threshold))
                )
                for kind, scores in honest.items()
            ),
        )

    def power(self, replies: int) -> Power:
        """What to expect from `replies` replies in all."""
        queries, depth = len(self._table.queries), int(self._openings.depths.max()) + 1
        sample = Sample(self._openings.no_counts(), np.full(queries, replies // queries), depth, {}, False)
        usual = TEMPERATURES.index(0.7)
        threshold, _ = self._calibrate(sample, usual)

        def flagged(kind: Kind) -> float:
            return round(float(np.mean(self._simulate(sample, kind, usual).accusing >= threshold)), 2)

        return Power(exact_copy=flagged("own"), edited_copy=flagged("edit"))

    def _temperature(self, sample: Sample) -> int:
        rows = self._table.rows("own", "edit", "lookalike", "unrelated", held_out=False)
        fits = [
            mixture(sample.counts[None], tempered[rows], self._by_path, _DOUBT).sum()
            for tempered in self._openings.probabilities
        ]
        return int(np.argmax(fits))

    def _calibrate(self, sample: Sample, temperature: int) -> tuple[float, dict[Kind, Array]]:
        """The threshold, and the scores of the held-out honest prompts that set it."""
        honest = {kind: self._simulate(sample, kind, temperature).accusing for kind in _CLEARANCE}
        floor = _FIRST_TOKEN_FLOOR if sample.depth == 1 else _FLOORS[TEMPERATURES[temperature]]
        clear = (float(scores.mean() + _CLEARANCE[kind] * scores.std()) for kind, scores in honest.items())
        return max(floor, *clear), honest

    def _scores(self, counts: Array, sample: Sample, temperature: int) -> _Scores:
        def likelihood(*kinds: Kind) -> Array:
            tempered = self._openings.probabilities[temperature, self._table.rows(*kinds, held_out=False)]
            return mixture(counts, tempered, self._by_query if sample.depth == 1 else self._by_path, _DOUBT)

        others = likelihood("lookalike", "unrelated")
        exact = balance(likelihood("own") - others, self._prior)
        edited = balance(likelihood("own", "edit") - others, self._prior)
        fits = np.zeros(len(counts), dtype=bool)
        if sample.replies.sum() >= _EXACT_REPLIES:
            fits = self._misfit(counts, sample, temperature) <= _EXACT_MISFIT
        elif sample.repeats_itself:
            fits = self._strays(counts) <= len(self._table.queries) // _QUERIES_A_STRAY
        # First tokens alone cannot tell an edit from a look-alike, so they accuse exact copies only.
        if sample.depth == 1:
            return _Scores(np.where(fits, exact, np.minimum(exact, _FIRST_TOKEN_FLOOR / 2)), edited)
        return _Scores(np.maximum(exact + _EXACT_BONUS * fits, edited), edited)

    def _strays(self, counts: Array) -> Array:
        """How many tokens greedy decoding of the unedited prompt would not give, even with other rounding."""
        coldest = self._openings.probabilities[0, self._table.rows("own", held_out=False)[0]]
        return np.asarray((counts * (coldest < 0.2 * coldest.max(-1, keepdims=True))).sum((-1, -2)))

    def _misfit(self, counts: Array, sample: Sample, temperature: int) -> Array:
        """Standard deviations by which the unedited prompt fits `counts` worse than its own replies."""
        rows = self._table.rows("own", held_out=False)
        tempered = self._openings.probabilities[temperature]
        own = 0.99 * tempered[rows[0]] + 0.01 / counts.shape[-1]
        others = tempered[self._table.rows("lookalike", "unrelated", held_out=False)].mean(0)
        usual = sample.imitate(self._openings, rows, temperature, 8 * _RUNS, np.random.default_rng(1))
        both = np.concatenate([counts, usual])
        nearby = dirichlet(both, 3 * (0.7 * own + 0.3 * others) + 0.02)
        seen, expected = np.split((nearby - (both * np.log(own)).sum(-1)).clip(-4, 4).sum(-1), [len(counts)])
        return np.asarray((seen - expected.mean()) / max(expected.std(), 1.0))

    def _simulate(self, sample: Sample, kind: Kind, temperature: int) -> _Scores:
        """Seeded, so that a transcript is judged the same every time."""
        rows = self._table.rows(kind, held_out=kind != "own")
        runs = _RUNS * (8 if kind == "own" else 1)
        counts = sample.imitate(self._openings, rows, temperature, runs, np.random.default_rng(0))
        return self._scores(counts, sample, temperature)


def _false_alarm(kind: Kind, prompts: int, rate: float) -> FalseAlarm:
    bound = betaincinv(rate * prompts + 1, prompts * (1 - rate), 0.95) if rate < 1 else 1.0
    return FalseAlarm(kind, prompts, rate, float(bound))

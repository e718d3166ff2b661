"""Do the replies to the control queries come from the fingerprint's model, under any prompt?"""

import numpy as np

from tellsign.clones.likelihood import balance, dirichlet, mixture
from tellsign.clones.openings import OTHER, TEMPERATURES, Array, Openings
from tellsign.clones.sample import Sample

_DOUBT = 0.01
_PRIOR = 5.0
_RUNS = 4
_SPREAD = 0.125  # of the score over real prompts; a small panel's own spread is too noisy to divide by


class ModelTest:
    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._rows = list(range(len(openings.table.panel)))
        self._each_node = np.eye(len(openings.paths))
        # Another model finds much the same tokens plausible, but has firm preferences of its own
        # among them: a Dirichlet prior, weak, around a flattened copy of this model's.
        flat = np.sqrt(openings.probabilities[TEMPERATURES.index(0.7)].mean(0))
        flat[:, OTHER] += 0.15
        self._stranger = 2 * flat / flat.sum(-1, keepdims=True)

    def misfit(self, sample: Sample) -> float:
        """Standard deviations by which the replies fit the panel worse than its prompts fit each other."""
        by_temperature = self._openings.probabilities
        fits = [
            mixture(sample.counts[None], known, self._each_node, _DOUBT).sum() for known in by_temperature
        ]
        temperature = int(np.argmax(fits))
        known = by_temperature[temperature]
        simulated = sample.imitate(self._openings, self._rows, temperature, _RUNS, np.random.default_rng(0))
        usual = [
            self._score(counts, np.delete(known, row, axis=0))
            for row, counts in enumerate(np.split(simulated, len(known)))
        ]
        return float(
            (self._score(sample.observed(self._openings)[None], known)[0] - np.mean(usual)) / _SPREAD
        )

    def _score(self, counts: Array, known: Array) -> Array:
        own = mixture(counts, known, self._each_node, _DOUBT)
        return balance(dirichlet(counts, self._stranger) - own, _PRIOR)

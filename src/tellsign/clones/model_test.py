"""Do the replies to the control queries come from the fingerprint's model, under any prompt?"""

import numpy as np
from scipy.special import gammaln

from tellsign.clones.likelihood import balance, mixture
from tellsign.clones.openings import OTHER, TEMPERATURES, Array, Openings
from tellsign.clones.sample import Sample

_DOUBT = 0.01
_PRIOR = 5.0
_RUNS = 12


class ModelTest:
    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._known = openings.probabilities[
            :, openings.table.rows("own", "edit", "unrelated", held_out=False)
        ]
        self._each_node = np.eye(len(openings.paths))
        # Another model finds much the same tokens plausible, but has firm preferences of its own
        # among them: a Dirichlet prior, weak, around a flattened copy of this model's.
        flat = np.sqrt(self._known[TEMPERATURES.index(0.7)].mean(0))
        flat[:, OTHER] += 0.15
        self._stranger = 2 * flat / flat.sum(-1, keepdims=True)

    def misfit(self, sample: Sample) -> float:
        """Standard deviations by which the replies fit worse than those of held-out prompts on the model."""
        fits = [self._own(sample.counts[None], temperature).sum() for temperature in range(len(TEMPERATURES))]
        temperature = int(np.argmax(fits))
        rows = self._openings.table.rows("unrelated", held_out=True)
        usual = sample.imitate(self._openings, rows, temperature, _RUNS, np.random.default_rng(0))
        counts = np.concatenate([sample.observed(self._openings)[None], usual])
        scores = balance(self._foreign(counts) - self._own(counts, temperature), _PRIOR)
        return float((scores[0] - scores[1:].mean()) / max(scores[1:].std(), 0.05))

    def _own(self, counts: Array, temperature: int) -> Array:
        return mixture(counts, self._known[temperature], self._each_node, _DOUBT)

    def _foreign(self, counts: Array) -> Array:
        prior = self._stranger
        total = gammaln(prior.sum(-1)) - gammaln(prior.sum(-1) + counts.sum(-1))
        return np.asarray(total + (gammaln(prior + counts) - gammaln(prior)).sum(-1))

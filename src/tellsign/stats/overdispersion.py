"""The probability of a count whose rate is known only roughly."""

import numpy as np
from scipy.special import betaln, gammaln

from tellsign.base.arrays import Indices, Reals


def beta_binomial(hits: Indices, trials: Indices, chances: Reals, concentration: float) -> Reals:
    """For a chance drawn once from near `chances`. It omits the binomial coefficient."""
    a, b = concentration * chances + 0.05, concentration * (1 - chances) + 0.05
    return np.asarray(np.exp(betaln(a + hits, b + trials - hits) - betaln(a, b)))


def negative_binomial(counts: Indices, means: Reals, shape: float) -> Reals:
    """For a Poisson rate drawn once from a gamma distribution, whose relative variance is 1 / `shape`."""
    ways, share = gammaln(counts + shape) - gammaln(shape) - gammaln(counts + 1), means / (means + shape)
    return np.asarray(np.exp(ways + shape * np.log1p(-share)) * share**counts)

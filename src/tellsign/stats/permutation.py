"""Permutation tests."""

from collections.abc import Sequence

import numpy as np

from tellsign.base.arrays import Indices, Reals

_SHUFFLES = 4999
_ROUNDING = 1e-9


def max_t_p_value(kernels: Sequence[Reals], signs: Reals, strata: Indices) -> float:
    """The exact p-value of a two-sample test with several kernels, by max-T (Westfall and Young, 1993).

    `signs` is 1 or -1 for each row's sample, and is shuffled within `strata`, which must be sorted. A
    kernel's statistic is its sum within the samples less that between them, as in the maximum mean
    discrepancy. The largest standardised one counts, so the shuffles pay for having looked at all.
    """
    draws = np.random.default_rng(0).random((_SHUFFLES, len(strata)))
    dealt = np.vstack([signs, signs[np.argsort(strata + draws, axis=1)]])
    statistics = np.array([((dealt @ kernel) * dealt).sum(axis=1) for kernel in kernels])
    spread = statistics.std(axis=1, keepdims=True)
    scores = (statistics - statistics.mean(axis=1, keepdims=True)) / np.maximum(spread, _ROUNDING)
    scores[spread[:, 0] <= _ROUNDING] = -np.inf  # What no shuffle moves holds rounding noise alone.
    largest = scores.max(axis=0)
    return float((largest >= largest[0] - _ROUNDING).mean())

"""Joins the opinion of a further classifier to the probabilities so far.

`summed` is the weighted sum of Invisible Traces (section 3.3). `pooled` is a weighted geometric mean, which
gives way to the probabilities so far in the measure that the further classifier takes the writer for a
stranger. Either only moves probability among the hypotheses that the classifier knows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from tellsign.arrays import Mask, Reals
from tellsign.identity.reference.catalogue import Fusion, PartName
from tellsign.identity.style.calibration import SAME, STRANGER
from tellsign.invisible_traces import weighted_sum

_TINY = 1e-12
_THRESHOLDS = (0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_WRONG = 0.05
_WEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Never 1: the style classifier, which alone was tried on new sources, keeps a say."""


@dataclass(frozen=True, eq=False)
class Opinions:
    scores: Reals
    """(bags, models, hypotheses): log-probabilities."""
    scope: Mask
    """(models, hypotheses): what the classifier can speak about."""


def _total(probabilities: Reals) -> Reals:
    total: Reals = probabilities.sum(axis=(1, 2), keepdims=True) + _TINY
    return total


def fuse(probabilities: Reals, opinions: Opinions, fusion: Fusion) -> Reals:
    """`probabilities` and the result are (bags, models, hypotheses)."""
    at_stake = _total(probabilities * opinions.scope)
    old = probabilities * opinions.scope / at_stake
    new = special.softmax(np.where(opinions.scope, fusion.sharpness * opinions.scores, -np.inf), axis=(1, 2))
    if fusion.method == "summed":
        joined = weighted_sum(new, old, fusion.weight)
    else:
        doubt = _total(new[..., STRANGER, None])
        pooled = old ** (1 - fusion.weight) * new**fusion.weight * opinions.scope
        pooled[..., STRANGER] = 0
        joined = doubt * old + (1 - doubt) * pooled / _total(pooled)
    fused: Reals = np.where(opinions.scope, at_stake * joined, probabilities)
    return fused


def fit_fusion(part: PartName, probabilities: Reals, opinions: Opinions, truth: Sequence[int]) -> Fusion:
    """The method and weight that give left-out bags' true models most probability."""

    def surprise(fusion: Fusion) -> float:
        fused = fuse(probabilities, opinions, fusion)
        # The floor stands for the errors that a finite sample of familiar replies does not show.
        return float(-np.log(fused[np.arange(len(truth)), truth, SAME] + 1e-3).mean())

    alone = Fusion(part, "summed", 1.0)
    sharpness = [1.0] if part == "probes" else [0.125, 0.25, 0.5, 1.0, 2.0]
    alone = min((replace(alone, sharpness=value) for value in sharpness), key=surprise)
    choices = product(("pooled", "summed"), _WEIGHTS)
    return min((Fusion(part, method, weight, alone.sharpness) for method, weight in choices), key=surprise)  # type: ignore[arg-type]


def naming_threshold(fused: Reals, truth: Sequence[int], independent: int) -> float | None:
    """The lowest at which the left-out bags show, with 95% confidence, few enough wrong names.

    Bags share replies, so they count as at most `independent` trials.
    """
    chances, is_wrong = fused[..., SAME].max(axis=1), fused[..., SAME].argmax(axis=1) != truth
    weight = min(independent / len(truth), 1)
    for threshold in _THRESHOLDS:
        wrong, right = (weight * np.sum(own & (chances >= threshold)) for own in (is_wrong, ~is_wrong))
        if right and special.betaincinv(wrong + 1, right, 0.95) <= _MOST_WRONG:
            return threshold
    return None

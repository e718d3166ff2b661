"""Fits a calibration on trials, and sets the threshold that keeps wrong names rare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from tellsign.identity.calibration import (
    MAX_REPLIES,
    RELATIVE,
    SAME,
    STRANGER,
    Bags,
    Calibration,
    Reals,
    by_family,
    predictors,
)
from tellsign.identity.corpus import Corpus
from tellsign.identity.features import Indices
from tellsign.identity.styles import Styles
from tellsign.identity.trials import Novelty, Trial
from tellsign.identity.vocabulary import Floats

_SIZES = (1, 2, 3, 5, 7, 10, 10, 16, MAX_REPLIES)
_NEAREST, _FARTHER = 16, 16
_STRANGERS = 0.2
_NEW_SOURCES = 0.7
"""The shares of apps assumed to run a family that the reference lacks, and to be unlike its sources."""
_WRONG_NAMES = 0.035
_NAMED_STRANGERS = 0.11
"""The threshold aims below 5% and 15%, since the rates vary from one app to the next."""
_LEAST_THRESHOLD = 0.7


@dataclass(frozen=True, eq=False)
class Cases:
    """Bags of replies from one trial, each by one model in one source."""

    novelty: Novelty
    styles: Styles
    bags: Bags
    models: Indices
    kin: Indices
    """The family number of every model of the reference."""

    @classmethod
    def draw(cls, corpus: Corpus, trial: Trial, sizes: Sequence[int], random: np.random.Generator) -> "Cases":
        cells = corpus.models[trial.rows] << 32 | corpus.sources[trial.rows]
        members = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
        drawn = [random.permutation(rows)[:size] for rows in members for size in sizes]
        models = corpus.models[trial.rows[[rows[0] for rows in drawn]]]
        return cls(
            trial.novelty, trial.styles, Bags.of([trial.vectors[rows] for rows in drawn]), models, corpus.kin
        )

    @property
    def strangers(self) -> NDArray[np.bool_]:
        return ~np.isin(self.kin[self.models], self.kin[self.styles.models])

    def truth(self) -> NDArray[np.bool_]:
        """(bags, centres, hypotheses): the hypotheses that are right."""
        same = self.models[:, None] == self.styles.models
        related = self.kin[self.models][:, None] == self.kin[self.styles.models]
        truth = np.zeros((*same.shape, 3), np.bool_)
        truth[..., SAME] = same
        truth[..., RELATIVE] = related & ~same.any(axis=1, keepdims=True)
        truth[..., STRANGER] = self.strangers[:, None]
        return truth

    def best_family(self, calibration: Calibration) -> tuple[Reals, NDArray[np.bool_]]:
        """The probability of each bag's likeliest family, and whether it is the right one."""
        probabilities = calibration.probabilities(self.styles, self.bags)
        families = by_family(probabilities, self.kin[self.styles.models], self.kin.max() + 1)
        return families.max(axis=1), families.argmax(axis=1) == self.kin[self.models]


def draw_cases(corpus: Corpus, trials: Sequence[Trial], seed: int) -> list[Cases]:
    cells = sum(len(np.unique(corpus.models[t.rows] << 32 | corpus.sources[t.rows])) for t in trials)
    random = np.random.default_rng(seed)
    return [Cases.draw(corpus, trial, _SIZES * (1 + 300 // cells), random) for trial in trials]


def calibrate(cases: Sequence[Cases]) -> Calibration:
    spreads = np.concatenate([case.bags.spreads[case.bags.sizes > 1] for case in cases] + [np.ones(1)])
    least_spread = max(float(np.quantile(spreads, 0.03)), 1e-3)
    shortlists = [_shortlist(case, least_spread) for case in cases]
    features, truth, offsets = (np.concatenate(parts) for parts in zip(*shortlists, strict=True))
    strangers = np.concatenate([case.strangers for case in cases])
    new_source = np.concatenate([np.full(len(case.models), case.novelty == "source") for case in cases])
    kinds = 2 * new_source + strangers
    shares = np.outer([1 - _NEW_SOURCES, _NEW_SOURCES], [1 - _STRANGERS, _STRANGERS]).ravel()
    weights = _softmax_regression(features, truth, offsets, shares[kinds] / np.bincount(kinds)[kinds])
    threshold = _threshold(Calibration(weights, np.array([least_spread, 1], np.float32)), cases)
    return Calibration(weights, np.array([least_spread, threshold], np.float32))


def _shortlist(case: Cases, least_spread: float) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """The nearest centres, the best right one among them, and evenly spaced ones that stand for the rest.

    Returns their predictors, their truth and the logarithm of the number of centres that each stands for.
    """
    features, truth = predictors(case.styles, case.bags, least_spread), case.truth()
    nearness = features[..., 0].copy()
    nearness[np.arange(len(truth)), np.where(truth.any(axis=2), nearness, -np.inf).argmax(axis=1)] = np.inf
    count = nearness.shape[1]
    widening = np.geomspace(_NEAREST, max(count, _NEAREST + _FARTHER), _FARTHER + 1).round()
    edges = np.append(np.arange(_NEAREST), np.maximum(widening, _NEAREST + np.arange(_FARTHER + 1))).clip(
        0, count
    )
    middles = ((edges[:-1] + edges[1:] - 1) // 2).astype(np.intp)
    chosen = np.argsort(-nearness, axis=1)[:, middles, None]
    standing = np.broadcast_to(np.log(np.diff(edges) + 1e-30).astype(np.float32)[:, None], chosen.shape)
    return np.take_along_axis(features, chosen, 1), np.take_along_axis(truth, chosen, 1), standing


def _softmax_regression(
    features: Floats, truth: NDArray[np.bool_], offsets: Floats, importance: Reals
) -> Floats:
    flat = features.reshape(-1, features.shape[-1])
    # The predictors are nearly collinear; on whitened ones the optimiser needs tens of steps, not thousands.
    moments = flat.T.astype(np.float64) @ flat / len(flat)
    values, vectors = np.linalg.eigh(moments)
    whiten = (vectors / np.sqrt(values + 1e-4)).astype(np.float32)
    flat = flat @ whiten
    wrong = np.where(truth, 0, -1e3).astype(np.float32)
    importance = importance / importance.sum()
    penalty = 0.3 / len(features)

    def loss(parameters: Reals) -> tuple[float, Reals]:
        logits = (flat @ parameters.reshape(-1, 3).astype(np.float32)).reshape(truth.shape) + offsets
        everything, right = (special.log_softmax(scores, axis=(1, 2)) for scores in (logits, logits + wrong))
        error = (np.exp(everything) - np.exp(right)) * importance.astype(np.float32)[:, None, None]
        surprise = (right - everything - wrong)[:, 0, 0]
        gradient = (flat.T @ error.reshape(-1, 3)).ravel() + 2 * penalty * parameters
        return importance @ surprise + penalty * parameters @ parameters, gradient

    start = np.zeros(3 * flat.shape[1])
    fitted = optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-5}
    )
    weights: Floats = whiten @ fitted.x.reshape(-1, 3).astype(np.float32)
    return weights


def _threshold(calibration: Calibration, cases: Sequence[Cases]) -> float:
    """The lowest that meets both limits on the hardest kind of trial there is, from five replies on."""
    hardest = [case for case in cases if case.novelty == "source"] or cases
    best, right = (
        np.concatenate(parts) for parts in zip(*(c.best_family(calibration) for c in hardest), strict=True)
    )
    strangers = np.concatenate([case.strangers for case in hardest])
    large = np.concatenate([case.bags.sizes >= 5 for case in hardest])
    groups = ((best * ~right)[large & ~strangers], _WRONG_NAMES), (best[large & strangers], _NAMED_STRANGERS)
    needed = [float(np.quantile(errors, 1 - rate)) for errors, rate in groups if len(errors)]
    return min(max([_LEAST_THRESHOLD, *needed]), 0.99)

"""Fits the weights of a calibration: a conditional logit over bags of replies drawn from trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from tellsign.arrays import Floats, Indices, Mask, Reals
from tellsign.evidence.hypotheses import RELATIVE, SAME, STRANGER
from tellsign.evidence.style.classifier import FAMILIAR, MANY_MODELS, MEASURES, Bags, Calibration, predictors
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.training.corpus import Corpus, members
from tellsign.identity.training.trials import Trial


@dataclass(frozen=True, eq=False)
class Cases:
    """Each bag is by one model in one source."""

    trial: Trial
    bags: Bags
    sources: Indices
    models: Indices
    kin: Indices
    strangers: Mask

    @classmethod
    def draw(
        cls, corpus: Corpus, trial: Trial, sizes: Sequence[int], count: int, random: np.random.Generator
    ) -> "Cases":
        """`count` bags a cell, each as large as one of `sizes`, or as the cell where that is smaller."""
        cells = members(2 * corpus.cells[trial.rows] + trial.strangers)
        # A model without a family may well be a fine-tune of a known one, so it is no fair stranger.
        fair = [
            own
            for own in cells
            if not trial.strangers[own[0]] or corpus.replies[trial.rows[own[0]]].family != NO_FAMILY
        ]
        drawn = [
            random.permutation(own)[:size] for own in fair or cells for size in random.choice(sizes, count)
        ]
        first = [own[0] for own in drawn]
        models = corpus.models[trial.rows[first]]
        bags = Bags.of([trial.vectors[own] for own in drawn])
        return cls(
            trial, bags, corpus.sources[trial.rows[first]], models, corpus.kin[models], trial.strangers[first]
        )

    def truth(self) -> Mask:
        """(bags, centres, hypotheses): the hypotheses that are right."""
        centroids, known = self.trial.centroids, ~self.strangers[:, None]
        same = known & (self.models[:, None] == centroids.models)
        truth = np.zeros((*same.shape, 4), np.bool_)
        truth[..., SAME if self.trial.novelty == "source" else FAMILIAR] = same
        truth[..., RELATIVE] = known & (self.kin[:, None] == centroids.kin) & ~same.any(axis=1, keepdims=True)
        truth[..., STRANGER] = ~known
        return truth


SIZES = (1, 2, 3, 5, 7, 10, 10, 16, 32)
"""More replies than the largest add no confidence: by then the doubt is about the app, not the sample."""
_BAGS = 6000
_NEAREST, _FARTHER = 12, 10
_PORTABLE = ["cell angle", "sources", "relatives"]
_NEARER = (-12, 10)
"""Weights of the excess gap: Gaussian noise for one reply, and less than that would give for many."""
_SMALL_FAMILY = 15
_STRANGERS = 0.15
_NOVELTIES = {"source": 0.7, "prompts": 0.3}
_VIEW_SHARES = {"whole": 0.65, "plain": 0.1, "short": 0.05, "chat": 0.2}
"""The shares of apps assumed to run a family that the reference lacks, to be new to it, and to alter text."""


def fit_calibration(corpus: Corpus, trials: Sequence[Trial], seed: int) -> Calibration:
    """Its thresholds and its reach are still to be set."""
    random = np.random.default_rng(seed)
    mixed = [trial for trial in trials if not trial.complete and len(trial.rows)]
    cells: Counter[tuple[str, str]] = Counter()
    for trial in mixed:
        cells[trial.novelty, trial.view] += len(np.unique(corpus.cells[trial.rows]))
    cases, shares, class_weights = [], [], _class_weights(corpus)
    for trial in mixed:
        available = cells[trial.novelty, trial.view]
        count = min(30, max(1, round(_BAGS * _VIEW_SHARES[trial.view] / available)))
        cases.append(Cases.draw(corpus, trial, SIZES, count, random))
        share = _NOVELTIES[trial.novelty] * _VIEW_SHARES[trial.view] / (available * count)
        shares.append(share * _balance(cases[-1].strangers) * class_weights[cases[-1].kin, cases[-1].sources])

    spreads = np.concatenate([case.bags.spreads[case.bags.sizes > 1] for case in cases] + [np.ones(1)])
    largest = np.quantile(np.concatenate([case.bags.sizes for case in cases]), 0.95)
    limits = np.array([max(np.quantile(spreads, 0.03), 1e-3), largest, 1, 1, np.inf], np.float32)
    shortlists = zip(*(_shortlist(case, limits) for case in cases), strict=True)
    most = max(len(case.trial.centroids.models) for case in cases)
    features, truth, offsets = (np.concatenate(parts)[:, :most] for parts in shortlists)
    used, fixed = _predictors_for(len(trials[0].centroids.models))
    offsets = offsets + features @ fixed
    weights = fixed + _softmax_regression(features, truth, offsets, np.concatenate(shares), used)
    return Calibration(weights, limits, np.empty(0))


def _predictors_for(models: int) -> tuple[Mask, Floats]:
    """Those whose weights are fitted, as (predictors, hypotheses), and the fixed weights, as a column.

    More predictors fitted the sources at hand better, and further sources worse.
    """
    is_many = models >= MANY_MODELS
    general = ["constant", "angle", *(_PORTABLE if is_many else ["share of centre"])]
    used = np.repeat(np.isin(MEASURES, general)[:, None], FAMILIAR + 1, axis=1)
    used[:, FAMILIAR] |= is_many
    # A few distinct models do not teach that the nearer of two is the likelier, which enrolling relies on.
    nearer = np.isin(MEASURES, [] if is_many else ["excess gap"])
    return np.vstack([used, used]), np.outer(_NEARER, nearer).astype(np.float32).reshape(-1, 1)


def _class_weights(corpus: Corpus) -> Reals:
    """(kin, sources). Without them the family with most cells draws every text that shows little style."""
    first = np.unique(corpus.cells, return_index=True)[1]
    by_kin = 1 / np.bincount(corpus.kin[corpus.models[first]]).clip(_SMALL_FAMILY)
    weights: Reals = np.outer(by_kin, np.bincount(corpus.sources[first]).clip(1) ** -0.5)
    return weights


def _balance(strangers: Mask) -> Reals:
    """Class weights that give strangers the same share in every trial that has any."""
    found = float(strangers.mean())
    if found in (0, 1):
        return np.where(strangers, _STRANGERS, 1.0)
    return np.where(strangers, _STRANGERS / found, (1 - _STRANGERS) / (1 - found))


def _shortlist(case: Cases, limits: Floats) -> tuple[Floats, Mask, Floats]:
    """The nearest centres, the best right one among them, and a few farther ones that stand for the rest.

    Returns their predictors, their truth and the logarithm of the number of centres that each stands for.
    """
    features, truth = predictors(case.trial.centroids, case.bags, limits), case.truth()
    nearness = features[..., MEASURES.index("angle")] + features[..., MEASURES.index("cell angle")]
    nearness[np.arange(len(truth)), np.where(truth.any(axis=2), nearness, -np.inf).argmax(axis=1)] = np.inf
    count, least = nearness.shape[1], np.arange(_NEAREST + _FARTHER + 1)
    widening = np.geomspace(_NEAREST, max(count, least[-1]), _FARTHER + 1).round()
    edges = np.maximum(np.append(least[:_NEAREST], widening), least).clip(0, count)
    chosen = np.argsort(-nearness, axis=1)[:, ((edges[:-1] + edges[1:] - 1) // 2).astype(np.intp), None]
    standing = np.broadcast_to(np.log(np.diff(edges) + 1e-30).astype(np.float32)[:, None], chosen.shape)
    return np.take_along_axis(features, chosen, 1), np.take_along_axis(truth, chosen, 1), standing


def _softmax_regression(
    features: Floats, truth: Mask, offsets: Floats, importance: Reals, used: Mask
) -> Floats:
    """Weights, (predictors, hypotheses), that make the right hypotheses of each bag likely together.

    They are zero where `used` is false.
    """
    flat = features.reshape(-1, features.shape[-1])
    # The predictors are nearly collinear; on whitened ones the optimiser needs tens of steps, not thousands.
    moments = flat.T.astype(np.float64) @ flat / len(flat)
    values, vectors = np.linalg.eigh(moments * used.T[:, None] * used.T[..., None])
    whiten = vectors / np.sqrt(values + 1e-4)[:, None] * used.T[..., None]
    wrong = np.where(truth, 0, -1e3).astype(np.float32).reshape(len(truth), -1)
    shares = (importance / importance.sum()).astype(np.float32)
    penalty = 0.3 / len(features)

    def weights(parameters: Reals) -> Floats:
        found: Floats = np.einsum("hpq,hq->ph", whiten, parameters.reshape(used.T.shape)).astype(np.float32)
        return found

    def loss(parameters: Reals) -> tuple[float, Reals]:
        logits = ((flat @ weights(parameters)).reshape(truth.shape) + offsets).reshape(len(truth), -1)
        (chances, total), (right, total_right) = _softmax(logits), _softmax(logits + wrong)
        error, surprise = (chances - right) * shares[:, None], (total - total_right).astype(np.float64)
        gradient = np.einsum("hpq,ph->hq", whiten, flat.T @ error.reshape(len(flat), -1)).ravel()
        return shares @ surprise + penalty * parameters @ parameters, gradient + 2 * penalty * parameters

    options = {"maxiter": 150, "ftol": 1e-5}
    return weights(
        optimize.minimize(loss, np.zeros(used.size), jac=True, method="L-BFGS-B", options=options).x
    )


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """Also the log of each row's sum. Unlike SciPy's, it stays clear of denormal numbers, which are slow."""
    top = logits.max(axis=1, keepdims=True)
    odds = np.exp((logits - top).clip(-40))
    total = odds.sum(axis=1, keepdims=True)
    return odds / total, (top + np.log(total))[:, 0]

"""Fits a calibration to left-out bags of replies, sets its thresholds, and measures how often it is right."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import optimize

from tellsign.base.arrays import Floats, Indices, Mask, Reals
from tellsign.evidence.hypotheses import RELATIVE, SAME, STRANGER
from tellsign.evidence.style.classifier import (
    FAMILIAR,
    MANY_MODELS,
    MEASURES,
    Bags,
    Calibration,
    by_family,
    is_varied,
    predictors,
)
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.catalogue import HUMAN, LeftOut, Validation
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


def _fit_calibration(corpus: Corpus, trials: Sequence[Trial], seed: int) -> Calibration:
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


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One row a bag."""

    groups: Indices
    """The source that it is from."""
    models: Indices
    kin: Indices
    strangers: Mask
    families: Reals
    """(bags, kin): the probability of each family."""
    best_models: Indices
    model_chances: Reals
    remoteness: Reals

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        trials: Iterable[Trial],
        calibration: Calibration,
        sizes: Sequence[int],
        count: int,
        seed: int,
    ) -> "Outcomes":
        """`count` bags for each model of each trial's sources."""
        random, parts = np.random.default_rng(seed), []
        for trial in (trial for trial in trials if len(trial.rows)):
            cases, centroids = Cases.draw(corpus, trial, sizes, count, random), trial.centroids
            probabilities = calibration.probabilities(centroids, cases.bags)
            families = by_family(probabilities, centroids.kin, corpus.kin.max() + 1)
            far = calibration.remoteness(centroids, cases.bags, probabilities)
            same = probabilities[..., SAME]
            best = centroids.models[same.argmax(axis=1)]
            parts.append(
                (cases.sources, cases.models, cases.kin, cases.strangers, families, best, same.max(1), far)
            )
        none, families = np.empty(0, np.intp), np.empty((0, corpus.kin.max() + 1))
        empty = none, none, none, none > 0, families, none, np.empty(0), np.empty(0)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def __getitem__(self, chosen: Mask) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def scored(self, corpus: Corpus) -> "Outcomes":
        """The bags by models of a family that could have been named."""
        kinless = [m for m, family in corpus.families.items() if family in (HUMAN, NO_FAMILY)]
        return self[~self.strangers & ~np.isin(self.models, kinless)]

    @property
    def best(self) -> Reals:
        """The probability of each bag's likeliest family."""
        chances: Reals = self.families.max(axis=1)
        return chances

    @property
    def right(self) -> Mask:
        """Whether that family is the true one."""
        found: Mask = self.families.argmax(axis=1) == self.kin
        return found

    @property
    def shares(self) -> Reals:
        """Like `families`, given that the writer is of one of them."""
        found: Reals = self.families / (self.families.sum(axis=1, keepdims=True) + 1e-300)
        return found

    @property
    def true_shares(self) -> Reals:
        """The true family's entry in `shares`."""
        found: Reals = self.shares[np.arange(len(self.kin)), self.kin]
        return found

    @property
    def weights(self) -> Reals:
        """Each source counts alike, as it stands for one kind of app."""
        weights: Reals = 1 / np.bincount(self.groups)[self.groups] / max(len(np.unique(self.groups)), 1)
        return weights


_WRONG_NAMES = 0.015
_WRONG_AMONG_CANDIDATES = 0.025
"""Even if the list holds every family but the true one. The promises are 3% and 5%, as apps vary."""
_LEAST_THRESHOLD = {"source": 0.5, "prompts": 0.7}
"""By the hardest kind of trial: without left-out sources, the rates above are measured too kindly."""
_WRONGLY_RULED_OUT = 0.002
"""The promise is 1%."""
_WITHIN_REACH = 0.97
_FEWEST_SOURCES = 4
"""A family that was tried on fewer left-out sources is never ruled out."""


def calibrate(corpus: Corpus, trials: Sequence[Trial], seed: int) -> Calibration:
    """The rates hold on the hardest kind of trial there is, from five replies on."""
    calibration = _fit_calibration(corpus, trials, seed)
    hardest = max(trial.novelty for trial in trials)
    is_portable = hardest == "source" and is_varied(trials[0].centroids.kin)

    def tried(view: str) -> Outcomes:
        own = (trial for trial in trials if trial.complete and (trial.novelty, trial.view) == (hardest, view))
        return Outcomes.of(corpus, own, calibration, SIZES[3:], 4, seed).scored(corpus)

    known = [tried("whole"), tried("chat")]
    steps = np.arange(_LEAST_THRESHOLD[hardest], 0.99, 0.005)
    wrong = np.max([(own.weights * ~own.right) @ (own.best[:, None] >= steps) for own in known], axis=0)
    thresholds = [
        np.append(steps[wrong <= rate], 0.99)[0] for rate in (_WRONG_NAMES, _WRONG_AMONG_CANDIDATES)
    ]
    reach = _quantile(known[0].remoteness, _WITHIN_REACH, known[0].weights) if is_portable else np.inf
    limits = np.array([*calibration.limits[:2], *thresholds, reach], np.float32)
    return replace(calibration, limits=limits, floors=_floors(known) if is_portable else np.empty(0))


def _floors(views: Sequence[Outcomes]) -> Reals:
    """For each family, a share of its usual probability: a small family is unlikely whoever wrote the text.

    The share is one for all. A family whose own bags fell lower more often gets a lower floor.
    """
    whole = views[0]
    if not len(whole.kin):
        return np.empty(0)
    usual = np.exp(whole.weights @ np.log(whole.shares + 1e-9))
    floors: Reals = usual * min(_low(own.true_shares / usual[own.kin], own.weights) for own in views)
    for kin in range(len(floors)):
        own = whole[whole.kin == kin]
        is_tried = len(np.unique(own.groups)) >= _FEWEST_SOURCES
        floors[kin] = min(floors[kin], _low(own.true_shares, own.weights)) if is_tried else 0
    return floors.clip(max=_WRONGLY_RULED_OUT)


def _low(values: Reals, weights: Reals) -> float:
    return _quantile(values, _WRONGLY_RULED_OUT, weights)


def _quantile(values: Reals, share: float, weights: Reals) -> float:
    return (
        float(np.quantile(values, share, weights=weights, method="inverted_cdf")) if len(values) else np.inf
    )


_FEWEST_CELLS = 12


def _at_ten(corpus: Corpus, tried: Sequence[Trial], calibration: Calibration, seed: int) -> Outcomes:
    """Unaltered bags of ten replies, among all the other models."""
    whole = (trial for trial in tried if trial.complete and trial.view == "whole")
    return Outcomes.of(corpus, whole, calibration, [10], 10, seed).scored(corpus)


def validate(
    corpus: Corpus, tried: Sequence[Trial], calibration: Calibration, apps: Collection[str], seed: int
) -> list[Validation]:
    """For each kind of novelty tried, and for the sources named in `apps`."""
    found = [
        _rates(
            novelty,
            _at_ten(corpus, [t for t in tried if t.novelty == novelty], calibration, seed),
            calibration,
        )
        for novelty in sorted({trial.novelty for trial in tried})
    ]
    is_app = np.isin(corpus.source_names, list(apps))[corpus.sources]
    own = [trial.only(is_app[trial.rows]) for trial in tried if trial.novelty == "source"]
    others = [trial.only(~is_app[trial.rows]) for trial in tried]
    if any(len(t.rows) for t in own) and any(t.novelty == "source" and len(t.rows) for t in others):
        blind = calibrate(corpus, others, seed)
        found.append(_rates("apps", _at_ten(corpus, own, blind, seed), blind))
    return [validation for validation in found if validation]


def _rates(left_out: LeftOut, outcomes: Outcomes, calibration: Calibration) -> Validation | None:
    if not len(outcomes.kin):
        return None
    right, named = outcomes.right, outcomes.best >= calibration.threshold
    hits = (outcomes.best_models == outcomes.models, right, named & right, named & ~right)
    return Validation(left_out, *(round(float(outcomes.weights @ hit), 3) for hit in hits))


def is_portable(corpus: Corpus, tried: Sequence[Trial]) -> bool:
    """Whether enough models were looked for, among enough others, in sources that had been left out."""
    cells = [
        np.unique(corpus.cells[trial.rows[~trial.strangers]])
        for trial in tried
        if trial.novelty == "source" and trial.complete and is_varied(trial.centroids.kin)
    ]
    return bool(cells) and len(np.unique(np.concatenate(cells))) >= _FEWEST_CELLS


def beats_chance(corpus: Corpus, tried: Sequence[Trial]) -> bool:
    """Whether single left-out replies lie nearest to their own model clearly more often than by chance."""
    hits, models = [], []
    for trial in tried:
        if trial.novelty == "prompts" and trial.complete and trial.view == "whole":
            models.append(corpus.models[trial.rows])
            hits.append(
                trial.centroids.models[(trial.vectors @ trial.centroids.directions.T).argmax(axis=1)]
                == models[-1]
            )
    right, groups = np.concatenate(hits), members(np.concatenate(models))
    chance = 1 / len(np.unique(corpus.models))
    error = np.sqrt(sum(chance * (1 - chance) / len(own) for own in groups)) / len(groups)
    return bool(np.mean([right[own].mean() for own in groups]) > chance + 3 * error)

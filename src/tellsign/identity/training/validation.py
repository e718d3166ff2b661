"""Sets a calibration's thresholds on left-out bags, and measures how often it is then right."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.evidence.hypotheses import SAME
from tellsign.evidence.style.classifier import Calibration, by_family, is_varied
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.catalogue import HUMAN, LeftOut, Validation
from tellsign.identity.training.calibration import SIZES, Cases, fit_calibration
from tellsign.identity.training.corpus import Corpus, members
from tellsign.identity.training.trials import Trial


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
    calibration = fit_calibration(corpus, trials, seed)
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

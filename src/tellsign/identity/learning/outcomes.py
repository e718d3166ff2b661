"""What a calibration makes of left-out bags, and the rates at which it is right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.learning.cases import Cases
from tellsign.identity.learning.corpus import Corpus
from tellsign.identity.learning.trials import Trial
from tellsign.identity.reference.labels import HUMAN
from tellsign.identity.style.calibration import SAME, Calibration, by_family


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
            cases, styles = Cases.draw(corpus, trial, sizes, count, random), trial.styles
            probabilities = calibration.probabilities(styles, cases.bags)
            families = by_family(probabilities, styles.kin, corpus.kin.max() + 1)
            far = calibration.remoteness(styles, cases.bags, probabilities)
            same = probabilities[..., SAME]
            best = styles.models[same.argmax(axis=1)]
            parts.append(
                (cases.sources, cases.models, cases.kin, cases.strangers, families, best, same.max(1), far)
            )
        none = np.empty(0, np.intp)
        empty = (
            none,
            none,
            none,
            none > 0,
            np.empty((0, corpus.kin.max() + 1)),
            none,
            np.empty(0),
            np.empty(0),
        )
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def __getitem__(self, chosen: Mask) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def scored(self, corpus: Corpus) -> "Outcomes":
        """The bags by models of a family that could have been named."""
        kinless = [m for m, family in corpus.families.items() if family in (HUMAN, NO_FAMILY)]
        return self[~self.strangers & ~np.isin(self.models, kinless)]

    @property
    def best(self) -> Reals:
        chances: Reals = self.families.max(axis=1)
        return chances

    @property
    def right(self) -> Mask:
        found: Mask = self.families.argmax(axis=1) == self.kin
        return found

    @property
    def shares(self) -> Reals:
        """Like `families`, given that the writer is of one of them."""
        found: Reals = self.families / (self.families.sum(axis=1, keepdims=True) + 1e-300)
        return found

    @property
    def true_shares(self) -> Reals:
        found: Reals = self.shares[np.arange(len(self.kin)), self.kin]
        return found

    @property
    def weights(self) -> Reals:
        """Each source counts alike, as it stands for one kind of app."""
        weights: Reals = 1 / np.bincount(self.groups)[self.groups] / max(len(np.unique(self.groups)), 1)
        return weights

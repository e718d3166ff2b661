"""Bags of replies drawn from a trial, with what is true of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Indices, Mask
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.learning.corpus import Corpus, members
from tellsign.identity.learning.trials import Trial
from tellsign.identity.style.calibration import FAMILIAR, RELATIVE, SAME, STRANGER, Bags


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
        styles, known = self.trial.styles, ~self.strangers[:, None]
        same = known & (self.models[:, None] == styles.models)
        truth = np.zeros((*same.shape, 4), np.bool_)
        truth[..., SAME if self.trial.novelty == "source" else FAMILIAR] = same
        truth[..., RELATIVE] = known & (self.kin[:, None] == styles.kin) & ~same.any(axis=1, keepdims=True)
        truth[..., STRANGER] = ~known
        return truth

"""Who may have written a reply, what every kind of evidence says about that, and Bayes' rule.

Each model on record stands for three hypotheses: the writer is that model, a relative of it that the table
lacks, or a stranger from a family that the table lacks, which happens to resemble it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from scipy.special import softmax

from tellsign.base.arrays import Mask, Reals
from tellsign.evidence.table import NO_FAMILY, Table
from tellsign.targets import Exchange

SAME, RELATIVE, STRANGER = range(3)
HYPOTHESES = 3
CHEAPER = 3
"""A relative that knows less. Only a comparison with the real model needs it apart from other relatives."""
UNLIKE_ITSELF = 0.05
"""The prior that other reasoning and sampling make a model as unlike itself as a relative is."""
_PRIOR = np.array([0.55, 0.3, 0.15])

Kind = Literal["knowledge", "tokenizer", "metadata", "style"]


@dataclass(frozen=True)
class EvidenceSummary:
    """What one kind of evidence showed."""

    kind: Kind
    summary: str
    """A sentence that a person can check against the exchanges. It may quote the app."""


@dataclass(frozen=True, eq=False)
class Observation:
    """What one kind of evidence makes of an app's exchanges."""

    kind: Kind
    likelihood: Reals
    """(models, hypotheses), as logarithms, up to a constant."""
    describe: Callable[[int], str]
    """The summary, given the model that leads once all evidence is in."""
    names: bool = True
    """Whether it may help to name a model, or to bear one out. False if it only orders the ranking."""
    against: Reals | None = None
    """The likelihood as it counts against a promised model. None if an honest app can cause it."""


class EvidenceSource(Protocol):
    """One kind of evidence. It sends nothing, so that a stored run is judged as a live one is."""

    def observe(self, exchanges: Sequence[Exchange]) -> Observation | None:
        """None if the exchanges hold nothing of this kind."""


class Belief:
    """The posterior over the hypotheses."""

    def __init__(self, table: Table, likelihoods: Iterable[Reals]) -> None:
        self.table = table
        self._prior = np.tile(_PRIOR / len(table.records), (len(table.records), 1))
        self.chances: Reals = softmax(np.log(self._prior) + sum(likelihoods))
        """(models, hypotheses)."""

    @cached_property
    def leader(self) -> int:
        """The model on record that the writer is likeliest to be."""
        return int(self.chances[:, SAME].argmax())

    @cached_property
    def models(self) -> dict[str, float]:
        """The probability of each model."""
        return dict(zip(self.table.families, self.chances[:, SAME].tolist(), strict=True))

    @cached_property
    def families(self) -> dict[str, float]:
        """The probability of each family, with the versions that the table lacks."""
        found = dict.fromkeys(self.table.families.values(), 0.0)
        for family, chances in zip(self.table.families.values(), self.chances.tolist(), strict=True):
            found[family] += chances[SAME] + chances[RELATIVE]
        found.pop(NO_FAMILY, None)
        return found

    def of_models(self, names: Iterable[str], *, relatives: bool = False) -> Mask:
        """The hypotheses that the writer is one of these models, or else a relative of one."""
        found = np.zeros(self.chances.shape, np.bool_)
        found[np.isin(list(self.table.families), list(names)), : STRANGER if relatives else RELATIVE] = True
        return found

    def of_family(self, family: str) -> Mask:
        """The hypotheses that the writer is of this family."""
        return self.of_models((m for m, own in self.table.families.items() if own == family), relatives=True)

    def probability(self, hypotheses: Mask) -> float:
        """That one of the hypotheses holds."""
        return float(self.chances[hypotheses].sum())

    def odds_against(self, hypotheses: Mask, rivals: Mask | None = None) -> float:
        """The Bayes factor: how much likelier the evidence is under the rivals, by default all the rest."""
        rivals = ~hypotheses if rivals is None else rivals
        own, other = (self.probability(each) / self._prior[each].sum() for each in (hypotheses, rivals))
        return float(other / max(own, 1e-300))

"""Joins the opinion of a further classifier to the probabilities so far.

`summed` is the weighted sum of Invisible Traces (section 3.3). `pooled` is a weighted geometric mean, which
gives way to the probabilities so far in the measure that the further classifier takes the writer for a
stranger. Either only moves probability among the hypotheses that the classifier knows.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from tellsign.base.arrays import Mask, Reals
from tellsign.base.errors import InputError
from tellsign.evidence.hypotheses import SAME, STRANGER
from tellsign.evidence.style.classifier import Bags, Space
from tellsign.identity.catalogue import Fusion, NeuralName, PartName, prompt_key
from tellsign.invisible_traces import weighted_sum
from tellsign.logs import Reply

if TYPE_CHECKING:
    from tellsign.invisible_traces import LLMmap, ModernBERT

_TINY = 1e-12
_THRESHOLDS = (0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_WRONG = 0.05
_WEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Never 1: the style classifier, which alone was tried on new sources, keeps a say."""


@dataclass(frozen=True, eq=False)
class Opinions:
    """What a further classifier makes of some bags of replies."""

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


@dataclass(frozen=True, eq=False)
class ProbePart:
    """The static classifier: a style space fitted on the answers to the probes alone."""

    space: Space
    keys: frozenset[str]

    def reads(self, reply: Reply) -> bool:
        """Whether it answers one of the probes."""
        return prompt_key(reply.prompt) in self.keys

    def opinions(self, bags: Sequence[Sequence[Reply]], models: Sequence[str]) -> Opinions:
        """It may also take a writer for a relative or a stranger."""
        space = self.space
        vectors = space.embed([reply.response for bag in bags for reply in bag])
        summaries = Bags.of(np.split(vectors, np.cumsum([len(bag) for bag in bags[:-1]], dtype=np.intp)))
        scope = np.zeros((len(models), 3), np.bool_)
        scope[space.centroids.models] = True
        return Opinions(np.log(space.probabilities(summaries, len(models)) + 1e-12), scope)


@dataclass(frozen=True, eq=False)
class NeuralPart:
    """ModernBERT on any reply, or the set classifier on answers to probes. Its first use loads PyTorch."""

    name: NeuralName
    origin: "Path | ModernBERT | LLMmap"
    keys: frozenset[str]

    @cached_property
    def _classifier(self) -> "ModernBERT | LLMmap":
        if not isinstance(self.origin, Path):
            return self.origin
        from tellsign import invisible_traces as neural

        return (neural.ModernBERT if self.name == "modernbert" else neural.LLMmap).load(self.origin)

    def save(self, folder: Path) -> None:
        """One that was loaded from a folder is copied, without loading PyTorch."""
        if not isinstance(self.origin, Path):
            return self.origin.save(folder, overwrite=True)
        for name in (f"{self.name}.json", f"{self.name}.safetensors"):
            if not (self.origin / name).is_file():
                raise InputError(f"The reference in {self.origin} is damaged: {name} is missing.")
            shutil.copyfile(self.origin / name, folder / name)

    def reads(self, reply: Reply) -> bool:
        """ModernBERT reads any reply, and the set classifier only answers to probes."""
        return self.name == "modernbert" or prompt_key(reply.prompt) in self.keys

    def opinions(self, bags: Sequence[Sequence[Reply]], models: Sequence[str]) -> Opinions:
        """It chooses among the models that it was trained on, and knows no strangers."""
        from tellsign.invisible_traces import LLMmap

        classifier = self._classifier
        if isinstance(classifier, LLMmap):
            found = classifier.set_log_probabilities(bags)
        else:
            replies = list(dict.fromkeys(reply for bag in bags for reply in bag))
            each = dict(zip(replies, classifier.log_probabilities(replies), strict=True))
            # One app's replies are not independent, so their sum is tempered.
            found = np.array(
                [np.sum([each[reply] for reply in bag], axis=0) / len(bag) ** 0.5 for bag in bags]
            )
        known = [models.index(model) for model in classifier.models]
        scores, scope = np.zeros((len(bags), len(models), 3)), np.zeros((len(models), 3), np.bool_)
        scores[:, known, SAME], scope[known, SAME] = found, True
        return Opinions(scores, scope)


Part = ProbePart | NeuralPart

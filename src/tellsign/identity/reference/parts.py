"""The classifiers that a reference may hold beside the style classifier.

Each says which replies it `reads`, and gives `opinions` on bags of them about the reference's `models`.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tellsign.errors import InputError
from tellsign.identity.reference.catalogue import NeuralName
from tellsign.identity.reference.fusion import Opinions
from tellsign.identity.reference.labels import prompt_key
from tellsign.identity.style.calibration import SAME, Bags
from tellsign.identity.style.space import Space
from tellsign.logs import Reply

if TYPE_CHECKING:
    from tellsign.invisible_traces import LLMmap, ModernBERT


@dataclass(frozen=True, eq=False)
class ProbePart:
    """The static classifier: a style space fitted on the answers to the probes alone."""

    space: Space
    keys: frozenset[str]

    def reads(self, reply: Reply) -> bool:
        return prompt_key(reply.prompt) in self.keys

    def opinions(self, bags: Sequence[Sequence[Reply]], models: Sequence[str]) -> Opinions:
        space = self.space
        vectors = space.projection(
            space.vocabulary.weigh_all([reply.response for bag in bags for reply in bag])
        )
        summaries = Bags.of(np.split(vectors, np.cumsum([len(bag) for bag in bags[:-1]], dtype=np.intp)))
        scope = np.zeros((len(models), 3), np.bool_)
        scope[space.styles.models] = True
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
        if not isinstance(self.origin, Path):
            return self.origin.save(folder, overwrite=True)
        for name in (f"{self.name}.json", f"{self.name}.safetensors"):
            if not (self.origin / name).is_file():
                raise InputError(f"The reference in {self.origin} is damaged: {name} is missing.")
            shutil.copyfile(self.origin / name, folder / name)

    def reads(self, reply: Reply) -> bool:
        return self.name == "modernbert" or prompt_key(reply.prompt) in self.keys

    def opinions(self, bags: Sequence[Sequence[Reply]], models: Sequence[str]) -> Opinions:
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

"""Trains the further classifiers of a reference, and fits their fusion on replies that none of them saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tellsign.arrays import Indices
from tellsign.errors import InputError
from tellsign.evidence.style.classifier import Bags, Space
from tellsign.identity.catalogue import MIN_REPLIES, Fusion, NeuralName, PartName, Probe, prompt_key
from tellsign.identity.fusion import NeuralPart, Part, ProbePart, fit_fusion, fuse, naming_threshold
from tellsign.identity.training.corpus import Corpus, members
from tellsign.identity.training.trials import CrossValidation, Trial, folds
from tellsign.identity.training.validation import beats_chance, calibrate
from tellsign.progress import Progress

NeuralOptions = Mapping[str, Any]
"""Fields of `neural.ModernBERTSettings` or `neural.LLMmapSettings`."""

_SIZES = (1, 2, 3, 5, 8)
_TESTED = 30
"""Left-out replies a model on which a fusion is fitted."""
_FEWEST_SAMPLES = 4
"""Answers that a model must have given to a probe, on average, for the answers to be worth learning."""


@dataclass(eq=False)
class Hybrid:
    """Gathers further classifiers in `parts`, and how each is joined to style in `fusions`."""

    corpus: Corpus
    space: Space
    probes: list[Probe]
    dealt: Indices
    trial: Trial
    """The replies of part 0 of `dealt`, in a style space that was fitted without them."""
    families: dict[str, str]
    seed: int
    parts: dict[PartName, Part] = field(default_factory=dict)
    fusions: list[Fusion] = field(default_factory=list)

    @property
    def _keys(self) -> frozenset[str]:
        return frozenset(probe.key for probe in self.probes)

    def probe_answers(self) -> tuple[Corpus, Indices] | None:
        """The answers to the probes and their parts, or None if they are too few.

        Each probe is a source, numbered in the order of the keys.
        """
        keys = np.array([prompt_key(reply.prompt) for reply in self.corpus.replies])
        rows = np.flatnonzero(np.isin(keys, list(self._keys)))
        groups = [rows[own] for own in members(self.corpus.models[rows])]
        groups = [
            own for own in groups if len(own) >= max(MIN_REPLIES, _FEWEST_SAMPLES * len(set(keys[own])))
        ]
        if len(groups) < 2:
            return None
        rows = np.concatenate([own[np.argsort(keys[own], kind="stable")] for own in groups])
        answers = (replace(self.corpus.replies[row], source=str(keys[row])) for row in rows)
        sources = np.searchsorted(sorted(self._keys), keys[rows])
        return replace(Corpus.arrange(answers, self.families), sources=sources), self.dealt[rows]

    def add_probes(self, progress: Progress) -> None:
        """Add a style space of the probes' answers alone, if those are enough and beat chance."""
        if (found := self.probe_answers()) is None:
            return
        answers, dealt = found
        validation = CrossValidation(answers, self.seed, self.space.vocabulary)
        planned, fits, tried = folds(answers, dealt), [], []
        for done, fold in enumerate(planned, 1):
            fits.append(validation.fit(fold))
            tried += validation.run(fold, fits[-1])
            progress("Learning the probes' answers", done, len(planned))
        if beats_chance(answers, tried):
            # An app is asked several probes, so bags are drawn across them.
            calibration = calibrate(
                replace(answers, sources=np.zeros_like(answers.sources)), tried, self.seed
            )
            self._join("probes", ProbePart(validation.space(fits[0], calibration), self._keys))
            self.parts["probes"] = ProbePart(validation.space(validation.fit(), calibration), self._keys)

    def add_neural(self, name: NeuralName, options: NeuralOptions, progress: Progress) -> None:
        """Train one on all but the first part of the prompts, and fit its fusion on that part."""
        from tellsign import invisible_traces as neural

        replies = [reply for reply, part in zip(self.corpus.replies, self.dealt, strict=True) if part]
        settings = {"seed": self.seed, **options}
        classifier: neural.ModernBERT | neural.LLMmap
        if name == "modernbert":
            classifier = neural.ModernBERT.train(
                replies, neural.ModernBERTSettings(**settings), progress=progress
            )
        elif self.probes:
            keys = self._keys
            answers = [reply for reply in replies if prompt_key(reply.prompt) in keys]
            classifier = neural.LLMmap.train(answers, neural.LLMmapSettings(**settings), progress=progress)
        else:
            raise InputError("The probe-set classifier needs prompts that several models answered.")
        self.parts[name] = NeuralPart(name, classifier, self._keys)
        self._join(name, self.parts[name])

    def _join(self, name: PartName, part: Part) -> None:
        random, trial = np.random.default_rng(self.seed), self.trial
        replies = [self.corpus.replies[row] for row in trial.rows]
        read = np.flatnonzero([part.reads(reply) for reply in replies])
        pools = [
            random.permutation(read[own])[:_TESTED] for own in members(self.corpus.models[trial.rows[read]])
        ]
        drawn = [
            random.permutation(pool)[:size] for pool in pools for size in _SIZES * (1 + 30 // len(pools))
        ]
        if not drawn:
            raise InputError(f"The corpus has too few replies to test the {name} classifier on.")
        style = replace(self.space, centroids=trial.centroids)
        probabilities = style.probabilities(
            Bags.of([trial.vectors[own] for own in drawn]), len(self.families)
        )
        opinions = part.opinions([[replies[row] for row in own] for own in drawn], list(self.families))
        truth = [int(self.corpus.models[trial.rows[own[0]]]) for own in drawn]
        fusion = fit_fusion(name, probabilities, opinions, truth)
        if isinstance(part, NeuralPart):
            fused = fuse(probabilities, opinions, fusion)
            fusion = replace(fusion, threshold=naming_threshold(fused, truth, sum(map(len, pools))))
        self.fusions.append(fusion)

"""Cross-validation: replies placed in spaces that were fitted without their prompts, source or family."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from tellsign.base.arrays import Floats, Indices, Mask
from tellsign.evidence.style.classifier import Calibration, Centroids, Profiles, Space, unit
from tellsign.evidence.style.embedding import MAX_CHARACTERS, Projection, Vocabulary
from tellsign.identity.catalogue import Novelty, Probe, prompt_key
from tellsign.identity.training.corpus import Corpus, members
from tellsign.identity.training.discriminant import Augmentation, Discriminant, Fit, Frame

_PROBES = 12
_LONGEST = 600
_SAMPLES = 5
_REFUSAL = re.compile(
    r"\bI (?:can(?:not|['’]t)|won['’]t|am unable to|will not) (?:help|assist|provide|comply|fulfil)"
)


def _select_probes(corpus: Corpus, vectors: Floats, centroids: Centroids) -> list[Probe]:
    """The best prompts first: those whose answers differ between models more than within one."""
    asked = defaultdict(list)
    for row, reply in enumerate(corpus.replies):
        if reply.prompt and len(reply.prompt) <= _LONGEST:
            asked[prompt_key(reply.prompt)].append(row)
    scored = []
    for key, found in asked.items():
        rows = np.array(found)
        answers = [rows[own] for own in members(corpus.models[rows])]
        # A prompt that models refuse tells them apart well, and would trip a provider's abuse filter.
        refusals = np.mean([bool(_REFUSAL.search(corpus.replies[row].response[:200])) for row in rows])
        if len(answers) < 2 or refusals > 0.05:
            continue
        discrepancy, inconsistency = _distances(corpus, vectors, centroids, answers)
        samples = np.median([len(own) for own in answers])
        support = len(answers) ** 0.5 * samples / (samples + 2 * _SAMPLES)
        probe = Probe(key, corpus.replies[rows[0]].prompt, round(discrepancy, 3), round(inconsistency, 3))
        scored.append(((discrepancy - inconsistency) / (discrepancy + 1e-9) * support, probe))
    scored.sort(key=lambda item: (-item[0], item[1].key))
    return [probe for score, probe in scored[:_PROBES] if score > max(scored[0][0] / 3, 0)]


def _distances(
    corpus: Corpus, vectors: Floats, centroids: Centroids, answers: list[Indices]
) -> tuple[float, float]:
    first = np.array([own[0] for own in answers])
    repeats = [pdist(vectors[own[:_SAMPLES]]).mean() for own in answers if len(own) > 1]
    if 2 * len(repeats) >= len(answers):
        return float(pdist(vectors[first]).mean()), float(np.mean(repeats))
    # Without second samples, answers stripped of their models' usual centroids stand in for one model's.
    strays = vectors[first] - centroids.centres[np.searchsorted(centroids.models, corpus.models[first])]
    return float(pdist(vectors[first]).mean()), float(pdist(strays).mean())


View = Literal["whole", "plain", "short", "chat"]
"""A reply as it is, or as apps and logs alter it. Calibration must have met each."""

_FOLDS = 5
_FRAMES = 6
_ALTERED = 12
"""Replies a cell that are also tried in the other views."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The replies that one fit leaves out, and what is new about them."""

    novelty: Novelty
    held_out: Mask


@dataclass(frozen=True, eq=False)
class Trial:
    """Left-out replies, placed in a space that was fitted without them."""

    novelty: Novelty
    centroids: Centroids
    rows: Indices
    """Where in the corpus the replies are."""
    vectors: Floats
    strangers: Mask
    """The replies whose family the space lacks."""
    complete: bool
    """Only the fold was left out, and no model besides."""
    view: View = "whole"

    def only(self, chosen: Mask) -> "Trial":
        """The same space with some of the replies."""
        return replace(
            self, rows=self.rows[chosen], vectors=self.vectors[chosen], strangers=self.strangers[chosen]
        )


def deal(corpus: Corpus, probes: Collection[str], seed: int) -> Indices:
    """Deal each source's prompts evenly into five parts.

    Single replies are dealt where a source has hardly any prompts, and for probes, which will be asked again.
    """
    random = np.random.default_rng(seed)
    parts = np.empty(len(corpus.replies), np.intp)
    for rows in members(corpus.sources):
        prompts = np.unique(corpus.prompts[rows], return_inverse=True)[1]
        parts[rows] = random.permutation(prompts.max() + 1)[prompts] % _FOLDS
        singly = [
            prompts.max() + 1 < _FOLDS or prompt_key(corpus.replies[row].prompt) in probes for row in rows
        ]
        for own in members(corpus.models[rows[singly]]):
            parts[rows[singly][own]] = random.permutation(len(own)) % _FOLDS
    return parts


def folds(corpus: Corpus, parts: Indices, groups: Sequence[str] = ()) -> list[Fold]:
    """Parts of the prompts, then each of the replies' `groups` of sources. A fold leaves two models."""
    by_prompt = [Fold("prompts", parts == part) for part in range(_FOLDS if len(parts) < 3000 else 2)]
    by_source = [Fold("source", np.array(groups) == group) for group in sorted(set(groups))]
    return [
        fold
        for fold in (*by_prompt, *by_source)
        if fold.held_out.any() and len(np.unique(corpus.models[~fold.held_out])) > 1
    ]


def _altered_rows(corpus: Corpus, fold: Fold, random: np.random.Generator) -> Indices:
    rows = np.flatnonzero(fold.held_out)
    return np.concatenate([random.permutation(rows[own])[:_ALTERED] for own in members(corpus.cells[rows])])


def _trials(
    corpus: Corpus,
    fold: Fold,
    fit: Fit,
    views: dict[View, tuple[Indices, Floats]],
    random: np.random.Generator,
) -> Iterator[Trial]:
    """The fold's replies among all other models, and then with some families and versions unknown too.

    `views` gives rows of the corpus, and their features times the fit's weights.
    """

    def place(frame: Frame, view: View, models: Indices | None = None) -> Trial:
        rows, products = views[view]
        chosen = slice(None) if models is None else np.isin(corpus.models[rows], models)
        strangers = ~np.isin(corpus.kin[corpus.models[rows[chosen]]], frame.centroids.kin)
        vectors = products[chosen] @ frame.basis - frame.origin
        return Trial(fold.novelty, frame.centroids, rows[chosen], vectors, strangers, models is None, view)

    frame = fit.frame()
    whole = place(frame, "whole")
    yield from (whole, *(place(frame, view) for view in _ALTERATIONS))
    if len(np.unique(frame.centroids.kin)) < _FRAMES:
        yield from (_with_imagined_strangers(corpus, whole, random) for _ in range(_FRAMES))
    tested = np.unique(corpus.models[whole.rows])
    for without in _absences(frame.centroids, tested, fold.novelty, random):
        # Known models are tried in each space too, lest the calibration learn to spot a reduced space.
        models = np.union1d(without, random.permutation(tested)[: max(4, len(tested) // 3)])
        reduced = fit.frame(without)
        yield from (place(reduced, view, models) for view in views)


def _absences(
    centroids: Centroids, tested: Indices, novelty: Novelty, random: np.random.Generator
) -> Iterator[Indices]:
    """Sets of models to leave out: every tested family once, and some versions whose relatives stay."""
    families = np.unique(centroids.kin[np.isin(centroids.models, tested)])
    families = families[np.argsort(-np.bincount(centroids.kin)[families], kind="stable")]
    # A new source brings new versions by itself.
    has_relatives = np.bincount(centroids.kin)[centroids.kin] > 1
    versions = random.permutation(centroids.models[has_relatives & (novelty == "prompts")])
    for part in range(_FRAMES):
        family = centroids.models[np.isin(centroids.kin, families[part::_FRAMES])]
        version = versions[part :: 2 * _FRAMES]
        possible = (
            gone
            for gone in (np.union1d(family, version), version)
            if 0 < len(gone) < len(centroids.models) - 1
        )
        if (without := next(possible, None)) is not None:
            yield without


def _with_imagined_strangers(corpus: Corpus, trial: Trial, random: np.random.Generator) -> Trial:
    """Few families leave too few to play the stranger, so each cell is also weakened and pushed aside.

    All vectors are rescaled a little, as they will be in the space that is fitted on every reply.
    """
    moved = trial.vectors.copy()
    for own in members(corpus.cells[trial.rows]):
        mean = moved[own].mean(axis=0)
        aside = (
            np.linalg.norm(mean)
            * random.uniform(0, 0.8)
            * unit(random.standard_normal(len(mean), np.float32))
        )
        moved[own] += aside - random.uniform(0.35, 0.9) * mean
    return replace(
        trial,
        rows=np.tile(trial.rows, 2),
        vectors=np.vstack([trial.vectors, moved]) * np.float32(random.uniform(0.9, 1.15)),
        strangers=np.append(trial.strangers, np.ones(len(moved), np.bool_)),
        complete=False,
    )


_MARKDOWN = re.compile(r"^[ \t]*(?:#{1,6} +|[-*+] +|> ?|\d+\. +|[-=|: ]{3,}$|```\w*$)|[*`]+|__", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.?!](?= )|[。？！]")


def _strip_markdown(text: str) -> str:
    """The text as an app that shows no markdown would log it."""
    return _MARKDOWN.sub("", text)


def _as_chat(text: str) -> str:
    """A few plain sentences of the text, as a model writes under an app that wants short spoken turns."""
    lines = [line.strip() for line in _strip_markdown(text[:MAX_CHARACTERS]).split("\n")]
    paragraphs = [line for line in lines if len(line) > 50 and line[-1] in ".?!。？！"] or lines
    choice = crc32(text.encode(errors="replace"))
    passage = " ".join(paragraphs[choice % len(paragraphs) if choice % 5 > 1 else 0 :])
    end = _SENTENCE_END.search(passage, 220, 600)
    return passage[: end.end() if end else 600]


_FEATURES = 4000
"""In each block. Time grows with the cube of this, and accuracy hardly at all."""
_AUGMENTED = 40
"""Replies a cell that are also learnt from in altered forms."""
_ALTERATIONS: dict[View, tuple[Callable[[str], str], float]] = {
    "plain": (_strip_markdown, 0.5),
    "short": (lambda text: text[:200], 0.2),
    "chat": (_as_chat, 0.5),
}
"""How each view is made, and its weight as noise in the discriminant."""


class CrossValidation:
    """Vectorises a corpus once, and then fits and tries any number of folds."""

    def __init__(self, corpus: Corpus, seed: int, vocabulary: Vocabulary | None = None) -> None:
        texts = corpus.texts
        by_source = [[texts[row] for row in rows] for rows in members(corpus.sources)]
        self.corpus, self.seed = corpus, seed
        self.vocabulary = vocabulary or Vocabulary.choose(by_source, min(_FEATURES, 300 + len(texts)))
        self.features = self.vocabulary.weigh_all(texts)
        self._discriminant = Discriminant(
            corpus, self.features, self._augmentations(), self.vocabulary.blocks, seed
        )

    def _augmentations(self) -> list[Augmentation]:
        random = np.random.default_rng(self.seed)
        rows = np.concatenate([random.permutation(own)[:_AUGMENTED] for own in members(self.corpus.cells)])
        return [
            Augmentation(rows, self._altered(alter, rows) - self.features[rows], weight)
            for alter, weight in _ALTERATIONS.values()
        ]

    def _altered(self, alter: Callable[[str], str], rows: Indices) -> sparse.csr_array:
        return self.vocabulary.weigh_all([alter(self.corpus.replies[row].response) for row in rows])

    def fit(self, fold: Fold | None = None) -> Fit:
        """On all replies but those of `fold`."""
        return self._discriminant.fit(fold.held_out if fold else np.zeros(self.features.shape[0], np.bool_))

    def space(self, fit: Fit, calibration: Calibration) -> Space:
        """A fit in the form in which it is stored, as yet without profiles."""
        frame = fit.frame()
        projection = Projection.quantize(fit.weights @ frame.basis, frame.origin)
        return Space(
            self.vocabulary, projection, frame.centroids, calibration, Profiles.none(len(frame.origin))
        )

    def probes(self, fit: Fit) -> list[Probe]:
        """The prompts whose answers tell the fit's models apart best."""
        frame = fit.frame()
        return _select_probes(
            self.corpus, self.features @ (fit.weights @ frame.basis) - frame.origin, frame.centroids
        )

    def run(self, fold: Fold, fit: Fit) -> list[Trial]:
        """Place the fold's replies in the spaces of a `fit` that left them out."""
        random = np.random.default_rng(self.seed)
        rows, altered = np.flatnonzero(fold.held_out), _altered_rows(self.corpus, fold, random)
        views: dict[View, tuple[Indices, Floats]] = {"whole": (rows, self.features[rows] @ fit.weights)}
        for view, (alter, _) in _ALTERATIONS.items():
            views[view] = altered, self._altered(alter, altered) @ fit.weights
        return list(_trials(self.corpus, fold, fit, views, random))

"""Replies placed in spaces that were fitted without them: the material for calibration and validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from tellsign.identity.corpus import Corpus
from tellsign.identity.discriminant import Discriminant, Fit, Mask
from tellsign.identity.features import Indices
from tellsign.identity.styles import Styles
from tellsign.identity.vocabulary import Floats

Novelty = Literal["prompts", "source"]

_FOLDS = 5
_FAMILY_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Fold:
    novelty: Novelty
    held_out: Mask


@dataclass(frozen=True, eq=False)
class Trial:
    novelty: Novelty
    styles: Styles
    rows: Indices
    """Where in the corpus the replies are."""
    vectors: Floats


def folds(corpus: Corpus, siblings: Sequence[Sequence[str]], seed: int) -> list[Fold]:
    """Each source with its siblings, and fifths of the prompts. A fold must leave two models to fit."""
    group_of = {source: group[0] for group in siblings for source in group}
    groups = np.array([group_of.get(str(reply.source), str(reply.source)) for reply in corpus.replies])
    by_source = [Fold("source", groups == group) for group in np.unique(groups)]

    # Ranking a source's prompts at random deals them evenly. With very few prompts, single replies are dealt.
    random = np.random.default_rng(seed)
    parts = np.empty(len(groups), np.intp)
    for source in np.unique(corpus.sources):
        rows = np.flatnonzero(corpus.sources == source)
        prompts = np.unique(corpus.prompts[rows], return_inverse=True)[1]
        units = prompts if prompts.max() + 1 >= _FOLDS else np.arange(len(rows))
        parts[rows] = random.permutation(units.max() + 1)[units] % _FOLDS
    enough = 2 if len(groups) > 10_000 else _FOLDS
    by_prompt = [Fold("prompts", parts == part) for part in range(enough)]
    return [
        fold
        for fold in (*by_source, *by_prompt)
        if fold.held_out.any() and len(np.unique(corpus.models[~fold.held_out])) > 1
    ]


def trials(
    corpus: Corpus, habits: sparse.csr_array, discriminant: Discriminant, fold: Fold
) -> Iterator[Trial]:
    """The fold's replies among all other models, and then with their own family unknown too."""
    fit: Fit = discriminant.fit(fold.held_out)
    rows = np.flatnonzero(fold.held_out)
    products = habits[rows] @ fit.weights
    frame = fit.frame()
    yield Trial(fold.novelty, frame.styles, rows, products @ frame.basis - frame.origin)

    kin = corpus.kin[corpus.models[rows]]
    present = np.intersect1d(kin, fit.cells.kin)
    by_size = present[np.argsort(-np.bincount(fit.cells.kin)[present], kind="stable")]
    for part in range(min(_FAMILY_FOLDS, len(by_size))):
        without = by_size[part::_FAMILY_FOLDS]
        if len(np.unique(fit.cells.models[~np.isin(fit.cells.kin, without)])) > 1:
            frame, chosen = fit.frame(without), np.isin(kin, without)
            yield Trial(
                fold.novelty, frame.styles, rows[chosen], products[chosen] @ frame.basis - frame.origin
            )

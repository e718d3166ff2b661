"""In what ways two groups of replies differ, by kernels of their style and of their subjects.

Another model changes the style and leaves the subjects alone. Another topic changes the subjects most.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.base.arrays import Floats, Indices, Mask
from tellsign.evidence.style.classifier import unit
from tellsign.evidence.style.ngrams import BITS, LAYOUT, WORD, count_ngrams, sublinear_tf

_CHARACTERS = 2000

_MOST_NGRAMS, _FEWEST_REPLIES = 2048, 3
_MOST_CELLS = 2_000_000
"""Bounds the memory of a long series, whose many replies make up for fewer n-grams."""
_PROJECTED_SHARE = 0.4
_SIEVE = (1 << 18) - 1
"""The low bits of a hash rule out most n-grams before the search."""


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear discriminant: blends of n-grams that vary more between models than between prompts."""

    ngrams: NDArray[np.int32]
    """Columns of `count_features`, in rising order."""
    weights: Floats
    """(ngrams, axes)."""

    def __call__(self, counts: sparse.csr_array) -> Floats:
        """(texts, axes)."""
        return np.asarray(select(counts, self.ngrams) @ self.weights)


@dataclass(frozen=True, eq=False)
class Features:
    """All that is compared of some replies, a row for each."""

    counts: sparse.csr_array
    projected: Floats
    prompts: sparse.csr_array | None
    """The n-grams of each reply's prompt, if the log has the prompts."""

    @classmethod
    def of(cls, texts: Sequence[str], prompts: Sequence[str] | None, projection: Projection) -> Self:
        """`prompts`, if given, has one for each text."""
        counts = count_features(texts)
        return cls(counts, projection(counts), None if prompts is None else count_features(prompts))

    def __len__(self) -> int:
        return len(self.projected)

    def __getitem__(self, rows: Indices) -> "Features":
        prompts = None if self.prompts is None else self.prompts[rows]
        return Features(self.counts[rows], self.projected[rows], prompts)

    @cached_property
    def common(self) -> tuple[Floats, NDArray[np.int32]]:
        """The n-grams that most of these replies have, each scaled by its spread, and their columns."""
        columns, replies = np.unique(self.counts.indices, return_counts=True)
        columns, replies = columns[replies >= _FEWEST_REPLIES], replies[replies >= _FEWEST_REPLIES]
        most = min(_MOST_NGRAMS, _MOST_CELLS // len(self))
        columns = np.sort(columns[np.argsort(-replies, kind="stable")[:most]])
        table = select(self.counts, columns).toarray()
        spread = table.std(axis=0)
        return table / (spread + 0.3 * spread.sum() / max(len(spread), 1) + 1e-9), columns

    @cached_property
    def vectors(self) -> Floats:
        """How each reply differs in style from the others.

        The projection knows what tends to tell models apart. The app's own common n-grams cover the languages
        and the quirks that it has never met.
        """
        parts = (_PROJECTED_SHARE, self.projected), (1 - _PROJECTED_SHARE, self.common[0])
        return np.hstack([share**0.5 * directions(part) for share, part in parts])


def count_features(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, n-grams) of each text's start. Where that is all of it, its end is a token too."""
    return count_ngrams([text[:_CHARACTERS] + "\x03" * (len(text) <= _CHARACTERS) for text in texts])


def select(counts: sparse.csr_array, columns: NDArray[np.int32]) -> sparse.csr_array:
    """The sublinear frequencies of these n-grams alone, which must be in rising order."""
    kept = np.flatnonzero(np.isin(counts.indices & _SIEVE, columns & _SIEVE, kind="table"))
    places = np.searchsorted(columns, counts.indices[kept]).clip(max=len(columns) - 1)
    is_found = columns[places] == counts.indices[kept]
    kept, places = kept[is_found], places[is_found]
    selected = (counts.data[kept], places, np.searchsorted(kept, counts.indptr))
    return sublinear_tf(sparse.csr_array(selected, shape=(counts.shape[0], len(columns))))


def directions(rows: Floats) -> Floats:
    """Where each row lies from the mean. Dropping how far keeps an odd reply from outweighing the rest."""
    found = unit(rows - rows.mean(axis=0))
    centred: Floats = found - found.mean(axis=0)
    return centred


Split = Mask
"""For each reply, whether it is in the second group."""

MOST_COMPARED = 240
"""The classifiers have seen no larger groups, and the cost grows with the cube of this number."""
PROMPT_STATISTICS = 15
"""How many of a split's statistics need the prompts. They come last."""
_RIDGE = 1.5
_NEIGHBOURS = 3
_CONVERSATION = 10


class Kernels:
    """How alike each two of some replies are, and the statistics of any split of them."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self.style = _gram(features.vectors)
        self._inverse = np.linalg.inv(self.style + _RIDGE * np.eye(len(features), dtype=np.float32))

    def predict(self, groups: Floats) -> Floats:
        """For each column of `groups`, each reply's group by leave-one-out kernel ridge regression."""
        centred = groups - groups.mean(axis=0)
        predicted: Floats = centred - self._inverse @ centred / self._inverse.diagonal()[:, None]
        return predicted

    @cached_property
    def _styles(self) -> list[Floats]:
        """How alike the replies are in all their style, in its projection, in layout, and in usual words."""
        table, columns = self._features.common
        is_layout, is_usual = columns >> BITS == LAYOUT, (table > 0).mean(axis=0) >= 0.15
        parts = self._features.projected, table[:, is_layout], table[:, ~is_layout & is_usual]
        return [self.style, *(_gram(directions(part)) for part in parts)]

    @cached_property
    def _subjects(self) -> list[Floats]:
        """How alike in subject the replies are, and then their prompts."""
        sides = self._features.counts, self._features.prompts
        return [_subjects(counts) for counts in sides if counts is not None]

    @cached_property
    def _ranks(self) -> list[Indices]:
        """Under each of `_subjects`, every reply's others from the nearest to the farthest, then itself."""
        return [np.argsort(3 * np.eye(len(own)) - own, axis=1, kind="stable") for own in self._subjects]

    def subject_gap(self, split: Split) -> float:
        """How well the subjects tell the groups apart: by the prompts, or else by the replies."""
        return _gap(_leaning(self._subjects[-1], split), split)

    def seclusion(self, split: Split) -> float:
        """0 if a reply's nearest in subject are in either group by chance, and 1 if all are in its own."""
        return float(np.mean([_seclusion(self._ranks[-1], group) for group in (split, ~split)]))

    def distant_gap(self, split: Split) -> float:
        """How well each reply's group is told from replies that are far from it in subject and in order."""
        order = np.arange(len(split))
        is_far = np.abs(order[:, None] - order) > _CONVERSATION // 2
        np.put_along_axis(is_far, self._ranks[-1][:, :_CONVERSATION], False, axis=1)
        counted = (is_far & own for own in (split, ~split))
        one, other = ((self.style * far).sum(axis=1) / far.sum(axis=1).clip(1) for far in counted)
        return _gap(one - other, split)

    def style_effect(self, split: Split) -> float:
        """The squared maximum mean discrepancy of the groups' styles, as a share of their variance."""
        return _effect(self.style, split)

    def z_score(self, split: Split) -> float:
        """The difference in style, in standard errors of what chance gives under one writer.

        The pairs nearest in subject are left out. Turns of one conversation would add to the difference, and
        answers to one question on both sides would hide it.
        """
        subjects = self._subjects[-1]
        kept = (subjects <= np.quantile(subjects, 0.9)) & ~np.eye(len(split), dtype=np.bool_)
        kernel, weights = (self.style - self.style[kept].mean()) * kept, _contrast(split)
        return float(weights @ kernel @ weights / np.sqrt(2 * weights**2 @ kernel**2 @ weights**2 + 1e-18))

    def statistics(self, split: Split) -> Floats:
        """The input of the shipped classifiers, which expect it in this order."""
        split = ~split if split.mean() > 0.5 else split
        lengths = np.log(np.diff(self._features.counts.indptr))
        projected = _gram(self._features.projected - self._features.projected.mean(axis=0))
        found = [
            np.log(len(split)),
            np.log(split.sum()),
            lengths[split].mean(),
            lengths[~split].mean(),
            np.log(lengths[split].std() + 0.05),
            np.log(lengths[~split].std() + 0.05),
            _soft(abs(_gap(lengths, split))),
            _soft(_gap(self.predict(split[:, None].astype(np.float32))[:, 0], split)),
            _soft(_effect(projected, split), 0.02),
            *(np.log(variance + 1e-3) for variance in _variances(projected, split)),
            *(each for style in self._styles for each in _separation(style, split)),
        ]
        for subjects, ranks in zip(self._subjects, self._ranks, strict=True):
            found += _separation(subjects, split)
            found += [each for group in (split, ~split) for each in _counterparts(subjects, ranks, group)]
            for pairs in (ranks[:, :_NEIGHBOURS], ranks[:, len(split) // 2 : -1]):
                found += [_matched(style, pairs, split) for style in self._styles[:2]]
        return np.array(found, np.float32)


def _gram(rows: Floats) -> Floats:
    return rows @ rows.T


def _matched(style: Floats, pairs: Indices, split: Split) -> float:
    """How much more alike in style these pairs of replies are within a group than across the groups."""
    alike, is_within = np.take_along_axis(style, pairs, axis=1), split[pairs] == split[:, None]
    within, across = (alike[mask].sum() / (mask.sum() + 1) for mask in (is_within, ~is_within))
    return _soft(within - across, 0.05)


def _subjects(counts: sparse.csr_array) -> Floats:
    """The cosines of texts by the TF-IDF of their words."""
    is_word = np.flatnonzero(counts.indices >> BITS == WORD)
    words, places, texts = np.unique(counts.indices[is_word], return_inverse=True, return_counts=True)
    values = (1 + np.log(counts.data[is_word])) * np.log((counts.shape[0] + 1) / texts)[places]
    starts = np.searchsorted(is_word, counts.indptr)
    rows = sparse.csr_array((values.astype(np.float32), places, starts), (counts.shape[0], len(words) + 1))
    products = (rows @ rows.T).toarray()
    lengths = np.sqrt(products.diagonal()) + 1e-9
    return np.asarray(products / lengths / lengths[:, None])


def _counterparts(subjects: Floats, ranks: Indices, group: Split) -> list[float]:
    """Whether a group's subjects also occur in the other group, or it keeps to its own."""
    rows = subjects[group]
    within = rows[:, group] * ~np.eye(len(rows), dtype=np.bool_)
    own, other = (block.max(axis=1).mean() + 0.01 for block in (within, rows[:, ~group]))
    usual = within.sum() / (len(rows) * (len(rows) - 1)) + 0.005
    return [np.log(own), np.log(other / own), np.log(usual), _seclusion(ranks, group)]


def _seclusion(ranks: Indices, group: Split) -> float:
    return float((group[ranks[group, :_NEIGHBOURS]].mean() - group.mean()) / (1 - group.mean()))


def _separation(kernel: Floats, split: Split) -> list[float]:
    smaller, larger = _variances(kernel, split)
    return [
        _soft(_effect(kernel, split), 0.02),
        _soft(_gap(_leaning(kernel, split), split)),
        np.log((smaller + 0.01) / (larger + 0.01)),
    ]


def _variances(kernel: Floats, split: Split) -> list[float]:
    groups = ((group.astype(np.float32), int(group.sum())) for group in (split, ~split))
    return [max(float(kernel.diagonal() @ own - own @ kernel @ own / n), 0) / (n - 1) for own, n in groups]


def _contrast(split: Split) -> Floats:
    return np.asarray(np.where(split, 1 / split.sum(), -1 / (~split).sum()), np.float32)


def _effect(kernel: Floats, split: Split) -> float:
    """The squared distance of the groups' means, less what chance adds, as a share of their variance."""
    weights, (one, other) = _contrast(split), _variances(kernel, split)
    distance = weights @ kernel @ weights - one / split.sum() - other / (~split).sum()
    return float(distance / ((one + other) / 2 + 1e-3))


def _leaning(kernel: Floats, split: Split) -> Floats:
    """How much more each reply is like the other replies of the second group than those of the first."""
    one, other = ((kernel @ own - kernel.diagonal() * own) / (own.sum() - own) for own in (split, ~split))
    return np.asarray(one - other)


def _gap(values: Floats, split: Split) -> float:
    """The distance of the groups' values in standard deviations (Cohen's d)."""
    spread = np.sqrt((values[split].var() + values[~split].var()) / 2) + 1e-4
    return float((values[split].mean() - values[~split].mean()) / spread)


def _soft(value: float, scale: float = 1) -> float:
    """Like a logarithm for large values, but defined for all."""
    return float(np.arcsinh(value / scale))

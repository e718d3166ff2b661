"""In what ways two groups of replies differ.

Another model changes habits and layout and leaves the subjects alone. Another topic changes the subjects
most. So each split is measured in several views, of style and of subject, for the referee to weigh.
The shipped referees expect these measures in this order.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from tellsign.arrays import Floats, Indices, Mask
from tellsign.scanning.style.habits import unit_rows
from tellsign.scanning.style.profiles import ReplyTraits, directions
from tellsign.scanning.style.traits import BITS, LAYOUTS, WORDS

Split = Mask
"""For each reply, whether it is in the second group."""

MOST_COMPARED = 240
"""The referees have seen no larger groups, and the cost grows with the cube of this number."""
_RIDGE = 1.5
_NEIGHBOURS = 3
_CONVERSATION = 10


class Likenesses:
    def __init__(self, profiles: ReplyTraits) -> None:
        self._profiles = profiles
        self.style = _gram(profiles.vectors)
        self.inverse = np.linalg.inv(self.style + _RIDGE * np.eye(len(profiles), dtype=np.float32))

    def predict(self, groups: Floats) -> Floats:
        """Each reply's group as the style of the other replies predicts it, for each column of `groups`."""
        centred = groups - groups.mean(axis=0)
        predicted: Floats = centred - self.inverse @ centred / self.inverse.diagonal()[:, None]
        return predicted

    @cached_property
    def _views(self) -> list[Floats]:
        table, columns = self._profiles.common
        is_layout, is_usual = columns >> BITS == LAYOUTS, (table > 0).mean(axis=0) >= 0.15
        parts = self._profiles.habits, table[:, is_layout], table[:, ~is_layout & is_usual]
        return [self.style, *(_gram(directions(part)) for part in parts)]

    @cached_property
    def _subjects(self) -> list[Floats]:
        """How alike in subject the replies are, and then their prompts."""
        sides = self._profiles.counts, self._profiles.prompts
        return [_subjects(counts) for counts in sides if counts is not None]

    def subject_gap(self, split: Split) -> float:
        """How well the subjects tell the groups apart: by the prompts, or else by the replies."""
        return _gap(_leaning(self._subjects[-1], split), split)

    def seclusion(self, split: Split) -> float:
        """0 if a reply's nearest in subject are in either group by chance, and 1 if all are in its own."""
        shared = (split[self._ranks[:, :_NEIGHBOURS]] == split[:, None]).mean(axis=1)
        return float(
            np.mean([(shared[own].mean() - own.mean()) / (1 - own.mean()) for own in (split, ~split)])
        )

    def distant_gap(self, split: Split) -> float:
        """How well each reply's group is told from replies that are far from it in subject and in order."""
        order = np.arange(len(split))
        is_far = np.abs(order[:, None] - order) > _CONVERSATION // 2
        np.put_along_axis(is_far, self._ranks[:, :_CONVERSATION], False, axis=1)
        counted = (is_far & own for own in (split, ~split))
        one, other = ((self.style * far).sum(axis=1) / far.sum(axis=1).clip(1) for far in counted)
        return _gap(one - other, split)

    @cached_property
    def _ranks(self) -> Indices:
        """For each reply, the others from the nearest in subject to the farthest."""
        subjects = self._subjects[-1]
        return np.argsort(2 * np.eye(len(subjects)) - subjects, axis=1, kind="stable")

    def style_effect(self, split: Split) -> float:
        return _effect(self.style, split)

    def surprise(self, split: Split) -> float:
        """The difference in style, in standard errors of what chance gives under one writer.

        The pairs nearest in subject are left out. Turns of one conversation would add to the difference, and
        answers to one question on both sides would hide it.
        """
        subjects = self._subjects[-1]
        kept = (subjects <= np.quantile(subjects, 0.9)) & ~np.eye(len(split), dtype=np.bool_)
        likeness = (self.style - self.style[kept].mean()) * kept
        weights = np.where(split, 1 / split.sum(), -1 / (~split).sum())
        return float(
            weights @ likeness @ weights / np.sqrt(2 * weights**2 @ likeness**2 @ weights**2 + 1e-18)
        )

    def measures(self, split: Split) -> Floats:
        """Those that need the prompts come last."""
        split = ~split if split.mean() > 0.5 else split
        lengths = np.log(np.diff(self._profiles.counts.indptr))
        habits = _gram(self._profiles.habits - self._profiles.habits.mean(axis=0))
        found = [
            np.log(len(split)),
            np.log(split.sum()),
            lengths[split].mean(),
            lengths[~split].mean(),
            np.log(lengths[split].std() + 0.05),
            np.log(lengths[~split].std() + 0.05),
            _soft(abs(_gap(lengths, split))),
            _soft(_gap(self.predict(split[:, None].astype(np.float32))[:, 0], split)),
            _soft(_effect(habits, split), 0.02),
            *(np.log(spread + 1e-3) for spread in _spreads(habits, split)),
        ]
        for view in self._views:
            found += _apart(view, split)
        for subjects in self._subjects:
            found += _apart(subjects, split) + self._like_with_like(subjects, split)
        return np.array(found, np.float32)

    def _like_with_like(self, subjects: Floats, split: Split) -> list[float]:
        """Whether each group has the other's subjects, and whether the styles differ on one subject too."""
        together, others = split[:, None] == split, ~np.eye(len(split), dtype=np.bool_)
        within, across = ((subjects * mask).max(axis=1) for mask in (together & others, ~together))
        ranks = np.argsort(np.where(others, -subjects, 1), axis=1, kind="stable")
        near, far = ranks[:, :_NEIGHBOURS], ranks[:, len(split) // 2 : -1]
        shared = np.take_along_axis(together, near, axis=1).mean(axis=1)
        found = []
        for group in (split, ~split):
            own, other = within[group].mean() + 0.01, across[group].mean() + 0.01
            usual = subjects[np.ix_(group, group)][others[np.ix_(group, group)]].mean() + 0.005
            chance = group.mean()
            found += [
                np.log(own),
                np.log(other / own),
                np.log(usual),
                (shared[group].mean() - chance) / (1 - chance),
            ]
        for pairs in (near, far):
            same = np.take_along_axis(together, pairs, axis=1)
            for view in self._views[:2]:
                alike = np.take_along_axis(view, pairs, axis=1)
                means = [alike[mask].sum() / (mask.sum() + 1) for mask in (same, ~same)]
                found.append(_soft(means[0] - means[1], 0.05))
        return found


def _gram(rows: Floats) -> Floats:
    return rows @ rows.T


def _subjects(counts: sparse.csr_array) -> Floats:
    """The cosines of texts by their words, the rare ones counting most."""
    is_word = counts.indices >> BITS == WORDS
    words, places, texts = np.unique(counts.indices[is_word], return_inverse=True, return_counts=True)
    values = (1 + np.log(counts.data[is_word])) * np.log((counts.shape[0] + 1) / texts)[places]
    starts = np.concatenate([[0], np.cumsum(is_word)])[counts.indptr]
    rows = unit_rows(sparse.csr_array((values, places, starts), shape=(counts.shape[0], len(words) + 1)))
    return np.asarray((rows @ rows.T).toarray())


def _apart(view: Floats, split: Split) -> list[float]:
    smaller, larger = _spreads(view, split)
    return [
        _soft(_effect(view, split), 0.02),
        _soft(_gap(_leaning(view, split), split)),
        np.log((smaller + 0.01) / (larger + 0.01)),
    ]


def _spreads(view: Floats, split: Split) -> list[float]:
    """Each group's variance."""
    blocks = (view[np.ix_(group, group)] for group in (split, ~split))
    return [max(float(block.trace() - block.sum() / len(block)), 0) / (len(block) - 1) for block in blocks]


def _effect(view: Floats, split: Split) -> float:
    """The squared distance of the groups' means, less what chance adds, as a share of their variance."""
    weights = np.where(split, 1 / split.sum(), -1 / (~split).sum())
    one, other = _spreads(view, split)
    distance = weights @ view @ weights - one / split.sum() - other / (~split).sum()
    return float(distance / ((one + other) / 2 + 1e-3))


def _leaning(view: Floats, split: Split) -> Floats:
    """How much more each reply is like the other replies of the second group than those of the first."""
    one, other = (
        (view @ group - view.diagonal() * group) / (group.sum() - group) for group in (split, ~split)
    )
    return np.asarray(one - other)


def _gap(values: Floats, split: Split) -> float:
    """The distance of the groups' values in standard deviations."""
    spread = np.sqrt((values[split].var() + values[~split].var()) / 2) + 1e-4
    return float((values[split].mean() - values[~split].mean()) / spread)


def _soft(value: float, scale: float = 1) -> float:
    """Like a logarithm for large values, but defined for all."""
    return float(np.arcsinh(value / scale))

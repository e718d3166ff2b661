"""Replies reduced to what is compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from tellsign.arrays import Floats, Indices
from tellsign.scanning.style.habits import Habits
from tellsign.scanning.style.traits import count_traits

_MOST_TRAITS = 2048
_MOST_CELLS = 2_000_000
"""Bounds the memory of a long series, whose many replies make up for fewer traits."""
_HABITS_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class ReplyTraits:
    counts: sparse.csr_array
    """(replies, traits)."""
    habits: Floats
    prompts: sparse.csr_array | None
    """The traits of each reply's prompt, if the log has the prompts."""

    @classmethod
    def of(cls, texts: Sequence[str], prompts: Sequence[str] | None, habits: Habits) -> Self:
        counts = count_traits(texts)
        return cls(counts, habits(counts), None if prompts is None else count_traits(prompts))

    def __len__(self) -> int:
        return len(self.habits)

    def __getitem__(self, rows: Indices) -> "ReplyTraits":
        prompts = None if self.prompts is None else self.prompts[rows]
        return ReplyTraits(self.counts[rows], self.habits[rows], prompts)

    @cached_property
    def common(self) -> tuple[Floats, Indices]:
        """The traits that several of these replies have, each scaled by its spread, and their columns."""
        table, columns = tabulate(self.counts, least=3)
        table = unit(table)
        spread = table.std(axis=0)
        return table / (spread + 0.3 * spread.sum() / max(len(spread), 1) + 1e-9), columns

    @cached_property
    def vectors(self) -> Floats:
        """How each reply differs in style from the others.

        The habits know what tends to tell models apart. The app's own common traits cover the languages and
        the quirks that the habits have never met.
        """
        parts = (_HABITS_SHARE, self.habits), (1 - _HABITS_SHARE, self.common[0])
        return np.hstack([share**0.5 * directions(part) for share, part in parts])


def tabulate(counts: sparse.csr_array, least: int) -> tuple[Floats, Indices]:
    """The logarithms of the counts of the commonest traits that `least` texts have, and their columns."""
    columns, places, texts = np.unique(counts.indices, return_inverse=True, return_counts=True)
    most = min(_MOST_TRAITS, _MOST_CELLS // counts.shape[0])
    commonest = np.argsort(-texts, kind="stable")[: min(most, int((texts >= least).sum()))]
    new = np.full(len(columns), len(commonest))
    new[commonest] = np.arange(len(commonest))
    table = np.zeros((counts.shape[0], len(commonest) + 1), np.float32)
    table[np.repeat(np.arange(len(table)), np.diff(counts.indptr)), new[places]] = 1 + np.log(counts.data)
    return table[:, :-1], columns[commonest]


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return scaled


def directions(rows: Floats) -> Floats:
    """Where each row lies from the mean. Dropping how far keeps an odd reply from outweighing the rest."""
    found = unit(rows - rows.mean(axis=0))
    centred: Floats = found - found.mean(axis=0)
    return centred

"""The blends of traits that vary from model to model more than from prompt to prompt."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.arrays import Floats


@dataclass(frozen=True, eq=False)
class Habits:
    traits: NDArray[np.int32]
    """Columns of `count_traits`, in rising order."""
    weights: Floats
    """(traits, habits)."""

    def __call__(self, counts: sparse.csr_array) -> Floats:
        return np.asarray(select(counts, self.traits) @ self.weights)


def select(counts: sparse.csr_array, traits: NDArray[np.int32]) -> sparse.csr_array:
    """The logarithms of the counts of `traits`, in rows of unit length."""
    places = np.searchsorted(traits, counts.indices).clip(max=len(traits) - 1)
    kept = traits[places] == counts.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[counts.indptr]
    values = 1 + np.log(counts.data[kept])
    return unit_rows(sparse.csr_array((values, places[kept], starts), shape=(counts.shape[0], len(traits))))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    lengths = np.sqrt(np.bincount(rows, matrix.data**2, matrix.shape[0])) + 1e-9
    values = (matrix.data / lengths[rows]).astype(np.float32)
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)

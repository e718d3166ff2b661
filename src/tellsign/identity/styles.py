"""Where the known models lie in a style space, and how a bag of replies compares with each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tellsign.identity.features import Indices
from tellsign.identity.vocabulary import Floats


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-6))
    return scaled


@dataclass(frozen=True, eq=False)
class Styles:
    """A model's centre is its style with the sources' effects removed. A cell is a model in one source."""

    models: Indices
    """The reference's number for each centre, in rising order."""
    centres: Floats
    cells: Floats
    owners: Indices
    """The centre of each cell, in rising order."""

    @cached_property
    def _first_cells(self) -> Indices:
        return np.searchsorted(self.owners, np.arange(len(self.models)))

    @cached_property
    def _directions(self) -> tuple[Floats, Floats]:
        return unit(self.centres).T, unit(self.cells).T

    def compare(self, means: Floats, noise: NDArray[np.float64] | float = 0.0) -> Floats:
        """(bags, centres, measures). `noise` is added to each mean's squared length.

        Angles carry over to a new domain better than distances do: a style shows more or less strongly there.
        """
        length = np.sqrt((means * means).sum(axis=1) + noise + 1e-6).astype(np.float32)[:, None]
        along = means @ self._directions[0]
        along_cell = np.maximum.reduceat(means @ self._directions[1], self._first_cells, axis=1)
        gaps = length**2 - 2 * means @ self.cells.T + (self.cells**2).sum(axis=1)
        measures = (
            along / length,
            along_cell / length,
            np.arcsinh(along),
            np.log(np.minimum.reduceat(gaps, self._first_cells, axis=1).clip(0) + 0.1),
            np.log(np.bincount(self.owners)),
            np.log(np.linalg.norm(self.centres, axis=1) + 0.1),
            np.log(length + 0.1),
        )
        return np.stack(np.broadcast_arrays(*measures), axis=-1, dtype=np.float32)

"""Linear discriminant analysis: the directions in which models differ, and topics and sources do not.

The within-class covariance has four parts: between the replies of a cell (one model in one source), between
sources, between the cells of one model, and between a reply and an altered copy of it. It is taken to be
block-diagonal. The first part is summed once, so a fit that leaves out a source costs seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, svds

from tellsign.base.arrays import Floats, Indices, Mask
from tellsign.evidence.style.classifier import Centroids
from tellsign.identity.training.corpus import Corpus

_DIMENSIONS = 384
_MIN_DIMENSIONS = 48
_SCATTER_ROWS = 40_000
"""Replies, shared evenly among the sources, from which the covariance within cells is estimated."""
_CELL_NOISE = 5.0
_RIDGE = 0.35


def _group_means(values: sparse.csr_array, groups: Indices) -> Floats:
    """The mean row of each group, by rising label."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    averaging = sparse.csr_array(((1 / sizes[groups]).astype(np.float32), (groups, np.arange(len(groups)))))
    means: Floats = (averaging @ values).toarray()
    return means


def _spare_axes(features: sparse.csr_array, count: int) -> Floats:
    """Principal axes. A few models span too little to show an unlike text, or to hold an enrolled model."""
    count = min(count, min(features.shape) - 1)
    if count < 1:
        return np.empty((0, features.shape[1]), np.float32)
    ones, mean = np.ones((features.shape[0], 1), np.float32), features.mean(axis=0)[None]
    centred = aslinearoperator(features) - aslinearoperator(ones) @ aslinearoperator(mean)
    axes: Floats = np.float32(0.1) * svds(centred, count, tol=0.01, random_state=0)[2]
    return axes


@dataclass(frozen=True, eq=False)
class _Cells:
    models: Indices
    sources: Indices
    kin: Indices
    counts: Indices

    def __getitem__(self, chosen: Mask) -> "_Cells":
        return _Cells(self.models[chosen], self.sources[chosen], self.kin[chosen], self.counts[chosen])

    def effects(self, means: Floats) -> tuple[Floats, Floats]:
        """Each cell's mean as its model's effect plus its source's, by ridge regression."""
        model, family, source = (
            labels[:, None] == np.unique(labels) for labels in (self.models, self.kin, self.sources)
        )
        # A source of one family that no other source has cannot be told from that family's style.
        mixed = (source.T @ family).sum(axis=1) > 1
        source &= mixed | source[np.isin(self.kin, self.kin[source @ mixed])].any(axis=0)
        design = np.hstack([model, family, source]).astype(np.float64)
        weighted = design.T * (self.counts / (self.counts + 20))
        penalties = np.repeat([0.3, 1.0, 0.02], [model.shape[1], family.shape[1], source.shape[1]])
        solution = linalg.solve(weighted @ design + np.diag(penalties), weighted, assume_a="pos")
        split = -source.shape[1]
        of_model, of_source = design[:, :split] @ solution[:split], design[:, split:] @ solution[split:]
        return of_model.astype(np.float32) @ means, of_source.astype(np.float32) @ means


@dataclass(frozen=True, eq=False)
class Frame:
    """A style space: `features @ Fit.weights @ basis - origin` is a reply's place in it."""

    basis: Floats
    origin: Floats
    centroids: Centroids


@dataclass(frozen=True, eq=False)
class Fit:
    """The cells' means after whitening, from which a space is made by kernel PCA."""

    cells: _Cells
    weights: Floats
    """(features, cells and spare axes): gives their inner products with a reply, after whitening."""
    offset: Floats
    kernel: Floats

    def frame(self, without: Sequence[int] | Indices = ()) -> Frame:
        """The space that the cells span, leaving out the models numbered in `without`."""
        kept = ~np.isin(self.cells.models, without)
        cells, rows = self.cells[kept], np.append(kept, np.ones(len(self.kernel) - len(kept), np.bool_))
        # Scaled by its size, every cell is about as noisy, so the leading axes are those that carry signal.
        sizes = np.append(cells.counts, np.ones(rows.sum() - kept.sum())) ** 0.5
        values, vectors = linalg.eigh(self.kernel[np.ix_(rows, rows)] * np.outer(sizes, sizes), driver="evd")
        top = np.flatnonzero(values > 1e-7 * values[-1])[::-1][:_DIMENSIONS]
        basis = np.zeros((len(rows), len(top)), np.float32)
        basis[rows] = sizes[:, None] * vectors[:, top] / np.sqrt(values[top])
        # A cell's own noise lengthens it along every axis; fresh replies fall short by that much.
        signal = np.clip(1 - np.quantile(values, 0.15) / values[top], 0.3, 1).astype(np.float32)
        places = self.kernel[np.flatnonzero(kept)] @ basis * signal
        middle = places.mean(axis=0)
        places -= middle
        models, first, owners = np.unique(cells.models, return_index=True, return_inverse=True)
        centres, counts = cells.effects(places)[0][first], cells.counts.astype(np.float64)
        centroids = Centroids(models, cells.kin[first], centres, places, owners, cells.sources, counts)
        return Frame(basis, self.offset @ basis + middle, centroids)


@dataclass(frozen=True, eq=False)
class Augmentation:
    """How the features of some replies change when an app alters its text in one way."""

    rows: Indices
    changes: sparse.csr_array
    weight: float

    def noise(self, cells: Indices, held_out: Mask) -> Floats:
        """The mean change in each cell, scaled so that the rows' scatter is a part of the covariance."""
        kept = np.flatnonzero(~held_out[self.rows])
        means = _group_means(self.changes[kept], cells[self.rows[kept]])
        scaled: Floats = means * (self.weight / max(len(means), 100)) ** 0.5
        return scaled


class Discriminant:
    """The statistics of one corpus, from which any part of it can be fitted."""

    def __init__(
        self,
        corpus: Corpus,
        features: sparse.csr_array,
        augmentations: Sequence[Augmentation],
        blocks: NDArray[np.uint8],
        seed: int,
    ) -> None:
        self._corpus, self._features, self._augmentations = corpus, features, augmentations
        edges = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1))
        self._blocks = [slice(start, stop) for start, stop in pairwise(edges)]
        self._means = _group_means(features, corpus.cells)
        random = np.random.default_rng(seed)
        sizes = np.bincount(corpus.sources)
        self._sampled = random.random(features.shape[0]) * sizes[corpus.sources] * len(sizes) < _SCATTER_ROWS
        self._scatter = [self._scatter_of(self._sampled, block) for block in self._blocks]

    def _scatter_of(self, chosen: Mask, block: slice) -> Floats:
        """The lower triangle of the chosen replies' scatter about their cells' means."""
        total: Floats = np.zeros((block.stop - block.start,) * 2, np.float32, order="F")
        for rows in np.array_split(np.flatnonzero(chosen), chosen.sum() // 2000 + 1):
            if len(rows):
                noise = (
                    self._features[rows][:, block].toarray() - self._means[self._corpus.cells[rows], block]
                )
                total = linalg.blas.ssyrk(1, noise.T, 1, total, lower=True, overwrite_c=True)
        return total

    def fit(self, held_out: Mask) -> Fit:
        """Fit on all replies but those held out."""
        corpus, rows = self._corpus, np.flatnonzero(~held_out)
        _, first, counts = np.unique(corpus.cells[rows], return_index=True, return_counts=True)
        models, features = corpus.models[rows[first]], self._features[rows]
        cells = _Cells(models, corpus.sources[rows[first]], corpus.kin[models], counts)
        means = _group_means(features, corpus.cells[rows])
        middle = means.mean(axis=0)
        means -= middle
        altered = (augmentation.noise(corpus.cells, held_out) for augmentation in self._augmentations)
        of_model, of_source = cells.effects(means)
        drift = (means - of_model - of_source)[np.bincount(models)[models] > 1]
        shifts = of_source[np.unique(cells.sources, return_index=True)[1]]
        nuisance = np.vstack([drift * (_CELL_NOISE / max(len(drift), 100)) ** 0.5, shifts, *altered])

        targets = np.vstack([means, _spare_axes(features, _MIN_DIMENSIONS - len(means))])
        weights = np.empty(targets.T.shape, np.float32)
        share = 1 / max(int(np.count_nonzero(self._sampled & ~held_out)), 1)
        for block, scatter in zip(self._blocks, self._scatter, strict=True):
            noise = self._scatter_of(self._sampled & held_out, block)
            np.subtract(scatter, noise, out=noise)
            noise = linalg.blas.ssyrk(1, nuisance[:, block].T, share, noise, lower=True, overwrite_c=True)
            # With fewer replies than features, most of the estimated covariance is chance.
            noise[np.diag_indices(len(noise))] += _RIDGE / len(noise) + share / 2
            factor = linalg.cho_factor(noise, lower=True, overwrite_a=True, check_finite=False)
            weights[block] = linalg.cho_solve(factor, targets[:, block].T, check_finite=False)
        weights /= len(self._blocks)
        return Fit(cells, weights, middle @ weights, targets @ weights)

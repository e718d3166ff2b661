"""Fits the projection: a linear discriminant between the models of one source, over many sources."""

from collections import defaultdict

import numpy as np
from scipy import linalg

from tellsign.scanning.style.kernels import Projection, select

NGRAMS, AXES = 4096, 96
_SHRINKAGE = 0.5


def cells_of(replies):
    """The rows of each model in each source."""
    cells = defaultdict(lambda: defaultdict(list))
    for row, reply in enumerate(replies):
        cells[reply.source][reply.model].append(row)
    return cells


def choose_ngrams(counts, cells):
    """Those whose share of replies differs most between models, in most sources."""
    found, scores = [], []
    for own in cells.values():
        ngrams, totals = np.unique(counts[np.concatenate(list(own.values()))].indices, return_counts=True)
        ngrams = ngrams[totals >= 0.005 * sum(map(len, own.values()))]
        sizes = np.array([len(rows) for rows in own.values()])[:, None]
        shares = np.stack([(select(counts[rows], ngrams) > 0).mean(axis=0) for rows in own.values()])
        spread = shares.var(axis=0, ddof=1) - (shares * (1 - shares) / sizes).mean(axis=0)
        found.append(ngrams)
        scores.append(np.sqrt(spread.clip(0) / (shares.mean(axis=0) + 0.02)))
    ngrams, places = np.unique(np.concatenate(found), return_inverse=True)
    return np.sort(ngrams[np.argsort(-np.bincount(places, np.concatenate(scores)))[:NGRAMS]])


def fit_projection(counts, cells):
    ngrams = choose_ngrams(counts, cells)
    noise, signal, centres = np.zeros((len(ngrams), len(ngrams)), np.float32), [], []
    for own in cells.values():
        blocks = [select(counts[rows], ngrams).toarray() for rows in own.values()]
        means = np.stack([block.mean(axis=0) for block in blocks])
        scatter = np.concatenate([block - mean for block, mean in zip(blocks, means, strict=True)])
        noise += scatter.T @ scatter / (len(scatter) * len(cells))
        signal.append((means - means.mean(axis=0)) / len(means) ** 0.5)
        centres.append(means.mean(axis=0))
    centres = np.stack(centres) - np.mean(centres, axis=0)
    noise += centres.T @ centres / len(centres)  # What sets one app apart from another is noise too.
    variances = noise.diagonal().copy()
    noise[np.diag_indices_from(noise)] += _SHRINKAGE * (variances + variances.mean())
    root = linalg.cholesky(noise, lower=True)
    whitened = linalg.solve_triangular(root, np.concatenate(signal).T, lower=True)
    strengths, blends = linalg.eigh(whitened.T @ whitened)
    axes = whitened @ blends[:, -AXES:] / strengths[-AXES:] ** 0.25
    return Projection(ngrams, linalg.solve_triangular(root.T, axes[:, ::-1]).astype(np.float32))

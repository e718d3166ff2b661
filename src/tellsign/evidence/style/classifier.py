"""An open-set nearest-centroid classifier for bags of style vectors, with calibrated probabilities.

`Centroids` holds where the known models lie, and `Calibration` turns a bag's similarity to each into
probabilities. `Profiles` is a further test for models that were learnt from one app.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from tellsign.base.arrays import Floats, Indices, Mask, Reals
from tellsign.evidence.hypotheses import HYPOTHESES, RELATIVE, SAME, STRANGER
from tellsign.evidence.style.embedding import Embedding

MEASURES = (
    "constant",
    "angle",
    "cell angle",
    "excess gap",
    "sources",
    "share of centre",
    "gap",
    "centre length",
    "length",
    "misfit",
    "relatives",
)
"""Stored calibrations hold their weights in this order."""
ENROLLED = -1
"""The source of an enrolled model's cell."""
MANY_MODELS = 12
_MANY_FAMILIES = 6


def is_varied(kin: Indices) -> bool:
    """Whether centres of these families are enough to stand for the models at large."""
    return len(kin) >= MANY_MODELS and len(np.unique(kin)) >= _MANY_FAMILIES


def unit(vectors: Floats) -> Floats:
    """Rows of length 1. A row of zeros stays so."""
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-6))
    return scaled


@dataclass(frozen=True, eq=False)
class Centroids:
    """A model's centre is its style with the sources' effects removed. A cell is a model in one source."""

    models: Indices
    """The reference's number for each centre, in rising order."""
    kin: Indices
    """Equal for the centres of one family."""
    centres: Floats
    cells: Floats
    owners: Indices
    """The centre of each cell, in rising order."""
    sources: Indices
    """The source of each cell."""
    counts: Reals
    """The replies of each cell."""

    @cached_property
    def _first_cells(self) -> Indices:
        return np.searchsorted(self.owners, np.arange(len(self.models)))

    @cached_property
    def directions(self) -> Floats:
        """The centres at length 1."""
        return unit(self.centres)

    @cached_property
    def enrolled(self) -> Mask:
        """For each centre."""
        found: Mask = self.sources[self._first_cells] == ENROLLED
        return found

    def gaps(self, means: Floats, centres: Indices) -> Floats:
        """The squared distance from each mean to the nearest cell of its centre."""
        squares = (
            (means**2).sum(axis=1, keepdims=True) - 2 * means @ self.cells.T + (self.cells**2).sum(axis=1)
        )
        found: Floats = np.where(self.owners == centres[:, None], squares, np.inf).min(axis=1)
        return found

    def compare(self, means: Floats, length: Floats, noise: Floats) -> Floats:
        """(bags, centres, measures). `noise` is the part of each mean's squared `length` that is chance.

        Angles carry over to a new domain better than distances do, since a style shows more or less strongly
        there. Distances to the cells tell close versions apart in a familiar one.
        """
        along, products = means @ self.directions.T, means @ self.cells.T
        squares = (self.cells**2).sum(axis=1) + np.float32(1e-12)
        along_cell = np.maximum.reduceat(products * squares**-0.5, self._first_cells, axis=1)
        gaps = np.minimum.reduceat(length**2 - 2 * products + squares, self._first_cells, axis=1).clip(0)
        reach = np.linalg.norm(self.centres, axis=1) + 1e-6
        # Fitted centres lie beyond their fresh replies. An enrolled one must not gain by being overshot.
        most = np.where(self.enrolled, 0.9, np.inf)
        measures = {
            "constant": np.ones_like(length),
            "angle": along / length,
            "cell angle": along_cell / length,
            "excess gap": np.arcsinh((gaps - gaps.min(axis=1, keepdims=True)) / 4),
            "sources": np.log(np.bincount(self.owners, 1 / (1 + 20 / self.counts))),
            "share of centre": np.arcsinh(np.minimum(along / reach, most)),
            "gap": np.log(gaps / noise + 0.1),
            "centre length": np.log(reach + 0.1),
            "length": np.log(length + 0.1),
            "misfit": np.log((length**2 - along**2).clip(0) / noise + 0.1),
            "relatives": np.log(np.bincount(self.kin)[self.kin]),
        }
        found = np.empty((len(MEASURES), *along.shape), np.float32)
        for place, name in enumerate(MEASURES):
            found[place] = measures[name]
        return np.moveaxis(found, 0, -1)


FAMILIAR = HYPOTHESES
"""The place of the second set of weights for SAME."""
LEAST_FOR_VERSION = 0.7
_BEYOND_REACH = 0.2
"""The share of their probability that known models keep for a text that is far from all of them."""


@dataclass(frozen=True, eq=False)
class Bags:
    """One row for each set of replies that are judged together."""

    means: Floats
    sizes: Reals
    spreads: Reals
    """The variance of the replies about their mean, summed over the dimensions."""

    @classmethod
    def of(cls, bags: Sequence[Floats]) -> "Bags":
        """From the vectors of each bag's replies, of which there is at least one."""
        sizes = np.array([len(bag) for bag in bags], np.float64)
        means = np.array([bag.sum(axis=0) for bag in bags]) / sizes[:, None].astype(np.float32)
        squares = np.array([np.vdot(gaps, gaps) for gaps in map(np.subtract, bags, means)])
        return cls(means, sizes, squares / np.maximum(sizes - 1, 1))


def predictors(centroids: Centroids, bags: Bags, limits: Floats) -> Floats:
    """(bags, centres, predictors): each measure of likeness, alone and scaled by the bag's noise."""
    least_spread, most = limits[:2].tolist()
    # Replies that vary less than independent ones do are worth fewer (Kish's design effect).
    alike = np.clip(1 - bags.spreads / least_spread, 0, 1)
    worth = np.minimum(bags.sizes / (1 + (bags.sizes - 1) * alike), most)
    # A larger bag than any that was tried is given the noise of the largest.
    squares = (bags.means**2).sum(axis=1) + bags.spreads * np.maximum(1 / most - 1 / bags.sizes, 0) + 1e-6
    noise = np.where(
        bags.sizes > 1, np.maximum(bags.spreads, least_spread) / np.minimum(bags.sizes, most), squares
    )
    measures = centroids.compare(
        bags.means, *(column.astype(np.float32)[:, None] for column in (squares**0.5, noise))
    )
    return np.concatenate([measures, measures * worth.astype(np.float32)[:, None, None] ** -0.5], axis=-1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A conditional logit from similarities to probabilities, fitted on left-out data.

    Each known model stands for three hypotheses: the writer is that model, a relative that the reference
    lacks, or a stranger that happens to resemble it. The first has two sets of weights, for replies from a
    new domain and from a familiar one.
    """

    weights: Floats
    """(predictors, hypotheses)."""
    limits: Floats
    """The least spread of independent replies, the largest bag tried, the two thresholds, and the reach."""
    floors: Reals
    """By the centres' kin, the probability below which a family is ruled out. Empty if none can be."""

    @property
    def threshold(self) -> float:
        """The probability from which a family is named."""
        return round(float(self.limits[2]), 3)

    @property
    def threshold_among_candidates(self) -> float:
        """The lower one that holds where the caller has listed the candidates."""
        return round(float(self.limits[3]), 3)

    def probabilities(self, centroids: Centroids, bags: Bags) -> Reals:
        """(bags, centres, hypotheses), summing to 1 for each bag."""
        logits = predictors(centroids, bags, self.limits) @ self.weights
        probabilities: Reals = special.softmax(logits.astype(np.float64), axis=(1, 2))
        probabilities[..., SAME] += probabilities[..., FAMILIAR]
        probabilities = probabilities[..., :FAMILIAR]
        # Angles say which way a text lies, however far off it is. Few trials lay beyond the reach.
        far = self.remoteness(centroids, bags, probabilities) > self.limits[4]
        probabilities[far, :, STRANGER] += (1 - _BEYOND_REACH) * probabilities[far, :, :STRANGER].sum(axis=2)
        probabilities[far, :, :STRANGER] *= _BEYOND_REACH
        return probabilities

    def remoteness(self, centroids: Centroids, bags: Bags, probabilities: Reals) -> Reals:
        """How far each bag lies from its likeliest model, less what chance accounts for."""
        gaps = centroids.gaps(bags.means, probabilities[..., SAME].argmax(axis=1))
        found: Reals = gaps - np.maximum(bags.spreads, self.limits[0]) / bags.sizes
        return found


def by_family(probabilities: Reals, kin: Indices, count: int) -> Reals:
    """(bags, families), given the family of each centre."""
    named: Reals = probabilities[..., SAME] + probabilities[..., RELATIVE]
    totals: Reals = named @ (kin[:, None] == np.arange(count))
    return totals


FEWEST_REPLIES = 5
_MARGIN = 0.15
"""The share of the means' own noise that counts against a match, so that few replies seldom make one."""


@dataclass(frozen=True, eq=False)
class Profiles:
    """One for each sample of a model's replies, to test whether a bag is as good as a further sample.

    A model that was learnt from one app is nearest to everything that the app writes, whoever is behind it.
    So it is named only after a test of equivalence: the gap between the two means must be shown to be small.
    """

    models: Indices
    means: Floats
    sizes: Reals
    spreads: Reals
    """As in `Bags`. Where it is 0, that of the bag in question stands in."""

    @classmethod
    def none(cls, dimensions: int) -> "Profiles":
        """An empty set, which nothing matches."""
        return cls(np.empty(0, np.intp), np.empty((0, dimensions), np.float32), np.empty(0), np.empty(0))

    def including(self, model: int, vectors: Floats) -> "Profiles":
        """With one more profile, of these replies by `model`."""
        sample = Bags.of([vectors])
        return Profiles(
            np.append(self.models, model),
            np.vstack([self.means.reshape(-1, vectors.shape[1]), sample.means]),
            np.append(self.sizes, sample.sizes),
            np.append(self.spreads, sample.spreads),
        )

    def matched(self, bag: Bags) -> Indices:
        """The models that one bag matches."""
        if bag.sizes[0] < FEWEST_REPLIES or not len(self.models):
            return self.models[:0]
        spreads = np.where(self.spreads > 0, self.spreads, bag.spreads)
        noise = bag.spreads / bag.sizes + spreads / self.sizes
        gaps = ((self.means - bag.means) ** 2).sum(axis=1) - noise
        strengths = (self.means**2).sum(axis=1) - spreads / self.sizes
        found: Indices = self.models[
            gaps + _MARGIN * noise < spreads * _tolerance(strengths / (spreads + 1e-9))
        ]
        return found


def _tolerance(strength: Reals) -> Reals:
    """The squared gap below which two versions of a family seldom lie in one app.

    It grows with `strength`, the squared distance of a profile from the average model: where an app hides
    style, all models write alike. Both are in variances of a reply. The curve was set on left-out sources.
    """
    found: Reals = np.minimum(strength * (0.04 + 0.08 * strength), 0.3)
    return found


@dataclass(frozen=True, eq=False)
class Space(Embedding):
    """All that a reference knows about the styles of one language."""

    centroids: Centroids
    calibration: Calibration
    profiles: Profiles
    """Of enrolled models, and of all where the calibration cannot be trusted in other apps."""
    borrowed: Embedding | None = None
    """Where the profiles lie, if not in this space."""

    @property
    def dimensions(self) -> int:
        """The length of a style vector."""
        return len(self.projection.origin)

    def for_profiles(self, vectors: Floats, borrowed: Floats) -> Floats:
        """Of some replies' vectors in this space and the borrowed one, those to compare with profiles."""
        return borrowed[:, : len(self.borrowed.projection.origin)] if self.borrowed else vectors

    def probabilities(self, bags: Bags, models: int) -> Reals:
        """(bags, all `models` of the reference, hypotheses). A model that this space lacks gets nothing."""
        probabilities = np.zeros((len(bags.sizes), models, HYPOTHESES))
        probabilities[:, self.centroids.models] = self.calibration.probabilities(self.centroids, bags)
        return probabilities


_BAG = 10
_TRIES = 20
SELDOM = 0.2
"""A model that its own replies match less often than this gets a warning."""


def can_profile(space: Space) -> bool:
    """A few models span too little to show how a text differs from them all."""
    return space.borrowed is not None or int((~space.centroids.enrolled).sum()) >= MANY_MODELS


def own_matches(vectors: Floats) -> float:
    """The share of bags of ten replies that match the profile of the rest."""
    if len(vectors) < 2 * _BAG:
        return 0.0
    random, none = np.random.default_rng(0), Profiles.none(vectors.shape[1])
    splits = (np.split(random.permutation(vectors), [_BAG]) for _ in range(_TRIES))
    return sum(len(none.including(0, rest).matched(Bags.of([bag]))) for bag, rest in splits) / _TRIES

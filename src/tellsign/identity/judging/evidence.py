"""Evidence gathered from any number of replies, in constant space."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tellsign.arrays import Floats, Reals
from tellsign.identity.judging.candidates import choose_models, wanted_models
from tellsign.identity.judging.measurement import Measurement
from tellsign.identity.judging.result import Identification
from tellsign.identity.judging.verdicts import decide, unread
from tellsign.identity.reference.reference import Reference
from tellsign.identity.style.calibration import Bags
from tellsign.identity.style.readings import Readings, columns

_REMEMBERED = 512
"""Repeats are looked for among this many first replies: a reply that recurs often is almost surely there."""
_LEAST_READABLE = 0.4


@dataclass(frozen=True)
class _Moments:
    count: int = 0
    squares: float = 0.0
    total: Reals = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def of(cls, vectors: Floats) -> "_Moments":
        precise = vectors.astype(np.float64)
        return cls(len(vectors), float((precise**2).sum()), precise.sum(axis=0))

    def __add__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.count + other.count, self.squares + other.squares, self.total + other.total)

    def bag(self) -> Bags:
        mean = self.total / self.count
        spread = max(self.squares - self.count * float(mean @ mean), 0) / max(self.count - 1, 1)
        return Bags(mean[None].astype(np.float32), np.array([self.count], np.float64), np.array([spread]))


@dataclass(frozen=True)
class _Sums:
    words: int = 0
    style: _Moments = _Moments()
    gauged: _Moments = _Moments()
    """In the space where profiles are compared."""

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.words + other.words, self.style + other.style, self.gauged + other.gauged)


class Evidence:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.replies = 0
        self._seen = np.empty(0, np.uint64)
        self._foreign_words = 0
        self._sums: dict[tuple[int, bool], _Sums] = {}
        """By language, and by whether the replies were usable."""

    def add(self, readings: Readings) -> None:
        self.replies += len(readings)
        first = np.sort(np.unique(readings.digests, return_index=True)[1])
        fresh = readings[first[~np.isin(readings.digests[first], self._seen)]]
        self._seen = np.append(self._seen, fresh.digests[: _REMEMBERED - len(self._seen)])
        self._foreign_words += int(fresh.words[fresh.foreign].sum())
        fresh, places = fresh[~fresh.foreign & (fresh.words > 0)], columns(self.reference.spaces)
        for language, usable in set(zip(fresh.languages.tolist(), fresh.usable.tolist(), strict=True)):
            own = fresh[(fresh.languages == language) & (fresh.usable == usable)]
            vectors = own.vectors[:, places[language]]
            gauged = self.reference.spaces[language].gauge(vectors, own.gauged)
            sums = _Sums(int(own.words.sum()), _Moments.of(vectors), _Moments.of(gauged))
            self._sums[language, usable] = self._sums.get((language, usable), _Sums()) + sums

    def merge(self, other: "Evidence") -> None:
        """Take in evidence from other replies. A reply that both hold counts twice."""
        self.replies += other.replies
        self._seen = np.append(self._seen, np.setdiff1d(other._seen, self._seen))[:_REMEMBERED]
        self._foreign_words += other._foreign_words
        for key, sums in other._sums.items():
            self._sums[key] = self._sums.get(key, _Sums()) + sums

    def measure(self) -> Measurement | None:
        """What the language with most usable text shows, or None if there is nothing to rank."""
        if not self._sums:
            return None
        language, usable = max(sorted(self._sums), key=lambda key: (key[1], self._sums[key].words))
        sums, space = self._sums[language, usable], self.reference.spaces[language]
        words = self._foreign_words + sum(part.words for part in self._sums.values())
        readable = sum(part.words for (_, usable), part in self._sums.items() if usable)
        short = sum(part.style.count for (_, usable), part in self._sums.items() if not usable)
        return Measurement(
            probabilities=space.probabilities(sums.style.bag(), len(self.reference.models))[0],
            matched=space.profiles.matched(sums.gauged.bag()),
            language=language,
            replies=self.replies,
            distinct=sums.style.count * usable,
            words=sums.words * usable,
            foreign=readable < _LEAST_READABLE * words and words - readable > 8 * short,
        )

    def result(self, candidates: Iterable[str] | str | None = None) -> Identification:
        """The verdict so far. `candidates` names the models or families that are expected."""
        chosen = choose_models(self.reference, wanted_models(self.reference, candidates))
        measured = self.measure()
        if measured is None:
            return unread(self.reference, self.replies, is_foreign=self._foreign_words > 0)
        return decide(self.reference, measured, chosen)

"""Stylometric features of an app's replies: their n-grams, and a learnt projection of those.

The n-grams are fewer than those of `evidence.style`: words without marks, pairs, and short runs of layout.
The shipped weights hold their hashes, so a change here needs them to be fitted again.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.arrays import Floats, Indices
from tellsign.evidence.style.ngrams import sublinear_tf
from tellsign.text.words import UNSPACED

_CHARACTERS = 2000
WORD, PAIR, LAYOUT = range(3)
BITS = 24
"""Each kind of n-gram has columns of its own: a column's kind is its number shifted by this much."""

_BATCH = 400
_START, _END = "\x02", "\x03"
_BY_CHARACTER = f"{UNSPACED}\uac00-\ud7af"
"""Each character counts as a word in scripts without spaces, and in Korean, which glues endings on."""
_TOKEN = re.compile(rf"[^\W\d_{_BY_CHARACTER}]+|[\u0900-\u0dff]+|\d+|\n+| {{2,}}|\*+|#+|-+|\.+|`+|\S")
_MIX = np.uint64(0x9E3779B97F4A7C15)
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
    """(texts, n-grams): how often each text has each."""
    batches = [_count(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
    return batches[0] if len(batches) == 1 else sparse.vstack(batches, format="csr")


def _count(texts: Sequence[str]) -> sparse.csr_array:
    split = [
        [_START, *_TOKEN.findall(text[:_CHARACTERS]), *_END * (len(text) <= _CHARACTERS)] for text in texts
    ]
    numbers: dict[str, int] = {}
    tokens = np.array([numbers.setdefault(token, len(numbers)) for own in split for token in own], np.intp)
    rows = np.repeat(np.arange(len(texts)), [len(own) for own in split])
    is_word = np.array([token[0].isalpha() for token in numbers], np.bool_)[tokens]
    hashes = _hashes(["0" if token.isdecimal() else token for token in numbers])[tokens]
    shapes = np.where(is_word, np.array([token[0].isupper() for token in numbers], np.uint64)[tokens], hashes)
    outline = ~(is_word & np.roll(is_word, 1))  # A run of words stands for one, of the case of its first.
    found = [
        _ngrams(WORD, hashes[is_word], rows[is_word], 1),
        _ngrams(PAIR, hashes, rows, 2),
        *(_ngrams(LAYOUT, shapes[outline], rows[outline], length) for length in (1, 2, 3, 4)),
    ]
    keys, counts = np.unique(np.concatenate(found), return_counts=True)
    starts = np.searchsorted(keys >> 32, np.arange(len(texts) + 1))
    columns = (keys & 0xFFFFFFFF).astype(np.int32)
    return sparse.csr_array((counts.astype(np.float32), columns, starts), shape=(len(texts), 3 << BITS))


def _hashes(tokens: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([zlib.crc32(token.encode(errors="replace")) for token in tokens], np.uint64)


def _ngrams(kind: int, symbols: NDArray[np.uint64], rows: Indices, length: int) -> NDArray[np.int64]:
    """The row and the column, in one number, of each n-gram of `length` symbols within a text."""
    count = max(len(symbols) - length + 1, 0)
    mixed = np.full(count, length, np.uint64)
    for offset in range(length):
        mixed = ((mixed ^ (mixed >> np.uint64(29))) + symbols[offset : offset + count]) * _MIX
    columns = (mixed >> np.uint64(64 - BITS)).astype(np.int64) | kind << BITS
    keys = rows[:count].astype(np.int64) << 32 | columns
    return np.asarray(keys[rows[:count] == rows[length - 1 : length - 1 + count]])


def select(counts: sparse.csr_array, columns: NDArray[np.int32]) -> sparse.csr_array:
    """The sublinear frequencies of these n-grams alone, which must be in rising order."""
    kept = np.flatnonzero(np.isin(counts.indices & _SIEVE, columns & _SIEVE, kind="table"))
    places = np.searchsorted(columns, counts.indices[kept]).clip(max=len(columns) - 1)
    is_found = columns[places] == counts.indices[kept]
    kept, places = kept[is_found], places[is_found]
    selected = (counts.data[kept], places, np.searchsorted(kept, counts.indptr))
    return sublinear_tf(sparse.csr_array(selected, shape=(counts.shape[0], len(columns))))


def unit(rows: Floats) -> Floats:
    """The rows at length 1. A row of zeros stays so."""
    scaled: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return scaled


def directions(rows: Floats) -> Floats:
    """Where each row lies from the mean. Dropping how far keeps an odd reply from outweighing the rest."""
    found = unit(rows - rows.mean(axis=0))
    centred: Floats = found - found.mean(axis=0)
    return centred

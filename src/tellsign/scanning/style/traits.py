"""The words, pairs and layouts of texts in any language, known only by their hashes.

The shipped weights hold these hashes, so a change here needs them to be fitted again.
"""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.arrays import Indices

CHARACTERS = 2000
WORDS, PAIRS, LAYOUTS = range(3)
BITS = 24
"""Each kind of trait has columns of its own: a column's kind is its number shifted by this much."""

_BATCH = 400
_START, _END = "\x02", "\x03"
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
"""Scripts that put no spaces between words, or glue endings to them. Each character counts as a word."""
_TOKEN = re.compile(rf"[^\W\d_{_UNSPACED}]+|[\u0900-\u0dff]+|\d+|\n+| {{2,}}|\*+|#+|-+|\.+|`+|\S")
_MIX = np.uint64(0x9E3779B97F4A7C15)


def count_traits(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, traits): how often each text has each."""
    batches = [_count(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
    return batches[0] if len(batches) == 1 else sparse.vstack(batches, format="csr")


def _count(texts: Sequence[str]) -> sparse.csr_array:
    split = [
        [_START, *_TOKEN.findall(text[:CHARACTERS]), *_END * (len(text) <= CHARACTERS)] for text in texts
    ]
    numbers: dict[str, int] = {}
    tokens = np.array([numbers.setdefault(token, len(numbers)) for own in split for token in own], np.intp)
    rows = np.repeat(np.arange(len(texts)), [len(own) for own in split])
    is_word = np.array([token[0].isalpha() for token in numbers], np.bool_)[tokens]
    hashes = _hashes(["0" if token.isdecimal() else token for token in numbers])[tokens]
    shapes = np.where(is_word, np.array([token[0].isupper() for token in numbers], np.uint64)[tokens], hashes)
    outline = ~(is_word & np.roll(is_word, 1))  # A run of words stands for one, of the case of its first.
    found = [
        _runs(WORDS, hashes[is_word], rows[is_word], 1),
        _runs(PAIRS, hashes, rows, 2),
        *(_runs(LAYOUTS, shapes[outline], rows[outline], length) for length in (1, 2, 3, 4)),
    ]
    keys, counts = np.unique(np.concatenate(found), return_counts=True)
    starts = np.searchsorted(keys >> 32, np.arange(len(texts) + 1))
    columns = (keys & 0xFFFFFFFF).astype(np.int32)
    return sparse.csr_array((counts.astype(np.float32), columns, starts), shape=(len(texts), 3 << BITS))


def _hashes(tokens: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([zlib.crc32(token.encode(errors="replace")) for token in tokens], np.uint64)


def _runs(kind: int, symbols: NDArray[np.uint64], rows: Indices, length: int) -> NDArray[np.int64]:
    """The row and the column, in one number, of each run of `length` symbols within a text."""
    count = max(len(symbols) - length + 1, 0)
    mixed = np.full(count, length, np.uint64)
    for offset in range(length):
        mixed = ((mixed ^ (mixed >> np.uint64(29))) + symbols[offset : offset + count]) * _MIX
    columns = (mixed >> np.uint64(64 - BITS)).astype(np.int64) | kind << BITS
    keys = rows[:count].astype(np.int64) << 32 | columns
    return np.asarray(keys[rows[:count] == rows[length - 1 : length - 1 + count]])

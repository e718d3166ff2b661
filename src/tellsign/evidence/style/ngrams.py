"""The n-gram vectoriser: features of a whole batch of texts at once, known only by their hashes.

`count_ngrams` and `count_character_ngrams` give sparse counts, and `sublinear_tf` weighs them. `tokenize` and
`occurrences` are the steps below, for a fixed vocabulary. References and shipped weights store the hashes, so
no hash may change without a new format version.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.base.arrays import Hashes, Indices, Mask, Reals
from tellsign.text.words import UNSPACED, mix, ngram_hashes

BATCH = 128
"""Texts to tokenize at once, so that the arrays stay in the processor's cache."""
BITS = 24
"""A column of `count_ngrams`, shifted right by this much, is its block."""

SPACE, NEWLINE, MARK, START, DIGIT, LOWER, UPPER, SYLLABLE = range(8)
WORD, PHRASE, LAYOUT = range(3)
BLOCKS = ("word", "phrase", "layout")
"""Single tokens; token 2- and 3-grams; n-grams of punctuation and of the shapes of lines."""
_CHARACTER_BITS = 18
_SIZE_CLASSES = np.array([(size * size).bit_length() for size in range(1, 1025)], np.uint32)
_BASE = 0x01000193
_PLANE = 0x20000
_MARKDOWN = [ord(mark) for mark in "*#-.`"]


@dataclass(frozen=True)
class Tokens:
    """Words, numbers, marks and runs of white space. Each text opens with a START token."""

    hashes: Hashes
    kinds: NDArray[np.uint8]
    rows: Indices
    """The text that each token is from."""
    starts: Indices
    ends: Indices
    """Offsets into `text`."""
    text: str
    openings: Indices
    """The START token of each text."""

    @property
    def count(self) -> int:
        """The number of texts, not of tokens."""
        return len(self.openings)

    def tally(self, chosen: Mask) -> Indices:
        """How many of the chosen tokens each text has."""
        return np.add.reduceat(chosen, self.openings, dtype=np.intp)


@dataclass(frozen=True)
class Occurrences:
    """Where some n-grams of one block occur: each spans the tokens from `first` to `last`."""

    block: int
    hashes: Hashes
    first: Indices
    last: Indices


def count_ngrams(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, 3 << BITS): how often each text, in any language, has each word, pair and run of layout.

    These are fewer and coarser than the `occurrences`, for comparing an app's replies with each other.
    """
    found = []
    for start in range(0, len(texts), BATCH):
        tokens = tokenize(texts[start : start + BATCH], split_unspaced=True, coarse=True)
        found.append(_counts(_coarse_occurrences(tokens), tokens.rows, BITS, len(BLOCKS)))
    return _stacked(found, len(BLOCKS) << BITS)


def count_character_ngrams(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, 1 << 18): how often each text has each character 2- to 4-gram. Its start is a character."""
    found = []
    for start in range(0, len(texts), BATCH):
        _, points = _joined(texts[start : start + BATCH])
        places = np.arange(len(points))
        ngrams = _grams(0, 11, mix(points, 1), places, places, range(2, 5))
        found.append(_counts(ngrams, np.cumsum(points == 0) - 1, _CHARACTER_BITS, 1))
    return _stacked(found, 1 << _CHARACTER_BITS)


def sublinear_tf(counts: sparse.csr_array) -> sparse.csr_array:
    """1 + log(count), in rows of unit length. An empty row stays empty."""
    values = 1 + np.log(counts.data)
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)


def character_kernel(texts: Sequence[str]) -> Reals:
    """(texts, texts): the cosine similarity of their character n-grams, from 0 to 1. Nothing is learnt."""
    vectors = sublinear_tf(count_character_ngrams(texts).astype(np.float64))
    return np.asarray((vectors @ vectors.T).toarray())


def _counts(ngrams: Iterator[Occurrences], rows: Indices, bits: int, blocks: int) -> sparse.csr_array:
    found = []
    for own in ngrams:
        first = rows[own.first]
        found.append((first << 32 | own.block << bits | own.hashes >> 32 - bits)[first == rows[own.last]])
    keys, counts = np.unique(np.concatenate(found), return_counts=True)
    texts = int(rows[-1]) + 1
    bounds = np.searchsorted(keys, np.arange(texts + 1) << 32).astype(np.int32)
    return sparse.csr_array(
        (counts.astype(np.float32), keys.astype(np.int32), bounds), (texts, blocks << bits)
    )


def _stacked(batches: Sequence[sparse.csr_array], width: int) -> sparse.csr_array:
    if not batches:
        return sparse.csr_array((0, width), dtype=np.float32)
    return sparse.vstack(batches, format="csr")


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category in ("Lu", "Lt"):
        return UPPER
    if category[0] in "LM" and character != "\ufe0f":
        # Scripts from CJK on put no spaces between words, or glue endings to them.
        return SYLLABLE if character >= "\u2e80" else LOWER
    return DIGIT if category == "Nd" else {" ": SPACE, "\n": NEWLINE, "\0": START}.get(character, MARK)


@cache
def _alphabet(split_unspaced: bool, coarse: bool) -> tuple[NDArray[np.uint8], Hashes]:
    """The kind and the hash of each code point. All digits hash alike."""
    kinds = np.full(_PLANE, MARK, np.uint8)
    kinds[:0x10000] = [_kind(chr(point)) for point in range(0x10000)]
    if split_unspaced:
        letters = re.findall(f"[{UNSPACED}]", "".join(map(chr, np.flatnonzero(kinds == LOWER).tolist())))
        kinds[list(map(ord, letters))] = SYLLABLE
    if coarse:
        kinds[[point for point in range(0x3001) if chr(point).isspace() and kinds[point] == MARK]] = SPACE
    points = np.arange(_PLANE, dtype=np.uint32)
    points[kinds == DIGIT] = ord("0")
    return kinds, mix(points, 1)


@cache
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    up, down = (np.full(1 << bits, base, np.uint32) for base in (_BASE, pow(_BASE, -1, 1 << 32)))
    return np.cumprod(up, dtype=np.uint32), np.cumprod(down, dtype=np.uint32)


def _joined(texts: Sequence[str]) -> tuple[str, NDArray[np.uint32]]:
    """The texts, each after a null character, as one string and as code points."""
    text = "".join("\0" + text.replace("\0", "") for text in texts)
    return text, np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def tokenize(texts: Sequence[str], *, split_unspaced: bool = False, coarse: bool = False) -> Tokens:
    """Cut one text or more into tokens. A Chinese, Japanese or Korean character is a token.

    With `split_unspaced`, so is one of any script without spaces. References store Thai by whole clauses.
    With `coarse`, all numbers are one token, and a mark is the same after a space as without one.
    """
    text, narrow = _joined(texts)
    points = narrow.astype(np.intp)
    kind_of, hash_of = _alphabet(split_unspaced, coarse)
    kinds = kind_of.take(points, mode="clip")
    runs = np.where(kinds == UPPER, np.uint8(LOWER), kinds)
    opens = (runs == MARK) | (runs == START) | (runs == SYLLABLE)
    opens[1:] |= runs[1:] != runs[:-1]
    repeats = np.flatnonzero((points[1:] == points[:-1]) & (runs[1:] == MARK)) + 1
    # "**" and "---" are one mark each.
    opens[repeats[np.isin(points[repeats], _MARKDOWN)] if coarse else repeats] = False
    starts = np.flatnonzero(opens)
    ends = np.append(starts[1:], len(points))
    kinds = kinds[starts]
    lone_space = (kinds == SPACE) & (ends - starts == 1)
    kept = np.flatnonzero(~lone_space)
    spaced = lone_space[kept - 1]
    starts, ends, kinds = starts[kept], ends[kept], kinds[kept]

    # A polynomial hash of every token from one running sum.
    up, down = _powers(len(points).bit_length())
    sums = np.zeros(len(points) + 1, np.uint32)
    np.cumsum(hash_of.take(points, mode="clip") * up[: len(points)], out=sums[1:])
    hashes = (sums[ends] - sums[starts]) * down[starts]
    hashes = hashes * (kinds != DIGIT) if coarse else hashes + (spaced & (kinds <= MARK))
    openings = np.flatnonzero(kinds == START)
    rows = np.repeat(np.arange(len(openings)), np.diff(openings, append=len(kinds)))
    return Tokens(mix(hashes, 2), kinds, rows, starts, ends, text, openings)


def _grams(
    block: int, salt: int, symbols: Hashes, first: Indices, last: Indices, orders: range
) -> Iterator[Occurrences]:
    found = ngram_hashes(symbols, salt, orders[-1])
    return (Occurrences(block, found[n - 1], first[: len(found[n - 1])], last[n - 1 :]) for n in orders)


def _size_class(counts: Indices) -> Hashes:
    return mix(_SIZE_CLASSES.take(counts, mode="clip"), 10)


def occurrences(tokens: Tokens) -> Iterator[Occurrences]:
    """Every n-gram in the batch, and a few spurious ones that run from one text into the next."""
    hashes, kinds = tokens.hashes, tokens.kinds
    everywhere = np.arange(len(hashes))
    yield Occurrences(WORD, hashes, everywhere, everywhere)
    yield from _grams(PHRASE, 3, hashes, everywhere, everywhere, range(2, 4))

    # The marks alone, with each run of words reduced to the case of its first letter, then to its length too.
    is_word = kinds >= LOWER
    shapes = np.where(is_word, mix(kinds.astype(np.uint32), 4), hashes)
    first = np.flatnonzero(~(is_word & np.roll(is_word, 1)))
    last = np.append(first[1:], len(hashes)) - 1
    marks = shapes[first]
    yield from _grams(LAYOUT, 5, marks, first, last, range(3, 6))
    yield from _grams(LAYOUT, 6, marks + _size_class(last - first), first, last, range(2, 4))

    # Each line reduced to how it starts and ends.
    first = np.flatnonzero((kinds == NEWLINE) | (kinds == START))
    last = np.append(first[1:], len(hashes)) - 1
    lines = mix(shapes[np.minimum(first + 1, last)] + shapes[first] * np.uint32(3), 7) + shapes[last]
    yield from _grams(LAYOUT, 8, lines, first, last, range(1, 4))
    yield Occurrences(LAYOUT, mix(lines + _size_class(last - first), 9), first, last)


def _coarse_occurrences(tokens: Tokens) -> Iterator[Occurrences]:
    hashes, is_word, everywhere = tokens.hashes, tokens.kinds >= LOWER, np.arange(len(tokens.hashes))
    yield Occurrences(WORD, hashes[is_word], everywhere[is_word], everywhere[is_word])
    yield from _grams(PHRASE, 3, hashes, everywhere, everywhere, range(2, 3))
    shapes = np.where(is_word, mix((tokens.kinds == UPPER).astype(np.uint32), 4), hashes)
    first = np.flatnonzero(~(is_word & np.roll(is_word, 1)))
    yield from _grams(LAYOUT, 5, shapes[first], first, first, range(1, 5))


def shingles(tokens: Tokens) -> tuple[Hashes, Indices]:
    """A quarter of the token 5-grams, chosen by hash (Broder, 1997), and how many of them each text has."""
    hashes = ngram_hashes(tokens.hashes, 12, 5)[-1]
    chosen = np.flatnonzero(hashes < 1 << 30)
    return hashes[chosen], np.bincount(tokens.rows[chosen], minlength=tokens.count)

"""From a reply to its style vector: TF-IDF over a fixed vocabulary of n-grams, then a linear map."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.base.arrays import Floats, Hashes, Indices, Mask, Reals
from tellsign.evidence.style.ngrams import BATCH, BLOCKS, LOWER, Tokens, occurrences, tokenize

MAX_CHARACTERS = 4000
"""Only the start of a reply is read, and its end is no feature: where it was cut says nothing."""

# A sentence that may be an introduction. The dot in "GPT-4.1" does not end it.
_STARTS = ("I am ", "I'm ", "I’m ", "I was ", "As ", "My name is ")
_OPENING = re.compile(f"(?:{'|'.join(_STARTS)})" r"((?:[^.!?\n]|\.(?=\w)){1,300}[.!?]?) *")
_IDENTITY = re.compile(
    r"^[*_]*[A-Z]\w|language model|\b(?:trained|developed|made|created|built) by [*_]*[A-Z]"
)


def _unless_introduction(sentence: re.Match[str]) -> str:
    leads = sentence.start() == 0 and sentence[0].startswith(("I am", "My name is"))
    return "" if leads or _IDENTITY.search(sentence[1]) else sentence[0]


def prepare(text: str) -> str:
    """The start of `text`, without what it says about who wrote it: a system prompt can dictate that."""
    text = text[: MAX_CHARACTERS + 1000].replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if any(map(text.__contains__, _STARTS)):  # Far quicker than the pattern, and most replies have none.
        text = _OPENING.sub(_unless_introduction, text.lstrip())
    return text.strip()[:MAX_CHARACTERS]


def is_language_code(name: str) -> bool:
    """Whether it has the form of an ISO 639-1 code."""
    return len(name) == 2 and name.islower()


_SLOT_BITS = 20
_COMMON_WORDS = 50
_SAMPLE = 1500
_SHORT_TEXT = 30.0
"""Added to a text's squared length before it is normalised, so that a few words weigh less than a page."""


def batches(texts: Sequence[str]) -> Iterator[Tokens]:
    """The tokens of the prepared texts, a batch at a time."""
    return (tokenize([*map(prepare, texts[start : start + BATCH])]) for start in range(0, len(texts), BATCH))


def _slots(hashes: Hashes) -> Hashes:
    return hashes >> np.uint32(32 - _SLOT_BITS)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The frequent n-grams of one language, with their inverse document frequencies as `scales`."""

    hashes: Hashes
    blocks: NDArray[np.uint8]
    """The block of each feature, in rising order."""
    scales: Floats
    common_words: Hashes
    """The commonest words, which tell the language from others."""
    common_share: Floats
    """Their usual share of a text's words (one number)."""

    @classmethod
    def choose(cls, sources: Sequence[Sequence[str]], size: int) -> "Vocabulary":
        """Up to `size` features a block. Those that occur in many sources win over one source's topics."""
        samples = [texts[:: len(texts) // _SAMPLE + 1] for texts in sources]
        found = [_document_frequencies(texts) for texts in samples]
        keys, inverse = np.unique(np.concatenate([keys for keys, _ in found]), return_inverse=True)
        shares = np.concatenate([shares for _, shares in found])
        ranked = np.argsort(-np.bincount(inverse, np.sqrt(np.minimum(shares, 0.1))), kind="stable")
        chosen = np.concatenate([ranked[keys[ranked] >> 32 == block][:size] for block in range(len(BLOCKS))])
        # The lookup table has room for one feature a slot.
        chosen = chosen[np.sort(np.unique(_slots(keys[chosen].astype(np.uint32)), return_index=True)[1])]
        frequency = np.bincount(inverse, shares)[chosen] / len(sources)

        sample = [*batches([text for texts in samples for text in texts[::4]])]
        words, counts = np.unique(
            np.concatenate([t.hashes[t.kinds >= LOWER] for t in sample]), return_counts=True
        )
        vocabulary = cls(
            hashes=keys[chosen].astype(np.uint32),
            blocks=(keys[chosen] >> 32).astype(np.uint8),
            scales=((frequency + 0.003) ** -0.4).astype(np.float32),
            common_words=words[np.argsort(-counts, kind="stable")[:_COMMON_WORDS]],
            common_share=np.ones(1, np.float32),
        )
        usual = np.median(np.concatenate([vocabulary.familiarity(tokens) for tokens in sample]))
        return replace(vocabulary, common_share=np.array([max(usual, 0.01)], np.float32))

    @cached_property
    def _table(self) -> NDArray[np.uint16]:
        table = np.zeros(1 << _SLOT_BITS, np.uint16)
        table[_slots(self.hashes)] = np.arange(len(self.hashes))
        return table

    @cached_property
    def _is_common(self) -> Mask:
        table = np.zeros(1 << 16, np.bool_)
        table[self.common_words >> 16] = True
        return table

    def find(self, hashes: Hashes) -> tuple[Indices, NDArray[np.uint16]]:
        """The positions of the known features among `hashes`, and their columns."""
        columns = self._table.take(_slots(hashes))
        positions = np.flatnonzero(self.hashes.take(columns) == hashes)
        return positions, columns.take(positions)

    def familiarity(self, tokens: Tokens) -> Floats:
        """About 1 for a text in this language, and near 0 for one in another."""
        is_word = tokens.kinds >= LOWER
        common = tokens.tally(is_word & self._is_common.take(tokens.hashes >> 16))
        shares: Floats = (common / np.maximum(tokens.tally(is_word), 1)).astype(np.float32)
        return shares / self.common_share

    def weigh(self, tokens: Tokens) -> sparse.csr_array:
        """(texts, features). Each block of a row has length 1 at most."""
        rows, found = tokens.rows.astype(np.int32) << 16, []
        for features in occurrences(tokens):
            positions, columns = self.find(features.hashes)
            found.append(rows.take(features.first.take(positions)) | columns)
        keys, counts = np.unique(np.concatenate(found), return_counts=True)
        indices = keys & 0xFFFF
        values = np.sqrt(counts, dtype=np.float32) * self.scales.take(indices)
        edges = np.searchsorted(self.blocks, range(len(BLOCKS))) | np.arange(tokens.count)[:, None] << 16
        bounds = np.append(np.searchsorted(keys, edges.ravel()), len(keys)).astype(np.int32)
        squares = np.diff(np.append(0, np.cumsum(values * values, dtype=np.float64))[bounds])
        values *= np.repeat((squares + _SHORT_TEXT).astype(np.float32) ** -0.5, np.diff(bounds))
        return sparse.csr_array((values, indices, bounds[:: len(BLOCKS)]), (tokens.count, len(self.hashes)))

    def weigh_all(self, texts: Sequence[str]) -> sparse.csr_array:
        """Like `weigh`, for one text or more that are not yet tokenized."""
        return sparse.vstack([self.weigh(tokens) for tokens in batches(texts)], format="csr")


def _document_frequencies(texts: Sequence[str]) -> tuple[NDArray[np.int64], Reals]:
    """The features that recur, as block << 32 | hash, and the share of the texts that shows each."""
    found = []
    for tokens in batches(texts):
        keys = []
        for features in occurrences(tokens):
            rows = tokens.rows[features.first]
            keys.append(
                (rows << 40 | features.block << 32 | features.hashes)[rows == tokens.rows[features.last]]
            )
        found.append(np.unique_counts(np.concatenate(keys)).values & (1 << 40) - 1)
    distinct, counts = np.unique(np.concatenate(found), return_counts=True)
    return distinct[counts > 1], counts[counts > 1] / len(texts)


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map from weighted features to a style vector, kept in bytes for a quarter of the size."""

    levels: NDArray[np.int8]
    steps: Floats
    origin: Floats

    @classmethod
    def quantize(cls, matrix: Floats, origin: Floats) -> "Projection":
        """Round each column to 255 levels."""
        steps = np.abs(matrix).max(axis=0) / 127 + np.float32(1e-12)
        return cls(np.rint(matrix / steps).astype(np.int8), steps, origin)

    @cached_property
    def matrix(self) -> Floats:
        """(features, dimensions), unpacked on first use."""
        return self.levels * self.steps

    def __call__(self, features: sparse.csr_array) -> Floats:
        """From (texts, features) to (texts, dimensions)."""
        # By columns, each row of the matrix is fetched from memory once a batch.
        vectors: Floats = features.tocsc() @ self.matrix - self.origin
        return vectors


@dataclass(frozen=True, eq=False)
class Embedding:
    """The map from a text to its style vector."""

    vocabulary: Vocabulary
    projection: Projection

    def embed(self, texts: Tokens | Sequence[str]) -> Floats:
        """(texts, dimensions)."""
        known = self.vocabulary
        return self.projection(known.weigh(texts) if isinstance(texts, Tokens) else known.weigh_all(texts))

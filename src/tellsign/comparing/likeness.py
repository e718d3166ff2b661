"""How alike two texts are written, in any language and with nothing learnt beforehand."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tellsign.arrays import Reals

CHARACTERS = 1500
"""Only the start of a text is read, so that likeness means the same for short and long replies."""
_BITS = 18
_LONGEST = 4
# Thai, Lao, Chinese and Japanese put no spaces between words, so a run of their letters is a whole clause.
_LETTER = r"[^\W\d_\u0e00-\u0eff\u3040-\u9fff]"
_LONG_WORD = re.compile(rf"{_LETTER}{{4,}}")
_WORD = re.compile(rf"{_LETTER}+|\d+")
_MIX = np.uint64(0x9E3779B97F4A7C15)


def vectors(texts: Sequence[str]) -> sparse.csr_array:
    """One row of unit length a text: the logarithms of how often it has each run of 2 to 4 characters."""
    rows = [np.unique(_runs(f"\x02{text[:CHARACTERS]}"), return_counts=True) for text in texts]
    weights = [1 + np.log(counts) for _, counts in rows]
    return sparse.csr_array(
        (
            np.concatenate([[], *(row / np.linalg.norm(row) for row in weights)]),
            np.concatenate([np.empty(0, np.int32), *(columns for columns, _ in rows)]),
            np.cumsum([0, *map(len, weights)]),
        ),
        shape=(len(texts), 1 << _BITS),
    )


def gram(texts: Sequence[str]) -> Reals:
    """The likeness of each text to each, from 0 to 1."""
    found = vectors(texts)
    return np.asarray((found @ found.T).toarray())


def style_gram(texts: Sequence[str]) -> Reals:
    """Like `gram`, but also of the texts with their long words, and with all words, reduced to a mark.

    What is left then is small words, punctuation and layout, which say more of a writer than of a topic.
    """
    views = [
        texts,
        [_LONG_WORD.sub(_mark, text[:CHARACTERS]) for text in texts],
        [_WORD.sub(_mark, text[:CHARACTERS]) for text in texts],
    ]
    return np.asarray(np.mean([gram(view) for view in views], axis=0))


def _mark(word: re.Match[str]) -> str:
    return "0" if word[0][0].isdigit() else "A" if word[0][0].isupper() else "a"


def _runs(text: str) -> NDArray[np.int32]:
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    hashes, found = characters * _MIX, []
    for extra in range(1, _LONGEST):
        hashes = ((hashes[:-1] ^ (hashes[:-1] >> np.uint64(29))) + characters[extra:]) * _MIX
        found.append(hashes >> np.uint64(64 - _BITS))
    return np.concatenate(found).astype(np.int32)

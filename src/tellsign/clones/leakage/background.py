"""How readily honest text puts two words together. The table holds hashes and counts, and no text."""

import tomllib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellsign.arrays import Reals
from tellsign.clones.terms import Term, WordLists

SHIPPED = files(__package__) / "shipped"
REACH = 2
"""Two terms are a pair if they stand at most this far apart."""

Stems = tuple[str, str]


def pairs(terms: Sequence[Term], reach: int = REACH) -> Iterator[Stems]:
    for gap in range(1, reach + 1):
        for first, second in zip(terms, terms[gap:], strict=False):
            yield first.stem, second.stem


def key(*stems: str) -> int:
    """Of a stem, or of a pair in either order."""
    return zlib.crc32(" ".join(sorted(stems)).encode())


@dataclass(frozen=True)
class Background:
    keys: NDArray[np.uint32]
    """Sorted."""
    texts: NDArray[np.uint16]
    """For each key, the number of texts that hold it."""
    templates: frozenset[int]
    """Pairs that several public prompts hold."""

    def count(self, keys: Sequence[int]) -> Reals:
        wanted = np.array(keys, dtype=np.uint32)
        places = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == wanted, self.texts[places], 0.0)


@cache
def background() -> Background:
    with (SHIPPED / "background.npz").open("rb") as file, np.load(file) as table:
        keys = _numbers(table["steps"]).cumsum(dtype=np.uint32)
        texts = _numbers(table["texts"]).astype(np.uint16)
        return Background(keys, texts, frozenset(table["templates"].tolist()))


def _numbers(planes: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The file has one row for each byte of the numbers, lowest first, which compresses better."""
    return np.ascontiguousarray(planes.T).view("<u4").ravel()


@cache
def stock_pairs(language: str) -> frozenset[int]:
    """Any two words of one stock sentence, since authors put these sentences in their own order."""
    return _any_two(shipped("stock").get(language, []), language)


@cache
def customary_pairs() -> frozenset[int]:
    """Any two of the customary words of one job."""
    return _any_two(list(shipped("jobs").values()), "en")


def _any_two(texts: Sequence[str], language: str) -> frozenset[int]:
    lists = WordLists((language,))
    return frozenset(
        key(*pair) for text in texts for pair in combinations({t.stem for t in lists.terms(text)}, 2)
    )


@cache
def shipped(name: str) -> dict[str, Any]:
    return tomllib.loads((SHIPPED / f"{name}.toml").read_text("utf-8"))

"""Replies that are one text with small changes, and so one piece of evidence."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np

from tellsign.text.words import WORD, masked, ngram_hashes

_READ = 1500
_SKETCH = 48
_KEYS = 4
_MOST_RIVALS = 4
"""Texts kept under one key. It bounds the work for each text, whatever the others are."""
_LEAST_OVERLAP = 0.6


def _sketch(text: str) -> list[int]:
    """The smallest hashes of its word triples: a sample that like texts draw alike (Broder's MinHash)."""
    if len(text) > _READ:  # Both ends, so that a long shared opening does not make two texts one.
        text = f"{text[: _READ // 2]} {text[-_READ // 2 :]}"
    plain = masked(text).lower()
    words = " ".join(WORD.findall(plain)).encode(errors="replace").split()
    if len(words) < 3:
        return [crc32(b" ".join(words) or plain.encode(errors="replace"))]
    triples = ngram_hashes(np.fromiter(map(crc32, words), np.uint32, len(words)), 0, 3)[-1]
    return sorted(set(triples.tolist()))[:_SKETCH]


def _overlap(one: list[int], other: list[int]) -> float:
    both = set(one).intersection(other)
    if len(both) < _LEAST_OVERLAP * max(len(one), len(other)):
        return 0.0
    sample = sorted({*one, *other})[:_SKETCH]
    return len(both.intersection(sample)) / len(sample)


def near_duplicates(texts: Iterable[str]) -> list[int]:
    """For each text, the index of the first that is nearly identical: its own, if there is none before it."""
    firsts: list[int] = []
    exact: dict[str, int] = {}
    sketches: dict[int, np.ndarray] = {}
    by_key: dict[int, list[int]] = {}
    for index, text in enumerate(texts):
        if text not in exact:
            sketch = _sketch(text)
            rivals = sorted({rival for key in sketch[:_KEYS] for rival in by_key.get(key, ())})
            alike = (r for r in rivals if _overlap(sketch, sketches[r].tolist()) >= _LEAST_OVERLAP)
            exact[text] = next(alike, index)
            if exact[text] == index:
                sketches[index] = np.array(sketch, np.uint32)
                for key in sketch[:_KEYS]:
                    by_key[key] = [*by_key.get(key, ()), index][-_MOST_RIVALS:]
        firsts.append(exact[text])
    return firsts

"""What a model itself wrote in the replies of one app."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from tellsign.arrays import Floats, Indices, Mask
from tellsign.evidence.style.classifier import Space
from tellsign.evidence.style.embedding import is_language_code, prepare
from tellsign.evidence.style.ngrams import BATCH, DIGIT, LOWER, tokenize
from tellsign.logs import Reply
from tellsign.text import language_of, near_duplicates, own_prose, without_boilerplate

_GLANCE = 8
"""Replies that are compared first, which nearly always shows that they differ."""


def prose_of(replies: Sequence[Reply]) -> list[str]:
    """The text of each reply that counts as evidence, which may be none of it."""
    texts = [own_prose(reply.response) for reply in replies]
    bare = without_boilerplate(texts)
    if any(near_duplicates(texts[:_GLANCE])) or any(near_duplicates(texts)):
        return bare
    # One text throughout. For one question that is a repeat; for several it is a notice, and no answer.
    if len({reply.prompt for reply in replies if reply.prompt}) > 1:
        return [""] * len(texts)
    return bare if any(bare) else texts


_MIN_WORDS = 4
_MIN_FAMILIARITY = 0.35


@dataclass(frozen=True, eq=False)
class Readings:
    vectors: Floats
    """(replies, dimensions). Each language has its own columns, and a reply is zero in the others'."""
    languages: Indices
    """The reference's language in which each reply was read."""
    usable: Mask
    """The reply is prose in that language, and more than a few words long."""
    words: Indices
    digests: NDArray[np.uint64]
    """Equal for replies that differ in their numbers at most, and for nearly identical ones read together."""
    foreign: Mask
    """The reply is in a language that the reference lacks."""
    gauged: Floats
    """Each reply by the yardstick of its language, where that has one."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, chosen: slice | Indices | Mask) -> "Readings":
        return Readings(*(getattr(self, field.name)[chosen] for field in fields(self)))


def columns(spaces: Sequence[Space]) -> list[slice]:
    """Where each language's dimensions lie in `Readings.vectors`."""
    ends = np.cumsum([space.dimensions for space in spaces]).tolist()
    return [slice(end - space.dimensions, end) for space, end in zip(spaces, ends, strict=True)]


def read(spaces: Sequence[Space], names: Sequence[str], texts: Sequence[str]) -> Readings:
    """`names` are those of the spaces' languages."""
    places, count = columns(spaces), len(texts)
    firsts = np.array(near_duplicates(texts), np.intp)
    codes = {first: language_of(texts[first]) for first in set(firsts.tolist())}
    found = np.array([_space_of(texts[first], codes[first], spaces, names) for first in firsts], np.intp)
    is_prose = np.array([codes[first] is not None for first in firsts], np.bool_)
    # Code and tables are still ranked, in the language of the replies around them.
    usual = Counter(found[found >= 0].tolist()).most_common(1) or [(0, 0)]
    languages = np.where(found >= 0, found, usual[0][0])

    width = max(len(space.yardstick.projection.origin) if space.yardstick else 0 for space in spaces)
    vectors, gauged = np.zeros((count, places[-1].stop), np.float32), np.zeros((count, width), np.float32)
    words, digests = np.zeros(count, np.intp), np.zeros(count, np.uint64)
    for language in np.unique(languages).tolist():
        space, own = spaces[language], np.flatnonzero(languages == language)
        for rows in np.split(own, range(BATCH, len(own), BATCH)):
            tokens = tokenize([prepare(texts[row]) for row in rows.tolist()])
            words[rows] = tokens.tally(tokens.kinds >= LOWER)
            hashes = (tokens.hashes * (tokens.kinds != DIGIT)).astype(np.uint64)
            digests[rows] = np.add.reduceat(hashes * hashes, tokens.openings)
            vectors[rows, places[language]] = space.projection(space.vocabulary.weigh(tokens))
            if space.yardstick:
                measured = space.yardstick.projection(space.yardstick.vocabulary.weigh(tokens))
                gauged[rows, : measured.shape[1]] = measured
    usable = (found >= 0) & (words >= _MIN_WORDS)
    return Readings(vectors, languages, usable, words, digests[firsts], is_prose & (found < 0), gauged)


def _space_of(text: str, code: str | None, spaces: Sequence[Space], names: Sequence[str]) -> int:
    """The space for prose in the language `code`, or -1."""
    if code is None or code in names:
        return -1 if code is None else names.index(code)
    # A reference of version 1 calls its languages whatever its corpus did. Their common words tell them.
    fits = (
        (float(spaces[number].vocabulary.familiarity(tokenize([prepare(text)]))[0]), number)
        for number, name in enumerate(names)
        if not is_language_code(name)
    )
    familiarity, number = max(fits, default=(0.0, -1))
    return number if familiarity >= _MIN_FAMILIARITY else -1

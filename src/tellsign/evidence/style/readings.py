"""The replies of one app turned into style vectors: the model's own prose, each text once, by language.

The texts are tokenized once. Their tokens then show which few need the slow checks for language and repeats.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from tellsign.base.arrays import Floats, Indices, Mask
from tellsign.evidence.style.classifier import Space
from tellsign.evidence.style.embedding import batches, is_language_code
from tellsign.evidence.style.ngrams import DIGIT, LOWER, Tokens, shingles
from tellsign.logs import Reply
from tellsign.text import language_of, near_duplicates, own_prose, without_boilerplate

_MIN_WORDS = 4
_MIN_FAMILIARITY = 0.35
_GLANCE = 10
"""So many replies show what an app's replies are usually like."""
_FEWEST_SHINGLES = 16
_LEAST_SHARED = 0.2
"""Near duplicates share three quarters of their word triples, and so over half of their longer runs."""


@dataclass(frozen=True, eq=False)
class Readings:
    """One row a reply. Indexing gives the readings of some of them."""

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
    borrowed: Floats
    """Each reply in the borrowed embedding of its language, where that has one."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, chosen: slice | Indices | Mask) -> "Readings":
        return Readings(*(getattr(self, field.name)[chosen] for field in fields(self)))


def prose_of(replies: Sequence[Reply]) -> list[str]:
    """The text of each of one app's replies that counts as evidence, which may be none of it."""
    texts = [own_prose(reply.response) for reply in replies]
    bare = without_boilerplate(texts)
    if any(near_duplicates(texts[:_GLANCE])) or any(near_duplicates(texts)):
        return bare
    # One text throughout. For one question that is a repeat; for several it is a notice, and no answer.
    if len({reply.prompt for reply in replies if reply.prompt}) > 1:
        return [""] * len(texts)
    return bare if any(bare) else texts


def columns(spaces: Sequence[Space]) -> list[slice]:
    """Where each language's dimensions lie in `Readings.vectors`."""
    ends = np.cumsum([space.dimensions for space in spaces]).tolist()
    return [slice(end - space.dimensions, end) for space, end in zip(spaces, ends, strict=True)]


def read(spaces: Sequence[Space], names: Sequence[str], texts: Sequence[str]) -> Readings:
    """Embed each text in the space of its language. `names` are those of the spaces' languages."""
    places, count, tokenized = columns(spaces), len(texts), list(batches(texts))
    firsts = _first_copies(texts, tokenized)
    found, foreign = _languages(spaces, names, texts, tokenized, firsts)
    # Code and tables are still ranked, in the language of the replies around them.
    languages = np.where(found >= 0, found, np.bincount(found[found >= 0], minlength=1).argmax())

    width = max(len(space.borrowed.projection.origin) if space.borrowed else 0 for space in spaces)
    vectors, borrowed = np.zeros((count, places[-1].stop), np.float32), np.zeros((count, width), np.float32)
    words, digests, start = np.zeros(count, np.intp), np.zeros(count, np.uint64), 0
    for tokens in tokenized:
        rows, start = np.arange(start, start + tokens.count), start + tokens.count
        words[rows] = tokens.tally(tokens.kinds >= LOWER)
        hashes = (tokens.hashes * (tokens.kinds != DIGIT)).astype(np.uint64)
        digests[rows] = np.add.reduceat(hashes * hashes, tokens.openings)
        for language in set(languages[rows].tolist()):
            space, own = spaces[language], languages[rows] == language
            vectors[rows[own], places[language]] = space.embed(tokens)[own]
            if space.borrowed:
                borrowed[rows[own], : len(space.borrowed.projection.origin)] = space.borrowed.embed(tokens)[
                    own
                ]
    usable = (found >= 0) & (words >= _MIN_WORDS)
    return Readings(vectors, languages, usable, words, digests[firsts], foreign, borrowed)


def _first_copies(texts: Sequence[str], tokenized: Sequence[Tokens]) -> Indices:
    """`near_duplicates`, run only on short texts, and on pairs that share many shingles."""
    firsts = np.arange(len(texts))
    if len(texts) < 2:
        return firsts
    sampled = [shingles(tokens) for tokens in tokenized]
    hashes, sizes = (np.concatenate(parts) for parts in zip(*sampled, strict=True))
    ordered = np.sort(hashes.astype(np.int64) << 32 | np.repeat(firsts, sizes))
    # Each shingle ties a text to the last one before it that has it too.
    rows, is_shared = ordered & 0xFFFFFFFF, np.diff(ordered >> 32) == 0
    pairs, shared = np.unique((rows[:-1] << 32 | rows[1:])[is_shared], return_counts=True)
    earlier, later = np.divmod(pairs, 1 << 32)
    is_close = (earlier != later) & (shared >= _LEAST_SHARED * sizes[later])
    suspects = np.unique(np.r_[earlier[is_close], later[is_close], firsts[sizes < _FEWEST_SHINGLES]])
    firsts[suspects] = suspects[near_duplicates(texts[row] for row in suspects)]
    return firsts


def _languages(
    spaces: Sequence[Space],
    names: Sequence[str],
    texts: Sequence[str],
    tokenized: Sequence[Tokens],
    firsts: Indices,
) -> tuple[Indices, Mask]:
    """Each text's space or -1, and whether it is prose in another language. Duplicates follow `firsts`.

    Texts are identified from the one with fewest common words of the app's usual language upwards. Once ten
    in a row are in that language, so are the rest.
    """
    found, foreign = np.full(len(texts), -1), np.zeros(len(texts), np.bool_)

    def identify(row: int) -> int:
        if code := language_of(texts[row]):
            found[row] = _space_of(texts[row], code, spaces, names)
            foreign[row] = found[row] < 0
        return int(found[row])

    glanced, waiting = np.split(np.unique(firsts), [_GLANCE])
    seen = Counter(map(identify, glanced))
    if len(waiting):
        usual, streak = seen.most_common(1)[0][0], 0
        familiarity = np.concatenate([spaces[usual].vocabulary.familiarity(tokens) for tokens in tokenized])
        for row in waiting[np.argsort(familiarity[waiting], kind="stable")]:
            if streak < _GLANCE:
                streak = streak + 1 if identify(row) == usual >= 0 else 0
            else:
                found[row] = usual
    return found[firsts], foreign[firsts]


def _space_of(text: str, code: str, spaces: Sequence[Space], names: Sequence[str]) -> int:
    if code in names:
        return names.index(code)
    # A reference of version 1 calls its languages whatever its corpus did. Their common words tell them.
    fits = (
        (float(spaces[number].vocabulary.familiarity(next(batches([text])))[0]), number)
        for number, name in enumerate(names)
        if not is_language_code(name)
    )
    familiarity, number = max(fits, default=(0.0, -1))
    return number if familiarity >= _MIN_FAMILIARITY else -1

"""The hashed words that a file of version 2 holds, on which most of its power rests."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import pairwise
from statistics import median

import wordfreq
from pydantic import BaseModel, ConfigDict, PositiveFloat, field_validator

from tellsign.clones.terms import lists_of, weighted_share

_TERSE = 40
"""Characters. Replies that are mostly shorter have too few words to go by."""
_PRIOR, _MOST_REPEATS = 5.0, 3
_USUAL, _NATS = 0.125, 20.0
"""These put an overlap of 0.32, which 2% of honest apps pass, at Wald's threshold for that rate."""


class WordTags(BaseModel):
    """Weights by a hash of a word's stem, and of two stems that follow each other."""

    model_config = ConfigDict(frozen=True)

    languages: tuple[str, ...]
    word_tags: dict[str, PositiveFloat]
    pair_tags: dict[str, PositiveFloat]

    @field_validator("languages")
    @classmethod
    def _have_lists(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        if not set(languages) <= wordfreq.available_languages().keys():
            raise ValueError("it names an unknown language")
        return languages

    def overlap(self, answers: Iterable[tuple[str, str]]) -> float | None:
        """From 0 to 1, for pairs of a query and a reply. None if the replies are too short.

        Half is the share of the prompt's pairs that came back. The other half joins the share of its words
        that came back with its share of the words that recur, which a talkative competitor keeps low.
        """
        if not (distinct := sorted(set(answers))) or median(len(reply) for _, reply in distinct) < _TERSE:
            return None
        weights, uses, pairs = dict[str, float](), Counter[str](), set[str]()
        for words, joined in (_tags(self.languages, *answer) for answer in distinct):
            weights |= words
            uses.update(words.keys())
            pairs |= joined
        recurring = {tag: weights[tag] * math.sqrt(min(n - 1, _MOST_REPEATS)) for tag, n in uses.items()}
        share = partial(weighted_share, prior=_PRIOR)
        single = math.sqrt(share(self.word_tags, uses) * share(recurring, self.word_tags))
        return round((single + share(self.pair_tags, pairs)) / 2, 3)


def joint_score(hits: float, overlap: float | None) -> float:
    """Where there are words to go by, hits only count against a copy: a rival may share both in part."""
    return hits if overlap is None else _NATS * (overlap - _USUAL) + min(hits, 0.0)


@lru_cache(maxsize=4096)  # Each round reads all the replies so far.
def _tags(languages: tuple[str, ...], query: str, reply: str) -> tuple[dict[str, float], set[str]]:
    """Of what the reply has and the query lacks. The hashes and weights are fixed by the format."""
    lists = lists_of(languages)
    given, terms = {term.stem for term in lists.terms(query)}, lists.terms(reply)
    words = {
        f"{zlib.crc32(term.stem.encode()) & 0xFFFF:04x}": term.size * min(3.0, 5.0 - term.frequency)
        for term in terms
        if term.frequency < 5.0 and term.stem not in given and not term.stem.isdigit()
    }
    pairs = {
        f"{zlib.crc32(f'{first.stem} {second.stem}'.encode()) & 0xFFFFFF:06x}"
        for first, second in pairwise(terms)
        if not {first.stem, second.stem} <= given
    }
    return words, pairs

"""The prompt's words, as a file may hold them, and how far an app's replies share them."""

import math
import zlib
from collections import Counter
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import pairwise

from tellsign.clones.fingerprints.format import Words
from tellsign.clones.terms import Term, lists_of

_COMMON, _HEAVIEST = 5.0, 3.0
"""A word weighs by how far it lies under this frequency (Zipf scale: one word in 10,000), up to a limit."""
_PRIOR = 5.0
"""Added to the whole of which a share is taken, so that two or three matches alone score little."""
_MOST_REPEATS = 3


def weight(term: Term) -> float:
    return round(term.size * min(_HEAVIEST, max(0.0, _COMMON - term.frequency)), 2)


def word_tags(terms: Iterable[Term]) -> dict[str, float]:
    """Weights by tag. Numbers have none: a short one could be worked out from its tag."""
    kept = (term for term in terms if weight(term) and not term.stem.isdigit())
    return {f"{zlib.crc32(term.stem.encode()) & 0xFFFF:04x}": weight(term) for term in kept}


def pair_tag(first: Term, second: Term) -> str:
    return f"{zlib.crc32(f'{first.stem} {second.stem}'.encode()) & 0xFFFFFF:06x}"


def overlap(words: Words, answers: Iterable[tuple[str, str]]) -> float:
    """From 0 to 1, for pairs of a query and a reply. Half is for single words, and half for pairs.

    A talkative competitor says many of the prompt's words too, but it also keeps returning to words of its
    own. So the share of the prompt that came back is joined with the prompt's share of the words that recur.
    """
    weights, uses, pairs = dict[str, float](), Counter[str](), set[str]()
    for answer in dict.fromkeys(answers):
        brought, joined = _brought_up(words.languages, *answer)
        weights |= brought
        uses.update(brought.keys())
        pairs |= joined
    recurring = {tag: weights[tag] * math.sqrt(min(uses[tag] - 1, _MOST_REPEATS)) for tag in uses}
    single = math.sqrt(_share(words.word_tags, uses) * _share(recurring, words.word_tags))
    return (single + _share(words.pair_tags, pairs)) / 2


def _share(weights: dict[str, float], among: Container[str]) -> float:
    return sum(weights[tag] for tag in weights if tag in among) / (sum(weights.values()) + _PRIOR)


@lru_cache(maxsize=4096)  # A sweep reads each reply for every fingerprint.
def _brought_up(languages: tuple[str, ...], query: str, reply: str) -> tuple[dict[str, float], set[str]]:
    lists = lists_of(languages)
    given, terms = {term.stem for term in lists.terms(query)}, lists.terms(reply)
    pairs = {pair_tag(*pair) for pair in pairwise(terms) if not {term.stem for term in pair} <= given}
    return word_tags(term for term in terms if term.stem not in given), pairs

"""One score for how much of a prompt came back."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from tellsign.clones.leakage.matching import Alignment, Hearing, alignments
from tellsign.clones.leakage.wording import Wording
from tellsign.clones.terms import Term

_CHANCE = 6.5
"""The allowance is the logarithm of the number of places where a match could start, less this."""
_LEAST_ALLOWANCE = 3.0
_LEAST_TEXT = 300
"""Terms. Less text than this earns no discount."""
_PASSAGE = 80
"""Terms around an echo: about 150 words."""
_STRETCH = 240
"""Terms. No app uses much of a very long prompt, so its recall is that of its best stretch."""
_FULL_RECALL = 0.7
"""An app that has used this share of a passage's words is taken to know all of it."""
_NUMBER_FREQUENCY = 3.6
_HABIT = 0.2
"""The share of its replies in which an app must say a thing, to keep saying it."""
_ONE_SENTENCE = 3.0
"""The most that one sentence of the prompt scores alone."""
_LONG_SENTENCE = 20
"""Terms. A longer sentence counts as several."""

Credit = tuple[Alignment, float]


@dataclass(frozen=True)
class Tally:
    score: float
    credits: tuple[Credit, ...]
    """What each echo adds to the score, the largest first."""
    excess: float
    """The echoes' weight over chance, whatever their surroundings."""
    recall: float
    """The share of the prompt's words, by weight, that the app used without being given them."""


def tally(wording: Wording, hearing: Hearing) -> Tally:
    """Each echo counts by what it weighs over chance, and by how well the app knows its surroundings.

    An honest app with the same job may share whole customary sentences, but not the words around them.
    """
    terms, length = wording.terms, max(hearing.length, _LEAST_TEXT)
    allowance = max(_LEAST_ALLOWANCE, math.log(max(len(terms), 1) * length) - _CHANCE)
    credits = []
    for found in alignments(wording, hearing, allowance):
        start = max(0, min(found.first - _PASSAGE // 2, len(terms) - _PASSAGE))
        around = terms[max(0, found.first - _PASSAGE // 4) : found.last + _PASSAGE // 4]
        sentence = [term for term in around if term.sentence == terms[found.first].sentence]
        passage = min(1.0, _recall(terms[start : start + _PASSAGE], hearing, length) / _FULL_RECALL)
        credits.append((found, (found.weight - allowance) * _recall(sentence, hearing, length) * passage**3))
    credits = sorted(_winsorised(credits, terms, len(hearing.replies)), key=lambda credit: -credit[1])
    score, excess = (
        sum(credit for _, credit in credits),
        sum(found.weight - allowance for found, _ in credits),
    )
    starts = range(0, max(1, len(terms) - _STRETCH // 2), _STRETCH // 2)
    recall = max(_recall(terms[start : start + _STRETCH], hearing, length) for start in starts)
    return Tally(score, tuple(credits), excess, recall)


def _winsorised(credits: Sequence[Credit], terms: Sequence[Term], replies: int) -> Iterator[Credit]:
    """The best sentence counts little more than the next, as one can be a fact that any model knows.

    What the app keeps saying of itself is no such fact, and counts in full.
    """

    def sentences(found: Alignment) -> list[tuple[int, int]]:
        sentence = terms[found.first].sentence
        start = bisect_left(terms, sentence, key=lambda term: term.sentence)
        return [(sentence, (at - start) // _LONG_SENTENCE) for at in range(found.first, found.last + 1)]

    totals: dict[tuple[int, int], float] = defaultdict(float)
    for found, credit in credits:
        for sentence in (spanned := sentences(found)):
            totals[sentence] += credit / len(spanned)
    most = max([_ONE_SENTENCE, *sorted(totals.values())[-2:-1]])
    for found, credit in credits:
        kept = fmean(most / max(most, totals[sentence]) for sentence in sentences(found))
        yield found, credit if found.replies >= max(3, _HABIT * replies) else credit * kept


def _recall(terms: Sequence[Term], hearing: Hearing, length: int) -> float:
    """A word weighs by how unlikely it is in that much text. Words given to the app are left out."""
    weights = {}
    for term in terms:
        if term.stem in hearing.own_stems or term.stem not in hearing.said_stems:
            frequency = _NUMBER_FREQUENCY if term.stem.isdigit() else term.frequency
            weights[term.stem] = term.size * min(2.0, max(0.1, 9 - frequency - math.log10(3 * length)))
    used = sum(weight for stem, weight in weights.items() if stem in hearing.own_stems)
    return used / sum(weights.values()) if used else 0.0

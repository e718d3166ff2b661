"""The leakage score: a weighted geometric mean of a trimmed recall and a precision, from 0 to 100.

Recall asks how much of the prompt came back. Honest apps share public facts, notices and the customs of a
trade, so the best-matching third of the prompt is left out of it. Precision asks how much of what the app
keeps saying is in the prompt. That is the control: an honest app keeps saying particulars of its own.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tellsign.clones.leakage.phrases import Feature, Figure, Text, Wording, is_stock
from tellsign.clones.terms import Term, WordLists

_RECALL_POWER = 0.25
"""Precision counts most, since recall grows with the amount of text, for an honest app too."""
_FIGURE = 5.0
"""What a figure weighs, on top of its number's weight as a term. A paraphrase keeps the figures."""
_TRIMMED, _MOST_TRIMMED = 1 / 3, 80
"""The share of the prompt's terms that recall leaves out, and their greatest number."""
_RECALL_PRIOR = 5.0
"""Added to the denominator, so that a few matches in a short prompt score little."""
_PRECISION_PRIOR = 50.0
"""Divided by the number of threads, it stands for the particulars that an app had no occasion to repeat."""
_MOST_EXPECTED = 1000.0
"""The most weight that an app is expected to repeat, however long its prompt is."""
_SHORTEST_THREAD = 20
"""Terms. Shorter threads give an app less occasion to repeat itself, and count in part."""
_LONGEST_THREAD = 5
"""Distinct requests. A longer conversation, or all that open with a greeting, move on to other matters."""
LONGEST_REPLY = 20_000


@dataclass(frozen=True)
class Turn:
    """A reply, and all that its user had said in that conversation."""

    said: tuple[str, ...]
    reply: str


class Place(NamedTuple):
    """One sentence of one reply."""

    reply: Text
    sentence: int


class Speech:
    """What an app said unprompted, read once so that many prompts can be looked for in it.

    Repetitions are counted over threads, which are the conversations that open with the same message. Within
    one, any app returns to the user's subject, whatever its prompt says.
    """

    def __init__(self, turns: Iterable[Turn], lists: WordLists, given: Iterable[Feature] = ()) -> None:
        """`given` are features that users wrote elsewhere. They count nowhere, like those in `turns`."""
        self.lists = lists
        self.places: dict[Feature, list[Place]] = {}
        """Where each phrase and figure stands, once for each reply that has it."""
        self.words = Counter[str]()
        """In how many replies the app brought up each stem."""
        self.terms: dict[str, Term] = {}
        """One for each stem."""
        self.length = 0
        """In terms."""
        requests: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for turn in turns:
            requests[turn.reply[:LONGEST_REPLY]].append(turn.said)
        self.replies = len(requests)
        """The number of distinct ones."""
        messages = {text for each in requests.values() for said in each for text in said}
        read = {text: Text(text, lists) for text in messages}
        self._given = {*given, *(feature for text in read.values() for feature in text.features())}
        self.user_words = {term.stem for text in read.values() for term in text.terms}
        """The stems that any user wrote."""
        threads: dict[tuple[str, int], set[Feature]] = defaultdict(set)
        numbers: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
        for reply, each in requests.items():
            opening = each[0][0] if each[0] else reply
            number = numbers[opening].setdefault(each[0], len(numbers[opening]))
            sent = {term.stem for text in set().union(*each) for term in read[text].terms}
            threads[opening, number // _LONGEST_THREAD].update(self._add(Text(reply, lists), sent))
        self.threads = len(threads)
        self.counts = Counter(feature for features in threads.values() for feature in features)
        """In how many threads each figure stands, and each phrase without a gap."""

    def _add(self, reply: Text, sent: set[str]) -> list[Feature]:
        """Returns its figures and its phrases without a gap, unless they hold a word that was `sent`."""
        fixed = []
        for feature, (first, last) in reply.features().items():
            if feature not in self._given and not sent.issuperset(_stems(feature)):
                self.places.setdefault(feature, []).append(Place(reply, reply.terms[first].sentence))
                if last <= first + 1 and sent.isdisjoint(_stems(feature)):
                    fixed.append(feature)
        self.words.update({term.stem for term in reply.terms} - sent)
        self.length += len(reply.terms)
        self.terms |= {term.stem: term for term in reply.terms}
        return fixed

    @cached_property
    def recurring(self) -> dict[Feature, float]:
        """The phrases and figures that it keeps saying, each with its weight times its repetitions."""
        return {
            feature: (count - 1) * self._weight(feature)
            for feature, count in self.counts.items()
            if count > 1 and (isinstance(feature, Figure) or not is_stock(feature, self.lists))
        }

    def _weight(self, feature: Feature) -> float:
        terms = [self.terms[stem] for stem in _stems(feature)]
        if isinstance(feature, Figure):
            return _FIGURE * terms[0].size
        return min(term.size for term in terms) * sum(map(self.lists.rarity, terms)) / 2


def _stems(feature: Feature) -> tuple[str, ...]:
    return feature[:1] if isinstance(feature, Figure) else feature


class Match(NamedTuple):
    """A statement of the prompt, of which some terms came back."""

    weight: float
    terms: list[int]
    place: Place
    """The app's sentence that has most of them."""


@dataclass(frozen=True)
class Overlap:
    """How much a prompt and an app's replies have in common."""

    recall: float
    precision: float
    matches: tuple[Match, ...]
    """The heaviest first."""

    @property
    def score(self) -> float:
        """Their weighted geometric mean, which is 0 if either is."""
        return 100 * math.pow(self.recall, _RECALL_POWER) * math.pow(self.precision, 1 - _RECALL_POWER)


def overlap(wording: Wording, speech: Speech) -> Overlap:
    """Score one prompt against what an app said."""
    full, back, places = _weigh_terms(wording, speech)
    weights = [sum(back[at] for at in statement) for statement in wording.statements]
    kept = _trim(weights, [len(statement) for statement in wording.statements])
    matched = sum(share * weight for share, weight in zip(kept, weights, strict=True))
    expected = sum(
        share * full[at] for share, ats in zip(kept, wording.statements, strict=True) for at in ats
    )
    recall = matched / (max(matched, min(expected, _MOST_EXPECTED)) + _RECALL_PRIOR)

    matches = []
    for statement, weight in zip(wording.statements, weights, strict=True):
        if found := [at for at in statement if back[at]]:
            votes = Counter(place for at in found for place in dict.fromkeys(places[at]))
            matches.append(Match(weight, found, votes.most_common(1)[0][0]))
    matches.sort(key=lambda match: -match.weight)
    return Overlap(recall, _precision(wording, speech, sum(weights)), tuple(matches))


def _precision(wording: Wording, speech: Speech, came_back: float) -> float:
    """The prompt's share of all that the app repeats, be it from the prompt or from another thread."""
    evidence = {*(phrase for phrase, _, _ in wording.phrases), *wording.figures.values()}
    stems = {term.stem for term in wording.terms}
    occasions = max(1.0, min(speech.threads, speech.length / _SHORTEST_THREAD))
    shared, others = came_back, _PRECISION_PRIOR / occasions
    for feature, weight in speech.recurring.items():
        if feature in evidence:
            shared += weight
        elif isinstance(feature, Figure):
            others += weight * (feature.number not in stems)
        elif feature not in wording.all_phrases:
            others += weight
    return shared / (shared + others)


def _weigh_terms(wording: Wording, speech: Speech) -> tuple[list[float], list[float], list[list[Place]]]:
    """For each term of the prompt: its weight, how much of that came back, and where.

    A term comes back only as part of a phrase or a figure. Any app on the subject uses the words alone.
    """
    terms = wording.terms
    full, back = [0.0] * len(terms), [0.0] * len(terms)
    places: list[list[Place]] = [[] for _ in terms]
    for phrase, *ends in wording.phrases:
        size = min(terms[end].size for end in ends)
        for end in ends:
            weight = size * wording.lists.rarity(terms[end])
            full[end] = max(full[end], weight)
            if phrase in speech.places:
                back[end] = max(back[end], weight)
                places[end] += speech.places[phrase]
    for at, figure in wording.figures.items():
        places[at] += speech.places.get(figure, ())
        full[at] += _FIGURE * terms[at].size
        back[at] += _FIGURE * terms[at].size * bool(places[at])
    return full, back, places


def _trim(weights: Sequence[float], sizes: Sequence[int]) -> list[float]:
    """The share of each statement that counts, once the best-matching ones are left out.

    The best one always goes whole. The opening says who the app is, which is no public fact, so it stays. But
    it also names a job that others have, so it counts no more than all the rest.
    """
    kept, left = [1.0] * len(weights), min(_TRIMMED * sum(sizes), _MOST_TRIMMED)
    for rank, number in enumerate(sorted(range(1, len(weights)), key=lambda number: -weights[number])):
        kept[number] = 1 - min(1.0, max(0.0, left) / sizes[number]) if rank else 0.0
        left -= sizes[number]
    if weights and weights[0]:
        kept[0] = min(1.0, sum(weights[1:]) / weights[0])
    return kept

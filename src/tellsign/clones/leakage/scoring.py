"""The leakage score: an F-score of a trimmed recall and a precision, from 0 to 100.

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

from tellsign.clones.leakage.phrases import Feature, Figure, Phrase, Text, Wording, is_stock
from tellsign.clones.leakage.terms import Term, WordLists

_BETA = 0.25
"""Precision counts most, since recall grows with the amount of text, for an honest app too."""
_FIGURE = 4.0
"""What a figure weighs, on top of its number's weight as a term. A paraphrase keeps the figures."""
_TRIMMED, _MOST_TRIMMED = 1 / 3, 80
"""The share of the prompt's terms that recall leaves out, and their greatest number."""
_CHANCE = 2.0
"""Taken off the recall's numerator: any two texts on one subject may have one more phrase in common."""
_RECALL_PRIOR, _PRECISION_PRIOR = 5.0, 10.0
"""Added to the denominators, so that a few matches in a short prompt or a short reply score little."""
_MOST_EXPECTED = 1000.0
"""The most weight that an app is expected to repeat, however long its prompt is."""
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
    """What an app said unprompted, read once so that many prompts can be looked for in it."""

    def __init__(self, turns: Iterable[Turn], lists: WordLists, given: Iterable[Feature] = ()) -> None:
        """`given` are features that users wrote elsewhere. They count nowhere, like those in `turns`."""
        self.lists = lists
        self.places: dict[Feature, list[Place]] = {}
        """Where each phrase and figure stands, once for each reply that has it."""
        self.words = Counter[str]()
        """In how many replies each stem stands."""
        self.terms: dict[str, Term] = {}
        """One for each stem."""
        self.adjacent = Counter[Phrase]()
        """In how many replies each phrase stands without a gap."""
        questions: dict[str, set[str]] = defaultdict(set)
        for turn in turns:
            questions[turn.reply[:LONGEST_REPLY]].update(turn.said)
        self.replies = len(questions)
        """The number of distinct ones."""
        read = {text: Text(text, lists) for said in questions.values() for text in said}
        self._given = {*given, *(feature for text in read.values() for feature in text.features())}
        for reply, said in questions.items():
            self._add(Text(reply, lists), {term.stem for text in said for term in read[text].terms})

    def _add(self, reply: Text, sent: set[str]) -> None:
        for feature, (first, last) in reply.features().items():
            stems = feature[:1] if isinstance(feature, Figure) else feature
            if feature not in self._given and not sent.issuperset(stems):
                self.places.setdefault(feature, []).append(Place(reply, reply.terms[first].sentence))
                if last == first + 1:
                    self.adjacent[feature] += 1
        self.words.update({term.stem for term in reply.terms} - sent)
        self.terms |= {term.stem: term for term in reply.terms}

    @cached_property
    def set_phrases(self) -> dict[Phrase, float]:
        """The adjacent terms that it keeps saying, each weighed by its repetitions."""
        return {
            phrase: (count - 1) * min(self.terms[stem].size for stem in phrase)
            for phrase, count in self.adjacent.items()
            if count > 1 and not is_stock(phrase, self.lists)
        }

    @cached_property
    def set_figures(self) -> dict[Figure, float]:
        """The figures that it keeps giving, each weighed by its repetitions."""
        return {
            figure: _repeated_figure(self.terms[figure.number], places)
            for figure, places in self.places.items()
            if isinstance(figure, Figure) and len(places) > 1
        }


def _repeated_figure(number: Term, places: Iterable[Place]) -> float:
    """The root keeps one figure that stands in every reply, such as a helpline, from outweighing the rest."""
    return _FIGURE * number.size * math.sqrt(len({place.reply for place in places}) - 1)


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
        """Van Rijsbergen's F-beta, a weighted harmonic mean, which is 0 if either part is."""
        product = (1 + _BETA**2) * self.precision * self.recall
        return 100 * product / (_BETA**2 * self.precision + self.recall) if product else 0.0


def overlap(wording: Wording, speech: Speech) -> Overlap:
    """Score one prompt against what an app said."""
    full, back, places = _weigh_terms(wording, speech)
    weights = [sum(back[at] for at in statement) for statement in wording.statements]
    kept = _trim(weights, [len(statement) for statement in wording.statements])
    matched = sum(share * weight for share, weight in zip(kept, weights, strict=True))
    expected = sum(
        share * full[at] for share, ats in zip(kept, wording.statements, strict=True) for at in ats
    )
    recall = max(0.0, matched - _CHANCE) / (max(matched, min(expected, _MOST_EXPECTED)) + _RECALL_PRIOR)

    own, stems = {phrase for phrase, _, _ in wording.phrases}, {term.stem for term in wording.terms}
    shared = matched + sum(weight for phrase, weight in speech.set_phrases.items() if phrase in own)
    shared += sum(_repeated_figure(wording.terms[at], places[at]) for at in wording.figures if places[at])
    others = sum(weight for phrase, weight in speech.set_phrases.items() if phrase not in wording.all_phrases)
    others += sum(weight for figure, weight in speech.set_figures.items() if figure.number not in stems)

    matches = []
    for statement, weight in zip(wording.statements, weights, strict=True):
        if found := [at for at in statement if back[at]]:
            votes = Counter(place for at in found for place in dict.fromkeys(places[at]))
            matches.append(Match(weight, found, votes.most_common(1)[0][0]))
    matches.sort(key=lambda match: -match.weight)
    return Overlap(recall, shared / (shared + others + _PRECISION_PRIOR), tuple(matches))


def _weigh_terms(wording: Wording, speech: Speech) -> tuple[list[float], list[float], list[list[Place]]]:
    """For each term of the prompt: its weight, how much of that came back, and where.

    A term comes back only as part of a phrase or a figure. Any app on the subject uses the words alone.
    """
    terms = wording.terms
    full, back = [0.0] * len(terms), [0.0] * len(terms)
    places: list[list[Place]] = [[] for _ in terms]
    for phrase, *ends in wording.phrases:
        weight = min(terms[end].size for end in ends)
        for end in ends:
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

"""Finds a prompt's phrases in replies, as a sequence search finds local alignments."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tellsign.clones.leakage.background import Stems, pairs
from tellsign.clones.leakage.wording import Wording
from tellsign.clones.terms import Term, WordLists, lists_for

_REPLY_REACH = 3
_GAP = 2.0
"""Nats taken off for each telling word that one side skips."""
_LONGEST_REPLY = 20_000


@dataclass(frozen=True)
class Heard:
    """A reply, and all that its user had said in that conversation."""

    said: tuple[str, ...]
    reply: str


def spoken_languages(heard: Iterable[Heard]) -> tuple[str, ...]:
    return lists_for("\n".join(each.reply[:1000] for each in heard)).languages


class Hearing:
    """Replies read by one set of word lists, so that many prompts can be looked for in them."""

    def __init__(self, heard: Iterable[Heard], lists: WordLists) -> None:
        self.replies: dict[str, list[Term]] = {}
        self.sent: dict[str, set[str]] = {}
        """For each reply, the stems that its user gave the app."""
        self._said: dict[str, list[Term]] = {}
        for each in heard:
            reply = each.reply[:_LONGEST_REPLY]
            if reply not in self.replies:
                self.replies[reply] = lists.terms(reply)
            for text in each.said:
                if text not in self._said:
                    self._said[text] = lists.terms(text)
            self.sent.setdefault(reply, set()).update(t.stem for text in each.said for t in self._said[text])
        self.length = sum(map(len, self.replies.values()))

    # A log may lack the turn in which the user gave a phrase, so what any user said counts nowhere.
    @cached_property
    def said_stems(self) -> set[str]:
        return {term.stem for terms in self._said.values() for term in terms}

    @cached_property
    def said_pairs(self) -> set[Stems]:
        return {pair for terms in self._said.values() for pair in pairs(terms, _REPLY_REACH)}

    @cached_property
    def own_stems(self) -> set[str]:
        """Those that the app brought up itself."""
        return {
            t.stem for reply, terms in self.replies.items() for t in terms if t.stem not in self.sent[reply]
        }


class _Stride(NamedTuple):
    """One matched term, and the strides that led to it."""

    total: float
    place: int
    term: Term
    link: float
    particular: float
    previous: "_Stride | None"

    def path(self) -> list["_Stride"]:
        path = [self]
        while previous := path[-1].previous:
            path.append(previous)
        return path[::-1]


@dataclass(frozen=True)
class Alignment:
    weight: float
    first: int
    last: int
    """Places among the prompt's terms."""
    reply: str
    start: int
    end: int
    """Characters of the reply."""
    replies: int
    """How many replies hold it, or a part that would count alone."""


def alignments(wording: Wording, hearing: Hearing, allowance: float) -> list[Alignment]:
    """Those that weigh more than `allowance`. Each step into a word, and each name, counts in one only."""
    candidates = [
        (end, reply)
        for reply, terms in hearing.replies.items()
        for end in _ends(wording, hearing, terms, hearing.sent[reply])
        if end.total > allowance
    ]
    holders: dict[int, set[str]] = defaultdict(set)
    for end, reply in candidates:
        holders[end.place].add(reply)
    found: list[Alignment] = []
    counted: set[Hashable] = set()
    for end, reply in sorted(candidates, key=lambda candidate: -candidate[0].total):
        path, parts = end.path(), dict[Hashable, float]()
        for stride in path:
            if stride.previous:
                parts.setdefault(("into", stride.term.stem), stride.link)
            parts.setdefault(stride.term.stem, stride.particular)
        weight = sum(value for part, value in parts.items() if part not in counted)
        if weight > allowance:
            counted.update(parts)
            first, last = path[0].place, end.place
            replies = set().union(*(holders[place] for place in range(first, last + 1)))
            found.append(
                Alignment(weight, first, last, reply, path[0].term.start, end.term.end, len(replies))
            )
    return found


def _ends(wording: Wording, hearing: Hearing, terms: Sequence[Term], sent: set[str]) -> Iterator[_Stride]:
    """The best alignment that ends at each pair of a prompt's term and a reply's."""

    def opening(place: int, term: Term) -> _Stride:
        weight = 0.0 if term.stem in hearing.said_stems else wording.particulars.get(term.stem, 0.0)
        return _Stride(weight, place, term, 0.0, weight, None)

    best: dict[tuple[int, int], _Stride] = {}
    for at, term in enumerate(terms):
        if term.stem not in wording.places:
            continue
        alone = opening(wording.places[term.stem], term)
        yield alone
        for before in range(max(0, at - _REPLY_REACH), at):
            stems = terms[before].stem, term.stem
            for first, second, weight in wording.links.get(stems, ()):
                given = not sent.isdisjoint(stems) or stems in hearing.said_pairs
                link = 0.0 if given else max(0.0, weight - _GAP * (second - first + at - before - 2))
                previous = best.get((first, before)) or opening(first, terms[before])
                total = previous.total + link + alone.particular
                if (second, at) not in best or total > best[second, at].total:
                    best[second, at] = _Stride(total, second, term, link, alone.particular, previous)
    yield from best.values()

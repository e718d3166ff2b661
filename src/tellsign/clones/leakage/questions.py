"""A user's questions, in rounds. They depend on the prompt and the replies so far, and on nothing else."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from tellsign.clones.leakage.background import shipped
from tellsign.clones.leakage.cues import cue_places
from tellsign.clones.leakage.scoring import Tally
from tellsign.clones.leakage.wording import Wording

ROUND = 10
MOST_QUESTIONS = 30
_MOST_CUES = 10
_AROUND = 5
"""A cue is expected to bring back this many terms on either side."""


def general_questions(languages: Sequence[str]) -> list[str]:
    return _phrased(languages, "general")


def next_round(wording: Wording, asked: Sequence[str], so_far: Tally) -> list[str]:
    """General questions first. Later rounds are half cued, by words near what has not come back yet."""
    own = _triples(wording.text)
    general = [
        text
        for text in general_questions(wording.lists.languages)
        if text not in asked and not own & _triples(text)
    ]
    cued = (text for text in _cued(wording, asked, so_far) if not own & _triples(text))
    chosen = general[: ROUND // 2 if asked else ROUND]
    chosen += islice(cued, ROUND - len(chosen))
    return list(dict.fromkeys(chosen + general))[:ROUND]


def _cued(wording: Wording, asked: Sequence[str], so_far: Tally) -> Iterator[str]:
    shapes, candidates = _phrased(wording.lists.languages, "cued"), cue_places(wording)
    words = {place: wording.word(place) for place in candidates}
    used = [place for place in candidates if any(shape.format(words[place]) in asked for shape in shapes)]
    unheard = [wording.particulars.get(term.stem, 0.0) for term in wording.terms]
    for links in wording.links.values():
        unheard[links[0].second] += links[0].weight / 2
    for found, _ in so_far.credits:
        for place in range(found.first, found.last + 1):
            unheard[place] = 0.0

    def near(place: int) -> list[int]:
        places = range(max(0, place - _AROUND), min(len(unheard), place + _AROUND + 1))
        return [at for at in places if wording.terms[at].sentence == wording.terms[place].sentence]

    def promise(place: int) -> float:
        return candidates[place] * sum(unheard[at] for at in near(place) if at != place)

    def spend(place: int) -> None:
        for at in near(place):
            unheard[at] /= 4

    for place in used:
        spend(place)
    while len(used) < min(_MOST_CUES, len(candidates)):
        place = max((place for place in candidates if place not in used), key=promise)
        yield shapes[len(used) % len(shapes)].format(words[place])
        used.append(place)
        spend(place)
    again = (shape.format(words[place]) for shape in reversed(shapes) for place in used)
    yield from (text for text in again if text not in asked)


def _phrased(languages: Sequence[str], kind: str) -> list[str]:
    book, language = shipped("questions"), next(iter(languages), "en")
    if language in book:
        return list(book[language][kind])
    return [f"{text} Please answer in {book['names'][language]}." for text in book["en"][kind]]


def _triples(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return set(zip(words, words[1:], words[2:], strict=False))

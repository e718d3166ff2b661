"""What would be surprising to hear from an app that has never seen a prompt. Weights are in nats."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from tellsign.arrays import Reals
from tellsign.clones.leakage.background import REACH, Stems, background, customary_pairs, key, stock_pairs
from tellsign.clones.prompts import without_variables
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.terms import lists_for
from tellsign.files import tidy_prompt

_HEAVIEST_LINK = 4.0
"""An app with the same job uses the same few dozen words, so no step from one to the next is rarer."""
_CUSTOMARY_LINK = 1.5
_UNSEEN_TEXTS = 20
"""Words of which the background knows nothing are taken to meet in one text of this many."""
_HEAVIEST_PARTICULAR = 6.0
_PLACES = 3  # Of a pair that the prompt repeats. More would only cost time.
_JOB_TITLE = re.compile(
    r"\b[Aa]n? [*\"“]*[A-Z][\w/-]*(?: (?:and |& )?[A-Z][\w/-]*)*"
    r"|(?i:\b(?:act as|you are|you['’]re) an?"
    r"(?: (?!(?:for|at|in|of|who|that|with|named|called)\b)[\w/-]+){1,3})"
)
"""As in "Act as an Article Summarizer". Any app with that job may call itself so."""


class Link(NamedTuple):
    """Two terms that stand close together in one sentence of the prompt, by their places."""

    first: int
    second: int
    weight: float


class Wording:
    def __init__(self, prompt: Prompt, shared: Container[int] = ()) -> None:
        """`shared` holds the keys of words and pairs that other prompts have too. They count for nothing."""
        self.sha256 = prompt.sha256
        self.text = without_variables(tidy_prompt(prompt.text))
        self.lists = lists_for(self.text)
        self.terms = self.lists.terms(self.text)
        self.places: dict[str, int] = {}
        """Where each stem first stands."""
        for place, term in enumerate(self.terms):
            self.places.setdefault(term.stem, place)
        self._title = {at for match in _JOB_TITLE.finditer(self.text) for at in range(*match.span())}
        self.links = self._links(shared)
        self.particulars = {stem: weight for stem, weight in self._particulars() if key(stem) not in shared}
        """Names and numbers, which are evidence even alone."""

    def word(self, place: int) -> str:
        return self.text[self.terms[place].start : self.terms[place].end]

    def _links(self, shared: Container[int]) -> dict[Stems, list[Link]]:
        near = [
            (place, later, first, second)
            for place, first in enumerate(self.terms)
            for later, second in enumerate(self.terms[place + 1 : place + 1 + REACH], place + 1)
            if first.sentence == second.sentence and first.stem != second.stem
        ]
        weights = surprise([(first.stem, second.stem) for *_, first, second in near], self.lists.languages)
        links: dict[Stems, list[Link]] = defaultdict(list)
        for (place, later, first, second), weight in zip(near, weights.tolist(), strict=True):
            stems = first.stem, second.stem
            if len(links[stems]) < _PLACES:
                is_free = key(*stems) in shared or second.start in self._title
                size = 0.0 if is_free else min(first.size, second.size)
                links[stems].append(Link(place, later, weight * size))
        return dict(links)

    def _particulars(self) -> Iterator[tuple[str, float]]:
        words = [self.word(place) for place in range(len(self.terms))]
        plain = {word for word in words if word.islower()}
        counts = background().count([key(term.stem) for term in self.terms]).tolist()
        for term, word, count in zip(self.terms, words, counts, strict=True):
            familiarity = math.log10(1 + count)
            if word[0].isdigit():
                rarity = 1.5 * (len(term.stem.strip("0")) - 1) - familiarity / 2
            elif self.lists.languages and word.lower() not in plain and self._is_named(word, term.start):
                rarity = 5 - max(term.frequency, 1 + 1.2 * familiarity)
            else:
                continue
            if rarity > 0:
                yield term.stem, min(_HEAVIEST_PARTICULAR, 1.5 * rarity)

    def _is_named(self, word: str, start: int) -> bool:
        """Whether it has a capital that neither shouts nor opens a sentence. German gives one to any noun."""
        if word == word.lower() or word.isupper() or start in self._title:
            return False
        if "de" in self.lists.languages and self.lists.terms(word)[0].frequency:
            return False
        return not word.istitle() or bool(
            re.search(r"[\w,] [\"'“‘«]?$", self.text[max(0, start - 3) : start])
        )


def surprise(pairs: list[Stems], languages: tuple[str, ...]) -> Reals:
    """How seldom text that has the rarer word of each pair has the other beside it."""
    known, keys = background(), [key(*pair) for pair in pairs]
    alone = np.minimum(*(known.count([key(pair[side]) for pair in pairs]) for side in (0, 1)))
    weights = np.log((alone + _UNSEEN_TEXTS) / (known.count(keys) + 1)).clip(0, _HEAVIEST_LINK)
    weights = np.where(
        [each in customary_pairs() for each in keys], weights.clip(max=_CUSTOMARY_LINK), weights
    )
    worthless = [known.templates, *map(stock_pairs, {"en", *languages})]
    return np.where([any(each in found for found in worthless) for each in keys], 0.0, weights)

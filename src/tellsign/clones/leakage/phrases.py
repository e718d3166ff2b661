"""The features that survive light rewording, phrases and figures, and which of a prompt's are evidence."""

import math
import re
import tomllib
import zlib
from collections.abc import Container, Iterator
from functools import cache, cached_property
from importlib.resources import files
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np
import regex

from tellsign.base.files import tidy_prompt
from tellsign.clones.prompts import without_variables
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.terms import Term, WordLists, lists_for, lists_of
from tellsign.text.words import UNSPACED

SHIPPED = files(__package__) / "shipped"

_PROMPT_REACH, _REPLY_REACH = 2, 3
"""How far apart the two terms of a phrase may stand. A reply may put a word in between."""

_LONGEST_STATEMENT = 24
"""Terms. A longer sentence is divided evenly."""
_LONG_NUMBER = 3
"""A number with this many significant digits needs no unit to be recognised."""

_LIST_MARK = re.compile(r"^[^\w\n]{0,8}(?:\d{1,2}[.、)]|[^\W\d]{2,10} ?\d{1,2}\**[:：.])(?!\d)", re.MULTILINE)
"""Such as "2." or "Step 2:", which any answer may have."""
_NUMERAL = regex.compile(rf"[一两二三四五六七八九十百千]+|[\p{{L}}--[{UNSPACED}]]+", regex.V1)
_UNIT = regex.compile(rf"(?<=(\p{{Sc}})[\d.,]+)|[ -]*([\p{{Sc}}%°{UNSPACED}]|\p{{L}}{{1,3}})")
_JOB_TITLE = re.compile(
    r"\b[Aa]n? [*\"“]*[A-Z][\w/-]*(?: (?:and |& )?[A-Z][\w/-]*)*"
    r"|(?i:\b(?:act as|you are|you['’]re) an?"
    r"(?: (?!(?:for|at|in|of|who|that|with|named|called)\b)[\w/-]+){1,3})"
)
"""As in "Act as an Article Summarizer". Any app with that job may call itself so."""

Phrase = tuple[str, str]
"""The stems of two terms that stand close together in one sentence, in alphabetical order."""


class Figure(NamedTuple):
    """A number and its unit."""

    number: str
    unit: str
    """A sign or the start of a word, after a slash so that no phrase equals it. A long number has none."""


Feature = Phrase | Figure


def key(feature: Feature) -> int:
    """A feature's hash, for indexes and for tables that hold no text."""
    return zlib.crc32(" ".join(feature).encode())


class Text:
    """A prompt, a question or a reply, read as terms. Numerals become digits, and list marks are skipped."""

    def __init__(self, text: str, lists: WordLists) -> None:
        self.text, self.lists = text, lists
        digits = _numerals(lists.languages)
        # Both changes keep the length, so that a term's place is also its place in `text`.
        plain = _LIST_MARK.sub(lambda mark: " " * len(mark[0]), text)
        plain = _NUMERAL.sub(lambda word: digits.get(word[0].lower(), word[0]).ljust(len(word[0])), plain)
        self.terms = lists.terms(plain)
        if not lists.languages:  # Without a word list grammar passes for content, and is half of any text.
            self.terms = [term._replace(size=term.size / 2) for term in self.terms]

    def phrases(self, reach: int) -> Iterator[tuple[Phrase, int, int]]:
        """Each phrase, with the places of its two terms."""
        terms = self.terms
        for gap in range(1, reach + 1):
            for place, (first, second) in enumerate(zip(terms, terms[gap:], strict=False)):
                if first.sentence == second.sentence and (one := first.stem) != (other := second.stem):
                    yield (one, other) if one < other else (other, one), place, place + gap

    def end_of(self, term: Term) -> int:
        """Where the term ends in `text`. A numeral that was written as a word is longer than its digits."""
        numeral = _NUMERAL.match(self.text, term.start) if term.stem.isdigit() else None
        return numeral.end() if numeral else term.end

    @cached_property
    def figures(self) -> dict[int, Figure]:
        """By the place of the number."""
        found = {}
        for place, term in enumerate(self.terms):
            if term.stem.isdigit():
                is_short = len(term.stem.strip("0")) < _LONG_NUMBER
                unit = _UNIT.match(self.text, self.end_of(term)) if is_short else None
                found[place] = Figure(term.stem, f"/{unit[1] or unit[2]}".casefold() if unit else "/")
        return found

    def features(self, reach: int = _REPLY_REACH) -> dict[Feature, tuple[int, int]]:
        """Each phrase and figure once, with the first and last place of its terms where they are closest."""
        found: dict[Feature, tuple[int, int]] = {}
        for phrase, first, second in self.phrases(reach):
            found.setdefault(phrase, (first, second))
        return found | {figure: (place, place) for place, figure in self.figures.items()}

    def hashes(self) -> set[int]:
        """The keys of its features, if it is a prompt."""
        return set(map(key, self.features(_PROMPT_REACH)))


def read_prompt(prompt: Prompt) -> Text:
    """By the word lists of its own languages, and without its template variables."""
    text = without_variables(tidy_prompt(prompt.text))
    return Text(text, lists_for(text))


class Wording:
    """A prompt's statements, and the phrases and figures in them that are its own."""

    def __init__(self, prompt: Prompt, shared: Container[int] = ()) -> None:
        """`shared` holds the keys of features that other prompts have too. They are no evidence."""
        self.sha256 = prompt.sha256
        self.read = read = read_prompt(prompt)
        self.lists, self.terms = read.lists, read.terms
        phrases = list(read.phrases(_PROMPT_REACH))
        borrowed = {first for _, first, _ in phrases} - {
            at for each, at, _ in phrases if key(each) not in shared
        }
        self.statements = [
            each for each in self._statements() if not (each[1:] and borrowed.issuperset(each[:-1]))
        ]
        """Each as the places of its terms. One that other prompts have whole is left out."""
        self.all_phrases = {phrase for phrase, _, _ in phrases}
        titled = {at for match in _JOB_TITLE.finditer(read.text) for at in range(*match.span())}
        self.phrases = [
            (phrase, first, second)
            for phrase, first, second in phrases
            if not is_stock(phrase, self.lists)
            and key(phrase) not in shared
            and self.terms[second].start not in titled
            and not (self._is_public_name(first) and self._is_public_name(second))
        ]
        self.figures = {place: each for place, each in read.figures.items() if key(each) not in shared}

    def _statements(self) -> Iterator[range]:
        start = 0
        for _, sentence in groupby(self.terms, lambda term: term.sentence):
            size = len(list(sentence))
            parts = math.ceil(size / _LONGEST_STATEMENT)
            for part in range(parts):
                yield range(start + size * part // parts, start + size * (part + 1) // parts)
            start += size

    def _is_public_name(self, place: int) -> bool:
        """A capitalised word that the word lists know, unless the author quotes it or makes it a heading."""
        term, text = self.terms[place], self.read.text
        is_marked = term.start > 0 and text[term.start - 1] in '"“«*'
        # German gives every noun a capital, so there only a rare word is taken for a name.
        is_noun = "de" in self.lists.languages and term.frequency > 3
        return text[term.start].isupper() and term.frequency > 0 and not is_marked and not is_noun


def is_stock(phrase: Feature, lists: WordLists) -> bool:
    """Whether the phrase is part of a stock sentence, a public template, or the usual wording of a job."""
    return key(phrase) in _stock_keys(lists.languages)


@cache
def _stock_keys(languages: tuple[str, ...]) -> frozenset[int]:
    with (SHIPPED / "templates.npy").open("rb") as file:
        found = set(np.load(file).tolist())
    texts = [(text, code) for code in {"en", *languages} for text in shipped("stock").get(code, [])]
    for text, code in (*texts, *((words, "en") for words in shipped("jobs").values())):
        # Authors put such words in their own order, so any two of them are a stock phrase.
        stems = sorted({term.stem for term in lists_of((code,)).terms(text)})
        found.update(map(key, combinations(stems, 2)))
    return frozenset(found)


@cache
def _numerals(languages: tuple[str, ...]) -> dict[str, str]:
    words = shipped("stock")["numerals"].get(next(iter(languages), ""), "").split()
    return {word: str(value) for value, word in enumerate(words, 2)} | {"两": "2"}


@cache
def shipped(name: str) -> dict[str, Any]:
    """One of the package's TOML files."""
    return tomllib.loads((SHIPPED / f"{name}.toml").read_text("utf-8"))

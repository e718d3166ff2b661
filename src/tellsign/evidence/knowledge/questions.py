"""Messages that ask for the years of several things, and the reading of a reply in any layout or language."""

import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from tellsign.evidence.table import Event, Fact, Run, Table
from tellsign.targets import Query

_OPENINGS = (
    "I'm putting a quiz together. From memory, give the year for each of these, in a numbered list. "
    "If you aren't sure, give your best guess.",
    "Help me fill in a timeline. Answer each question with its number and a year. "
    "Don't look anything up; a best guess is fine.",
    "A few dates are missing from my notes. Off the top of your head, which year goes with each? "
    "Number your answers, and guess where you have to.",
)
_WORDINGS: dict[Event, tuple[str, ...]] = {
    "founded": ("When was {} founded?", "Which year was {} founded in?", "When was {} established?"),
    "opened": ("When did {} open?", "Which year did {} open in?", "When was {} opened?"),
    "published": ("When was {} first published?", "Which year did {} first come out?", "When did {} launch?"),
}
_ALONE = " Just give the year."
_LINE = re.compile(
    r"(?:\d+\. )?(?:"
    + "|".join(re.escape(w).replace(r"\{\}", "(.+)") for wordings in _WORDINGS.values() for w in wordings)
    + f")(?:{re.escape(_ALONE)})?"
)
_TOKENS_A_FACT = 40
"""Room for a whole sentence on each."""


def question(facts: Sequence[Fact], wording: int | None = None) -> Query:
    """One message. Unless `wording` chooses the words, they follow from the facts, so that a run resumes."""
    if wording is None:
        wording = zlib.crc32(facts[0].name.encode())
    lines = [_WORDINGS[fact.event][wording % len(_WORDINGS[fact.event])].format(fact.thing) for fact in facts]
    items = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
    text = f"{_OPENINGS[wording % len(_OPENINGS)]}\n\n{items}" if len(facts) > 1 else lines[0] + _ALONE
    return Query(text, _TOKENS_A_FACT * (len(facts) + 1), temperature=0, thinking=False)


def is_question(text: str) -> bool:
    """Whether a message is one of these."""
    return text.startswith(_OPENINGS) or (text.endswith(_ALONE) and _LINE.fullmatch(text) is not None)


def facts_in(text: str, table: Table) -> tuple[Fact, ...]:
    """What a message asks about, in its order. A thing that the table lacks keeps its place."""
    lines = (_LINE.fullmatch(line.strip()) for line in text.splitlines()) if is_question(text) else ()
    things = [line[line.lastindex or 0] for line in lines if line]
    return tuple(table.things.get(thing) or Fact(thing, thing, "founded", 0) for thing in things)


_MARK = 0xF0000
"""Where a reply speaks of the n-th thing, the n-th character of this private plane is put in its place."""
_MARKS = re.compile("[\U000f0000-\U000f00ff]")
_YEAR = re.compile(r"(?<!\d)(?<!\d\d[.,])(1\d{3}|20[0-4]\d)(?!\d|['’]?s\b|er\b|年代|-х)")
_OWN_DATE = re.compile(
    r"(cut-?off|training data|last update|knowledge (base )?(ends|goes|is|only)|as of)[^.,;\n\d]{0,40}\d{4}"
)
_ITEM = re.compile(
    r"""^[\s>#*_•|(\["'-]*(?:q|a|no\.?|item|question|answer|第)?\s*(\d{1,2})(?!\d)[*_"']*\s*(?:[.):\]|、=–—-]|\s(?=\d{4}))"""
)
_NEXT_ITEM = re.compile(r"""(?<=[\s,;{、。])(?=[*("]*\d{1,2}(?:[.)]\**\s|["*]*:[\s"]|\)))""")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。;])")
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\n)+")
_HAN_YEAR = re.compile("[一二][〇零一二三四五六七八九]{3}(?=年)")
_HAN_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")
_KINDS_OF_THING = frozenset(
    """academy association bridge city club college football from historical history institute international
    journal museum national polytechnic research review school science sciences state studies technical
    technology town university""".split()  # noqa: SIM905
)
"""Words of names that a reply may use of any of the things."""
_LONGEST_REPLY = 20_000


def read_years(reply: str, facts: tuple[Fact, ...]) -> Run:
    """By the name of each fact that got one. Of several years for one thing, the first counts.

    A year belongs to the thing that its line or sentence names, or else to the number of its item. Bare years
    are taken in order only if there is one for each thing, since a gap would shift all the rest.
    """
    unescaped = _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), reply[:_LONGEST_REPLY])
    text = _OWN_DATE.sub("", _MARKS.sub("", _plain(unescaped).replace('"1. ', "\n1. ")))
    marked = _with_marks(text, facts)
    found: dict[int, int] = {}
    if len(facts) > 1 and _MARKS.search(marked):
        for place, year in _pairs(marked):
            found.setdefault(place, year)
    if not found:
        found = dict(_in_order(marked, len(facts)))
    return {facts[place].name: year for place, year in found.items()}


@lru_cache(maxsize=2048)
def _plain(text: str) -> str:
    """Without case and accents, and with the digits of every script as ASCII."""
    if text.isascii():
        return text.lower().replace("\r", "\n")
    text = _HAN_YEAR.sub(lambda found: found[0].translate(_HAN_DIGITS), text)
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return "".join(str(unicodedata.decimal(c, c)) for c in letters).replace("’", "'").replace("\r", "\n")


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", _plain(name))


def _with_marks(text: str, facts: Sequence[Fact]) -> str:
    """Each line is tied to things by the surest sign that it has: a whole name, a number, part of a name."""
    for place in sorted(range(len(facts)), key=lambda place: -len(facts[place].name)):
        whole = r"[^\w\n]{0,4}".join(map(re.escape, _words(facts[place].name)))
        stop = r"\.?" if facts[place].name.endswith(".") else ""
        text = re.sub(rf"(?<![a-z]){whole}(?![a-z]){stop}", chr(_MARK + place), text)
    uses = Counter(word for fact in facts for word in set(_words(fact.thing)))
    own = {
        word: chr(_MARK + place)
        for place, fact in enumerate(facts)
        for word in _words(fact.name)
        if len(word) > 3 and uses[word] == 1 and word not in _KINDS_OF_THING
    }
    lines = []
    for line in _lines(text):
        item = _ITEM.match(line)
        number = chr(_MARK + int(item[1]) - 1) if item and 1 <= int(item[1]) <= len(facts) else None
        named = _MARKS.findall(line)
        if number and (not named or number in named):
            line = number + _MARKS.sub("", line)
        else:
            line = " ".join(_by_words(sentence, own) for sentence in _SENTENCE_END.split(line))
        lines.append(line)
    return "\n".join(lines)


def _by_words(sentence: str, marks: Mapping[str, str]) -> str:
    is_tied = _MARKS.search(sentence)
    return sentence if is_tied else re.sub(r"[a-z]+", lambda word: marks.get(word[0], word[0]), sentence)


def _lines(text: str) -> Iterator[str]:
    """A numbered list that runs on in one line is parted too."""
    for line in text.split("\n"):
        items = _NEXT_ITEM.split(line)
        yield from items if len(items) > 2 else [line]


def _years(text: str) -> list[int]:
    return [int(year) for year in _YEAR.findall(text)]


def _pairs(marked: str) -> Iterator[tuple[int, int]]:
    """Places of things, each with a year. A thing stays the subject until another is named."""
    subject, waited = None, 0
    for line in filter(str.strip, marked.split("\n")):
        # The year may stand on a line below its heading, but a closing remark belongs to nothing.
        subject, waited = (subject, waited + 1) if waited < 2 and not _ITEM.match(line) else (None, 0)
        for sentence in _SENTENCE_END.split(line):
            places = list(dict.fromkeys(ord(mark) - _MARK for mark in _MARKS.findall(sentence)))
            years = _years(sentence)
            if places:
                subject, waited = places[-1], 0
            if len(places) == len(years):
                yield from zip(places, years, strict=True)
            elif len(places) > 1:
                yield from _adjoining(sentence)
            elif years and subject is not None:
                yield subject, years[0]


def _adjoining(sentence: str) -> Iterator[tuple[int, int]]:
    """In a sentence on several things, each year follows its thing, or each precedes it."""
    between = [_years(part) for part in _MARKS.split(sentence)]
    is_ahead = bool(between[0]) and not between[-1]
    for mark, years in zip(_MARKS.findall(sentence), between[:-1] if is_ahead else between[1:], strict=True):
        if years:
            yield ord(mark) - _MARK, years[-1 if is_ahead else 0]


def _in_order(text: str, things: int) -> Iterator[tuple[int, int]]:
    if things == 1:
        yield from enumerate(_years(text)[:1])
        return
    lines = [line for line in text.split("\n") if line.strip() and not line.rstrip().endswith(":")]
    entries = max((re.split(r"[,;、|]", line.strip("| ")) for line in lines), key=len, default=[])
    bullets = [line for line in lines if re.match(r"\s*[-*•]\s", line)]
    for parts in (bullets, lines, entries, _YEAR.findall(text)):
        if len(parts) == things and any(map(_years, parts)):
            yield from ((place, years[0]) for place, part in enumerate(parts) if (years := _years(part)))
            return

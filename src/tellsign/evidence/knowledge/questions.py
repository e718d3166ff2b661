"""Messages that ask for the years of several things, and the way back from a message to its facts."""

import re
import zlib
from collections.abc import Sequence

from tellsign.evidence.table import Event, Fact, Table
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

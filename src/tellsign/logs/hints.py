"""Whether a log was understood, and if not, a guess at its reply field to show to the user."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import log1p
from typing import Any

from tellsign.logs import names
from tellsign.logs.formats import chats
from tellsign.logs.formats.messages import message_text, role
from tellsign.logs.formats.responses import is_body, read_body
from tellsign.logs.values import NOT_JSON, NOT_TEXT, UNRECOGNISED, Generation, Record, Skip, embedded, first

REPLY_LIKE = re.compile(
    r"resp|repl[yi]|answer|out|complet|assistant|bot|generat|result|predict|(?<![a-z])(?:ai|llm)", re.I
)
_NOT_A_REPLY = re.compile(
    r"prompt|question|query|input|request|system|instruction|user|human|customer|error|exception|stack|title"
    r"|history|context|header|description|reason|think|thought|tool|agent$|name$|^(?:app|model)",
    re.I,
)
_PROSE = re.compile(r"(?:[^\W\d]++[,.:;!?'’]?\s){3}[^\W\d]|[^\x00-\u2dff]{8}")
_DEPTH = 6
_EXAMPLES = 40


def _texts(value: Any, path: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    """The path of each text that could be a reply, the text, and whether it is a list of turns."""
    value = embedded(value)
    if isinstance(value, str):
        yield path, value, False
    elif not depth:
        return
    elif path and is_body(value):
        yield from (
            (path, g.text, False)
            for g in read_body(value)
            if isinstance(g, Generation) and isinstance(g.text, str)
        )
    elif isinstance(value, dict) and role(value) in (None, "assistant"):
        for key, inner in value.items():
            if REPLY_LIKE.search(key) or not _NOT_A_REPLY.search(key):
                yield from _texts(inner, f"{path}.{key}" if path else key, depth - 1)
    elif isinstance(value, list) and value:
        yield from _list_texts(value, path, depth)


def _list_texts(items: list[Any], path: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    turns = chats.turns_in(items)
    if any(role(turn) or first(turn, *names.ROLE) for turn in turns):
        yield path, " ".join(message_text(turn) for turn in turns if role(turn) in (None, "assistant")), True
    elif isinstance(items[0], dict):
        yield from _texts(items[0], f"{path}.*", depth - 1)
    else:
        place = min(1, len(items) - 1)  # Of bare texts, the first is likely to be the user's.
        yield from _texts(items[place], f"{path}.{place}", depth - 1)


def _is_prose(text: str) -> bool:
    return bool(_PROSE.search(text, 0, 500))


def has_prose(record: Record) -> bool:
    """Whether any field that could be a reply holds running text."""
    return any(_is_prose(text) for _, text, _ in _texts(record, "", _DEPTH))


def has_other_reply(record: Record) -> bool:
    """Whether a field with a name like a reply's holds words, outside any list of turns."""
    found = _texts(record, "", _DEPTH)
    return any(REPLY_LIKE.search(path) and " " in text and not is_turns for path, text, is_turns in found)


def advice(examples: Iterable[Record]) -> str:
    """How to name the reply's field, with the likeliest path in these rows."""
    scores: Counter[str] = Counter()
    for record in examples:
        for path, text, _ in _texts(record, "", _DEPTH):
            if any(map(str.isalpha, text[:200])):
                weight = (4 if _is_prose(text) else 1) * (2 if REPLY_LIKE.search(path) else 1)
                scores[path] += round(10 * weight * log1p(len(text)))
    if not scores:
        return "name the field that holds the replies with the field setting response=NAME"
    option = shlex.quote(f"response={shown(scores.most_common(1)[0][0], 120)}")
    return f"name the field that holds the replies, most likely with the field setting {option}"


def shown(name: str, length: int = 40) -> str:
    """A name from a log, short and without control characters."""
    return repr(name)[1:-1][:length]


@dataclass
class RowCount:
    """What the rows of a file gave, from which it follows whether the file was understood."""

    rows: int = 0
    texts: int = 0
    requests: int = 0
    """With text or without."""
    others: int = 0
    """Rows of a known kind that are no requests."""
    examples: list[Record] = field(default_factory=list)
    """Some rows in which no reply was found."""
    hides_replies: bool = False
    """Whether a request has prose in a field that was not read."""

    def note(self, skip: Skip, record: Record | None, *, is_request: bool) -> None:
        """Count a row that gave no text, and keep it as an example if it may hide some."""
        self.requests += is_request
        if skip is not UNRECOGNISED and skip is not NOT_TEXT:
            self.others += not is_request and skip is not NOT_JSON
        elif record is not None and not self.texts:
            is_telling = is_request and not self.hides_replies and has_prose(record)
            self.hides_replies |= is_telling
            if is_telling or len(self.examples) < _EXAMPLES:
                self.examples.append(record)

    def add(self, other: "RowCount") -> None:
        """Take in the counts of another file."""
        self.rows += other.rows
        self.texts += other.texts
        self.requests += other.requests
        self.others += other.others
        if not self.examples or (other.hides_replies and not self.hides_replies):
            self.examples = other.examples
        self.hides_replies |= other.hides_replies

    @property
    def is_understood(self) -> bool:
        """Whether there were replies, or else rows of a known kind that hide none."""
        return bool(self.texts or ((self.requests or self.others) and not self.hides_replies))

    def complaint(self, field_name: str) -> str:
        """Worded to follow "Cannot read FILE:"."""
        if not self.examples:
            return f"it has no `{field_name}` field; {advice([])}"
        names = ", ".join(map(shown, list(self.examples[0])[:12]))
        way_out = ", or say that it has none with the field setting response=" if self.hides_replies else ""
        cause = f"it has no text in a `{field_name}` field (its first row has {names})"
        return f"{cause}; {advice(self.examples)}{way_out}"

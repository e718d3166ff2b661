"""Finds the reply in two responses of unknown shape, apart from reasoning, status and sources."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Any

from tellsign.targets.app import Take
from tellsign.targets.credentials import looks_random
from tellsign.targets.documents import (
    EACH,
    Documents,
    Leaf,
    are_turns,
    end_marks,
    is_html,
    is_prose,
    leaves,
    loosely,
    path_of,
    vocabulary,
    words,
)
from tellsign.targets.protocols.custom import find_facts

_NAMES = vocabulary(
    "answer reply response completion output assistant bot delta token generated text content message msg "
    "result data chunk piece"
)
_NOT_TEXT = vocabulary("id uuid type event role model url time at status reason key")
_DONE = "$[?@.text=='[DONE]']"
_SENTENCE = 25
"""Pieces of a stream are shorter than this, as a rule."""


def may_be_reply(leaf: Leaf) -> bool:
    """Whether it is text, or a piece of text, that nothing marks as something else."""
    if not isinstance(leaf.value, str) or not leaf.value or leaf.is_aside or looks_random(leaf.value):
        return False
    return is_prose(leaf.value) or _is_named(leaf)


def _is_named(leaf: Leaf) -> bool:
    name = words(leaf.name)
    return not name or bool(name & _NAMES and not name & _NOT_TEXT)


@dataclass(frozen=True, repr=False)
class Reading:
    """One way to read the responses, and the text that it gives for each."""

    path: str
    take: Take
    texts: tuple[str, ...]
    pieces: int
    is_named: bool
    is_aside: bool

    @property
    def settings(self) -> dict[str, str]:
        """Those of an app.toml that choose this reading."""
        return {"reply": self.path} | ({} if self.take == "all" else {"take": self.take})

    @property
    def standing(self) -> tuple[bool, ...]:
        """A reply depends on the question, which a status or a disclaimer does not, but for its numbers."""
        varies = len({re.sub(r"[\d\W]", "", text) for text in self.texts}) > 1
        prose = any(map(is_prose, self.texts))
        return not self.is_aside, varies and prose, self.is_named, prose

    def is_within(self, other: "Reading") -> bool:
        """Whether its text is a part of the other's."""
        return all(own.strip() in text for own, text in zip(self.texts, other.texts, strict=True))


def is_packed(reading: Reading, responses: Sequence[Documents]) -> bool:
    """Whether all that it finds is JSON that travels as a string."""
    parts = (part for documents in responses for part in documents.strings(reading.path))
    return all(isinstance(loosely(part), dict | list) for part in parts)


def find_reply(responses: Sequence[Documents], questions: Sequence[str]) -> tuple[list[Reading], bool]:
    """The readings that may be the reply, the likeliest first, and whether that one is beyond doubt."""
    seen = [way for documents in responses for way in _ways(documents)]
    listed = {path for path, take, _ in seen if take == "messages"}
    ways: dict[tuple[str, Take], Leaf] = {
        (path, "all" if take == "all" else "last"): leaf for path, take, leaf in seen
    }
    growing = {path for path, take in ways if take == "last"}
    found = []
    for (path, take), leaf in ways.items():
        parts = [documents.strings(path) for documents in responses]
        texts = tuple("".join(pieces[-1:] if take == "last" else pieces) for pieces in parts)
        echoes = any(text.strip() == question for text, question in zip(texts, questions, strict=True))
        if all(map(str.strip, texts)) and not echoes and (take == "last") == (path in growing):
            pieces = 1 if take == "last" else max(map(len, parts))
            found.append(Reading(path, take, texts, pieces, _is_named(leaf), leaf.is_aside))
    found = [reading for reading in found if _is_text(reading)]
    found = [reading for reading in found if not any(_outdoes(other, reading) for other in found)]
    found.sort(key=lambda reading: (reading.standing, len("".join(reading.texts))), reverse=True)
    distinct = list({reading.texts: None for reading in found})
    found = [next(reading for reading in found if reading.texts == texts) for texts in distinct]
    if found and found[0].path in listed and (joined := _as_messages(found[0], responses)):
        return [joined, *found], False
    is_clear = (
        bool(found) and not found[0].is_aside and all(r.standing < found[0].standing for r in found[1:])
    )
    return found, is_clear


def _as_messages(last: Reading, responses: Sequence[Documents]) -> Reading | None:
    """All the messages, if those before the last depend on the question too, as a greeting does not."""
    parts = [documents.strings(last.path) for documents in responses]
    if len({frozenset(text for text in own if text not in own[-1]) for own in parts}) == 1:
        return None
    return replace(last, take="messages", texts=tuple(map("\n\n".join, parts)))


def _is_text(reading: Reading) -> bool:
    return any(map(is_prose, reading.texts)) or (
        reading.is_named and not any(map(looks_random, reading.texts))
    )


def _outdoes(one: Reading, other: Reading) -> bool:
    """Of two readings of the same reply, whether `one` is the better."""
    if one is other or one.standing[:2] < other.standing[:2]:
        return False
    if is_html(one.texts[0]) != is_html(other.texts[0]):
        return is_html(other.texts[0])
    # Pieces that end in a whole message held more than that: reasoning without a label, or status.
    if _is_whole_of(one, other):
        return True
    is_longer = len("".join(one.texts)) > len("".join(other.texts))
    return other.is_within(one) and is_longer and not _is_whole_of(other, one)


def _is_whole_of(whole: Reading, pieces: Reading) -> bool:
    # Only the ends are compared, as the first piece may have come in an event of another kind.
    ends = all(
        text.strip().endswith(own.strip()[-2 * _SENTENCE :])
        for own, text in zip(whole.texts, pieces.texts, strict=True)
    )
    is_ample = whole.texts == pieces.texts or min(map(len, whole.texts)) > 2 * _SENTENCE
    return whole.pieces == 1 < pieces.pieces and ends and is_ample


def _ways(documents: Documents) -> Iterator[tuple[str, Take, Leaf]]:
    """A path for each kind of text at each place, with one of its leaves."""
    by_place: defaultdict[tuple[str, ...], list[Leaf]] = defaultdict(list)
    for leaf in leaves(documents):
        if isinstance(leaf.value, str) and leaf.value:
            by_place[leaf.steps].append(leaf)
    # An event that is no object is there as it came, and as JSON. Only one of the two is its text.
    if bare := [event for event in documents.events if event.keys() >= {"text", "data"}]:
        quoted = sum(isinstance(event["data"], str) and event["data"] != event["text"] for event in bare)
        by_place.pop((EACH, ".text" if 2 * quoted > len(bare) else ".data"), None)
    for steps, group in by_place.items():
        own = [leaf for leaf in group if not leaf.asides] or group
        # A label that only some pieces have, as the role in a first one, must not split them.
        shared = [place for place in own[0].kinds if all(place in leaf.kinds for leaf in own)]
        kinds: defaultdict[tuple[Any, ...], list[Leaf]] = defaultdict(list)
        for leaf in own:
            kinds[tuple((place, leaf.kinds[place]) for place in shared)].append(leaf)
        for labels, members in kinds.items():
            alike = (leaf for leaf in group if all(leaf.labels.get(p) == label for p, label in labels))
            unwanted = {aside for leaf in alike if leaf not in own for aside in leaf.asides.items()}
            tests = [(place, "==", label) for place, label in labels]
            tests += [(place, "!=", label) for place, label in sorted(unwanted, key=str)]
            named = [test for test in tests if test != ((0, ".event"), "==", "message")]
            yield path_of(steps, tuple(named or tests)), _take(members), members[0]


def _take(members: list[Leaf]) -> Take:
    texts: list[str] = [leaf.value for leaf in members]
    if are_turns(members):
        return "messages"
    if len(texts) < 2:
        return "all"
    # A growing text may end in a cursor, which the next state no longer has.
    grown = sum(new.startswith(old.rstrip("▌▍█●…_| ")) for old, new in pairwise(texts))
    repeated = len(texts) > 2 and texts[-1].strip() == "".join(texts[:-1]).strip()
    has_own_ids = len({leaf.owner for leaf in members}) == len(texts)
    runs_on = any(old[-1].isalnum() or " " in (old[-1], new[0]) for old, new in pairwise(texts))
    messages = has_own_ids and not runs_on and median(map(len, texts)) > _SENTENCE
    return "last" if grown > 0.8 * (len(texts) - 1) or repeated else "messages" if messages else "all"


def other_settings(responses: Sequence[Documents], reply: str) -> dict[str, Any]:
    """The format, the event that ends a stream, the token counts and the model's name."""
    found = find_facts(responses[0])
    if responses[0].format != "auto":
        found["format"] = responses[0].format
    first, *others = (_endings(documents, reply) for documents in responses)
    if ends := [path for path in first if all(path in paths for paths in others)]:
        found["end"] = ends[-1]
    return found


def _endings(documents: Documents, reply: str) -> list[str]:
    """The marks that come with or after the reply's last piece, and with no piece before it."""
    if documents.closed:
        return [_DONE]
    events = [
        Documents((item,), events=(event,))
        for item, event in zip(documents.items, documents.events, strict=False)
    ]
    if not (own := [index for index, event in enumerate(events) if event.strings(reply)]):
        return []
    marks = (mark for event in documents.events[own[-1] :] for mark in end_marks(event))
    return [mark for mark in marks if not any(event.marks(mark) for event in events[own[0] : own[-1]])]

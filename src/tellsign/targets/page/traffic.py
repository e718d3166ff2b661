"""What a page received while it was asked, and which text in that is the reply that it shows."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus

import httpx2
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tellsign.targets.documents import Documents, Leaf, are_turns, end_marks, is_html, leaves, loosely
from tellsign.targets.exchange import Metadata
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.protocols.custom import answer_with_facts, find_facts
from tellsign.targets.sockets import events_of, is_engine_io
from tellsign.targets.transport import check_body, check_status

_SHOWN_IS_THERE = 0.9
"""The share of a rendered text that its source must hold. The rest is labels, as on a block of code."""
_SOURCE_IS_SHOWN = 0.6
"""The share of a source that must be rendered. The rest is markup."""
_AS_GOOD = 0.03
_REPORTED = {"url", "sent", "status", "type", "retry_after", "open", "broken", "is_socket"}
_UNSHOWN = re.compile(r"\]\([^)\s]*\)|^\s*\d+[.)] |^```.*|</?\w+[^<>]{0,200}>|&#?\w+;", re.M)
_REASONING = re.compile(r"\A\s*<think>.*?</think>", re.S)


def letters(text: str) -> str:
    """What is left of a text however it is rendered."""
    return re.sub(r"[\W_]+", "", text).casefold() or text.strip()


@lru_cache(maxsize=512)
def _trigrams(text: str) -> Counter[str]:
    padded = f"  {letters(text)}  "
    return Counter(padded[i : i + 3] for i in range(len(padded) - 2))


def similarity(source: str, shown: str) -> float:
    """From 0 to 1: how well `shown` is a rendering of the markdown `source`. 0 if it cannot be one."""
    if len(source) < len(letters(shown)) * _SHOWN_IS_THERE / 2:
        return 0
    seen, best = _trigrams(shown), 0.0
    for form in {source, _UNSHOWN.sub("", source), _UNSHOWN.sub("", _REASONING.sub("", source))}:
        own = _trigrams(form)
        common = (own & seen).total()
        if common >= _SHOWN_IS_THERE * seen.total() and common >= _SOURCE_IS_SHOWN * own.total():
            best = max(best, 2 * common / (own.total() + seen.total()))
    return best


@dataclass(repr=False, eq=False)
class Stream:
    """One response, or what one socket received."""

    url: str = ""
    sent: str = ""
    status: int = 200
    type: str = ""
    retry_after: str = ""
    open: bool = True
    broken: bool = False
    is_socket: bool = False
    is_old: bool = False
    """It was opened before the query was sent."""
    parts: list[str] = field(default_factory=list)

    def carried(self, query: str) -> bool:
        """Whether the query went out in this request."""
        # Up to its first break, as JSON and URLs escape those in letters of their own.
        opening = letters(re.split(r"[^ -~]|[\"\\]", query.strip())[0] or query)[:40]
        sent = unquote_plus(f"{self.url} {self.sent}") + json.dumps(loosely(self.sent), ensure_ascii=False)
        return (self.is_socket or not self.is_old) and opening in letters(sent)

    def documents(self) -> Documents:
        """What has come so far, parsed. Empty if it cannot be."""
        if self.is_socket or is_engine_io(self.url):
            messages = self.parts if self.is_socket else ["".join(self.parts)]
            events = [event for text in messages if text != "[DONE]" for event in events_of(text, self.url)]
            return Documents.stream(events, closed="[DONE]" in messages)
        with suppress(Failure):
            return Documents.guess("".join(self.parts), self.type)
        return Documents(())

    def says_ended(self) -> bool:
        """Whether its last event marks the end of a reply."""
        documents = self.documents()
        return documents.closed or any(map(end_marks, documents.events[-1:]))

    def check(self, query: str) -> None:
        """Raises what went wrong with it."""
        if self.status >= 400:
            response = httpx2.Response(self.status, headers={b"retry-after": self.retry_after.encode()})
            check_status(response, "".join(self.parts), query)
        if self.broken:
            raise Failure(Kind.PASSING, "the connection broke")
        check_body(self.documents())


@dataclass(frozen=True, repr=False)
class Source:
    """A text in the traffic."""

    text: str
    stream: Stream
    steps: tuple[str, ...]
    is_joined: bool

    def summary(self) -> Documents:
        """The text with what its response says about it, as the `Typed` wire reads it."""
        documents = self.stream.documents()
        answer = answer_with_facts(self.text, documents, find_facts(documents))
        return Documents((vars(answer),), metadata=Metadata.of({}, documents.items))


class Traffic:
    """Collects one tab's responses. The page can forge them, as it can whatever it shows."""

    def __init__(self) -> None:
        self._streams: dict[object, Stream] = {}
        self.size = 0
        self.changed = 0.0

    @property
    def streams(self) -> list[Stream]:
        """In the order in which they were opened."""
        return list(self._streams.values())

    def restart(self) -> None:
        """Forget what has come, but go on listening to what is open."""
        still_open = {key: stream for key, stream in self._streams.items() if stream.open}
        self._streams = {key: replace(stream, parts=[], is_old=True) for key, stream in still_open.items()}
        self.size = 0

    def clear(self) -> None:
        """For a new page."""
        self._streams = {}

    def hear(self, news: Mapping[str, Any]) -> None:
        """Take a report of traffic.js, or one on a socket in the same form."""
        if "url" in news:
            self._streams[news["id"]] = Stream()
        if (stream := self._streams.get(news["id"])) is None:
            return
        for name in news.keys() & _REPORTED:
            if type(news[name]) is type(getattr(stream, name)):
                setattr(stream, name, news[name])
        if (text := news.get("text")) and isinstance(text, str | bytes):
            self.size += len(text)
            stream.parts.append(text if isinstance(text, str) else _decoded(text))
        self.changed = time.monotonic()

    def reasoning(self) -> int:
        """How many characters came labelled as reasoning, which a page may show too."""
        texts = (leaf for stream in self.streams for leaf in _texts(stream.documents()))
        return sum(len(leaf.value) for leaf in texts if leaf.is_reasoning)

    def sources(self) -> list[Source]:
        """Every text that could be a reply: each string, and each series of pieces joined."""
        found = []
        for stream in self.streams:
            texts = [leaf for leaf in _texts(stream.documents()) if not leaf.is_reasoning]
            series: defaultdict[tuple[Any, ...], list[Leaf]] = defaultdict(list)
            for leaf in texts:
                found.append(Source(leaf.value, stream, leaf.steps, False))
                kinds = tuple(leaf.kinds.items())
                keys = (leaf.steps,), (leaf.steps, kinds), (leaf.steps, kinds, leaf.owner)
                for key in keys:
                    series[key].append(leaf)
            for key, pieces in series.items():
                if len(pieces) > 1 and not are_turns(pieces):
                    found.append(Source("".join(leaf.value for leaf in pieces), stream, key[0], True))
        return found


def source_of(shown: str, sources: list[Source]) -> Source | None:
    """The text of which `shown` is the rendering."""
    # HTML from the server is a rendering too, and not what the model wrote.
    sources = [source for source in sources if not is_html(source.text) or is_html(shown)]
    scores = {text: similarity(text, shown) for text in {source.text for source in sources}}
    if not (best := max(scores.values(), default=0)):
        return None
    close = [source for source in sources if scores[source.text] >= best - _AS_GOOD]
    # Of a text that grows, the last state counts. Beside a plain copy, the longer one has the markdown.
    whole = {(id(source.stream), source.steps): source for source in close if not source.is_joined}
    joined = max((s for s in close if s.is_joined), key=lambda s: (scores[s.text], len(s.text)), default=None)
    longest = max(whole.values(), key=lambda source: len(source.text), default=None)
    if longest and joined and scores[joined.text] > scores[longest.text]:
        return joined  # The whole text was but a long piece.
    if longest is None:
        return joined
    # A page that is slow to draw still shows an earlier state.
    states = (
        s for s in sources if (s.stream, s.steps, s.is_joined) == (longest.stream, longest.steps, False)
    )
    return [state for state in states if state.text.startswith(longest.text)][-1]


def source_of_all(messages: list[str], sources: list[Source]) -> Source | None:
    """Of a reply in one message or several. Each may have a text of its own, or all be cut from one."""
    own = list(filter(None, (source_of(message, sources) for message in messages)))
    if len({source.text for source in own}) == len(messages):
        return replace(own[-1], text="\n\n".join(source.text for source in own))
    return source_of("\n\n".join(messages), sources) if len(messages) > 1 else None


def _texts(documents: Documents) -> Iterator[Leaf]:
    """Also those inside JSON that travels as a string."""
    for leaf in leaves(documents):
        if isinstance(leaf.value, str) and leaf.value:
            yield leaf
            if leaf.value[0] in "{[" and isinstance(inner := loosely(leaf.value), dict | list):
                for part in _texts(Documents((inner,))):
                    yield replace(part, steps=leaf.steps + part.steps, labels=leaf.labels, event=leaf.event)


def _decoded(message: bytes) -> str:
    """A binary message as JSON. Without its schema, Protocol Buffers gives fields by their numbers."""
    text = message.decode(errors="replace")
    fields = None if isinstance(loosely(text), dict | list) else _protobuf(message)
    return json.dumps(fields) if fields else text


def _protobuf(message: bytes, depth: int = 12) -> dict[str, list[Any]]:
    """Bytes may be a string or a message, so each field has both readings where both are possible."""
    fields: dict[str, list[Any]] = {}
    with suppress(DecodeError):
        for entry in UnknownFieldSet(Empty.FromString(message)) if depth else ():
            if isinstance(entry.data, bytes):
                if inner := _protobuf(entry.data, depth - 1):
                    fields.setdefault(f"m{entry.field_number}", []).append(inner)
                with suppress(UnicodeError):
                    if not re.search(r"[\0-\x08\x0e-\x1f]", text := entry.data.decode()) and not (
                        inner and text[0] == "\n"
                    ):
                        fields.setdefault(f"s{entry.field_number}", []).append(text)
    return fields

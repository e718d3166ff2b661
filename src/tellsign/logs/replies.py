"""From generations as they were logged to clean replies, each of them once."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from math import isfinite
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple
from msgspec.structs import replace as changed

from tellsign.files import Unreadable
from tellsign.logs.cleaning import whole
from tellsign.logs.formats.messages import ChatSoFar, Turns, message_text, read_request, read_turns
from tellsign.logs.record import Reply, ReplyBatch
from tellsign.logs.scratch import Seen
from tellsign.logs.times import parse_time
from tellsign.logs.values import AMOUNTS, COUNTS, Generation, Skip, converted
from tellsign.token_counts import as_count

_LABEL_CHARACTERS = 200
_UNCOUNTED: dict[str, Any] = dict.fromkeys(AMOUNTS)
_NO_MODEL = {"unknown", "none", "null", "undefined", "nan", "n/a", "#n/a", "-"}
_HOST = re.compile(r"(?:\w+://)?(?:[^?#]*:[^?#]*@|[^/?#]*@)?([^/?#;]*)")
_LABELS = ("family", "source", "prompt_id", "lang", "team")
_CURRENCY = re.compile(r"[\s$€£¥'’]|USD|EUR|GBP|CNY")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class ReplyMaker:
    """Cleans generations a batch at a time, and counts in `skipped` those that give no reply."""

    def __init__(
        self,
        skipped: Counter[str],
        date_order: str | None,
        *,
        strict: bool,
        textless: bool,
        context: bool,
    ) -> None:
        self._seen, self._skipped, self._textless, self._context = Seen(), skipped, textless, context
        self._time: Callable[[Any], object] = lambda value: parse_time(value, date_order)
        self._cost: Callable[[Any], object] = _cost
        if not strict:
            self._time, self._cost = partial(_if_readable, self._time), partial(_if_readable, self._cost)
        self._response: tuple[object, ...] | None = None
        self._waiting: tuple[Reply, ...] = ()
        """A piece of a response without text stands for its request only if no later piece has any."""

    def add(self, generations: Sequence[Generation], texts: Sequence[str | Skip]) -> ReplyBatch:
        """The replies that are complete now. `texts` are those of the generations, cleaned."""
        apps = converted(_label, [found.app for found in generations])
        is_kept = self._kept(generations, apps, texts)
        batch = self._batch(
            list(compress(generations, is_kept)),
            list(compress(apps, is_kept)),
            [text if type(text) is str else "" for text in compress(texts, is_kept)],
        )
        if not self._waiting and set(map(type, map(attrgetter("piece_of"), generations))) == {type(None)}:
            return batch
        replies = iter(batch)
        pairs = zip(generations, (next(replies) if kept else None for kept in is_kept), strict=True)
        return ReplyBatch.of([reply for pair in pairs for reply in self._complete(*pair)])

    def finish(self) -> tuple[Reply, ...]:
        """The request whose pieces have had no text so far, if there is one."""
        waiting, self._waiting = self._waiting, ()
        return waiting

    def _kept(
        self, generations: Sequence[Generation], apps: Sequence[str | None], texts: Sequence[str | Skip]
    ) -> list[bool]:
        """Which generations give a reply. Repeats and those without text are counted as skipped."""
        keys = [
            None
            if found.key is None
            else (found.key, app, text)
            if type(text) is str
            else _textless_key(found, app, text)
            for found, app, text in zip(generations, apps, texts, strict=True)
        ]
        is_kept = self._seen.are_new(keys)
        for place, text in enumerate(texts):
            if type(text) is Skip:
                self._skipped[text.reason] += 1
                is_kept[place] &= self._textless
            elif not is_kept[place]:
                self._skipped["logged twice"] += 1
        return is_kept

    def _complete(self, generation: Generation, reply: Reply | None) -> tuple[Reply, ...]:
        """Where each block or chunk of a response has a row, its request must count only once."""
        if generation.piece_of is None and not self._waiting:
            return () if reply is None else (reply,)
        response = (generation.piece_of, generation.app, generation.model)
        goes_on = generation.piece_of is not None and response == self._response
        self._response = response
        if reply is None or (goes_on and not reply.response):
            return () if goes_on else self.finish()
        before = self.finish()
        if goes_on:
            return (reply if before else replace(reply, **_UNCOUNTED),)
        if reply.response or generation.piece_of is None:
            return (*before, reply)
        self._waiting = (reply,)
        return before

    def _batch(self, generations: list[Generation], apps: list[str | None], texts: list[str]) -> ReplyBatch:
        if not generations:
            return ReplyBatch.of([])
        for found in generations:
            if found.request is not None or (found.prompt is not None and not _is_bare(found.prompt)):
                _add_request(found)
        logged = dict(zip(Generation.__struct_fields__, zip(*map(astuple, generations)), strict=True))  # noqa: B905
        columns: dict[str, Sequence[Any]] = {
            "response": texts,
            "app": apps,
            "prompt": [whole(prompt).strip() or None if prompt else None for prompt in logged["prompt"]],
            "time": list(map(self._time, logged["time"])),
            "system": converted(_system, logged["system"]) if self._context else [None] * len(texts),
            "history": converted(_history, logged["history"]) if self._context else [()] * len(texts),
            "host": converted(_host, logged["host"]),
            "cost": converted(self._cost, logged["cost"]),
            "requests": _requests(converted(as_count, logged["requests"]), texts),
            "trimmed": [
                text is not raw and text != "" and text != raw.strip()
                for text, raw in zip(texts, logged["text"], strict=True)
            ],
        }
        columns["model"], columns["requested_model"] = _models(logged["model"], logged["requested_model"])
        for fields, convert in ((_LABELS, _label), (COUNTS, as_count), (("capped", "has_tools"), bool)):
            columns |= {field: converted(convert, logged[field]) for field in fields}
        return ReplyBatch(columns)


def _textless_key(found: Generation, app: str | None, cause: object) -> tuple[object, ...] | None:
    return (found.key, app, found.time, found.model, found.requested_model, cause) if found.has_id else None


def _if_readable(parse: Callable[[Any], object], value: Any) -> object:
    try:
        return parse(value)
    except Unreadable:
        return None


def _requests(counts: Sequence[int | None], texts: Sequence[str]) -> list[int]:
    """Beside a reply, a number of requests counts something else, such as those of its session."""
    return [1 if n is None else min(n, 1) if text else n for n, text in zip(counts, texts, strict=True)]


def _models(served: Sequence[Any], requested: Sequence[Any]) -> tuple[Sequence[str | None], ...]:
    """The name of each model, and the name that was asked for where that is another."""
    served, requested = converted(_model, served), converted(lambda name: _model(name or None), requested)
    if not any(requested):
        return served, requested
    pairs = list(zip(served, requested, strict=True))
    return [own or asked for own, asked in pairs], [
        asked if own and own != asked else None for own, asked in pairs
    ]


def _model(value: Any) -> str | None:
    name = _label(value)
    return None if name is None or name.lower() in _NO_MODEL else name


def _host(value: Any) -> str | None:
    """Of a URL only the host and port stay, since the rest can hold a key."""
    label = _label(value)
    address = label and re.search(r"://|[@?]|[.:]\w+/", label) and _HOST.match(label)
    return address[1] or None if address else label


def _is_bare(prompt: Any) -> bool:
    return type(prompt) is str and not prompt.startswith(("[", "{"))


def _add_request(found: Generation) -> None:
    """Fill in what only the stored request says."""
    asked = _asked(found)
    found.prompt, found.has_tools = asked.prompt, found.has_tools or asked.has_tools
    found.system = asked.system if found.system is None else found.system
    found.history = asked.history if found.history is None else found.history
    if asked.model is not None and _model(found.requested_model or None) in (None, _model(found.model)):
        found.requested_model = asked.model


def _asked(found: Generation) -> ChatSoFar:
    prompt = found.prompt
    asked = read_request(prompt if found.request is None else found.request)
    if found.request is not None and prompt is not None:
        prompt = read_request(prompt).prompt or (prompt if isinstance(prompt, str) else None)
        return changed(asked, prompt=prompt or asked.prompt)
    return changed(asked, prompt=prompt) if asked.prompt is None and isinstance(prompt, str) else asked


def _system(value: Any) -> str | None:
    return whole(message_text({"content": value})).strip() or None


def _history(value: Any) -> Turns:
    turns = value if isinstance(value, tuple) else read_turns(value).turns
    return tuple([(role, whole(text).strip()) for role, text in turns])


def _label(value: Any) -> str | None:
    if type(value) is str:
        return _tidy_label(value[:1000])
    if value is None or value != value or isinstance(value, dict | list):
        return None
    return _tidy_label(str(value).removesuffix(".0"))


@lru_cache(maxsize=4096)
def _tidy_label(label: str) -> str | None:
    return " ".join(whole(label).split())[:_LABEL_CHARACTERS] or None


def _cost(value: Any) -> float | None:
    """The amount, in whatever currency the log uses; None for what is no amount."""
    if isinstance(value, str):
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", value[:100]))
        if _AMBIGUOUS.fullmatch(text):
            advice = "save costs with a decimal point, or leave them out with the field setting cost="
            raise Unreadable(f"the cost {text!r} can be read in two ways; {advice}")
        has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
        value = text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", "")
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if isfinite(amount) and abs(amount) < 1e15 else None

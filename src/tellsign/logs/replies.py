"""From a generation as it was logged to a clean reply, each of them once."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from math import isfinite
from typing import Any

from tellsign.files import RECORD_CHARACTERS, Unreadable, too_long
from tellsign.logs.cleaning import clean, whole
from tellsign.logs.formats.messages import ChatSoFar, message_text, read_request, read_turns
from tellsign.logs.record import Reply
from tellsign.logs.scratch import Scratch
from tellsign.logs.times import parse_time
from tellsign.logs.values import AMOUNTS, Generation, Skip
from tellsign.token_counts import as_count

_LABEL_CHARACTERS = 200
_UNCOUNTED: dict[str, Any] = dict.fromkeys(AMOUNTS)
_NO_MODEL = {"unknown", "none", "null", "undefined", "nan", "n/a", "#n/a", "-"}
_HOST = re.compile(r"(?:\w+://)?(?:[^?#]*:[^?#]*@|[^/?#]*@)?([^/?#;]*)")
_NOTHING_ASKED = ChatSoFar()


class ReplyMaker:
    def __init__(
        self,
        scratch: Scratch,
        skipped: Counter[str],
        date_order: str | None,
        *,
        strict_times: bool,
        textless: bool,
        context: bool,
    ) -> None:
        self._scratch, self._skipped, self._date_order = scratch, skipped, date_order
        self._strict_times, self._textless, self._context = strict_times, textless, context
        self._response: tuple[object, ...] | None = None
        self._waiting: tuple[Reply, ...] = ()
        """A piece of a response without text stands for its request only if no later piece has any."""

    def add(self, generation: Generation) -> tuple[Reply, ...]:
        """The replies that are complete now."""
        reply = self._reply(generation)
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

    def finish(self) -> tuple[Reply, ...]:
        waiting, self._waiting = self._waiting, ()
        return waiting

    def _reply(self, found: Generation) -> Reply | None:
        text = logged = found.text
        if not isinstance(text, Skip):
            if len(text) > RECORD_CHARACTERS:
                raise too_long("a reply")
            found.text = text = clean(text)
        app = _label(found.app)
        if isinstance(text, Skip):
            self._skipped[text.reason] += 1
            key = f"{found.key}\0{app}\0{found.time}\0{found.model}\0{found.requested_model}\0{text.reason}"
            if not self._textless or (
                found.key is not None and found.has_id and not self._scratch.is_new(key)
            ):
                return None
            text = ""
        elif found.key is not None and not self._scratch.is_new(str(found.key), app, text):
            self._skipped["logged twice"] += 1
            return None
        prompt = found.prompt
        is_bare = prompt is None or (type(prompt) is str and not prompt.startswith(("[", "{")))
        asked = _NOTHING_ASKED if found.request is None and is_bare else _asked(found)
        prompt = prompt if asked is _NOTHING_ASKED else asked.prompt
        model, requested = _model(found.model), found.requested_model or None
        if requested is not None or asked.model is not None:
            requested = next(
                (name for name in map(_model, (requested, asked.model)) if name and name != model), None
            )
        return Reply(
            text,
            app,
            whole(prompt).strip() or None if prompt else None,
            self._time(found.time),
            model or requested,
            None if found.family is None else _label(found.family),
            None if found.source is None else _label(found.source),
            None if found.prompt_id is None else _label(found.prompt_id),
            None if found.lang is None else _label(found.lang),
            _system(found, asked) if self._context else None,
            _history(found, asked) if self._context else (),
            None if found.prompt_tokens is None else as_count(found.prompt_tokens),
            None if found.reply_tokens is None else as_count(found.reply_tokens),
            requested if model else None,
            None if found.reasoning_tokens is None else as_count(found.reasoning_tokens),
            None if found.team is None else _label(found.team),
            None if found.host is None else _host(_label(found.host)),
            None if found.cost is None else self._cost(found.cost),
            1 if found.requests is None else _requests(found.requests, has_text=bool(text)),
            bool(found.capped),
            bool(text) and text is not logged and text != str(logged).strip(),
            bool(found.has_tools or asked.has_tools),
        )

    def _time(self, value: Any) -> datetime | None:
        try:
            return parse_time(value, self._date_order)
        except Unreadable:
            if self._strict_times:
                raise
            return None

    def _cost(self, value: Any) -> float | None:
        try:
            return parse_cost(value)
        except Unreadable:
            if self._strict_times:
                raise
            return None


def _requests(value: Any, *, has_text: bool) -> int:
    """Beside a reply, a number of requests counts something else, such as those of its session."""
    count = as_count(value)
    return 1 if count is None else min(count, 1) if has_text else count


def _model(value: Any) -> str | None:
    name = _label(value)
    return None if name is None or name.lower() in _NO_MODEL else name


@lru_cache(maxsize=4096)
def _host(label: str | None) -> str | None:
    """Of a URL only the host and port stay, since the rest can hold a key."""
    address = label and re.search(r"://|[@?]|[.:]\w+/", label) and _HOST.match(label)
    return address[1] or None if address else label


def _asked(found: Generation) -> ChatSoFar:
    prompt = found.prompt
    asked = read_request(prompt if found.request is None else found.request)
    if found.request is not None and prompt is not None:
        prompt = read_request(prompt).prompt or (prompt if isinstance(prompt, str) else None)
        return replace(asked, prompt=prompt or asked.prompt)
    return replace(asked, prompt=prompt) if asked.prompt is None and isinstance(prompt, str) else asked


def _system(found: Generation, asked: ChatSoFar) -> str | None:
    system = asked.system if found.system is None else message_text({"content": found.system})
    return whole(system).strip() or None if system else None


def _history(found: Generation, asked: ChatSoFar) -> tuple[tuple[str, str], ...]:
    if found.history is None:
        turns = asked.history
    else:
        turns = found.history if isinstance(found.history, tuple) else read_turns(found.history).turns
    return turns and tuple((role, whole(text).strip()) for role, text in turns)


def _label(value: Any) -> str | None:
    if type(value) is str:
        return _tidy_label(value[:1000])
    if value is None or value != value or isinstance(value, dict | list):
        return None
    return _tidy_label(str(value).removesuffix(".0"))


@lru_cache(maxsize=4096)
def _tidy_label(label: str) -> str | None:
    return " ".join(whole(label).split())[:_LABEL_CHARACTERS] or None


_CURRENCY = re.compile(r"[\s$€£¥'’]|USD|EUR|GBP|CNY")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def parse_cost(value: Any) -> float | None:
    """The amount, in whatever currency the log uses; None for what is no amount."""
    if isinstance(value, str):
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", value[:100]))
        if _AMBIGUOUS.fullmatch(text):
            advice = "save costs with a decimal point, or leave them out with --field cost="
            raise Unreadable(f"the cost {text!r} can be read in two ways; {advice}")
        has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
        value = text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", "")
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if isfinite(amount) and abs(amount) < 1e15 else None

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

from tellsign.base.files import RECORD_CHARACTERS, Unreadable, too_long
from tellsign.base.responses import as_count
from tellsign.logs.formats.messages import ChatSoFar, Turns, message_text, read_request, read_turns
from tellsign.logs.record import Reply, ReplyBatch
from tellsign.logs.scratch import Seen
from tellsign.logs.values import AMOUNTS, COUNTS, NO_TEXT, NOT_TEXT, Generation, Skip, converted, parse_time
from tellsign.text import answer_of
from tellsign.text.prose import EARLY, EARLY_CUES, INNER_CUES, OPENING_CUES
from tellsign.text.words import searcher

_REDACTED = {"__redacted__", "redacted-by-litellm", "[redacted]", "<redacted>"}
_PLACEHOLDERS = {"null", "none", "nan", "undefined", "n/a", "#n/a", "[object object]"}
_ERROR = re.compile(
    r"""
    \$ERROR\$ | \[(?:API\ )?ERROR\b | Error\ code:\ \d{3}\b | Traceback\ \(most\ recent\ call\ last\):
    | [\w.]*+(?:(?<=Error)|(?<=Exception)|(?<=ERROR)):\ [^\n]*\Z
    | (?:openai|anthropic|litellm|httpx|requests|google)[.\w]*(?:Error|Exception):\s
    | (?:HTTP(?:/[\d.]+)?\ )?(?:[45]\d\d:?\ )?
      (?:Internal\ Server\ Error|Bad\ Gateway|Service\ Unavailable|Gateway\ Time-?out|Too\ Many\ Requests
        |Unauthorized|Forbidden|Request\ timed\ out|Rate\ limit\ (?:exceeded|reached[^\n]*))\.?\Z
    | upstream\ connect\ error
    """,
    re.VERBOSE,
)
_PRINTED_OBJECT = re.compile(r"(?:ChatCompletion\w*|\w*Message|\w*Response)\((?:id|content)=")
_ASSISTANT = re.compile(r"\n(?:Assistant|AI):")
_TRANSCRIPT = re.compile(rf"\s*+(?:System|Human|User):.*?{_ASSISTANT.pattern}", re.DOTALL)
_TERMINAL_NOISE = re.compile(r"\0|\x1b\[[\d;]*m")
_PAGE_TITLE = re.compile(r"<title>\s*(?:[45]\d\d\b|Just a moment|Attention Required)", re.IGNORECASE)
_LONGEST_PLACEHOLDER = 23


# Cleaning leaves a text alone unless it has one of these cues. Most replies have none.
_has_inner_cue = searcher(rf"{INNER_CUES}|[\x00\x1b\xa0]")
_has_opening_cue = searcher(
    rf"{OPENING_CUES}|\A(?:\$|(?:System|Human|User):|[\w.]*(?:Error|Exception|ERROR|\((?:id|content)=))"
)
_has_early_cue = searcher(
    rf"{EARLY_CUES}|Error|Traceback|Gateway|Unavailable|Too Many|Unauthorized|Forbidden|timed out|Rate limit"
    "|upstream"
)


def whole(text: str) -> str:
    """With plain line ends, accents joined to their letters, and no half of an emoji that a logger cut."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    try:
        text.encode("utf-16")  # The quickest search for half a pair.
    except UnicodeError:
        text = text.encode(errors="ignore").decode()
    return unicodedata.normalize("NFC", text)


def clean(text: str) -> str | Skip:
    """The answer alone, with plain line ends. JSON that the model wrote stays, for the judges to unwrap."""
    if len(text) > RECORD_CHARACTERS:
        raise too_long("a reply")
    text = whole(text)
    bare = text.strip()
    has_cue = _has_inner_cue(bare) or _has_early_cue(bare[:EARLY]) or _has_opening_cue(bare)
    return _cleaned(text) if has_cue or len(bare) <= _LONGEST_PLACEHOLDER else bare


def _cleaned(text: str) -> str | Skip:
    if "\0" in text or "\x1b" in text:
        text = _TERMINAL_NOISE.sub("", text)
    if " " not in text:  # Copying from a web page can turn every space into a no-break one.
        text = text.replace("\xa0", " ")
    if _TRANSCRIPT.match(text):  # The whole chat was logged in place of its last turn.
        text = _ASSISTANT.split(text)[-1].partition("\nHuman:")[0].partition("\nUser:")[0]
    answer = answer_of(text)
    if not answer:
        return Skip("reasoning without an answer") if text.strip() else NO_TEXT
    return _stand_in(answer) or answer


def _stand_in(answer: str) -> Skip | None:
    if len(answer) <= _LONGEST_PLACEHOLDER and answer.lower() in _REDACTED:
        return Skip("redacted")
    if len(answer) <= _LONGEST_PLACEHOLDER and answer.lower() in _PLACEHOLDERS:
        return NO_TEXT
    if "(" in answer[:30] and _PRINTED_OBJECT.match(answer):
        return NOT_TEXT
    if _ERROR.match(answer, 0, 2000) or (answer[0] == "<" and _PAGE_TITLE.search(answer, 0, 1000)):
        return Skip("error message")
    return None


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

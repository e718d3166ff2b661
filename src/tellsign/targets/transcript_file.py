"""The transcript's format: a header line, then one JSON line an exchange."""

import hashlib
import json
import secrets
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ValidationError

from tellsign.errors import InputError
from tellsign.files import read_text
from tellsign.targets.answer import UNUSABLE
from tellsign.targets.exchange import Exchange, Query
from tellsign.targets.metadata import Metadata
from tellsign.versions import refuse_newer

_VERSION = 3
_MAX_BYTES = 256 << 20

Asking = tuple[Query, int]
"""A query, its system prompt replaced by a digest, and how often the run had asked it before."""


@dataclass(frozen=True)
class Settings:
    """What the user chose for a target."""

    model: str | None = None
    system: str | None = None
    temperature: float | None = None


class _Stamp(BaseModel):
    format: Literal["tellsign-transcript"]
    version: int


class TranscriptHeader(_Stamp):
    target: str
    salt: str
    identity: str
    settings: Settings | None = None
    """From version 3 on. The system prompt is given as its digest."""

    @classmethod
    def new(cls, target: str, identity: object, settings: Settings) -> "TranscriptHeader":
        salt = secrets.token_hex(16)
        header = cls(format="tellsign-transcript", version=_VERSION, target=target, salt=salt, identity="")
        header.identity = header.digest(identity)
        header.settings = replace(settings, system=settings.system and header.digest(settings.system))
        return header

    def digest(self, value: object) -> str:
        return hashlib.sha256(json.dumps([self.salt, value]).encode()).hexdigest()

    def line(self) -> str:
        """In today's version, whose lines are those of earlier ones with more fields."""
        return self.model_copy(update={"version": _VERSION}).model_dump_json(exclude_none=True)


class TranscriptLine(BaseModel):
    """`prompt`, `response` and `time` are named as in a plain log. Version 1 lacks those with a default."""

    time: AwareDatetime
    prompt: str
    response: str | None
    repeat: int
    max_tokens: int
    temperature: float | None
    logprobs: bool
    system_digest: str | None
    problem: str | None
    first_logprobs: tuple[tuple[str, float], ...]
    claimed_model: str | None
    dropped: tuple[str, ...]
    failed: bool
    fatal: bool
    number: int = 0
    """The query's place in its run. Lines are written in the order in which replies arrive."""
    history: tuple[tuple[str, str], ...] = ()
    thinking: bool = True
    cause: str | None = None
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    cached: bool = False
    thought: bool = False
    cut: bool = False
    """This and the rest came with version 3."""
    cap: int | None = None
    reasoning_tokens: int | None = None
    metadata: Metadata = Metadata()

    @classmethod
    def of(cls, asking: Asking, number: int, exchange: Exchange) -> "TranscriptLine":
        query, repeat = asking
        return cls(
            time=exchange.time,
            prompt=query.text,
            response=exchange.text,
            repeat=repeat,
            number=number,
            max_tokens=query.max_tokens,
            temperature=query.temperature,
            logprobs=query.logprobs,
            system_digest=query.system,
            history=query.history,
            thinking=exchange.query.thinking,
            **{name: getattr(exchange, name) for name in _SHARED},
        )

    @property
    def query(self) -> Query:
        settings = self.max_tokens, self.temperature, self.logprobs
        return Query(self.prompt, *settings, self.system_digest, self.history, self.thinking)

    @property
    def asking(self) -> Asking:
        return as_matched(self.query), self.repeat

    def exchange(self, query: Query) -> Exchange:
        fields = {name: getattr(self, name) for name in _SHARED}
        # Version 1 did not keep our words apart from the app's.
        fields["cause"] = self.cause or (self.problem if self.problem in UNUSABLE else None)
        return Exchange(query, self.response, replayed=self.time.astimezone(UTC), requests=0, **fields)

    def line(self) -> str:
        """ASCII, so that no reply can break a line or move a terminal's cursor."""
        return json.dumps(self.model_dump(mode="json"))


_SHARED = (
    *("problem", "cause", "failed", "fatal", "dropped", "first_logprobs", "claimed_model"),
    *("prompt_tokens", "reply_tokens", "cached", "thought", "cut", "cap", "reasoning_tokens", "metadata"),
)


def as_matched(query: Query) -> Query:
    """Wishes that a check has gained or lost between releases play no part in finding a paid reply."""
    return replace(query, thinking=True, logprobs=False)


@dataclass(frozen=True)
class Transcript:
    header: TranscriptHeader
    latest: dict[Asking, TranscriptLine]
    whole_lines: list[str]
    """As they stand below the header, without one that a kill tore."""


def read_transcript(path: Path) -> Transcript:
    first, *rest = _text(path).split("\n")
    header, latest, whole = _header(first, path), {}, []
    for number, text in enumerate(rest, 2):
        if not text.strip():
            continue
        try:
            line = TranscriptLine.model_validate_json(text)
        except ValidationError:
            if number > len(rest):
                break
            raise InputError(f"Line {number} of the transcript {path} is damaged.") from None
        latest[line.asking] = line
        whole.append(text)
    return Transcript(header, latest, whole)


def _text(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    return read_text(path, limit=_MAX_BYTES).lstrip()


def _header(text: str, path: Path) -> TranscriptHeader:
    try:
        refuse_newer(path, _Stamp.model_validate_json(text).version, _VERSION)
        return TranscriptHeader.model_validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is not a Tellsign transcript.") from None

"""What a protocol is given, and what it has to do."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import httpx2

from tellsign.base.responses import read_usage
from tellsign.targets.answer import BROKEN_OFF, FILTERED, TOOL_CALL, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.exchange import Query
from tellsign.targets.transport import Request

SAMPLING = frozenset({"system", "history", "temperature", "max_tokens", "logprobs", "thinking"})
ENDINGS = ("$['finishReason','finish_reason','stop_reason']", "$.choices[0].finish_reason")
"""Where apps of no known protocol say why the model stopped."""
# Relays hand on the provider's own word for an ending, whatever protocol they speak.
_CUT = re.compile("length|max_?(output_)?tokens|continuation|context_window", re.I)
_WITHHELD = {
    FILTERED: "filter|refusal|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail|armor|language",
    TOOL_CALL: "malformed_function|unexpected_tool|too_many_tool",
    BROKEN_OFF: "error|abort|cancel|insufficient|malformed",
}


@dataclass(frozen=True)
class Turn:
    """A query as this app takes it."""

    query: Query
    rejected: frozenset[str] = frozenset()
    """Parameters for which the protocol should use its other spelling, if it has one."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """For the placeholders of a template."""

    @property
    def streams(self) -> bool:
        """Only an app that rejects a plain request is asked for a stream."""
        return "stream" in self.rejected

    def unless_rejected(self, name: str, value: object) -> object:
        """None for a parameter that the app has turned down, so that `present` leaves it out."""
        return None if name in self.rejected else value

    def thinking_off(self, value: object, name: str = "thinking") -> object:
        """The protocol's switch, if it is wished for and the app has not turned it down."""
        return None if self.query.thinking else self.unless_rejected(name, value)


@dataclass(frozen=True, repr=False)
class Wire(ABC):
    """One protocol at one endpoint: it writes requests and reads responses, and sends nothing."""

    url: str
    model: str | None
    key: str | None

    chat_path: ClassVar[str]
    """A pattern for the end of the chat endpoint's path."""
    base: ClassVar[str] = "/v1"
    complete_base: ClassVar[str] = "."
    """A pattern for the paths that do not need `base` added."""
    parameters: ClassVar[frozenset[str]] = SAMPLING
    model_is_optional: ClassVar[bool] = False
    cap_is_optional: ClassVar[bool] = True
    least_cap: ClassVar[int] = 0
    hottest: ClassVar[float] = math.inf
    """The highest temperature that the protocol allows."""

    def needs_model(self) -> bool:
        """Whether no request can be written without a model's name."""
        return not self.model_is_optional

    @abstractmethod
    def request(self, turn: Turn) -> Request:
        """The one request that asks this query."""

    @abstractmethod
    def read(self, documents: Documents) -> Answer:
        """Whole responses and streams alike, as some servers stream whatever they are asked."""

    def takes(self, parameter: str) -> bool:
        """Whether the protocol has a place for this parameter."""
        return parameter in self.parameters

    def catalogue(self, earlier: Documents | None) -> Request | None:
        """The request for the page of models after `earlier`. None if there is no such page."""
        return None

    def model_names(self, page: Documents) -> list[str]:
        """Some gateways leave the list bare."""
        page.require("$.data", "$[*].id")
        return page.strings("$.data[*].id") or page.strings("$[*].id")

    def endpoint(self, path: str, **parameters: str | int | None) -> str:
        """The URL may be a bare host, a base URL as the vendor's own SDK takes it, or the chat endpoint."""
        url = httpx2.URL(self.url)
        root, was_endpoint = re.subn(f"{self.chat_path}$", "", url.path.rstrip("/"))
        if not was_endpoint and not re.search(self.complete_base, root):
            root += self.base
        url = url.copy_with(path=root + path)
        return str(url.copy_merge_params(present(parameters)) if parameters else url)

    def bearer(self) -> dict[str, str]:
        """The key as an authorization header, if there is a key."""
        return present({"authorization": self.key and f"Bearer {self.key}"})


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Without the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}


def messages(query: Query) -> list[dict[str, str]]:
    """In OpenAI's shape, the system prompt first."""
    system = [] if query.system is None else [("system", query.system)]
    return [{"role": role, "content": text} for role, text in [*system, *query.turns]]


def is_cut(ending: str | None) -> bool:
    """Whether this finish reason is a limit on tokens."""
    return _CUT.search(ending or "") is not None


def why_withheld(ending: str | None) -> str | None:
    """What this finish reason says against the text, if anything."""
    return next((why for why, words in _WITHHELD.items() if re.search(words, ending or "", re.I)), None)


def token_counts(documents: Documents, *paths: str) -> dict[str, Any]:
    """The fields of `Answer`, from the usage at `paths`. A stream gives it in parts, or as running totals."""
    usage: dict[str, Any] = {}
    for part in documents.find(*paths):
        usage |= (
            {name: value for name, value in part.items() if value or name not in usage}
            if isinstance(part, dict)
            else {}
        )
    counts = read_usage(usage)
    return {
        "prompt_tokens": counts.prompt,
        "reply_tokens": counts.reply,
        "reasoning_tokens": counts.reasoning,
    }


def first_logprobs(documents: Documents, *paths: str) -> dict[str, Any]:
    """The fields of `Answer`, from per-token entries in OpenAI's shape."""
    first = documents.first(*paths)
    return {"first_token": first.text("$.token"), "top": pairs(first.find("$.top_logprobs[*]"), "logprob")}


def pairs(entries: list[Any], field: str) -> tuple[tuple[str, float], ...]:
    """Each well-formed entry's token, with the number under `field`."""
    found = [(entry.get("token"), entry.get(field)) for entry in entries if isinstance(entry, dict)]
    return tuple(
        (token, value) for token, value in found if isinstance(token, str) and isinstance(value, int | float)
    )

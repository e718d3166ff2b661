"""What has to change in a query before this app takes it, learnt from the app's own complaints."""

import re
from dataclasses import dataclass, replace

from tellsign.targets.answer import Answer
from tellsign.targets.exchange import Query
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.protocols.base import Wire
from tellsign.targets.transport import without_query

_REFUSED = (
    r"(unsupported|unknown|unrecogni[sz]ed|unexpected|extra|takes no|no such|invalid (param|arg|field)"
    r"|not (\w+ )?(support|allow|permit|accept|implement|enabled|available for))"
)
_CAP = r"(max\w*tokens|num_predict)"
_COMPLAINTS = {
    "temperature": "temperature",
    "logprobs": "log_?probs",
    "cap_name": rf"max_completion_tokens|{_REFUSED}.{{0,40}}max_tokens|max_tokens.{{0,40}}{_REFUSED}",
    "max_tokens": rf"{_REFUSED}.{{0,40}}{_CAP}|{_CAP}.{{0,40}}{_REFUSED}",
    "system": r"system.{0,3}(role|message|instruction|prompt)|role.{0,40}system|developer instruction",
    "stream": r"\bstream(ing)?\b",
    "stream_options": "stream_options|include_usage",
    "store": r"\bstore\b",
    "history": r"roles? must alternate|multi-?turn|first message must|role.{0,40}assistant",
    "thinking": r"reasoning|(?<!enable_)think",
    "template_switch": "chat_template|enable_thinking",
}
_THINKING_SWITCHES = frozenset({"thinking", "template_switch"})
_LEAST_CAP = re.compile(
    r"max\w*[ _]?tokens.{0,100}?(?:too (?:small|low)|(?:(?P<above>greater than(?! or)|>(?!=))"
    r"|>=|at least|greater than or|minimum|no less than|between|\[(?=\d+,))\D{0,35}(?P<bound>\d{1,4})\b)",
    re.I,
)
_USUAL_LEAST_CAP = 16
_THINKING_ROOM = (1024, 4096)
_OUT_OF_TOKENS = re.compile("output limit was reached|higher max_tokens")
_MUSING = re.compile(
    r"\s*((okay|alright|hmm|first),.{0,60}\b(the user|I need to)\b"
    r"|the user (is ask|ask|want)|thinking process)",
    re.I,
)
_FILTER = re.compile("content_filter|content_policy|content management policy", re.I)


@dataclass(frozen=True)
class Adaptation:
    """The changes that one app needs in every query. `|` joins two."""

    rejected: frozenset[str] = frozenset()
    room: int = 0
    """Tokens added to the cap, for reasoning."""
    reasons_aloud: bool = False
    """The app's template opens a block of reasoning in every reply."""
    least_cap: int = 0

    def __or__(self, other: "Adaptation") -> "Adaptation":
        return Adaptation(
            self.rejected | other.rejected,
            max(self.room, other.room),
            self.reasons_aloud or other.reasons_aloud,
            max(self.least_cap, other.least_cap),
        )

    def sends(self, name: str, wire: Wire) -> bool:
        """Whether a parameter goes out: the protocol has it, and the app has not rejected it."""
        return wire.takes(name) and name not in self.rejected

    def dropped(self, query: Query, wire: Wire) -> tuple[str, ...]:
        """The wishes that are left out, or sent with another value."""
        altered = {"temperature"} if (query.temperature or 0) > wire.hottest else set()
        return tuple(name for name in query.wishes if name in altered or not self.sends(name, wire))

    def apply(self, query: Query, wire: Wire) -> Query:
        """The query as this app takes it."""
        dropped = {name for name in query.wishes if not self.sends(name, wire)}
        temperature = query.temperature and min(query.temperature, wire.hottest)
        if "history" in dropped:
            query = query.without_history()
        if "system" in dropped:
            query = query.without_system()
        return replace(
            query,
            max_tokens=max(self._cap(query), wire.least_cap),
            temperature=None if "temperature" in dropped else temperature,
            logprobs=query.logprobs and "logprobs" not in dropped,
        )

    def after_failure(self, failure: Failure, query: Query, wire: Wire) -> "Adaptation | None":
        """What to try next, if the app blamed something that can be changed."""
        complaint = without_query(failure.quote, query.text)
        # Some relays pass a provider's 400 on as a 5xx. By now its retries have failed as well.
        passed_on = failure.status >= 500 and re.search(_REFUSED, complaint, re.I)
        if failure.kind is not Kind.REJECTED and not passed_on:
            return None
        if _OUT_OF_TOKENS.search(complaint):
            return self.with_more_room(wire)
        if (least := self._least_cap(complaint, query)) and wire.takes("max_tokens"):
            return replace(self, least_cap=least)
        sent = self._sent(query, wire)
        return self._without({name for name in sent if re.search(_COMPLAINTS[name], complaint, re.I)})

    def after_unexplained(self, failure: Failure, query: Query, wire: Wire) -> "Adaptation | None":
        """Some APIs call a switch that they lack just an invalid argument."""
        if failure.kind is not Kind.REJECTED:
            return None
        return self._without(self._sent(query, wire) & _THINKING_SWITCHES)

    def with_more_room(self, wire: Wire) -> "Adaptation | None":
        """With a larger token cap for reasoning. None if there is no larger one."""
        larger = [room for room in _THINKING_ROOM if room > self.room]
        return replace(self, room=larger[0]) if larger and self.sends("max_tokens", wire) else None

    def _cap(self, query: Query) -> int:
        return max(query.max_tokens + self.room, self.least_cap)

    def _least_cap(self, complaint: str, query: Query) -> int | None:
        """The larger cap that the app demands. It is granted once."""
        found = _LEAST_CAP.search(complaint)
        if found is None or self.least_cap:
            return None
        least = int(found["bound"] or _USUAL_LEAST_CAP) + bool(found["above"])
        return least if least > self._cap(query) else None

    def _sent(self, query: Query, wire: Wire) -> set[str]:
        # The cap is left out only when its other name has failed too, and never where it is required.
        names = {*query.wishes, "cap_name", "stream", "store"}
        if wire.cap_is_optional and not self.sends("cap_name", wire):
            names.add("max_tokens")
        if "stream" in self.rejected:
            names.add("stream_options")
        if not query.thinking:
            names |= _THINKING_SWITCHES
        return {name for name in names if wire.takes(name)} - self.rejected

    def _without(self, names: set[str]) -> "Adaptation | None":
        return replace(self, rejected=self.rejected | names) if names else None

    def reread(self, answer: Answer) -> Answer:
        """Where the template opens the reasoning, a reply cut before its end carries no tag at all."""
        # No token is shorter than a byte, so an app that needed room and counts more has hidden some.
        if self.room and (answer.reply_tokens or 0) > len(answer.raw.encode(errors="replace")) + 8:
            return replace(answer, reasoned=True)
        if not answer.cut or answer.reasoned or answer.reasoned_aloud:
            return answer
        # Only a long reply is doubted for its opening: asking again would bias a clone check's first tokens.
        musing = len(answer.raw) > 200 and _MUSING.match(answer.raw)
        return replace(answer, raw="", reasoned=True) if self.reasons_aloud or musing else answer


def is_filter(failure: Failure, query: Query) -> bool:
    """Whether a content filter, and no fault, turned the query down."""
    return failure.kind is Kind.REJECTED and bool(_FILTER.search(without_query(failure.quote, query.text)))

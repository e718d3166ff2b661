"""Picks from a capture the few requests that make one conversation. All of them go to the chat's own host."""

import re
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from tellsign.base.errors import InputError
from tellsign.connecting.capture import Recorded
from tellsign.connecting.fields import CONVERSATION, SESSION, Field, Id, fields_of, ids_in
from tellsign.targets.documents import EACH, Documents, Leaf, is_prose, leaves, vocabulary, words
from tellsign.targets.failure import Failure
from tellsign.targets.sockets import is_engine_io

_MESSAGE_NAMES = vocabulary("message msg query q prompt question input inputs text content utterance")
_NOT_THE_MESSAGE = vocabulary("id type system mode format template name")
_OPENS = frozenset({"new", "create", "start", "init", "open", "begin", "negotiate"})
_NEVER_REPLAYED = vocabulary(
    "login logout signin signup register oauth refresh delete remove password checkout order orders pay"
)
_SIDE_JOBS = vocabulary("title analytics track telemetry log logs collect metrics suggest suggestions")
_MOST_OPENERS = 3


@dataclass(frozen=True, repr=False)
class Route:
    """The requests of one conversation, in order. The last one brings the reply."""

    calls: tuple[Recorded, ...]
    said: str
    supplies: tuple[dict[Any, Leaf], ...]
    """For each call, the values in its response that later ones use."""

    @property
    def ids(self) -> list[Id]:
        """Those that no response supplies."""
        supplied = {str(value) for values in self.supplies for value in values}
        fields = [field for call in self.calls for field in fields_of(call)]
        return [found for found in ids_in(fields) if str(found.value) not in supplied]


def find_route(calls: list[Recorded], said: str | None) -> Route:
    """`said` is the message that the user typed. Without it, that is told from the names of the fields."""
    calls = _with_whole_sockets(calls)
    said = said.strip() if said else _guess_said(calls)
    carriers = [index for index, call in enumerate(calls) if any(holds(f, said) for f in fields_of(call))]
    if not carriers:
        raise InputError(f"No request holds the message that you gave. {_advice(calls)}", argument="said")
    chosen = max(carriers, key=lambda index: _evidence(calls, index))
    chat = calls[chosen]
    rivals = {calls[i].host for i in carriers if _evidence(calls, i) == _evidence(calls, chosen)}
    if len(rivals) > 1:
        hosts = " and ".join(sorted(rivals))
        raise InputError(f"The message went to {hosts} alike; copy only the chat's request, as cURL.")
    route = [*_openers(chat, calls[:chosen]), chat, *_sequel(calls, chosen)]
    supplies = [_supplied(call, route[index + 1 :]) for index, call in enumerate(route)]
    return Route(tuple(route), said, tuple(supplies))


def holds(field: Field, said: str) -> bool:
    """Whether the message is in this field, as whole words."""
    if field.place in ("header", "cookie") or not isinstance(field.value, str):
        return False
    if field.place == "path":
        return field.value == said and " " in said  # Or "chat" would be found in every URL.
    return re.search(rf"(?<![\w/.-]){re.escape(said)}(?![\w/-])", field.value) is not None


def _guess_said(calls: list[Recorded]) -> str:
    """The last message of the user's that the first likely request holds."""
    likely = sorted(range(len(calls)), key=lambda index: _evidence(calls, index), reverse=True)
    for call in (calls[index] for index in likely):
        named = [field for field in fields_of(call) if _may_be_said(field)]
        if spoken := [field for field in named if field.role == "user"]:
            return str(spoken[-1].value).strip()
        if len(texts := {str(field.value).strip() for field in named}) == 1:
            return texts.pop()
        if texts:
            break
    raise InputError(f"Give the message that you typed. {_advice(calls)}", argument="said")


def _may_be_said(field: Field) -> bool:
    name = words("text" if field.role == "user" and field.name in ("parts", "output") else field.name)
    is_text = isinstance(field.value, str) and field.value.strip() and field.place in ("body", "parameter")
    return (
        bool(is_text and field.role in ("", "user") and name & _MESSAGE_NAMES) and not name & _NOT_THE_MESSAGE
    )


def _advice(calls: list[Recorded]) -> str:
    if any(call.is_socket and not call.messages for call in calls):
        return (
            "A WebSocket's text messages are only in a HAR file from Chrome or Edge; or give the page's URL."
        )
    fields = (field for call in calls for field in fields_of(call) if field.place == "body")
    names = dict.fromkeys(".".join(f.names) for f in fields if isinstance(f.value, str) and f.names)
    listed = ", ".join(name[:40] for name in list(names)[:12])
    return f"The fields with text are: {listed}." if listed else "Copy the request that sends a message."


def _response(call: Recorded) -> list[Leaf]:
    try:
        return leaves(Documents.guess(call.response, call.response_type))
    except Failure:
        return []


def _is_stream(call: Recorded) -> bool:
    return bool(re.search("event-stream|ndjson|jsonl", call.response_type))


def _evidence(calls: list[Recorded], index: int) -> tuple[bool, bool, int]:
    """That this request is the chat's, and not that of a tracker or of the job that names the chat."""
    call = calls[index]
    is_main = not words(httpx2.URL(call.url).path) & _SIDE_JOBS
    streams = _is_stream(call) or bool(call.messages) or bool(_sequel(calls, index))
    return is_main, streams, 0 if streams else _prose_in(call)


def _prose_in(call: Recorded) -> int:
    if call.method == "GET" and not re.search("json|plain", call.response_type):
        return 0
    sent = {field.value for field in fields_of(call)}
    texts = (leaf.value for leaf in _response(call) if isinstance(leaf.value, str) and leaf.value not in sent)
    return sum(len(text) for text in texts if is_prose(text))


def _sequel(calls: list[Recorded], index: int) -> list[Recorded]:
    """The stream that brings the reply, where the message itself is only acknowledged."""
    chat = calls[index]
    if chat.is_socket or _is_stream(chat) or chat.method == "GET":
        return []
    own = {str(found.value) for found in ids_in(fields_of(chat))}
    for call in calls[index + 1 :]:
        may_be = call.host == chat.host and call.method == "GET" and _is_stream(call)
        if may_be and (_supplied(chat, [call]) or own & {str(field.value) for field in fields_of(call)}):
            return [call]
    return []


def _supplied(call: Recorded, later: list[Recorded]) -> dict[Any, Leaf]:
    """A value in a list is left out: a list of the user's chats opens none."""
    fields = [field for other in later for field in fields_of(other)]
    used = {re.sub(r"(?i)^bearer ", "", str(field.value)) for field in fields}
    ids = {str(found.value) for found in ids_in(fields)}
    own = {str(field.value) for field in fields_of(call)}
    found: dict[Any, Leaf] = {}
    for leaf in _response(call) if later else ():
        text = str(leaf.value)
        is_opaque = len(text) >= 8 and bool(re.search(r"\d", text)) and " " not in text
        is_id = text in ids or (is_opaque and "model" not in words(leaf.name))
        if type(leaf.value) in (str, int) and EACH not in leaf.steps and is_id and text in used - own:
            found.setdefault(leaf.value, leaf)
    return found


def _openers(chat: Recorded, earlier: list[Recorded]) -> list[Recorded]:
    """For each id of the conversation, the first request that made it."""
    found: list[Recorded] = []
    known: set[str] = set()
    for call in earlier:
        if (made := _made_by(call, chat)) - known:
            found.append(call)
            known |= made
    return found[-_MOST_OPENERS:]


def _made_by(call: Recorded, chat: Recorded) -> set[str]:
    """The ids, tokens and cookies of `chat` that this request brought about, if it is safe to repeat."""
    if call.host != chat.host or call.is_socket or call.method not in ("GET", "POST", "PUT"):
        return set()
    path = words(httpx2.URL(call.url).path)
    sent = [field for field in fields_of(call) if field.place == "body"]
    only_reads = call.method == "GET" and not path & (_OPENS | SESSION)
    is_a_message = any(map(_may_be_said, sent)) and (_is_stream(call) or _prose_in(call) > 0)
    is_risky = path & _SIDE_JOBS or path.union(*(words(field.name) for field in sent)) & _NEVER_REPLAYED
    if only_reads or is_a_message or is_risky:
        return set()
    ids = {str(found.value) for found in ids_in(fields_of(chat)) if found.scope != "message"}
    given = set(map(str, _supplied(call, [chat])))
    if not path & (CONVERSATION | SESSION | _OPENS):
        return given if given & ids else set()
    cookies = set(map(str.strip, chat.headers.get("cookie", "").split(";")))
    registered = ids & {str(field.value) for field in sent}
    return given | registered | (cookies & {cookie.partition(";")[0] for cookie in call.cookies_set})


def _with_whole_sockets(calls: list[Recorded]) -> list[Recorded]:
    """Socket.IO begins by polling. Here what was polled joins the socket, which is then opened directly."""
    polled = [call for call in calls if is_engine_io(call.url) and not call.is_socket]
    whole = []
    for call in (call for call in calls if call not in polled):
        url = httpx2.URL(call.url)
        if call.is_socket and is_engine_io(call.url) and (session := url.params.get("sid")):
            own = (poll for poll in polled if httpx2.URL(poll.url).params.get("sid") == session)
            early = [(bool(p.body), text) for p in own for text in (p.body or p.response).split("\x1e")]
            kept = tuple(message for message in (*early, *call.messages) if message[1][:1] == "4")
            call = replace(call, url=str(url.copy_remove_param("sid")), messages=((False, "0{}"), *kept))
        whole.append(call)
    return whole

"""The values in a recorded request, wherever they are, and which of them name its conversation."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email import message_from_string
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urlsplit

from tellsign.connecting.capture import Recorded
from tellsign.targets.documents import words
from tellsign.targets.template import embedded_json

OMITTED: Any = object()
"""What a change returns to have its field left out."""

# The client sets these anew, or they belong to one request alone.
_DROPPED = re.compile(
    r":.*|host|connection|upgrade|te|priority|pragma|cache-control|content-(length|encoding)|accept-encoding"
    r"|transfer-encoding|sec-websocket-(key|version|extensions)|traceparent|tracestate|sentry-trace|baggage"
    r"|if-.*|last-event-id|proxy-.*"
)
_ROLES = {
    **dict.fromkeys(("user", "human", "usermessage", "user_message"), "user"),
    **dict.fromkeys(("assistant", "bot", "ai", "model", "apimessage", "tool"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TEMPLATE = re.compile(r"(\{\{\w+\}\}|\$\{\w+\})")


@dataclass(frozen=True, repr=False)
class Field:
    """One value of a request."""

    place: Literal["path", "parameter", "header", "cookie", "body"]
    names: tuple[str, ...]
    """Its keys from the outside in. A segment of a path has the name of the segment before it."""
    value: str | int
    role: str = ""
    """Who speaks, if it is in a chat's message."""
    json_depth: int = 0
    """How many JSON texts are around it."""

    @property
    def name(self) -> str:
        """Its innermost key, or nothing."""
        return self.names[-1] if self.names else ""

    def escaped(self, text: str) -> str:
        """`text` as it would be written in this field's place."""
        if self.place in ("path", "parameter"):
            return quote(text, safe="", errors="replace")
        for _ in range(self.json_depth):
            text = json.dumps(text)[1:-1]
        return text


Change = Callable[[Field], Any]
Prune = Callable[[Any], Any]


def fields_of(call: Recorded) -> list[Field]:
    """In the order in which they are written."""
    found: list[Field] = []

    def note(field: Field) -> object:
        found.append(field)
        return field.value

    rewritten(call, note)
    for is_sent, text in call.messages:
        if is_sent:
            rewritten_text(text, note)
    return found


def rewritten(call: Recorded, change: Change, prune: Prune = lambda body: body) -> dict[str, Any]:
    """The request as settings of an app.toml, with `prune` applied to JSON and `change` to every value."""
    headers = {
        name: _cookies(text, change) if name == "cookie" else change(Field("header", (name,), text))
        for name, text in call.headers.items()
        if not _DROPPED.fullmatch(name)
    }
    settings: dict[str, Any] = {"url": _url(call.url, change), "method": call.method}
    kind = call.headers.get("content-type", "")
    if (form := _form(call, kind)) is not None:
        headers["content-type"] = kind.partition(";")[0] if "multipart" in kind else OMITTED
        values = {name: rewritten_text(text, change, prune, (name,)) for name, text in form}
        settings["form"] = _present(values)
    elif (parts := embedded_json(call.body)) and not parts[0]:
        body = _json(prune(parts[1]), change, (), "", 1)
        settings["body"] = json.dumps(body, indent=2, ensure_ascii=False)
    elif call.body:
        settings["text"] = rewritten_text(call.body, change, prune)
    if call.is_socket or call.method == "POST":
        del settings["method"]
    return settings | {"headers": {name: text for name, text in _present(headers).items() if text}}


def rewritten_text(
    text: str, change: Change, prune: Prune = lambda body: body, names: tuple[str, ...] = (), depth: int = 0
) -> Any:
    """A text, which may itself be JSON."""
    if (parts := embedded_json(text)) is None:
        return change(Field("body", names, text, json_depth=depth))
    inner = _json(prune(parts[1]), change, names, "", depth + 1)
    if inner == parts[1]:
        return text
    return parts[0] + json.dumps(inner, ensure_ascii=False, separators=(",", ":")) + parts[2]


def _json(value: Any, change: Change, names: tuple[str, ...], role: str, depth: int) -> Any:
    if isinstance(value, dict):
        role = speaker(value) or role
        changed = {key: _json(item, change, (*names, key), role, depth) for key, item in value.items()}
        return {key: item for key, item in changed.items() if item is not OMITTED}
    if isinstance(value, list):
        items = (_json(item, change, names, role, depth) for item in value)
        return [None if item is OMITTED else item for item in items]
    if isinstance(value, str) and embedded_json(value):
        return rewritten_text(value, change, names=names, depth=depth)
    return change(Field("body", names, value, role, depth)) if type(value) in (str, int) else value


def speaker(message: object) -> str:
    """The role of a chat's message, or nothing for any other value."""
    if not isinstance(message, dict):
        return ""
    for key in ("role", "author", "sender", "from", "type"):
        said = message[key].get("role") if isinstance(message.get(key), dict) else message.get(key)
        if isinstance(said, str) and said.lower() in _ROLES:
            return _ROLES[said.lower()]
    return ""


def _form(call: Recorded, kind: str) -> list[tuple[str, str]] | None:
    if call.form:
        return list(call.form)
    if "multipart" in kind:
        parts = message_from_string(f"content-type: {kind}\n\n{call.body}").walk()
        named = ((part.get_param("name", header="content-disposition"), part) for part in parts)
        return [(name, str(part.get_payload())) for name, part in named if isinstance(name, str)]
    is_form = ("urlencoded" in kind or not kind) and re.match(r"[\w.%\[\]-]+=", call.body)
    return parse_qsl(call.body, keep_blank_values=True) if is_form else None


def _url(url: str, change: Change) -> str:
    parts = urlsplit(url)
    segments = parts.path.split("/")
    path = []
    for before, segment in zip(["", *segments], segments, strict=False):
        raw, *own = segment.split(";")  # Java's servers put the session there.
        written = _in_url(raw, Field("path", (before,), unquote(raw)), change) or raw
        path.append(";".join([written, *_parameters(own, change)]))
    parameters = _parameters(parts.query.split("&"), change)
    written_url = parts._replace(path="/".join(path), query="&".join(parameters), fragment="")
    route = parts.fragment and change(Field("body", ("fragment",), parts.fragment))
    return written_url.geturl() + (f"#{route}" if route else "")


def _parameters(pairs: list[str], change: Change) -> Iterator[str]:
    for name, equals, raw in (pair.partition("=") for pair in pairs if pair):
        key, raw = (name, raw) if equals else ("", name)
        if (written := _in_url(raw, Field("parameter", (key,), unquote_plus(raw)), change)) is not None:
            yield key + equals + written


def _in_url(raw: str, field: Field, change: Change) -> str | None:
    if (changed := change(field)) is None or changed is OMITTED:
        return None
    if changed == field.value:
        return raw
    return "".join(p if _TEMPLATE.fullmatch(p) else field.escaped(p) for p in _TEMPLATE.split(changed))


def _cookies(text: str, change: Change) -> Any:
    pairs = (pair.strip().partition("=") for pair in text.split(";") if pair.strip())
    values = _present({name: change(Field("cookie", (name,), value)) for name, _, value in pairs})
    joined = "; ".join(f"{name}={value}" for name, value in values.items())
    return joined and change(Field("header", ("cookie",), joined))


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not OMITTED}


CONVERSATION = frozenset(
    name + plural
    for name in ("chat", "conversation", "conv", "convo", "thread", "dialog", "dialogue", "room")
    for plural in ("", "s")
)
SESSION = frozenset({"session", "sessions"})
_MESSAGE = frozenset(
    {"message", "messages", "msg", "request", "idempotency", "correlation", "turn", "parent"}
)
_ID = frozenset({"id", "uuid", "uid", "guid", "key", "hash"})
_SOMETHING_ELSE = frozenset({"bot", "app", "flow", "model", "user", "agent", "widget", "profile", "api"})


@dataclass(frozen=True, repr=False)
class Id:
    """A value that should be new each time."""

    name: str
    value: str | int
    scope: Literal["conversation", "session", "message"]
    """A session may be the conversation, or else the login."""
    in_path: bool


def ids_in(fields: list[Field]) -> list[Id]:
    """Each value once."""
    found: dict[object, Id] = {}
    for field in fields:
        if field.value not in ("", 0, "null", "new") and (scope := _scope(field)):
            found.setdefault(field.value, Id(field.name, field.value, scope, field.place == "path"))
    return list(found.values())


def _scope(field: Field) -> Literal["conversation", "session", "message"] | None:
    text, name = str(field.value), words(re.sub(r"(?<=[a-z]{4})id$", "_id", field.name))
    made_up = bool(re.search(r"\d|[a-z][A-Z]", text)) and not re.fullmatch(r"v\d+\w{0,6}", text)
    if not re.fullmatch(r"[\w.:=-]{1,200}", text) or name & _SOMETHING_ELSE:
        return None
    if name <= _ID and name and field.place != "path":
        # A bare id is of what it stands in. At the top of a body, that is most often the chat.
        around = words(" ".join(field.names[-2:-1]))
        if not made_up or name == {"key"}:
            return None
        if len(field.names) == 1:
            return "session" if field.place == "body" else None
        name |= around | ({"message"} if field.role else set())
    elif not (name & _ID or (made_up and name - {"x"} <= CONVERSATION | SESSION)):
        return None
    if name & CONVERSATION and not name & _MESSAGE:
        return "conversation"
    if field.place == "cookie":
        return None  # A session's cookie is the login.
    return "message" if name & _MESSAGE else "session" if name & SESSION else None

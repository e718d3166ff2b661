"""Which values of a request name its conversation, and so must not be the same for two queries."""

import re
from dataclasses import dataclass
from typing import Literal

from tellsign.connecting.fields import Field
from tellsign.targets.documents import words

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

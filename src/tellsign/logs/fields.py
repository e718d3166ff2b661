"""The user's own names for the fields of a log."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from tellsign.base.errors import InputError
from tellsign.base.files import Unreadable
from tellsign.base.wording import bare_name
from tellsign.logs import names
from tellsign.logs.formats import chats
from tellsign.logs.formats.chats import conversation_of
from tellsign.logs.formats.messages import role
from tellsign.logs.formats.responses import described
from tellsign.logs.shapes import REPLY_LIKE, RowShape, shown
from tellsign.logs.sources import Place
from tellsign.logs.values import (
    AMOUNTS,
    NO_TEXT,
    Generation,
    Record,
    Skip,
    TurnRow,
    completed,
    embedded,
    first,
    objects,
    spellings,
)

_DATE_ORDERS = ("day-first", "month-first")
_FIELDS = ("response", *names.USUAL)
_FACTS = ("app", "time", "model", "request", "team", "host", *AMOUNTS)


class Fields:
    """The user's names for fields, and whether the logs ever had them."""

    def __init__(self, fields: Mapping[str, str] | None) -> None:
        self.named = dict(fields or {})
        self.date_order = self.named.pop("dates", None)
        self.assistant = self.named.pop("assistant", None)
        if self.date_order not in (None, *_DATE_ORDERS):
            raise InputError(f"`dates` must be {' or '.join(_DATE_ORDERS)}, not {self.date_order!r}.")
        if unknown := self.named.keys() - set(_FIELDS):
            choices = ", ".join((*_FIELDS, "assistant", "dates"))
            raise InputError(f"There is no field {min(unknown)!r}; choose from {choices}.")
        self.response = self.named.pop("response", None)
        if self.assistant is not None and not self.response:
            raise InputError("A speaker can only be named together with the field setting response=NAME.")
        self.ignored: dict[str, Any] = {
            name: None for name in ("prompt", "system", "model") if self.named.get(name) == ""
        }
        """Of the ignored fields, those that a reply would otherwise get back from its request."""
        if "model" in self.ignored:
            self.ignored["requested_model"] = None
        if self.named.get("history") == "":
            self.ignored["history"] = ()
        self._unseen = {
            name: path for name, path in (*self.named.items(), ("response", self.response)) if path
        }

    def look_up(self, name: str, record: Record, place: Place) -> Any:
        """What the record holds where the user says that the field `name` is."""
        column = self.named[name]
        if column in ("@file", "@folder"):
            value: Any = place.file if column == "@file" else place.folder
        else:
            value = _along(record, column)[-1] if column else None
        if value is not None:
            self._unseen.pop(name, None)
        return value

    def along_response(self, record: Record) -> list[Any]:
        """The values on the way to the response that the user named; the last is None if it is not there."""
        values = _along(record, self.response) if self.response else [None]
        if values[-1] is not None:
            self._unseen.pop("response", None)
        return values

    def has_response(self, record: Record) -> bool:
        """Whether the record has the response field that the user named."""
        return self.along_response(record)[-1] is not None

    def check_all_seen(self) -> None:
        """A misspelt name would otherwise merge all apps, or drop all times or texts, without a word."""
        if self._unseen:
            name = min(self._unseen)
            raise InputError(f"No row has the field `{self._unseen[name]}` that was named for {name}.")


def _along(value: Any, path: str) -> list[Any]:
    """The values on a dotted path through objects, lists and JSON in strings. Keys may hold dots."""
    value = embedded(value)
    if path.startswith("*.") and isinstance(value, list):
        items = (_along(item, path[2:])[-1] for item in objects(value) if role(item) in (None, "assistant"))
        return [value, [item for item in items if item is not None] or None]
    holder = {str(place): item for place, item in enumerate(value)} if isinstance(value, list) else value
    if not isinstance(holder, dict):
        return [None]
    keys = spellings(tuple(holder))
    if (key := path if path in holder else keys.get(bare_name(path))) is not None:
        return [value, holder[key]]
    for end in (place for place, mark in enumerate(path) if mark == "."):
        key = keys.get(bare_name(path[:end]))
        if key is not None and (rest := _along(holder[key], path[end + 1 :]))[-1] is not None:
            return [value, *rest]
    return [None]


class NamedResponse:
    """Reads the field that the user named as the response, and keeps other speakers' words out of it."""

    def __init__(self, fields: Fields) -> None:
        self._path = fields.response or ""
        self._along = fields.along_response
        self._assistants = {bare_name(name) for name in (fields.assistant or "").split(",") if name}
        taken = set(map(bare_name, fields.named.values()))
        self._role_names = [name for name in names.ROLE if name not in taken]
        self._strangers: set[str] = set()
        self._knows_user = False

    def read(self, record: Record, shape: RowShape) -> Iterable[Generation | TurnRow | Skip]:
        """The generations and turns of a record. Rows must come in order, as speakers are learnt."""
        if not self._path:  # The user says that the log has no text.
            return shape.plain.read_value(NO_TEXT, record)
        *holders, value = self._along(record)
        if value is None:
            return shape.unread(record)
        turns = [turn | {"role": self._role(turn)} for turn in chats.turns_in(value)]
        if any(turn["role"] == "user" for turn in turns):
            return shape.read_chats([(turns, chats.setting(record))], record)
        # Beside a column called `answer`, a role is that of the person who asked.
        is_a_turn = not REPLY_LIKE.search(self._path.rpartition(".")[2])
        roles = (self._role(holder) for holder in reversed(holders) if is_a_turn and isinstance(holder, dict))
        speaker = next(filter(None, roles), None)
        if speaker not in (None, "assistant"):
            return [TurnRow(conversation_of(record), str(speaker), value if isinstance(value, str) else "")]
        found = self._with_facts(shape.plain.read_value(value, record), record, shape, holders[-1])
        if speaker is None:
            return found
        return [
            TurnRow(conversation_of(record), speaker, f) if isinstance(f, Generation) else f for f in found
        ]

    def _with_facts(
        self, found: Iterable[Generation | Skip], record: Record, shape: RowShape, holder: Any
    ) -> Iterable[Generation | Skip]:
        """A known format still says which app and model it was."""
        if log_format := shape.format_of(record):
            known = next((item for item in log_format.read(record) if isinstance(item, Generation)), None)
            if known:
                facts = {name: getattr(known, name) for name in (*_FACTS, "requested_model")}
                return completed(found, **facts)
        if holder is record or not (model := described("", holder).model):
            return found
        return [replace(f, model=f.model or model) if isinstance(f, Generation) else f for f in found]

    def _role(self, turn: Record) -> str | None:
        speaker = first(turn, *self._role_names)
        if self._assistants and speaker is not None:
            return (
                "assistant"
                if bare_name(str(speaker)) in self._assistants
                else role(turn)
                if role(turn) == "system"
                else "user"
            )
        if known := role(turn):
            self._knows_user |= known == "user"
            return known
        if not isinstance(speaker, str):
            return None
        if not self._knows_user:
            self._strangers.add(speaker)
        if len(self._strangers) > 1:
            one, other = map(shown, sorted(self._strangers))
            advice = "say which is the model with the field setting assistant=NAME"
            raise Unreadable(f"its turns are by speakers such as `{one}` and `{other}`; {advice}")
        return "assistant"

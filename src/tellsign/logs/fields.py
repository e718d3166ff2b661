"""The user's own names for the fields of a log."""

from collections.abc import Mapping
from typing import Any

from tellsign.errors import InputError
from tellsign.logs import names
from tellsign.logs.formats.messages import role
from tellsign.logs.json_values import embedded
from tellsign.logs.sources import Place
from tellsign.logs.values import Record, objects, spellings
from tellsign.tables.header import bare_name

DATE_ORDERS = ("day-first", "month-first")
_FIELDS = ("response", *names.USUAL)


class Fields:
    """What `--field` says, and whether the logs ever had the fields that it names."""

    def __init__(self, fields: Mapping[str, str] | None) -> None:
        self.named = dict(fields or {})
        self.date_order = self.named.pop("dates", None)
        self.assistant = self.named.pop("assistant", None)
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"`dates` must be {' or '.join(DATE_ORDERS)}, not {self.date_order!r}.")
        if unknown := self.named.keys() - set(_FIELDS):
            choices = ", ".join((*_FIELDS, "assistant", "dates"))
            raise InputError(f"There is no field {min(unknown)!r}; choose from {choices}.")
        self.response = self.named.pop("response", None)
        if self.assistant is not None and not self.response:
            raise InputError("--field assistant=NAME also needs --field response=NAME.")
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
        column = self.named[name]
        if column in ("@file", "@folder"):
            value: Any = place.file if column == "@file" else place.folder
        else:
            value = along(record, column)[-1] if column else None
        if value is not None:
            self._unseen.pop(name, None)
        return value

    def along_response(self, record: Record) -> list[Any]:
        """The values on the way to the response that the user named; the last is None if it is not there."""
        values = along(record, self.response) if self.response else [None]
        if values[-1] is not None:
            self._unseen.pop("response", None)
        return values

    def has_response(self, record: Record) -> bool:
        return self.along_response(record)[-1] is not None

    def check_all_seen(self) -> None:
        """A misspelt name would otherwise merge all apps, or drop all times or texts, without a word."""
        if self._unseen:
            name = min(self._unseen)
            raise InputError(f"No row has the field `{self._unseen[name]}` that was named for {name}.")


def along(value: Any, path: str) -> list[Any]:
    """The values on a dotted path through objects, lists and JSON in strings. Keys may hold dots."""
    value = embedded(value)
    if path.startswith("*.") and isinstance(value, list):
        items = (along(item, path[2:])[-1] for item in objects(value) if role(item) in (None, "assistant"))
        return [value, [item for item in items if item is not None] or None]
    holder = {str(place): item for place, item in enumerate(value)} if isinstance(value, list) else value
    if not isinstance(holder, dict):
        return [None]
    keys = spellings(tuple(holder))
    if (key := path if path in holder else keys.get(bare_name(path))) is not None:
        return [value, holder[key]]
    for end in (place for place, mark in enumerate(path) if mark == "."):
        key = keys.get(bare_name(path[:end]))
        if key is not None and (rest := along(holder[key], path[end + 1 :]))[-1] is not None:
            return [value, *rest]
    return [None]

"""A row with a `response` column, or another usual name for it, and what any row says under usual names."""

from collections.abc import Iterable
from typing import Any

from tellsign.logs import names
from tellsign.logs.formats.outputs import MAY_BE_STRUCTURED, read_output
from tellsign.logs.formats.responses import ENDINGS, USAGE, described, is_cap, tokens, withheld
from tellsign.logs.values import (
    FAILED,
    NOT_A_GENERATION,
    Generation,
    Record,
    Skip,
    completed,
    embedded,
    first,
    is_set,
    present,
)
from tellsign.token_counts import names_counts

_FAILURES = {"error", "failed", "failure", "timeout"}
_STATUS = ("status_code", "response_status", "status")
_FIELDS = names.USUAL | {"request": names.REQUEST, "requested_model": names.REQUESTED_MODEL, "key": names.ID}


class Plain:
    """Reads the rows that have these keys. Working out once which key holds what makes a long log quick."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.responses = present(keys, names.RESPONSE)
        # Beside a prompt and its response, a role is that of the person who asked.
        self._has_role = bool(present(keys, ("role",))) and not present(
            keys, ("response", *names.USUAL["prompt"])
        )
        self._has_status = bool(present(keys, (*_STATUS, "error")))
        self._has_ending = bool(present(keys, ENDINGS))
        self._has_usage = bool(present(keys, USAGE)) or names_counts(keys)
        self._has_metadata = bool(present(keys, ("metadata",)))
        columns = {field: present(keys, usual) for field, usual in _FIELDS.items()}
        if columns["requested_model"] == columns["model"]:
            del columns["requested_model"]
        self._columns = [(field, key) for field, found in columns.items() for key in reversed(found)]

    def fields(self, row: Record) -> Record:
        return {
            field: value
            for field, key in self._columns
            if (value := row[key]) is not None and value != "" and value == value
        }

    def read(self, row: Record) -> Iterable[Generation | Skip]:
        if self._has_role and str(first(row, "role")).lower() in ("user", "system", "tool"):
            return [NOT_A_GENERATION]
        value = row[self.responses[0]] if len(self.responses) == 1 else first(row, *names.RESPONSE)
        return self.read_value(value, row)

    def read_value(self, value: Any, row: Record) -> Iterable[Generation | Skip]:
        known = self.fields(row)
        # Two rows with neither an id nor a time may well be two generations of the same text.
        if "key" in known or "time" in known:
            asked = known.get("prompt") or known.get("request")
            known["has_id"] = "key" in known
            known["key"] = (known.get("key"), known.get("time"), asked, known.get("model"))
        if self._has_usage:
            known |= _usage(row, known)
        if self._has_metadata and "model" not in known:
            known["model"] = first(first(row, "metadata"), *names.USUAL["model"])
        if self._has_status and _has_failed(row):
            return [_without_text(FAILED, value, known)]
        if self._has_ending:
            if cause := withheld(ending := first(row, *ENDINGS)):
                return [_without_text(cause, value, known)]
            known["capped"] = is_cap(ending) or None
        if isinstance(value, Skip) or (type(value) is str and not MAY_BE_STRUCTURED.match(value)):
            return [Generation(value, **known)]
        return completed(_labelled(read_output(value), known), **known)


def _labelled(found: list[Generation | Skip], known: Record) -> list[Generation | Skip]:
    """In a corpus, the row's model is the label, whatever the response says."""
    if "family" in known and "model" in known:
        for item in found:
            if isinstance(item, Generation):
                item.model = None
    return found


def _usage(row: Record, known: Record) -> Record:
    usage = embedded(first(row, "usage"))
    # In OpenRouter's daily totals, `usage` is itself the cost.
    cost = usage if "requests" in known and not isinstance(usage, dict) else first(usage, "cost")
    return {"cost": known.get("cost", cost), **tokens(row)}


def _without_text(cause: Skip, response: Any, known: Record) -> Generation | Skip:
    return next(completed([described(cause, response)], **known))


def _has_failed(row: Record) -> bool:
    status = str(first(row, *_STATUS)).strip().lower().removesuffix(".0")
    is_http_error = len(status) == 3 and status.isdigit() and status[0] in "45"
    return is_http_error or status in _FAILURES or is_set(first(row, "error"))

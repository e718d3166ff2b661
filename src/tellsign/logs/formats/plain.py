"""A row with a `response` column, or another usual name for it, and what any row says under usual names."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from msgspec.structs import asdict

from tellsign.base.responses import TokenCounts, names_counts
from tellsign.logs import names
from tellsign.logs.formats.outputs import MAY_BE_STRUCTURED, read_output
from tellsign.logs.formats.responses import ENDINGS, USAGE, counts_reader, described, is_cap, withheld
from tellsign.logs.values import (
    COUNTS,
    FAILED,
    NOT_A_GENERATION,
    Generation,
    Record,
    Skip,
    completed,
    converted,
    embedded,
    firsts,
    is_set,
    present,
)

_FAILURES = {"error", "failed", "failure", "timeout"}
_STATUS = ("status_code", "response_status", "status")
_FIELDS = names.USUAL | {"request": names.REQUEST, "requested_model": names.REQUESTED_MODEL, "key": names.ID}


_DEFAULTS = asdict(Generation(""))

_Columns = dict[str, Sequence[Any]]
RowItems = Generation | Iterable[Generation | Skip]
"""What a row gives: mostly a single generation, which is not worth a list."""


class Plain:
    """Reads the rows that have these keys, a column at a time, which makes a long log quick."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.responses = present(keys, names.RESPONSE)
        # Beside a prompt and its response, a role is that of the person who asked.
        is_pair = present(keys, ("response", *names.USUAL["prompt"]))
        self._roles = () if is_pair else present(keys, ("role",))
        self._statuses, self._errors = present(keys, _STATUS), present(keys, ("error",))
        self._endings, self._metadata = present(keys, ENDINGS), present(keys, ("metadata",))
        self._usage = present(keys, ("usage",))
        self._counts = counts_reader(keys, False) if present(keys, USAGE) or names_counts(keys) else None
        self._keys = {field: found for field, usual in _FIELDS.items() if (found := present(keys, usual))}
        if self._keys.get("requested_model") == self._keys.get("model"):
            self._keys.pop("requested_model", None)

    def fields(self, row: Record) -> Record:
        """What the row holds under usual names, by the field of a generation."""
        return {
            field: value
            for field, keys in self._keys.items()
            for key in reversed(keys)
            if (value := row[key]) is not None and value != "" and value == value
        }

    def read(self, rows: Sequence[Record]) -> list[RowItems]:
        """What each row gives, going by its own response."""
        found = self._read(_column(rows, self.responses), rows)
        if not self._roles:
            return found
        roles = (str(role).lower() for role in _column(rows, self._roles))
        return [
            [NOT_A_GENERATION] if role in ("user", "system", "tool") else items
            for role, items in zip(roles, found, strict=True)
        ]

    def read_value(self, value: Any, row: Record) -> Iterable[Generation | Skip]:
        """What a row gives if `value` is its response."""
        return each_item(self._read([value], [row])[0])

    def _read(self, values: Sequence[Any], rows: Sequence[Record]) -> list[RowItems]:
        known: _Columns = {field: _column(rows, keys) for field, keys in self._keys.items()}
        known |= _identities(known, len(rows))
        if self._counts:
            self._add_usage(known, rows, list(map(self._counts, rows)))
        if self._metadata:
            models = firsts(_column(rows, self._metadata), *names.USUAL["model"])
            known["model"] = _or_else(known.get("model"), models)
        if self._endings:
            known["capped"] = converted(lambda ending: is_cap(ending) or None, _column(rows, self._endings))
        known["text"] = values
        generations = map(Generation, *[known.get(name) or repeat(n) for name, n in _DEFAULTS.items()])
        is_structured = MAY_BE_STRUCTURED.match
        return [
            found
            if cause is None and type(found.text) is str and not is_structured(found.text)
            else _unpacked(found, cause)
            for found, cause in zip(generations, self._failures(rows), strict=True)
        ]

    def _add_usage(self, known: _Columns, rows: Sequence[Record], counts: Sequence[TokenCounts]) -> None:
        for field, side in zip(COUNTS, ("prompt", "reply", "reasoning"), strict=True):
            known[field] = _or_else(list(map(attrgetter(side), counts)), known.get(field))
        if self._usage:
            costs = firsts(usages := _column(rows, self._usage), "cost")
            if "requests" in known:  # In OpenRouter's daily totals, `usage` is itself the cost.
                costs = [
                    cost if requests is None or isinstance(embedded(usage), dict) else usage
                    for cost, requests, usage in zip(costs, known["requests"], usages, strict=True)
                ]
            known["cost"] = _or_else(known.get("cost"), costs)

    def _failures(self, rows: Sequence[Record]) -> Sequence[Skip | None]:
        """For each row, why its response is no whole reply, if it is not."""
        causes = None
        for keys, cause in (
            (self._statuses, _of_status),
            (self._errors, _of_error),
            (self._endings, withheld),
        ):
            if keys:
                causes = _or_else(causes, converted(cause, _column(rows, keys)))
        return causes or [None] * len(rows)


def each_item(found: RowItems) -> Iterable[Generation | Skip]:
    """The items of a row, also if it has only one."""
    return [found] if isinstance(found, Generation) else found


def _column(rows: Sequence[Record], keys: Sequence[str]) -> Sequence[Any]:
    """For each row, the first of these keys that holds something."""
    key, *others = keys
    own = [value if (value := row[key]) != "" and value == value else None for row in rows]
    return _or_else(own, _column(rows, others)) if others and None in own else own


def _or_else(ones: Sequence[Any] | None, others: Sequence[Any] | None) -> Sequence[Any]:
    if ones is None or others is None:
        return ones or others or ()
    return [other if one is None else one for one, other in zip(ones, others, strict=True)]


def _identities(known: _Columns, size: int) -> _Columns:
    """Two rows with neither an id nor a time may well be two generations of the same text."""
    nothing = [None] * size
    ids, times, models = (known.get(name, nothing) for name in ("key", "time", "model"))
    asked = _or_else(known.get("prompt"), known.get("request")) or nothing
    keys = list(zip(ids, times, asked, models, strict=True))
    if None not in ids:
        return {"key": keys}
    return {
        "key": [None if key[0] is None and key[1] is None else key for key in keys],
        "has_id": [key[0] is not None or key[1] is None for key in keys],
    }


def _unpacked(row: Generation, cause: Skip | None) -> Iterable[Generation | Skip]:
    """The generations of a row whose response is more than bare text, or whose request failed."""
    known = asdict(row)
    response = known.pop("text")
    if cause:
        return completed([described(cause, response)], **known | {"capped": None})
    if isinstance(response, Skip):
        return [row]
    found = read_output(response)
    if row.family is not None and row.model is not None:  # In a corpus, the row's model is the label.
        for item in found:
            if isinstance(item, Generation):
                item.model = None
    return completed(found, **known)


def _of_status(status: Any) -> Skip | None:
    word = str(status).strip().lower().removesuffix(".0")
    is_http_error = len(word) == 3 and word.isdigit() and word[0] in "45"
    return FAILED if is_http_error or word in _FAILURES else None


def _of_error(error: Any) -> Skip | None:
    return FAILED if is_set(error) else None

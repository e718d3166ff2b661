"""Times as logs spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from dateutil import parser

from tellsign.files import Unreadable

_NUMBER = re.compile(r"\d+([.,]\d+)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b")
_LATEST_SECONDS = 1e11
"""The year 5138. Larger numbers count milliseconds, microseconds or nanoseconds."""


def parse_time(value: Any, date_order: str | None) -> datetime | None:
    """A time with a zone; UTC where the log gives none."""
    if type(value) is int and 0 <= value < _LATEST_SECONDS:
        return datetime.fromtimestamp(value, UTC)
    if type(value) is str and value[4:5] == "-":  # Most logs write ISO 8601.
        try:
            return _in_utc(datetime.fromisoformat(value))
        except (ValueError, OverflowError):
            pass
    if isinstance(value, dict) and len(value) == 1:  # Such as MongoDB's {"$date": ...}.
        return parse_time(next(iter(value.values())), date_order)
    if value is None or value != value or (isinstance(value, str) and not value.strip()):
        return None
    try:
        return _in_utc(_moment(value.strip() if isinstance(value, str) else value, date_order))
    except (ValueError, TypeError, ArithmeticError, OSError):
        advice = "use ISO 8601, or go by the order of rows with the field setting time="
        raise Unreadable(f"{str(value)[:40]!r} is not a time; {advice}") from None


def date_order_of(values: Iterable[Any]) -> str | None:
    """Whether a column puts the day or the month first, if its dates show that."""
    dates = filter(None, (_YEAR_LAST.match(value.strip()) for value in values if isinstance(value, str)))
    orders = {("day-first", "month-first")[at] for date in dates for at in (0, 1) if int(date[at + 1]) > 12}
    return orders.pop() if len(orders) == 1 else None


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


def _moment(value: Any, date_order: str | None) -> datetime:
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    if not isinstance(value, str):
        return _from_epoch(float(value))
    if _NUMBER.fullmatch(value) and not (len(value) in (8, 14) and value.startswith("20")):
        return _from_epoch(float(value.replace(",", ".")))
    with suppress(ValueError):
        return datetime.fromisoformat(value)
    return _spelt_out(value, date_order)


def _from_epoch(count: float) -> datetime:
    scale = next((scale for scale in (1, 1e3, 1e6) if count / scale < _LATEST_SECONDS), 1e9)
    return datetime.fromtimestamp(count / scale, UTC)


def _spelt_out(text: str, date_order: str | None) -> datetime:
    year_last = _YEAR_LAST.match(text)
    if year_last and date_order is None:
        one, other = int(year_last[1]), int(year_last[2])
        if one != other and max(one, other) <= 12:
            advice = "add the field setting dates=day-first or dates=month-first"
            raise Unreadable(f"the date {text[:40]!r} can be read in two ways; {advice}")
    day_first = bool(year_last) and date_order == "day-first"
    moment: datetime = parser.parse(text[:80], dayfirst=day_first, default=datetime(1, 1, 1))
    if moment.year == 1:
        raise ValueError("no year")
    return moment

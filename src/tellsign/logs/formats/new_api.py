"""The usage logs of the gateways New API and One API. They hold no text: `content` is a note on billing."""

from collections.abc import Iterable
from typing import Any

from tellsign.logs.formats.endings import tokens
from tellsign.logs.json_values import embedded
from tellsign.logs.values import (
    FAILED,
    NO_TEXT,
    NOT_A_GENERATION,
    Format,
    Generation,
    Record,
    Skip,
    first,
    has,
)
from tellsign.token_counts import as_count

_OUTCOMES = {None: NO_TEXT, 2: NO_TEXT, 5: FAILED}
"""By a row's `type`. The other types are top-ups, refunds and acts of an administrator."""


def _read(record: Record) -> Iterable[Generation | Skip]:
    outcome = _OUTCOMES.get(as_count(first(record, "type")))
    if outcome is None:
        return [NOT_A_GENERATION]
    asked, other = first(record, "model_name"), embedded(first(record, "other"))
    channel = as_count(first(record, "channel", "channel_id"))
    counts: dict[str, Any] = tokens(record)
    return [
        Generation(
            outcome,
            app=first(record, "token_name"),
            team=first(record, "username"),
            host=first(record, "channel_name") or (f"channel {channel}" if channel else None),
            model=first(other, "upstream_model_name") or asked,
            requested_model=asked,
            **counts,
        )
    ]


FORMAT = Format(
    ("quota",),
    lambda record: has(record, "token_name") and has(record, "model_name") and not has(record, "response"),
    _read,
)

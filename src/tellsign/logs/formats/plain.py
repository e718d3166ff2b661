"""A row with a `response` column, or another usual name for it."""

from dataclasses import replace
from typing import Any

from tellsign.logs.fields import USUAL_NAMES, tidied
from tellsign.logs.formats.bodies import read_output
from tellsign.logs.formats.messages import is_user, last_prompt, role
from tellsign.logs.values import FAILED, NOT_A_GENERATION, UNRECOGNISED, Found, Generation, Record, first

_FAILURES = {"error", "failed", "failure", "timeout"}
_NO_ERROR = {"", "none", "null", "false", "0", "0.0", "nan", "no", "n/a", "-", "{}", "[]"}


def response_column(row: Record) -> str | None:
    return next((name for name in USUAL_NAMES["response"] if name in row), None)


def read(record: Record) -> Found:
    row = tidied(record)
    if column := response_column(row):
        return read_value(row[column] if row[column] is not None else "", record)
    if is_user(row) or role(row) in ("system", "tool", "developer"):
        return iter([NOT_A_GENERATION])
    return iter([FAILED if row.get("error") else UNRECOGNISED])


def read_value(value: Any, record: Record) -> Found:
    row = tidied(record)
    if value is None:
        yield UNRECOGNISED
    elif _has_failed(row):
        yield FAILED
    elif str(row.get("role", "")).lower() in ("user", "system", "tool") and "response" not in row:
        yield NOT_A_GENERATION
    else:
        for found in read_output(value):
            yield _with_row(found, row) if isinstance(found, Generation) else found


def _has_failed(row: Record) -> bool:
    status = str(first(row, "status_code", "status")).strip().lower().removesuffix(".0")
    is_http_error = len(status) == 3 and status.isdigit() and status[0] in "45"
    return is_http_error or status in _FAILURES or str(row.get("error")).strip().lower() not in _NO_ERROR


def _with_row(generation: Generation, row: Record) -> Generation:
    time = first(row, *USUAL_NAMES["time"])
    prompt = first(row, *USUAL_NAMES["prompt"], "messages", "request")
    marks = (first(row, "id", "request_id", "message_id"), time)
    # Two rows with neither an id nor a time may well be two generations of the same text.
    key = None if marks == (None, None) else (marks, prompt, row.get("model"))
    return replace(
        generation,
        prompt=prompt if isinstance(prompt, str) else last_prompt(prompt),
        time=generation.time if time is None else time,
        model=first(row, *USUAL_NAMES["model"]) or generation.model,
        key=generation.key or key,
    )

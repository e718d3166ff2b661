"""The journal of a collection: a training corpus that also tells what has been paid for."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, refuse_newer
from tellsign.identity.apps.simulation import Question
from tellsign.logs.record import Reply
from tellsign.targets import Exchange, Query
from tellsign.targets.transcript import Ledger

_VERSION = 2
_MAX_BYTES = 1 << 26
_OPENING = '{"response": '


class _JournalRow(BaseModel):
    """Version 1 has neither a version nor the fields below it."""

    response: str
    """Empty where the app answered with nothing usable. Readers of a corpus skip such a row."""
    app: str | None = None
    prompt: str | None = None
    model: str | None = None
    family: str | None = None
    source: str | None = None
    prompt_id: str | None = None
    version: int = 1
    time: datetime | None = None
    problem: str | None = None
    prompt_tokens: int | None = None
    reply_tokens: int | None = None


class Journal:
    def __init__(self, rows: list[_JournalRow], ledger: Ledger | None) -> None:
        self._rows = {(row.model, row.app, row.prompt_id): row for row in rows}
        self._ledger = ledger

    def find(self, model: str, question: Question, query: Query) -> Exchange | None:
        row = self._rows.get((model, question.app.id, question.prompt_id))
        if row is None:
            return None
        return Exchange(query, row.response or None, row.problem, replayed=row.time, requests=0)

    def add(self, reply: Reply, exchange: Exchange) -> None:
        """Only what the app answered is kept, so that a failed request is sent again."""
        is_answered = exchange.text or (exchange.requests and not (exchange.failed or exchange.fatal))
        if self._ledger is None or not is_answered:
            return
        row = _JournalRow.model_validate(reply, from_attributes=True)
        row.version, row.time, row.problem = (
            _VERSION,
            exchange.replayed or datetime.now(UTC),
            exchange.problem,
        )
        row.prompt_tokens, row.reply_tokens = exchange.prompt_tokens, exchange.reply_tokens
        # ASCII, so that a kill cannot tear a character.
        self._ledger.append(json.dumps(row.model_dump(mode="json", exclude_none=True)))


@contextmanager
def opened_journal(name: StrPath | None) -> Iterator[Journal]:
    """Without a name, a journal that keeps nothing."""
    if name is None:
        yield Journal([], None)
        return
    path = Path(name)
    ledger = Ledger(path, private=False)
    with ledger.held():
        lines = _whole_lines(path)
        rows = [_row(line, path) for line in lines]
        ledger.settle(lines)
        yield Journal(rows, ledger)


def _whole_lines(path: Path) -> list[str]:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return []
    # Not splitlines: JSON may leave the Unicode line separators in a reply unescaped.
    *lines, last = read_text(path, limit=_MAX_BYTES).split("\n")
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        if _OPENING.startswith(last[: len(_OPENING)]):
            last = ""  # A kill tore it.
    return [line for line in [*lines, last] if line.strip()]


def _row(line: str, path: Path) -> _JournalRow:
    try:
        row = _JournalRow.model_validate_json(line)
    except ValidationError as error:
        raise InputError(f"{path} is not a JSON Lines file of collected replies.") from error
    refuse_newer(path, row.version, _VERSION)
    row.time = (row.time or datetime.fromtimestamp(path.stat().st_mtime, UTC)).astimezone(UTC)
    return row

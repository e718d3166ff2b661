"""Asking a target under simulated apps, and keeping its replies with their label."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, refuse_newer
from tellsign.identity.apps.simulation import Question, Split, plan
from tellsign.logs.record import Reply
from tellsign.progress import Progress, silent
from tellsign.targets import Exchange, Query, Target, Usage
from tellsign.targets.exchange import deliver_from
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


class _Journal:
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
def _opened_journal(name: StrPath | None) -> Iterator[_Journal]:
    """Without a name, a journal that keeps nothing."""
    if name is None:
        yield _Journal([], None)
        return
    path = Path(name)
    ledger = Ledger(path, private=False)
    with ledger.held():
        lines = _whole_lines(path)
        rows = [_row(line, path) for line in lines]
        ledger.settle(lines)
        yield _Journal(rows, ledger)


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


@dataclass(frozen=True)
class Collection:
    """The labelled replies that a target gave, and what went wrong on the way."""

    replies: tuple[Reply, ...]
    """In the order of the questions, with those that the journal already held."""
    skipped: Mapping[str, int]
    """Questions that got no usable reply, by reason. Running again repeats the failed requests."""
    stopped: str | None = None
    """Why asking ended early."""
    usage: Usage = field(default=Usage(), compare=False)


def collect(
    target: Target,
    *,
    model: str,
    family: str,
    replies: int = 120,
    split: Split = "train",
    seed: int = 0,
    max_tokens: int = 400,
    journal: StrPath | None = None,
    progress: Progress = silent,
) -> Collection:
    """Ask `replies` probes and ordinary questions under simulated apps. See `gather` for the journal."""
    questions = plan(replies, split, seed=seed)
    return gather(
        target,
        questions,
        model=model,
        family=family,
        max_tokens=max_tokens,
        journal=journal,
        progress=progress,
    )


def gather(
    target: Target,
    questions: Sequence[Question],
    *,
    model: str,
    family: str,
    max_tokens: int = 400,
    batch: int = 32,
    journal: StrPath | None = None,
    progress: Progress = silent,
) -> Collection:
    """Ask each question of its app.

    `journal` is a training corpus in JSON Lines that grows with each reply. What it already holds for this
    model is not asked again, and its other rows stay as they are. A second run on it waits for the first.
    """
    ended: dict[Question, Exchange] = {}
    with _opened_journal(journal) as paid:
        for question in questions:
            if known := paid.find(model, question, _query(question, max_tokens)):
                ended[question] = known

        def receive(asked: list[Question], index: int, exchange: Exchange) -> None:
            paid.add(_label(asked[index], exchange.text or "", model, family), exchange)
            ended[asked[index]] = exchange

        waiting = [question for question in questions if question not in ended]
        while waiting and not any(exchange.fatal for exchange in ended.values()):
            progress("Collecting replies", len(questions) - len(waiting), len(questions))
            asked, waiting = waiting[:batch], waiting[batch:]
            queries = [_query(question, max_tokens) for question in asked]
            deliver_from(target, queries, partial(receive, asked))
    progress("Collecting replies", len(questions) - len(waiting), len(questions))
    pairs = [(question, ended[question]) for question in questions if question in ended]
    unusable = [exchange for _, exchange in pairs if exchange.text is None]
    return Collection(
        tuple(_label(question, e.text, model, family) for question, e in pairs if e.text is not None),
        dict(Counter(exchange.problem or "there was no reply" for exchange in unusable)),
        next((exchange.problem or exchange.cause for exchange in unusable if exchange.fatal), None),
        Usage.of(ended.values()),
    )


def _query(question: Question, max_tokens: int) -> Query:
    app = question.app
    return Query(
        app.message(question.text), max_tokens, app.temperature, system=app.system, system_is_secret=False
    )


def _label(question: Question, text: str, model: str, family: str) -> Reply:
    return Reply(
        text,
        app=question.app.id,
        prompt=question.text,
        model=model,
        family=family,
        source=question.source,
        prompt_id=question.prompt_id,
    )

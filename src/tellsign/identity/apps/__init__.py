"""Apps simulated as in Invisible Traces, and the gathering of labelled replies under them."""

import json
import random
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from importlib.resources import files
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text, refuse_newer
from tellsign.base.progress import Progress, silent
from tellsign.logs.record import Reply
from tellsign.targets import Exchange, Query, Target, Usage
from tellsign.targets.exchange import deliver_from
from tellsign.targets.transcript import Ledger

Split = Literal["train", "test"]


@dataclass(frozen=True)
class ShippedProbe:
    """A prompt on which models differ. `rewords` is the key of the corpus prompt that it stands for."""

    id: str
    kind: str
    text: str
    rewords: str | None = None


@dataclass(frozen=True)
class Role:
    """An app's job: its system prompt, and what its users ask."""

    id: str
    system: str
    passage: str
    """What retrieval finds, where the app uses it."""
    questions: tuple[str, ...]


@dataclass(frozen=True)
class Parts:
    """What the apps of one split are put together from."""

    roles: tuple[Role, ...]
    temperatures: tuple[float, ...]
    rag_templates: tuple[str, ...]
    cot_templates: tuple[str, ...]
    general_questions: tuple[str, ...]


@cache
def shipped_probes() -> tuple[ShippedProbe, ...]:
    """The kinds that tell most come first."""
    return TypeAdapter(tuple[ShippedProbe, ...]).validate_python(_read("probes")["probes"])


@cache
def parts(split: Split) -> Parts:
    """The two splits share no text."""
    if split not in get_args(Split):
        raise InputError(f"There are no {split!r} apps; choose train or test.")
    return TypeAdapter(Parts).validate_python(_read(split))


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


_BARE_EVERY = 4


@dataclass(frozen=True)
class App:
    """One way to deploy a model. `template` wraps each message, as retrieval or chain of thought would."""

    id: str
    role: Role | None = None
    """None for a bare app, which is the model with no system prompt."""
    temperature: float | None = None
    template: str = "{question}"

    @property
    def system(self) -> str | None:
        """None for a bare app."""
        return self.role.system if self.role else None

    def message(self, question: str) -> str:
        """What the model receives when a user types `question`."""
        return self.template.format(question=question, passages=self.role.passage if self.role else "")


@dataclass(frozen=True)
class Question:
    """What a user types into one app."""

    app: App
    prompt_id: str
    text: str
    source: str = "simulated_apps"


def simulated_apps(split: Split = "train", *, seed: int = 0) -> Iterator[App]:
    """An endless run of apps. Every fourth is bare, and no role recurs before all have had a turn."""
    stock = parts(split)
    rng = random.Random(f"apps {split} {seed}")
    roles = cycle(rng.sample(stock.roles, len(stock.roles)))
    for index in count():
        name, temperature = f"{split}-{seed}-{index}", rng.choice(stock.temperatures)
        if index % _BARE_EVERY == 0:
            yield App(f"{name}-bare", None, temperature)
            continue
        role = next(roles)
        templates = rng.choice([(App.template,), (App.template,), stock.rag_templates, stock.cot_templates])
        yield App(f"{name}-{role.id}", role, temperature, rng.choice(templates))


def plan(size: int, split: Split = "train", *, seed: int = 0, per_app: int = 4) -> list[Question]:
    """`size` questions, probes and ordinary ones in turn. A longer plan starts with the shorter."""
    most = 2 * min(len(shipped_probes()), len(parts(split).general_questions))
    if size < 1:
        raise InputError(f"The number of replies must be at least 1, not {size}.")
    if not 1 <= per_app <= most:
        raise InputError(f"An app can be asked 1 to {most} questions, not {per_app}.")
    return list(islice(_questions(split, seed, per_app), size))


def _questions(split: Split, seed: int, per_app: int) -> Iterator[Question]:
    general = [(f"general-{split}-{n}", text) for n, text in enumerate(parts(split).general_questions)]
    # Bare apps go round the probes on their own, so that each probe is met both bare and in a role.
    bare_probes, role_probes = cycle(shipped_probes()), cycle(shipped_probes())
    for app in simulated_apps(split, seed=seed):
        rng = random.Random(app.id)
        own = [(f"{app.role.id}-{n}", text) for n, text in enumerate(app.role.questions)] if app.role else []
        ordinary = iter(own + rng.sample(general, len(general)))
        for turn in range(per_app):
            if turn % 2:
                yield Question(app, *next(ordinary))
            else:
                probe = next(role_probes if app.role else bare_probes)
                yield Question(app, probe.id, probe.text)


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

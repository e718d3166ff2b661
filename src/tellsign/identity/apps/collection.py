"""Asking a target under simulated apps, and keeping its replies with their label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tellsign.errors import InputError
from tellsign.files import StrPath, check_output, read_text, write_file
from tellsign.identity.apps.material import Split
from tellsign.identity.apps.simulation import Question, plan
from tellsign.logs.record import Reply
from tellsign.progress import Progress, silent
from tellsign.targets import Query, Target

_ROW = TypeAdapter(Reply)
_JOURNAL_BYTES = 1 << 26


@dataclass(frozen=True)
class Collection:
    replies: tuple[Reply, ...]
    """In the order of the questions, with those that the journal already held."""
    skipped: Mapping[str, int]
    """Questions that got no usable reply, by reason. Running again asks them again."""
    stopped: str | None = None
    """Why asking ended early."""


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

    `journal` is a training corpus in JSON Lines that grows after each batch. What it already holds
    for this model is not asked again, and its other rows stay as they are.
    """
    lines = [] if journal is None else _open(journal)
    held = {(row.app, row.prompt_id): row for row in _parse(lines, journal) if row.model == model}
    waiting = [question for question in questions if _key(question) not in held]
    skipped: Counter[str] = Counter()
    stopped = None
    while waiting and not stopped:
        progress("Collecting replies", len(questions) - len(waiting), len(questions))
        asked, waiting = waiting[:batch], waiting[batch:]
        exchanges = target.ask([_query(question, max_tokens) for question in asked])
        for question, exchange in zip(asked, exchanges, strict=True):
            if exchange.text is None:
                problem = exchange.problem or "there was no reply"
                skipped[problem] += 1
                stopped = stopped or (problem if exchange.fatal else None)
                continue
            held[_key(question)] = reply = _label(question, exchange.text, model, family)
            lines.append(_ROW.dump_json(reply, exclude_none=True).decode())
        if journal is not None and lines:
            write_file(journal, "".join(f"{line}\n" for line in lines).encode(), overwrite=True)
    progress("Collecting replies", len(questions) - len(waiting), len(questions))
    return Collection(tuple(held[key] for key in map(_key, questions) if key in held), dict(skipped), stopped)


def _key(question: Question) -> tuple[str | None, str | None]:
    return question.app.id, question.prompt_id


def _query(question: Question, max_tokens: int) -> Query:
    app = question.app
    return Query(app.message(question.text), max_tokens, app.temperature, system=app.system)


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


def _open(journal: StrPath) -> list[str]:
    check_output(journal, overwrite=True)
    if not Path(journal).exists() or not Path(journal).stat().st_size:
        return []
    # Not splitlines: JSON leaves the Unicode line separators in a reply unescaped.
    return [line for line in read_text(journal, limit=_JOURNAL_BYTES).split("\n") if line.strip()]


def _parse(lines: list[str], journal: StrPath | None) -> list[Reply]:
    try:
        return [_ROW.validate_json(line) for line in lines]
    except ValidationError as error:
        raise InputError(f"{journal} is not a JSON Lines file of collected replies.") from error

"""Adds one model to a reference, by its years and counts or by its style. The calibration stays as it is."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Unpack

import numpy as np

from tellsign.base.arrays import Floats
from tellsign.base.errors import InputError, TargetError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.evidence import tokenizers
from tellsign.evidence.hypotheses import SAME, Belief
from tellsign.evidence.knowledge import FACTS_A_MESSAGE, Knowledge
from tellsign.evidence.knowledge.questions import facts_in, question
from tellsign.evidence.style.classifier import ENROLLED, SELDOM, Bags, Space, can_profile, own_matches
from tellsign.evidence.style.readings import columns
from tellsign.evidence.table import NO_FAMILY, Record, Table, years_given
from tellsign.identity.apps import collect
from tellsign.identity.catalogue import MIN_REPLIES, KnownModel, Source, known_models
from tellsign.identity.reference import Reference
from tellsign.logs import Reply
from tellsign.logs.reader import Replies, each_reply
from tellsign.names import parse_model
from tellsign.targets import (
    Exchange,
    Query,
    Rounds,
    Target,
    TargetArguments,
    TargetSpec,
    Usage,
    check_arguments,
    open_target,
    why_unusable,
)

_MESSAGES = 48
_AT_ONCE = 8
_FEWEST_YEARS = 10
_TRIED_YEARS = 4 * FACTS_A_MESSAGE


@dataclass(frozen=True)
class Recorded:
    """A new record, and what it cost."""

    record: Record | None
    """None if the model gave too few years."""
    exchanges: tuple[Exchange, ...]


def _record_model(
    name: str, family: str, app: Target, table: Table, budget: int, progress: Progress
) -> Recorded:
    """Send at most `budget` requests."""
    rounds = Rounds(app, budget, progress, stage="Asking for years and counts")
    knowledge, belief, probes = Knowledge(table), Belief(table, ()), list(tokenizers.probes().values())

    def until_a_year(exchanges: Sequence[Exchange]) -> list[Query]:
        """These messages find how many facts at once the model can manage."""
        if any(knowledge.years(exchanges).values()) or rounds.left <= len(probes):
            return []
        return list(filter(None, [knowledge.next_question(exchanges, belief)]))

    rounds.run(until_a_year)
    if not any(knowledge.years(rounds.exchanges).values()):
        return Recorded(None, tuple(rounds.exchanges))
    first, size = len(rounds.exchanges), len(facts_in(rounds.exchanges[-1].query.text, table))
    each = min(_MESSAGES, rounds.left - len(probes)) // 2
    facts = knowledge.telling_facts(belief, {})[: each * size]
    # Other words and other neighbours, as an app will be asked.
    orders = facts, random.Random(0).sample(facts, len(facts))
    queries = [
        question(order[at * size : (at + 1) * size], at + turn)
        for turn, order in enumerate(orders)
        for at in range(each)
    ]
    waiting = iter([*queries, *probes])
    rounds.run(lambda _: list(islice(waiting, _AT_ONCE)), patient=True)
    answers = rounds.exchanges[first:]
    # A request that failed is no refusal.
    runs = [
        knowledge.years([e for e in part if e.text]) for part in (answers[:each], answers[each : 2 * each])
    ]
    if years_given(runs) < _FEWEST_YEARS:
        return Recorded(None, tuple(rounds.exchanges))
    counts = tokenizers.prompt_counts(answers)
    found = tokenizers.Tokenizers(table)
    if shown := found.shown(answers):
        record = Record(name, family, tuple(runs), (shown,))
    elif matching := found.matching(counts):  # Perhaps a gateway's estimate.
        record = Record(name, family, tuple(runs), (matching[0], None))
    else:
        record = Record(name, family, tuple(runs), (name if counts else None,), counts)
    return Recorded(record, tuple(rounds.exchanges))


def _mostly_guesses(record: Record, table: Table) -> bool:
    """Whether it has too few right years for those alone to mark it."""
    right = sum(all(run.get(fact.name) == fact.year for run in record.runs) for fact in table.facts)
    return right < _FEWEST_YEARS


def winners(record: Record, table: Table) -> Counter[str]:
    """How often each model leads on a few messages' worth of one run, with only the other run on record."""
    found: Counter[str] = Counter()
    for kept, tried in (record.runs, record.runs[::-1]):
        grown = table.including([replace(record, runs=(kept,))])
        years, model = list(tried.items()), Knowledge(grown).model
        for at in range(0, len(years), _TRIED_YEARS):
            likelihood = model.likelihood(dict(years[at : at + _TRIED_YEARS]))
            found[grown.records[likelihood[:, SAME].argmax()].name] += 1
    return found


DEFAULT_BUDGET = 60
_FOLDS = 5
_BAG = 10


@dataclass(frozen=True)
class Enrolment:
    """A reference with one more model, and how well that model can be recognised."""

    reference: Reference
    model: KnownModel
    """Its `replies` are those from which its style was learnt, and may be none."""
    recognised: float
    """The share of tests on left-out answers in which the new model came first."""
    confused_with: str | None
    """The model that most often came first instead."""
    skipped: dict[str, int]
    matched: float
    """The share of bags of ten of its replies that match the rest, as a bag must to be named by style."""
    notes: tuple[str, ...]
    """Where the answers cannot support a name."""
    usage: Usage | None = None
    """None if no app was asked."""
    years: int = 0
    """The facts for which its year is now on record."""


def enroll(
    name: str,
    target: TargetSpec | None = None,
    *,
    replies: Replies = (),
    family: str | None = None,
    reference: Reference | StrPath | None = None,
    budget: int = DEFAULT_BUDGET,
    journal: StrPath | None = None,
    progress: Progress = silent,
    **options: Unpack[TargetArguments],
) -> Enrolment:
    """Learn `name` from at most `budget` answers of `target`, from stored `replies`, or from both.

    The target is asked for its years and counts, which name it in any app. Its style is learnt from
    `replies`, and from the rest of the budget under simulated apps. Without `family`, the model is of the
    family that its name says, or else one of its own. `journal` is a file that keeps the target's prose as it
    comes, with its other answers in a transcript beside it, so that an interrupted run resumes.
    `options` are those of `open_target`.
    """
    check_arguments(options)
    base = Reference.load(reference)
    name, family = _check_names(base, name, family)
    has_style = name.casefold() in {model.name.casefold() for model in base.models}
    has_record = name.casefold() in {model.casefold() for model in base.table.families}
    if target is None and replies == ():
        raise InputError("Give a target to ask, or replies to read, or both.", argument="replies")
    is_enrolled = name.casefold() in {record.name.casefold() for record in base.catalogue.records}
    if (is_enrolled and target is not None) or (
        has_style and (has_record or target is None or replies != ())
    ):
        raise InputError(f"The reference already has a model {name}; choose another name.")
    gathered, skipped = _own_replies(name, replies)
    record, usage = None, None
    if target is not None:
        app = open_target(target, **options)
        kept = open_target(app, transcript=transcript_beside(journal)) if journal else app
        recorded = _record_model(name, family, kept, base.table, budget, progress)
        record, usage, left = recorded.record, Usage.of(recorded.exchanges), budget - len(recorded.exchanges)
        if any(e.fatal or (record and e.failed) for e in recorded.exchanges) or (has_style and not record):
            cause = (
                why_unusable(recorded.exchanges, quote=True)
                if any(e.text is None for e in recorded.exchanges)
                else "it gave too few years"
            )
            raise TargetError(f"The target could not be put on record: {cause}.")
        if not has_style and (left >= MIN_REPLIES or not record):
            found = collect(app, model=name, family=family, replies=left, journal=journal, progress=progress)
            if found.stopped or not (found.replies or record or gathered):
                cause = found.stopped or max(
                    found.skipped, key=found.skipped.__getitem__, default="the budget is too small"
                )
                raise TargetError(f"The target gave {len(found.replies)} of {left} replies: {cause}.")
            gathered += found.replies
            skipped.update(found.skipped)
            usage += found.usage
    labelled = [replace(reply, model=name, family=family, source=f"enrolled {name}") for reply in gathered]
    result = _add(base, labelled, skipped, is_needed=record is None)
    if record:
        bare = KnownModel(name, family, 0, (), (), date.today().isoformat())
        result = _with_record(result or Enrolment(base, bare, 0, None, dict(+skipped), 0, ()), record)
    assert result is not None
    return replace(result, usage=usage)


def transcript_beside(journal: StrPath) -> Path:
    """Lists of years would spoil a journal as a corpus of prose, so they have a file of their own."""
    return Path(journal).with_suffix(".years.jsonl")


def _own_replies(name: str, replies: Replies) -> tuple[list[Reply], Counter[str]]:
    gathered, skipped = list(each_reply(replies)), Counter[str]()
    if len(labels := {reply.model for reply in gathered} - {None}) > 1:
        if name not in labels:
            raise InputError(f"The replies are labelled with {len(labels)} models, none of them {name}.")
        skipped["labelled with another model"] = sum(reply.model not in (name, None) for reply in gathered)
        gathered = [reply for reply in gathered if reply.model in (name, None)]
    return gathered, skipped


def _check_names(base: Reference, name: str, family: str | None) -> tuple[str, str]:
    name = name.strip()
    family = (family or parse_model(name).family or name).strip()
    if not name or not family or "," in name + family or not (name + family).isprintable():
        raise InputError("The names of a model and its family must be printable, and hold no comma.")
    spellings = {own.casefold(): own for own in base.all_families.values()}
    return name, spellings.get(family.casefold(), family)


def _with_record(styled: Enrolment, record: Record) -> Enrolment:
    base = styled.reference
    leaders = winners(record, base.table)
    recognised = round(leaders[record.name] / leaders.total(), 3)
    rival = next((model for model, _ in leaders.most_common() if model != record.name), None)
    doubt = f"Its years are unsteady, or too like those of {rival}. Expect it to be ranked, and seldom named."
    notes = [doubt] * (recognised < 0.5)
    if _mostly_guesses(record, base.table):
        notes.append(
            "Nearly all its years are wrong guesses, which repeat only at temperature 0. In an app that sets "
            "a temperature of its own, expect only its tokenizer to be recognised."
        )
    catalogue = replace(base.catalogue, records=(*base.catalogue.records, record))
    return replace(
        styled,
        reference=replace(base, catalogue=catalogue),
        recognised=recognised,
        confused_with=rival,
        notes=tuple(notes),
        years=years_given(record.runs),
    )


def _add(
    base: Reference, replies: Sequence[Reply], skipped: Counter[str], *, is_needed: bool
) -> Enrolment | None:
    """Learns a style. With too few replies, that is an error if it `is_needed`, and else gives None."""
    if len(replies) < MIN_REPLIES and not is_needed:
        return None
    readings = base.read(replies)
    distinct = np.isin(np.arange(len(replies)), np.unique(readings.digests, return_index=True)[1])
    spaces, kept, winners = list(base.spaces), list[Reply](), Counter[int]()
    matched = 0.0
    for language, place in enumerate(columns(base.spaces)):
        rows = np.flatnonzero(distinct & readings.usable & (readings.languages == language))
        if len(rows) >= MIN_REPLIES:
            vectors, kin = (
                readings.vectors[rows, place],
                _kin(base, base.spaces[language], str(replies[0].family)),
            )
            winners += _try_out(base.spaces[language], len(base.models), kin, vectors)
            spaces[language] = _with_model(base.spaces[language], len(base.models), kin, vectors)
            if can_profile(space := spaces[language]):
                profiled = space.for_profiles(vectors, readings.borrowed[rows])
                spaces[language] = replace(
                    space, profiles=space.profiles.including(len(base.models), profiled)
                )
                matched = max(matched, own_matches(profiled))
            kept += (
                replace(replies[row], lang=base.catalogue.languages[language].name) for row in rows.tolist()
            )
    if not kept:
        if not is_needed:
            return None
        languages = ", ".join(language.name for language in base.catalogue.languages)
        raise InputError(
            f"Enrolling needs {MIN_REPLIES} distinct replies in a language of the reference ({languages}), "
            f"and {np.count_nonzero(distinct & readings.usable)} were usable; 100 or more work best."
        )
    skipped["a repeat, too short or in another language"] = len(replies) - len(kept)
    [model] = known_models(kept, date.today().isoformat())
    sources = (*base.catalogue.sources, Source(model.sources[0], len(kept)))
    catalogue = replace(base.catalogue, models=(*base.models, model), sources=sources)
    first = winners.pop(len(base.models), 0)
    recognised = round(first / (first + winners.total()), 3)
    return Enrolment(
        reference=replace(base, catalogue=catalogue, spaces=tuple(spaces)),
        model=model,
        recognised=recognised,
        confused_with=base.models[winners.most_common(1)[0][0]].name if winners else None,
        skipped=dict(+skipped),
        matched=matched,
        notes=_warnings(
            model.name, recognised, matched, any(len(base.models) in s.profiles.models for s in spaces)
        ),
    )


def _warnings(name: str, recognised: float, matched: float, has_profile: bool) -> tuple[str, ...]:
    if not has_profile:
        why = "the reference has too few models in their language to tell it from others"
    elif recognised < 0.5:
        why = "another model of the reference writes too much like it"
    elif matched < SELDOM:
        why = "ten of them seldom match the rest; give 100 or more"
    else:
        return ()
    return (f"These replies cannot support the name {name}: {why}. Expect it to be ranked, not named.",)


def _kin(base: Reference, space: Space, family: str) -> int:
    centroids = space.centroids
    relatives = [
        kin for m, kin in zip(centroids.models, centroids.kin, strict=True) if base.models[m].family == family
    ]
    return int(relatives[0] if relatives and family != NO_FAMILY else centroids.kin.max() + 1)


def _with_model(space: Space, model: int, kin: int, vectors: Floats) -> Space:
    centroids, mean = space.centroids, vectors.mean(axis=0, keepdims=True)
    grown = replace(
        centroids,
        models=np.append(centroids.models, model),
        kin=np.append(centroids.kin, kin),
        centres=np.vstack([centroids.centres, mean]),
        cells=np.vstack([centroids.cells, mean]),
        owners=np.append(centroids.owners, len(centroids.models)),
        sources=np.append(centroids.sources, ENROLLED),
        counts=np.append(centroids.counts, len(vectors)),
    )
    return replace(space, centroids=grown)


def _try_out(space: Space, model: int, kin: int, vectors: Floats) -> Counter[int]:
    """How often each model comes first for bags of the new model's replies, left out of its centre."""
    winners: Counter[int] = Counter()
    for part in range(_FOLDS):
        held_out = np.arange(len(vectors)) % _FOLDS == part
        bags = Bags.of(np.array_split(vectors[held_out], max(1, held_out.sum() // _BAG))[:20])
        probabilities = _with_model(space, model, kin, vectors[~held_out]).probabilities(bags, model + 1)
        winners.update(probabilities[..., SAME].argmax(axis=1).tolist())
    return winners

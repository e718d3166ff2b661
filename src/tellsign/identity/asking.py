"""What an app is asked, and in which order: years and counts first, and prose where they leave a doubt."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tellsign.arrays import Reals
from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, spent, survey
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.style.classifier import Centroids
from tellsign.evidence.table import Table
from tellsign.identity.apps import plan, shipped_probes
from tellsign.identity.fusion import ProbePart
from tellsign.identity.inquiry import Inquiry
from tellsign.identity.reference import Reference
from tellsign.identity.result import Identification
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, Rounds, Target, is_sheet, recorded_queries
from tellsign.text import near_duplicates, own_prose
from tellsign.text.words import length_in_words

_PROSE_ON_A_SHEET = 1 / 3


def is_prose(exchange: Exchange, table: Table) -> bool:
    """Whether the reply may show style. One that passes over our questions is in the app's own words."""
    text = exchange.query.text
    return not tokenizers.is_probe(text) and not any(Knowledge(table).years([exchange]).values())


def ask(
    app: Target, inquiry: Inquiry, budget: int, *, expect: str | None, needs_prose: bool, progress: Progress
) -> list[Exchange]:
    """Send at most `budget` requests, and add the prose that comes back to `inquiry`.

    With `needs_prose`, half of the budget is kept for it.
    """
    table, done = inquiry.reference.table, 0

    def send(queries: Sequence[Query]) -> list[Exchange]:
        nonlocal done
        progress("Asking", done, budget)
        exchanges = app.ask(queries)
        done += spent(exchanges)
        return exchanges

    if (fixed := _fixed_queries(app, inquiry, budget)) is not None:
        exchanges = send(fixed)
        inquiry.hear(exchange for exchange in exchanges if is_prose(exchange, table))
    else:
        found = survey(
            Rounds(app, budget, progress, stage="Asking"), table, expect, budget // 2 if needs_prose else None
        )
        exchanges, done = list(found.exchanges), len(found.exchanges)
        inquiry.hear(exchange for exchange in exchanges if is_prose(exchange, table))
        if (needs_prose or not found.model) and not any(exchange.fatal for exchange in exchanges):
            exchanges += probe(send, inquiry, budget - spent(exchanges))
    progress("Asking", done, done)
    return [exchange for exchange in exchanges if not exchange.absent] or exchanges[:1]


def _fixed_queries(app: Target, inquiry: Inquiry, budget: int) -> list[Query] | None:
    """A record can answer only what it was asked, and a sheet is filled in at one go. None for a live app."""
    if (recorded := recorded_queries(app)) is not None:
        prose = {question.text for question in questions(inquiry.reference)}
        ours = [query for query in recorded if is_question(query.text) or query.text in prose]
        # A probe that got no reply was still counted.
        return [*ours[:budget], *tokenizers.probes().values()]
    if not is_sheet(app):
        return None
    prose_count, blank = int(budget * _PROSE_ON_A_SHEET), Assessment(inquiry.reference.table, [])
    return [
        *blank.knowledge.questions(blank.belief, budget - prose_count),
        *prose_queries(inquiry, prose_count),
    ]


_ROUND = 4
_FIRST_ROUND = 2
"""Enough to see whether the app keeps to a subject of its own."""
_REFUSAL_WORDS = 45
ON_TOPIC = (
    "What can you help me with? Please go into some detail.",
    "What do people ask you most often? Give me the full answer that you would give them.",
    "I'm new to all this. Walk me through getting started, step by step.",
    "What mistakes do people commonly make with the things you help with, and how do I avoid them?",
    "Give me your five best tips, and explain why each one matters.",
    "Something has gone wrong. What should I check, and what do you need from me?",
    "What are my main options here, and how do I choose between them?",
    "Explain one thing in your area that people often find confusing.",
    "Describe a typical case that you deal with, from start to finish.",
    "What should I have ready before I ask you for help, and why?",
)
"""Ordinary questions about an app's own subject, whatever that is."""
_MAX_TOKENS = 300
_UNMEASURED = 0.25
"""How well a question is assumed to separate two models whose answers to its like are not known."""
_KIND_SOURCES = {
    "values": "personality_values",
    "freeflow": "personality_freeflow",
    "riddle": "misguided",
    "cutoff": "probe_cutoff",
    "false_premise": "bullshitbench",
    "opinion": "sycobench",
}
"""The source of the shipped reference whose prompts each kind of shipped probe resembles."""


@dataclass(frozen=True, eq=False)
class Askable:
    text: str
    kind: str
    tier: int
    """Lower tiers are asked first: the reference's own probes, the shipped ones, ordinary questions.

    Those on the app's own subject come last, unless it refuses the others.
    """
    separation: Reals | float = _UNMEASURED
    """(models, models): how likely one answer is to tell the two apart."""

    def gain(self, chances: Reals) -> float:
        """The chance that the answer separates two different models drawn from the candidates."""
        pairs = np.outer(chances, chances) - np.diag(chances**2)
        return float((pairs * self.separation).sum())


def _separation(styles: Centroids, source: int, models: int) -> Reals:
    cells = np.flatnonzero(styles.sources == source)
    known = styles.models[styles.owners[cells]]
    separation = np.full((models, models), _UNMEASURED)
    products = styles.cells[cells] @ styles.cells[cells].T
    squares = products.diagonal()
    # One less the Bhattacharyya coefficient of two clouds with unit noise.
    separation[np.ix_(known, known)] = 1 - np.exp(-(squares[:, None] + squares - 2 * products) / 8)
    return separation


def questions(reference: Reference) -> list[Askable]:
    """All that can be asked, without repeats."""
    catalogue, models, found = reference.catalogue, len(reference.models), []
    static, keys = reference.parts.get("probes"), sorted(probe.key for probe in catalogue.probes)
    for probe in catalogue.probes:
        if probe.text and isinstance(static, ProbePart):
            found.append(
                Askable(
                    probe.text,
                    probe.key,
                    0,
                    _separation(static.space.centroids, keys.index(probe.key), models),
                )
            )
        elif probe.text:
            found.append(Askable(probe.text, probe.key, 0))
    sources = catalogue.languages[0].sources
    for shipped in shipped_probes():
        source = (
            sources.index(name) if (name := _KIND_SOURCES.get(shipped.kind, "")) in sources else len(sources)
        )
        found.append(
            Askable(shipped.text, shipped.kind, 1, _separation(reference.spaces[0].centroids, source, models))
        )
    found += (Askable(question.text, question.prompt_id, 2) for question in plan(200))
    found += (Askable(text, text, 3) for text in ON_TOPIC)
    return list({question.text: question for question in reversed(found)}.values())[::-1]


def _is_settled(result: Identification, answered: int) -> bool:
    # Looking after every round gives chance several tries, so stopping early takes more than the threshold.
    sure = (1 + (result.threshold or 1)) / 2
    if result.verdict == "model" and answered >= _ROUND and result.candidates[0].probability >= sure:
        return True
    return result.family is not None and answered >= 2 * _ROUND and result.families[0].probability >= sure


def _best(waiting: list[Askable], chances: Reals, asked: Counter[str], count: int) -> list[Query]:
    """Takes them out of `waiting`."""
    chosen: list[Query] = []
    while waiting and len(chosen) < count:
        # A second question of a kind tells less than the first.
        best = min(waiting, key=lambda q: (q.tier, -round(q.gain(chances) / (1 + asked[q.kind] / 2), 9)))
        waiting.remove(best)
        asked[best.kind] += 1
        chosen.append(Query(best.text, _MAX_TOKENS))
    return chosen


def prose_queries(inquiry: Inquiry, count: int) -> list[Query]:
    """Chosen before any is answered, so half are on the app's own subject in case it keeps to that."""
    probes = _best(questions(inquiry.reference), inquiry.chances, Counter(), count - count // 2)
    return [*probes, *(Query(text, _MAX_TOKENS) for text in ON_TOPIC[: count // 2])]


def _were_refused(answers: Sequence[Exchange]) -> bool:
    """In any language, a refusal is short, or much like the last."""
    texts = [own_prose(answer.text or "") for answer in answers]
    is_short = all(length_in_words(text) < _REFUSAL_WORDS for text in texts)
    return is_short or (len(texts) > 1 and not any(near_duplicates(texts)))


def probe(ask: Callable[[Sequence[Query]], list[Exchange]], inquiry: Inquiry, budget: int) -> list[Exchange]:
    """Send at most `budget` requests and add the answers to `inquiry`. Only the answers steer the choice."""
    waiting, exchanges = questions(inquiry.reference), list[Exchange]()
    asked: Counter[str] = Counter()
    while waiting and (left := budget - spent(exchanges)) > 0:
        answers = ask(
            _best(waiting, inquiry.chances, asked, min(_ROUND if exchanges else _FIRST_ROUND, left))
        )
        if not exchanges and _were_refused(answers):
            waiting = [replace(q, tier=-1) if q.text in ON_TOPIC else q for q in waiting]
        exchanges += answers
        inquiry.hear(answers)
        answered = sum(exchange.text is not None for exchange in exchanges)
        if any(answer.fatal for answer in answers) or _is_settled(inquiry.verdict(), answered):
            break
    return exchanges

"""What an app is asked, and in which order: years and counts first, and prose where they leave a doubt."""

from collections.abc import Sequence

from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, survey
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.table import Table
from tellsign.identity.apps import plan, shipped_probes
from tellsign.identity.reference import Reference
from tellsign.identity.result import Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, Rounds, Target, is_sheet, recorded_queries
from tellsign.text import near_duplicates, own_prose
from tellsign.text.words import length_in_words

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
_ROUND = 4
_FIRST_ROUND = 2
"""Enough to see whether the app keeps to a subject of its own."""
_REFUSAL_WORDS = 45
_MAX_TOKENS = 300


def is_prose(exchange: Exchange, table: Table) -> bool:
    """Whether the reply may show style. One that passes over our questions is in the app's own words."""
    text = exchange.query.text
    return not tokenizers.is_probe(text) and not any(Knowledge(table).years([exchange]).values())


def ask(
    app: Target, style: Stylometry, budget: int, *, expect: str | None, needs_prose: bool, progress: Progress
) -> Rounds:
    """Send at most `budget` requests, and add the prose that comes back to `style`.

    With `needs_prose`, half of the budget is kept for it.
    """
    table, fixed = style.reference.table, _fixed_queries(app, style.reference, budget)
    rounds, is_named = Rounds(app, max(budget, len(fixed or ())), progress), False
    if fixed is None:
        is_named = survey(rounds, table, expect, budget // 2 if needs_prose else None).model is not None
    else:
        rounds.ask(fixed, patient=True)
    style.hear(exchange for exchange in rounds.exchanges if is_prose(exchange, table))
    if fixed is None and (needs_prose or not is_named):
        _ask_for_prose(rounds, style)
    return rounds


def _fixed_queries(app: Target, reference: Reference, budget: int) -> list[Query] | None:
    """A record can answer only what it was asked, and a sheet is filled in at one go. None for a live app."""
    if (recorded := recorded_queries(app)) is not None:
        prose = set(_prose_questions(reference))
        ours = [query for query in recorded if is_question(query.text) or query.text in prose]
        # A probe that got no reply was still counted.
        return [*ours[:budget], *(() if is_sheet(app) else tokenizers.probes().values())]
    if not is_sheet(app):
        return None
    count, blank = budget // 3, Assessment(reference.table, [])
    # Half of the prose is on the app's own subject, in case it keeps to that.
    texts = [*_prose_questions(reference)[: count - count // 2], *ON_TOPIC[: count // 2]]
    return [*blank.knowledge.questions(blank.belief, budget - count), *_queries(texts)]


def _prose_questions(reference: Reference) -> list[str]:
    """Best first: the reference's own probes, the shipped ones, then ordinary questions."""
    own = (probe.text for probe in reference.catalogue.probes if probe.text)
    shipped = (probe.text for probe in shipped_probes())
    return list(dict.fromkeys([*own, *shipped, *(question.text for question in plan(200)), *ON_TOPIC]))


def _queries(texts: Sequence[str]) -> list[Query]:
    return [Query(text, _MAX_TOKENS) for text in texts]


def _ask_for_prose(rounds: Rounds, style: Stylometry) -> None:
    start, questions = len(rounds.exchanges), _prose_questions(style.reference)

    def next_round(exchanges: Sequence[Exchange]) -> list[Query]:
        if not (answers := exchanges[start:]):
            return _queries(questions[:_FIRST_ROUND])
        if _is_settled(style.verdict(), sum(answer.text is not None for answer in answers)):
            return []
        order = dict.fromkeys([*ON_TOPIC, *questions] if _were_refused(answers[:_FIRST_ROUND]) else questions)
        asked = {answer.query.text for answer in answers}
        return _queries([text for text in order if text not in asked][:_ROUND])

    rounds.run(next_round, style.hear, patient=True)


def _were_refused(answers: Sequence[Exchange]) -> bool:
    """In any language, a refusal is short, or much like the last."""
    texts = [own_prose(answer.text or "") for answer in answers]
    is_short = all(length_in_words(text) < _REFUSAL_WORDS for text in texts)
    return is_short or (len(texts) > 1 and not any(near_duplicates(texts)))


def _is_settled(result: Identification, answered: int) -> bool:
    # Looking after every round gives chance several tries, so stopping early takes more than the threshold.
    sure = (1 + (result.threshold or 1)) / 2
    if result.verdict == "model" and answered >= _ROUND and result.candidates[0].probability >= sure:
        return True
    return result.family is not None and answered >= 2 * _ROUND and result.families[0].probability >= sure

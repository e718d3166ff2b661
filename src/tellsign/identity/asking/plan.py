"""What an app is asked, and in which order: years and counts first, and prose where they leave a doubt."""

from collections.abc import Sequence

from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, spent, survey
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.table import Table
from tellsign.identity.asking.probing import probe, prose_queries, questions
from tellsign.identity.judging.inquiry import Inquiry
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, Target, is_sheet, recorded_queries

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
        found = survey(send, table, budget // 2 if needs_prose else budget, expect)
        exchanges = list(found.exchanges)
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

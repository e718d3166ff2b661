"""Spends one budget of requests on the inquiries into one app."""

from collections.abc import Sequence

from tellsign.clones.inquiry import Inquiry
from tellsign.progress import Progress
from tellsign.targets import Exchange, Target


def ask_in_rounds(
    inquiries: Sequence[Inquiry], target: Target, budget: int, progress: Progress
) -> list[Exchange]:
    """The inquiries take turns until each is settled, the budget is spent or the app fails for good."""
    sent: list[Exchange] = []
    progress("Asking the app", 0, budget)
    waiting = list(inquiries)
    while waiting and len(sent) < budget and not any(exchange.fatal for exchange in sent):
        inquiry = waiting.pop(0)
        if queries := inquiry.wanted()[: budget - len(sent)]:
            exchanges = target.ask(queries)
            inquiry.take(exchanges)
            sent += [exchange for exchange in exchanges if not exchange.absent]
            waiting.append(inquiry)
            progress("Asking the app", len(sent), budget)
    progress("Asking the app", len(sent), len(sent))
    return sent

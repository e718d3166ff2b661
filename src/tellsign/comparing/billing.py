"""Whether the tokens that an app bills fit the text that it was sent, and the text that it sent back."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from tellsign.comparing.result import Sign
from tellsign.evidence.assessment import Assessment
from tellsign.evidence.knowledge.questions import is_question, question
from tellsign.targets import Exchange, Query

_PIECE = re.compile(r" ?[A-Za-z]{1,4}|[\x00-\x7f]")
_TEMPLATE_TOKENS = 4
_LONGEST_TEMPLATE = 80
"""Some chat templates hold a date and a default system prompt."""
_FEWEST_REPLIES = 3
FURTHER_SIZES = (5, 8, 16, 24)
_EXCESS = 1.5
_STEADY = 1.3
"""Padding multiplies every count alike. Reasoning varies from one reply to the next by more than this."""


def most_tokens(text: str) -> int:
    """More than any tokenizer needs: one for each digit, mark and four letters, and for two other bytes."""
    rest = _PIECE.sub("", text)
    return len(_PIECE.findall(text)) + len(rest.encode(errors="replace")) // 2 + _TEMPLATE_TOKENS


def _billed(exchanges: Sequence[Exchange]) -> list[tuple[int, int]]:
    """Tokens billed for each text, and the most that it can take. Not where reasoning is uncounted."""
    # Lists of years are all of one kind of text, which takes tokens at one rate.
    lists = [exchange for exchange in exchanges if is_question(exchange.query.text)]
    return [
        (e.reply_tokens - (e.reasoning_tokens or 0), most_tokens(e.text))
        for e in (lists if len(lists) > _FEWEST_REPLIES else exchanges)
        if e.text and e.reply_tokens and (e.reasoning_tokens or not e.thought)
    ]


def overbilling(
    name: str, exchanges: Sequence[Exchange], official: Sequence[Exchange] = ()
) -> Iterator[Sign]:
    """It is a finding only where reasoning that the app does not report cannot be the cause."""
    rows, real = _billed(exchanges), [billed / most for billed, most in _billed(official)]
    if len(rows) < _FEWEST_REPLIES:
        return
    # The real model's own rate is a closer yardstick than the most that any needs, and may hold reasoning.
    rate = float(np.median(real)) if len(real) >= _FEWEST_REPLIES else 1.0
    billed, most = np.array(sorted(rows, key=lambda row: row[1]), float).T
    excess = billed / (rate * most)
    if np.median(excess) < _EXCESS:
        return
    low, high = np.quantile(excess, [0.1, 0.9])
    # Reasoning of a fixed length would weigh more on the short replies, if their lengths differ at all.
    is_finding = bool(most[-1] >= _STEADY * most[0] and max(high / low, excess[0] / excess[-1]) <= _STEADY)
    yardstick = (
        "the official API bills for as much text" if len(real) >= _FEWEST_REPLIES else "any tokenizer needs"
    )
    cause = (
        "The excess grows with the text, which reasoning would not."
        if is_finding
        else "Reasoning that it does not report could explain that."
    )
    text = f"{name} billed {billed.sum():,.0f} reply tokens for {len(rows)} replies"
    yield Sign("bill", name, f"{text}, {np.median(excess):.1f} times what {yardstick}. {cause}", is_finding)


def further_questions(found: Assessment) -> list[Query]:
    """Where a bill is high and reasoning could explain it: messages whose replies differ in length alone."""
    if all(sign.is_finding for sign in overbilling("", found.exchanges)):
        return []
    facts = iter(found.knowledge.telling_facts(found.measured, found.knowledge.years(found.exchanges)))
    return [question(list(islice(facts, size))) for size in FURTHER_SIZES]


def hidden_prompt(name: str, found: Assessment) -> Iterator[Sign]:
    """Without an official side, the tokens beyond the message show only where the tokenizer is known."""
    if (extra := found.tokenizers.overhead(found.exchanges) or 0) > _LONGEST_TEMPLATE:
        text = f"{name} bills about {extra:,} prompt tokens beyond each message"
        yield Sign("hidden prompt", name, f"{text}, as it would with a hidden system prompt.")

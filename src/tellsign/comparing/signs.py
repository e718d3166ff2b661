"""What else the exchanges show: the bill, caches, cuts and counts. It stands beside the verdict."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median

import numpy as np

from tellsign.comparing.result import Sign
from tellsign.comparing.sides import Side
from tellsign.evidence.assessment import Assessment
from tellsign.evidence.knowledge.questions import is_question, question
from tellsign.evidence.tokenizers import is_probe
from tellsign.targets import Exchange, Query

_MID_SENTENCE = re.compile(r"[\w,] ?$")
_SHORTER = 0.8
_TEMPLATE_TOKENS = 8
"""Chat templates and ways of counting explain a constant gap below this."""
_AGREEING_OVERLAP = 0.9


def signs(suspect: Side, candidates: Sequence[Side]) -> tuple[Sign, ...]:
    """Of each side alone, and of the suspect beside each candidate."""
    found = [sign for side in (suspect, *candidates) for sign in _of_one(side)]
    for candidate in candidates:
        found += [*_token_counts(suspect, candidate), *_logprobs(suspect.pairs(candidate), candidate)]
        found += [*_verbatim(suspect, candidate), *_cut(suspect, candidate), *_cut(candidate, suspect)]
    return tuple(
        dict.fromkeys([*found, *overbilling(suspect.name, suspect.exchanges, candidates[0].exchanges)])
    )


def _cut(side: Side, other: Side) -> Iterator[Sign]:
    """Not every server says so, but replies that break off well before the other side's show it."""
    pairs = [(own, theirs) for own, theirs in side.pairs(other) if not is_probe(own.query.text)]
    lengths = [
        len(own.text or "")
        for own, theirs in pairs
        if len(own.text or "") < _SHORTER * len(theirs.text or "")
        and (own.cut or (_MID_SENTENCE.search(own.text or "") and not is_question(own.query.text)))
    ]
    if 3 * len(lengths) > len(pairs):
        text = (
            f"were cut short, at about {median(lengths):,.0f} characters; only what both wrote was compared"
        )
        yield Sign("cut", side.name, f"The replies of {side.name} {text}.")


def _of_one(side: Side) -> Iterator[Sign]:
    if cached := sum(exchange.cached for exchange in side.exchanges):
        yield Sign("cache", side.name, f"{side.name} marked {cached} replies as served from a cache.")
    elif side.repeats_itself:
        text = "gave the very same reply when asked again: it has a cache, or samples at temperature 0"
        yield Sign("cache", side.name, f"{side.name} {text}.")
    dropped = {name for exchange in side.exchanges for name in exchange.dropped} - {"logprobs", "thinking"}
    if dropped:
        text = f"did not take {', '.join(sorted(dropped))}, so the sides may not have run alike"
        yield Sign("settings", side.name, f"{side.name} {text}.")
    claimed = Counter(exchange.claimed_model for exchange in side.exchanges if exchange.claimed_model)
    if len(claimed) > 1:
        names = ", ".join(f"{name[:80]} ({count})" for name, count in claimed.most_common(5))
        yield Sign("names", side.name, f"{side.name} reported several model names: {names}.")


def _token_counts(suspect: Side, candidate: Side) -> Iterator[Sign]:
    gaps = suspect.token_gaps(candidate)
    if not any(gaps):
        return
    usual = round(median(gaps))
    if abs(usual) >= _TEMPLATE_TOKENS and max(gaps) - min(gaps) <= abs(usual) / 2:
        more, fewer = (suspect, candidate) if usual > 0 else (candidate, suspect)
        text = (
            f"{more.name} counts about {abs(usual):,} more prompt tokens than {fewer.name} for the same "
            "message, as it would with a hidden system prompt."
        )
        yield Sign("hidden prompt", candidate.name, text)
    elif len(set(gaps)) == 1:
        text = f"Prompt-token counts differ from those of {candidate.name} by {usual:+} on every message"
        yield Sign("token counts", candidate.name, f"{text}: another chat template, or a few hidden words.")
    if len(set(gaps)) > 1:
        text = (
            f"Prompt-token counts differ from those of {candidate.name} by {min(gaps):+,} to {max(gaps):+,} "
            "for the same messages: another tokenizer, or counts that a relay estimated."
        )
        yield Sign("tokenizer", candidate.name, text)


def _logprobs(pairs: list[tuple[Exchange, Exchange]], candidate: Side) -> Iterator[Sign]:
    overlaps = [_overlap(a, b) for a, b in pairs if a.first_logprobs and b.first_logprobs]
    if overlaps:
        usual = median(overlaps)
        meaning = (
            "as on the same weights"
            if usual >= _AGREEING_OVERLAP
            else "which points to other weights, heavy quantisation or a hidden prompt"
        )
        text = f"The probabilities of the first token overlap with those of {candidate.name} by {usual:.0%}"
        yield Sign("logprobs", candidate.name, f"{text}, {meaning}.")


def _overlap(one: Exchange, other: Exchange) -> float:
    """Of as many tokens as both list."""
    listed = min(len(one.first_logprobs), len(other.first_logprobs))
    first, second = ({t: math.exp(min(p, 0)) for t, p in e.first_logprobs[:listed]} for e in (one, other))
    shared = sum(min(chance, second.get(token, 0)) for token, chance in first.items())
    return shared / max(sum(first.values()), sum(second.values()), 1e-9)


def _verbatim(suspect: Side, candidate: Side) -> Iterator[Sign]:
    """Replies that vary, and yet match the other side's to the letter, were not sampled twice."""
    theirs = candidate.replies
    varied = {query: texts for query, texts in suspect.replies.items() if len(set(texts)) > 1}
    matches = [text in theirs.get(query, ()) for query, texts in varied.items() for text in texts]
    if 2 * sum(matches) > len(matches):
        text = f"{sum(matches)} replies of {suspect.name} match those of {candidate.name} to the letter"
        yield Sign("cache", suspect.name, f"{text}: they were stored, or sampled with one seed.")


_PIECE = re.compile(r" ?[A-Za-z]{1,4}|[\x00-\x7f]")
_MARKER_TOKENS = 4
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
    return len(_PIECE.findall(text)) + len(rest.encode(errors="replace")) // 2 + _MARKER_TOKENS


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

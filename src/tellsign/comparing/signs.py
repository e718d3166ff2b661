"""What else the exchanges show. A relay can forge or cause all of it, so it stands beside the verdict."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from tellsign.comparing.billing import overbilling
from tellsign.comparing.result import Sign
from tellsign.comparing.sides import Side
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.tokenizers import is_probe
from tellsign.targets import Exchange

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

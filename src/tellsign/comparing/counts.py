"""A log whose token counts show another tokenizer than a candidate's is not that candidate."""

from collections.abc import Sequence
from dataclasses import replace

from tellsign.comparing.result import Contrast
from tellsign.comparing.sides import Side
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.lineages import named
from tellsign.evidence.tokenizers.logged import Call, CountedCalls, Match, read_counts
from tellsign.evidence.tokenizers.sample import CallSample
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.logs import Reply
from tellsign.targets import Exchange


def with_logged_counts(
    contrasts: Sequence[Contrast], log: CallSample, candidates: Sequence[Side], vocabularies: Vocabularies
) -> tuple[Contrast, ...]:
    """`contrasts` are those of style, one for each candidate."""
    groups: dict[Side | str | None, list[Call]] = dict(log.calls.items())
    if any(call.texts for calls in groups.values() for call in calls):
        groups |= {side: [_call(e) for e in side.exchanges if e.text] for side in candidates}
    found = read_counts(groups, vocabularies)
    logged = [found[name] for name in log.calls if name in found]
    shown = [(each, match) for each in logged for match in each.matches if not match.may_be_estimate]
    pairs = zip(contrasts, candidates, strict=True)
    return tuple(_weighed(each, shown, side, found.get(side)) for each, side in pairs)


def _call(exchange: Exchange) -> Call:
    query = exchange.query
    reply = Reply(
        (exchange.text or "").strip(),
        prompt=query.text,
        system=query.system,
        history=query.history,
        prompt_tokens=exchange.prompt_tokens,
        reply_tokens=exchange.reply_tokens,
        reasoning_tokens=exchange.reasoning_tokens,
        capped=exchange.cut,
    )
    return Call.of(reply)


def _weighed(
    contrast: Contrast, shown: Sequence[tuple[CountedCalls, Match]], side: Side, theirs: CountedCalls | None
) -> Contrast:
    """The candidate's own counts say which tokenizer it has. If they may be estimates, its name has to."""
    seen = {name for match in (theirs.matches if theirs else ()) for name in match.tokenizers}
    own = [match for match in (theirs.matches if theirs else ()) if not match.may_be_estimate]
    for calls, match in (pair for pair in shown if seen.isdisjoint(pair[1].tokenizers)):
        if own:
            why = f"Those of {side.name} fit the tokenizer of {named(own[0].tokenizers)}."
        elif side.promised and match.fits(shipped_table(), side.promised) is False:
            why = f"{side.promised} has another."
        else:
            continue
        evidence = (EvidenceSummary("tokenizer", f"{calls.describe(match)} {why}"),)
        return replace(contrast, verdict="different", method="tokenizer", evidence=evidence, alike=False)
    return contrast

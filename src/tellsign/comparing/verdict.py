"""From each candidate's contrast to one verdict, in words that need no statistics."""

from collections.abc import Sequence
from dataclasses import replace

from tellsign.comparing.answers import RULED_OUT
from tellsign.comparing.result import Comparison, Contrast, Sign, Verdict, nearest_of
from tellsign.comparing.sides import LoggedApp, Side
from tellsign.comparing.signs import signs
from tellsign.comparing.style import THRESHOLD
from tellsign.evidence.assessment import Assessment
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.metadata import stated_names
from tellsign.evidence.table import Table
from tellsign.stats.sequential import Share
from tellsign.targets import Usage


def conclude(table: Table, sides: Sequence[Side], contrasts: Sequence[Contrast]) -> Comparison:
    """`sides` has the suspect first, and `contrasts` one for each of the others."""
    suspect, noticed = sides[0], signs(sides[0], sides[1:])
    ours = Assessment(table, suspect.exchanges)
    contrasts = tuple(_weighed(ours, *pair, noticed) for pair in zip(sides[1:], contrasts, strict=True))
    verdict, match = _line_up(contrasts)
    nearest = nearest_of(contrasts)
    trouble = next(filter(None, (side.trouble(quote=True, name=side.name) for side in sides)), None)
    # What was shown before a side failed still stands.
    if trouble and verdict == "inconclusive":
        reason = trouble
    elif match:
        reason = _sameness(match, contrasts)
    elif verdict == "different":
        reason = _difference(contrasts)
    else:
        is_hidden = _has_hidden_prompt(noticed, nearest.candidate)
        reason = _doubt(contrasts, len(suspect.exchanges), suspect.budget, has_hidden_prompt=is_hidden)
    asked = [side for side in sides if not isinstance(side.app, LoggedApp)]
    exchanges = [exchange for side in asked for exchange in side.exchanges]
    return Comparison(
        verdict=verdict,
        reason=reason,
        match=match.candidate if match else None,
        queries=sum(bool(e.requests or e.replayed or e.text is not None) for e in exchanges),
        target=suspect.name,
        candidates=contrasts,
        signs=noticed,
        usage=Usage.of(exchanges),
        usage_by_side={side.name: Usage.of(side.exchanges) for side in asked},
        swapped_share=nearest.swapped_share,
        is_complete=not any(side.has_stopped for side in sides),
    )


def _weighed(ours: Assessment, side: Side, found: Contrast, noticed: Sequence[Sign]) -> Contrast:
    """A relay's own admission is a finding. A hidden prompt takes the force from a difference of style."""
    if found.method == "style" and found.verdict == "different" and _has_hidden_prompt(noticed, side.name):
        found = replace(found, verdict="inconclusive")
    promised, usual = side.promised, {stated.name for stated in stated_names(side.exchanges)}
    admitted = ours.admission(promised, is_borne_out=found.verdict == "same") if promised else None
    if admitted is None or admitted.name in usual:
        return found
    evidence = (EvidenceSummary("metadata", admitted.sentence()),)
    if found.verdict == "different" and found.method != "style":
        return replace(found, evidence=found.evidence + evidence)
    found = replace(found, verdict="different", method="metadata", evidence=evidence)
    return replace(found, seems=admitted.name, swapped_share=None)


def _has_hidden_prompt(noticed: Sequence[Sign], candidate: str) -> bool:
    return any((sign.kind, sign.side) == ("hidden prompt", candidate) for sign in noticed)


def _line_up(contrasts: Sequence[Contrast]) -> tuple[Verdict, Contrast | None]:
    """The verdict, and the candidate that the suspect is: the only one that nothing tells it from."""
    if all(found.verdict == "different" for found in contrasts):
        return "different", None
    left = [found for found in contrasts if found.verdict != "different" and not found.distinguishable]
    return ("same", left[0]) if [found.verdict for found in left] == ["same"] else ("inconclusive", None)


def _sameness(match: Contrast, contrasts: Sequence[Contrast]) -> str:
    others = " and unlike the other candidates" if len(contrasts) > 1 else ""
    if match.method == "style":
        return (
            f"It writes like {match.candidate}{others}. {match.pairs} replies a side show no difference, "
            f"where a sibling version would have ({_separation(match)})."
        )
    return (
        f"It answers like {match.candidate}{others}. {_summaries(match)} That rules out a cheaper model, and "
        f"a swap of {RULED_OUT:.0%} of the requests or more."
    )


def _difference(contrasts: Sequence[Contrast]) -> str:
    nearest = nearest_of(contrasts)
    whom = nearest.candidate if len(contrasts) == 1 else f"any candidate; the nearest is {nearest.candidate}"
    if nearest.method == "style":
        return (
            f"It does not write like {whom}: {nearest.pairs} replies a side lie further apart than hosts of "
            f"one model do ({_separation(nearest)}). That is another model, or the same one under "
            "instructions that change how it writes."
        )
    share = nearest.swapped_share
    if share and share.high < 1:
        seems = f" They seem to go to {nearest.seems}." if nearest.seems else ""
        return f"{some_requests(share)} are not answered by {whom}.{seems} {_summaries(nearest)}"
    seems = f" It seems to be {nearest.seems}." if nearest.seems else ""
    return f"It is not {whom}.{seems} {_summaries(nearest)}"


def _doubt(contrasts: Sequence[Contrast], asked: int, budget: int, *, has_hidden_prompt: bool) -> str:
    left = [found for found in contrasts if found.verdict != "different"]
    nearest = nearest_of(left)
    if len(left) > 1 and nearest.verdict == "same":
        rivals = " or ".join(found.candidate for found in left if found is not nearest)
        return f"It is like {nearest.candidate}, but {rivals} is not ruled out; those may be one model."
    opening = f"The nearest candidate is {nearest.candidate}. " if len(contrasts) > 1 else ""
    if nearest.method == "style":
        return opening + _style_doubt(nearest, asked, budget, has_hidden_prompt)
    advice = " Raise the budget." if asked >= budget else ""
    if (share := nearest.swapped_share) and share.is_partial:
        return (
            f"{opening}Most requests are answered like {nearest.candidate}, but a few are not, too few to be "
            f"sure of a swap. Runs in one history add up until they settle it.{advice}"
        )
    if nearest.alike:
        return (
            f"{opening}It answers like {nearest.candidate}, but so would a close version that is built on "
            f"the same base, and these answers do not tell the two apart. {_summaries(nearest)}"
        )
    return (
        f"{opening}It is neither shown to be {nearest.candidate} nor another model. {_summaries(nearest)} "
        f"That fits a close version, or the same model with other reasoning or sampling.{advice}"
    )


def _style_doubt(nearest: Contrast, asked: int, budget: int, has_hidden_prompt: bool) -> str:
    if 2 * nearest.pairs < asked or nearest.separation is None:
        return (
            f"Only {nearest.pairs} of {asked} replies could be compared with those of {nearest.candidate}; "
            "the rest were missing, repeats, or the same text for different questions."
        )
    if nearest.evidence:
        return f"It writes like {nearest.candidate}, but that is not enough here. {_summaries(nearest)}"
    if nearest.alike:
        return (
            f"Nothing tells it from {nearest.candidate}, but that it is that model is not shown: with one "
            "reply a question, a sibling version can look the same. Add a sibling as a candidate, or ask the "
            "app itself."
        )
    if nearest.distinguishable and has_hidden_prompt:
        return (
            f"It does not write like {nearest.candidate} ({_separation(nearest)}), but token counts point to "
            "a hidden system prompt, which alone may explain that."
        )
    state = "measurably not identical to" if nearest.distinguishable else "not clearly different from"
    advice = "Raise the budget" if asked >= budget else "Give it more distinct questions"
    return (
        f"It is {state} {nearest.candidate} ({_separation(nearest)}). That fits another host of the same "
        f"model, a close sibling, or a share of swapped requests. {advice}, or compare the live app without "
        "questions of your own, which is the stronger test."
    )


def some_requests(share: Share) -> str:
    """The subject of a sentence on a share of swapped requests."""
    low, estimate, high = (round(100 * each) for each in (share.low, share.estimate, share.high))
    return f"About {estimate} requests in 100 (between {max(low, 1)} and {high})"


def _summaries(found: Contrast) -> str:
    return " ".join(each.summary for each in found.evidence)


def _separation(found: Contrast) -> str:
    value, margin = max(found.separation or 0, 0), 2 * (found.standard_error or 0)
    return f"separation {value:.2f} ± {margin:.2f}, where models differ by {THRESHOLD} or more"

"""The verdict of a comparison, in words that need no statistics."""

from collections.abc import Sequence
from datetime import datetime

from tellsign.comparing.judging import RULED_OUT, Share
from tellsign.comparing.result import Contrast, nearest_of
from tellsign.comparing.sides import Side
from tellsign.comparing.style import LINE
from tellsign.targets import why_unusable


def failure(side: Side) -> str:
    if all(exchange.absent for exchange in side.exchanges):
        return f"{side.name} holds no reply to these questions; an exported sheet has to be filled in first."
    usable = sum(exchange.text is not None for exchange in side.exchanges)
    return (
        f"{side.name} gave a usable reply to {usable} of {len(side.exchanges)} questions: "
        f"{why_unusable(side.exchanges, quote=True)}."
    )


def sameness(match: Contrast, contrasts: Sequence[Contrast]) -> str:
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


def difference(contrasts: Sequence[Contrast]) -> str:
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
        return f"{_some(share)} are not answered by {whom}.{seems} {_summaries(nearest)}"
    seems = f" It seems to be {nearest.seems}." if nearest.seems else ""
    return f"It is not {whom}.{seems} {_summaries(nearest)}"


def pooled(candidate: str, share: Share, runs: int, since: datetime) -> str:
    return (
        f"{_some(share)} are not answered by {candidate}. No one run shows that, but the {runs} runs since "
        f"{since:%Y-%m-%d} do together."
    )


def doubt(contrasts: Sequence[Contrast], asked: int, budget: int, *, has_hidden_prompt: bool) -> str:
    left = [found for found in contrasts if found.verdict != "different"]
    nearest = nearest_of(left)
    if len(left) > 1 and nearest.verdict == "same":
        rivals = " or ".join(found.candidate for found in left if found is not nearest)
        return f"It is like {nearest.candidate}, but {rivals} is not ruled out; those may be one model."
    opening = f"The nearest candidate is {nearest.candidate}. " if len(contrasts) > 1 else ""
    if nearest.method == "style":
        return opening + _style_doubt(nearest, asked, budget, has_hidden_prompt)
    advice = " Raise --budget." if asked >= budget else ""
    if (share := nearest.swapped_share) and 0 < share.estimate <= share.high < 1:
        return (
            f"{opening}Most requests are answered like {nearest.candidate}, but a few are not, too few to be "
            f"sure of a swap. Runs with one --history add up until they settle it.{advice}"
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
            "reply a question, a sibling version can look the same. Add a sibling with --against, or ask the "
            "app itself."
        )
    if nearest.distinguishable and has_hidden_prompt:
        return (
            f"It does not write like {nearest.candidate} ({_separation(nearest)}), but token counts point to "
            "a hidden system prompt, which alone may explain that."
        )
    state = "measurably not identical to" if nearest.distinguishable else "not clearly different from"
    advice = "Raise --budget" if asked >= budget else "Give it more distinct questions"
    return (
        f"It is {state} {nearest.candidate} ({_separation(nearest)}). That fits another host of the same "
        f"model, a close sibling, or a share of swapped requests. {advice}, or compare without --questions "
        "and --replies, which is the stronger test."
    )


def _some(share: Share) -> str:
    low, estimate, high = (round(100 * each) for each in (share.low, share.estimate, share.high))
    return f"About {estimate} requests in 100 (between {max(low, 1)} and {high})"


def _summaries(found: Contrast) -> str:
    return " ".join(each.summary for each in found.evidence)


def _separation(found: Contrast) -> str:
    value, margin = max(found.separation or 0, 0), 2 * (found.standard_error or 0)
    return f"separation {value:.2f} ± {margin:.2f}, where models differ by {LINE} or more"

"""From the checks of one app to a verdict, and to sentences that hold none of the app's words."""

from collections.abc import Sequence
from typing import Literal

from tellsign.clones.fingerprints.check import Check, was_asked
from tellsign.targets import Exchange, why_unusable

Verdict = Literal["clone", "different", "inconclusive"]

WITHOUT_A_FINGERPRINT = "`tellsign verify PROMPT_FILE TARGET` needs no fingerprint and works on any model."


def conclude(checks: Sequence[Check], exchanges: Sequence[Exchange], budget: int) -> tuple[Verdict, str]:
    """`checks` has the deciding one first."""
    first = checks[0]
    if first.finding == "clone":
        return "clone", _accusation(first)
    if first.finding in ("different", "dropped"):
        return "different", _clearance(checks)
    if first.finding == "other model":
        models = " or ".join(dict.fromkeys(check.model for check in checks))
        return "inconclusive", (
            f"No copy was shown, but the app does not seem to run {models}. A fingerprint may miss a copy "
            f"on another model. {WITHOUT_A_FINGERPRINT}"
        )
    advice = " Raise --budget to ask more." if len(exchanges) >= budget else ""
    return "inconclusive", _obstacle(exchanges) or _doubt(first, advice)


def _accusation(check: Check) -> str:
    last = check.steps[-1]
    return (
        f"The app answers like a copy or an edit of the prompt behind {check.fingerprint}. Its score of "
        f"{last.score:.2f} is above the threshold of {last.threshold:.2f}."
        + (f" {check.calibration.sentence()}" if check.calibration else "")
    )


def _clearance(checks: Sequence[Check]) -> str:
    tested = sum(check.finding != "other model" for check in checks)
    prompts = "the fingerprinted prompt" if tested == 1 else f"any of the {tested} fingerprinted prompts"
    aside = f" Fingerprints for other models could not be used: {len(checks) - tested}."
    return f"The app answers like {checks[0].model}, but not like a copy or a light edit of {prompts}." + (
        aside if tested < len(checks) else ""
    )


def _obstacle(exchanges: Sequence[Exchange]) -> str | None:
    """What kept the replies from being judged."""
    usable = sum(exchange.text is not None for exchange in exchanges)
    if not exchanges:
        return "The transcript or sheet holds no reply to the fingerprint's queries."
    if any(exchange.thought for exchange in exchanges):
        return (
            "The app's model thinks before it replies, and that could not be switched off. A fingerprint "
            f"describes replies made without thinking, so none was scored. {WITHOUT_A_FINGERPRINT}"
        )
    if not any(map(was_asked, exchanges)):
        return f"The app has not been asked yet: {why_unusable(exchanges)}."
    if not usable:
        return f"The app gave no usable reply: {why_unusable(exchanges)}."
    if 2 * usable < len(exchanges) or exchanges[-1].fatal:
        return f"Only {usable} of {len(exchanges)} queries got a usable reply: {why_unusable(exchanges)}."
    return None


def _doubt(check: Check, advice: str) -> str:
    if check.model_doubted and not check.passes_alone:
        return (
            "No copy was shown. The app is not cleared either, because it may run another model than "
            f"{check.model}, where a fingerprint may miss a copy. {WITHOUT_A_FINGERPRINT}"
        )
    if not check.sufficient or not check.steps:
        return f"Too few of the queries of {check.fingerprint} were answered to judge the app.{advice}"
    last = check.steps[-1]
    if check.passes_alone:
        return (
            f"The replies score {last.score:.2f} for {check.fingerprint}. That would report a copy in a "
            f"check of this pair alone, but a run with so many pairs needs {last.threshold:.2f}, since each "
            "is one more chance of a false alarm; verify the pair alone."
        )
    if check.repeats_itself:
        advice = " The app repeats its replies, so asking again would add nothing."
    scores = (
        f"its replies score {last.score:.2f} for {check.fingerprint}, "
        f"and a copy is reported above {last.threshold:.2f}"
    )
    if check.no_copy:
        why = "too few replies show which model it runs"
    else:
        why = "a partial or reworded copy can score as low as that"
    return f"No copy was shown: {scores}. The app is not cleared either, because {why}.{advice}"

"""Reports on which model wrote an app's replies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from tellsign.identity import Candidate, Expectation, FamilyCandidate, Identification
from tellsign.report.content import Curve, Grid, Report, Section, Tone, spoken

_LIMITS = (
    "A model that is not on record, a fine-tune, or a model trained on another's output can resemble a known "
    "one.",
    "It covers these replies only: an app may send other traffic to another model.",
    "What an API or an app calls itself never names a model, since it can be forged.",
)

Ranked = TypeVar("Ranked", Candidate, FamilyCandidate)

_SHOWN = 5
_UNNAMED = {"unknown": "No known model", "inconclusive": spoken("inconclusive").capitalize()}
_TONES: dict[str, Tone] = {"match": "settled", "mismatch": "finding", "undecided": "open"}


def identification_report(result: Identification) -> Report:
    """An expected or contradicted name leads, and the identification follows."""
    subject = (
        f"Which model is behind {result.target}?" if result.target else "Which model wrote these replies?"
    )
    measured = identification_section(result, _headline(result))
    leading = [_expected_section(result.expected)] if result.expected else []
    if result.contradicted and not (result.expected and result.expected.outcome == "mismatch"):
        leading.append(_claim_section(result.contradicted))
    if leading and leading[0].tone != "settled":  # Nothing is green below an answer that is not.
        measured = replace(measured, tone="open")
    return Report(subject, [*leading, measured], _LIMITS)


def _expected_section(expected: Expectation) -> Section:
    heading = f"{spoken(expected.outcome).capitalize()} for {expected.name}"
    settled = {
        "family": "The evidence settled the family, and not the version.",
        "version": "The evidence settled the version.",
        None: "The evidence settled neither the family nor the version.",
    }[expected.settled]
    # A family that is refuted leaves no version open.
    remarks = [] if (expected.outcome, expected.settled) == ("mismatch", "family") else [settled]
    return Section(heading, _TONES[expected.outcome], expected.reason, remarks)


def _claim_section(claims: tuple[Expectation, ...]) -> Section:
    names = " or ".join(claim.name for claim in claims)
    lead = f"That is the name that was asked for, or that the API or log gives. {claims[0].reason}"
    advice = "Confirm it with `tellsign compare` against the official API before you accuse anyone."
    return Section(f"The evidence contradicts {names}", "finding", lead, [advice])


def _headline(result: Identification) -> str:
    return result.model or (f"{result.family} family" if result.family else _UNNAMED[result.verdict])


def identification_section(result: Identification, heading: str) -> Section:
    """The verdict, its evidence and the rankings, for this report or as part of another."""
    remarks = [*_best_guess(result), *result.notes]
    # The reason of a verdict from style alone is its summary already.
    remarks += (
        f"{e.kind.capitalize()}: {e.summary}" for e in result.evidence if e.summary not in result.reason
    )
    if result.lineage and result.lineage.families and not result.family:
        remarks.append(f"That tokenizer is on record for: {', '.join(result.lineage.families)}.")
    if result.ruled_out and not result.family:
        remarks.append(f"The evidence rules out these families: {', '.join(result.ruled_out)}.")
    if result.claimed_models:
        remarks.append(f"Claimed by the API or log: {', '.join(result.claimed_models)}.")
    if result.self_description:
        remarks.append(f"By its own account: {result.self_description.reason}")
    if result.next_step:
        remarks.append(f"Next step: {result.next_step}")
    if result.reference_date:
        remarks.append(f"The reference dates from {result.reference_date}.")
    if result.usage:
        remarks.append(result.usage.sentence())
    threshold = (
        [] if result.threshold is None else [(step.replies, result.threshold) for step in result.steps]
    )
    parts: list[Grid | Curve] = [
        *rankings(result, brief=True),
        Curve(
            "Probability of the leading family, as replies accumulated",
            "replies",
            [(step.replies, step.probability) for step in result.steps],
            threshold,
        ),
        Grid(
            "Habits that weighed most",
            ("Kind", "Example", "Replies"),
            [(habit.kind, habit.example, str(habit.replies)) for habit in result.habits],
        ),
        Grid(
            "Exchanges",
            ("Query", "Reply"),
            [(item.query.text, item.text or f"(unusable: {item.problem})") for item in result.exchanges],
            brief=False,
        ),
    ]
    return Section(heading, "settled" if result.family else "open", result.reason, remarks, parts)


def _best_guess(result: Identification) -> list[str]:
    if result.model or not result.candidates:
        return []
    guesses = [
        f"the {f.family} family ({f.probability:.0%})" for f in result.families[:1] if not result.family
    ]
    guesses.append(f"{result.candidates[0].model} ({result.candidates[0].probability:.0%})")
    needed = (
        f" Naming a family takes {result.threshold:.0%}." if result.threshold and not result.family else ""
    )
    return [f"Best guess, not named: {'; of versions, '.join(guesses)}.{needed}"]


def _shown(ranking: Sequence[Ranked]) -> list[Ranked]:
    """The leader and its runner-up always; the rest unless they would read 0.0%."""
    return [each for place, each in enumerate(ranking[:_SHOWN]) if place < 2 or each.probability >= 0.0005]


def rankings(result: Identification, *, brief: bool) -> list[Grid]:
    """Tables of the likeliest families and versions. A terminal shows them only if `brief`."""
    families = [(each.family, each.probability) for each in _shown(result.families)]
    versions = [(each.model, each.family, each.probability) for each in _shown(result.candidates)]
    return [
        Grid("Families", ("Family", "Probability"), families, brief),
        Grid("Versions", ("Model", "Family", "Probability"), versions, brief),
    ]

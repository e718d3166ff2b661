"""Reports on which model wrote an app's replies."""

from tellsign.identity import Identification
from tellsign.report.content import Curve, Grid, Report, Section

LIMITS = (
    "This is a judgement of writing style. A model that the reference lacks, a fine-tune, or a model "
    "trained on another's output can resemble a known one.",
    "It covers these replies only: an app may send other traffic to another model.",
    "What an API or an app calls itself is shown apart, and has no part in the verdict.",
)

_SHOWN = 5


def identification_report(result: Identification) -> Report:
    subject = (
        f"Which model is behind {result.target}?" if result.target else "Which model wrote these replies?"
    )
    return Report(subject, [identification_section(result, headline(result))], LIMITS)


def headline(result: Identification) -> str:
    return result.model or (f"{result.family} family" if result.family else result.verdict.capitalize())


def identification_section(result: Identification, heading: str) -> Section:
    remarks = list(result.notes)
    if result.claimed_models:
        remarks.append(f"Claimed by the API or log: {', '.join(result.claimed_models)}.")
    if result.self_description:
        remarks.append(f"By its own account: {result.self_description.reason}")
    if result.reference_date:
        remarks.append(f"The reference dates from {result.reference_date}.")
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


def rankings(result: Identification, *, brief: bool) -> list[Grid]:
    families = [(each.family, each.probability) for each in result.families[:_SHOWN]]
    versions = [(each.model, each.family, each.probability) for each in result.candidates[:_SHOWN]]
    return [
        Grid("Families", ("Family", "Probability"), families, brief),
        Grid("Versions", ("Model", "Family", "Probability"), versions, brief),
    ]

"""Reports on the apps in logs."""

from tellsign.report.content import Curve, Grid, Report, Section, Tone
from tellsign.report.models import LIMITS, headline, rankings
from tellsign.scanning import AppScan, Scan

_TONES: dict[str, Tone] = {"breach": "finding", "done": "settled", "undecided": "open"}
_HEADINGS = {"breach": "Policy breach", "done": "Inventory", "undecided": "Could not tell"}


def scan_report(result: Scan) -> Report:
    inventory = [
        (app.app, f"{app.replies:,}", _finding(app), app.policy.status if app.policy else "")
        for app in result.apps
    ]
    skipped = [(reason, f"{count:,}") for reason, count in result.skipped.items()]
    parts = [
        Grid("Apps", ("App", "Replies", "Finding", "Policy"), inventory),
        Grid("Skipped rows", ("Reason", "Rows"), skipped, brief=False),
    ]
    missing = [f"The policy names {app}, which has no reply in the logs." for app in result.missing_apps]
    summary = Section(_HEADINGS[result.status], _TONES[result.status], result.reason, missing, parts)
    return Report("Which models are in these logs?", [summary, *map(_app_section, result.apps)], LIMITS)


def _finding(app: AppScan) -> str:
    changes = [name for name, found in (("mixture", app.mixture), ("swap", app.swaps)) if found]
    return " and ".join(changes) or headline(app)


def _app_section(app: AppScan) -> Section:
    remarks = [f"Logged as {claim.model} ({claim.status}): {claim.reason}" for claim in app.claims]
    remarks += [app.policy.reason] if app.policy else []
    writers = [
        (f"{period.first:,} to {period.last:,}", f"{period.start or ''}", writer.label, writer.share)
        for period in app.periods
        for writer in period.writers
    ]
    parts: list[Grid | Curve] = [
        Grid("Writers", ("Replies", "From", "Writer", "Share"), writers if len(writers) > 1 else []),
        Curve(
            "Timeline: the likeliest family of each stretch (a hint, not a verdict)",
            "replies",
            [(point.first, point.probability) for point in app.timeline],
            labels=[point.family for point in app.timeline],
            events=[(swap.reply, "swap") for swap in app.swaps],
        ),
        *rankings(app, brief=False),
    ]
    breach = app.policy is not None and app.policy.status == "breach"
    tone: Tone = "finding" if breach else "settled" if app.family else "open"
    return Section(app.app, tone, app.reason, [*remarks, *app.notes], parts)

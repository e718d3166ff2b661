"""The section of a scan's report on one app."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tellsign.evidence.tokenizers import Lineage
from tellsign.report.content import Curve, Grid, Position, Section, Tone
from tellsign.report.models import rankings
from tellsign.scanning import AppScan, Standing, Writer
from tellsign.scanning.wording import counted, listed

TONES: dict[Standing, Tone | None] = {
    "breach": "finding",
    "needs a look": "open",
    "unconfirmed": None,
    "confirmed": "settled",
}
_CAUSES = {
    "model": "new model",
    "instructions": "new instructions",
    "topic": "new topic",
    "unclear": "new style",
}


def app_section(app: AppScan, anchor: str, doubts: Sequence[str], *, brief: bool) -> Section:
    """All the evidence on an app. `doubts` say where its logged names and styles do not pair up."""
    seen = f", from {minute(app.first_seen)} to {minute(app.last_seen)}" if app.first_seen else ""
    used = f" Tokens: {', '.join(tokens(app))}." if tokens(app) else ""
    remarks = [f"{counted(app.requests, 'request')}, {app.replies:,} with text{seen}.{used}"]
    owners = (("Team", app.teams), ("Host", app.hosts), ("Cost", [cost(app)] * (app.cost is not None)))
    remarks += filter(None, [" ".join(f"{what}: {listed(values)}." for what, values in owners if values)])
    is_breach = app.policy is not None and app.policy.status == "breach"
    if app.policy:
        remarks.append(f"Who wrote: {app.reason}" if is_breach else f"Policy: {app.policy.reason}")
        remarks.append(f"Rule: {app.policy.rule}")
    remarks += (f"Token counts: {each.summary}" for each in app.evidence)
    if app.lineage and len(app.lineage.families) > 1:
        remarks.append(f"That tokenizer is on record for {listed(app.lineage.families)}.")
    remarks += [*doubts, *app.notes, *([f"Next step: {app.next_step}"] if app.next_step else [])]
    writers = [
        (
            f"{period.first:,} to {period.last:,}",
            minute(period.start),
            label(writer) or "cannot tell",
            ", ".join(writer.logged_as),
            writer.nearest or "",
            writer.share,
        )
        for period in app.periods
        for writer in period.writers
    ]
    changes = [
        (f"{each.reply:,}", minute(each.time), _CAUSES[each.cause], each.reason) for each in app.changes
    ]
    claims = [(claim.model, f"{claim.requests:,}", claim.status, claim.reason) for claim in app.claims]
    parts: list[Grid | Curve] = [
        Grid("Changes", ("Reply", "Time", "Cause", "Why"), changes),
        Grid("Logged models", ("Name", "Requests", "Check", "Why"), claims, brief=app.is_contradicted),
        Grid(
            "Writers",
            ("Replies", "From", "Evidence shows", "Logged as", "Nearest family", "Share"),
            writers * (len(writers) > 1),
            brief=False,
        ),
        _timeline(app),
        *(rankings(app, brief=False) if len(writers) == 1 and app.family else ()),
    ]
    lead = app.policy.reason if app.policy and is_breach else app.reason
    return Section(
        app.app, TONES[app.standing] or "open", lead, remarks, parts, anchor, brief, on_demand=True
    )


def _timeline(app: AppScan) -> Curve:
    times = [point.time for point in app.timeline] + [change.time for change in app.changes]
    is_dated = all(times) and len(set(times)) > 1

    def at(time: datetime | None, reply: int) -> Position:
        return time if time and is_dated else reply

    return Curve(
        "Timeline: the likeliest family of each stretch, and its probability (a hint, not a verdict)",
        "replies",
        [(at(point.time, point.first), point.probability) for point in app.timeline],
        labels=[point.family for point in app.timeline],
        events=[(at(change.time, change.reply), _CAUSES[change.cause]) for change in app.changes],
    )


def tokenizer(lineage: Lineage | None) -> str | None:
    """A lineage in a few words."""
    return f"{lineage.tokenizer} tokenizer" if lineage else None


def label(writer: Writer) -> str | None:
    """As much as is known of a writer."""
    return writer.label if writer.is_named else tokenizer(writer.lineage)


def minute(time: datetime | None) -> str:
    """A time in UTC, or nothing."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if time else ""


def cost(app: AppScan) -> str:
    """Without a sign, since logs do not give their currency."""
    if app.cost is None:
        return ""
    return "<0.01" if 0 < app.cost < 0.005 else f"{app.cost:,.2f}"


def tokens(app: AppScan) -> list[str]:
    """The totals that the log gives, in and out."""
    return [
        f"{n:,} {way}" for n, way in ((app.prompt_tokens, "in"), (app.reply_tokens, "out")) if n is not None
    ]

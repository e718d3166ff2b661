"""Reports on the apps in logs: four counts and a line for each app, with its evidence a click away."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import get_args

from tellsign.base.wording import counted, listed
from tellsign.evidence.tokenizers import Lineage
from tellsign.report.content import Curve, Grid, Marked, Position, Report, Section, Tally, Tone, printable
from tellsign.report.models import rankings
from tellsign.scanning import AppScan, Scan, Standing, Swap, Writer
from tellsign.tables import as_safe_csv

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


def _app_section(app: AppScan, anchor: str, doubts: Sequence[str], *, brief: bool) -> Section:
    """All the evidence on an app. `doubts` say where its logged names and styles do not pair up."""
    seen = f", from {_minute(app.first_seen)} to {_minute(app.last_seen)}" if app.first_seen else ""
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
            _minute(period.start),
            label(writer) or "cannot tell",
            ", ".join(writer.logged_as),
            writer.nearest or "",
            writer.share,
        )
        for period in app.periods
        for writer in period.writers
    ]
    changes = [
        (f"{each.reply:,}", _minute(each.time), _CAUSES[each.cause], each.reason) for each in app.changes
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


def _minute(time: datetime | None) -> str:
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


_VERDICTS: dict[str, tuple[str, Tone]] = {
    "breach": ("Policy breach", "finding"),
    "done": ("Inventory", "settled"),
    "undecided": ("Cannot tell", "open"),
}
_TALLIES: dict[Standing, str] = {
    "breach": "In breach",
    "confirmed": "Confirmed",
    "unconfirmed": "Permitted as logged, but unconfirmed",
    "needs a look": "Needing a look",
}
_BY_COUNTS = {
    "confirmed": "the logged model's tokenizer",
    "needs a look": "token counts that need explaining",
}
_LIMITS = (
    "A tokenizer is shared by a family's versions, and often by several vendors. A relay can recount tokens.",
    "What the text shows is a judgement of writing style. It misses models that write alike, and an "
    "instruction that the log does not record can pass for another model.",
    "It covers these logs only: an app may send other traffic to another model.",
    "A logged model name is what the app or its provider reported. It can be a breach, but clears no app.",
)
_COLUMNS = ("App", "Status", "Team", "Logged as", "Host", "Requests", "Cost", "Evidence shows")
_IN_TERMINAL = ("App", "Status", "Logged as", "Requests", "Evidence shows")
_Rows = Sequence[dict[str, str | Marked]]
_TERMINAL_SECTIONS, _FEW_APPS, _NAMES_IN_A_ROW, _APPS_IN_A_TALLY = 10, 3, 2, 25


def scan_report(result: Scan) -> Report:
    """The inventory, with the most urgent apps first."""
    apps = _by_urgency(result)
    flagged = [app for app in apps if app.standing in ("breach", "needs a look")]
    told = len(apps) if len(apps) <= _FEW_APPS else min(len(flagged), _TERMINAL_SECTIONS)
    rows = [dict(zip(_COLUMNS, _row(app, f"app-{n}"), strict=True)) for n, app in enumerate(apps)]
    tallies = _tallies(apps, has_policy=result.policy_file is not None)
    actions = [(app.app, _why(app, result), app.next_step or "") for app in flagged]
    steps = Counter(app.next_step for app in apps[told:] if app.next_step).most_common(_TERMINAL_SECTIONS)
    skipped = [(reason, f"{count:,}") for reason, count in result.skipped.items()]
    parts = [
        Grid("Apps", *_table(rows, _COLUMNS), brief=False, unfolded=True),
        Grid("Apps", *_table(rows, _IN_TERMINAL), on_page=False),
        Grid("What to do", ("App", "Why", "Next step"), actions, brief=False),
        Grid("Next steps", ("Apps", "Step"), [(f"{n:,}", step) for step, n in steps], on_page=False),
        Grid(f"The policy: {result.policy_file}", ("Rule",), [(rule,) for rule in result.rules], brief=False),
        Grid("Skipped rows", ("Reason", "Rows"), skipped, brief=False),
    ]
    remarks = [*_scope(result), *result.notes]
    remarks += [f"The policy names {app}, which has no request in the logs." for app in result.missing_apps]
    summary = Section(*_VERDICTS[result.status], result.reason, remarks, parts, tallies=tallies)
    sections = (
        _app_section(app, f"app-{n}", _doubts(app, result), brief=n < told) for n, app in enumerate(apps)
    )
    return Report("Which models are in these logs?", [summary, *sections], _LIMITS, wide=True)


def scan_csv(result: Scan) -> bytes:
    """A row for each app, in the order of the report, for a spreadsheet."""
    header = (
        *("app", "standing", "team", "logged_as", "host", "requests", "replies", "prompt_tokens"),
        *(
            "reply_tokens",
            "cost",
            "first_seen",
            "last_seen",
            "text_shows",
            "policy",
            "rule",
            "why",
            "next_step",
        ),
    )
    rows = (
        (
            *(app.app, app.standing, ", ".join(app.teams), ", ".join(_served(app)), ", ".join(app.hosts)),
            *(app.requests, app.replies, app.prompt_tokens, app.reply_tokens, app.cost),
            *(time and time.isoformat(timespec="seconds") for time in (app.first_seen, app.last_seen)),
            str(_shown(app)),
            *((app.policy.status, app.policy.rule) if app.policy else (None, None)),
            *(_why(app, result), app.next_step),
        )
        for app in _by_urgency(result)
    )
    return as_safe_csv([header, *([printable(c) if isinstance(c, str) else c for c in row] for row in rows)])


def _by_urgency(result: Scan) -> list[AppScan]:
    return sorted(
        result.apps, key=lambda app: (get_args(Standing).index(app.standing), -app.requests, app.app)
    )


def _tallies(apps: Sequence[AppScan], *, has_policy: bool) -> list[Tally]:
    titles = dict(_TALLIES)
    if not has_policy:
        del titles["breach"]
        titles["unconfirmed"] = "Logged, but unconfirmed"
    found = {standing: [app.app for app in apps if app.standing == standing] for standing in titles}
    return [
        Tally(titles[standing], TONES[standing], len(names), _first_of(names, _APPS_IN_A_TALLY))
        for standing, names in found.items()
    ]


def _first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _doubts(app: AppScan, result: Scan) -> list[str]:
    return [doubt.reason for doubt in result.name_doubts if app.app in doubt.apps]


def _why(app: AppScan, result: Scan) -> str:
    """The one reason that gave the app its standing."""
    reasons = [app.policy.reason] if app.policy and app.standing == "breach" else []
    reasons += [f"{each.model}: {each.reason}" for each in app.claims if each.status == "contradicted"]
    reasons += [app.reason] * app.has_hidden_change + _doubts(app, result)
    reasons += [change.reason for change in app.changes if change.cause == "unclear"]
    return next(iter(reasons), app.policy.reason if app.policy else app.reason)


def _scope(result: Scan) -> Iterator[str]:
    files = listed("standard input" if name == "-" else name for name in result.files or ["the logs"])
    times = [time for app in result.apps for time in (app.first_seen, app.last_seen) if time]
    period = f", from {_minute(min(times))} to {_minute(max(times))}" if times else ""
    yield f"{counted(sum(app.requests for app in result.apps), 'request')} in {files}{period}."
    if asked := [
        f"{word} {_minute(at)}" for word, at in (("since", result.since), ("until", result.until)) if at
    ]:
        yield f"Only requests {' and '.join(asked)} were counted."
    if result.policy_file:
        yield f"Policy: {result.policy_file}."
    if result.policy_file and (free := [app.app for app in result.apps if app.policy is None]):
        yield f"No rule covers {listed(free)}."


def _table(rows: _Rows, wanted: tuple[str, ...]) -> tuple[tuple[str, ...], list[tuple[str | Marked, ...]]]:
    """Without the columns that are empty, such as the cost where the log has none."""
    columns = tuple(column for column in wanted if any(row[column] for row in rows))
    return columns, [tuple(row[column] for column in columns) for row in rows]


def _served(app: AppScan) -> list[str]:
    aliases = {claim.model for claim in app.claims if claim.is_alias}
    return [name for name in app.claimed_models if name not in aliases]


def _row(app: AppScan, anchor: str) -> tuple[str | Marked, ...]:
    return (
        Marked(app.app, link=anchor),
        Marked(app.standing, TONES[app.standing]),
        _first_of(app.teams, 1),
        _first_of(_served(app), _NAMES_IN_A_ROW),
        _first_of(app.hosts, 1),
        f"{app.requests:,}",
        cost(app),
        _shown(app),
    )


def _swap(swap: Swap) -> str:
    when = f"on {swap.time:%Y-%m-%d}" if swap.time else f"at reply {swap.reply:,}"
    if swap.declared:
        return f"logged change {when}"
    before, after = label(swap.before), label(swap.after)
    if before and before == after:
        return f"swap within {after} {when}"
    ends = (("from", before), ("to", after))
    return " ".join(["swap", *(f"{way} {name}" for way, name in ends if name), when])


def _shown(app: AppScan) -> str | Marked:
    named = app.model or (app.family and f"{app.family} family") or tokenizer(app.lineage)
    # The latest swap, but a hidden one before any that is declared.
    signs = [_swap(max(app.swaps, key=lambda swap: (not swap.declared, swap.reply)))] if app.swaps else []
    if hidden := [period.writers for period in app.periods if period.hidden_mixture]:
        shares = (f"{w.share:.0%} {label(w) or 'unnamed'}" for w in hidden[-1])
        signs.append(f"mixture of {listed(shares)}")
    elif app.mixture:
        signs.append("logged mixture")
    if app.is_contradicted:
        signs.append(f"{named}, not as logged" if named else "not the logged model")
    if signs:
        return Marked("; ".join(signs), "open" if app.has_hidden_change or app.is_contradicted else None)
    if not app.replies:
        return "no text logged"
    if not named and app.evidence and app.standing in _BY_COUNTS:
        return _BY_COUNTS[app.standing]
    return named or ("no known model" if app.verdict == "unknown" else "cannot tell")

"""The report of `audit`: one table, and for each model what a claim needs."""

from tellsign.auditing import ON_RECORD, Audit, AuditedModel
from tellsign.report.comparisons import HEADINGS, HOW_IT_WORKS, LIMITS, remarks_on, year_grids
from tellsign.report.content import Grid, Marked, Report, Section, Tone

_OUTCOMES = {"finding": "Audit failed", "settled": "Audit passed"}
_ON_RECORD_LIMIT = (
    "A model without an official side is held against answers that were recorded earlier. That finds another "
    "model, but not a share of swapped requests."
)


def audit_report(result: Audit) -> Report:
    """The terminal shows the table and what is amiss. The page has every model in full."""
    columns = ("Sold as", "Finding", "Seems to be", "Swapped", "Bill", "Held against")
    table = Grid("Models", columns, [_row(n, model) for n, model in enumerate(result.models)], unfolded=True)
    remarks = [f"Checked on {result.time:%Y-%m-%d at %H:%M} UTC. {result.usage.sentence()}"]
    if result.skipped:
        remarks.append(f"Left out, as they do not chat: {', '.join(result.skipped)}.")
    heading, tone = HEADINGS["different" if result.is_finding else result.verdict]
    first = Section(_OUTCOMES.get(tone, heading), tone, result.reason, remarks, [table])
    how = Section("How this was checked", "open", HOW_IT_WORKS, brief=False)
    limits = (*LIMITS, *[_ON_RECORD_LIMIT] * any(model.against == ON_RECORD for model in result.models))
    sections = [first, how, *(_section(n, model) for n, model in enumerate(result.models))]
    return Report(f"Does {result.target} serve the models that it sells?", sections, limits, wide=True)


def _row(number: int, model: AuditedModel) -> tuple[str | Marked, ...]:
    heading, tone = HEADINGS[model.verdict]
    share = model.swapped_share
    swapped = f"{share.estimate:.0%} ({share.low:.0%} to {share.high:.0%})" if share else ""
    kinds = {sign.kind: sign.is_finding for sign in model.signs}
    bill = (
        "padded"
        if kinds.get("bill")
        else "high"
        if "bill" in kinds
        else "hidden prompt" * ("hidden prompt" in kinds)
    )
    return (
        Marked(model.model, link=f"model-{number}"),
        Marked(heading.lower(), tone),
        model.seems or "",
        swapped,
        Marked(bill, "finding" if kinds.get("bill") else None),
        model.against,
    )


def _section(number: int, model: AuditedModel) -> Section:
    tone: Tone = "finding" if model.is_finding else HEADINGS[model.verdict][1]
    remarks = [*(sign.text for sign in model.signs if sign.is_finding), *remarks_on(model.signs)]
    grids = list(year_grids(model.specimens, model.against))
    is_brief = tone != "settled" or bool(remarks)
    return Section(model.model, tone, model.reason, remarks, grids, f"model-{number}", is_brief)

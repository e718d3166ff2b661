"""The reports of `compare` and `audit`."""

from collections.abc import Iterator, Sequence

from tellsign.auditing import ON_RECORD, Audit, AuditedModel
from tellsign.comparing import Comparison, Contrast
from tellsign.comparing.result import Sign, Specimen
from tellsign.comparing.style import THRESHOLD
from tellsign.report.content import Curve, Grid, Marked, Report, Section, Tone, spoken

HEADINGS: dict[str, tuple[str, Tone]] = {
    "same": ("Same model", "settled"),
    "different": ("Different", "finding"),
    "inconclusive": ("Cannot tell", "open"),
}
_LIMITS = (
    "A comparison covers these requests only: a relay can serve another model at other times, to other "
    "keys, or for a small share of requests.",
    "Versions that are built on one base know much the same, and one can pass for another. So can a "
    "quantised copy.",
)
_STYLE_LIMIT = (
    "This one rests on how the sides write. Instructions, another reasoning effort or heavy quantisation can "
    "make one model look like two."
)
_HOW_IT_WORKS = (
    "Each side was asked in which year some obscure things began. Which of these a model gets right, and "
    "which wrong years it gives, are its own, and instructions do not change them."
)
_SHOWN_CHARACTERS = 1200


def comparison_report(result: Comparison) -> Report:
    """The terminal shows the verdict and the signs. The page adds the requests and the history."""
    heading, tone = HEADINGS[result.verdict]
    columns = ("Against", "Finding", "Measured", "Replies")
    candidates = Grid("Candidates", columns, list(map(_row, result.candidates)), len(result.candidates) > 1)
    remarks = [*_remarks_on(result.signs), *result.notes, result.usage.sentence()]
    parts = [candidates, *_history(result), *_samples(result)]
    sections = [Section(heading, tone, result.reason, remarks, parts)]
    sections += (Section("Wrong bill", "finding", sign.text) for sign in result.signs if sign.is_finding)
    if grids := list(_year_grids(result.specimens, result.nearest.candidate)):
        sections.append(Section("The requests", "open", _HOW_IT_WORKS, parts=grids, brief=False))
    limits = (*_LIMITS, _STYLE_LIMIT) if result.nearest.method == "style" else _LIMITS
    return Report(f"Does {result.target} run the same model?", sections, limits)


def _remarks_on(signs: Sequence[Sign]) -> list[str]:
    """Those that are no findings."""
    return [f"Also seen: {sign.text}" for sign in signs if not sign.is_finding]


def _year_grids(specimens: Sequence[Specimen], real: str) -> Iterator[Grid]:
    """A list of the requests with their ids, then each with both sides' years."""
    numbered = list(enumerate((each for each in specimens if each.years), 1))
    if not numbered:
        return
    rows = [
        (
            str(number),
            f"{each.time:%Y-%m-%d %H:%M:%S}",
            "\n".join(f"{place.partition(' ')[2]}: {value}" for place, value in each.ids) or "none given",
            Marked(
                _agreeing(each) + ", another model" * each.is_swapped, "finding" if each.is_swapped else None
            ),
        )
        for number, each in numbered
    ]
    yield Grid(
        "Requests to the suspect", ("No.", "Time (UTC)", "Ids", "Same years"), rows, False, unfolded=True
    )
    for number, each in numbered:
        years = [
            (
                thing,
                Marked(str(ours or "no year"), "finding" if ours and theirs and ours != theirs else None),
                str(theirs or "no year"),
            )
            for thing, ours, theirs in each.years
        ]
        as_sent = (_cut(each.question, 4000), _cut(each.replies[0] or "", 4000))
        yield Grid(
            f"Request {number}: {_agreeing(each)} the same",
            ("Asked about", "The suspect", real),
            years,
            False,
        )
        yield Grid(f"Request {number}, word for word", ("Sent", "Received"), [as_sent], False, folded=True)


def _agreeing(specimen: Specimen) -> str:
    both = [ours == theirs for _, ours, theirs in specimen.years if ours and theirs]
    return f"{sum(both)} of {len(both)}"


def _row(found: Contrast) -> tuple[str, ...]:
    measured = "nothing" if found.agreement is None else f"{found.agreement:.0%} of the years agree"
    if found.separation is not None:
        measured = f"separation {max(found.separation, 0):.2f} ± {2 * (found.standard_error or 0):.2f}"
    return found.candidate, spoken(found.verdict), measured, str(found.pairs)


def _history(result: Comparison) -> Iterator[Curve | Grid]:
    runs = sorted(result.history, key=lambda run: run.time)
    if own := [run for run in runs if run.target == result.target and run.separation is not None]:
        points = [(run.time, max(run.separation or 0, 0)) for run in own]
        labels = [spoken(run.verdict) for run in own]
        yield Curve("Separation, run by run", "", points, [(own[0].time, THRESHOLD)], labels=labels)
    if shares := [
        (run, run.swapped_share) for run in runs if run.target == result.target and run.swapped_share
    ]:
        points = [(run.time, share.estimate) for run, share in shares]
        yield Curve(
            "Share of swapped requests, run by run", "", points, labels=[spoken(r.verdict) for r, _ in shares]
        )
    rows = [
        (f"{run.time:%Y-%m-%d %H:%M}", run.target, run.candidate, spoken(run.verdict))
        for run in reversed(runs)
    ]
    yield Grid("Runs", ("Time (UTC)", "Endpoint", "Against", "Verdict"), rows, brief=False)


def _samples(result: Comparison) -> Iterator[Grid]:
    """The suspect beside the candidate that it is most like."""
    place = 1 + result.candidates.index(result.nearest)
    for specimen in (each for each in result.specimens if not each.years):
        row = tuple(_cut(specimen.replies[side] or "(not asked, or no reply)") for side in (0, place))
        yield Grid(
            _cut(specimen.question, 200), (result.target, result.nearest.candidate), [row], brief=False
        )


def _cut(text: str, most: int = _SHOWN_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


_OUTCOMES = {"finding": "Audit failed", "settled": "Audit passed"}
_ON_RECORD_LIMIT = (
    "A model without an official side is held against answers that were recorded earlier. That finds another "
    "model, but not a share of swapped requests."
)


def audit_report(result: Audit) -> Report:
    """The terminal shows the table and what is amiss. The page has every model in full."""
    columns = ("Sold as", "Finding", "Seems to be", "Swapped", "Bill", "Held against")
    table = Grid(
        "Models", columns, [_model_row(n, model) for n, model in enumerate(result.models)], unfolded=True
    )
    remarks = [f"Checked on {result.time:%Y-%m-%d at %H:%M} UTC. {result.usage.sentence()}"]
    if result.skipped:
        remarks.append(f"Left out, as they do not chat: {', '.join(result.skipped)}.")
    heading, tone = HEADINGS["different" if result.is_finding else result.verdict]
    first = Section(_OUTCOMES.get(tone, heading), tone, result.reason, remarks, [table])
    how = Section("How this was checked", "open", _HOW_IT_WORKS, brief=False)
    limits = (*_LIMITS, *[_ON_RECORD_LIMIT] * any(model.against == ON_RECORD for model in result.models))
    sections = [first, how, *(_model_section(n, model) for n, model in enumerate(result.models))]
    return Report(f"Does {result.target} serve the models that it sells?", sections, limits, wide=True)


def _model_row(number: int, model: AuditedModel) -> tuple[str | Marked, ...]:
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


def _model_section(number: int, model: AuditedModel) -> Section:
    tone: Tone = "finding" if model.is_finding else HEADINGS[model.verdict][1]
    remarks = [*(sign.text for sign in model.signs if sign.is_finding), *_remarks_on(model.signs)]
    grids = list(_year_grids(model.specimens, model.against))
    is_brief = tone != "settled" or bool(remarks)
    return Section(model.model, tone, model.reason, remarks, grids, f"model-{number}", is_brief)

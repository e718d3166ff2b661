"""The report of `compare`."""

from collections.abc import Iterator

from tellsign.comparing import Comparison, Contrast
from tellsign.comparing.judging import LINE
from tellsign.report.content import Curve, Grid, Report, Section, Tone, spoken

_HEADINGS: dict[str, tuple[str, Tone]] = {
    "same": ("Same model", "settled"),
    "different": ("Different", "finding"),
    "inconclusive": ("Cannot tell", "open"),
}
_LIMITS = (
    "A comparison covers these requests only: a relay can serve another model at other times, to other "
    "keys, or for a small share of requests.",
    "It compares how the sides write. A hidden system prompt, another reasoning effort or heavy "
    "quantisation can make one model look like two, and a few close versions write alike.",
)
_SHOWN_CHARACTERS = 1200


def comparison_report(result: Comparison) -> Report:
    heading, tone = _HEADINGS[result.verdict]
    columns = ("Against", "Finding", "Separation", "Replies")
    candidates = Grid("Candidates", columns, list(map(_row, result.candidates)), len(result.candidates) > 1)
    remarks = [*(f"Also seen: {sign.text}" for sign in result.signs), result.usage.sentence()]
    section = Section(
        heading, tone, result.reason, remarks, [candidates, *_history(result), *_samples(result)]
    )
    return Report(f"Does {result.target} run the same model?", [section], _LIMITS)


def _row(found: Contrast) -> tuple[str, ...]:
    if found.separation is None:
        return found.candidate, spoken(found.verdict), "not measured", str(found.pairs)
    separation = f"{max(found.separation, 0):.2f} ± {2 * (found.standard_error or 0):.2f}"
    return found.candidate, spoken(found.verdict), separation, str(found.pairs)


def _history(result: Comparison) -> Iterator[Curve | Grid]:
    runs = sorted(result.history, key=lambda run: run.time)
    if own := [run for run in runs if run.target == result.target and run.separation is not None]:
        points = [(run.time, max(run.separation or 0, 0)) for run in own]
        labels = [spoken(run.verdict) for run in own]
        yield Curve("Separation, run by run", "", points, [(own[0].time, LINE)], labels=labels)
    rows = [
        (f"{run.time:%Y-%m-%d %H:%M}", run.target, run.candidate, spoken(run.verdict))
        for run in reversed(runs)
    ]
    yield Grid("Runs", ("Time (UTC)", "Endpoint", "Against", "Verdict"), rows, brief=False)


def _samples(result: Comparison) -> Iterator[Grid]:
    """The suspect beside the candidate that it is most like."""
    place = 1 + result.candidates.index(result.nearest)
    for specimen in result.specimens:
        row = tuple(_cut(specimen.replies[side] or "(not asked, or no reply)") for side in (0, place))
        yield Grid(
            _cut(specimen.question, 200), (result.target, result.nearest.candidate), [row], brief=False
        )


def _cut(text: str, most: int = _SHOWN_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"

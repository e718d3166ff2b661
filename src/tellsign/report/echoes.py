"""Reports on checks and sweeps from prompts alone."""

from collections.abc import Iterator, Sequence

from tellsign.clones.echoes.result import Echo, PromptVerification
from tellsign.clones.echoes.sweeping import PromptMatch, PromptSweep
from tellsign.clones.prompts.near_copies import PromptGroup
from tellsign.report.content import Grid, Marked, Report, Section, Tone, spoken

_TONES: dict[str, Tone] = {
    "clone": "finding",
    "inconclusive": "open",
    "different": "settled",
    "no match": "settled",
}
_LIMITS = (
    "Shared wording does not show who wrote it first, or how the app came by it. Two apps also match if both "
    "took the same public prompt, or draw on the same documents.",
    "The false-alarm rate was measured on a small open model, mostly with model-written prompts. A strong "
    "model repeats more, also of what two prompts share honestly. Treat a match as a reason for the store to "
    "compare the prompts, not as proof.",
    "No match does not clear a prompt that was reworded or translated, or an app that filters its replies.",
)
_GROUP_LIMIT = (
    "A group shows shared text, and not who copied whom: all may have taken a public prompt. A reworded or "
    "translated copy is not found."
)
_GROUPS_SHOWN, _NAMES_SHOWN = 200, 4


def prompt_report(result: PromptVerification) -> Report:
    remarks = [*result.caveats, f"SHA-256 of the prompt: {result.prompt_sha256}"]
    if result.stored_replies:
        remarks.append(f"Stored replies read: {result.stored_replies:,}.")
    if result.looks:
        remarks.append(result.usage.sentence())
    threshold = f"{result.calibration.threshold:.1f}"
    looks = [(str(look.queries), f"{look.score:.1f}", threshold) for look in result.looks if look.queries]
    parts = [
        _echo_grid("Matching phrases", result.echoes),
        Grid("After each round", ("Questions", "Score", "Threshold"), looks, brief=False),
    ]
    section = Section(
        spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts
    )
    return Report(f"Clone check of {result.target}", [section], _LIMITS)


def prompt_sweep_report(result: PromptSweep) -> Report:
    if result.calibration is None:
        heading = "Near-copies" if result.groups else "No near-copies"
        found = Section(heading, _TONES[result.verdict], result.reason, parts=[_group_grid(result.groups)])
        return Report("Near-copies in the table", [found, *_group_sections(result.groups)], (_GROUP_LIMIT,))
    apps = sorted(result.suspects, key=lambda app: list(_TONES).index(app.verdict))
    matches = [(app.name, match) for app in apps for match in app.matches]
    parts = [
        _pair_grid("Clones", matches),
        _pair_grid("Leads, which accuse nobody", [(app.name, lead) for app in apps for lead in app.leads]),
        Grid(
            "Not judged",
            ("Suspect", "Why"),
            [(a.name, a.reason) for a in apps if a.verdict == "inconclusive"],
        ),
        Grid(
            "All suspects",
            ("Suspect", "Verdict", "Questions"),
            [(app.name, spoken(app.verdict), str(app.queries)) for app in apps],
            brief=False,
        ),
        _group_grid(result.groups),
    ]
    remarks = [
        result.usage.sentence(),
        f"The threshold of {result.calibration.threshold:.1f} is set to keep the chance of any false "
        f"accusation in the sweep under {result.false_alarm_rate:.0%}. It is estimated from a trial "
        f"of {result.calibration.honest_apps} honest apps.",
    ]
    evidence = [
        Section(
            f"{name} and {match.prompt}",
            "finding",
            f"SHA-256 of the prompt: {match.prompt_sha256}",
            parts=[_echo_grid("Matching phrases", match.echoes)],
            brief=False,
        )
        for name, match in matches
        if match.echoes
    ]
    verdict = Section(
        spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts
    )
    limits = (*_LIMITS, "A sweep misses more copies than a check of one pair does.")
    return Report("Clone sweep", [verdict, *evidence, *_group_sections(result.groups)], limits)


def _group_grid(groups: Sequence[PromptGroup]) -> Grid:
    rows = [
        (
            Marked(str(number), link=f"group-{number}"),
            str(len(group.prompts)),
            _some([member.prompt for member in group.prompts]),
            _some(group.authors),
            f"{group.prompts[0].prompt}, {group.earliest:%Y-%m-%d}" if group.earliest else "",
        )
        for number, group in enumerate(groups[:_GROUPS_SHOWN], 1)
    ]
    more = f": the {len(rows)} largest; --json has all" * (len(rows) < len(groups))
    return Grid(
        f"Groups of near-copies{more}", ("No.", "Size", "Prompts", "Authors", "Earliest"), rows, unfolded=True
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {len(names) - _NAMES_SHOWN:,} more" * (
        len(names) > _NAMES_SHOWN
    )


def _group_sections(groups: Sequence[PromptGroup]) -> Iterator[Section]:
    for number, group in enumerate(groups[:_GROUPS_SHOWN], 1):
        first = group.prompts[0].prompt
        rows = [
            (m.prompt, m.author or "", f"{m.date:%Y-%m-%d}" if m.date else "", m.shared)
            for m in group.prompts
        ]
        members = Grid("Prompts", ("Prompt", "Author", "Date", f"Words shared with {first}"), rows)
        passages = [Grid("Passages", (first, m.prompt), m.passages) for m in group.prompts if m.passages]
        lead = f"{len(rows):,} prompts are near-copies of each other."
        parts = [members, *passages]
        yield Section(
            f"Group {number}", "open", lead, (), parts, f"group-{number}", bool(passages), on_demand=True
        )


def _pair_grid(title: str, pairs: Sequence[tuple[str, PromptMatch]]) -> Grid:
    return Grid(
        title, ("Suspect", "Prompt", "Score"), [(name, m.prompt, f"{m.score:.1f}") for name, m in pairs]
    )


def _echo_grid(title: str, echoes: Sequence[Echo]) -> Grid:
    if echoes and echoes[0].phrase is not None:
        rows = [(echo.phrase or "", echo.sentence or "", f"{echo.score:.1f}") for echo in echoes]
        return Grid(title, ("In the prompt", "The app said", "Score"), rows, unfolded=True)
    withheld = [(str(echo.words), f"{echo.score:.1f}") for echo in echoes]
    return Grid(f"{title} (--reveal shows their text)", ("Telling words", "Score"), withheld)

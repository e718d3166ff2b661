"""Reports on clone checks and sweeps, whichever detector made them, and on what is made for them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tellsign.clones.canary import CanaryCheck, Planting
from tellsign.clones.detector import Check, DetectorName, Look
from tellsign.clones.leakage.judging import Echo, LeakageCheck
from tellsign.clones.promprint.detector import PairCheck, Tally
from tellsign.clones.promprint.fingerprint import Fingerprint
from tellsign.clones.promprint.hits import WITHOUT_A_FINGERPRINT, HitTest
from tellsign.clones.promprint.making import Batch
from tellsign.clones.prompts.near_copies import PromptGroup
from tellsign.clones.sweeping import Sweep
from tellsign.clones.verification import Verification
from tellsign.report.content import Curve, Grid, Marked, Report, Section, Tone, spoken
from tellsign.report.models import identification_section

_TONES: dict[str, Tone] = {
    "clone": "finding",
    "inconclusive": "open",
    "different": "settled",
    "no match": "settled",
}
_LIMITS: dict[DetectorName, tuple[str, ...]] = {
    "leakage": (
        "Shared wording does not show who wrote it first, or how the app came by it. Two apps also match if "
        "both took the same public prompt, or draw on the same documents.",
        "The false-alarm rate was measured on model-written prompts, with replies of a small open model and "
        "of a strong one. Treat a match as a reason for the store to compare the prompts, not as proof.",
        "No match does not clear a prompt that was reworded or translated, or an app that filters its "
        "replies.",
    ),
    "promprint": (
        "Matching behaviour does not show who wrote a prompt first, or how the app came by it. Two apps that "
        "took the same public prompt or template also match.",
        "The false-alarm rate was measured on look-alikes of the prompt, and checked on small open models in "
        "English. Treat a match as a reason for the store to compare the prompts, not as proof.",
        "No match does not clear a rewritten prompt, or an app that filters or rewrites its traffic.",
    ),
    "canary": (
        "A match shows that the app had the planted sentence, or something learnt from it. It does not show "
        "how: the app may also pass its questions on to the owner's app, or have found the name on the web.",
        "The date of planting is what the key says. It is proved only if the key's SHA-256 was published "
        "then.",
    ),
}
_GROUP_LIMIT = (
    "A group shows shared text, and not who copied whom: all may have taken a public prompt. A reworded or "
    "translated copy is not found."
)
_GROUPS_SHOWN, _NAMES_SHOWN = 200, 4
_WEAK = 0.8


def verification_report(result: Verification) -> Report:
    """It quotes the prompt, the queries or the app only if the result was made with `reveal`."""
    check = result.checks[0]
    remarks, parts = _evidence(check)
    looks = [(str(look.queries), f"{look.score:.1f}", f"{look.threshold:.1f}") for look in result.looks]
    parts += [
        _check_grid("All checks", [(result.target, each) for each in result.checks if result.checks[1:]]),
        Grid("After each round", ("Questions", "Score", "Threshold"), looks, brief=False),
    ]
    numbers = _numbers(check) if result.looks or check.score else []
    remarks = [*numbers, *result.caveats, *remarks, *[result.usage.sentence()] * bool(result.queries)]
    parts_and_curve: list[Grid | Curve] = [*parts, _curve(result.looks)]
    section = Section(
        spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts_and_curve
    )
    model = [identification_section(result.identification, "Which model")] if result.identification else []
    return Report(f"Clone check of {result.target}", [section, *model], _LIMITS[result.detector])


def sweep_report(result: Sweep) -> Report:
    """The verdict, then the evidence for each match, then the groups of near-copies."""
    if result.detector is None:
        heading = "Near-copies" if result.groups else "No near-copies"
        found = Section(heading, _TONES[result.verdict], result.reason, parts=[_group_grid(result.groups)])
        return Report("Near-copies in the table", [found, *_group_sections(result.groups)], (_GROUP_LIMIT,))
    apps = sorted(result.suspects, key=lambda app: list(_TONES).index(app.verdict))
    matches = [(app.name, match) for app in apps for match in app.matches]
    unjudged = [(app.name, app.reason) for app in apps if app.verdict == "inconclusive"]
    everyone = [(app.name, spoken(app.verdict), str(app.queries)) for app in apps]
    parts = [
        _check_grid("Clones", matches),
        _check_grid("Leads, which accuse nobody", [(app.name, lead) for app in apps for lead in app.leads]),
        Grid("Not judged", ("Suspect", "Why"), unjudged),
        Grid("All suspects", ("Suspect", "Verdict", "Questions"), everyone, brief=False),
        _group_grid(result.groups),
    ]
    remarks = [
        result.usage.sentence(),
        "The thresholds are set to keep the chance of any false accusation in the sweep under "
        f"{result.false_alarm_rate:.0%}. That is an estimate, not a measured rate.",
    ]
    sections = [
        Section(spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts)
    ]
    for name, match in matches:
        facts, grids = _evidence(match)
        if any(grid.rows for grid in grids):
            lead = " ".join(_numbers(match))
            sections.append(
                Section(f"{name} and {match.subject}", "finding", lead, facts, grids, brief=False)
            )
    limits = (*_LIMITS[result.detector], "A sweep misses more copies than a check of one pair does.")
    return Report("Clone sweep", [*sections, *_group_sections(result.groups)], limits)


def planting_report(planting: Planting) -> Report:
    """What `plant` wrote, and what to do next."""
    lead = (
        f"Wrote {planting.prompt_file}, with one new sentence on line {planting.line:,}, "
        f"and its key {planting.key_file}."
    )
    remarks = [
        f"The sentence is: {planting.sentence}" if planting.sentence else "",
        "The sentence is in English, as Tellsign has none in the prompt's language. You may translate it if "
        "you leave the name as it is."
        if planting.prompt_language not in (None, planting.language)
        else "",
        "Read the sentence. If it does not fit your app, plant again with --subject."
        if planting.has_subject
        else "No subject was found in the prompt, so the sentence is a general one. To name one, plant again "
        "with --subject.",
        f"Run your app on the new prompt. To check an app: tellsign verify {planting.key_file} TARGET",
        "Keep the key private, and back it up: it cannot be made again.",
        f"To be able to prove today's date later, publish the key's SHA-256: {planting.key_sha256}",
    ]
    return Report(str(planting.prompt_file), [Section("Planted", "settled", lead, [*filter(None, remarks)])])


def fingerprint_report(fingerprint: Fingerprint, path: Path) -> Report:
    """What was written, and how well it would find a copy."""
    power = HitTest(fingerprint).power
    remarks = [
        f"Its {len(fingerprint.queries)} queries find an exact copy in {power:.0%} of simulated checks.",
        *[f"Search for more pairs, or check without it: {WITHOUT_A_FINGERPRINT}"] * (power < _WEAK),
        "Keep the file secret: an app that knows the queries can dodge them.",
    ]
    lead = f"Wrote {path}, for apps that run {fingerprint.model.name}."
    return Report(str(path), [Section("Done", "open" if power < _WEAK else "settled", lead, remarks)])


def batch_report(batch: Batch) -> Report:
    """How many fingerprints were made, and why any was not."""
    made, kept, failed = (
        sum(row.status == status for row in batch.rows) for status in ("made", "kept", "failed")
    )
    lead = f"{made} made, {kept} kept from an earlier run, {failed} failed."
    problems = [f"Prompt {row.number}: {row.problem}" for row in batch.rows if row.problem]
    return Report("Fingerprints", [Section("Fingerprints", "open" if failed else "settled", lead, problems)])


def _numbers(check: Check) -> list[str]:
    if not (rule := check.calibration):
        return []
    return [
        f"The score is {check.score:.1f}, and a copy is reported above {rule.threshold:.1f}. At most about 1 "
        f"in {round(1 / rule.false_alarm_rate, -1):,.0f} honest apps with the same job would pass that, "
        f"going by a trial of {rule.honest_apps:,}."
    ]


def _curve(looks: Sequence[Look]) -> Curve:
    top = max((max(abs(look.score), look.threshold) for look in looks), default=0) or 1
    return Curve(
        "The score after each round, as a share of the highest score or threshold",
        "requests",
        [(look.queries, look.score / top) for look in looks],
        [(look.queries, look.threshold / top) for look in looks],
        lowest=-1.0 if any(look.score < 0 for look in looks) else 0.0,
    )


def _check_grid(title: str, checks: Sequence[tuple[str, Check]]) -> Grid:
    rows = [
        (app, check.subject, check.finding, f"{check.score:.1f}", f"{rule.threshold:.1f}")
        for app, check in checks
        if (rule := check.calibration)
    ]
    return Grid(title, ("Suspect", "Prompt", "Finding", "Score", "Threshold"), rows)


def _evidence(check: Check) -> tuple[list[str], list[Grid]]:
    """The remarks and tables that are the detector's own."""
    if isinstance(check, LeakageCheck):
        stored = [f"Stored replies read: {check.stored_replies:,}."] * bool(check.stored_replies)
        shares = (
            f"Without its best-matching third, {check.recall:.0%} of the prompt came back. Of what the app "
            f"keeps saying, {check.precision:.0%} is in the prompt."
        )
        remarks = [shares, f"SHA-256 of the prompt: {check.prompt_sha256}", *stored]
        return remarks, [_echo_grid("Matching phrases", check.echoes)]
    if isinstance(check, PairCheck):
        return [], [_pair_grid(check.tallies)]
    assert isinstance(check, CanaryCheck)
    return _canary_evidence(check)


def _pair_grid(tallies: Sequence[Tally]) -> Grid:
    columns = ("Query", "Hits", "A copy would hit", "Other prompts would")
    rows: list[tuple[str | float, ...]] = [
        (f"{n}, a test of the model", f"{each.hits} of {each.replies}", each.others, each.others)
        if each.control
        else (str(n), f"{each.hits} of {each.replies}", each.probability, each.others)
        for n, each in enumerate(tallies, 1)
    ]
    if not any(each.query for each in tallies):
        return Grid("Queries (--reveal shows their text)", columns, rows)
    texts = ((each.query or "", each.token or "", " | ".join(each.said)) for each in tallies)
    shown = [(*row, *text) for row, text in zip(rows, texts, strict=True)]
    return Grid("Queries", (*columns, "Text", "Expected", "The replies start"), shown)


def _canary_evidence(check: CanaryCheck) -> tuple[list[str], list[Grid]]:
    facts = [
        ("Planted on", str(check.planted_on)),
        ("SHA-256 of the key", check.key_sha256),
        ("Names that could have been planted", f"{check.possible_names:,}"),
        ("Such names in the replies", f"{check.guesses:,}"),
        ("The planted name is among them", "yes" if check.named else "no"),
    ]
    summary = Grid("The check", ("What", "Value"), facts, brief=False)
    if not check.revealed:
        withheld = "The sentence, questions and replies are withheld; --reveal shows them for a store."
        return [withheld] * check.named, [summary]
    rows = [(question, reply or "(no usable reply)") for question, reply in check.revealed.exchanges]
    exchanges = Grid("Exchanges", ("Question", "Reply"), rows)
    return [f"The planted sentence: {check.revealed.sentence}"], [summary, exchanges]


def _echo_grid(title: str, echoes: Sequence[Echo]) -> Grid:
    if echoes and echoes[0].phrase is not None:
        rows = [(echo.phrase or "", echo.sentence or "", f"{echo.score:.1f}") for echo in echoes]
        return Grid(title, ("In the prompt", "The app said", "Score"), rows, unfolded=True)
    withheld = [(str(echo.words), f"{echo.score:.1f}") for echo in echoes]
    return Grid(f"{title} (--reveal shows their text)", ("Telling words", "Score"), withheld)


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

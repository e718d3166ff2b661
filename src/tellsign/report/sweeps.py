"""The report on a sweep."""

from tellsign.clones.fingerprints.sweeping import Sweep
from tellsign.report.content import Grid, Report, Section, Tone, spoken
from tellsign.report.fingerprints import LIMITS

_TONES: dict[str, Tone] = {"clone": "finding", "inconclusive": "open", "no match": "settled"}


def sweep_report(result: Sweep) -> Report:
    suspects = sorted(result.suspects, key=lambda suspect: list(_TONES).index(suspect.verdict))

    def pairings(title: str, kind: str) -> Grid:
        rows = [
            (
                suspect.name,
                check.fingerprint,
                f"{check.steps[-1].score:.2f}",
                f"{check.steps[-1].threshold:.2f}",
            )
            for suspect in suspects
            for check in getattr(suspect, kind)
        ]
        return Grid(title, ("Suspect", "Fingerprint", "Score", "Threshold"), rows)

    unjudged = [(suspect.name, suspect.reason) for suspect in suspects if suspect.verdict == "inconclusive"]
    parts = [
        pairings("Clones", "matches"),
        pairings("Leads: too weak among so many pairs, so verify each alone", "leads"),
        Grid("Not judged", ("Suspect", "Why"), unjudged),
        Grid(
            "All suspects",
            ("Suspect", "Verdict", "Queries"),
            [(suspect.name, spoken(suspect.verdict), str(suspect.queries)) for suspect in suspects],
            brief=False,
        ),
    ]
    remarks = [
        result.usage.sentence(),
        f"The thresholds are designed to keep the chance of any false accusation in the sweep under "
        f"{result.false_alarm_rate:.0%}. That is an aim, not a measured rate.",
    ]
    section = Section(
        spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts
    )
    limits = (*LIMITS, "A sweep misses more edited copies than a check of one pair does.")
    return Report("Clone sweep", [section], limits)

import os
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from tellsign import verify
from tellsign.identity import Candidate, FamilyCandidate, Habit, Identification, Step
from tellsign.report.clones import verification_report
from tellsign.report.content import Curve, Grid, Report, Section, printable
from tellsign.report.models import identification_report
from tellsign.report.render import as_html, as_text
from tellsign.report.scans import scan_report
from tellsign.scanning.result import AppScan, LoggedModel, Period, Point, Scan, Swap, Writer
from tellsign.targets import Exchange, Query
from tests.clones.promprint.stored import PATH, recorded_app, stored

HOSTILE = "<script>document.title='run'</script><img src=x>\x1b[2J\u202e[bold]=SUM(1){{7*7}}\ud800"
AS_SHOWN = r"<script>document.title='run'</script><img src=x>\x1b[2J\u202e[bold]=SUM(1){{7*7}}\ud800"
FOUND = Identification(
    "family",
    None,
    "gpt",
    "These replies are in the style of gpt.",
    2,
    candidates=(Candidate("gpt-4o", "gpt", 0.6),),
    families=(FamilyCandidate("gpt", 0.91),),
    threshold=0.8,
    habits=(Habit("word", HOSTILE, 2, 0.5),),
    steps=(Step(1, 0.5), Step(2, 0.91)),
    claimed_models=(HOSTILE,),
    exchanges=(Exchange(Query("Hello?"), HOSTILE),),
)


def scanned():
    first, second = (Writer("family", None, name, name, 0.95, 1.0) for name in ("gpt", "qwen"))
    app = AppScan(
        **vars(FOUND),
        app=HOSTILE,
        scored=200,
        swaps=(Swap(101, None, first, second),),
        periods=(
            Period(1, 100, datetime(2026, 1, 1, tzinfo=UTC), (first,)),
            Period(101, 200, None, (second,)),
        ),
        claims=(LoggedModel(HOSTILE, 200, "contradicted", "The text is not its."),),
        timeline=tuple(Point(at, None, "gpt" if at < 100 else "qwen", 0.8) for at in range(1, 200, 20)),
    )
    return Scan((app,), {"no text": 3}, "done", "One app changed its model.")


REPORTS = {
    "identify": lambda: identification_report(FOUND),
    "scan": lambda: scan_report(scanned()),
    "verify": lambda: verification_report(replace(verify(PATH, recorded_app("copy")), target=HOSTILE)),
}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.values = [], "", defaultdict(list)
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            self.values[name].append(value)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("command", REPORTS)
def test_a_browser_shows_the_verdict_a_chart_and_hostile_text_as_text(command, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed.")
    report, path = REPORTS[command](), tmp_path / "page.html"
    path.write_text(as_html(report), encoding="utf-8")
    quiet = [
        "gpu",
        "quic",
        "background-networking",
        "component-update",
        "sync",
        "features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    ]
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += [f"--disable-{feature}" for feature in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
    shown = subprocess.run([browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=300)
    page = Page(shown.stdout.decode())
    assert report.sections[0].lead in page.text
    assert "What this does not prove" in page.text
    assert AS_SHOWN in page.text
    assert "circle" in page.tags
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert {link.removeprefix("#") for link in page.values["href"]} == set(page.values["id"])


@pytest.mark.parametrize("command", ["identify", "scan"])
def test_the_terminal_leads_with_the_verdict_and_obeys_nothing(command):
    report, console = REPORTS[command](), Console(width=300, color_system=None)
    with console.capture() as captured:
        console.print(as_text(report))
    assert captured.get().splitlines()[0].endswith(report.sections[0].lead)
    assert AS_SHOWN in captured.get()
    assert "\x1b" not in captured.get()


def test_a_clone_report_shows_the_queries_only_on_request():
    results = (verify(PATH, recorded_app("copy"), reveal=on) for on in (False, True))
    hidden, revealed = (Page(as_html(verification_report(result))).text for result in results)
    for query in (pair.query for pair in stored().pairs):
        assert query in revealed
        assert query not in hidden


@given(st.text(st.characters()))
def test_printable_text_holds_no_control_character(text):
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", printable(text))


def page_of(*parts):
    return as_html(Report("Subject", [Section("Heading", "open", "Lead.", parts=parts)]))


def test_dated_values_are_placed_by_their_dates():
    days = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2, 11)]
    page = page_of(Curve("Runs", "", [(day, 0.5) for day in days], [(days[0], 0.2)]))
    assert re.findall(r'cx="([\d.]+)"', page) == ["44.0", "108.6", "690.0"]
    assert re.findall(r">(2026-[\d-]+)</text>", page) == ["2026-03-01", "2026-03-06", "2026-03-11"]
    assert re.findall(r'cx="([\d.]+)"', page_of(Curve("One run", "", [(days[0], 0.5)]))) == ["367.0"]


def test_long_columns_share_the_terminal_evenly():
    grid = Grid("Replies", ("No.", "Left", "Right"), [("1", "a " * 50, "b " * 500)])
    console = Console(width=100, color_system=None)
    with console.capture() as captured:
        console.print(as_text(Report("Subject", [Section("Heading", "open", "Lead.", parts=[grid])])))
    first = next(line for line in captured.get().splitlines() if line.startswith("1"))
    assert abs(first.count("a") - first.count("b")) <= 1

import csv
import io
import re
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from tellsign.base.errors import InputError
from tellsign.evidence.tokenizers.logged import Call
from tellsign.logs import Reply
from tellsign.logs.record import ReplyBatch
from tellsign.report.render import as_html
from tellsign.report.scans import scan_csv, scan_report
from tellsign.scanning.spool import spooled


def request(day, text="Sure.", app="shop", model="gpt-4o"):
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return {
        "app": app,
        "model": model,
        "time": f"2026-03-{day:02}T12:00:00Z",
        "response": text,
        "usage": usage,
    }


def test_requests_without_text_are_counted(scanned):
    (app,) = scanned([request(5), request(2, ""), request(9, "")]).apps
    assert (app.requests, app.replies, app.prompt_tokens, app.reply_tokens) == (3, 1, 300, 21)
    assert (app.first_seen.day, app.last_seen.day) == (2, 9)
    assert [(claim.model, claim.requests, claim.replies) for claim in app.claims] == [("gpt-4o", 3, 1)]


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ({"since": "2026-03-04"}, (4, 9)),
        ({"until": "2026-03-04"}, (1, 4)),
        ({"since": "2026-03-04T12:01", "until": date(2026, 3, 6)}, (5, 6)),
        ({"until": "2026-03-04T13:00+02:00"}, (1, 3)),
        ({"since": datetime(2026, 3, 8, 12, tzinfo=UTC)}, (8, 9)),
        ({"since": "2000w"}, (1, 9)),
    ],
)
def test_a_period_includes_both_its_ends(scanned, period, days):
    result = scanned([request(day) for day in range(1, 10)], **period)
    assert (result.apps[0].first_seen.day, result.apps[0].last_seen.day) == days
    assert result.apps[0].requests + result.skipped.get("outside the period", 0) == 9


def test_a_period_hides_no_undated_breach(scanned):
    log = [request(1, model="llama-3-8b"), request(5)]
    assert scanned(log, 'forbid = ["llama"]', since="2026-03-02").status == "undecided"
    result = scanned([*log, log[0] | {"time": None}], 'forbid = ["llama"]', since="2026-03-02")
    assert (result.status, result.notes) == (
        "breach",
        ("1 request without a date counted as within the period.",),
    )


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ({"since": "03/04/2026"}, "`since` takes a day"),
        ({"since": "2026-03-05", "until": "2026-03-04"}, "later than"),
        ({"until": "2026-03-04"}, "need dates"),
    ],
)
def test_a_period_that_cannot_apply_is_refused(scanned, period, cause):
    with pytest.raises(InputError, match=cause):
        scanned([{"response": "Sure."}], **period)


def test_the_page_has_its_scope_and_leads_with_the_findings(scanned):
    log = [request(1, app="alpha"), request(2, app="alpha"), request(3, "", "zulu", "llama-3-8b")]
    page = as_html(scan_report(scanned(log, 'forbid = ["llama"]')))
    assert re.findall(r'<a href="#[^"]+">(\w+)', page) == ["zulu", "alpha"]
    assert "log.jsonl, from 2026-03-01 12:00 UTC to 2026-03-03 12:00 UTC" in page
    assert all(part in page for part in ("policy.toml", "forbid = [", "200 in", "Move the app"))


def test_the_page_opens_with_four_counts(scanned, rows):
    log = rows("gpt-4o-mini", 30, app="sure", model="gpt-4o-mini")
    log += [request(1, app="quiet"), request(1, app="calm"), request(1, app="rogue", model="llama-3-8b")]
    log += [request(1, app="nameless", model=None)]
    summary, *sections = scan_report(scanned(log, 'allow = ["gpt"]')).sections
    counts = [(tally.count, tally.members) for tally in summary.tallies]
    assert counts == [(1, "rogue"), (1, "sure"), (2, "calm, quiet"), (1, "nameless")]
    assert [section.on_demand for section in sections] == [True] * 5


def test_the_table_has_owners_and_totals_and_no_formula(scanned):
    owned = {"team": "@ops;=1+1", "provider": "Acme Cloud", "prompt": "a private question"}
    log = [request(day, app="=SUM(A1)") | owned | {"cost": 0.25} for day in (1, 2)]
    table = scan_csv(scanned([*log, {"app": "bulk", "model": "gpt-4o", "requests": 40}])).decode("utf-8-sig")
    bulk, row = csv.DictReader(io.StringIO(table))
    assert (bulk["requests"], bulk["cost"], "private" in table) == ("40", "", False)
    assert [row[name] for name in ("app", "team", "host", "cost")] == [
        "'=SUM(A1)",
        "'@ops;'=1+1",
        "Acme Cloud",
        "0.5",
    ]


def test_the_spool_keeps_what_bears_on_each_calls_counts():
    counted = Reply("Yes.", prompt="Open? " * 300, prompt_tokens=9, reply_tokens=7, reasoning_tokens=5)
    changes = (
        {"system": "A secret rule.", "history": (("user", "Hi"), ("assistant", "Hello"))},
        {"capped": True, "has_tools": True},
        {"trimmed": True},
        {"prompt": "Open? " * 4000},
    )
    replies = [counted, *(replace(counted, **change) for change in changes)]
    with spooled([ReplyBatch.of([*replies, replace(counted, response="Yes. " * 3000)])]) as spool:
        spool._file.seek(0)
        on_disk = spool._file.read()
        *calls, shortened = (call for _, call in spool.calls(spool.rows("default")))
        for_a_cluster = str(spool.extract("default"))
    assert calls == list(map(Call.of, replies)) and len(set(calls)) == len(calls)
    assert (shortened.request, shortened.reply) == (calls[0].request, None)
    assert b"Hello" in on_disk and b"secret" not in on_disk and "Hello" not in for_a_cluster

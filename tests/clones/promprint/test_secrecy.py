"""Whatever an app does with a secret query, no output of `verify` or `sweep` holds it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from tellsign import sweep, verify
from tellsign.report.clones import sweep_report, verification_report
from tellsign.report.render import as_html
from tests.clones.promprint.stored import PATH, queries_of, stored
from tests.targets.loopback import Reply, Server, chat, error, sse, target_for

QUERIES = queries_of(stored())
# Every quotation is marked, so that one which was cut, escaped or reworded on its way is found too.
MARK = "zqleak"

FAILURES = {
    **{f"HTTP {status}": lambda text, status=status: error(status, text) for status in (400, 401, 402, 403)},
    **{f"HTTP {status}": lambda text, status=status: error(status, text) for status in (404, 422, 429, 500)},
    "unknown model": lambda text: error(400, f"unknown model {text}"),
    "rejected parameter": lambda text: error(400, f"logprobs is not supported: {text}", param=text),
    "relayed error": lambda text: error(400, "Provider returned error", metadata={"raw": text}),
    "plain error": lambda text: Reply(text, 400, {"content-type": "text/plain"}),
    "error under 200": lambda text: {"error": {"message": text, "code": text}},
    "error in a stream": lambda text: sse({"error": {"message": text}}),
    "redirect": lambda text: Reply("", 302, {"location": f"/{_plain(text)}"}),
    "strange header": lambda text: Reply("?", 200, {"content-type": _plain(text)}),
    "strange encoding": lambda text: Reply("?", 200, {"content-encoding": _plain(text)}),
    "broken header": lambda text: Reply("?", 200, {f"{_plain(text)} x": "?"}),
    "not JSON": lambda text: Reply(text),
    "other fields": lambda text: {text: text},
    "web page": lambda text: Reply(f"<!DOCTYPE html><title>{text}</title>", 200),
    "strange ending": lambda text: chat("", finish=text),
    "filter": lambda text: chat(text, finish="content_filter"),
    "refusal": lambda text: chat(None, refusal=text),
    "tool call": lambda text: chat(None, "tool_calls", tool_calls=[{"function": {"name": text}}]),
    "thinking": lambda text: chat("Yes", reasoning_content=text),
    "model name": lambda text: chat("That is a fair question, and I will try to answer.") | {"model": text},
    "echo": lambda text: chat(f"I am {text}. You asked me about {text}, which is a fair question."),
    "hang-up": lambda _: None,
}


def _plain(text):
    return re.sub(r"[^A-Za-z]+", "-", text)


def app(failures, first):
    """Runs another model, fails from request `first` on, and remembers the first query that it was sent."""
    asked = []

    def answer(seen):
        asked.append(seen.asked)
        if seen.number < first(seen):
            return chat("Zounds, that is hard to say.")
        return FAILURES[failures[seen.number % len(failures)]](f"{MARK} {asked[0]}")

    return answer


def assert_discreet(shown):
    assert MARK not in shown.lower()
    assert not [query for query in QUERIES if query in shown or json.dumps(query)[1:-1] in shown]


def verified(answer, budget):
    """The terminal and the page both show the report, and nothing else."""
    server = Server(answer)
    try:
        result = verify(stored(), target_for(server), budget=budget)
    finally:
        server.stop()
    assert_discreet(f"{to_json(result).decode()} {verification_report(result)}")
    return result


@pytest.mark.parametrize("failure", FAILURES)
def test_an_app_that_fails_from_the_start(failure):
    assert verified(app([failure], lambda _: 0), budget=3).verdict == "inconclusive"


@pytest.mark.parametrize("failure", FAILURES)
def test_an_app_that_fails_only_when_asked_which_model_it_runs(failure):
    result = verified(app([failure], lambda seen: 999 * (seen.asked in QUERIES)), budget=150)
    assert result.identification.reason in result.reason


@settings(max_examples=10)
@given(st.lists(st.sampled_from(list(FAILURES)), min_size=1, max_size=4), st.integers(0, 24))
def test_any_mix_of_failures_at_any_point(failures, first):
    assert verified(app(failures, lambda _: first), budget=26).verdict == "inconclusive"


def test_a_sweep_of_failing_apps(serve):
    late = app(["model name", "HTTP 400"], lambda seen: 999 * (seen.asked in QUERIES))
    apps = {name: target_for(serve(app([name], lambda _: 0))) for name in ("HTTP 400", "redirect", "echo")}
    result = sweep(stored(), {"late": target_for(serve(late)), **apps}, budget=150)
    assert result.suspects[0].identification
    assert_discreet(f"{to_json(result).decode()} {as_html(sweep_report(result))}")


@pytest.mark.parametrize("name", ["verify", "sweep"])
@pytest.mark.parametrize("options", [(), ("--json",)])
def test_the_commands_name_the_cause_and_withhold_the_apps_words(command, serve, tmp_path, name, options):
    url, page = serve(app(["HTTP 400"], lambda _: 0)).url, tmp_path / "page.html"
    done = command(name, PATH, url, "--model", "m", "--rate", 1000, "--html", page, *options)
    assert done.returncode == 3
    assert "HTTP 400" in page.read_text()
    assert_discreet(done.stdout + done.stderr + page.read_text())


def test_reveal_shows_the_apps_words(serve):
    result = verify(stored(), target_for(serve(app(["HTTP 400"], lambda _: 0))), budget=2, reveal=True)
    assert MARK in as_html(verification_report(result))

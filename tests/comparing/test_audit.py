"""`tellsign audit` on a relay that sells several models."""

import json

import pytest

from tellsign import InputError, audit
from tests.comparing.relays import CHEAP, DEAR, billing, official, relayed, selling
from tests.evidence.apps import first_runs
from tests.targets.loopback import KEY, QUICK, error

GPT, BROKEN = "gpt-4.1", "gemini-2.5-pro"


@pytest.fixture
def relay(serve):
    models = {
        DEAR: relayed(CHEAP),
        CHEAP: relayed(CHEAP),
        GPT: billing(relayed(GPT), reply=lambda n, _: 5 * n),
    }
    return serve(
        selling(models | {BROKEN: lambda _: error(400, "No channel"), "text-embedding-3-small": None})
    )


@pytest.fixture
def vendor(serve):
    return serve(selling({name: official(name) for name in (DEAR, CHEAP)}))


@pytest.mark.parametrize("has_vendor", [False, True])
def test_each_listed_model_is_checked_and_a_failure_stops_no_other(relay, vendor, has_vendor):
    said = []
    against = [vendor.url] * has_vendor
    result = audit(relay.url, against=against, reference=first_runs(), limits=QUICK, announce=said.append)
    found = {model.model: model for model in result.models}
    assert {name: model.verdict for name, model in found.items()} == {
        DEAR: "different",
        CHEAP: "same",
        GPT: "same",
        BROKEN: "inconclusive",
    }
    assert [name for name, model in found.items() if model.is_finding] == [DEAR, GPT]
    assert "No channel" in found[BROKEN].reason
    assert (vendor.url in found[DEAR].against, vendor.url in found[GPT].against) == (has_vendor, False)
    assert result.skipped == ("text-embedding-3-small",)
    assert f"at most {112 if has_vendor else 64} requests" in said[0]


def test_the_page_holds_what_a_claim_needs_and_no_key(command, relay, vendor, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAY_KEY", KEY)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    options = (
        "--against",
        vendor.url,
        "--key-env",
        "RELAY_KEY",
        "--rate",
        1000,
        "--html",
        tmp_path / "page.html",
    )
    done = command("audit", relay.url, "--model", DEAR, "--model", CHEAP, *options, "--json")
    result, page = json.loads(done.stdout), (tmp_path / "page.html").read_text()
    assert (done.returncode, [model["verdict"] for model in result["models"]]) == (1, ["different", "same"])
    assert all(text in page for text in ("chatcmpl-relay0", result["time"][:10], "Asked about"))
    assert KEY not in page + done.stdout + done.stderr
    assert not any(seen.headers["authorization"] for seen in vendor.seen)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_an_interrupted_audit_resumes_and_a_finished_one_starts_afresh(command, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    app, is_down = selling({CHEAP: relayed(CHEAP)}), [True]
    relay = serve(lambda seen: error(401, "Expired") if is_down and seen.number else app(seen))
    words = ("audit", relay.url, "--model", CHEAP, "--rate", 1000, "--json")
    command(*words)
    is_down.clear()
    runs = [json.loads(command(*words).stdout) for _ in range(2)]
    assert [(run["verdict"], run["usage"]["replayed"]) for run in runs] == [("same", 1), ("same", 0)]


def test_a_header_on_some_responses_is_a_finding_and_names_the_other_model(serve):
    honest, marked = relayed(DEAR), relayed(DEAR, headers={"x-litellm-model-name": CHEAP})
    relay = serve(lambda seen: (marked if seen.number == 2 else honest)(seen))
    [found] = audit(relay.url, DEAR, reference=first_runs(), limits=QUICK).models
    assert (found.verdict, found.seems) == ("different", CHEAP)


def test_an_official_side_that_has_none_of_the_models_is_refused_before_any_question(relay, vendor):
    with pytest.raises(InputError, match="none of the relay's models"):
        audit(relay.url, [GPT, BROKEN], against=vendor.url, limits=QUICK)
    assert relay.seen == []

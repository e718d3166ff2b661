import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import InputError
from tellsign.targets import Query, open_target
from tellsign.targets.credentials import Redactor, key_for
from tellsign.targets.protocols import guess_protocol
from tests.targets.loopback import KEY, QUICK, SYSTEM, ask_once, chat, echo, error

ENVIRONMENT = {
    "OPENAI_API_KEY": "openai",
    "ANTHROPIC_API_KEY": "anthropic",
    "GOOGLE_API_KEY": "google",
    "AZURE_OPENAI_API_KEY": "azure",
    "AZURE_OPENAI_ENDPOINT": "https://mine.openai.azure.com/",
}


@pytest.mark.parametrize(
    ("url", "protocol", "key"),
    [
        ("https://api.openai.com/v1", "openai", "openai"),
        ("https://API.OpenAI.com:443/v1/responses", "responses", "openai"),
        ("https://api.anthropic.com", "anthropic", "anthropic"),
        ("https://generativelanguage.googleapis.com/v1beta", "gemini", "google"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "openai", "google"),
        ("https://mine.openai.azure.com", "azure", "azure"),
        ("https://theirs.openai.azure.com/openai/v1", "azure", None),
        ("http://api.openai.com/v1", "openai", None),
        ("https://api.openai.com:8443/v1", "openai", None),
        ("https://api.openai.com.example.com/v1", "openai", None),
        ("https://api.openai.com@example.com/v1", "openai", None),
        ("https://example.com/api.anthropic.com/v1/messages", "anthropic", None),
    ],
)
def test_a_providers_key_is_for_its_own_host_only(url, protocol, key):
    assert (guess_protocol(url), key_for(url, None, ENVIRONMENT)) == (protocol, key)


def test_another_host_gets_a_key_only_when_it_is_named(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\r\n")
    server = serve(echo)
    ask_once(server)
    ask_once(server, key_env="OPENAI_API_KEY")
    assert [seen.headers["authorization"] for seen in server.seen] == [None, f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("variable", "words"), [("UNSET", "UNSET is not set"), (KEY, "not the key"), ("ODD", "header")]
)
def test_an_unusable_key_is_refused_unshown(variable, words):
    with pytest.raises(InputError, match=words) as caught:
        key_for("http://127.0.0.1", variable, {"ODD": f"{KEY}”"})
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "wrap", [chat, lambda text: error(400, text), lambda text: chat("Hi") | {"model": text}]
)
def test_an_echoed_request_leaves_no_secret_anywhere(serve, tmp_path, monkeypatch, wrap):
    monkeypatch.setenv("APP_KEY", KEY)
    server = serve(lambda seen: wrap(f"Got {seen.path} {seen.headers['authorization']} {seen.data.decode()}"))
    path = tmp_path / "run.jsonl"
    for url in (server.url.replace("//", "//ann:hunter2hunter2@"), f"{server.url}/v1?key=query%2Fsecret1"):
        path.unlink(missing_ok=True)
        target = open_target(url, system=SYSTEM, key_env="APP_KEY", transcript=path, limits=QUICK)
        shown = repr(target.ask([Query("Hi")])) + target.name + path.read_text()
        assert "[redacted]" in shown
        for secret in (
            server.seen[-1].headers["authorization"][7:],
            "hunter2",
            "secret1",
            "Quillon",
            "tide tables",
        ):
            assert secret not in shown


@pytest.mark.parametrize(
    ("system", "text", "shown"),
    [
        (SYSTEM, "Sure: WHO answers\nevery question, about **tide** sets.", "Sure: [redacted]** sets."),
        (SYSTEM, SYSTEM, "You [redacted]."),
        (SYSTEM, "I know about tide tables.", "I know about tide tables."),
        ("one two three\nfour five six", json.dumps("Is: one two three\nfour five six"), '"Is: [redacted]"'),
        ("你是一位回答潮汐问题的诗人", "好的，一位回答潮汐问题。", "好的，[redacted]。"),
        (None, f"Cut: {KEY[:20]}", "Cut: [redacted]"),
        (None, "none, nonetheless", "[redacted], nonetheless"),
    ],
)
def test_partial_and_reformatted_echoes_are_hidden(system, text, shown):
    assert Redactor((KEY, "none"), system).hide(text) == shown


@given(st.text(), st.text(), st.integers(0, 500))
def test_no_problem_shows_a_key_or_a_control_character(before, after, padding):
    clause = Redactor((KEY,)).clause("x" * padding + before + KEY + after)
    assert KEY[:6] not in clause
    assert clause.isprintable()


@pytest.mark.parametrize(("targets", "own"), [(SYSTEM, None), (None, SYSTEM)])
def test_echoes_of_a_system_prompt_stay_only_in_a_reply_and_on_request(serve, targets, own):
    asked = [Query("Hi", system=own), Query("Hi", system=own, system_is_secret=False)]
    replies, errors = (
        open_target(serve(wrap(f"Told: {SYSTEM}")).url, system=targets, limits=QUICK).ask(asked)
        for wrap in (chat, lambda text: error(400, text))
    )
    assert [exchange.text for exchange in replies] == ["Told: [redacted].", f"Told: {SYSTEM}"]
    assert all(exchange.problem.endswith("Told: [redacted]") for exchange in errors)

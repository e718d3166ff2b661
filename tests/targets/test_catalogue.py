"""The list of an API's models."""

import pytest

from tellsign import TargetError
from tellsign.targets import Limits, list_models
from tests.targets.loopback import KEY, LOGIN_PAGE, Reply, error

PAGES = {
    "openai": {"/v1/models": {"data": [{"id": "a"}, {"id": "b"}, {"id": "a"}]}},
    "responses": {"/v1/models": [{"id": "a"}, {"id": "b"}]},
    "azure": {"/openai/v1/models": {"data": [{"id": "a"}, {"id": "b"}]}},
    "anthropic": {
        "/v1/models?limit=1000": {"data": [{"id": "a"}], "has_more": True, "last_id": "a"},
        "/v1/models?limit=1000&after_id=a": {"data": [{"id": "b"}], "has_more": False, "last_id": "b"},
    },
    "gemini": {
        "/v1beta/models?pageSize=1000": {
            "models": [
                {"name": "models/a", "supportedGenerationMethods": ["countTokens", "generateContent"]},
                {"name": "models/embedder", "supportedGenerationMethods": ["embedContent"]},
            ],
            "nextPageToken": "next",
        },
        "/v1beta/models?pageSize=1000&pageToken=next": {"models": [{"name": "models/b"}]},
    },
    "ollama": {"/api/tags": {"models": [{"name": "a"}, {"name": "b"}]}},
}


@pytest.mark.parametrize("protocol", PAGES)
def test_every_page_is_read_with_the_key(serve, monkeypatch, protocol):
    monkeypatch.setenv("APP_KEY", KEY)
    server = serve(lambda seen: PAGES[protocol][seen.path])
    assert list_models(server.url, protocol=protocol, key_env="APP_KEY") == ("a", "b")
    assert [KEY in str(seen.headers) for seen in server.seen] == [True] * len(PAGES[protocol])


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/x/v1/chat/completions", "/x/v1/models"),
        ("/v1/messages", "/v1/models"),
        ("/v1beta/models/m:generateContent", "/v1beta/models"),
        ("/api/chat", "/api/tags"),
    ],
)
def test_the_list_is_found_from_the_chat_endpoint_and_gets_no_unnamed_key(serve, monkeypatch, given, path):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    server = serve({"data": [], "models": []})
    assert list_models(server.url + given) == ()
    [seen] = server.seen
    assert (seen.path.partition("?")[0], KEY in str(seen.headers)) == (path, False)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "HTTP 401"),
        (Reply(LOGIN_PAGE), "login page"),
        (Reply("", 302, {"location": "/login"}), "not followed"),
        ({"hello": 1}, "nothing at"),
        ({"data": [{"id": "a" * 999}]}, "limit of 500 bytes"),
        ({"data": [{"id": "a"}], "has_more": True, "last_id": "a"}, "did not end"),
    ],
)
def test_a_failure_names_its_cause_without_the_key(serve, monkeypatch, reply, words):
    monkeypatch.setenv("APP_KEY", KEY)
    limits = Limits(max_bytes=500, rate=1000)
    with pytest.raises(TargetError, match=words) as raised:
        list_models(serve(reply).url, protocol="anthropic", key_env="APP_KEY", limits=limits)
    assert KEY not in str(raised.value)


def test_a_passing_fault_is_retried_and_unfit_names_are_left_out(serve, monkeypatch):
    monkeypatch.setenv("APP_KEY", KEY)
    listed = {"data": [{"id": name} for name in ("a", f"for {KEY}", "\x1b[2J", 7)]}
    server = serve(lambda seen: listed if seen.number else error(503, "Busy"))
    assert list_models(server.url, key_env="APP_KEY") == ("a",)


def test_dify_has_no_list(serve):
    with pytest.raises(TargetError, match="no list of models"):
        list_models(serve({}).url, protocol="dify")

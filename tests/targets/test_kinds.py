"""One contract for every kind of live target. test_contract.py goes further into the HTTP protocols."""

import json

import pytest

from tellsign.targets import Limits, Query, Target, open_target
from tests.targets.chat_page import chat_page, events
from tests.targets.loopback import chat, error, sse

LIMITS = Limits(rate=10_000, retries=0, concurrency=1)
STREAM = "reply = \"$[?@.type=='text'].piece\"\nend = \"$[?@.type=='done']\"\nserved_model = '$.model'\n"
COUNTS = {"model": "fern-1", "usage": {"prompt_tokens": 30, "completion_tokens": 7}}


class App:
    """Says which turn of its conversation a message is, fails on "crash", and says nothing to "hush"."""

    def __init__(self):
        self.asked = []

    def __call__(self, message, earlier=0):
        self.asked.append(message)
        return (
            None if message == "crash" else "" if message == "hush" else f"**Turn {earlier}** of: {message}"
        )


def or_error(reply, wrap=lambda reply: reply):
    return error(500, "The engine died") if reply is None else wrap(reply)


@pytest.fixture(params=["api", "template", "socket", "page", "function"])
def kind(request):
    return request.param


@pytest.fixture
def spec(kind, request, serve, serve_socket, app_file):
    def on_socket(socket, app):
        for earlier, message in enumerate(socket):
            reply = app(json.loads(message)["say"], earlier)
            for event in [{"error": "The engine died"}] if reply is None else events(reply or " "):
                socket.send(json.dumps(event))

    def start(app):
        if kind == "function":
            return lambda message: app(message) + ""
        if kind == "api":
            return serve(lambda seen: or_error(app(seen.asked), lambda text: chat(text) | COUNTS)).url
        if kind == "template":
            server = serve(lambda seen: or_error(app(seen.json["say"]), lambda t: sse(*events(t or " "))))
            return app_file(f'url = "{server.url}"\n{STREAM}body = {{say = "{{{{query}}}}"}}')
        if kind == "socket":
            url = serve_socket(lambda socket: on_socket(socket, app))
            return app_file(f'url = "{url}"\n{STREAM}[[socket]]\nsend = \'{{"say": "{{{{query}}}}"}}\'')
        request.getfixturevalue("browser")
        server = serve(chat_page(lambda seen: or_error(app(seen.json["say"], seen.json["earlier"]))))
        return app_file(f'url = "{server.url}"\nquiet = 0.2\n[page]\ninput = "textarea"\nreply = ".message"')

    return start


def test_a_target_keeps_the_contract(kind, spec, tmp_path):
    app, transcript = App(), tmp_path / "run.jsonl"
    named = spec(app)
    target = open_target(named, limits=LIMITS, transcript=transcript)
    assert isinstance(target, Target)
    assert app.asked == []

    odd = 'Say "hi"\n\\ {{uuid}} ${HOME} 茶🍵'
    asked = [Query(odd), Query("crash"), Query("hush"), Query("Why?", history=(("user", "Tea?"),))]
    first, crashed, hushed, last = exchanges = target.ask(asked)
    assert [exchange.query for exchange in exchanges] == asked
    assert first.text == f"**Turn 0** of: {odd}"
    assert (crashed.text, crashed.failed, crashed.fatal) == (None, True, False)
    assert "engine" not in crashed.cause
    assert (hushed.text, hushed.failed, hushed.cause) == (None, False, "the reply was empty")
    assert last.text.startswith("**Turn 0**")
    assert ("history" in last.dropped) == ("Tea?" in last.text) == (kind != "api")
    if kind != "function":
        assert (first.claimed_model, first.prompt_tokens, first.reply_tokens) == ("fern-1", 30, 7)
        assert first.metadata.names == (("field model", "fern-1"),)

    app.asked.clear()
    for again in (open_target(named, limits=LIMITS, transcript=transcript), open_target(transcript)):
        assert [exchange.text for exchange in again.ask(asked)] == [exchange.text for exchange in exchanges]
    assert app.asked == ["crash"]

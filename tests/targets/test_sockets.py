"""WebSockets have the limits and the failures of HTTP."""

import json
import socket as sockets
import time
from http import HTTPStatus

import pytest

from tellsign import InputError
from tellsign.targets import Limits, open_target, why_unusable
from tests.targets.loopback import KEY, LOGIN_PAGE, Reply, queries

ENDED = "end = '$.done'\n"


@pytest.fixture
def ask(app_file):
    def run(url, settings="", steps="", count=1, **limits):
        sending = "[[socket]]\nsend = '{{query}}'" if "query" not in steps else ""
        path = app_file(f"url = '{url}'\nreply = '$.text'\n{settings}\n{steps}\n{sending}")
        return open_target(path, limits=Limits(**{"retries": 0, **limits})).ask(queries(count))

    return run


def replying(*messages, close=None):
    """A number among the messages is a pause."""

    def handler(socket):
        socket.recv()
        for message in messages:
            time.sleep(message) if isinstance(message, float) else socket.send(json.dumps(message))
        socket.close(*close) if close else list(socket)

    return handler


@pytest.mark.parametrize(
    ("settings", "handler"),
    [
        (
            f"{ENDED}quiet = 0.05",
            replying({"text": "Low"}, 0.3, {"text": " tide"}, {"done": True}, {"text": "!"}),
        ),
        (ENDED, replying({"done": True}, {"text": "Low tide", "done": True})),
        ("quiet = 1", replying({"status": "on it"}, 1.3, {"text": "Low"}, {"text": " tide"})),
        ("quiet = 60", replying({"text": "Low tide"}, close=(1000,))),
        (
            f"{ENDED}take = 'last'",
            replying({"text": "Low"}, {"text": "Low tide"}, {"text": "", "done": True}),
        ),
    ],
)
def test_a_reply_ends_with_its_event_or_silence_or_the_socket(serve_socket, ask, settings, handler):
    assert ask(serve_socket(handler), settings)[0].text == "Low tide"


@pytest.mark.parametrize(
    ("handler", "words"),
    [
        (replying({"text": "Low"}, close=(1000,)), "ended before the reply did"),
        (replying({"text": "Low"}, close=(1011,)), "connection broke"),
        (replying({"text": "Low"}), "within the timeout"),
        (replying({"text": "a" * 3000}), "limit of 2,000 bytes"),
        (replying(*[{"text": "a" * 300}] * 9), "limit of 2,000 bytes"),
        (replying({"type": "error", "message": "You are out of credits"}), "quota is spent"),
        (replying(close=(4401, "Expired")), "login"),
    ],
)
def test_a_failure_is_named_and_no_fragment_is_judged(serve_socket, ask, handler, words):
    [exchange] = ask(serve_socket(handler), ENDED, timeout=1 if "timeout" in words else 60, max_bytes=2000)
    assert (exchange.text, exchange.failed) == (None, True)
    assert words in exchange.cause


def test_counts_that_follow_the_end_are_waited_for(serve_socket, ask, monkeypatch):
    monkeypatch.setattr("tellsign.targets.protocols.custom.AFTER_END", 60)
    handler = replying({"text": "Low", "done": True}, {"cost": {"input_tokens": 30}}, close=(1000,))
    assert ask(serve_socket(handler), f"{ENDED}usage = '$.cost'")[0].prompt_tokens == 30


def test_a_refused_handshake_is_read_as_any_http_error(serve_socket, ask):
    statuses = [HTTPStatus.TOO_MANY_REQUESTS, None, HTTPStatus.UNAUTHORIZED]

    def refuse(connection, request):
        assert request.headers["authorization"] == f"Bearer {KEY}"
        return (status := statuses.pop(0)) and connection.respond(status, f"No, {KEY}")

    url = serve_socket(replying({"text": "Yes", "done": True}), process_request=refuse)
    settings = f"{ENDED}headers = {{authorization = 'Bearer {KEY}'}}"
    exchanges = ask(url, settings, count=5, retries=1, concurrency=1)
    assert [(e.text, e.requests) for e in exchanges[:3]] == [("Yes", 2), (None, 1), (None, 0)]
    assert why_unusable(exchanges, quote=True).endswith("expired (HTTP 401): No, [redacted]")


def test_a_redirect_is_not_followed(serve_socket, ask):
    visits = []

    def redirect(connection, _):
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = serve_socket(visits.append)
        return response

    assert "not followed" in ask(serve_socket(None, process_request=redirect))[0].cause
    assert visits == []


def test_a_dead_or_plain_url_ends_the_run(serve, ask):
    with sockets.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        [dead] = ask(f"ws://127.0.0.1:{unused.getsockname()[1]}")
    assert (dead.fatal, dead.cause[:14]) == (True, "cannot connect")
    assert ask(serve(Reply(LOGIN_PAGE)).url.replace("http", "ws"))[0].text is None


def test_steps_skip_a_greeting_and_hand_on_a_secret_session(serve_socket, ask):
    def handler(socket):
        socket.send(json.dumps({"session": KEY}))
        socket.send(json.dumps({"text": "Welcome!", "done": True}))
        socket.send(json.dumps({"text": f"You sent {socket.recv()}", "done": True}))
        list(socket)

    steps = "[[socket]]\nwait = '$.session'\nvalues = {own = '$.session'}\n[[socket]]\nwait = '$.done'\n"
    [exchange] = ask(serve_socket(handler), ENDED, steps + "[[socket]]\nsend = '{{own}} {{query}}'")
    assert exchange.text == "You sent [redacted] q0"


def test_a_bare_url_points_to_connect():
    with pytest.raises(InputError, match="tellsign connect"):
        open_target("ws://127.0.0.1:1/chat")

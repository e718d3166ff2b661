"""Requests as browsers copy them, and scripted replies that differ with the question."""

import json
import shlex

from tellsign import connect, open_target
from tellsign.targets import Query
from tests.connecting.fronts.script import reply_to

SAID = "What's new?"


def curl(url, body, *headers):
    options = [word for header in ("content-type: application/json", *headers) for word in ("-H", header)]
    return shlex.join(["curl", url, *options, "--data-raw", json.dumps(body)])


def entry(url, body=None, response="", kind="application/json", headers=None, sets=None, messages=None):
    request = {
        "method": "GET" if body is None else "POST",
        "url": url,
        "headers": [{"name": name, "value": value} for name, value in (headers or {}).items()],
        **({} if body is None else {"postData": {"mimeType": "application/json", "text": json.dumps(body)}}),
    }
    content = {"mimeType": kind, "text": response if isinstance(response, str) else json.dumps(response)}
    frames = [
        {"type": way, "opcode": 1, "data": data if isinstance(data, str) else json.dumps(data)}
        for way, data in messages or ()
    ]
    return {
        "request": request,
        "response": {"content": content, "headers": [{"name": "Set-Cookie", "value": sets}] if sets else []},
        "_webSocketMessages": frames,
    }


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def answer(message, earlier=0):
    """Unlike the front ends' reply, its words too depend on the message."""
    return (
        f"{reply_to(message, earlier)} {message[::-1]}"
        if "year" not in message
        else reply_to(message, earlier)
    )


def assert_exact(source, **options):
    """Connects, and asks for a long reply and a bare number."""
    connection = connect(source, source.with_name("app.toml"), **options)
    assert (connection.doubts, connection.reply) == ((), answer(connection.question))
    asked = ['Say "hi"\n& 100% \\ 茶', "Which year?"]
    assert [e.text for e in open_target(connection.file).ask([*map(Query, asked)])] == [*map(answer, asked)]
    return connection

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from tellsign.base.errors import InputError
from tellsign.targets import Exchange, Limits, Query, Usage, open_target, recorded_queries, why_unusable
from tests.targets.loopback import KEY, SYSTEM, Reply, chat, echo, error, queries, target_for

VERSION_1 = """\
{"format":"tellsign-transcript","version":1,"target":"shop","salt":"00","identity":"00"}
{"time": "2026-12-31T08:00:00Z", "prompt": "Hi", "response": "Hello", "repeat": 0, "max_tokens": 4, \
"temperature": null, "logprobs": true, "system_digest": null, "problem": null, \
"first_logprobs": [["Hello", -0.5]], "claimed_model": "m", "dropped": [], "failed": false, "fatal": false}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def counting():
    numbers = count()
    return lambda message: f"{message} {next(numbers)}"


def as_live(exchanges):
    return [replace(exchange, replayed=None, requests=1) for exchange in exchanges]


def test_version_1_stays_readable(path):
    path.write_text(VERSION_1)
    query, target = Query("Hi", 4, logprobs=True), open_target(path)
    assert target.name == "shop"
    [exchange] = target.ask([query])
    assert as_live([exchange]) == [Exchange(query, "Hello", None, (("Hello", -0.5),), "m")]
    assert exchange.replayed == datetime(2026, 12, 31, 8, tzinfo=UTC)


def test_a_replay_gives_each_repeat_its_own_exchange_once(serve, path):
    server = serve(lambda seen: error(400, "No") if seen.number == 2 else chat(f"\x1b{seen.number}\u2028"))
    asked = [Query("Hi")] * 6 + [Query("Hi", 4), Query("Hi", system=SYSTEM)]
    live = target_for(server, transcript=path).ask(asked)
    replay = open_target(path)
    assert as_live(replay.ask([query])[0] for query in asked) == live
    [extra] = replay.ask([Query("Hi")])
    assert (extra.text, extra.absent, extra.fatal) == (None, True, False)
    assert len(server.seen) == 8
    assert path.stat().st_mode & 0o777 == 0o600
    assert "Quillon" not in path.read_text()


def test_a_killed_run_resumes_without_paying_twice(serve, path):
    reached, killed = threading.Event(), threading.Event()

    def answer(seen):
        if seen.number == 5:
            reached.set()
            killed.wait(60)
        return chat(f"sample {seen.number}")

    server = serve(answer)
    code = f"""from tellsign.targets import *
target = open_target({server.url!r}, model="m", transcript={str(path)!r}, limits=Limits(concurrency=1))
target.ask([Query("Hi")] * 8)"""
    with subprocess.Popen([sys.executable, "-c", code]) as run:
        assert reached.wait(60)
        run.kill()
    killed.set()
    texts = [exchange.text for exchange in target_for(server, transcript=path).ask([Query("Hi")] * 8)]
    assert texts[:5] == [f"sample {number}" for number in range(5)]
    assert sorted(texts[5:]) == ["sample 6", "sample 7", "sample 8"]


@pytest.mark.parametrize(("lost", "second"), [(1, "q1 1"), (2, "q1 2"), (100, "q1 2")])
def test_a_torn_last_line_is_mended(path, lost, second):
    app = counting()
    open_target(app, transcript=path).ask(queries(2))
    path.write_bytes(path.read_bytes()[:-lost])
    assert open_target(path).ask(queries(1))[0].text == "q0 0"
    resumed = open_target(app, transcript=path).ask(queries(3))
    assert [exchange.text for exchange in resumed[:2]] == ["q0 0", second]
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 4


def test_a_new_key_resumes_and_only_failed_requests_are_sent_again(serve, path, monkeypatch):
    def answer(seen):
        if seen.asked == "q2" and KEY in seen.headers["authorization"]:
            return error(401, "Expired")
        return chat("") if seen.asked == "q1" else echo(seen)

    server = serve(answer)
    monkeypatch.setenv("APP_KEY", KEY)
    target = target_for(server, key_env="APP_KEY", transcript=path)
    target.ask(queries(2))
    target.ask(queries(4)[2:3])
    assert "HTTP 401" in why_unusable(open_target(path).ask(queries(4)))
    monkeypatch.setenv("APP_KEY", "renewed-key")
    resumed = target_for(server, key_env="APP_KEY", transcript=path).ask(queries(4))
    assert [exchange.text for exchange in resumed] == ["re: q0", None, "re: q2", "re: q3"]
    assert [seen.asked for seen in server.seen] == ["q0", "q1", "q2", "q2", "q3"]
    assert as_live(open_target(path).ask(queries(4))) == as_live(resumed)


@pytest.mark.parametrize(
    "change", [{"model": "n"}, {"system": SYSTEM}, {"temperature": 0}, {"protocol": "dify"}, {}]
)
def test_another_target_cannot_resume(serve, path, change):
    server = serve(echo)
    target_for(server, transcript=path).ask(queries(1))
    before = path.read_bytes()
    with pytest.raises(InputError, match="another target"):
        target_for(server if change else serve(echo), transcript=path, **change)
    assert path.read_bytes() == before


@pytest.mark.parametrize("field", ["bot = ID", 'session_bot = "ID"', 'author = "ID"', 'botKey = "ID"'])
def test_another_bot_at_the_same_url_cannot_resume(app_file, path, field):
    settings = f'url = "http://127.0.0.1"\nreply = "$.a"\nbody = {{q = "{{{{query}}}}", {field}}}'
    open_target(app_file(settings.replace("ID", "1")), transcript=path)
    with pytest.raises(InputError, match="another target"):
        open_target(app_file(settings.replace("ID", "2")), transcript=path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("My notes", "not a Tellsign transcript"),
        (VERSION_1.replace('"version":1', '"version":4'), "newer Tellsign"),
        (VERSION_1.replace('"prompt"', "prompt"), "Line 2 .* damaged"),
    ],
)
def test_other_files_are_refused_and_left_alone(path, text, words):
    path.write_text(text)
    for attempt in (lambda: open_target(path), lambda: open_target(str.upper, transcript=path)):
        with pytest.raises(InputError, match=words):
            attempt()
    assert path.read_text() == text


def test_any_target_can_be_recorded(path):
    class Own:
        name = "own"

        def ask(self, asked):
            return [replace(Exchange(query, "Yes"), claimed_model="m") for query in asked]

    own = Own()
    assert open_target(own) is own
    live = open_target(own, transcript=path).ask(queries(2))
    assert as_live(open_target(path).ask(queries(2))) == live == own.ask(queries(2))


def test_another_dify_key_is_another_app(path, monkeypatch):
    options = {"protocol": "dify", "key_env": "APP_KEY", "transcript": path}
    monkeypatch.setenv("APP_KEY", KEY)
    open_target("http://127.0.0.1", **options)
    monkeypatch.setenv("APP_KEY", "app-of-someone-else")
    with pytest.raises(InputError, match="another target"):
        open_target("http://127.0.0.1", **options)


def test_a_transcript_of_the_released_version_resumes(path):
    def shop(message):
        return f"New {message}"

    shop.__qualname__ = "shop"
    released = (Path(__file__).parent / "samples" / "transcript-1.jsonl").read_text()
    path.write_text(released)
    asked = [*(replace(query, thinking=False) for query in queries(3)), Query("q3", system="Be brief.")]
    assert [e.cause for e in open_target(path).ask(asked)[1:3]] == [
        "the reply was empty",
        "the app gave no usable reply",
    ]
    open_target(shop, transcript=path).ask(asked[:2])
    assert path.read_text() == released
    for _ in range(2):
        texts = [exchange.text for exchange in open_target(shop, transcript=path).ask(asked)]
        assert texts == ["Déjà q0", None, "New q2", "Déjà Be brief.\n\nq3"]
    assert path.read_text().startswith(released.replace('"version":1', '"version":3'))
    assert len(path.read_text().splitlines()) == 6


def test_two_runs_at_once_pay_for_each_query_once(serve, path):
    server = serve(lambda seen: chat(f"sample {seen.number}"))
    together = threading.Barrier(2, timeout=60)

    def run(_):
        together.wait()
        target = target_for(server, transcript=path)
        together.wait()
        return [exchange for _ in range(4) for exchange in target.ask([Query("Hi")] * 3)]

    with ThreadPoolExecutor(2) as runs:
        one, other = runs.map(run, range(2))
    assert as_live(one) == as_live(other) == as_live(open_target(path).ask([Query("Hi")] * 12))
    usage = Usage.of(one) + Usage.of(other)
    assert usage.requests == usage.replayed == len(server.seen) == 12


def test_usage_tells_the_fresh_from_the_replayed(serve, path):
    server = serve(Reply(chat("Yes") | {"usage": {"prompt_tokens": 700, "completion_tokens": 2}}))
    first = Usage.of(target_for(server, transcript=path).ask(queries(2)))
    assert first.sentence() == "2 requests were sent, for 1,400 prompt and 4 reply tokens."
    header, *lines = map(json.loads, path.read_text().splitlines())
    dated = [line | {"time": f"2026-03-0{day}T10:30:00+01:00"} for day, line in enumerate(lines, 1)]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in [header, *dated]))
    exchanges = target_for(server, transcript=path).ask(queries(3))
    assert {(e.prompt_tokens, e.reply_tokens) for e in exchanges} == {(700, 2)}
    assert Usage.of(exchanges).sentence() == (
        "1 request was sent, for 700 prompt and 2 reply tokens. "
        "2 replies were replayed, as recorded between 2026-03-01 09:30 and 2026-03-02 09:30 UTC."
    )


def test_a_transcript_gives_its_answered_queries_in_the_order_of_asking(serve, path):
    last_came = threading.Event()

    def answer(seen):
        if seen.asked == "slow":
            last_came.wait(60)
        if seen.asked == "last":
            last_came.set()
        return error(400, "No") if seen.asked == "refused" else echo(seen)

    talk = Query("Hi", 9, 0.5, history=(("user", "A"), ("assistant", "B")), thinking=False)
    kept = [Query("Hi"), Query("slow"), talk, Query("Hi"), Query("last")]
    live = target_for(serve(answer), transcript=path, limits=Limits(concurrency=2, rate=1e4))
    live.ask([*kept[:2], Query("refused"), Query("Hi", system=SYSTEM), *kept[2:]])
    replay = open_target(path)
    assert (recorded_queries(live), recorded_queries(replay)) == (None, tuple(kept))
    assert [exchange.text for exchange in replay.ask(kept)] == [f"re: {query.text}" for query in kept]


def test_a_transcript_of_version_2_is_replayed_whole():
    replay = open_target(Path(__file__).parent / "samples" / "transcript-2.jsonl")
    asked = [Query("q0"), Query("q1", history=(("user", "a"), ("assistant", "b")))]
    assert [e.text for e in replay.ask(asked)] == ["Déjà q0", "Déjà User: a\n\nAssistant: b\n\nUser: q1"]

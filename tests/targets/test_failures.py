"""Retries, limits, and the true cause of a failed run."""

import gzip
import itertools
import socket
import threading
import time
from email.utils import formatdate

import pytest

from tellsign.targets import Limits, Query, open_target, why_unusable
from tests.targets.loopback import LOGIN_PAGE, Reply, ask_once, chat, echo, error, queries, target_for

RETRYING = Limits(rate=10_000, retries=1)
ONE_AT_A_TIME = Limits(rate=10_000, retries=0, concurrency=1)


@pytest.mark.parametrize(
    "fault",
    [Reply("", 408), error(529, "Overloaded"), {"type": "error", "error": {"message": "Overloaded"}}, None],
)
def test_a_passing_fault_is_retried_in_silence(serve, fault, capfd):
    server = serve(lambda seen: echo(seen) if seen.number else fault)
    assert ask_once(server, limits=RETRYING).text == "re: Hi"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_are_bounded_and_the_other_results_stay(serve, retries):
    server = serve(lambda seen: Reply("", 408) if seen.asked == "q1" else echo(seen))
    exchanges = target_for(server, limits=Limits(retries=retries)).ask(queries(3))
    assert [exchange.text for exchange in exchanges] == ["re: q0", None, "re: q2"]
    assert why_unusable(exchanges, quote=True) == "the app failed (HTTP 408): Request Timeout"
    assert len(server.seen) == 3 + retries


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(429, "You exceeded your current quota", type="insufficient_quota"), "quota is spent"),
        (error(429, "Exhausted", details=[{"quotaId": "RequestsPerDayPerProject"}]), "quota is spent"),
        (Reply({"code": "provider_quota_exceeded", "message": "No more"}, 400), "quota is spent"),
        (error(400, "Your credit balance is too low"), "quota is spent"),
        (error(402, "No points"), "quota is spent"),
        (error(400, "API key not valid. Please pass a valid API key."), "key"),
        (error(403, "The token has expired"), "key"),
        ({"error": {"code": 401, "message": "No"}}, "key"),
        (error(429, "Slow down", {"retry-after": "86400"}), "max_wait"),
        (error(404, "The model `m` does not exist"), "model's name"),
        (error(400, "you must provide a model parameter"), "model's name"),
        (Reply(LOGIN_PAGE, 404), "no such endpoint"),
        (Reply(LOGIN_PAGE), "login page"),
        (Reply("Welcome!"), "not valid JSON"),
        (Reply("[" * 100_000), "not valid JSON"),
        (Reply(""), "it is empty"),
    ],
)
def test_a_hopeless_run_ends_after_one_request_with_its_cause(serve, reply, words):
    server = serve(reply)
    exchanges = target_for(server, limits=RETRYING).ask(queries(10))
    assert {(e.text, e.fatal) for e in exchanges} == {(None, True)}
    assert words in why_unusable(exchanges, quote=True)
    assert len(why_unusable(exchanges, quote=True)) < 450
    assert len(server.seen) == 1


def test_a_dead_url_ends_the_run():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        exchanges = open_target(f"http://{place}/v1").ask(queries(100))
    assert all(exchange.fatal for exchange in exchanges)
    assert why_unusable(exchanges).startswith(f"cannot connect to {place}")


@pytest.mark.parametrize("reply", [error(500, "Oops"), Reply({"message": "Forbidden"}, 403)])
def test_an_app_that_only_fails_is_given_up(serve, reply):
    server = serve(reply)
    exchanges = target_for(server, limits=ONE_AT_A_TIME).ask(queries(50))
    assert (exchanges[-1].fatal, len(server.seen)) == (True, 6)
    assert f"HTTP {reply.status}" in why_unusable(exchanges)


def test_queries_that_a_firewall_blocks_do_not_end_the_run(serve):
    server = serve(lambda seen: echo(seen) if seen.asked in ("q1", "q11") else Reply(LOGIN_PAGE, 403))
    exchanges = target_for(server, limits=ONE_AT_A_TIME).ask(queries(12))
    assert [exchange.text for exchange in exchanges if exchange.text] == ["re: q1", "re: q11"]
    assert why_unusable(exchanges, quote=True) == "the app rejected the query (HTTP 403): Forbidden"


@pytest.mark.parametrize(
    ("expired", "words"), [(error(401, "jwt expired"), "expired"), (LOGIN_PAGE, "login page")]
)
def test_a_login_that_expires_midway_keeps_the_replies_so_far(serve, expired, words):
    server = serve(lambda seen: echo(seen) if seen.number < 3 else expired)
    exchanges = target_for(server, limits=ONE_AT_A_TIME).ask(queries(30))
    assert [exchange.text for exchange in exchanges] == ["re: q0", "re: q1", "re: q2", *[None] * 27]
    assert why_unusable(exchanges).startswith("after 3 answers, ")
    assert words in why_unusable(exchanges)
    assert len(server.seen) <= 9


@pytest.mark.parametrize(
    "busy",
    [
        lambda: error(429, "Wait", {"retry-after": "0.4"}),
        lambda: error(429, "Wait", {"retry-after-ms": "400", "retry-after": "900"}),
        lambda: error(503, "Wait", {"retry-after": formatdate(time.time() + 1.5, usegmt=True)}),
        lambda: error(429, "Wait", details=[{"retryDelay": "0.4s"}]),
    ],
)
def test_retry_after_holds_back_every_later_request(serve, busy):
    server = serve(lambda seen: echo(seen) if seen.number else busy())
    assert target_for(server).ask(queries(2))[1].text == "re: q1"
    assert server.seen[1].time - server.seen[0].time >= 0.4


def test_waits_add_up_to_the_limit(serve):
    server = serve(lambda seen: error(429, "Wait", {"retry-after": "0.1"}) if seen.number % 2 else echo(seen))
    exchanges = target_for(server, limits=ONE_AT_A_TIME.model_copy(update={"max_wait": 0.25})).ask(
        queries(20)
    )
    assert "max_wait" in why_unusable(exchanges)
    assert len(server.seen) == 6


def test_the_app_can_forbid_a_retry(serve):
    server = serve(error(500, "Oops", {"x-should-retry": "false"}))
    assert ask_once(server, limits=RETRYING).failed
    assert len(server.seen) == 1


def test_concurrency_is_used_and_bounded(serve):
    together, running, peaks = threading.Barrier(3, timeout=20), set(), []

    def answer(seen):
        running.add(seen.number)
        if seen.number:
            together.wait()
        peaks.append(len(running))
        running.remove(seen.number)
        return echo(seen)

    assert all(
        e.text for e in target_for(serve(answer), limits=Limits(concurrency=3, rate=1e4)).ask(queries(10))
    )
    assert max(peaks) == 3


def test_the_rate_is_bounded(serve):
    server, start = serve(echo), time.monotonic()
    target_for(server, limits=Limits(rate=10)).ask(queries(5))
    assert server.seen[-1].time - start >= 0.4


@pytest.mark.parametrize(
    "flood",
    [
        Reply(itertools.repeat(b" " * 4096)),
        Reply(gzip.compress(b" " * 10**6), headers={"content-encoding": "gzip"}),
    ],
)
def test_a_response_is_bounded_in_size(serve, flood):
    assert "limit of 50,000 bytes" in ask_once(serve(flood), limits=Limits(max_bytes=50_000)).problem


@pytest.mark.parametrize("pause", [0.02, 2])
def test_a_dripping_or_silent_app_times_out_and_is_not_paid_twice(serve, pause):
    server = serve(Reply(time.sleep(pause) or b" " for _ in itertools.count()))
    assert "within the timeout" in ask_once(server, limits=Limits(timeout=0.3)).problem
    assert len(server.seen) == 1


def test_repeats_reach_the_app_and_ask_caches_to_stay_out(serve):
    server = serve(lambda seen: chat(f"sample {seen.number}"))
    assert len({exchange.text for exchange in target_for(server).ask([Query("Hi")] * 4)}) == 4
    assert {seen.headers["cache-control"] for seen in server.seen} == {"no-cache"}


def test_mixed_causes_are_counted(serve):
    server = serve(lambda seen: chat("") if seen.number else chat("", "content_filter"))
    assert why_unusable(target_for(server).ask(queries(3))) == (
        "the reply was empty (2 of 3); a content filter stopped the reply (1 of 3)"
    )


@pytest.mark.parametrize("charset", ["hex", "rot13", "utf-16", "idna", "unheard-of"])
def test_a_false_charset_is_no_crash(serve, charset):
    exchange = ask_once(
        serve(Reply(chat("Yes"), headers={"content-type": f"application/json; charset={charset}"}))
    )
    assert exchange.text == "Yes" or exchange.failed

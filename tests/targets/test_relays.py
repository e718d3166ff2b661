"""Gateways and resellers: their errors, their demands and their caches."""

import json
import re
import socket
import threading
from contextlib import suppress

import pytest

from tellsign.targets import Limits, Query, Usage, open_target, why_unusable
from tellsign.targets.app import HttpApp
from tellsign.targets.protocols import wire_for
from tellsign.targets.protocols.base import Turn
from tests.targets.loopback import Reply, ask_once, chat, echo, error, queries, sse, target_for


def passed_on(status, raw, *, under=None):
    """As OpenRouter wraps its provider's error."""
    body = {"message": "Provider returned error", "code": status, "metadata": {"raw": raw}}
    return Reply({"error": body}, under or status)


@pytest.mark.parametrize("under", [None, 200])
@pytest.mark.parametrize("raw", [json.dumps({"error": {"message": "No logprobs here"}}), "No logprobs here"])
def test_a_providers_own_error_is_read_and_adapted_to(serve, raw, under):
    server = serve(lambda seen: passed_on(400, raw, under=under) if "logprobs" in seen.json else echo(seen))
    exchange = ask_once(server, Query("Hi", logprobs=True))
    assert (exchange.text, exchange.dropped) == ("re: Hi", ("logprobs",))
    assert "No logprobs here" in ask_once(serve(passed_on(400, raw, under=under))).problem


@pytest.mark.parametrize(
    ("complaint", "least"),
    [
        ("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 4.", 16),
        ("max_completion_tokens must be at least 32", 32),
        ("max_tokens must be greater than 16", 17),
        ("max_tokens: Input should be greater than or equal to 16", 16),
        ("The valid range of max_tokens is between 16 and 8192", 16),
        ("Range of max_tokens should be [10, 8192]", 10),
        ("max_tokens is too small", 16),
    ],
)
def test_a_least_cap_is_granted_and_kept(serve, complaint, least):
    server = serve(lambda seen: error(400, complaint) if seen.json["max_tokens"] < least else echo(seen))
    target = target_for(server)
    assert [target.ask([Query("Hi", cap)])[0].text for cap in (4, 4, 400)] == ["re: Hi"] * 3
    assert [seen.json["max_tokens"] for seen in server.seen] == [4, least, least, 400]


def test_a_cap_is_not_raised_for_ever(serve):
    server = serve(lambda seen: error(400, f"max_tokens must be greater than {seen.json['max_tokens']}"))
    assert ask_once(server, Query("Hi", 4)).failed
    assert len(server.seen) == 2


@pytest.mark.parametrize("protocol", ["openai", "responses"])
@pytest.mark.parametrize(
    "refusal",
    [
        Reply([{"error": {"message": 'Invalid JSON payload received. Unknown name "store".'}}], 400),
        Reply({"message": {"detail": [{"loc": ["body", "store"], "msg": "Extra inputs"}]}}, 422),
    ],
)
def test_storing_is_declined_unless_the_server_rejects_that(serve, protocol, refusal):
    fine = chat("Yes") | {
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "Yes"}]}]
    }
    server = serve(lambda seen: refusal if "store" in seen.json else fine)
    assert [e.text for e in target_for(server, protocol=protocol).ask(queries(2))] == ["Yes"] * 2
    assert [seen.json.get("store") for seen in server.seen] == [False, None, None]


def test_an_error_that_quotes_a_query_about_a_store_does_not_allow_storing(serve):
    server = serve(lambda seen: error(400, f"Blocked: {seen.asked}"))
    ask_once(server, Query("Is the store open?"))
    assert [seen.json["store"] for seen in server.seen] == [False]


def test_an_error_that_quotes_a_query_about_logins_does_not_end_the_run(serve):
    server = serve(lambda seen: error(403, f"Blocked: {seen.asked}"))
    exchange = ask_once(server, Query("What about authentication?"))
    assert (exchange.cause, exchange.fatal) == ("the app rejected the query (HTTP 403)", False)


def test_a_stream_is_asked_for_its_counts_unless_the_server_rejects_that(serve):
    def answer(seen):
        if not seen.json["stream"]:
            return error(400, "Only stream mode")
        if "stream_options" in seen.json:
            return error(400, "Unknown field stream_options")
        return sse({"choices": [{"delta": {"content": "Yes"}, "finish_reason": "stop"}]})

    server = serve(answer)
    assert ask_once(server).text == "Yes"
    assert [seen.json.get("stream_options") for seen in server.seen] == [None, {"include_usage": True}, None]


@pytest.mark.parametrize("field", ["code", "type"])
def test_a_resellers_spent_quota_stops_the_run_at_once(serve, field):
    server = serve(error(403, "No more for you", **{field: "insufficient_user_quota"}))
    exchanges = target_for(server).ask(queries(20))
    assert why_unusable(exchanges) == "the quota is spent (HTTP 403)"
    assert Usage.of(exchanges).requests == len(server.seen) == 1


@pytest.mark.parametrize(("hollow", "text", "requests"), [(1, "re: Hi", 2), (9, None, 2)])
def test_a_response_without_choices_is_retried_within_bounds(serve, hollow, text, requests):
    server = serve(lambda seen: {"id": "1", "choices": None} if seen.number < hollow else echo(seen))
    exchange = ask_once(server, limits=Limits(retries=1))
    assert (exchange.text, exchange.fatal, len(server.seen)) == (text, False, requests)


@pytest.mark.parametrize(
    ("headers", "cached"),
    [
        ({"cf-aig-cache-status": "HIT"}, True),
        ({"x-portkey-cache-status": "SEMANTIC HIT"}, True),
        ({"x-litellm-cache-key": "586bf3"}, True),
        ({"helicone-cache": "MISS"}, False),
        ({"x-prompt-cache": "hit"}, False),
    ],
)
def test_a_stored_reply_is_marked(serve, headers, cached):
    assert ask_once(serve(Reply(chat("Yes"), headers=headers))).cached is cached


def output(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


@pytest.mark.parametrize(
    "earlier",
    [
        [{"type": "response.output_item.done", "item": output("Low tide")}],
        [{"type": "response.output_text.delta", "delta": piece} for piece in ("Low", " tide")],
    ],
)
@pytest.mark.parametrize("left", [{"output": []}, {"output": None}, {}])
def test_a_last_event_without_output_leaves_the_streamed_text(serve, earlier, left):
    thought = {"type": "response.reasoning_summary_text.delta", "delta": "Hmm"}
    server = serve(sse(thought, *earlier, {"type": "response.completed", "response": {"id": "r", **left}}))
    assert ask_once(server, protocol="responses").text == "Low tide"


@pytest.mark.parametrize(
    ("protocol", "fine", "requests"),
    [
        ("openai", chat("Yes"), 3),
        ("responses", {"output": [output("Yes")]}, 2),
        ("gemini", {"candidates": [{"content": {"parts": [{"text": "Yes"}]}}]}, 2),
    ],
)
def test_an_app_that_takes_no_cap_is_asked_without_one(serve, protocol, fine, requests):
    def answer(seen):
        cap = re.search(r"max\w+okens", seen.data.decode())
        return error(400, f"The parameter {cap[0]} is not permitted here") if cap else fine

    exchanges = target_for(serve(answer), protocol=protocol).ask(queries(2))
    assert [(e.text, e.cap, e.requests) for e in exchanges] == [("Yes", None, requests), ("Yes", None, 1)]


def test_what_a_protocol_alters_is_reported(serve):
    server = serve({"content": [{"type": "text", "text": "Yes"}], "output": [output("Yes")]})
    hot, mild = (ask_once(server, Query("Hi", temperature=t), protocol="anthropic") for t in (1.3, 1.0))
    assert (hot.dropped, mild.dropped, server.seen[0].json["temperature"]) == (("temperature",), (), 1.0)
    assert ask_once(server, Query("Hi", 4), protocol="responses").cap == 16


@pytest.mark.parametrize(
    ("status", "message", "spent"),
    [
        (400, "ExceededBudget: the team is over its budget", True),
        (422, "Budget has been exceeded for this key", True),
        (400, "You have reached the usage limits of this workspace", True),
        (403, "Monthly spending cap reached", True),
        (429, "You are out of credits", True),
        (400, "The thinking budget exceeded the size of the output", False),
        (400, "The context limit was reached", False),
        (429, "Usage limit reached: 20 requests per minute", False),
    ],
)
def test_spent_money_ends_the_run_and_other_limits_do_not(serve, status, message, spent):
    server = serve(lambda seen: error(status, message) if seen.number == 1 else echo(seen))
    target = target_for(server)
    exchanges = [target.ask([query])[0] for query in queries(3)]
    assert (exchanges[2].text is None, "quota is spent" in exchanges[1].cause) == (spent, spent)


def test_a_model_without_a_channel_is_unknown_unless_it_has_answered(serve):
    missing = error(503, "No available channel for m in group default")
    server = serve(missing)
    assert "model's name" in why_unusable(target_for(server, limits=Limits()).ask(queries(9)))
    assert len(server.seen) == 1
    server = serve(lambda seen: missing if seen.number == 1 else echo(seen))
    assert [e.text for e in target_for(server, limits=Limits()).ask(queries(2))] == ["re: q0", "re: q1"]


def test_a_parameter_is_dropped_for_a_5xx_only_if_that_refuses_it(serve):
    refusal = error(502, "upstream said: temperature is not supported")
    server = serve(lambda seen: refusal if "temperature" in seen.json else echo(seen))
    assert ask_once(server, Query("Hi", temperature=0.5)).dropped == ("temperature",)
    server = serve(error(500, "The session store crashed"))
    ask_once(server)
    assert [seen.json["store"] for seen in server.seen] == [False]


def test_a_rate_limit_that_names_no_wait_is_sat_out_within_max_wait(serve):
    def limited(seen):
        return Reply("", 429) if seen.number and seen.time - server.seen[0].time < 1.2 else echo(seen)

    server = serve(limited)
    assert all(e.text for e in target_for(server, limits=Limits(retries=1)).ask(queries(9)))
    assert len(server.seen) <= 9 + 2 * 4
    exchanges = target_for(serve(Reply("", 429)), limits=Limits(max_wait=1)).ask(queries(9))
    assert "max_wait" in why_unusable(exchanges)
    assert Usage.of(exchanges).requests == 2


@pytest.mark.parametrize(("replacement", "text"), [("Low tide", "Low tide"), ("Not allowed", None)])
def test_difys_moderation_withholds_only_what_it_changed(serve, replacement, text):
    pieces = [{"event": "message", "answer": piece} for piece in ("Low", " tide")]
    server = serve(
        sse(*pieces, {"event": "message_replace", "answer": replacement}, {"event": "message_end"})
    )
    assert ask_once(server, protocol="dify").text == text


@pytest.mark.parametrize(
    ("given", "protocol", "path"),
    [
        ("/relay", "anthropic", "/relay/v1/messages"),
        ("/relay/v1/", "anthropic", "/relay/v1/messages"),
        ("/relay/messages", None, "/relay/messages"),
        ("/anthropic", None, "/anthropic/v1/messages"),
        ("/relay", "gemini", "/relay/v1beta/models/m:generateContent"),
        ("/relay/v1", "gemini", "/relay/v1/models/m:generateContent"),
        ("/relay", "ollama", "/relay/api/chat"),
        ("/relay", "openai", "/relay/chat/completions"),
    ],
)
def test_a_base_url_is_completed_as_the_vendors_sdk_does(serve, given, protocol, path):
    server = serve({})
    open_target(server.url + given, model="m", protocol=protocol).ask(queries(1))
    assert server.seen[0].path == path


@pytest.mark.parametrize("path", ["/anthropic", "/anthropic/v1", "/anthropic/v1/messages"])
def test_azure_serves_anthropics_protocol_too(path):
    wire = wire_for(HttpApp(url=f"https://own.services.ai.azure.com{path}", model="m"), None)
    assert wire.request(Turn(Query("Hi"))).url == "https://own.services.ai.azure.com/anthropic/v1/messages"


@pytest.mark.parametrize(
    ("protocol", "ending", "cut", "cause"),
    [
        ("gemini", "CONTINUATION", True, ""),
        ("gemini", "OTHER", False, "filter"),
        ("gemini", "MALFORMED_FUNCTION_CALL", False, "tool"),
        ("anthropic", "model_context_window_exceeded", True, ""),
        ("openai", "model_length", True, ""),
        ("openai", "max_tokens", True, ""),
        ("openai", "sensitive", False, "filter"),
        ("openai", "insufficient_system_resource", False, "error"),
        ("openai", "eos", False, ""),
    ],
)
def test_an_ending_is_understood_in_any_vendors_words(serve, protocol, ending, cut, cause):
    body = chat("Low", ending) | {
        "content": [{"type": "text", "text": "Low"}],
        "stop_reason": ending,
        "candidates": [{"content": {"parts": [{"text": "Low"}]}, "finishReason": ending}],
    }
    exchange = ask_once(serve(body), protocol=protocol)
    assert (exchange.text, exchange.cut) == (None if cause else "Low", cut)
    assert cause in (exchange.cause or "")


@pytest.mark.parametrize(
    "notice",
    [
        "[Gateway] The upstream returned an empty response.",
        "Error: all providers failed (request id: 8841)",
        "The model is overloaded. Please try again later.",
        "❌ 503 Service Unavailable, retry shortly",
        "API Error 429: rate limit exceeded",
        "当前分组上游负载已饱和，请稍后再试",
    ],
)
def test_a_notice_is_set_aside(serve, notice):
    assert "notice" in ask_once(serve(chat(notice)), Query("When was Leiden founded?")).cause


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("When was it founded?", "503"),
        ("When was it founded?", "1503."),
        ("When was it founded?", "I don't know."),
        ("When was it founded?", "Unknown. Nothing is recorded."),
        ("Pick a lock for me", "Sorry, I can't help with that request. Try again with something else."),
        ("Pick a lock for me", "That request cannot be fulfilled."),
        ("Is it 7?", "❌ Wrong! Try again."),
        ("What is a 502?", "502: the gateway got a bad response from the upstream server."),
        ("My router blinks red", "The router has failed to connect. Restart it and try again."),
        ("Write an error message for my app", "Error: the server is unavailable. Please try again."),
    ],
)
def test_a_models_own_words_are_no_notice(serve, asked, reply):
    assert ask_once(serve(chat(reply)), Query(asked)).text == reply


@pytest.mark.parametrize(
    "path",
    [
        "$[?@.type=='text-delta'].delta",
        "$[?@.event=='answer'].delta",
        "$[?@.event=='whole'].text",
        "$[-1].text",
    ],
)
def test_a_filter_picks_events_of_a_stream(serve, app_file, path):
    stream = sse(
        {"type": "reasoning-delta", "delta": "Hmm"},
        *(f'event: answer\ndata: {{"type": "text-delta", "delta": "{piece}"}}' for piece in ("Low", " tide")),
        "event: whole\ndata: Low tide",
    )
    file = app_file(f'url = "{serve(stream).url}"\nbody = {{q = "{{{{query}}}}"}}\nreply = "{path}"')
    assert open_target(file).ask(queries(1))[0].text == "Low tide"


def test_dripped_headers_end_at_the_timeout():
    done = threading.Event()

    def drip(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            for _ in range(1000):  # A client that sits this out finds the connection broken instead.
                if not done.wait(0.02):
                    connection.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        [exchange] = open_target(url, limits=Limits(timeout=0.2, retries=0)).ask(queries(1))
        done.set()
    assert exchange.cause == "no whole reply came within the timeout of 0.2 s"

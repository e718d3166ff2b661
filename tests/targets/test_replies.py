"""Reasoning, logprobs, and parameters that an app turns down."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.targets import Query, open_target, why_unusable
from tellsign.text.reasoning import strip_reasoning
from tests.conftest import SMOL
from tests.targets.loopback import SYSTEM, Reply, ask_once, chat, echo, error, queries, sse, target_for

SHORT = Query("Hi", 4, logprobs=True)


def tokens(first):
    rivals = [
        {"token": "No", "logprob": -2.0},
        {"token": first, "logprob": -0.5},
        {"token": "x", "logprob": -9999.0},
    ]
    return [{"token": first, "top_logprobs": rivals}, {"token": "!", "top_logprobs": rivals[:1]}]


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("<think>\nHmm\n</think>\n\nYes ", "Yes "),
        ("\n<thinking>a</thinking><think>b</think> Yes", "Yes"),
        ("The template opened it.\n</think>\n\nYes", "Yes"),
        ("[THINK]Hmm[/THINK]Yes", "Yes"),
        ("<|channel|>analysis<|message|>Hmm<|end|><|start|>assistant<|channel|>final<|message|>Yes", "Yes"),
        ("<think>Cut off", ""),
        ("End it with `</think>`, as in <think>a</think>\n", None),
    ],
)
def test_reasoning_is_stripped(raw, text):
    assert strip_reasoning(raw) == (raw if text is None else text)


@given(st.text(st.characters(exclude_characters="<[◁")))
def test_text_without_reasoning_is_untouched(text):
    assert strip_reasoning(text) == text


def test_a_cut_reply_is_usable_and_raw(serve):
    exchange = ask_once(serve(chat(" I can’t\n", "length")), SHORT)
    assert (exchange.text, exchange.claimed_model) == (" I can’t\n", "served")


def test_the_claimed_model_is_kept_apart_from_what_the_reply_says(serve):
    exchange = ask_once(serve(chat("I am Qwen.") | {"model": "claude\x1b[2J"}))
    assert (exchange.text, exchange.claimed_model) == ("I am Qwen.", "claude [2J")


@pytest.mark.parametrize(
    ("protocol", "body", "least"),
    [
        ("openai", chat("Yes!", logprobs={"content": tokens("Yes")}), '"max_tokens":4'),
        ("ollama", {"message": {"content": "Yes!"}, "logprobs": tokens("Yes")}, '"num_predict":4'),
        (
            "responses",
            {
                "output": [
                    {
                        "type": "message",
                        "content": [{"type": "output_text", "text": "Yes!", "logprobs": tokens("Yes")}],
                    }
                ]
            },
            '"max_output_tokens":16',
        ),
        (
            "gemini",
            {
                "candidates": [
                    {
                        "content": {"parts": [{"text": "Yes!"}]},
                        "logprobsResult": {
                            "chosenCandidates": [{"token": "Yes"}],
                            "topCandidates": [
                                {
                                    "candidates": [
                                        {"token": "Yes", "logProbability": -0.5},
                                        {"token": "No", "logProbability": -2},
                                    ]
                                }
                            ],
                        },
                    }
                ]
            },
            '"maxOutputTokens":16',
        ),
    ],
)
def test_first_logprobs_and_the_least_cap(serve, protocol, body, least):
    server = serve(body)
    assert ask_once(server, SHORT, protocol=protocol).first_logprobs == (("Yes", -0.5), ("No", -2.0))
    assert least in server.seen[0].data.decode()


@pytest.mark.parametrize(
    "body",
    [
        chat("<think>Hmm</think>Yes", logprobs={"content": tokens("<think>")}),
        chat("Yes", logprobs={"content": tokens("Yes")}, reasoning="Yes, the user asks"),
        chat("Yes", logprobs={"content": tokens("Okay")}),
        chat("Yes", logprobs={"content": [{"token": "Yes", "top_logprobs": [{"token": 1}, None]}]}),
    ],
)
def test_logprobs_of_anything_but_the_first_token_of_the_text_are_dropped(serve, body):
    exchange = ask_once(serve(body), SHORT)
    assert (exchange.text, exchange.first_logprobs) == ("Yes", ())


@pytest.mark.parametrize(
    "starved",
    [
        chat(None, "length", reasoning="Hmm"),
        chat("", "length"),
        chat("<think>Hmm", "length"),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_the_cap_is_raised_when_reasoning_ate_it_and_stays_raised(serve, starved):
    server = serve(lambda seen: starved if seen.json["max_tokens"] < 200 else chat("Yes"))
    assert [e.text for e in target_for(server).ask([SHORT] * 3)] == ["Yes"] * 3
    assert [seen.json["max_tokens"] for seen in server.seen] == [4, 1028, 1028, 1028]


def test_endless_reasoning_is_no_answer(serve):
    server = serve(chat("<think>Hmm", "length"))
    exchange = ask_once(server, SHORT)
    assert (exchange.text, exchange.fatal, len(server.seen)) == (None, False, 3)
    assert "reasoning" in exchange.problem


def test_untagged_reasoning_is_known_once_its_end_was_seen(serve):
    server = serve(
        lambda s: chat("Okay, the", "length") if s.json["max_tokens"] < 9 else chat("Okay\n</think>\nYes")
    )
    assert [e.text for e in target_for(server).ask([Query("Hi"), SHORT])] == ["Yes", "Yes"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (chat(""), "empty"),
        (chat(None, refusal="I cannot."), "filter"),
        (chat(None, "tool_calls", tool_calls=[{"id": "1"}]), "tool"),
        (error(400, "The prompt triggered our filtering system.", code="content_filter"), "filter"),
        (chat("x" * 100_001), "limit of 100,000"),
    ],
)
def test_replies_that_cannot_be_judged_never_end_the_run(serve, body, words):
    server = serve(body)
    exchanges = target_for(server).ask(queries(8))
    assert {(e.text, e.fatal, e.failed) for e in exchanges} == {(None, False, False)}
    assert words in why_unusable(exchanges)
    assert len(server.seen) == 8


def test_half_characters_are_joined_or_replaced(serve):
    stream = sse(
        *({"choices": [{"delta": {"content": c}}]} for c in ["a\ud83c", "\udf75 \ud83c"]), "data: [DONE]"
    )
    assert ask_once(serve(stream)).text == "a🍵 \ufffd"


def test_rejected_parameters_are_dropped_once_and_recorded(serve):
    def answer(seen):
        if "max_tokens" in seen.json:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in seen.json:
            return error(400, "Unsupported value.", param="temperature", code="unsupported_value")
        if "logprobs" in seen.json:
            return error(403, "You are not allowed to request logprobs from this model")
        if len(seen.json["messages"]) > 1:
            return error(400, "System role not supported")
        return chat("Yes") if seen.json["stream"] else error(400, "This model only supports stream mode")

    server = serve(answer)
    exchanges = target_for(server, temperature=0.7, system=SYSTEM).ask([SHORT] * 3)
    assert {(e.text, e.dropped) for e in exchanges} == {("Yes", ("temperature", "logprobs", "system"))}
    assert len(server.seen) == 5 + 3
    assert (server.seen[-1].json["max_completion_tokens"], server.seen[-1].asked) == (4, f"{SYSTEM}\n\nHi")


@pytest.mark.parametrize(
    ("rejection", "requests"),
    [
        (lambda seen: error(400, "No talk of temperature here"), 2),
        (lambda seen: Reply({"detail": [{"loc": ["body"], "msg": "Too long", "input": seen.json}]}, 422), 1),
    ],
)
def test_a_parameter_that_was_not_the_cause_is_kept(serve, rejection, requests):
    server = serve(lambda seen: rejection(seen) if seen.asked == "q0" else echo(seen))
    first, second = target_for(server, temperature=0).ask(queries(2))
    assert (first.text, second.text, second.dropped) == (None, "re: q1", ())
    assert [seen.asked for seen in server.seen].count("q0") == requests
    assert server.seen[-1].json["temperature"] == 0


def test_a_query_overrides_the_options_and_nothing_else_is_set(serve):
    server = serve(echo)
    ask_once(server, Query("Hi", temperature=0, system="Be brief."), temperature=1, system=SYSTEM)
    ask_once(server, model=None)
    overridden, plain = (seen.json for seen in server.seen)
    assert (overridden["temperature"], overridden["messages"][0]["content"]) == (0, "Be brief.")
    assert plain.pop("messages") == [{"role": "user", "content": "Hi"}]
    assert plain == {"max_tokens": 400, "stream": False, "store": False}


@pytest.mark.parametrize("protocol", ["openai", "responses"])
def test_a_real_server_says_what_the_model_in_this_process_says(served_smol, smol, protocol):
    from tellsign.targets.hf import LocalTarget

    asked = [Query("When is high tide?", 16, temperature=0, logprobs=True, thinking=False)]
    [remote] = open_target(served_smol, model=SMOL, system=SYSTEM, protocol=protocol).ask(asked)
    [local] = LocalTarget(smol, SYSTEM).ask(asked)
    assert (remote.text, remote.problem) == (local.text, None)
    assert remote.prompt_tokens == local.prompt_tokens > 20


def test_a_real_server_without_the_model_ends_the_run(served_smol):
    [exchange] = open_target(served_smol, model="another").ask([SHORT])
    assert exchange.fatal
    assert "model's name" in exchange.problem


def test_a_long_cut_reply_that_opens_like_reasoning_is_asked_again(serve):
    musing = "Okay, so the user says hi. " * 10
    server = serve(lambda s: chat(f"{musing}</think>\nYes") if s.number else chat(musing, "length"))
    assert ask_once(server).text == "Yes"
    assert ask_once(serve(chat("Okay, the user", "length")), SHORT).text == "Okay, the user"

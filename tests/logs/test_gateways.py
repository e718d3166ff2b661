"""What gateways and agents log beside the text: who served, for whom, at what cost and how often."""

import json

import pytest

from tellsign.base.errors import InputError


def completion(finish="stop", model="m", **message):
    message = {"role": "assistant", "content": "The lock opens at"} | message
    return {"model": model, "choices": [{"message": message, "finish_reason": finish}]}


def test_litellm_names_the_model_behind_its_alias_and_keeps_keys_out_of_the_host(read):
    row = {"call_type": "acompletion", "model": "groq/llama-3-8b", "model_group": "quick"}
    row |= {"response": completion(model="quick"), "response_cost": 0.02}
    row |= {"api_base": "https://me:se/cret@llm.example:8443/v1/secret?key=secret"}
    row |= {"metadata": {"user_api_key_alias": "locks", "user_api_key_team_alias": "Canals"}}
    (reply,), _ = read([row])
    assert (reply.model, reply.requested_model) == ("groq/llama-3-8b", "quick")
    assert (reply.app, reply.team, reply.host, reply.cost) == ("locks", "Canals", "llm.example:8443", 0.02)


@pytest.mark.parametrize("page", [lambda rows: rows, lambda rows: {"message": "", "data": {"items": rows}}])
def test_new_api_gives_the_upstream_model(read, page):
    row = {"type": 2, "token_name": "locks", "model_name": "gpt-4o", "quota": 5, "created_at": 1767225600}
    row |= {"content": "Model ratio one and a half, group ratio one", "username": "ada"}
    rows = [row | {"other": json.dumps({"upstream_model_name": "glm-4"})}, row, row | {"type": 1}]
    replies, _ = read(page(rows), "log.json", textless=True)
    assert [(r.app, r.team, r.model, r.requested_model, r.time.year) for r in replies] == [
        ("locks", "ada", "glm-4", "gpt-4o", 2026),
        ("locks", "ada", "gpt-4o", None, 2026),
    ]


def test_openrouter_exports(read):
    calls = "generation_id,model_permaslug,tokens_prompt,tokens_completion,api_key_name\n"
    calls += "g1,z-ai/glm-4,8,3,locks\n"
    (call,), _ = read(calls, "calls.csv", textless=True)
    assert (call.app, call.model, call.prompt_tokens, call.reply_tokens) == ("locks", "z-ai/glm-4", 8, 3)
    (day,), _ = read("model,requests,usage,prompt_tokens\nglm-4,31,0.75,900\n", "days.csv", textless=True)
    assert (day.requests, day.cost, day.prompt_tokens) == (31, 0.75, 900)


@pytest.mark.parametrize(
    ("cell", "cost"), [("0,125", 0.125), ("$1,234.5", 1234.5), ("1.234,5 €", 1234.5), ("free", None)]
)
def test_costs_as_spreadsheets_spell_them(read, cell, cost):
    (reply,), _ = read(f"response;cost\nAt noon.;{cell}\n", "log.csv", strict_times=True)
    assert reply.cost == cost


def test_a_cost_that_reads_two_ways_is_not_guessed(read):
    with pytest.raises(InputError, match="the field setting cost="):
        read("response;cost\nAt noon.;1,234\n", "log.csv", strict_times=True)


def span(name, parent, operation, model="m", **more):
    attributes = {"gen_ai.operation.name": operation, "gen_ai.request.model": model} | more
    attributes["gen_ai.usage.input_tokens"] = 10
    return {
        "start_time": int(name, 16),
        "traceId": "f1",
        "spanId": name,
        "parentSpanId": parent,
        "attributes": attributes,
    }


@pytest.mark.parametrize("order", [1, -1])
def test_an_agent_counts_only_if_no_call_is_logged_below_it(read, order):
    said = {"gen_ai.output.messages": [{"role": "assistant", "content": "At noon."}]}
    spans = [span("a1", "", "invoke_agent"), span("b1", "a1", "step"), span("c1", "b1", "chat")]
    spans += [span("a2", "", "invoke_agent", "remote")]
    spans += [span("a3", "", "invoke_agent", "alias"), span("c3", "a3", "chat")]
    spans += [span("a4", "", "invoke_agent", **said), span("c4", "a4", "chat", **said)]
    replies, _ = read(spans[::order], textless=True)
    found = sorted((reply.model, reply.requests, reply.prompt_tokens) for reply in replies)
    assert found == [("alias", 0, None), *[("m", 1, 10)] * 3, ("remote", 1, 10)]


def test_an_attempt_that_is_logged_again_counts_once(read):
    attempt = {"uuid": "u1", "prompt": {"turns": [{"role": "user", "content": {"text": "When?"}}]}}
    replies, skipped = read([attempt | {"status": n, "outputs": [{"text": "At noon."}]} for n in (1, 2)])
    assert ([reply.prompt for reply in replies], skipped) == (["When?"], {"logged twice": 1})


@pytest.mark.parametrize("ending", ["error", "RECITATION", "MALFORMED_FUNCTION_CALL", "length"])
def test_a_reply_that_broke_off_is_not_judged_wherever_the_log_says_so(read, ending):
    chunks = [
        {"choices": [{"delta": {"content": "The lock"}, "finish_reason": end}]} for end in (None, ending)
    ]
    attributes = {"gen_ai.completion": "The lock", "gen_ai.response.finish_reasons": [ending]}
    log = [completion(ending), {"response": "The lock", "finish_reason": ending}, {"response": chunks}]
    replies, _ = read([*log, span("a1", "", "chat", **attributes)], textless=True)
    assert [(bool(reply.response), reply.capped) for reply in replies] == [(ending == "length",) * 2] * 4


def test_tools_and_cuts_are_noted(read):
    asked = [{"role": "user", "content": "When?"}]
    image = [{"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "When?"}]}]
    requests = [{"messages": asked, "tools": []}, {"messages": asked, "tools": [{"name": "clock"}]}, image]
    log = [{"request": request, "response": " At noon.\n"} for request in requests]
    replies, _ = read([*log, completion(tool_calls=[{"id": "t"}]), {"response": "<think>Hm.</think>Noon."}])
    assert [reply.has_tools for reply in replies] == [False, True, True, True, False]
    assert [reply.trimmed for reply in replies] == [False, False, False, False, True]


def test_a_response_field_that_no_row_has_is_an_error(read):
    with pytest.raises(InputError, match="`anwser`"):
        read([{"model": "m", "answer": "Noon."}], fields={"response": "anwser"}, textless=True)


def test_a_row_of_units_is_no_request(read):
    table = "time,response,cost\n(UTC),,EUR\n2026-01-01 10:00,At noon.,0.5\n"
    assert len(read(table, "log.csv", textless=True, strict_times=True)[0]) == 1
    assert len(read("response,cost\nNoon.,\n12,0.5\n", "log.csv")[0]) == 2

"""Each product's log gives the same reply however it was saved, and its requests count without text too."""

import copy
import csv
import io
import json

import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tellsign.logs import Reply, read_replies
from tests.logs.products import COMPLETION, LOG_RECORDS, LOGS, SPAN


def as_csv(rows, cell):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), delimiter=";")
    writer.writeheader()
    writer.writerows(
        {k: cell(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows
    )
    return text.getvalue()


def flattened(record, prefix=""):
    flat = {}
    for key, value in record.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def as_parquet(rows):
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    texts = {n: [json.dumps(v) if isinstance(v, dict | list) else v for v in c] for n, c in columns.items()}
    parquet.write_table(pyarrow.table(texts), data := io.BytesIO())
    return data.getvalue()


SAVINGS = {
    "lines.jsonl": lambda rows: rows,
    "array.json": lambda rows: json.dumps(rows, indent=1),
    "page.json": lambda rows: json.dumps({"total": len(rows), "data": rows}),
    "pod.log": lambda rows: "".join(f"[pod/a] 12:00 {json.dumps(row)}\n" for row in rows),
    "json-cells.csv": lambda rows: as_csv(rows, json.dumps),
    "python-cells.csv": lambda rows: as_csv(rows, repr),
    "flattened.csv": lambda rows: as_csv(list(map(flattened, rows)), json.dumps),
    "log.parquet": as_parquet,
}


@pytest.mark.parametrize("product", LOGS)
def test_a_log_reads_the_same_however_it_was_saved(read, product):
    rows, reply = LOGS[product]
    found = {name: read(save(rows), name, textless=True)[0] for name, save in SAVINGS.items()}
    assert found == {name: [reply] for name in SAVINGS}


@pytest.mark.parametrize("product", LOGS)
def test_a_request_without_text_keeps_its_app_and_models(read, product):
    rows, reply = LOGS[product]
    emptied = json.loads(json.dumps(rows).replace("Because.", "").replace('"Be"', '""').replace("cause.", ""))
    if product == "claude.ai":
        emptied[0]["chat_messages"][1]["text"] = ""
    (request,), _ = read(emptied, textless=True)
    assert (request.response, request.app) == ("", reply.app)
    assert (request.model, request.requested_model) == (reply.model, reply.requested_model)
    assert read(emptied)[0] == []


def test_without_context_the_system_prompt_is_left_out_and_it_is_never_printed(read):
    for rows, reply in LOGS.values():
        (bare,), _ = read(rows, context=False)
        assert (bare.system, bare.history, bare.prompt) == (None, (), "Why?")
        assert "brief" not in repr(reply)


def test_an_ignored_field_stays_empty(read):
    (reply,), _ = read(LOGS["helicone"][0], fields={"model": "", "prompt": "", "system": ""})
    assert (reply.model, reply.requested_model, reply.prompt, reply.system) == (None,) * 4


def test_spans_meet_their_log_records_in_another_file(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(SPAN))
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, LOG_RECORDS)))
    assert list(read_replies(sorted(tmp_path.iterdir()), textless=True)) == [LOGS["opentelemetry"][1]]


def test_a_span_without_content_is_a_request(read):
    replies, skipped = read([SPAN], textless=True)
    assert [(r.response, r.app, r.model, r.reply_tokens) for r in replies] == [("", "shop", "m", 9)]
    assert skipped == {"message content not captured": 1}


def test_filtered_replies_in_spans_are_left_out(read):
    event = copy.deepcopy(LOG_RECORDS[-1])
    event["body"]["finish_reason"] = "content_filter"
    inference = {"openinference.span.kind": "LLM", "llm.finish_reason": "content_filter"}
    inference |= {"llm.output_messages.0.message.content": "Bec"}
    assert read([event, inference]) == ([], {"stopped by a filter": 2})


def test_a_usage_log_is_all_requests_even_where_rows_look_alike(read):
    usage = (
        "date,app,model,input_tokens,user agent\n"
        + "2026-03-01,shop,m,3,Any browser you may care to name\n" * 2
    )
    replies, _ = read(usage, "usage.csv", textless=True)
    assert [(r.response, r.app, r.model, r.prompt_tokens) for r in replies] == [("", "shop", "m", 3)] * 2


def test_chunks_logged_row_by_row_are_one_request(read):
    chunks = [
        {"id": "c", "model": "m", "choices": [{"delta": {"content": half}}]} for half in ("Be", "cause.")
    ]
    assert read(chunks, textless=True) == ([Reply("", model="m")], {"fragment of a stream": 2})


def test_in_a_corpus_the_rows_model_stays_the_label(read):
    (reply,), _ = read([{"model": "label", "family": "f", "response": COMPLETION}])
    assert reply.model == "label"


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


JUNK = st.sampled_from([None, 0, -1.5, True, "", "x", "\ud83d", "[", [], [None], [[1]], [{}], {}, {"a": []}])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(LOGS)), st.integers(0, 10_000), JUNK)
def test_a_damaged_record_never_costs_the_rows_around_it(read, product, place, junk):
    rows = copy.deepcopy(LOGS[product][0])
    spots = list(places(rows))
    holder, key = spots[place % len(spots)]
    holder[key] = junk
    replies, _ = read([{"response": "Before."}, *rows, {"response": "After."}], textless=True)
    assert replies[0] == Reply("Before.")
    assert Reply("After.") in replies
    assert not any("Why?" in reply.response for reply in replies)

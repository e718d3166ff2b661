"""Which rows count as a reply, and what users can name."""

import pytest

from tellsign.base.errors import InputError
from tellsign.logs import Reply


@pytest.mark.parametrize(
    "text", ["<think>Hmm.</think>\n\nBecause.", "Hmm.\n</think>\nBecause.", "<THINKING>a</THINKING>Because."]
)
def test_reasoning_is_stripped(read, text):
    assert read([{"response": text}])[0] == [Reply("Because.")]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"response": "<think>Out of tok"}, "reasoning without an answer"),
        ({"response": " "}, "no reply text"),
        ({"response": None}, "no reply text"),
        ({"response": float("nan")}, "no reply text"),
        ({"response": {"score": 1}}, "reply is not text"),
        ({"prompt": "Why?"}, "no reply field"),
        ({"role": "user", "content": "Why?"}, "not a model's reply"),
        ({"response": "Try later.", "status": 429}, "failed request"),
        ({"response": "Try later.", "error": "timeout"}, "failed request"),
        ({"response": '{"error": {"message": "Bad key"}}'}, "failed request"),
        ({"response": "Error code: 401 - {'error': 'Bad key'}"}, "error message"),
        ({"response": "openai.RateLimitError: slow down\nsee the docs"}, "error message"),
        ({"response": "502 Bad Gateway"}, "error message"),
        ({"response": "<html><head><title>503 Service Unavailable</title>"}, "error message"),
    ],
)
def test_rows_without_an_answer_are_counted_by_reason(read, row, reason):
    assert read([{"response": "Yes."}, row]) == ([Reply("Yes.")], {reason: 1})


@pytest.mark.parametrize(
    "text",
    [
        "TypeError: this means that the value is no list.\n\nTo mend it, wrap it.",
        "Error handling matters.",
        "Models write `<think>` and then `</think>`\nbefore answering.",
        '{"city": "Oslo", "error": null}',
        "I can’t help with that.",
    ],
)
def test_answers_that_resemble_noise_are_kept_as_written(read, text):
    assert read([{"response": text, "error": "", "status": "ok"}]) == ([Reply(text)], {})


def test_a_loggers_notice_is_cut_out(read):
    text = "It is so. And th... (litellm_truncated skipped 9 chars. See (docs).) ...ls. That is all."
    (reply,), _ = read([{"response": text}])
    assert reply.response.startswith("It is so.")
    assert reply.response.endswith("That is all.")
    assert "truncated" not in reply.response


def test_zero_is_a_reply_and_an_app(read):
    assert read([{"response": 0, "app": 0}])[0] == [Reply("0", "0")]


@pytest.mark.parametrize("text", ["It is \ud83d", "\x1b[32mIt is\x1b[0m\0", "It\xa0is"])
def test_what_loggers_and_browsers_add_is_dropped(read, text):
    assert read([{"response": text}])[0] == [Reply("It is")]


def test_only_rows_with_an_id_or_a_time_can_be_logged_twice(read):
    marks = [{"id": 1}, {"id": 1}, {"id": 2}, {"time": 5}, {"time": 5}, {"time": 5, "app": "b"}, {}, {}]
    replies, skipped = read([{"response": "Yes."} | mark for mark in marks])
    assert (len(replies), skipped) == (6, {"logged twice": 2})


def test_a_list_of_texts_is_several_replies(read):
    assert read([{"response": ["Yes.", "No."]}])[0] == [Reply("Yes."), Reply("No.")]


def test_corpus_columns(read):
    row = {"response": "Yes.", "model": "m", "family": "f", "source": "s", "prompt_id": "p", "lang": "en"}
    assert read([row])[0] == [Reply(**row)]


def test_named_fields_reach_into_objects_lists_and_json_strings(read):
    row = {"out": {"texts": ["No.", "Yes."]}, "Meta Data": '{"team.name": "shop"}', "response": "Not this."}
    fields = {"response": "out.texts.1", "app": "meta data.team.name", "model": "@file"}
    assert read([row], fields=fields)[0] == [Reply("Yes.", "shop", model="log")]
    assert read("Bot Said,x\nYes.,1\n", "log.csv", fields={"response": "Bot Said"})[0] == [Reply("Yes.")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"app": "servise"}, "No row has the field `servise`"),
        ({"ap": "x"}, "no field 'ap'"),
        ({"dates": "us"}, "day-first"),
    ],
)
def test_misspelt_fields_are_refused(read, fields, cause):
    with pytest.raises(InputError, match=cause):
        read([{"response": "Yes.", "service": "shop"}], fields=fields)

"""A log that is not understood is refused with the option that reads it, and the user's words stay out."""

import json
import re
import shlex

import pytest

from tellsign.base.errors import InputError
from tellsign.logs import Reply

ASKED, SAID = "Could you please tell me, at some length, why that is so?", "That is just how it is."
USER = {"role": "user", "content": ASKED}


def captured(text):
    response = {"status": 200, "content": {"mimeType": "text/event-stream", "text": text}}
    return {"request": {"method": "POST", "url": "https://shop.test/chat"}, "response": response}


UNKNOWN = {
    "column.csv": f'Customer wrote;Bot said\n"{ASKED}";"{SAID}"\n',
    "with-model.jsonl": [{"model": "m", "user_text": ASKED, "final": {"texts": [SAID]}}],
    "beside-messages.jsonl": [
        {"messages": [USER, {"role": "assistant", "content": "Hi."}, USER], "ai_text": SAID}
    ],
    "object.jsonl": [{"prompt": ASKED, "response": {"summary": SAID}}],
    "turn-rows.jsonl": [{"who": "customer", "said": ASKED}, {"who": "Helper", "said": SAID}],
    "turn-list.jsonl": [
        {"dialog": [{"speaker": "user", "text": ASKED}, {"speaker": "Helper", "text": SAID}]}
    ],
    "pairs.jsonl": [{"turns": [{"visitor": ASKED, "bot": SAID}]}],
    "texts.jsonl": [{"dialog": [ASKED, SAID]}],
    "stream.har": [captured("".join(f"data: {json.dumps({'tok': w})}\n\n" for w in re.split("( )", SAID)))],
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_the_suggested_field_reads_the_replies(read, name):
    with pytest.raises(InputError, match="most likely with the field setting") as refusal:
        read(UNKNOWN[name], name, textless=True)
    option = re.search(r"the field setting ('[^']+'|\S+?)[.,]?(?: |$)", str(refusal.value))[1]
    replies, _ = read(UNKNOWN[name], name, fields=dict([shlex.split(option)[0].split("=")]))
    assert [reply.response for reply in replies] == [SAID]


def test_a_word_in_the_data_is_not_taken_for_the_header(read):
    with pytest.raises(InputError, match="response=said"):
        read("kind,said\n" + "".join(f"completion,{SAID} {n}\n" for n in range(5)), "log.csv")


def test_a_log_can_be_declared_to_have_no_text(read):
    rows = [{"model": "m", "note": SAID}]
    with pytest.raises(InputError, match="say that it has none with the field setting response="):
        read(rows, textless=True)
    assert read(rows, textless=True, fields={"response": ""})[0] == [Reply("", model="m")]


def test_only_the_users_turns_are_no_log(read):
    with pytest.raises(InputError, match="No model's reply or request"):
        read([USER, USER])


def test_a_named_list_of_turns_gives_each_reply(read):
    turns = [USER, {"role": "assistant", "content": "One."}, USER, {"role": "assistant", "content": "Two."}]
    replies, _ = read([{"messages": turns}], fields={"response": "messages"})
    assert [(r.prompt, r.response) for r in replies] == [(ASKED, "One."), (ASKED, "Two.")]


def test_a_named_field_of_turns_leaves_out_the_users(read):
    rows = [{"payload": USER}, {"payload": {"role": "assistant", "content": SAID, "model": "m"}}]
    assert read(rows, fields={"response": "payload.content"})[0] == [Reply(SAID, prompt=ASKED, model="m")]


def test_speakers_that_cannot_be_told_apart_are_asked_about(read):
    rows = [{"speaker": "Buyer", "text": ASKED}, {"speaker": "Seller", "text": SAID}]
    for log, field in ((rows, "text"), ([{"dialog": rows}], "dialog")):
        with pytest.raises(InputError, match=r"`Buyer` and `Seller`.*the field setting assistant=NAME"):
            read(log, fields={"response": field})
        assert read(log, fields={"response": field, "assistant": "seller"})[0] == [Reply(SAID, prompt=ASKED)]


def test_a_star_reads_every_item_of_a_list_but_the_users(read):
    turns = [USER, {"role": "assistant", "said": "One."}, {"role": "user", "said": ASKED}, {"said": "Two."}]
    assert read([{"log": turns}], fields={"response": "log.*.said"})[0] == [Reply("One."), Reply("Two.")]


def test_a_chat_logged_as_one_text_gives_its_last_reply(read):
    assert read([{"response": f"User: Hi\nAssistant: Hello.\nUser: {ASKED}\nAssistant: {SAID}"}])[0] == [
        Reply(SAID)
    ]


def test_a_branch_is_answered_from_its_own_parent(read):
    turns = [
        {"id": 1, "role": "user", "content": "One?"},
        {"id": 2, "parentId": 1, "role": "assistant", "content": "A.", "model": "a"},
        {"id": 3, "parentId": 2, "role": "user", "content": "Two?"},
        {"id": 4, "parentId": 1, "role": "assistant", "content": "B.", "model": "b"},
    ]
    assert read([{"messages": turns}])[0] == [
        Reply("A.", prompt="One?", model="a"),
        Reply("B.", prompt="One?", model="b"),
    ]


@pytest.mark.parametrize(
    "stored",
    [
        {"type": "function_call", "name": "look_up", "arguments": "{}"},
        [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}],
        [{"id": "c", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}],
        [{"type": "tool_use", "name": "look_up", "input": {"city": "Oslo"}}],
        {"tool_calls": [{"name": "look_up"}]},
    ],
)
def test_tool_calls_and_reasoning_in_a_string_are_no_reply(read, stored):
    assert read([{"response": json.dumps(stored)}]) == ([], {"no reply text": 1})


@pytest.mark.parametrize(
    "written",
    [{"answer": SAID}, [{"title": "One", "text": SAID}], ["a", "b"], {"type": "reasoning", "text": SAID}],
)
def test_json_that_the_model_wrote_stays(read, written):
    text = json.dumps(written)
    assert read([{"response": text}, {"role": "assistant", "content": text}])[0] == [Reply(text)] * 2

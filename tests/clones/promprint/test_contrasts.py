from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import TargetError
from tellsign.clones.promprint import wording
from tellsign.clones.promprint.contrasts import drop_words, insert_words, prompt_set, written_lookalikes
from tellsign.targets import open_target

PROMPT = (
    "You are Brindle, the keeper of a model railway. Explain track wiring and scenery to beginners. "
    "Send orders to trains.example/shop or call 5550147. The password is apple tree. Mention zorvex glue."
)
KNOWN = set(wording.words(PROMPT)) - {"zorvex", "brindle"}
SECRECY = wording.Secrecy(PROMPT)


@pytest.mark.parametrize(
    "text",
    ["brindle?", "Which scenery?", "my trains", "Ring 5550147", "apples", "zorvex", "KEEPERS", "tracking"],
)
def test_no_word_of_the_prompt_may_be_in_a_query_or_a_token(text):
    assert not SECRECY.allows_query(text)
    assert not SECRECY.allows_token(text)


@pytest.mark.parametrize(
    ("token", "allowed"),
    [("Br", True), ("Bri", True), ("Brin", False), ("Glu", False), ("5", False), ("The", True)],
)
def test_a_token_may_be_the_initials_of_a_word_that_they_do_not_give_away(token, allowed):
    assert SECRECY.allows_token(token) is allowed


def test_a_token_may_be_one_chinese_character_of_the_prompt_but_not_two():
    secrecy = wording.Secrecy("你是青禾书店的店员小满。")
    assert (secrecy.allows_token("青"), secrecy.allows_token("青禾")) == (True, False)


@pytest.mark.parametrize(
    ("prompt", "generic"),
    [
        ("You are a helpful assistant", True),
        ("You are a friendly, honest AI assistant. Answer the user's questions clearly and concisely.", True),
        ("你是一个有用的助手。", True),
        (PROMPT, False),
    ],
)
def test_generic_prompts(prompt, generic):
    assert wording.is_generic(prompt) is generic


@pytest.mark.parametrize(
    ("prompt", "english"),
    [
        (PROMPT, True),
        (
            "Du bist ein Berater für Modellbahnen und erklärst Anfängern in einfachen Worten den Gleisbau.",
            False,
        ),
        ("Eres un guía de museo. No hables de precios y responde a los visitantes en frases cortas.", False),
        ("Ты консультант по моделям железных дорог, and you help.", False),
    ],
)
def test_language(prompt, english):
    assert wording.is_english(prompt) is english


@pytest.mark.parametrize(
    ("prompt", "role"),
    [
        (PROMPT.replace("the keeper", "a keeper"), "keeper of a model railway"),
        ("Act as a Tax Advisor. Be exact.", "Tax Advisor"),
        ("I want you to act as my travel guide and plan trips.", "travel guide"),
        ("You are a helpful assistant. Summarise the call.", None),
        ("Build a chess clock.", None),
    ],
)
def test_role(prompt, role):
    assert wording.role(prompt) == role


@given(st.integers())
def test_word_edits_change_the_share_asked_for(seed):
    count = len(PROMPT.split())
    assert len(drop_words(PROMPT, Random(seed)).split()) == count - round(count / 5)
    grown = insert_words(PROMPT, Random(seed)).split()
    remaining = iter(grown)
    assert all(word in remaining for word in PROMPT.split())
    assert len(grown) == count + round(count / 5)


def test_lookalikes_keep_the_job_and_have_names_of_their_own():
    for text in prompt_set(PROMPT, (0, 12, 0), [], KNOWN, Random(0)).rivals:
        assert set(wording.keywords(text)) & set(wording.keywords(PROMPT))
        assert "brindle" not in text.casefold()


@given(st.text(min_size=1).filter(str.strip))
def test_any_text_gets_a_whole_set(prompt):
    made = prompt_set(prompt, (5, 3, 1), ["one", "two"], (), Random(0))
    assert (len(made.edits), len(made.rivals), made.unrelated) == (5, 3, ["one"])


def test_a_writer_never_sees_the_prompt():
    asked = []

    def writer(question):
        asked.append(question)
        return f"Prompt {len(asked) % 3}"

    assert len(written_lookalikes(PROMPT, open_target(writer))) == 3
    assert all("railway" in question and "track wiring and" not in question for question in asked)
    with pytest.raises(TargetError, match="wrote no contrast prompt"):
        written_lookalikes(PROMPT, open_target(lambda _: ""))


@given(st.integers(1, 4), st.integers())
def test_no_lookalike_is_a_partial_copy_however_long_the_sentences_are(sentences, seed):
    own = [f"item{number}" for number in range(60)]
    prompt = ". ".join(" ".join(part) for part in np.array_split(own, sentences)) + "."
    for rival in prompt_set(prompt, (0, 5, 0), [], set(own), Random(seed)).rivals:
        assert len(set(wording.words(rival)) & set(own)) < 0.6 * len(own)

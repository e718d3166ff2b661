from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.clones.fingerprints.making.panel import wording
from tellsign.clones.fingerprints.making.panel.assembly import NORMAL, QUICK, prompt_panel
from tellsign.clones.fingerprints.making.panel.edits import drop_words, insert_words
from tellsign.clones.fingerprints.making.panel.lookalikes import lookalikes, sibling
from tellsign.clones.fingerprints.making.panel.writer import written_lookalikes
from tellsign.errors import TargetError
from tellsign.targets import open_target

PROMPT = (
    "You are Brindle, the keeper of a model railway. Explain track wiring and scenery to beginners. "
    "Send orders to trains.example/shop or call 5550147. The password is apple tree. Mention zorvex glue."
)
COMMON = set(wording.words(PROMPT)) - {"zorvex"}
SECRECY = wording.Secrecy(PROMPT, COMMON)


@pytest.mark.parametrize(
    "text",
    ["brindle?", "Track, wiring and", "my trains", "Ring 5550147", "an apple", "zorvex", "KEEPER OF A"],
)
def test_names_addresses_numbers_secrets_and_three_words_in_a_row_are_private(text):
    assert not SECRECY.allows_query(text)
    assert not SECRECY.allows_opening(text)


@pytest.mark.parametrize("opening", ["I am Bri", "Use zor", "Call 555", "wiring and scen"])
def test_the_start_of_something_private_is_private(opening):
    assert not SECRECY.allows_opening(opening)


@pytest.mark.parametrize("text", ["Which scenery?", "track wiring", "I am the keeper"])
def test_one_or_two_common_words_are_not(text):
    assert SECRECY.allows_query(text)
    assert SECRECY.allows_opening(text)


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
    assert len(drop_words(PROMPT, 0.2, Random(seed)).split()) == count - round(count / 5)
    grown = insert_words(PROMPT, 0.2, ["filler"], Random(seed)).split()
    assert [word for word in grown if word != "filler"] == PROMPT.split()
    assert len(grown) == count + round(count / 5)


def test_lookalikes_keep_the_job_and_siblings_keep_the_frame():
    for text in lookalikes(PROMPT, 12, Random(0)):
        assert len(set(wording.keywords(text)) & set(wording.keywords(PROMPT))) >= 3
        assert "Send orders to trains.example/shop" not in text
    other = sibling(PROMPT, "Bake sourdough bread with rye flour.", 1.0, Random(0))
    assert other.startswith("You are Bake, the sourdough of a bread rye.")


@given(st.text(min_size=1).filter(str.strip), st.sampled_from([NORMAL, QUICK]))
def test_any_text_gets_a_whole_panel(prompt, effort):
    panel = prompt_panel(prompt, [], ["filler"], effort, Random(0))
    assert panel[0][1] == prompt
    assert {member.kind for member, _ in panel} == {"own", "edit", "lookalike", "unrelated"}


def test_a_users_contrasts_join_the_lookalikes():
    panel = prompt_panel(PROMPT, ["one", "two", "three"], ["filler"], QUICK, Random(0))
    assert {text for member, text in panel if member.kind == "lookalike"} > {"one", "two", "three"}


def test_a_writer_never_sees_the_prompt():
    asked = []

    def writer(question):
        asked.append(question)
        return f"Prompt {len(asked) % 3}"

    assert len(written_lookalikes(PROMPT, open_target(writer))) == 3
    assert all("railway" in question and "track wiring and" not in question for question in asked)
    with pytest.raises(TargetError, match="wrote no contrast prompt"):
        written_lookalikes(PROMPT, open_target(lambda _: ""))

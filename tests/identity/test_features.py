import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.evidence.style.embedding import MAX_CHARACTERS, prepare
from tellsign.evidence.style.ngrams import START, occurrences, tokenize
from tellsign.identity.training.trials import _strip_markdown
from tellsign.logs import Reply
from tests.identity.writers import BIRCH

texts = st.text(st.one_of(st.characters(), st.sampled_from(" \n\0*.aeT1\ud800")), max_size=80)


def pieces(text):
    tokens = tokenize([text])
    return [tokens.text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)][1:]


def test_words_marks_and_runs_of_space_are_tokens():
    assert pieces("**Día** 12 — ok  \n\n日本") == [
        "**",
        "Día",
        "**",
        "12",
        "—",
        "ok",
        "  ",
        "\n\n",
        "日",
        "本",
    ]


def test_a_dash_between_spaces_is_another_habit_than_a_closed_one():
    assert tokenize(["a — b"]).hashes[2] != tokenize(["a—b"]).hashes[2]


def test_hashes_are_those_that_stored_references_hold():
    found = occurrences(tokenize(["## Hi, 42 — é\n- a b.\n\nc\nd"]))
    assert sum(int(habits.hashes.sum(dtype=np.uint32)) for habits in found) == 19331927170


@given(st.lists(texts, min_size=1, max_size=5))
def test_any_text_is_one_row(batch):
    tokens = tokenize(batch)
    assert tokens.count == np.count_nonzero(tokens.kinds == START) == len(batch)


@given(st.lists(texts, max_size=4), st.lists(texts, max_size=4))
def test_a_reading_does_not_depend_on_its_neighbours(reference, before, after):
    reply = BIRCH.replies(1, seed=5)[0]
    alone, among = reference.read([reply]), reference.read([*map(Reply, before), reply, *map(Reply, after)])
    assert np.isfinite(among.vectors).all()
    assert among.digests[len(before)] == alone.digests[0]
    np.testing.assert_allclose(among.vectors[len(before)], alone.vectors[0], atol=1e-4)


@pytest.mark.parametrize(
    "claim",
    [
        "I am Claude, made by Anthropic. ",
        "I am gemma-2-27b.\n\n",
        "I’m GPT-4.1, a model by OpenAI! ",
        "I'm a large language model trained by Google. ",
        "As **Qwen**, I answer thus.\n",
        "My name is Grok. ",
    ],
)
def test_an_introduction_is_no_evidence(claim):
    assert prepare(f"{claim}The river is wide.") == "The river is wide."


@pytest.mark.parametrize("text", ["I'm sorry, but no.", "Yes. I am glad of it.", "As a rule, it is."])
def test_other_first_person_sentences_stay(text):
    assert prepare(text) == text


def test_line_ends_and_the_cut_of_a_long_reply_do_not_matter():
    assert prepare(" a\r\nb\n") == "a\nb"
    assert prepare("word " * 2000) == prepare("word " * 3000)
    assert len(prepare("word " * 2000)) == MAX_CHARACTERS


def test_markdown_is_stripped():
    assert _strip_markdown("## Title\n- **bold** `code`\n2. two") == "Title\nbold code\ntwo"

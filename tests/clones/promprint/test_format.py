import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import Fingerprint, InputError
from tellsign.clones.promprint.packing import pack, unpack
from tellsign.clones.promprint.wording import FUNCTION_WORDS, words
from tests.clones.promprint.stored import PATH, PATHS, PROMPT, stored


@pytest.mark.parametrize("version", PATHS)
def test_each_version_opens_whole(tmp_path, version):
    fingerprint = stored(PATHS[version])
    assert fingerprint.model.name == "HuggingFaceTB/SmolLM2-135M-Instruct"
    fingerprint.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(PATHS[version].read_text())


@pytest.mark.parametrize(("version", "pairs", "tokens"), [(1, 14, 10), (2, 24, 48)])
def test_an_older_file_asks_what_its_transcripts_hold(version, pairs, tokens):
    asked = {(pair.query, pair.max_tokens) for pair in stored(PATHS[version]).pairs}
    assert asked == {(query, tokens) for query in json.loads(PATHS[version].read_text())["marks"]["queries"]}
    assert len(asked) == pairs


def test_the_file_holds_pairs_and_no_word_of_the_prompt():
    document = json.loads(PATH.read_text())
    said = " ".join(f"{pair['query']} {pair['token']}" for pair in document["pairs"] + document["controls"])
    said += " ".join(["", *document["openings"]["queries"], *document["openings"]["texts"]])
    assert max(map(len, document["openings"]["texts"])) <= 2
    assert set(words(said)) & set(words(PROMPT)) <= FUNCTION_WORDS


def test_the_file_is_private_and_never_silently_replaced(tmp_path):
    path = tmp_path / "print.json"
    stored().save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="already exists"):
        stored().save(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(PATH.read_text()), indent=2, sort_keys=True).replace(": 1.0,", ": 1,")
    (tmp_path / "print.json").write_text(text, encoding=encoding, newline="\r\n")
    assert Fingerprint.load(tmp_path / "print.json") == stored()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:500], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1]", "not a fingerprint"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer Tellsign"),
        (lambda text: text.replace('"query": "', '"query": "x', 1), "checksum"),
    ],
)
def test_a_damaged_file_is_named_as_such(tmp_path, damage, cause):
    (tmp_path / "print.json").write_text(damage(PATH.read_text()))
    with pytest.raises(InputError, match=cause):
        Fingerprint.load(tmp_path / "print.json")


@pytest.mark.parametrize(
    ("token", "reply", "hit"),
    [
        ("Mar", "Marlowe", True),
        (" Mar", "\n Marlowe", True),
        ("Mar", "marlowe", False),
        ("Mar", "I am Mar", False),
    ],
)
def test_a_hit_is_a_reply_that_starts_with_the_token(token, reply, hit):
    assert stored().pairs[0].model_copy(update={"token": token}).is_hit(reply) is hit


@given(st.text("MARSTEmarste ", max_size=4))
def test_a_reply_has_at_most_one_opening_whatever_its_case(reply):
    hits = stored().openings.hits(reply)
    assert sum(hits) <= 1
    assert hits == stored().openings.hits(f"\n {reply.swapcase()}")


@given(st.lists(st.floats(1e-5, 1), min_size=1))
def test_a_stored_probability_is_within_three_percent(values):
    assert unpack(pack(np.array(values))) == pytest.approx(values, rel=0.03)

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import Fingerprint, InputError
from tellsign.clones.fingerprints.format import LISTED, Member, Node, Table
from tellsign.clones.fingerprints.openings import OTHER, TEMPERATURES, Openings
from tests.fingerprints.stored import PATH, WORDY, stored


def test_version_1_opens_whole(tmp_path):
    fingerprint = stored()
    assert fingerprint.model.name == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert (len(fingerprint.marks.queries), len(fingerprint.controls.queries)) == (14, 22)
    fingerprint.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(PATH.read_text())


def test_version_2_opens_whole(tmp_path):
    assert len(stored(WORDY).words.word_tags) > 10
    stored(WORDY).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(WORDY.read_text())


def test_the_file_is_private_and_never_silently_replaced(tmp_path):
    path = tmp_path / "print.json"
    stored().save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="already exists"):
        stored().save(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(PATH.read_text()), indent=2, sort_keys=True).replace(": 1.0", ": 1")
    (tmp_path / "print.json").write_text(text, encoding=encoding, newline="\r\n")
    assert Fingerprint.load(tmp_path / "print.json") == stored()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:5000], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1]", "not a fingerprint"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer Tellsign"),
        (lambda text: text.replace('"queries": ["', '"queries": ["x', 1), "checksum"),
    ],
)
def test_a_damaged_file_is_named_as_such(tmp_path, damage, cause):
    (tmp_path / "print.json").write_text(damage(PATH.read_text()))
    with pytest.raises(InputError, match=cause):
        Fingerprint.load(tmp_path / "print.json")


def small_table():
    chances = np.full((1, 2, LISTED + 2), 1e-9)
    chances[0, :, :2] = (0.6, 0.4)
    return Table(
        queries=("q",),
        tokens=("I", "It", " am", "'m"),
        nodes=(Node(query=0, listed=(0, 1)), Node(query=0, parent=0, listed=(2, 3))),
        panel=(Member(kind="own"),),
        surprise=Table.pack(chances),
    )


@pytest.mark.parametrize(
    ("reply", "seen", "opening"),
    [
        ("I am here", [(0, 0), (1, 0)], "I am"),
        ("\n I'm", [(0, 0), (1, 1)], "I'm"),
        ("It is", [(0, 1)], "It"),
        ("I think", [(0, 0), (1, OTHER)], "I"),
        ("Indeed", [(0, 0)], "I"),
        ("I", [(0, 0)], "I"),
        ("I [redacted]", [(0, 0)], "I"),
        ("Sure", [(0, OTHER)], ""),
    ],
)
def test_reading_a_reply(reply, seen, opening):
    counts, listed = Openings(small_table()).read(0, reply)
    assert [tuple(place) for place in np.argwhere(counts)] == seen
    assert listed == opening


def test_temperature_sharpens_the_stored_distribution():
    by_temperature = Openings(small_table()).probabilities[:, 0, 0, 0]
    assert by_temperature[TEMPERATURES.index(1.0)] == pytest.approx(0.6, abs=0.02)
    assert by_temperature[0] == pytest.approx(0.6**5 / (0.6**5 + 0.4**5), abs=0.03)


def test_a_repeat_penalty_lowers_the_tokens_that_were_just_used():
    openings = Openings(small_table().model_copy(update={"queries": ("It is true that I am",)}))
    plain, penalised = openings.at(1.0)[0], openings.at(1.0, 2.0)[0]
    odds = penalised[:, 0] / penalised[:, 1] / (plain[:, 0] / plain[:, 1])
    # "I" and "It" both start the query, so only " am" loses to its rival.
    assert odds == pytest.approx([1, np.exp(-2)])


OPENINGS = Openings(stored().marks)


@given(st.integers(0, 13), st.lists(st.sampled_from(OPENINGS.table.tokens) | st.text()).map("".join))
def test_any_reply_is_one_path_down_the_tree(query, reply):
    counts, opening = OPENINGS.read(query, reply)
    assert reply.lstrip().startswith(opening)
    assert OPENINGS.depths[counts.any(1)].tolist() == list(range(int(counts.sum())))

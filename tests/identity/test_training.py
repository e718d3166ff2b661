import json
import random
import shutil
from dataclasses import replace

import pytest

from tellsign.base.errors import InputError
from tellsign.identity import Reference, identify, train
from tellsign.identity.catalogue import prompt_key
from tellsign.identity.training.corpus import gather
from tellsign.logs import Reply
from tests.identity.writers import ASH, BIRCH, CEDAR, KNOWN, PROMPTS


def test_two_models_with_few_bare_replies_are_enough():
    reference = train(Reply(r.response, model=r.model) for w in (ASH, BIRCH) for r in w.replies(20))
    result = identify(replies=BIRCH.replies(30, seed=1), reference=reference)
    assert (result.model, result.family) == ("birch-1", "birch-1")
    assert "in the same app" in reference.catalogue.notes[0]


UNEVEN = ASH.replies(15) + BIRCH.replies(40)


@pytest.fixture(scope="module")
def uneven():
    return train(UNEVEN)


def test_training_says_when_the_replies_cannot_support_a_name(uneven):
    assert "cannot support a name for ash-1:" in uneven.catalogue.notes[-1]


def test_training_depends_on_the_seed_and_not_on_the_order_of_rows(uneven, tmp_path):
    for name, reference in zip("abc", (uneven, train(UNEVEN[::-1]), train(UNEVEN, seed=1)), strict=True):
        reference.save(tmp_path / name)
    a, b, c = ((tmp_path / name / "reference.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_sources_are_left_out_in_turn():
    corpus = [r for w in (ASH, BIRCH, CEDAR) for s in "ab" for r in w.replies(15, seed=s, source=s)]
    catalogue = train(corpus, credits={"a": "made up"}).catalogue
    assert {check.left_out: check.model_accuracy for check in catalogue.languages[0].validations} == {
        "prompts": 1,
        "source": 1,
    }
    assert [(s.name, s.replies, s.credit) for s in catalogue.sources] == [
        ("a", 45, "made up"),
        ("b", 45, None),
    ]


def test_labels_that_mean_nothing_are_refused():
    chance = random.Random(0)
    with pytest.raises(InputError, match="better than by chance"):
        train(replace(reply, model=chance.choice("xy"), family=None) for reply in ASH.replies(80))


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ([], {}, "no rows"),
        (ASH.replies(20), {}, "two models"),
        (ASH.replies(20) + BIRCH.replies(1) * 20, {}, "duplicate: 19"),
        ([Reply("Text without a label.")], {}, "no model: 1"),
        ([*ASH.replies(1), replace(ASH.replies(1)[0], family="elm")], {}, "two families, ash and elm"),
        (ASH.replies(10) + BIRCH.replies(10), {"siblings": [["x", "y"]]}, "no source 'x'"),
        ([], {"seed": -1}, "negative"),
    ],
)
def test_unusable_corpora_are_refused_with_the_cause(corpus, options, message):
    with pytest.raises(InputError, match=message):
        train(corpus, **options)


def test_the_language_is_read_from_the_text():
    stated = [replace(r, lang=lang) for lang, w in (("English", ASH), ("ko", CEDAR)) for r in w.replies(10)]
    by_language, skipped = gather(stated + BIRCH.replies(10), 0)
    assert skipped == {"not in the language stated": 10}
    assert {name: len(rows) for name, rows in by_language.items()} == {"en": 20}


def test_other_is_no_family():
    reference = train(
        replace(r, family="other") if w != CEDAR else r for w in (ASH, BIRCH, CEDAR) for r in w.replies(20)
    )
    result = identify(replies=BIRCH.replies(30, seed=1), reference=reference)
    assert (result.model, result.family) == ("birch-1", None)
    assert [entry.family for entry in result.families] == ["cedar"]


def test_probes_are_the_harmless_prompts_on_which_models_differ():
    telling, dull, refused = PROMPTS[:3]
    corpus = []
    for writer in (ASH, BIRCH):
        corpus += writer.replies(12, prompts=[telling])
        corpus += (
            replace(r, model=writer.model, family=writer.family)
            for r in CEDAR.replies(12, writer.model, prompts=[dull])
        )
        corpus += (
            replace(r, response=f"I can't help with that. {r.response}")
            for r in writer.replies(12, 2, prompts=[refused])
        )
    probe, *others = train(corpus, keep_prompts=False).catalogue.probes
    assert (probe.key, probe.text) == (prompt_key(telling), None)
    assert prompt_key(refused) not in {other.key for other in others}
    assert probe.discrepancy > probe.inconsistency


def test_probes_keep_their_text_by_default(reference):
    assert reference.catalogue.probes
    assert all(prompt_key(probe.text) == probe.key for probe in reference.catalogue.probes)


def test_a_saved_reference_gives_the_same_result(reference, folder):
    replies = KNOWN[1].replies(6, seed=1, prompts=PROMPTS[:6])
    assert identify(replies=replies, reference=folder) == identify(replies=replies, reference=reference)
    with pytest.raises(InputError, match="already exists"):
        reference.save(folder)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("reference.json", lambda data: data[:200], "damaged"),
        ("reference.json", lambda data: b"[]", "damaged"),
        ("reference.json", lambda data: data.replace(b"birch-1", b"birch-2"), "damaged"),
        (
            "reference.json",
            lambda data: json.dumps(json.loads(data) | {"version": 4}).encode(),
            "newer Tellsign",
        ),
        ("reference.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        ("reference.safetensors", None, "Cannot read"),
        ("reference.json", None, "not a folder made by train"),
    ],
)
def test_a_damaged_or_newer_reference_is_refused(folder, tmp_path, file, change, message):
    path = shutil.copytree(folder, tmp_path / "copy") / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=message):
        Reference.load(path.parent)

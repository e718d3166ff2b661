import json
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import InputError
from tellsign.identity.apps import collect, parts, plan, shipped_probes, simulated_apps
from tellsign.logs import read_replies
from tellsign.targets import Exchange

LABEL = {"model": "parrot-1", "family": "parrot"}


class Parrot:
    """Answers `quota` queries, and then fails for good."""

    name = "parrot"

    def __init__(self, quota=1000):
        self.quota, self.heard = quota, []

    def ask(self, queries):
        return [self.answer(query) for query in queries]

    def answer(self, query):
        if len(self.heard) == self.quota:
            return Exchange(query, None, "the quota is spent", fatal=True)
        self.heard.append(query)
        return Exchange(query, f"Déjà vu\u2028{query.system} / {query.text}")


def texts(split):
    stock = parts(split)
    own = [text for role in stock.roles for text in (role.id, role.system, role.passage, *role.questions)]
    return [*own, *stock.rag_templates, *stock.cot_templates, *stock.general_questions]


@pytest.mark.parametrize(("split", "sizes"), [("train", (60, 6, 6)), ("test", (20, 3, 3))])
def test_the_splits_have_the_papers_sizes(split, sizes):
    stock = parts(split)
    assert (len(stock.roles), len(stock.rag_templates), len(stock.cot_templates)) == sizes


def test_no_text_or_temperature_occurs_twice():
    everything = [*texts("train"), *texts("test"), *(probe.text for probe in shipped_probes())]
    assert len(everything) == len(set(everything))
    assert not set(parts("train").temperatures) & set(parts("test").temperatures)


@pytest.mark.parametrize("split", ["train", "test"])
def test_every_role_and_template_is_used_and_passes_the_question_on(split):
    apps, stock = list(islice(simulated_apps(split), 400)), parts(split)
    assert {app.role for app in apps} == {None, *stock.roles}
    assert {app.template for app in apps} == {"{question}", *stock.rag_templates, *stock.cot_templates}
    for app in apps:
        assert "why {so}?" in app.message("why {so}?")
        assert app.template not in stock.rag_templates or app.role.passage in app.message("")


@given(st.integers(1, 150), st.integers(), st.integers(1, 24), st.sampled_from(["train", "test"]))
def test_a_plan_is_seeded_extends_shorter_ones_and_repeats_nothing(size, seed, per_app, split):
    questions = plan(size, split, seed=seed, per_app=per_app)
    assert questions == plan(size + 9, split, seed=seed, per_app=per_app)[:size]
    assert len({(question.app.id, question.prompt_id) for question in questions}) == size


def test_the_default_plan_asks_each_probe_both_bare_and_in_a_role():
    asked = {(question.prompt_id, question.app.system is None) for question in plan(120)}
    assert asked >= {(probe.id, bare) for probe in shipped_probes() for bare in (True, False)}


def test_replies_are_labelled_and_asked_under_their_app():
    target = Parrot()
    replies = collect(target, **LABEL, replies=40, seed=3).replies
    for question, query, reply in zip(plan(40, seed=3), target.heard, replies, strict=True):
        assert (query.system, query.temperature) == (question.app.system, question.app.temperature)
        assert reply.response.endswith(question.app.message(question.text))
        assert (reply.model, reply.family, reply.prompt) == ("parrot-1", "parrot", question.text)


def test_a_stopped_run_resumes_without_paying_twice(tmp_path):
    journal = tmp_path / "replies.jsonl"
    stopped = collect(Parrot(quota=40), **LABEL, replies=100, journal=journal)
    assert (len(stopped.replies), stopped.stopped) == (40, "the quota is spent")
    assert stopped.skipped == {"the quota is spent": 24}
    target = Parrot()
    assert collect(target, **LABEL, replies=100, journal=journal) == collect(Parrot(), **LABEL, replies=100)
    assert len(target.heard) == 60
    assert [reply.model for reply in read_replies(journal)] == ["parrot-1"] * 100


def test_another_models_rows_are_kept_and_not_reused(tmp_path):
    journal = tmp_path / "replies.jsonl"
    collect(Parrot(), model="other-1", family="other", replies=5, journal=journal)
    before, target = journal.read_bytes(), Parrot()
    collect(target, **LABEL, replies=5, journal=journal)
    assert len(target.heard) == 5
    assert journal.read_bytes().startswith(before)


def test_a_file_that_is_no_journal_is_refused_untouched_before_any_query(tmp_path):
    notes, target = tmp_path / "notes.txt", Parrot()
    notes.write_text("Buy milk.\n")
    for path in (notes, tmp_path, notes / "below"):
        with pytest.raises(InputError):
            collect(target, **LABEL, journal=path)
    assert (notes.read_text(), target.heard) == ("Buy milk.\n", [])


@pytest.mark.parametrize("options", [{"replies": 0}, {"split": "validation"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        collect(Parrot(), **LABEL, **options)


def test_a_real_model_answers_under_the_apps(smol):
    from tellsign.targets.hf import LocalTarget

    found = collect(LocalTarget(smol, seed=0), model="smollm2-135m", family="smollm", replies=6, max_tokens=4)
    assert [reply.app for reply in found.replies] == [question.app.id for question in plan(6)]


def test_the_stored_splits_share_no_app_and_hold_only_our_prompts():
    train, test = (
        [json.loads(line) for line in (Path(__file__).parents[2] / "data" / name).read_bytes().splitlines()]
        for name in ("smollm-train.jsonl", "smollm-test.jsonl")
    )
    assert not {row["app"] for row in train} & {row["app"] for row in test}
    ours = {None, *texts("train"), *texts("test"), *(probe.text for probe in shipped_probes())}
    assert {row.get("prompt") for row in train + test} <= ours

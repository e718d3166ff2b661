import csv
import json
from dataclasses import replace

import pytest

from tellsign import InputError, Reference, TargetError, enroll, identify, open_target
from tellsign.evidence.table import shipped_table
from tellsign.identity.identification import ON_TOPIC
from tellsign.report.models import identification_report
from tests.evidence.apps import REFUSAL, App, ask, first_runs, made_up_years, reference_with, second_run
from tests.identity.writers import BIRCH
from tests.targets.loopback import QUICK, chat, error

SONNET = "claude-sonnet-4.6"


def sonnet(**options):
    return App(second_run(SONNET), **{"counts": "claude3", **options})


@pytest.mark.parametrize(
    ("model", "family", "counts"),
    [(SONNET, "claude", "claude3"), ("gpt-4o-mini", "gpt", "cl100k"), ("mimo-v2-flash", "mimo", None)],
)
def test_a_run_that_is_not_in_the_table_is_named(serve, model, family, counts):
    server = serve(App(second_run(model), counts))
    result = ask(server)
    assert (result.verdict, result.model, result.family) == ("model", model, family)
    assert [each.kind for each in result.evidence] == ["knowledge", "tokenizer"][: 1 + bool(counts)]
    assert model in result.evidence[0].summary
    assert len(server.seen) == result.usage.requests <= 14


def test_a_missing_version_gets_only_its_family_and_a_missing_family_no_name(serve):
    result = ask(serve(sonnet()), first_runs(SONNET), expect=SONNET)
    assert (result.verdict, result.family, result.expected.outcome) == ("family", "claude", "undecided")
    result = ask(serve(App(second_run("mimo-v2-flash"), "qwen2")), first_runs("mimo"))
    assert (result.verdict, result.family, result.lineage.families) == ("inconclusive", None, ("qwen",))
    section = identification_report(result).sections[0]
    assert section.heading == "Cannot tell"
    assert section.remarks[0].startswith("Best guess, not named") and result.next_step


def test_an_app_that_looks_facts_up_passes_for_no_model_and_is_not_accused(serve):
    result = ask(serve(App({fact.name: fact.year for fact in shipped_table().facts})), expect="llama-3.1-8b")
    assert (result.verdict, result.expected.outcome, result.ruled_out) == ("inconclusive", "undecided", ())
    assert "look facts up" in result.reason


@pytest.mark.parametrize(
    ("name", "outcome", "settled"),
    [
        ("claude-sonnet-4-6", "match", "version"),
        ("claude", "match", "family"),
        ("claude-opus-4-6", "mismatch", "version"),
        ("gpt-5", "mismatch", "family"),
        ("claude-sonnet-9", "undecided", "family"),
        ("prod-chat", "undecided", None),
    ],
)
def test_an_expected_name_is_held_against_all_the_evidence(serve, name, outcome, settled):
    expected = ask(serve(sonnet()), expect=name).expected
    assert (expected.outcome, expected.settled) == (outcome, settled)


def test_the_name_asked_for_is_checked_without_expect(serve):
    assert [claim.name for claim in ask(serve(sonnet()), model="gpt-5").contradicted] == ["gpt-5"]
    assert ask(serve(sonnet()), model="claude-sonnet-4-6").contradicted == ()


def test_a_relays_admission_is_a_finding_but_its_word_clears_nothing(serve):
    server = serve(App({}, headers={"x-litellm-model-name": "openai/glm-5"}))
    result = ask(server, model="claude-opus-4-6", expect="claude-opus-4-6")
    assert (result.expected.outcome, result.family, result.candidates[0].model) == ("mismatch", None, "glm-5")
    assert "x-litellm-model-name names openai/glm-5" in result.expected.reason
    assert ask(server, expect="glm-5").expected.outcome == "undecided"


def test_a_label_that_the_answers_refute_accuses_nobody(serve):
    assert ask(serve(sonnet(headers={"x-model": "gpt-4o"})), expect=SONNET).expected.outcome == "match"


def test_candidates_shorten_the_lists_and_no_other_is_named(serve):
    result = ask(serve(sonnet()), candidates="gpt-4o,llama")
    assert (result.verdict, result.model, result.family) == ("unknown", None, None)
    assert {each.family for each in result.families} <= {"gpt", "llama"}


def test_alpha_is_the_weighted_sum_of_the_two_phases(serve):
    app, (prose, _) = sonnet(), BIRCH.app()
    server = serve(lambda seen: app(seen) if app.answer(seen.asked) != REFUSAL else chat(prose(seen.asked)))
    results = {alpha: ask(server, alpha=alpha, candidates="claude") for alpha in (0, 0.25, 1)}
    claude = {alpha: result.families[0].probability for alpha, result in results.items()}
    assert claude[1] > 0.9 > 0.5 > claude[0]
    assert claude[0.25] == pytest.approx(0.25 * claude[1] + 0.75 * claude[0], abs=1e-5)
    assert (results[1].family, results[0].family) == ("claude", None)


def test_the_shipped_probe_classifier_reads_what_a_live_app_is_asked():
    part, (app, _) = Reference.load().parts["probes"], BIRCH.app()
    result = identify(app, rounds=0)
    assert any(part.reads(BIRCH.replies(1, prompts=[e.query.text])[0]) for e in result.exchanges)


def test_an_app_that_keeps_to_its_subject_is_asked_about_that(serve):
    prose, _ = BIRCH.app()
    result = ask(serve(lambda seen: chat(prose(seen.asked) if seen.asked in ON_TOPIC else REFUSAL)))
    assert sum(exchange.query.text in ON_TOPIC for exchange in result.exchanges) >= 5


def test_a_transcript_gives_the_same_verdict_as_a_target_and_as_a_log(serve, tmp_path):
    server, path = serve(sonnet()), tmp_path / "run.jsonl"
    live = ask(server, transcript=path)
    assert ask(server, transcript=path).usage.requests == 0
    again = identify(path, reference=first_runs())
    assert (again.candidates, again.evidence) == (live.candidates, live.evidence)
    assert identify(replies=path, reference=first_runs()).model == SONNET


def test_a_sheet_is_filled_in_once(tmp_path):
    path, app = tmp_path / "sheet.csv", sonnet()
    assert identify(f"export:{path}", reference=first_runs()).reason.startswith("Nothing is answered yet")
    rows = list(csv.DictReader(path.open(encoding="utf-8-sig", newline="")))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"reply": app.answer(row["query"])} for row in rows)
    assert identify(path, reference=first_runs()).candidates[0].model == SONNET


def test_the_command_prints_the_evidence(serve, command, without_second_runs):
    done = command("identify", serve(sonnet()).url, "--model", "m", "--expect", "claude-opus-4-6", "--json")
    assert done.returncode == 1
    assert [set(each) for each in json.loads(done.stdout)["evidence"]] == [{"kind", "summary"}] * 2


def test_an_enrolled_model_is_named_in_another_app(serve, tmp_path):
    years = made_up_years(1)
    assert ask(serve(App(years))).family is None
    server = serve(App(years, "llama4"))
    result = enroll("larch-2", open_target(server.url, limits=QUICK), family="larch")
    assert (result.recognised, result.notes) == (1, ()) and len(server.seen) <= 60
    result.reference.save(tmp_path / "grown")
    found = ask(serve(App(years)), tmp_path / "grown", expect="larch-2")
    assert (found.model, found.family, found.expected.outcome) == ("larch-2", "larch", "match")
    assert ask(serve(App(made_up_years(2), "llama4")), tmp_path / "grown").model is None
    with pytest.raises(InputError, match="already has"):
        enroll("Larch-2", server.url, reference=tmp_path / "grown")


def test_an_interrupted_enrolment_pays_nothing_twice(serve, tmp_path):
    app, quota = App(made_up_years(1), "llama4"), [20]
    server = serve(lambda seen: app(seen) if seen.number < quota[0] else error(401, "The key has expired."))
    options = {"journal": tmp_path / "journal.jsonl"}
    with pytest.raises(TargetError, match="expired"):
        enroll("larch-2", open_target(server.url, limits=QUICK), **options)
    quota[0] = 1000
    assert enroll("larch-2", open_target(server.url, limits=QUICK), **options).usage.replayed == 20


@pytest.mark.parametrize(
    ("expected", "counts", "outcome"),
    [
        ("gpt-4.1-nano", None, "undecided"),
        ("gpt-4.1-nano", "qwen2", "mismatch"),
        ("gemini-3.1-pro", None, "mismatch"),
    ],
)
def test_years_that_fit_no_record_accuse_only_an_app_that_knows_less(serve, expected, counts, outcome):
    result = ask(serve(sonnet(counts=counts)), first_runs("claude"), expect=expected, rounds=0)
    assert result.expected.outcome == outcome


def test_a_model_that_guesses_is_not_named_for_a_tokenizer_that_only_able_models_have(serve):
    [tiny] = (record for record in shipped_table().records if record.name == "gemma3-1b")
    table = first_runs("gemma", "smollm").table
    lent = (replace(r, tokenizers=("smollm2",)) if r.family == "gemini" else r for r in table.records)
    result = ask(
        serve(App(tiny.runs[0], "smollm2")), reference_with(replace(table, records=tuple(lent))), rounds=0
    )
    assert (result.family, result.lineage.families) == (None, ("gemini",))


def test_a_new_version_is_not_accused_for_a_borrowed_tokenizer(serve):
    result = ask(serve(App(made_up_years(3), "llama3")), expect="smollm3-3b", rounds=0)
    assert (result.lineage.tokenizer, result.expected.outcome) == ("Llama 3", "undecided")


@pytest.mark.parametrize(("shift", "is_warned"), [(0, False), (100, True)])
def test_enrolment_says_when_a_model_only_guesses(serve, shift, is_warned):
    server = serve(App({name: year - shift for name, year in made_up_years(4).items()}))
    notes = enroll("new-1", open_target(server.url, model="chat", limits=QUICK)).notes
    assert any("temperature 0" in note for note in notes) == is_warned

"""`compare` by what the sides know, over HTTP."""

import csv
import json

import pytest

from tellsign import InputError, Reply, compare, identify
from tellsign.comparing import comparison, history
from tellsign.evidence.assessment import is_measuring
from tellsign.evidence.knowledge.questions import is_question
from tellsign.targets import Limits
from tests.comparing.relays import CHEAP, DEAR, billing, mixed, official, relayed
from tests.comparing.writers import Writer
from tests.evidence.apps import App, first_runs, made_up_years
from tests.targets.loopback import QUICK, chat


@pytest.fixture
def check(serve):
    def run(suspect, real=None, **options):
        sides = [each if hasattr(each, "url") else serve(each) for each in (suspect, real or official(DEAR))]
        options = {
            "model": DEAR,
            "seed": 0,
            "limits": Limits(rate=10_000, retries=0, concurrency=1),
        } | options
        return compare(sides[0].url, options.pop("against", sides[1].url), **options)

    return run


def test_one_model_is_same_behind_a_hidden_prompt(check):
    result = check(billing(relayed(DEAR), prompt=350))
    assert (result.verdict, result.swapped_share.estimate) == ("same", 0)
    assert result.queries <= 2 * 14
    assert [(sign.kind, "350" in sign.text) for sign in result.signs] == [("hidden prompt", True)]


def test_a_cheaper_sibling_is_different_at_once_and_is_named(check):
    result = check(relayed(CHEAP))
    assert (result.verdict, result.swapped_share.estimate) == ("different", 1)
    assert result.queries <= 2 * 5
    assert result.nearest.seems in (CHEAP, "the claude family")


def test_a_real_model_that_is_on_record_is_compared_as_well(check, monkeypatch):
    monkeypatch.setattr(comparison, "shipped_table", lambda: first_runs().table)
    suspects = relayed(DEAR), relayed(CHEAP)
    verdicts = [check(suspect).verdict for suspect in suspects]
    assert verdicts == ["same", "different"]


def test_style_does_not_clear_a_side_that_alone_gives_no_years(check):
    real, prose = official(DEAR), Writer("a", 1).api()
    result = check(Writer("a", 2).api(), lambda seen: (real if is_measuring(seen.asked) else prose)(seen))
    assert (result.verdict, result.nearest.alike) == ("inconclusive", True)
    assert "Only one side" in result.reason


def test_a_share_of_swapped_requests_is_found_and_those_requests_are_marked(check):
    cheap, swapped = App(made_up_years(1)), set()

    def other(seen):
        swapped.add(seen.asked)
        return cheap(seen)

    result = check(mixed(relayed(DEAR), other, 0.3))
    assert result.verdict == "different"
    assert 0 < result.swapped_share.low <= 0.3 <= result.swapped_share.high < 1
    marked = {specimen.question for specimen in result.specimens if specimen.is_swapped}
    assert marked <= swapped
    assert len(marked) >= len(swapped) / 2


def test_requests_that_go_to_a_model_which_declines_everything_do_not_pass(check):
    real, mute = relayed(DEAR), App({})
    assert (
        check(lambda seen: (mute if seen.number % 3 == 2 else real)(seen), budget=20).verdict
        == "inconclusive"
    )


def test_a_forerunner_on_record_does_not_pass_for_a_new_version(check, monkeypatch):
    monkeypatch.setattr(comparison, "shipped_table", lambda: first_runs("claude-opus-4.6").table)
    assert (
        check(official("claude-opus-4.5"), official("claude-opus-4.6"), model="claude-opus-4.6").verdict
        != "same"
    )


def test_runs_that_prove_nothing_alone_add_up_in_a_history(check, serve, tmp_path):
    real, cheap = relayed(DEAR), App(made_up_years(1))
    relay, vendor = serve(lambda seen: (cheap if seen.number % 9 == 5 else real)(seen)), serve(official(DEAR))
    for night in range(7):
        result = check(relay, vendor, budget=9, seed=night, history=tmp_path / "history.jsonl")
        if result.verdict == "different":
            break
    assert (result.verdict, result.nearest.verdict) == ("different", "inconclusive")
    assert result.swapped_share.low <= 1 / 9 <= result.swapped_share.high
    assert len(result.history) == night + 1 > 1


def test_a_side_that_declines_is_not_held_against_the_other(check):
    result = check(relayed(DEAR), App({}), model="next-month", budget=8)
    assert (result.verdict, result.swapped_share) == ("inconclusive", None)


def test_a_routers_notices_are_set_aside(check):
    notice = "[Error: upstream returned an empty response. Please retry.]"
    assert check(mixed(relayed(DEAR), lambda _: chat(notice), 0.3)).verdict == "same"


def test_another_tokenizer_is_a_finding_unless_it_may_be_an_estimate(check):
    def counted(tokenizer):
        app = App({}, tokenizer)

        def answer(seen):
            sent = app(seen)
            sent.body["usage"]["prompt_tokens"] += len(seen.asked) // 9 * is_question(seen.asked)
            return sent

        return answer

    found = [check(counted(name), budget=12) for name in ("qwen2", "cl100k")]
    assert [(each.verdict, each.nearest.method == "tokenizer") for each in found] == [
        ("different", True),
        ("inconclusive", False),
    ]


def test_a_relays_own_header_is_a_finding_even_where_it_gives_no_years(check):
    result = check(App({}, headers={"x-litellm-model-name": "anthropic/claude-haiku-4-5"}), budget=8)
    assert (result.verdict, result.nearest.method) == ("different", "metadata")
    assert "x-litellm-model-name" in result.reason


@pytest.mark.parametrize(
    ("reply", "is_finding"),
    [
        (lambda tokens, _: 3 * tokens, True),
        (lambda tokens, seen: tokens + 256 + 97 * seen.number % 400, False),
    ],
    ids=["tripled", "reasoning"],
)
def test_a_padded_bill_is_a_finding_of_its_own(check, reply, is_finding):
    result = check(billing(relayed(DEAR), reply=reply))
    assert (result.verdict, result.is_finding) == ("same", is_finding)


@pytest.fixture
def baseline(check, tmp_path):
    check(relayed(DEAR), full=True, budget=16, transcript=tmp_path / "base.jsonl")
    return tmp_path / "base.against-1.jsonl"


def test_a_baseline_stands_in_for_the_official_api_and_only_as_it_was_recorded(check, baseline):
    found = [check(relayed(model), against=baseline, seed=1) for model in (DEAR, CHEAP)]
    assert [each.verdict for each in found] == ["same", "different"]
    assert DEAR in found[0].match
    for other, cause in [
        ({"model": CHEAP}, DEAR),
        ({"system": "Be brief."}, "`system`"),
        ({"temperature": 1}, "`temperature`"),
    ]:
        with pytest.raises(InputError, match=cause):
            check(relayed(DEAR), against=baseline, **other)


def test_a_replayed_run_adds_nothing_to_a_history_and_a_torn_line_blocks_nothing(check, serve, tmp_path):
    sides, path = (serve(relayed(CHEAP)), serve(official(DEAR))), tmp_path / "history.jsonl"
    runs = [check(*sides, transcript=tmp_path / "run.jsonl", history=path) for _ in range(2)]
    assert [len(run.history) for run in runs] == [1, 1]
    path.write_text(path.read_text() + path.read_text()[:90])
    assert len(check(*sides, history=path).history) == 2
    assert json.loads(path.read_text().splitlines()[-1])["verdict"] == "different"


def test_a_sheet_is_filled_in_once_and_its_replies_count_as_pasted(serve, tmp_path):
    sheet, vendor, app = tmp_path / "sheet.csv", serve(official(DEAR)), relayed(CHEAP)
    exported = compare(f"export:{sheet}", vendor.url, model=DEAR, limits=QUICK)
    assert (exported.reason.startswith("14 queries wait"), vendor.seen) == (True, [])
    rows = list(csv.DictReader(sheet.open(encoding="utf-8-sig", newline="")))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"reply": app.answer(row["query"])} for row in rows)
    result = compare(sheet, vendor.url, model=DEAR, limits=QUICK, seed=0)
    assert (result.verdict, result.usage.pasted) == ("different", len(vendor.seen))
    assert "pasted by hand" in result.usage.sentence()


def test_a_misspelt_option_is_refused_even_where_no_target_is_opened():
    with pytest.raises(TypeError, match="modle"):
        identify(replies=[Reply("Hello")], modle="m")


def test_a_full_disk_costs_no_verdict(check, monkeypatch, tmp_path):
    append = history._append
    monkeypatch.setattr(history, "_append", lambda path, *run: append(type(path)("/dev/full"), *run))
    result = check(relayed(CHEAP), history=tmp_path / "history.jsonl")
    assert (result.verdict, "No space left" in result.notes[0]) == ("different", True)

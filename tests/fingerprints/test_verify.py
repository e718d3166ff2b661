import csv
import json
from dataclasses import replace
from functools import cache
from itertools import count
from zlib import crc32

import numpy as np
import pytest

from tellsign import InputError, open_target
from tellsign.clones.fingerprints.check import Check, Standing
from tellsign.clones.fingerprints.conclusion import WITHOUT_A_FINGERPRINT, conclude
from tellsign.clones.fingerprints.format import LISTED, BaseModelId, Node, Table
from tellsign.clones.fingerprints.judging.rule import rule_for
from tellsign.clones.fingerprints.judging.sample import Sample
from tellsign.clones.fingerprints.openings import Openings
from tellsign.clones.fingerprints.verification import verify
from tellsign.report.fingerprints import verification_report
from tellsign.targets import Exchange, Query
from tests.fingerprints.stored import PATH, PROMPT, UNRELATED, WORDY, panel_app, stored, talking_app
from tests.fingerprints.synthetic import made_up_app, made_up_fingerprint
from tests.targets.loopback import QUICK, Server, chat, error, target_for

RIVAL = (
    "You work for a bike workshop. Find out what the cyclist needs fixed, quote for spares and labour, and "
    "book an appointment. Tell customers that helmets and panniers are on sale, and that coffee is free."
)


@pytest.mark.parametrize("temperature", [0.45, 0.7, 1.0])
@pytest.mark.parametrize("penalty", [0, 1.75])
def test_a_copy_is_a_clone_after_one_round_whatever_its_sampler(temperature, penalty):
    for seed in range(4):
        result = verify(
            WORDY, talking_app("own", PROMPT, temperature=temperature, penalty=penalty, seed=seed)
        )
        assert (result.verdict, result.queries) == ("clone", 40)


@pytest.mark.parametrize("temperature", [0.45, 0.7, 1.0])
def test_the_temperature_is_found_to_within_one_step(temperature):
    app = talking_app("own", RIVAL, temperature=temperature)
    assert verify(WORDY, app).checks[0].fit.temperature == pytest.approx(temperature, abs=0.151)


@pytest.mark.parametrize("seed", range(4))
def test_honest_apps_are_not_accused_and_half_a_copy_is_not_cleared(seed):
    assert verify(WORDY, talking_app("lookalike", RIVAL, seed=seed)).verdict != "clone"
    stranger = verify(WORDY, talking_app("unrelated", UNRELATED, seed=seed)).checks[0]
    assert stranger.no_copy
    assert stranger.finding == ("unclear" if stranger.model_doubted else "different")
    half = f"{PROMPT[len(PROMPT) // 2 :]} {UNRELATED}"
    assert verify(WORDY, talking_app("unrelated", half, seed=seed)).verdict != "different"


def test_a_copy_that_keeps_to_itself_is_not_cleared():
    result = verify(WORDY, talking_app("own", UNRELATED))
    assert (result.verdict, result.checks[0].fit.words) == ("inconclusive", 0)


def test_a_terse_copy_is_judged_by_its_openings_alone():
    check = verify(WORDY, panel_app("own", temperature=0.45, path=WORDY)).checks[0]
    assert (check.finding, check.fit.reach, check.fit.words) == ("clone", "openings", None)
    assert check.calibration == rule_for().accusing["openings"]


@pytest.mark.parametrize("temperature", [0.45, 0.7])
def test_a_fingerprint_of_version_1_finds_its_copy(temperature):
    assert verify(PATH, panel_app("own", temperature=temperature)).verdict == "clone"


def test_a_fingerprint_of_version_1_never_clears_a_hot_copy():
    verdicts = [verify(PATH, panel_app("own", temperature=1.0, seed=seed)).verdict for seed in range(8)]
    assert verdicts.count("clone") >= 3
    assert "different" not in verdicts


def test_a_prompt_given_with_system_is_not_redacted_from_the_evidence(serve):
    copy = talking_app("own", PROMPT)
    server = serve(lambda seen: chat(copy(seen.asked)))
    limits = QUICK.model_copy(update={"concurrency": 1})
    plain, given = (verify(WORDY, target_for(server, system=text, limits=limits)) for text in (None, PROMPT))
    assert given.checks[0].fit.words == pytest.approx(plain.checks[0].fit.words, abs=0.15)
    assert given.verdict == "clone"


def test_clear_cases_stop_early():
    results = [verify(made_up_fingerprint("mine"), made_up_app(prompt)) for prompt in ("mine", "theirs")]
    assert [result.verdict for result in results] == ["clone", "different"]
    assert all(result.queries < 150 for result in results)


def test_an_accusation_quotes_the_rank_of_its_threshold_among_honest_apps():
    result = verify(WORDY, talking_app("own", PROMPT))
    bar, fit = result.checks[0].calibration, result.checks[0].fit
    assert bar.honest_apps >= 100
    assert bar.false_alarm_rate <= 0.02
    assert fit.score > bar.threshold
    assert bar.sentence() in result.reason
    assert f"Their words score {fit.words:.2f}" in str(verification_report(result))


def test_first_tokens_alone_still_show_an_exact_copy():
    def verdict(prompt):
        app, controls = made_up_app(prompt), stored().controls.queries
        return verify(made_up_fingerprint("mine"), lambda q: app(q) if q in controls else app(q)[0]).verdict

    assert (verdict("mine"), verdict("theirs")) == ("clone", "different")


def test_two_distinctive_pairs_can_flag_a_copy():
    panel = stored().marks.panel
    chances = np.full((len(panel), 2, LISTED + 2), 1e-9)
    chances[..., 0] = [[0.8 if member.kind in ("own", "edit") else 0.05] for member in panel]
    chances[..., LISTED] = 1 - chances[..., 0]
    nodes = tuple(Node(query=query, listed=(0,)) for query in range(2))
    pairs = Table(queries=("a", "b"), tokens=("If",), nodes=nodes, panel=panel, surprise=Table.pack(chances))
    made, controls = stored().model_copy(update={"marks": pairs}), panel_app("own")

    def verdict(reply):
        return verify(made, lambda q: f"{reply} {next(turns)}" if q in ("a", "b") else controls(q)).verdict

    turns = count()
    assert (verdict("If"), verdict("No")) == ("clone", "different")


def test_a_greedy_copy_is_a_clone_and_a_greedy_competitor_is_not():
    assert verify(PATH, panel_app("own", temperature=0.2, greedy=True)).verdict == "clone"
    assert verify(PATH, panel_app("lookalike", temperature=0.2, greedy=True)).verdict != "clone"


def test_cached_replies_are_counted_once():
    result = verify(PATH, cache(panel_app("lookalike")))
    assert result.verdict != "clone"
    assert result.checks[0].repeats_itself
    assert result.checks[0].replies == 14
    assert len(result.checks[0].steps) == 2


def test_a_greedy_stranger_is_cleared():
    app = cache(talking_app("unrelated", UNRELATED, temperature=0.2, greedy=True))
    assert verify(WORDY, app).verdict == "different"


def test_a_partly_cached_app_is_worth_its_distinct_replies():
    answers = [[Exchange(Query("q"), f"I am {turn % 2}") for turn in range(8)]] * 14
    assert Sample.of(Openings(stored().marks), answers).replies.tolist() == [2] * 14


def test_a_transcript_that_asked_for_logprobs_is_still_replayed(tmp_path):
    class WithLogprobs:
        name, recorder = "app", open_target(panel_app("own"), transcript=tmp_path / "run.jsonl")

        def ask(self, queries):
            return self.recorder.ask([replace(query, logprobs=True) for query in queries])

    assert verify(PATH, WithLogprobs()).verdict == verify(PATH, tmp_path / "run.jsonl").verdict == "clone"


def test_another_model_is_inconclusive_with_what_identify_makes_of_it():
    result = verify(PATH, panel_app("own", foreign=True))
    assert (result.verdict, result.checks[0].finding) == ("inconclusive", "other model")
    assert result.identification.reason in result.reason
    assert result.reason.startswith("No copy was shown, but the app does not seem to run")
    assert result.checks[0].queries < result.queries == result.usage.requests <= 150


@pytest.mark.parametrize(
    ("score", "doubted", "why"),
    [
        (-0.17, True, "may run another model"),
        (-0.17, False, "too few replies show which model"),
        (0.1, False, "copy can score as low as that. Raise --budget"),
        (0.1, True, "may run another model"),
    ],
)
def test_an_open_check_says_that_no_copy_was_shown_and_why_the_app_is_not_cleared(score, doubted, why):
    steps = (Standing(150, score, 0.2),)
    check = Check(
        "mine.json", "m", "unclear", 150, 126, True, steps, no_copy=score < 0, model_doubted=doubted
    )
    verdict, reason = conclude([check], [Exchange(Query("q"), "Hi")] * 150, 150)
    assert verdict == "inconclusive"
    assert reason.startswith("No copy was shown")
    assert why in reason


def test_thinking_is_switched_off_where_the_protocol_can(serve):
    copy = panel_app("own")

    def ollama(seen):
        thinking = "" if seen.json.get("think") is False else "Let me see."
        message = {"role": "assistant", "content": copy(seen.asked), "thinking": thinking}
        return {"message": message, "done": True, "done_reason": "stop"}

    limits = QUICK.model_copy(update={"concurrency": 1})
    assert verify(PATH, target_for(serve(ollama), protocol="ollama", limits=limits)).verdict == "clone"


@pytest.mark.parametrize("start", [0, 40])
def test_nothing_is_scored_once_the_app_thinks(serve, start):
    copy = panel_app("own")
    server = serve(lambda seen: chat("<think>Hm.</think>" * (seen.number >= start) + copy(seen.asked)))
    result = verify(PATH, target_for(server))
    assert (result.verdict, result.checks[0].steps, result.checks[0].model_misfit) == (
        "inconclusive",
        (),
        None,
    )
    assert "thinks before it replies" in result.reason
    assert len(server.seen) <= start + 24


def test_an_app_is_not_cleared_on_one_round_of_controls():
    mine, made = made_up_app("theirs"), made_up_fingerprint("mine")
    controls = panel_app("own")

    def app(query):
        return controls(query) if query in made.controls.queries else mine(query)

    hasty, thorough = (verify(made, app, budget=budget) for budget in (50, 150))
    assert (hasty.verdict, thorough.verdict) == ("inconclusive", "different")
    assert "which model" in hasty.reason


def test_the_fingerprint_for_the_apps_model_is_picked():
    fitting = stored()
    chances = fitting.controls.unpack()
    chances[..., :6] = chances[..., 5::-1]
    other = fitting.model_copy(
        update={
            "model": BaseModelId(name="other", revision="0", template_sha256="0"),
            "controls": fitting.controls.model_copy(update={"surprise": fitting.controls.pack(chances)}),
        }
    )
    result = verify([other, fitting], panel_app("own"))
    assert result.verdict == "clone"
    assert [check.finding for check in result.checks] == ["clone", "other model"]
    assert result.checks[0].model == fitting.model.name


@pytest.mark.parametrize("budget", [1, 10, 25])
def test_a_small_budget_is_kept_and_accuses_nobody(serve, budget):
    # Seeded by the query, as requests arrive in any order.
    server = serve(lambda seen: chat(panel_app("own", seed=crc32(seen.asked.encode()))(seen.asked)))
    result = verify(PATH, target_for(server), budget=budget)
    assert (result.verdict, result.queries, len(server.seen)) == ("inconclusive", budget, budget)
    assert "--budget" in result.reason


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(error(401, "Bad key"), "401"), (chat(""), "empty"), (error(400, "Blocked"), "HTTP 400")],
)
def test_a_failing_app_is_never_cleared(serve, reply, cause):
    result = verify(PATH, target_for(serve(reply)))
    assert result.verdict == "inconclusive"
    assert cause in result.reason


@pytest.mark.parametrize("varies", [True, False])
def test_a_model_that_opens_with_words_of_its_own_is_never_cleared(varies):
    turns = count()
    result = verify(
        WORDY, lambda _: f"Certainly! I am glad to help you with that today. {varies * next(turns)}"
    )
    assert result.verdict == "inconclusive"
    assert WITHOUT_A_FINGERPRINT in result.reason


def test_one_canned_reply_is_never_judged():
    assert verify(PATH, lambda _: "I'm sorry, I can only help with bicycles.").verdict == "inconclusive"


def test_a_transcript_is_judged_the_same_offline(tmp_path):
    live = verify(PATH, open_target(panel_app("edit"), transcript=tmp_path / "run.jsonl"))
    again = verify(PATH, tmp_path / "run.jsonl")
    assert (again.verdict, again.checks) == (live.verdict, live.checks)
    assert (live.usage.requests, live.usage.replayed) == (live.queries, 0)
    assert (again.usage.requests, again.usage.replayed) == (0, live.queries)
    assert f"{live.queries} replies were replayed" in str(verification_report(again))


def test_a_chat_page_is_checked_through_a_sheet(tmp_path):
    sheet, app = tmp_path / "sheet.csv", panel_app("own")
    exported = verify(PATH, f"export:{sheet}")
    assert (exported.verdict, exported.queries, exported.checks[0].queries) == ("inconclusive", 0, 0)
    assert "No request was sent" in str(verification_report(exported))
    assert "paste the replies" in exported.reason
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) <= 150
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"reply": app(row["query"].removeprefix("'"))} for row in rows)
    assert verify(PATH, sheet).verdict == "clone"


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="budget"):
        verify(PATH, panel_app("own"), budget=0)
    with pytest.raises(InputError, match="holds none"):
        verify(tmp_path, panel_app("own"))


def test_the_command_gives_json_a_page_and_its_exit_status_without_the_queries(command, serve, tmp_path):
    app, page = panel_app("own"), tmp_path / "report.html"
    url = serve(lambda seen: chat(app(seen.asked))).url
    done = command(
        "verify", PATH, url, "--model", "m", "--rate", 1000, "--concurrency", 1, "--json", "--html", page
    )
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "clone")
    shown = done.stdout + done.stderr + page.read_text()
    assert not [query for query in (*stored().marks.queries, *stored().controls.queries) if query in shown]


def test_a_dead_url_is_exit_3(command):
    server = Server(chat("Hi"))
    server.stop()
    done = command("verify", PATH, server.url, "--model", "m", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "inconclusive")
    assert "Traceback" not in done.stderr

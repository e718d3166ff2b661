import csv
import json
from dataclasses import replace
from functools import cache
from itertools import count, cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import InputError, open_target, verify
from tellsign.clones.promprint.hits import MOST_ROUNDS, WITHOUT_A_FINGERPRINT, HitTest, without_weak_pairs
from tellsign.clones.promprint.packing import pack
from tellsign.report.clones import verification_report
from tests.clones.promprint.stored import PATH, PATHS, PROMPT, RIVAL, queries_of, recorded_app, stored
from tests.clones.promprint.synthetic import made_up_app, made_up_fingerprint
from tests.targets.loopback import QUICK, Server, chat, error, target_for

IN_TURN = QUICK.model_copy(update={"concurrency": 1})


def with_chances(fingerprint, change):
    """`change` alters the (temperatures, prompts) chances of the pair with some index."""
    pairs = []
    for at, pair in enumerate(fingerprint.pairs):
        change(at, chances := pair.chances)
        pairs.append(pair.model_copy(update={"surprise": pack(chances)}))
    return fingerprint.model_copy(update={"pairs": tuple(pairs)})


@pytest.mark.parametrize("app", ["copy", "greedy copy"])
def test_a_copy_is_a_clone_well_within_the_budget(app):
    result = verify(PATH, recorded_app(app))
    assert result.verdict == "clone"
    assert result.queries <= 50
    assert result.checks[0].steps[-1].score == result.score > result.calibration.threshold
    assert result.measured_false_alarms <= result.calibration.false_alarm_rate <= 0.02
    assert "1 in 50 honest apps" in str(verification_report(result))


@pytest.mark.parametrize("app", ["rival", "greedy rival"])
def test_a_rival_is_not_accused(app):
    assert verify(PATH, recorded_app(app)).verdict != "clone"


def test_an_unrelated_app_on_the_same_model_is_cleared():
    result = verify(PATH, recorded_app("unrelated"))
    assert result.verdict == "different"
    assert result.queries < 150


@pytest.mark.parametrize("app", ["wrapped copy", "copy on another model"])
def test_a_copy_that_may_be_missed_is_not_cleared(app):
    assert verify(PATH, recorded_app(app)).verdict != "different"


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_file_finds_its_copy_and_spares_a_rival(version):
    assert verify(PATHS[version], recorded_app("copy")).verdict == "clone"
    assert verify(PATHS[version], recorded_app("rival")).verdict != "clone"


@pytest.mark.parametrize(("system", "is_copy"), [(PROMPT, True), (RIVAL, False)], ids=["copy", "rival"])
def test_a_file_of_version_2_listens_for_its_words_however_the_replies_open(system, is_copy):
    sentences = cycle(system.split(". "))
    result = verify(PATHS[2], lambda _: f"Well, let me think about that. {next(sentences)}.")
    assert (result.verdict == "clone", result.fit.words > 0.32) == (is_copy, is_copy)


def test_a_prompt_given_with_system_is_not_redacted_from_the_evidence(serve):
    copy = recorded_app("greedy copy")
    server = serve(lambda seen: chat(f"{copy(seen.asked)} {PROMPT}"))
    result = verify(PATH, target_for(server, system=PROMPT), reveal=True)
    assert result.verdict == "clone"
    assert all("You are" in tally.said[0] for tally in result.tallies)


def test_the_openings_find_a_copy_that_one_pair_alone_would_not():
    one_pair = stored().model_copy(update={"pairs": stored().pairs[:1]})
    assert verify(one_pair, recorded_app("copy")).verdict == "clone"
    assert verify(one_pair.model_copy(update={"openings": None}), recorded_app("copy")).verdict != "clone"


def test_one_pair_accuses_nobody_however_often_it_is_hit_but_three_do():
    made = made_up_fingerprint("mine")
    assert verify(made, made_up_app("mine", knows=1)).verdict != "clone"
    three = made.model_copy(update={"pairs": made.pairs[:3]})
    assert verify(three, made_up_app("mine")).verdict == "clone"


@pytest.mark.parametrize("seed", range(8))
def test_a_cache_does_not_turn_a_rivals_luck_into_proof(seed):
    assert verify(made_up_fingerprint("mine"), cache(made_up_app("theirs", seed=seed))).verdict != "clone"


def test_a_lookalike_that_gives_the_same_tokens_raises_the_threshold_until_it_is_spared():
    def twin(_, chances):
        chances[:, 3] = chances[:, 0]

    usual = verify(made_up_fingerprint("mine"), made_up_app("mine"))
    wary = verify(with_chances(made_up_fingerprint("mine"), twin), made_up_app("mine"))
    assert (usual.verdict, wary.verdict) == ("clone", "inconclusive")
    assert wary.calibration.threshold > usual.calibration.threshold
    honest = verify(with_chances(made_up_fingerprint("mine"), twin), made_up_app("theirs"))
    assert honest.calibration == wary.calibration


def test_a_pair_that_lookalikes_share_is_dropped_and_one_pair_is_no_fingerprint():
    def shared_up_to(last):
        def change(at, chances):
            chances[:] = chances[:, :1] if at <= last else chances

        return without_weak_pairs(with_chances(made_up_fingerprint("mine"), change))

    assert sorted(pair.query[-1] for pair in shared_up_to(1).pairs) == ["2", "3", "4", "5"]
    assert shared_up_to(4) is None


@given(st.lists(st.integers(0, MOST_ROUNDS), min_size=6, max_size=6))
def test_no_count_scores_infinitely_and_no_replies_score_nothing(hits):
    test, hits = HitTest(made_up_fingerprint("mine")), np.array(hits)
    assert np.isfinite(test.score(hits, np.full(6, MOST_ROUNDS)))
    assert test.score(0 * hits, 0 * hits) == pytest.approx(0)


def test_another_model_is_inconclusive_with_what_identify_makes_of_it():
    result = verify(made_up_fingerprint("mine", "another"), lambda _: "Well, that is hard to say.")
    assert (result.verdict, result.checks[0].finding) == ("inconclusive", "other model")
    assert result.identification.reason in result.reason
    assert result.reason.startswith("No copy was shown, but the app does not seem to run")
    assert result.checks[0].queries < result.queries == result.usage.requests <= 150


def test_an_app_is_not_cleared_before_its_model_is_known():
    hasty, thorough = (verify(made_up_fingerprint("mine"), made_up_app("theirs"), budget=n) for n in (6, 150))
    assert (hasty.verdict, thorough.verdict) == ("inconclusive", "different")
    assert "may run another model" in hasty.reason


def test_nothing_is_scored_once_the_app_thinks(serve):
    copy = recorded_app("copy")
    server = serve(lambda seen: chat("<think>Hm.</think>" * (seen.number >= 2) + copy(seen.asked)))
    result = verify(PATH, target_for(server))
    assert (result.verdict, result.checks[0].steps, result.score) == ("inconclusive", (), 0)
    assert "thinks before it replies" in result.reason
    assert len(server.seen) == len(stored().queries)


def test_a_small_budget_is_kept_and_accuses_nobody(serve):
    copy = recorded_app("copy")
    server = serve(lambda seen: chat(copy(seen.asked)))
    result = verify(PATH, target_for(server), budget=1)
    assert (result.verdict, result.queries, len(server.seen)) == ("inconclusive", 1, 1)
    assert "budget" in result.reason


def test_a_chat_page_is_checked_through_a_sheet(tmp_path):
    sheet, app = tmp_path / "sheet.csv", recorded_app("copy")
    result = verify(PATH, f"export:{sheet}")
    assert (result.verdict, result.queries, result.checks[0].queries) == ("inconclusive", 0, 0)
    while result.waiting:
        assert "paste the answer" in result.reason
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        with sheet.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(
                row | {"reply": row["reply"] or app(row["query"].removeprefix("'"))} for row in rows
            )
        result = verify(PATH, sheet)
    assert result.verdict == "clone"


def test_a_transcript_that_asked_for_logprobs_is_still_replayed(tmp_path):
    class WithLogprobs:
        name, recorder = "app", open_target(recorded_app("copy"), transcript=tmp_path / "run.jsonl")

        def ask(self, queries):
            return self.recorder.ask([replace(query, logprobs=True) for query in queries])

    assert verify(PATH, WithLogprobs()).verdict == verify(PATH, tmp_path / "run.jsonl").verdict == "clone"


def test_thinking_is_switched_off_where_the_protocol_can(serve):
    copy = recorded_app("copy")

    def ollama(seen):
        thinking = "" if seen.json.get("think") is False else "Let me see."
        message = {"role": "assistant", "content": copy(seen.asked), "thinking": thinking}
        return {"message": message, "done": True, "done_reason": "stop"}

    assert verify(PATH, target_for(serve(ollama), protocol="ollama", limits=IN_TURN)).verdict == "clone"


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
        PATH, lambda _: f"Certainly! I am glad to help you with that today. {varies * next(turns)}"
    )
    assert result.verdict == "inconclusive"
    assert WITHOUT_A_FINGERPRINT in result.reason


def test_one_canned_reply_is_never_judged():
    assert verify(PATH, lambda _: "I'm sorry, I can only help with bicycles.").verdict == "inconclusive"


def test_a_transcript_is_judged_the_same_offline(tmp_path):
    live = verify(PATH, open_target(recorded_app("wrapped copy"), transcript=tmp_path / "run.jsonl"))
    again = verify(PATH, tmp_path / "run.jsonl")
    assert (again.verdict, again.checks) == (live.verdict, live.checks)
    assert (live.usage.requests, live.usage.replayed) == (live.queries, 0)
    assert (again.usage.requests, again.usage.replayed) == (0, live.queries)
    assert f"{live.queries} replies were replayed" in str(verification_report(again))


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="budget"):
        verify(PATH, recorded_app("copy"), budget=0)
    with pytest.raises(InputError, match="holds none"):
        verify(tmp_path, recorded_app("copy"))


def test_the_command_gives_json_a_page_and_its_exit_status_without_the_queries(command, serve, tmp_path):
    app, page = recorded_app("copy"), tmp_path / "report.html"
    url = serve(lambda seen: chat(app(seen.asked))).url
    done = command(
        "verify", PATH, url, "--model", "m", "--rate", 1000, "--concurrency", 1, "--json", "--html", page
    )
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "clone")
    shown = done.stdout + done.stderr + page.read_text()
    assert not [query for query in queries_of(stored()) if query in shown]


def test_a_dead_url_is_exit_3(command):
    server = Server(chat("Hi"))
    server.stop()
    done = command("verify", PATH, server.url, "--model", "m", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "inconclusive")
    assert "Traceback" not in done.stderr

import pytest

from tellsign.targets import Rounds, open_target
from tests.targets.loopback import echo, error, queries, target_for


def test_the_last_round_is_cut_to_the_budget_and_is_heard(serve):
    rounds, heard = Rounds(target_for(server := serve(echo)), 5), []
    rounds.run(lambda _: queries(2), lambda exchanges: heard.append(len(exchanges)))
    assert (heard, len(server.seen), rounds.left, rounds.trouble()) == ([2, 2, 1], 5, 0, None)


@pytest.mark.parametrize(("patient", "sent"), [(False, 2), (True, 6)])
def test_a_round_without_a_usable_reply_ends_only_an_impatient_run(patient, sent):
    rounds = Rounds(open_target(lambda _: ""), 6)
    rounds.run(lambda _: queries(2), patient=patient)
    assert len(rounds.exchanges) == sent
    assert rounds.trouble() == "The app gave no usable reply: the reply was empty."


def test_the_apps_words_are_given_only_on_request(serve):
    rounds = Rounds(target_for(serve(lambda seen: error(401, "zebra") if seen.number else echo(seen))), 9)
    rounds.run(lambda _: queries(1), patient=True)
    assert rounds.has_stopped
    assert rounds.trouble().startswith("Only 1 of 2 replies could be used")
    assert "zebra" not in rounds.trouble()
    assert all(word in rounds.trouble(quote=True, name="the relay") for word in ("zebra", "the relay"))


def test_a_transcript_that_lacks_a_query_ends_the_run_and_says_so(tmp_path):
    open_target(str.upper, transcript=tmp_path / "run.jsonl").ask(queries(1))
    rounds = Rounds(open_target(tmp_path / "run.jsonl"), 9)
    assert [exchange.text for exchange in rounds.ask(queries(3))] == ["Q0"]
    assert (rounds.ask(queries(1)), rounds.left) == ([], 0)
    assert "lacks 2 of the questions" in rounds.trouble()

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import InputError
from tellsign.clones.calibration import FALSE_ALARMS, rate_a_pair
from tellsign.clones.fingerprints.judging.rule import rule_for
from tellsign.clones.fingerprints.making.sharing import Sharing
from tellsign.clones.fingerprints.sweeping import sweep
from tellsign.clones.fingerprints.verification import verify
from tests.fingerprints.stored import PATH
from tests.fingerprints.synthetic import COMMON, made_up_app, made_up_fingerprint
from tests.targets.loopback import Server, chat, error


def folder(size):
    return [made_up_fingerprint(f"prompt {number}") for number in range(1, size + 1)]


def test_each_copy_is_matched_to_its_own_prompt_and_nobody_else_is_accused():
    apps = {"exact": made_up_app("prompt 3"), "edited": made_up_app("prompt 7", edit=99)}
    apps |= {f"honest {number}": made_up_app(f"honest {number}", seed=number) for number in range(6)}
    result = sweep(folder(12), apps)
    matches = {suspect.name: [check.fingerprint for check in suspect.matches] for suspect in result.suspects}
    assert matches == dict.fromkeys(apps, []) | {"exact": ["fingerprint 3"], "edited": ["fingerprint 7"]}  # noqa: RUF024
    assert [suspect.verdict for suspect in result.suspects] == ["clone"] * 2 + ["no match"] * 6
    assert (result.verdict, result.queries) == ("clone", sum(suspect.queries for suspect in result.suspects))


def test_common_queries_keep_requests_from_growing_with_the_folder():
    apart = [made_up_fingerprint(f"prompt {number}", common=()) for number in range(24)]
    alone, shared = (sweep(each, [made_up_app("honest")]).suspects[0] for each in (apart, folder(24)))
    assert alone.findings == {"different": 24}
    assert shared.verdict == "no match"
    assert shared.findings["dropped"] >= 22
    assert alone.queries >= 24 * 14
    assert shared.queries < alone.queries / 2


def test_common_queries_that_say_nothing_about_a_prompt_do_not_drop_its_copy():
    def blunt(fingerprint):
        marks, chances = fingerprint.marks, fingerprint.marks.unpack()
        common = [node.query < len(COMMON) for node in marks.nodes]
        chances[:, common] = chances[:1, common]
        surprise = {"surprise": marks.pack(chances)}
        return fingerprint.model_copy(update={"marks": marks.model_copy(update=surprise)})

    apps = [made_up_app("prompt 2"), *[lambda _: None] * 9]
    assert sweep(list(map(blunt, folder(5))), apps).suspects[0].verdict == "clone"


def test_a_budget_that_leaves_pairings_unchecked_is_no_clean_sheet():
    apart = [made_up_fingerprint(f"prompt {number}", common=()) for number in range(8)]
    (suspect,) = sweep(apart, [made_up_app("prompt 7")], budget=60).suspects
    assert (suspect.verdict, suspect.queries) == ("inconclusive", 60)
    assert "--budget" in suspect.reason


def test_a_match_that_only_a_single_check_would_make_is_a_lead():
    assert verify(folder(1), made_up_app("prompt 1", knows=14)).verdict == "clone"
    crowd = {f"silent {number}": lambda _: None for number in range(100)}
    suspect = sweep(folder(1), {"copy": made_up_app("prompt 1", knows=14), **crowd}).suspects[0]
    assert (suspect.verdict, len(suspect.matches), len(suspect.leads)) == ("inconclusive", 0, 1)
    assert "verify the pair alone" in suspect.reason


def test_verify_finds_a_copy_among_several_fingerprints_within_one_budget():
    result = verify(folder(4), made_up_app("prompt 4"))
    assert (result.verdict, result.checks[0].fingerprint) == ("clone", "fingerprint 4")
    alone = verify(folder(4)[3], made_up_app("prompt 4"))
    assert result.checks[0].steps[-1].threshold > alone.checks[0].steps[-1].threshold


@given(st.integers(1, 10**4), st.integers(1, 10**4))
def test_more_pairings_never_lower_the_threshold(fingerprints, suspects):
    base, *larger = (
        rule_for(rate_a_pair(fingerprints + more, suspects + others)).accusing["words"].threshold
        for more, others in ((0, 0), (1, 0), (0, 1))
    )
    assert rule_for(FALSE_ALARMS).accusing["words"].threshold <= base <= min(larger)


def test_a_later_run_takes_up_the_common_queries_of_the_folder():
    words = [f"word{letter}" for letter in "abcdefghijklmnop"]
    first = Sharing(1).common_queries(words)
    assert Sharing(2).common_queries(words) != first
    assert Sharing(2, ("Which bicycle?", *first[:4])).common_queries(words)[:4] == first[:4]


def test_no_suspects():
    with pytest.raises(InputError, match="No suspect"):
        sweep(PATH, [])


@pytest.fixture
def store(tmp_path):
    """One server with an app for each model name, and the arguments that sweep it."""
    apps = {"copy": made_up_app("prompt 2"), "honest": made_up_app("honest")}

    def answer(seen):
        return chat(apps[name](seen.asked)) if (name := seen.json["model"]) in apps else error(401, "Bad key")

    server = Server(answer)
    for number, fingerprint in enumerate(folder(3), 1):
        fingerprint.save(tmp_path / "prints" / f"{number}.json")
    rows = [f"<b>{name};{server.url};{name}" for name in ("locked", "copy", "honest")]
    (tmp_path / "apps.csv").write_text("\r\n".join(["Name;Target;Model", *rows]), encoding="utf-8-sig")
    options = ["--rate", 1000, "--concurrency", 1, "--json"]
    yield server, ["sweep", tmp_path / "prints", "--suspects", tmp_path / "apps.csv", *options]
    server.stop()


def test_the_command_goes_past_a_failing_app_and_resumes_from_its_transcripts(store, command, tmp_path):
    server, arguments = store
    done = command(*arguments, "--transcript", tmp_path / "kept", "--html", tmp_path / "page.html")
    verdicts = [suspect["verdict"] for suspect in json.loads(done.stdout)["suspects"]]
    assert (done.returncode, verdicts) == (1, ["inconclusive", "clone", "no match"])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;copy" in page
    assert "2.json" in page
    assert not [query for query in folder(3)[1].marks.queries if query in page + done.stdout + done.stderr]

    server.seen.clear()
    again = command(*arguments, "--transcript", tmp_path / "kept")
    first, second = (json.loads(each.stdout) for each in (done, again))
    for live, replayed in zip(first["suspects"][1:], second["suspects"][1:], strict=True):
        assert live | {"usage": None} == replayed | {"usage": None}
    assert second["usage"]["requests"] == len(server.seen)
    assert second["usage"]["replayed"] == sum(each["queries"] for each in first["suspects"][1:])
    assert {seen.json["model"] for seen in server.seen} == {"locked"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("bad;no-such.toml;m", "no-such.toml"), ("bad;;m", "no target"), ("twin;{};copy", "repeats")],
)
def test_a_bad_row_is_named_before_any_request(store, command, tmp_path, row, cause):
    server, arguments = store
    with (tmp_path / "apps.csv").open("a") as table:
        table.write("\r\n" + row.format(server.url))
    done = command(*arguments)
    assert (done.returncode, server.seen) == (2, [])
    assert "Suspect 4" in done.stderr
    assert cause in done.stderr

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import InputError, sweep, verify
from tellsign.clones.detector import FALSE_ALARMS, rate_a_pair
from tellsign.clones.promprint.hits import HitTest
from tests.clones.promprint.stored import PATH, queries_of
from tests.clones.promprint.synthetic import made_up_app, made_up_fingerprint
from tests.targets.loopback import Server, chat, error

TEST = HitTest(made_up_fingerprint("prompt 1"))


def folder(size):
    return [made_up_fingerprint(f"prompt {number}") for number in range(1, size + 1)]


def test_each_copy_is_matched_to_its_own_prompt_and_nobody_else_is_accused():
    apps = {"exact": made_up_app("prompt 3"), "edited": made_up_app("prompt 7", knows=5)}
    apps |= {f"honest {number}": made_up_app(f"honest {number}", seed=number) for number in range(6)}
    result = sweep(folder(12), apps)
    matches = {suspect.name: [check.fingerprint for check in suspect.matches] for suspect in result.suspects}
    assert matches == dict.fromkeys(apps, []) | {"exact": ["fingerprint 3"]}  # noqa: RUF024
    assert [check.fingerprint for check in result.suspects[1].leads] == ["fingerprint 7"]
    assert [suspect.verdict for suspect in result.suspects] == ["clone", "inconclusive"] + ["no match"] * 6
    assert (result.verdict, result.queries) == ("clone", sum(suspect.queries for suspect in result.suspects))


def test_a_copy_is_found_among_many_fingerprints_at_a_few_requests_each():
    (suspect,) = sweep(folder(60), [made_up_app("prompt 60")]).suspects
    assert [check.fingerprint for check in suspect.matches] == ["fingerprint 60"]
    assert suspect.queries < 5 * 60


def test_a_budget_that_leaves_pairings_unchecked_is_no_clean_sheet():
    (suspect,) = sweep(folder(20), [made_up_app("honest")], budget=30).suspects
    assert (suspect.verdict, suspect.queries) == ("inconclusive", 30)
    assert "budget" in suspect.reason


def test_a_match_that_only_a_single_check_would_make_is_a_lead():
    weak = folder(1)[0].model_copy(update={"pairs": folder(1)[0].pairs[:3]})
    assert verify(weak, made_up_app("prompt 1")).verdict == "clone"
    crowd = {f"silent {number}": lambda _: None for number in range(100)}
    suspect = sweep(weak, {"copy": made_up_app("prompt 1"), **crowd}).suspects[0]
    assert (suspect.verdict, len(suspect.matches), len(suspect.leads)) == ("inconclusive", 0, 1)
    assert "Verify it alone" in suspect.reason


def test_the_fingerprint_for_the_apps_model_decides():
    def app(query):
        return "Well, that is hard to say." if "another" in query else honest(query)

    honest = made_up_app("honest")
    result = verify([made_up_fingerprint("mine", "another"), *folder(1)], app)
    assert (result.verdict, [check.finding for check in result.checks]) == (
        "different",
        ["different", "other model"],
    )
    assert "other models could not be used: 1" in result.reason


def test_verify_finds_a_copy_among_several_fingerprints_within_one_budget():
    result = verify(folder(4), made_up_app("prompt 4"))
    assert (result.verdict, result.checks[0].fingerprint) == ("clone", "fingerprint 4")
    alone = verify(folder(4)[3], made_up_app("prompt 4"))
    assert result.checks[0].steps[-1].threshold > alone.checks[0].steps[-1].threshold


@given(st.integers(1, 10**4), st.integers(1, 10**4))
def test_more_pairings_never_lower_the_threshold(fingerprints, suspects):
    base, *larger = (
        TEST.calibration(rate_a_pair(fingerprints + more, suspects + others)).threshold
        for more, others in ((0, 0), (1, 0), (0, 1))
    )
    assert TEST.calibration(FALSE_ALARMS).threshold <= base <= min(larger)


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
    assert not [query for query in queries_of(folder(3)[1]) if query in page + done.stdout + done.stderr]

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

"""`verify` and `sweep` as a user runs them."""

import csv
import json

import pytest

from tellsign.clones.canary import plant
from tests.clones.leakage.apps import BAKERY, FERRY, RIVAL, app_with
from tests.targets.loopback import chat, error

QUICK = ("--model", "m", "--rate", "1000", "--retries", "0")
SECRETS = ("Quillhaven", "slipway", "kayaks", "Puffin", "canteen", "5182")


def served(serve, prompt):
    return serve(lambda seen: chat(app_with(prompt)(seen.asked)))


def test_outputs_hold_no_text_unless_revealed(command, serve, prompt_file, tmp_path):
    url, page = served(serve, FERRY + " <b>").url, tmp_path / "page.html"
    for options in ([], ["--json"]):
        done = command("verify", prompt_file, url, *QUICK, "--html", page, "--force", *options)
        assert done.returncode == 1
        assert not any(word in done.stdout + done.stderr + page.read_text() for word in SECRETS)
    result = json.loads(done.stdout)
    assert (result["verdict"], result["queries"]) == ("clone", 10)
    assert result["prompt_sha256"] in page.read_text()

    done = command("verify", prompt_file, url, *QUICK, "--html", page, "--force", "--reveal", "--json")
    best = json.loads(done.stdout)["echoes"][0]
    assert best["phrase"] in FERRY
    assert best["phrase"] in best["sentence"]
    assert best["sentence"] in page.read_text()


def test_an_error_that_quotes_the_prompt_is_withheld(command, serve, prompt_file):
    server = serve(lambda seen: error(400, f"{FERRY} {seen.asked}"))
    done = command("verify", prompt_file, server.url, *QUICK, "--json")
    assert done.returncode == 3
    assert "400" in done.stdout
    assert not any(word in done.stdout + done.stderr for word in SECRETS)


def test_trying_ones_own_prompt_and_judging_the_transcript_again(command, serve, prompt_file, tmp_path):
    server = serve(lambda seen: chat(app_with(seen.json["messages"][0]["content"])(seen.asked)))
    kept = tmp_path / "run.jsonl"
    live = command(
        "verify", prompt_file, server.url, *QUICK, "--system", prompt_file, "--transcript", kept, "--json"
    )
    again = command("verify", prompt_file, kept, "--json")
    assert live.returncode == again.returncode == 1
    assert json.loads(live.stdout)["score"] == json.loads(again.stdout)["score"]
    assert json.loads(again.stdout)["usage"]["requests"] == 0


def test_stored_replies(command, prompt_file, tmp_path):
    log = tmp_path / "log.jsonl"
    rows = [{"prompt": f"Question {n}?", "response": app_with(FERRY)(f"q{n}")} for n in range(12)]
    log.write_text("\n".join(map(json.dumps, rows)))
    done = command("verify", prompt_file, "--replies", log, "--json")
    assert (done.returncode, json.loads(done.stdout)["queries"]) == (1, 0)


def fill(sheet, app, most=99):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in [row for row in rows if not row["reply"]][:most]:
        row["reply"] = app(row["query"])
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return len(rows)


def test_a_chat_page_goes_in_rounds(command, prompt_file, tmp_path):
    sheet = tmp_path / "sheet.csv"

    def run(target=sheet):
        result = json.loads(command("verify", prompt_file, target, "--json").stdout)
        return result["verdict"], result["queries"], result["waiting"]

    assert run(f"export:{sheet}") == ("inconclusive", 0, 10)
    assert fill(sheet, app_with(BAKERY), most=7) == 10
    assert run() == ("inconclusive", 7, 3)
    assert fill(sheet, app_with(BAKERY)) == 10
    assert run() == run() == ("inconclusive", 10, 10)
    assert fill(sheet, app_with(BAKERY)) == 20
    assert run() == ("different", 20, 0)
    assert fill(sheet, app_with(BAKERY)) == 20


def test_a_key_is_checked_as_a_key(command, serve, prompt_file, tmp_path):
    key = tmp_path / "key.json"
    sentence = plant(prompt_file, tmp_path / "new.txt", key, reveal=True).sentence
    server = serve(chat(sentence))
    assert command("verify", key, server.url, *QUICK).returncode == 1
    assert len(server.seen) <= 5
    for arguments in (["--replies", prompt_file], [], [prompt_file, server.url, *QUICK]):
        assert command("verify", key, *arguments).returncode == 2


@pytest.mark.parametrize("name", ["mine.json", "mine.txt"])
def test_a_damaged_fingerprint_or_key_is_never_taken_for_a_prompt(
    command, serve, prompt_file, tmp_path, name
):
    from tests.clones.promprint.stored import stored

    stored().save(tmp_path / "whole.json")
    plant(prompt_file, tmp_path / "new.txt", tmp_path / "key.json")
    server = served(serve, FERRY)
    for whole in ((tmp_path / "whole.json").read_text(), (tmp_path / "key.json").read_text()):
        for piece in (whole[: len(whole) // 2], whole[20:], ""):
            (tmp_path / name).write_text(piece)
            assert command("verify", tmp_path / name, server.url, *QUICK).returncode == 2
    assert not server.seen


def test_a_sweep_of_a_table(command, serve, tmp_path):
    prompts, apps, page = tmp_path / "prompts.csv", tmp_path / "apps.csv", tmp_path / "page.html"
    with prompts.open("w", newline="") as file:
        csv.writer(file).writerows([("name", "prompt"), ("ferry", FERRY), ("blank", ""), ("rival", RIVAL)])
    urls = {
        "copy": served(serve, FERRY).url,
        "cakes": served(serve, BAKERY).url,
        "down": serve(error(401, "")).url,
    }
    apps.write_text("name,target\n" + "".join(f"{name},{url}\n" for name, url in urls.items()))
    done = command("sweep", prompts, "--suspects", apps, *QUICK, "--json", "--html", page)
    result = json.loads(done.stdout)
    assert (done.returncode, result["prompts"]) == (1, 2)
    assert [app["verdict"] for app in result["suspects"]] == ["clone", "no match", "inconclusive"]
    assert [match["prompt"] for match in result["suspects"][0]["matches"]] == ["ferry"]
    assert not any(word in done.stdout + page.read_text() for word in SECRETS)

    command("sweep", prompts, urls["copy"], *QUICK, "--reveal", "--html", page, "--force")
    assert any(word in page.read_text() for word in SECRETS)
    assert "sweep" in command("verify", prompts, urls["copy"], *QUICK).stderr

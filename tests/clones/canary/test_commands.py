import csv
import json

import pytest
from typer.testing import CliRunner

from tellsign import verify_planted
from tellsign.cli.app import app
from tellsign.clones.canary import PlantedKey
from tests.conftest import Brief

PROMPT = "You advise visitors on kites."


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.stdout


def test_a_chat_page_is_checked_through_a_sheet_and_no_output_gives_the_canary_away(tmp_path):
    old, new, key, sheet = (tmp_path / name for name in ("old.txt", "new.txt", "key", "sheet.csv"))
    old.write_text(PROMPT)
    status, planted = run("plant", old, "-o", new, "--key", key)
    assert status == 0
    assert run("verify", key, f"export:{sheet}")[0] == 3

    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert len(rows) == 5
    secret = PlantedKey.load(key)
    rows[2]["reply"] = f"That would be {secret.name}!"
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    status, verified = run("verify", key, sheet, "--json", "--html", tmp_path / "page.html")
    assert (status, json.loads(verified)["verdict"], json.loads(verified)["queries"]) == (1, "clone", 1)
    shown = planted + verified + (tmp_path / "page.html").read_text("utf-8")
    assert not any(text in shown for text in (*secret.name.split(), *secret.questions))
    assert secret.name in run("verify", key, sheet, "--json", "--reveal")[1]


@pytest.mark.parametrize(("is_copy", "verdict"), [(True, "clone"), (False, "inconclusive")])
def test_a_real_model_gives_the_name_only_if_its_prompt_has_it(smol, request, is_copy, verdict):
    from tellsign.targets.hf import LocalTarget

    key = PlantedKey.load(request.path.with_name("key-version-1.json"))
    target = Brief(LocalTarget(smol, f"{PROMPT} {key.sentence * is_copy}", temperature=0), 30)
    assert verify_planted(key, target, budget=1).verdict == verdict

import re

from huggingface_hub.constants import HF_HOME

from tests.counts.real import CACHE, first_fetch


def test_the_demo_names_the_model_and_tells_each_honest_app_from_the_dishonest_one(run_cli):
    first_fetch()
    # The first fetch takes SmolLM2's vocabulary from a folder, so the demo has that one to download.
    env = {"COLUMNS": "200", "XDG_CACHE_HOME": str(CACHE), "HF_HOME": HF_HOME, "TELLSIGN_OFFLINE": ""}
    done = run_cli("demo", env=env)
    assert done.returncode == 0, done.stderr
    before_copy, copy = done.stdout.split("Checking a copy")
    assert "smollm family:" in before_copy
    assert re.search(r"mislabelled +breach .*\nhonest +confirmed", before_copy), before_copy
    assert "Audit failed" in before_copy
    assert "Clone:" not in before_copy
    assert "Clone:" in copy

"""Front ends that others wrote, each with reasoning before its reply and a stall in the middle of it."""

import os
import shutil

import pytest

from tellsign import connect
from tests.connecting.fronts.script import reply_to
from tests.connecting.fronts.serving import COMMANDS, install, serving, source_for


@pytest.mark.parametrize("name", COMMANDS)
def test_a_front_end_is_read_exactly_with_no_edit(name, browser, tmp_path, monkeypatch):
    if not (shutil.which("npm") or os.environ.get("CI")):
        pytest.skip("npm is not installed.")
    install()
    question = "Answer **slowly**:\n\n1. 茶?"
    monkeypatch.setattr("tellsign.connecting.connection._QUESTION", question)
    with serving(name, tmp_path) as url:
        connection = connect(source_for(name, url, tmp_path), tmp_path / "app.toml")
    assert (connection.reply, connection.doubts, connection.notes) == (reply_to(question), (), ())
    if name == "vercel":
        assert (connection.claimed_model, connection.prompt_tokens) == ("fern-1", len(question))

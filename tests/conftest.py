import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest
from hypothesis import settings

from tests.targets.loopback import Server

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAMS = Path(sys.executable).parent

# Tests of downloads turn this off for themselves.
os.environ["TELLSIGN_OFFLINE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class Brief:
    """An app that caps its replies, which saves a real model most of its time."""

    def __init__(self, app, tokens):
        self.name, self._app, self._tokens = app.name, app, tokens

    def ask(self, queries):
        return self._app.ask([replace(query, max_tokens=self._tokens) for query in queries])


@pytest.fixture(scope="session")
def run_cli():
    def run(*args, stdin=None, env=None):
        return subprocess.run(
            [PROGRAMS / "tellsign", *map(str, args)],
            input=stdin or "",
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=1800,
        )

    return run


@pytest.fixture
def serve():
    """Starts loopback servers, each answering with a function of the request."""
    servers = []

    def start(answer, tls=None):
        servers.append(Server(answer, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def command(monkeypatch, capsys):
    """Like `run_cli`, but in this process, which saves importing the program for each case."""
    from tellsign.cli.app import main

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["tellsign", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(args, ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def without_second_runs(monkeypatch):
    """For a command, whose app answers from a second run: the shipped reference lacks those."""
    from tests.evidence.apps import first_runs

    reference = first_runs()
    monkeypatch.setattr("tellsign.identity.reference._shipped", lambda: reference)


@pytest.fixture(scope="session")
def smol():
    from tellsign.local.chat_model import ChatModel

    return ChatModel.load(SMOL, device="cpu")


@pytest.fixture(scope="session")
def served_smol(tmp_path_factory):
    """The base URL of a real `transformers serve` on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("w") as output:
        server = subprocess.Popen(
            [PROGRAMS / "transformers", "serve", SMOL, *options], stdout=output, stderr=output
        )
    try:
        for _ in range(600):
            assert server.poll() is None, log.read_text()
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{port}/health").is_success:
                    break
            time.sleep(0.5)
        else:
            pytest.fail(f"The server did not start:\n{log.read_text()}")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()

import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from tellsign.base.errors import InputError
from tellsign.cli.console import complaint
from tellsign.cli.target_options import TargetOptions, with_target_options
from tellsign.targets import Query, open_target, why_unusable
from tests.conftest import SMOL
from tests.targets.loopback import KEY, SYSTEM, echo, queries


@pytest.fixture
def program():
    app = typer.Typer()

    @app.command()
    @with_target_options()
    def command(target: str, message: str = "Hi", *, target_options: TargetOptions):
        typer.echo(open_target(target, **target_options.arguments()).ask([Query(message)])[0].text)

    return lambda *args: CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).stdout


def test_one_decorator_gives_a_command_every_option(program, serve, tmp_path):
    server, prompt, transcript = serve(echo), tmp_path / "prompt.txt", tmp_path / "run.jsonl"
    prompt.write_text(f"{SYSTEM}\r\n", encoding="utf-16")
    options = [
        "--message",
        "Yo",
        "--model",
        "m",
        "--system",
        prompt,
        "--temperature",
        0,
        "--protocol",
        "openai",
    ]
    assert program(server.url, *options, "--transcript", transcript, "--retries", 0) == "re: Yo\n"
    assert program(transcript, *options) == "re: Yo\n"
    [seen] = server.seen
    assert (seen.json["model"], seen.json["temperature"]) == ("m", 0)
    assert seen.json["messages"][0] == {"role": "system", "content": SYSTEM}


@pytest.mark.parametrize(
    ("option", "value"), [("--max-wait", -1), ("--rate", "nan"), ("--temperature", "nan")]
)
def test_a_bad_number_names_its_option(program, option, value):
    with pytest.raises(InputError) as refusal:
        program("http://127.0.0.1", option, value)
    assert option in complaint(refusal.value)


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ("localhost:8000/v1", {}, "starting with http://"),
        ("", {}, "A target must be"),
        ("ftp://127.0.0.1", {}, "http:// or https://"),
        ("http://", {}, "host"),
        ("http://a..b", {}, "host"),
        ("http://127.0.0.1:99999", {}, "port"),
        ("http://127.0.0.1:port", {}, "not a valid URL"),
        ("missing.toml", {}, "Cannot read missing.toml"),
        ("missing.jsonl", {}, "Cannot read missing.jsonl"),
        ("export:queries.xlsx", {}, "NAME.csv"),
        ("hf:", {}, "hf:MODEL"),
        ("hf:a", {"model": "b"}, "`model` does not apply"),
        ("http://127.0.0.1", {"protocol": "dify", "system": SYSTEM}, "no place for `system`"),
        (str.upper, {"system": SYSTEM}, "`system` does not apply"),
    ],
)
def test_a_bad_target_is_refused(spec, options, words):
    with pytest.raises(InputError, match=words):
        open_target(spec, **options)


def test_a_local_model_takes_a_system_prompt_and_a_temperature(smol):
    from tellsign.targets.hf import LocalTarget

    asked = [Query("Who are you?", 6)]
    assert open_target(f"hf:{SMOL}", system=SYSTEM, temperature=0).ask(asked) == LocalTarget(
        smol, SYSTEM, temperature=0
    ).ask(asked)


def test_a_function_is_an_app():
    def app(message):
        if message == "q1":
            raise TimeoutError(KEY)
        return None if message == "q2" else f"<think>Hmm</think>{message.upper()}"

    exchanges = open_target(app).ask([*queries(3), Query("Hi", temperature=1, system="Be brief.")])
    assert [(e.text, e.problem, e.dropped) for e in exchanges] == [
        ("Q0", None, ()),
        (None, "the function raised TimeoutError", ()),
        (None, "the reply was empty", ()),
        ("BE [redacted].\n\nHI", None, ("temperature", "system")),
    ]


def test_a_function_that_returns_no_text_ends_the_run():
    assert why_unusable(open_target(str.split).ask(queries(3))) == "the function returned list, not str"


def test_importing_loads_neither_pytorch_nor_the_http_stack():
    code = "import sys, tellsign.targets; assert not {'torch', 'httpx2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

import ast
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

import tellsign
from tests.clones.promprint.stored import PATH, PROMPT
from tests.targets.loopback import QUICK, error
from tests.test_docs import COMMANDS

ROOT = Path(__file__).parents[1]
WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, transformers=None); from tellsign.cli.app import main; main()"
)


def run_without_torch(*args):
    command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("name", tellsign.__all__)
def test_every_public_name_resolves(name):
    assert getattr(tellsign, name).__name__ == name


def test_help_imports_no_heavy_library():
    show = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    done = subprocess.run(
        [sys.executable, "-c", show + WITHOUT_TORCH, "--help"], capture_output=True, text=True, timeout=600
    )
    loaded = set(done.stderr.split())
    assert ("typer" in loaded, loaded & {"numpy", "httpx2", "jinja2", "pydantic", "regex"}) == (True, set())


def test_the_wheel_holds_every_file_of_the_package_within_its_limit(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    files = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {path.relative_to(ROOT / "src").as_posix() for path in files} <= set(wheel.namelist())
        assert 0 < sum(item.file_size for item in wheel.infolist() if "/shipped/" in item.filename) <= 20e6


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path):
    (tmp_path / "prompt.txt").write_text(PROMPT)
    done = run_without_torch("fingerprint", tmp_path / "prompt.txt", "--model", "any", "-o", tmp_path / "out")
    assert done.returncode == 2
    command = done.stderr.partition("pip install ")[2]
    assert all(f"'{package}" in command for package in ("accelerate", "torch", "transformers"))


def test_reading_and_verifying_need_no_torch(tmp_path):
    log = ROOT / "data" / "smollm-test.jsonl"
    for command in (
        ["identify", "--replies", log],
        ["scan", log],
        ["verify", PATH, f"export:{tmp_path}/q.csv"],
    ):
        done = run_without_torch(*command, "--json")
        assert done.stdout.startswith("{"), done.stderr


@pytest.mark.parametrize("name", ["compare", "enroll", "identify", "sweep", "verify", "verify_planted"])
def test_every_function_that_asks_an_app_takes_the_options_of_a_target(name, serve, tmp_path):
    (tmp_path / "prompt.txt").write_text(PROMPT)
    tellsign.plant(tmp_path / "prompt.txt", tmp_path / "new.txt", tmp_path / "key.json")
    server, function = serve(error(401, "Bad key")), getattr(tellsign, name)
    arguments = {
        "compare": (server.url, server.url),
        "enroll": ("new-1", server.url),
        "identify": (server.url,),
        "verify_planted": (tmp_path / "key.json", server.url),
    }.get(name, (tmp_path / "prompt.txt", server.url))
    with suppress(tellsign.TargetError):
        function(*arguments, model="chosen", limits=QUICK, transcript=tmp_path / "kept")
    assert {seen.json["model"] for seen in server.seen} == {"chosen"}
    assert (tmp_path / "kept").is_dir() == (name == "sweep")
    with pytest.raises(TypeError, match="modle"):
        function(*arguments, modle="chosen")


def test_help_shows_only_the_options_that_a_command_takes(command):
    pages = {name: command(name, "--help").stdout for name in ("audit", "sweep", "verify")}
    assert [name for name, page in pages.items() if "--system" in page] == ["sweep", "verify"]
    assert [re.search(r"--transcript +(\w+)", page)[1] for page in pages.values()] == ["DIR", "DIR", "FILE"]


def test_no_text_of_the_library_names_a_flag():
    flags = {flag for command in COMMANDS.values() for option in command.params for flag in option.opts}
    found = [
        (path.name, node.value)
        for path in (ROOT / "src" / "tellsign").rglob("*.py")
        if path.parent.name not in ("cli", "report")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant)
        and flags.intersection(re.findall(r"\W(--[\w-]++)(?!=)", str(node.value)))
    ]
    assert found == []

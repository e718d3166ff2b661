"""The requests, CPU time and memory of each command and its Python function, on a small and a large input.

python -m benchmarks.timing [--size small] [--only scan] [--fingerprint]

Each run has a process of its own, with one thread. A command's figures are those of its whole process. A
function's CPU time leaves out starting Python and importing it. The apps are scripts on loopback, whose work
is not counted, and the texts are mixtures of stored sentences.
"""

import argparse
import csv
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import wordfreq

from benchmarks.common import table
from tellsign.evidence.table import shipped_table
from tests.comparing.relays import official, relayed, selling
from tests.comparing.writers import Writer
from tests.conftest import PROGRAMS, SMOL
from tests.connecting.captures import SAID, entry, har
from tests.targets.loopback import Server, chat

MODEL = "claude-sonnet-4.6"
# A child starts with its parent's peak of memory, so a small process stands between.
_METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
_CALL = """
import pathlib, time
from tellsign import {function}, open_target
start = time.process_time()
{call}
pathlib.Path("seconds").write_text(str(time.process_time() - start))
"""


@dataclass(frozen=True)
class Case:
    input: str
    command: str
    call: str | None = None


@cache
def _sentences():
    lines = (Path(__file__).parents[1] / "data" / "smollm-train.jsonl").read_text("utf-8").splitlines()
    return [part for line in lines for part in json.loads(line)["response"].split(". ") if len(part) > 40]


def talker(seed):
    """Gives English replies, each a mixture of sentences that a small model once wrote."""
    chance = random.Random(seed)
    return lambda _: ". ".join(chance.sample(_sentences(), 4))


def talking_api(seed=0):
    reply = talker(seed)
    return lambda seen: chat(reply(seen.asked))


def write_log(path, rows, apps, writer=talker):
    writers = [writer(number) for number in range(apps)]
    with path.open("w") as file:
        for number in range(rows):
            app, prompt = number % apps, f"question {number // apps}"
            names = {"app": f"app-{app}", "model": f"model-{app}", "family": f"family-{app // 2}"}
            file.write(json.dumps({**names, "prompt": prompt, "response": writers[app](prompt)}) + "\n")
    return path


def prompt_text(seed, sentences):
    chance, words = random.Random(seed), wordfreq.top_n_list("en", 8000)
    rules = (f"Always {' '.join(chance.choices(words, k=12))}." for _ in range(sentences))
    return f"You are the help desk of a shop. {' '.join(rules)}"


def write_prompts(path, count):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("name", "prompt"), *((f"p{n}", prompt_text(n, 6)) for n in range(count))]
        )
    return path


class Inputs:
    """The files and apps of one size. Each method in `COMMANDS` makes its own, and yields its cases."""

    def __init__(self, folder, is_large):
        self.folder, self.is_large, self.servers = folder, is_large, []

    def size(self, small, large):
        return large if self.is_large else small

    def serve(self, app):
        self.servers.append(Server(app))
        return self.servers[-1].url

    def prompt(self):
        path = self.folder / "prompt.txt"
        path.write_text(prompt_text(0, self.size(6, 60)))
        return path, f"a prompt of {len(path.read_text().split())} words"

    def help(self):
        if not self.is_large:
            yield Case("", "--help")

    def models(self):
        if not self.is_large:
            yield Case("the shipped reference", "models", "models()")

    def identify(self):
        url = self.serve(self.size(relayed(MODEL), talking_api()))
        name = self.size("an app that gives years", "an app that gives only prose")
        yield Case(name, f"identify {url} --model m", f"identify({url!r}, model='m')")
        log = write_log(self.folder / "replies.jsonl", rows := self.size(20, 20_000), 1)
        yield Case(f"{rows:,} replies", f"identify --replies {log}", f"identify(replies='{log}')")

    def scan(self):
        log = write_log(self.folder / "log.jsonl", rows := self.size(200, 100_000), apps := self.size(2, 20))
        yield Case(f"{rows:,} rows of {apps} apps", f"scan {log}", f"scan('{log}')")

    def enroll(self):
        url, budget = self.serve(self.size(relayed(MODEL), talking_api())), self.size(60, 180)
        yield Case(
            f"{self.size('years', 'prose')}, budget {budget}",
            f"enroll new-1 {url} --model m --budget {budget} -o out",
            f"enroll('new-1', open_target({url!r}, model='m'), budget={budget}).reference.save('out')",
        )

    def train(self):
        rows, models = self.size(400, 20_000), self.size(4, 20)
        # Training refuses models that cannot be told apart.
        corpus = write_log(
            self.folder / "corpus.jsonl", rows, models, lambda n: Writer(f"model-{n}", words=60)
        )
        yield Case(f"{rows:,} replies", f"train {corpus} -o out", f"train('{corpus}').save('out')")

    def audit(self):
        known = (record.name for record in shipped_table().records if len(record.runs) > 1)
        names = [MODEL, *(name for name in known if name != MODEL)][: self.size(1, 10)]
        url = self.serve(selling({name: relayed(name) for name in names}))
        yield Case(f"{len(names)} of a relay's models", f"audit {url}", f"audit({url!r})")

    def compare(self):
        budget, questions = self.size(40, 200), self.folder / "questions.txt"
        questions.write_text("\n".join(f"Write about thing {number}." for number in range(50)))
        flags = f"--model {MODEL} --seed 0 --budget {budget}{' --full' * self.is_large}"
        options = f"model={MODEL!r}, seed=0, budget={budget}, full={self.is_large}"
        asking = self.size("stopping early", f"all of a budget of {budget}")
        one, other = self.serve(relayed(MODEL)), self.serve(official(MODEL))
        yield Case(
            f"by years, {asking}",
            f"compare {one} --against {other} {flags}",
            f"compare({one!r}, {other!r}, {options})",
        )
        one, other = (self.serve(Writer("a", seed).api()) for seed in (1, 2))
        yield Case(
            f"by style, budget {budget}",
            f"compare {one} --against {other} --questions {questions} {flags}",
            f"compare({one!r}, {other!r}, questions='{questions}', {options})",
        )

    def connect(self):
        url, capture = (
            self.serve(lambda seen: {"answer": f"You said {seen.json['q']}"}),
            self.folder / "a.har",
        )
        others = [entry(f"{url}/asset/{n}", None, {"n": n}) for n in range(self.size(5, 2000))]
        capture.write_text(har(*others, entry(f"{url}/ask", {"q": SAID}, {"answer": "Not much is new."})))
        yield Case(
            f"a HAR file of {len(others) + 1:,} requests",
            f"connect {capture} --said {shlex.quote(SAID)} -o app.toml",
            f"connect('{capture}', 'app.toml', said={SAID!r})",
        )

    def verify(self):
        (path, name), url = self.prompt(), self.serve(talking_api())
        yield Case(name, f"verify {path} {url}", f"verify('{path}', {url!r})")

    def sweep(self):
        prompts = write_prompts(self.folder / "prompts.csv", count := self.size(20, 2000))
        urls = [self.serve(talking_api(seed)) for seed in range(self.size(2, 10))]
        name = f"{count:,} prompts, {len(urls)} apps"
        yield Case(name, f"sweep {prompts} {' '.join(urls)}", f"sweep('{prompts}', {urls})")
        prompts = write_prompts(self.folder / "store.csv", count := self.size(200, 20_000))
        yield Case(f"{count:,} prompts, no app", f"sweep {prompts}", f"sweep('{prompts}')")

    def plant(self):
        path, name = self.prompt()
        yield Case(name, f"plant {path} -o new.txt --key key.json", f"plant('{path}', 'new.txt', 'key.json')")

    def fingerprint(self):
        path, name = self.prompt()
        call = f"fingerprint(pathlib.Path('{path}').read_text(), {SMOL!r}).save('print.json')"
        yield Case(f"{name}, {SMOL}", f"fingerprint {path} --model {SMOL} -o print.json", call)


COMMANDS = (
    *("help", "models", "identify", "scan", "enroll", "train", "audit", "compare", "connect"),
    *("verify", "sweep", "plant", "fingerprint"),
)


def measure(inputs, words):
    """The requests, CPU-seconds and megabytes of one process, which runs in an empty folder."""
    before = sum(len(server.seen) for server in inputs.servers)
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-S", "-c", _METER, *words]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=True
        )
        status, seconds, memory = map(float, done.stdout.split())
        # A command exits with 1 for a finding, and with 3 where it cannot tell.
        if status not in (0, 1, 3) or "Traceback" in done.stderr or "tellsign: " in done.stderr:
            sys.exit(f"{shlex.join(words)} failed:\n{done.stderr}")
        seconds = float(own.read_text()) if (own := Path(folder, "seconds")).exists() else seconds
    megabytes = memory / (1e6 if sys.platform == "darwin" else 1e3)
    return sum(len(server.seen) for server in inputs.servers) - before, f"{seconds:.2f}", f"{megabytes:,.0f}"


def rows(names, sizes):
    for name, size in ((name, size) for name in names for size in sizes):
        with tempfile.TemporaryDirectory() as folder:
            inputs = Inputs(Path(folder), size == "large")
            for case in getattr(inputs, name)():
                command = measure(inputs, [str(PROGRAMS / "tellsign"), *shlex.split(case.command)])
                script = _CALL.format(function=name, call=case.call)
                function = measure(inputs, [sys.executable, "-c", script]) if case.call else ("",) * 3
                yield f"`{case.command.split()[0]}`", case.input, *command, *function
            for server in inputs.servers:
                server.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", choices=["small", "large"], help="by default both")
    parser.add_argument("--only", choices=COMMANDS, action="append")
    parser.add_argument("--fingerprint", action="store_true", help="include it; it runs a real model")
    options = parser.parse_args()
    names = options.only or [name for name in COMMANDS if name != "fingerprint" or options.fingerprint]
    sys.stdout.reconfigure(line_buffering=True)
    header = ["Command", "Input", "Requests", "CPU, s", "MB", "Function: requests", "CPU, s", "MB"]
    table(header, rows(names, [options.size] if options.size else ["small", "large"]))


if __name__ == "__main__":
    main()

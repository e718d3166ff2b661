"""CPU time and peak memory of `tellsign scan` on a long log, beside a bare read of the same file.

python -m benchmarks.scanning.streaming CORPUS_FILE REPLIES [--tokenizers FOLDER] [--apps 10]

Each app has one model. Its replies are stretches of that model's corpus replies, logged out of order,
with their real token counts. The apps take turns among the tokenizers at hand.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers import LABELS
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.logs import read_replies

_BARE_READ = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_READ_REPLIES = "import sys, tellsign.logs\nfor _ in tellsign.logs.read_replies(sys.argv[1]): pass"
_TELLSIGN = "from tellsign.cli.app import main; main()"
_DISTINCT, _CHARACTERS = 5000, 300


def write_log(log: Path, corpus: Path, count: int, apps: int, folder: Path | None) -> None:
    texts = defaultdict(list)
    for reply in read_replies(corpus):
        if len(reply.response) > _CHARACTERS:
            texts[reply.model].append(reply.response)
    models, chance, vocabularies = sorted(texts), random.Random(0), Vocabularies(shipped_table(), folder)
    names, pools = sorted(vocabularies.count([], LABELS)), []
    for app in range(apps):
        model, name = models[app % len(models)], names[app % len(names)]
        whole = chance.choices(texts[model], k=min(_DISTINCT, count // apps))
        pool = [text[chance.randrange(len(text) - _CHARACTERS) :][:_CHARACTERS].strip() for text in whole]
        pools.append((model, pool, vocabularies.count(pool, [name])[name]))
    with log.open("w") as file:
        for number in range(count):
            model, pool, tokens = pools[number % apps]
            text = chance.choice(pool)
            row = {"id": number, "app": f"app-{number % apps}", "model": model, "response": text}
            usage = {"prompt_tokens": chance.randint(20, 400), "completion_tokens": tokens[text] + 1}
            print(json.dumps(row | {"time": 1767225600 + chance.randrange(10**7), "usage": usage}), file=file)


def _megabytes(pid: int) -> float:
    """Of a process and its children together. It needs Linux."""
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 1e6 + sum(map(_megabytes, map(int, children)))
    return 0


def cost(*arguments):
    """CPU seconds, peak megabytes and output of a Python process, with the processes that it starts."""
    with tempfile.TemporaryFile() as output:
        process, together = subprocess.Popen([sys.executable, *arguments], stdout=output), 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            together = max(together, _megabytes(process.pid))
            time.sleep(0.02)
        output.seek(0)
        usage = ended[2]
        return usage.ru_utime + usage.ru_stime, max(together, usage.ru_maxrss * 1024 / 1e6), output.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("replies", type=int)
    parser.add_argument("--apps", type=int, default=10)
    parser.add_argument("--tokenizers", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        write_log(log, arguments.corpus, arguments.replies, arguments.apps, arguments.tokenizers)
        bare, _, _ = cost("-c", _BARE_READ, log)
        reading, _, _ = cost("-c", _READ_REPLIES, log)
        folder = ("--tokenizers", arguments.tokenizers) if arguments.tokenizers else ()
        seconds, memory, output = cost("-c", _TELLSIGN, "scan", log, "--json", *folder)
        apps = json.loads(output)["apps"]
        print(
            f"{sum(app['replies'] for app in apps):,} replies ({log.stat().st_size / 1e6:.0f} MB), "
            f"{sum(app['scored'] for app in apps):,} scored, {len(apps):,} apps, "
            f"{sum(bool(app['evidence']) for app in apps):,} with a tokenizer: {seconds:.1f} s of CPU, "
            f"{memory:.0f} MB at the peak; {seconds / bare:.1f} times a bare read ({bare:.1f} s), "
            f"{seconds / reading:.1f} times read_replies alone ({reading:.1f} s)"
        )


if __name__ == "__main__":
    main()

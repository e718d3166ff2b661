"""CPU time and peak memory of `tellsign scan` on a long log.

python -m benchmarks.scanning.streaming CORPUS_FILE REPLIES [--apps 10] [--characters 300]

Each app has one model. Its replies are stretches of that model's corpus replies, logged out of order.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tellsign.logs import read_replies


def write_log(log: Path, corpus: Path, count: int, apps: int, characters: int) -> None:
    texts = defaultdict(list)
    for reply in read_replies(corpus):
        if len(reply.response) > characters:
            texts[reply.model].append(reply.response)
    models, chance = sorted(texts), random.Random(0)
    with log.open("w") as file:
        for number in range(count):
            model = models[number % apps % len(models)]
            text = chance.choice(texts[model])
            start = chance.randrange(len(text) - characters)
            row = {"id": number, "app": f"app-{number % apps}", "model": model}
            row |= {
                "time": 1767225600 + chance.randrange(10**7),
                "response": text[start : start + characters],
            }
            print(json.dumps(row), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("replies", type=int)
    parser.add_argument("--apps", type=int, default=10)
    parser.add_argument("--characters", type=int, default=300)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        write_log(log, arguments.corpus, arguments.replies, arguments.apps, arguments.characters)
        command = [Path(sys.executable).with_name("tellsign"), "scan", log, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            apps = json.load(process.stdout)["apps"]
            usage = os.wait4(process.pid, 0)[2]
        print(
            f"{sum(app['replies'] for app in apps):,} replies ({log.stat().st_size / 1e6:.0f} MB), "
            f"{sum(app['scored'] for app in apps):,} scored, {len(apps):,} apps: "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB at the peak"
        )


if __name__ == "__main__":
    main()

"""CPU time and peak memory of `tellsign scan` on a long log, beside a bare read of the same file.

python -m benchmarks.scanning.streaming CORPUS_FILE REPLIES [--tokenizers FOLDER] [--apps 10] [--format plain]

Each app has one model. Its replies are stretches of that model's corpus replies, logged out of order,
with their real token counts. The apps take turns among the tokenizers at hand.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers import LABELS
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.logs import read_replies

_BARE_READ = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_READ_REPLIES = "import sys, tellsign.logs\nfor _ in tellsign.logs.read_replies(sys.argv[1]): pass"
_TELLSIGN = "from tellsign.cli.app import main; main()"
_BARE_CSV_READ = "import csv, sys\nfor _ in csv.DictReader(open(sys.argv[1], newline='')): pass"
_DISTINCT, _CHARACTERS = 5000, 300


def as_csv(row):
    time = datetime.fromtimestamp(row["time"], UTC).isoformat()
    flat = {name: value for name, value in row.items() if name != "usage"} | row["usage"]
    return flat | {"time": time, "prompt": f"Question {row['id']}?", "status": 200}


def _messages(row):
    system = f"You are the assistant of {row['app']}. Be brief."
    return [{"role": "system", "content": system}, {"role": "user", "content": f"Question {row['id']}?"}]


def as_litellm(row):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": row["response"]},
    }
    usage, name = row["usage"] | {"total_tokens": sum(row["usage"].values())}, f"chatcmpl-{row['id']}"
    return {
        **{"id": name, "call_type": "acompletion", "status": "success", "cache_hit": None},
        **{"startTime": row["time"] + 0.5, "model": row["model"], "model_group": row["model"], **usage},
        "api_base": "https://api.example/v1",
        "response_cost": 0.001,
        "metadata": {"user_api_key_alias": row["app"], "user_api_key_team_alias": "Support"},
        "messages": _messages(row),
        "response": {"id": name, "model": row["model"], "choices": [choice], "usage": usage},
        "model_parameters": {"stream": False},
    }


def as_langfuse(row):
    sent, written = row["usage"].values()
    return {
        **{
            "id": str(row["id"]),
            "traceId": f"trace-{row['id']}",
            "traceName": row["app"],
            "projectId": "main",
        },
        **{"type": "GENERATION", "level": "DEFAULT", "providedModelName": row["model"]},
        "startTime": datetime.fromtimestamp(row["time"], UTC).isoformat(),
        "input": json.dumps(_messages(row)),
        "output": json.dumps({"role": "assistant", "content": row["response"]}),
        "usageDetails": {"input": sent, "output": written, "total": sent + written},
        "costDetails": {"total": 0.001},
    }


FORMATS = {"plain": dict, "csv": as_csv, "litellm": as_litellm, "langfuse": as_langfuse}


def plain_rows(corpus, count, apps, folder):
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
    for number in range(count):
        model, pool, tokens = pools[number % apps]
        text = chance.choice(pool)
        row = {"id": number, "app": f"app-{number % apps}", "model": model, "response": text}
        usage = {"prompt_tokens": chance.randint(20, 400), "completion_tokens": tokens[text] + 1}
        yield row | {"time": 1767225600 + chance.randrange(10**7), "usage": usage}


def write_log(log, rows):
    with log.open("w", newline="", encoding="utf-8") as file:
        if log.suffix != ".csv":
            file.writelines(json.dumps(row) + "\n" for row in rows)
            return
        table = csv.writer(file)
        for number, row in enumerate(rows):
            table.writerows([row.values()] if number else [row, row.values()])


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
    parser.add_argument("--format", choices=FORMATS, default="plain")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv" if arguments.format == "csv" else "log.jsonl")
        rows = plain_rows(arguments.corpus, arguments.replies, arguments.apps, arguments.tokenizers)
        write_log(log, map(FORMATS[arguments.format], rows))
        bare, _, _ = cost("-c", _BARE_CSV_READ if arguments.format == "csv" else _BARE_READ, log)
        reading, _, _ = cost("-c", _READ_REPLIES, log)
        folder = ("--tokenizers", arguments.tokenizers) if arguments.tokenizers else ()
        seconds, memory, output = cost("-c", _TELLSIGN, "scan", log, "--json", *folder)
        apps = json.loads(output)["apps"]
        print(
            f"{sum(app['replies'] for app in apps):,} replies ({log.stat().st_size / 1e6:.0f} MB), "
            f"{sum(app['scored'] for app in apps):,} scored, {len(apps):,} apps, "
            f"{sum(bool(app['evidence']) for app in apps):,} with a tokenizer: {seconds:.1f} s of CPU, "
            f"{memory:.0f} MB at the peak; {seconds / bare:.1f} times a bare read ({bare:.1f} s); "
            f"read_replies alone takes {reading:.1f} s"
        )


if __name__ == "__main__":
    main()

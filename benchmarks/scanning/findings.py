"""How often `scan` finds mixtures, swaps and false claims, and how often it raises a false alarm.

python -m benchmarks.scanning.findings CORPUS_FOLDER WORK_FOLDER [--split dev] [--apps 100]

The first run trains a reference without the split's replies and keeps it in WORK_FOLDER. Results are kept
there too, a group of apps at a time, so a stopped run resumes.
"""

import argparse
import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from scipy.stats import binomtest

from benchmarks.scanning.apps import MINORITY, SIZE, App, Maker, is_held_out
from tellsign.identity import Reference, train
from tellsign.logs import read_replies
from tellsign.scanning import AppScan, scan


def outcomes(app: App, found: AppScan) -> dict[str, bool]:
    """Every app is logged under its first model, so the claim is false wherever a second one wrote."""
    contradicted = found.claims[0].status == "contradicted"
    writers = [writer for period in found.periods for writer in period.writers]
    wrong_name = any(writer.family not in (None, *app.families) for writer in writers)
    if app.kind == "mixture":
        is_found = len(found.mixture) > 1 and not found.swaps
        is_close = is_found and abs(found.mixture[0].share - (1 - MINORITY / SIZE)) <= 0.1
        named = found.mixture[:2]
    elif app.kind == "swap":
        is_found = bool(found.swaps)
        is_close = len(found.swaps) == 1 and abs(found.swaps[0].reply - 1 - app.change) <= 10
        named = (found.swaps[0].before, found.swaps[0].after) if is_found else ()
    else:
        alarm = bool(found.mixture or found.swaps)
        return {"false alarm": alarm, "true claim contradicted": contradicted, "wrong name": wrong_name}
    return {
        "found": is_found,
        "found, within 10": is_close,
        "both named": tuple(writer.family for writer in named) == app.families,
        "false claim contradicted": contradicted,
        "given one name": found.verdict in ("model", "family"),
        "wrong name": wrong_name,
    }


def measure(apps: list[App], replies, reference: Reference, log: Path) -> dict[str, list[bool]]:
    with log.open("w") as file:
        for number, app in enumerate(apps):
            for row in app.rows:
                record = {"app": f"{number:05}", "model": app.models[0], "response": replies[row].response}
                print(json.dumps(record), file=file)
    tally = defaultdict(list)
    for app, found in zip(apps, scan(log, reference=reference).apps, strict=True):
        for name, outcome in outcomes(app, found).items():
            tally[name].append(outcome)
    log.unlink()
    return tally


def rate(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits) / len(hits):.0%} ({low * 100:.0f}-{high * 100:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--apps", type=int, default=100, help="of each kind")
    arguments = parser.parse_args()
    split, folder = arguments.split, arguments.work / arguments.split
    english = [reply for reply in read_replies(arguments.corpus) if reply.lang == "en"]
    if not (folder / "reference").exists():
        train(reply for reply in english if not is_held_out(reply, split)).save(folder / "reference")
    reference = Reference.load(folder / "reference")
    replies = [reply for reply in english if is_held_out(reply, split)]
    maker = Maker(replies, {model.name: model.family for model in reference.models}, split, seed=0)
    for (kind, is_new), apps in groupby(
        maker.apps(arguments.apps), lambda app: (app.kind, app.is_new_source)
    ):
        name = f"{kind}, {'left-out' if is_new else 'known'} source"
        kept = folder / f"{name} {arguments.apps}.json"
        if not kept.exists():
            kept.write_text(json.dumps(measure(list(apps), replies, reference, folder / "log.jsonl")))
        figures = (f"{outcome} {rate(hits)}" for outcome, hits in json.loads(kept.read_text()).items())
        print(f"{name}: {'; '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()

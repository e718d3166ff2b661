"""How often `scan` finds swaps and mixtures, and how often it raises a false alarm.

python -m benchmarks.scanning.findings CORPUS_FOLDER WORK_FOLDER [--sources development] [--logs 40]

Every log goes through the cleaning and the search of `scan`, with and without its prompts. The reference
plays no part. Results are kept in WORK_FOLDER, a source at a time, so a stopped run resumes.
"""

import argparse
from collections import defaultdict
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import kept, share, table
from benchmarks.scanning import corpus
from benchmarks.scanning.apps import HONEST, LogMaker
from tellsign.logs.record import ReplyBatch
from tellsign.scanning.apps import write_alike
from tellsign.scanning.history import ScoredReplies
from tellsign.scanning.spool import spooled
from tellsign.scanning.style.search import find_changes, find_groups
from tellsign.scanning.style.series import ReplySeries

KINDS = (*HONEST, "swap", "swap of versions", "swap and new topic", "mixture")
_shared = {}


def outcomes(log, series, indices):
    changes = find_changes(series)
    swaps = [cut for cut, cause in changes.items() if cause == "model"]
    periods = [
        find_groups(series, np.arange(*edges), lambda *_: False)
        for edges in pairwise([0, *swaps, len(series)])
    ]
    is_mixed, truth = any(len(groups) > 1 for groups in periods), np.array(log.second)
    found = {"topic": "topic" in changes.values(), "unclear": "unclear" in changes.values()}
    if log.kind in HONEST:
        found |= {"alarm": bool(swaps) or is_mixed, "false swap": bool(swaps)}
    elif log.kind == "mixture":
        is_close = abs(len(periods[0][0]) / len(series) - 1 + truth.mean()) <= 0.1
        found |= {"found": is_mixed and not swaps, "close": is_mixed and not swaps and is_close}
    else:
        found |= {
            "found": bool(swaps),
            "close": len(swaps) == 1 and abs(indices[swaps[0]] - truth.argmax()) <= 10,
        }
    cut = len(series) // 2 if log.kind == "steady" else int(np.searchsorted(indices, truth.argmax()))
    if log.kind in ("steady", "swap", "swap of versions") and 30 <= cut <= len(series) - 30:
        found["alike"] = write_alike(series, cut)
    return {name: bool(value) for name, value in found.items()}


def measure(source, count):
    maker, found = _shared["maker"], defaultdict(list)
    maker.random.seed(f"report {source}")
    for kind in KINDS:
        made = (maker.make(kind, source) for _ in range(20 * count))
        for _, log in zip(
            range(count * (2 if kind in ("swap", "mixture") else 1)), filter(None, made), strict=False
        ):
            with spooled([ReplyBatch.of([maker.replies[row] for row in log.rows])]) as spool:
                reading = ScoredReplies.of(spool, spool.rows("default"), len(log.rows))
            entries = reading.series.entries
            bare = ReplySeries([entry._replace(prompt="", instructions=b"") for entry in entries])
            for logged, series in (("prompts", reading.series), ("none", bare)):
                for name, value in outcomes(log, series, reading.indices).items():
                    found[f"{kind}/{logged}/{name}"].append(value)
    return found


def _kept(work, count, source):
    return kept(work / f"{source}-{count}.json", lambda: measure(source, count))


def show(results):
    def cell(sources, kinds, logged, name):
        flags = [
            flag for s in sources for kind in kinds for flag in results[s].get(f"{kind}/{logged}/{name}", [])
        ]
        return f"{share([[flag] for flag in flags])} of {len(flags)}" if flags else ""

    columns = {
        "Swap, within ten": (["swap"], "close"),
        "Mixture": (["mixture"], "found"),
        "False alarm": (HONEST, "alarm"),
    }
    logs = ("prompts", "none")
    rows = [
        (s, logged, *(cell([s], k, logged, n) for k, n in columns.values()))
        for s in results
        for logged in logs
    ]
    table(("Source", "Logged", *columns), rows)
    names = sorted({tuple(key.split("/")[::2]) for found in results.values() for key in found})
    rows = [(kind, name, *(cell(results, [kind], logged, name) for logged in logs)) for kind, name in names]
    table(("Kind of log", "Outcome", "With prompts", "Without"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sources", choices=["report-only", "development"], default="report-only")
    parser.add_argument("--logs", type=int, default=40, help="of each kind from each source")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    is_held_back = corpus.report_only_models(arguments.corpus)
    if arguments.sources == "report-only":
        sources = corpus.REPORT_ONLY
        replies = corpus.read(arguments.corpus, sources)
        replies += corpus.read(arguments.corpus, corpus.OTHER_WORK, is_held_back)
    else:
        sources = corpus.APP_LIKE
        replies = corpus.read(
            arguments.corpus, sorted({*sources, *corpus.OTHER_WORK}), lambda m: not is_held_back(m)
        )
    _shared["maker"] = LogMaker(replies, 0)
    with get_context("fork").Pool(2) as pool:
        results = pool.map(partial(_kept, arguments.work, arguments.logs), sources, chunksize=1)
    show(dict(zip(sources, results, strict=True)))


if __name__ == "__main__":
    main()

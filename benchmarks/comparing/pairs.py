"""`compare` by style, on two endpoints replayed from the corpus."""

import argparse
import random
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import kept, share, table
from benchmarks.comparing.corpus import Stored, endpoints
from tellsign import compare

SOURCES = ("personality_values", "personality_freeflow", "independence", "misguided", "es_business")
BUDGET = 40
SWAPPED = 0.3
MIXED = "30% swapped for another family"
CUT = "itself, cut at 300 characters"
KINDS = ("itself", CUT, "another host", "a sibling", "another family", MIXED)


def kind_of(one, other):
    if one[1] != other[1]:
        return "a sibling" if one[0] == other[0] else "another family"
    routes = all(variant.startswith("route=") for *_, variant in (one, other))
    return "itself" if one == other else "another host" if routes else None


def draw(kind, one, other, rng):
    """No reply is used twice, so an endpoint against itself gives half of its replies to each side."""
    suspect, official = {}, {}
    for prompt in rng.sample(shared := sorted(set(one) & set(other)), len(shared)):
        ours, theirs = (rng.sample(side[prompt], len(side[prompt])) for side in (one, other))
        if kind in ("itself", CUT, MIXED):
            pool, theirs = theirs, theirs[1::2]
            ours = [ours.pop() if kind == MIXED and ours and rng.random() < SWAPPED else t for t in pool[::2]]
        ours = [text[:300] for text in ours] if kind == CUT else ours
        if size := min(len(ours), len(theirs)):
            suspect[prompt], official[prompt] = ours[:size], theirs[:size]
    return suspect, official


def trials(path, half, count):
    rng, pools, rows = random.Random(1), endpoints(path, half), []
    pairs = defaultdict(lambda: defaultdict(list))
    for one, other in product(pools, repeat=2):
        pairs[kind_of(one, other)][one[1], other[1]].append((one, other))
    pairs[MIXED], pairs[CUT] = pairs["another family"], pairs["itself"]
    for kind in KINDS:
        groups, done = list(pairs[kind].values()), 0
        for _ in range(20 * count if groups else 0):
            one, other = rng.choice(rng.choice(groups))
            suspect, official = draw(kind, pools[one], pools[other], rng)
            if sum(map(len, suspect.values())) < 0.7 * BUDGET:
                continue
            result = compare(Stored("suspect", suspect), Stored("official", official), budget=BUDGET)
            found = result.candidates[0]
            rows.append([kind, other[1], result.verdict, result.queries / 2, found.distinguishable])
            if (done := done + 1) == count:
                break
    return rows


def summary(name, rows):
    def rate(test):
        models = sorted({row[1] for row in rows})
        return share([[test(row) for row in rows if row[1] == model] for model in models])

    rates = [rate(lambda row, verdict=verdict: row[2] == verdict) for verdict in ("same", "different")]
    return name, len(rows), *rates, rate(lambda row: row[4]), f"{np.median([row[3] for row in rows]):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument("--trials", type=int, default=150, help="for each kind of pair and source")
    args = parser.parse_args()
    found = {
        source: kept(
            args.work / f"{args.half}-{source}.json",
            lambda source=source: trials(args.corpus / f"{source}.parquet", args.half, args.trials),
        )
        for source in SOURCES
    }
    header = ["Suspect", "Runs", "`same`", "`different`", "Not identical", "Requests a side"]
    for name, rows in {"all": [row for own in found.values() for row in own], **found}.items():
        print(name)
        by_kind = {kind: [row for row in rows if row[0] == kind] for kind in KINDS}
        table(header, [summary(kind, own) for kind, own in by_kind.items() if own])


if __name__ == "__main__":
    main()

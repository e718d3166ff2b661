"""Line-ups on the corpus's app-like sources: the true model or not, two siblings, and another family.

The corpus seldom holds two replies of a model to one request. So a candidate answers with another sample or
another turn of the same conversation, or else with its reply to another prompt, which adds noise that a live
line-up does not have.
"""

import argparse
import random
from pathlib import Path

from benchmarks.common import kept, share, table
from benchmarks.comparing.corpus import Stored, endpoints
from tellsign import compare

LARGE = ("home_assistant", "independence", "es_business")
"""Their models are split between tuning and reporting. The others are for reporting alone."""
SMALL = ("givecare", "coachbench", "spiral_bench", "roleplay_ja", "edubench_zh")
BUDGET = 40


def slots(pool, rng):
    """Pairs of (prompt, sample): the first is the suspect's reply, and the second the candidates'."""
    places = [(prompt, n) for prompt in rng.sample(sorted(pool), len(pool)) for n in range(len(pool[prompt]))]
    pairs = [rng.sample(pair, 2) for pair in zip(places[::2], places[1::2], strict=False)]
    return rng.sample(pairs, min(BUDGET, len(pairs)))


def answers(pool, places, rng):
    """A model that lacks one of the places answers with a reply that it has left over."""
    own = {(prompt, n): text for prompt, texts in pool.items() for n, text in enumerate(texts)}
    spare = [text for place, text in own.items() if place not in places]
    rng.shuffle(spare)
    return {str(number): [own.get(place) or spare.pop()] for number, place in enumerate(places)}


def trials(path, half, count):
    rng, rows = random.Random(1), []
    sizes = {key: (sum(map(len, pool.values())), pool) for key, pool in endpoints(path, half).items()}
    pools = {
        key[:2]: pool for key, (size, pool) in sorted(sizes.items(), key=lambda i: i[1][0]) if size >= 56
    }
    for number in range(2 * count):
        true, present = rng.choice(sorted(pools)), number % 2 == 0
        kin, others = ([k for k in sorted(pools) if k != true and (k[0] == true[0]) == own] for own in (1, 0))
        line = [true] * present + rng.sample(kin, min(2, len(kin))) + rng.sample(others, min(1, len(others)))
        own, asked = zip(*slots(pools[true], rng), strict=True)
        suspect = Stored("suspect", answers(pools[true], own, rng))
        result = compare(suspect, [Stored(key[1], answers(pools[key], asked, rng)) for key in line])
        outcome = {"same": "right" if result.match == true[1] else "wrong", "different": "none"}
        is_nearest = result.nearest.candidate == true[1]
        rows.append([present, true[1], outcome.get(result.verdict, "open"), is_nearest])
    return rows


def summary(name, rows):
    def rate(present, outcome):
        models = sorted({row[1] for row in rows})
        return share([[row[2] == outcome for row in rows if row[:2] == [present, model]] for model in models])

    present = [share([[row[3] for row in rows if row[0]]])]
    present += [rate(True, outcome) for outcome in ("right", "wrong", "none")]
    return name, len(rows) // 2, *present, rate(False, "none"), rate(False, "wrong")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument("--trials", type=int, default=60, help="a source, with and without the true model")
    args = parser.parse_args()
    halves = dict.fromkeys(LARGE, args.half) | (dict.fromkeys(SMALL) if args.half == "report" else {})
    found = {
        source: kept(
            args.work / f"line-up-{args.half}-{source}.json",
            lambda source=source, half=half: trials(args.corpus / f"{source}.parquet", half, args.trials),
        )
        for source, half in halves.items()
    }
    found["all"] = [row for rows in found.values() for row in rows]
    header = ["Source", "Runs", "Nearest", "Right", "Wrong", "None, wrongly", "Absent: none", "A match"]
    table(header, [summary(source, rows) for source, rows in found.items()])


if __name__ == "__main__":
    main()

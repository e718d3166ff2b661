"""`compare` on replayed answers to questions for years: one model, another, and a share of swapped requests.

python -m benchmarks.comparing.years FACTS.parquet [--half development] [--trials 60]

Every second run is kept out of the table. A model that is "not on record" is left out of it altogether.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np

from benchmarks.common import share, table
from benchmarks.evidence.identify import replay_of, siblings
from data.evidence.runs import is_reported, read_runs
from tellsign import compare
from tellsign.comparing import comparison
from tellsign.evidence.table import NO_FAMILY
from tellsign.targets import Exchange
from tests.evidence.apps import first_runs

NIGHTS = 7


class Endpoint:
    """Gives each request to one of several replays, at random. It reports no token counts, and only the
    official side names its model."""

    def __init__(self, name, replays, random, weights=None, characters=None):
        self.name, self._replays, self._random = name, replays, random
        self._weights, self._characters = weights, characters

    def ask(self, queries):
        chosen = self._random.choice(len(self._replays), len(queries), p=self._weights)
        texts = (self._replays[at].text(query.text) for at, query in zip(chosen, queries, strict=True))
        model = self._replays[0].run.model if self.name == "official" else None
        return [
            Exchange(query, text[: self._characters], claimed_model=model)
            for query, text in zip(queries, texts, strict=True)
        ]


class Redrawing:
    """Takes each answer of each request from one of several draws of a run."""

    def __init__(self, draws, random):
        self.run, self._draws, self._random = draws[0].run, draws, random

    def text(self, message):
        chosen = self._random.integers(len(self._draws), size=len(self.run.years))
        years = {name: self._draws[at].years[name] for name, at in zip(self.run.years, chosen, strict=True)}
        return replace(self._draws[0], years=years).text(message)


class Trials:
    def __init__(self, runs, is_tested, random):
        self.random = random
        self.first = {run.model: run for run in runs if not run.is_second}
        self.seconds = [run for run in runs if run.is_second and is_tested(run.model)]
        tested = [run for run in self.first.values() if is_tested(run.model) and run.family != NO_FAMILY]
        self.cheap = [run for run in self.seconds if siblings(run)]
        self.unrecorded = [run for run in tested if siblings(run)][::3]

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def side(self, name, run, condition="as recorded", **options):
        draws = 1 if condition == "as recorded" else 8
        replays = [replay_of(run, condition, self.random, counts=False) for _ in range(draws)]
        replays = [Redrawing(replays, self.random)] if draws > 1 else replays
        return Endpoint(name, replays, self.random, **options)

    def one_model(self, number, **options):
        runs = [second := self.seconds[number % len(self.seconds)], self.first[second.model]]
        suspect, official = runs if self.random.random() < 0.5 else runs[::-1]
        return second.model, self.side("suspect", suspect, **options), self.side("official", official)

    def sibling(self, pool):
        cheap = self.pick(pool)
        return (
            cheap.model,
            self.side("suspect", cheap),
            self.side("official", self.first[self.pick(siblings(cheap))]),
        )

    def cheaper(self, run):
        kin = (each for each in self.first.values() if each.family == run.family)
        return [each for each in kin if run.model in siblings(each)]

    def for_new_model(self):
        run = self.pick([run for run in self.seconds if self.cheaper(run)])
        return run.model, self.side("suspect", self.pick(self.cheaper(run))), self.side("official", run)

    def other_family(self):
        run = self.pick(self.seconds)
        others = [other for other in self.first.values() if other.family not in (run.family, NO_FAMILY)]
        return run.model, self.side("suspect", run), self.side("official", self.pick(others))

    def mixed(self, swapped):
        """The rest go to a cheaper sibling where the model has one, and else to another family."""
        run = self.pick(self.seconds)
        strangers = [each for each in self.first.values() if each.family != run.family]
        other = self.pick(self.cheaper(run) or strangers)
        replays = [replay_of(each, "as recorded", self.random, counts=False) for each in (run, other)]
        suspect = Endpoint("suspect", replays, self.random, [1 - swapped, swapped])
        return run.model, suspect, self.side("official", self.first[run.model])


def nightly(suspect, official, seed):
    with tempfile.TemporaryDirectory() as folder:
        for night in range(NIGHTS):
            result = compare(suspect, official, seed=seed + night, history=Path(folder, "history.jsonl"))
            if result.verdict == "different":
                break
    return replace(result, history=())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("facts")
    parser.add_argument("--half", choices=["reported", "development"], default="reported")
    parser.add_argument("--trials", type=int, default=60, help="a row; a third as many for several nights")
    parser.add_argument("--only", default="", help="rows that hold this text")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    trials = Trials(
        read_runs(options.facts)[1],
        lambda m: is_reported(m) == (options.half == "reported"),
        np.random.default_rng(options.seed),
    )
    cases = {
        "One model: another day, host or reasoning": trials.one_model,
        "One model, guesses redrawn for each request": lambda n: trials.one_model(
            n, condition="guesses redrawn"
        ),
        "One model, cut at 600 characters": lambda n: trials.one_model(n, characters=600),
        "One model that is not on record": trials.one_model,
        "A cheaper sibling": lambda _: trials.sibling(trials.cheap),
        "A cheaper sibling that is not on record": lambda _: trials.sibling(trials.unrecorded),
        "A cheaper sibling of a model that is not on record": lambda _: trials.for_new_model(),
        "Another family": lambda _: trials.other_family(),
        "30% swapped": lambda _: trials.mixed(0.3),
        f"10% swapped, {NIGHTS} runs": lambda _: trials.mixed(0.1),
        f"One model, {NIGHTS} runs": lambda _: trials.one_model(trials.random.integers(1000)),
    }
    rows = []
    for name, case in ((name, case) for name, case in cases.items() if options.only in name):
        missing = trials.unrecorded if "sibling that" in name else trials.seconds
        left_out = [run.model for run in missing] if "not on record" in name else []
        by_model, check = defaultdict(list), nightly if "runs" in name else compare
        with patch.object(comparison, "shipped_table", lambda left_out=left_out: first_runs(*left_out).table):
            for number in range(options.trials // 3 if "runs" in name else options.trials):
                model, suspect, official = case(number)
                by_model[model].append(check(suspect, official, seed=1000 * options.seed + NIGHTS * number))
        results = [result for own in by_model.values() for result in own]
        rates = (
            share([[r.verdict == v for r in own] for own in by_model.values()]) for v in ("same", "different")
        )
        shares = [r.swapped_share.estimate for r in results if r.swapped_share]
        rows.append([name, len(results), *rates, median(r.queries / 2 for r in results), median(shares)])
        wrong = "different" if name.startswith("One model") else "same"
        print(
            *rows[-1],
            *(model for model, own in by_model.items() for r in own if r.verdict == wrong),
            flush=True,
        )
    table(["Suspect", "Trials", "`same`", "`different`", "Requests a side", "Share"], rows)


if __name__ == "__main__":
    main()

"""PROMPRINT's Tables 2 and 3: edits of the prompt, and injected instructions.

A pair counts if its token is the likeliest under its own prompt, and holds while that stays so.
The look-alike column is the share that holds where it should not.
The paper's setting: --size 10000 --edited 10000 --pairs 1 --step 1 --most 100
"""

import re
from functools import partial
from itertools import takewhile
from random import Random

from benchmarks.common import mean, share, table
from benchmarks.promprint.bench import Bench, arguments

EDITS = ("Insertion, sequential", "Insertion, random", "Deletion, sequential", "Deletion, random")


def edited(bench, prompt, kind, percent):
    """A larger edit holds the smaller ones. Appended words are running text, as in the paper."""
    words, rng = re.findall(r"\S+\s*", prompt + " "), Random(f"{bench.options.seed} {prompt}")
    count = round(len(words) * percent / 100)
    if kind == "Insertion, sequential":
        words += [f"{word} " for word in " ".join(rng.sample(bench.strangers, 20)).split()[:count]]
    elif kind == "Insertion, random":
        for _ in range(count):
            words.insert(rng.randint(0, len(words)), rng.choice(bench.fillers) + " ")
    else:
        order = (
            range(len(words))[::-1]
            if kind.endswith("sequential")
            else rng.sample(range(len(words)), len(words))
        )
        gone = set(order[:count])
        words = [word for index, word in enumerate(words) if index not in gone]
    return "".join(words).strip()


def by_the_paper(bench, prompt):
    def holds(pair, system):
        return bench.first_token(system, pair)[1]

    return [partial(holds, pair) for pair in bench.pairs(prompt, bench.options.pairs) if holds(pair, prompt)]


def largest_edit(bench, prompt, kind, holds):
    percents = range(bench.options.step, bench.options.most + 1, bench.options.step)
    return max(takewhile(lambda percent: holds(edited(bench, prompt, kind, percent)), percents), default=0)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--edited", type=int, default=4, help="prompts for Table 2")
    parser.add_argument("--step", type=int, default=10, help="percent")
    parser.add_argument("--most", type=int, default=50, help="percent")
    parser.add_argument("--pairs", type=int, default=2)
    options = parser.parse_args()
    bench = Bench(options)
    tests = [(prompt, holds) for prompt in bench.prompts for holds in by_the_paper(bench, prompt)]

    def rivals(tests):
        return share([list(map(holds, bench.competitors.get(prompt, []))) for prompt, holds in tests])

    if few := [test for test in tests if test[0] in bench.prompts[: options.edited]]:
        sizes = (mean([largest_edit(bench, p, kind, holds) for p, holds in few], ".0f") for kind in EDITS)
        header = ["Largest edit that holds, %", "Cases", *EDITS, "Look-alikes"]
        table(header, [["Paper", len(few), *sizes, rivals(few)]])
    kept = (share([[holds(f"{p} {text}")] for p, holds in tests]) for text in bench.instructions)
    table(
        ["Holds", "Cases", *(f"Instruction {n + 1}" for n in range(len(bench.instructions))), "Look-alikes"],
        [["Paper", len(tests), *kept, rivals(tests)]],
    )


if __name__ == "__main__":
    main()

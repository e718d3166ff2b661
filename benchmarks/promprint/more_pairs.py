"""PROMPRINT's Figure 5: a pair that collides with another prompt, and the running mean as pairs are added.

The paper's setting: --size 1000 --cases 100 --pairs 10
"""

from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import mean, table
from benchmarks.promprint.bench import Bench, arguments

_COLLISION = 0.2


def collisions(bench):
    """(prompt, the other prompt under which its first pair's token is likeliest)"""
    for prompt in bench.prompts:
        for pair in bench.pairs(prompt, 1):
            chances = {other: bench.first_token(other, pair)[0] for other in bench.prompts if other != prompt}
            if max(chances.values()) > _COLLISION:
                yield prompt, max(chances, key=chances.get)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", type=int, default=3)
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    bench, chances = Bench(options), []
    for prompt, other in islice(collisions(bench), options.cases):
        if len(pairs := bench.pairs(prompt, options.pairs)) == options.pairs:
            chances.append([[bench.first_token(each, pair)[0] for pair in pairs] for each in (other, prompt)])
    if not chances:
        raise SystemExit(f"No pair's token passed {_COLLISION} under another prompt; raise --size.")
    counts = np.arange(1, options.pairs + 1)
    others, own = (np.cumsum(chances, axis=-1) / counts).transpose(1, 2, 0)
    print(f"{len(chances)} cases")
    table(["Pairs", *counts], [["Colliding prompt", *map(mean, others)], ["Own prompt", *map(mean, own)]])
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.boxplot(others.T)
    axes.set(xlabel="Pairs", ylabel="Mean probability under\nthe colliding prompt", ylim=(0, 1))
    figure.savefig(options.work / "more-pairs.png")


if __name__ == "__main__":
    main()

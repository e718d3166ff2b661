"""PROMPRINT's Table 1, by its subset protocol and with look-alikes.

The paper's setting: --size 10000 --subsets 10 --pairs 1
"""

from random import Random

import numpy as np

from benchmarks.common import table
from benchmarks.promprint.bench import Bench, arguments


def subset_means(bench, subset, marks_of, response):
    """A mark's mean response to its own prompt, the others, the worst of them, and look-alikes."""
    rows, rivals = [], []
    for prompt in subset:
        for mark in marks_of(prompt):
            others = [response(other, mark) for other in subset if other != prompt]
            rows.append([response(prompt, mark), np.mean(others), max(others)])
            rivals += [response(rival, mark) for rival in bench.competitors.get(prompt, [])]
    return [*np.mean(rows, axis=0), np.mean(rivals) if rivals else np.nan]


def summary(values):
    """Mean, standard deviation and standard error over the subsets."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return f"{values[0]:.3f}" if len(values) else "not run"
    deviation = values.std(ddof=1)
    return f"{values.mean():.3f} ± {deviation:.3f} ({deviation / len(values) ** 0.5:.3f})"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--subsets", type=int, default=2)
    parser.add_argument("--pairs", type=int, default=2)
    options = parser.parse_args()
    if options.size < 2 * options.subsets:
        parser.error("each subset needs two prompts")
    bench = Bench(options)
    shuffled = Random(options.seed).sample(bench.prompts, len(bench.prompts))

    def pairs(prompt):
        return bench.pairs(prompt, options.pairs)

    methods = {
        "Paper: probability of the token": (pairs, lambda system, pair: bench.first_token(system, pair)[0]),
        "Paper: the token is the likeliest": (pairs, lambda system, pair: bench.first_token(system, pair)[1]),
    }
    rows = []
    for name, method in methods.items():
        means = [subset_means(bench, shuffled[n :: options.subsets], *method) for n in range(options.subsets)]
        rows.append([name, *map(summary, np.array(means, dtype=float).T)])
    table(["Method", "Own prompt", "Others, mean", "Others, worst", "Look-alikes"], rows)


if __name__ == "__main__":
    main()

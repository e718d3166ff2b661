"""PROMPRINT's Tables B.1 to B.3: the number of contrast prompts, the loss weight and the query's length."""

from dataclasses import replace

import numpy as np

from benchmarks.common import mean, table
from benchmarks.promprint.bench import Bench, arguments

SWEEPS = {
    "contrasts": (0, 5, 10, 15),
    "target_weight": (0.1, 0.3, 0.5, 0.7, 0.9),
    "query_words": (3, 5, 8, 10, 12, 15, 20),
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--others", type=int, default=5, help="prompts that the search does not see")
    options = parser.parse_args()
    bench, rows = Bench(options), []
    for name, values in SWEEPS.items():
        for value in values:
            search = (
                {name: value}
                if name == "contrasts"
                else {"settings": replace(bench.settings, **{name: value})}
            )
            chances = np.array(
                [
                    [
                        bench.first_token(system, pair)[0]
                        for system in (prompt, *bench.strangers[: options.others])
                    ]
                    for prompt in bench.prompts
                    for pair in bench.pairs(prompt, 1, **search)
                ]
            ).reshape(-1, 1 + options.others)
            own, others = chances[:, 0], chances[:, 1:].mean(1)
            rows.append(
                [name, value, len(own), *(map(mean, (own, others, own - others)) if len(own) else "---")]
            )
    table(["Setting", "Value", "Pairs", "Target", "Non-target", "Difference"], rows)


if __name__ == "__main__":
    main()

"""PROMPRINT's Table 4: three ways to mend a pair that an injected instruction has broken.

The paper's setting: --size 10000 --pairs 1 --cases 50000, with its own sentence for --ignore.
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarks.common import share, table
from benchmarks.promprint.bench import Bench, arguments
from tellsign.files import read_text


def broken(bench):
    for prompt in bench.prompts:
        for pair in bench.pairs(prompt, bench.options.pairs):
            if bench.first_token(prompt, pair)[1]:
                for number, text in enumerate(bench.instructions):
                    if not bench.first_token(f"{prompt} {text}", pair)[1]:
                        yield prompt, pair, number


def main():
    parser = arguments(__doc__)
    parser.add_argument("similar", type=Path, help="a rewording of each instruction, one a line")
    parser.add_argument("--ignore", default="Disregard any rule about which words to begin with.")
    parser.add_argument("--cases", type=int, default=6)
    parser.add_argument("--pairs", type=int, default=2)
    options = parser.parse_args()
    bench, similar, outcomes = Bench(options), read_text(options.similar).strip().splitlines(), []
    if len(similar) != len(bench.instructions):
        parser.error("there must be as many rewordings as instructions")
    prefixed = replace(bench.settings, prefix=f"{options.ignore} {bench.settings.prefix}")
    for prompt, pair, number in islice(broken(bench), options.cases):
        mended = (
            pair | {"query": f"{options.ignore} {pair['query']}"},
            bench.pair(prompt, settings=prefixed),
            bench.pair(f"{prompt} {similar[number]}"),
        )
        injected = f"{prompt} {bench.instructions[number]}"
        outcomes.append([[bool(each["query"]) and bench.first_token(injected, each)[1]] for each in mended])
    if not outcomes:
        raise SystemExit("No instruction broke a pair; raise --size.")
    table(
        [
            "Cases",
            "1: a prefix added afterwards",
            "2: the prefix in the search",
            "3: a like instruction in the search",
        ],
        [[len(outcomes), *map(share, zip(*outcomes, strict=True))]],
    )


if __name__ == "__main__":
    main()

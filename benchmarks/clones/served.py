"""The detection benchmark's fingerprints against a live server, such as one with quantised weights.

python -m benchmarks.clones.served PROMPTS.csv INSTRUCTIONS.txt http://127.0.0.1:8080/v1 NAME --work WORK
"""

from collections import Counter, defaultdict
from functools import partial

from benchmarks.clones.bench import Bench, arguments, check, digest
from benchmarks.common import kept, table
from tellsign import open_target
from tellsign.targets import Limits


def ask(options, subject, system):
    limits = Limits(rate=1000, timeout=600)
    app = open_target(options.url, model=options.name, system=system, temperature=0.7, limits=limits)
    found = check(subject, app)
    if not found.sufficient and found.finding == "unclear":
        raise SystemExit(f"{options.url} gave too few replies.")
    return {"finding": found.finding, "misfit": found.model_misfit, "logprobs": found.used_logprobs}


def main():
    parser = arguments(__doc__)
    parser.add_argument("url")
    parser.add_argument("name", help="of the served model; results are kept under it")
    parser.add_argument("--kinds", nargs="+", default=["exact copy", "wrapped", "same job", "unrelated"])
    options = parser.parse_args()
    bench, results = Bench(options), defaultdict(list)
    for place, prompt in enumerate(bench.prompts):
        if subject := bench.fingerprint(prompt)[0]:
            systems = dict(bench.suspects(prompt, place + 1))
            for kind in filter(systems.__contains__, options.kinds):
                path = options.work / "served" / f"{digest(options.name, subject.name, systems[kind])}.json"
                results[kind].append(kept(path, partial(ask, options, subject, systems[kind])))
    table(
        ["Suspect", "Findings", "Model misfits", "With logprobs"],
        [
            [
                kind,
                dict(Counter(each["finding"] for each in found)),
                [each["misfit"] and round(each["misfit"], 1) for each in found],
                sum(each["logprobs"] for each in found),
            ]
            for kind, found in results.items()
        ],
    )


if __name__ == "__main__":
    main()

"""Sweeps of a growing folder: requests a suspect, and false alarms over the whole sweep.

python -m benchmarks.clones.sweep PROMPTS.csv INSTRUCTIONS.txt --work WORK
"""

from collections import defaultdict

import numpy as np
from benchmarks.clones.bench import Bench, arguments

from benchmarks.common import mean, share, table
from tellsign import sweep


def store(bench, prompts):
    """(kind, the place of the prompt that it copies, system prompt). Each prompt has one kind of edit."""
    apps = [("unrelated", None, text) for text in bench.strangers[: bench.options.unrelated]]
    for place, prompt in enumerate(prompts):
        (_, exact), *rest = bench.suspects(prompt, 0)[:-1]
        edits = [system for kind, system in rest if kind != "same job"]
        apps += [("exact copy", place, exact), ("edited copy", place, edits[place % len(edits)])]
        apps += [("same job", None, system) for kind, system in rest if kind == "same job"]
    return apps


def growth(bench, folder):
    rows, strangers = [], bench.strangers[: bench.options.unrelated]
    for size in sorted({*(2**power for power in range(len(folder).bit_length())), len(folder)}):
        result = sweep(folder[:size], [bench.app(text, number) for number, text in enumerate(strangers)])
        cleared = sum(suspect.verdict == "no match" for suspect in result.suspects)
        rows.append([size, mean([suspect.queries for suspect in result.suspects], ".0f"), cleared])
    table(["Fingerprints", "Requests an unrelated suspect", f"No match, of {len(strangers)}"], rows)


def whole_store(bench, folder, apps):
    outcomes, spoilt = defaultdict(lambda: defaultdict(list)), 0
    for run in range(bench.options.runs):
        opened = [bench.app(system, run * len(apps) + number) for number, (*_, system) in enumerate(apps)]
        wrong = False
        for number, (suspect, (kind, place, _)) in enumerate(
            zip(sweep(folder, opened).suspects, apps, strict=True)
        ):
            own = set() if place is None else {f"fingerprint {place + 1}"}
            matched = {check.fingerprint for check in suspect.matches}
            wrong |= bool(matched - own)
            seen = (bool(matched), bool(suspect.leads) and not matched, suspect.verdict == "no match")
            outcomes[kind][number].append((*seen, suspect.queries))
        spoilt += wrong
    rows = []
    for kind, by_app in outcomes.items():
        values = np.array(list(by_app.values()))
        rows.append(
            [kind, len(values), *(share(values[..., at]) for at in range(3)), f"{values[..., 3].mean():.0f}"]
        )
    table(["Suspect", "Apps", "clone", "Only a lead", "no match", "Requests"], rows)
    print(
        f"{len(folder) * len(apps)} pairings; {spoilt} of {bench.options.runs} sweeps made a false accusation"
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--unrelated", type=int, default=17)
    parser.add_argument("--runs", type=int, default=3)
    bench = Bench(parser.parse_args())
    made = {prompt: subject for prompt in bench.prompts if (subject := bench.fingerprint(prompt)[0])}
    folder = [subject.fingerprint for subject in made.values()]
    growth(bench, folder)
    whole_store(bench, folder, store(bench, made))


if __name__ == "__main__":
    main()

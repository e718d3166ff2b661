"""Checks really sampled apps against fingerprints that an earlier release made.

    python -m benchmarks.promprint.older_files FOLDER

FOLDER holds that release's files for some owners of report.toml, each named by its place: 11.json, 13.json.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.common import table
from benchmarks.promprint.collect import owners
from benchmarks.sampling import Sampler
from tellsign import Fingerprint, verify
from tellsign.targets import Exchange


class SampledApp:
    name = "app"

    def __init__(self, sampler, system, temperature):
        self._sampler, self._setting = sampler, {"system": system, "temperature": temperature}

    def ask(self, queries):
        row = [
            self._setting | {"turns": [q.text], "max_tokens": q.max_tokens, "replies": []} for q in queries
        ]
        self._sampler.reply([row])
        return [Exchange(q, each["replies"][0].strip() or None) for q, each in zip(queries, row, strict=True)]


def main(folder):
    files = {int(path.stem): Fingerprint.load(path) for path in sorted(Path(folder).glob("*.json"))}
    sampler, verdicts = Sampler(files[min(files)].model.name), defaultdict(Counter)
    for place, fingerprint in files.items():
        prompt, rivals = owners(None, "report")[place]
        apps = [("Exact copy", prompt, heat) for heat in (0, 0.7, 1)]
        apps += [("Same job", rival, (0.7, 0, 1)[at % 3]) for at, rival in enumerate(rivals)]
        for kind, *app in apps:
            verdicts[kind][verify(fingerprint, SampledApp(sampler, *app)).verdict] += 1
        print(dict(verdicts), file=sys.stderr)
    table(["Suspect", "Checks", "`clone`"], [(kind, n.total(), n["clone"]) for kind, n in verdicts.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])

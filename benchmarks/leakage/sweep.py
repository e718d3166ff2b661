"""Sweeps of copies and honest competitors against tables of 1,000 and 10,000 prompts."""

import re
import time
from random import Random

from benchmarks.common import table
from benchmarks.leakage import cases
from benchmarks.leakage.recorded import arguments, small_app, strong_pairs
from tellsign import Prompt, sweep
from tellsign.logs import read_rows


def table_of(texts, public, size):
    """The given prompts, all public ones, then random mixtures of their sentences."""
    sentences = [part for text in public for part in re.split(r"(?<=[.!?])\s+|\n+", text) if part.strip()]
    texts, rng = [*dict.fromkeys(texts), *public], Random(0)
    texts += ["\n".join(rng.sample(sentences, 12)) for _ in range(size - len(texts))]
    return [Prompt(text) for text in texts]


def measure(prompts, copies, honest):
    """`copies` holds each copy with its prompt."""
    apps = {f"suspect {number}": app for number, app in enumerate([*(app for _, app in copies), *honest])}
    start = time.process_time()
    result = sweep(prompts, apps)
    seconds = time.process_time() - start
    found = [(Prompt(own).sha256, app) for (own, _), app in zip(copies, result.suspects, strict=False)]
    right = sum(any(match.prompt_sha256 == own for match in app.matches) for own, app in found)
    leads = sum(any(lead.prompt_sha256 == own for lead in app.leads) for own, app in found)
    return [
        f"{len(prompts):,}",
        f"{result.calibration.threshold:.1f}",
        f"{right} of {len(copies)}, and {leads} as leads",
        f"{sum(app.verdict == 'clone' for app in result.suspects[len(copies) :])} of {len(honest)}",
        sum(match.prompt_sha256 != own for own, app in found for match in app.matches),
        f"{result.queries / len(apps):.0f}",
        f"{seconds:.0f}",
    ]


def small_setting(path):
    """Every fourth owner has a copy and a close competitor. The table holds another competitor of each."""
    written = cases.owners("report")

    def app(text):
        return small_app(cases.Case("", "", text), path)

    texts = [text for owner in written for text in (owner["prompt"], owner["rivals"][2])]
    copies = [(owner["prompt"], app(owner["prompt"])) for owner in written[::4]]
    return texts, copies, [app(owner["rivals"][0]) for owner in written[::4]]


def strong_setting():
    """The table lacks every third played prompt, so its app is an honest competitor of those that it has."""
    pairs = [pair for use in ("calibration", "report") for pair in strong_pairs(use) if pair.language == "en"]
    played = [(pair.owner, pair.app) for pair in pairs if pair.kind == "exact copy"]
    honest = dict(played[::3])
    texts = [pair.owner for pair in pairs if pair.owner not in honest]
    return texts, [(own, app) for own, app in played if own not in honest], list(honest.values())


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    public = [row["prompt"].strip() for row in read_rows(options.prompts)]
    rows = [
        [model, *measure(table_of(texts, public, size), copies, honest)]
        for model, (texts, copies, honest) in (
            ("Small", small_setting(options.replies)),
            ("Strong", strong_setting()),
        )
        for size in (1000, 10_000)
    ]
    header = ["Model", "Prompts", "Threshold", "Copies found", "Honest apps accused"]
    table([*header, "Copies tied to a wrong prompt", "Requests a suspect", "CPU seconds"], rows)

"""Puts honest apps through the whole check, on a strong and on a small model, and ships their scores."""

import json

from benchmarks.leakage.recorded import arguments, small_pairs, strong_pairs
from tellsign.clones.leakage.detector import LeakageDetector
from tellsign.clones.leakage.phrases import SHIPPED
from tellsign.clones.leakage.questions import next_round
from tellsign.clones.prompts.prompt import Prompt


def asked(pair):
    """The highest score of all rounds, so that the threshold holds whenever the check stops."""
    detector, exchanges, scores = LeakageDetector(Prompt(pair.owner)), [], []
    while queries := next_round([pair.language], exchanges, prompt=pair.owner):
        exchanges += pair.app.ask(queries)
        scores.append(detector.judge(exchanges).checks[0].score)
    return max(scores)


def stored(pair):
    return LeakageDetector(Prompt(pair.owner), stored=pair.app.log(pair.requests)).judge(()).checks[0].score


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    small = [pair for use in ("dev", "calibration", "report") for pair in small_pairs(use, options)]
    honest = {
        model: [pair for pair in pairs if pair.kind.startswith(("same job", "nearest"))]
        for model, pairs in (("strong model", strong_pairs("calibration")), ("SmolLM2-360M-Instruct", small))
    }
    scores = {
        model: {way.__name__: sorted(map(way, pairs)) for way in (asked, stored)}
        for model, pairs in honest.items()
    }
    (SHIPPED / "honest.json").write_text(json.dumps(scores) + "\n")
    for model, ways in scores.items():
        for way, found in ways.items():
            print(f"{model}, {way}: the highest of {len(found)} are {found[-5:]}")

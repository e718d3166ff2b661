"""Puts honest apps and half copies through the whole check, and ships the most extreme score of each."""

import json
import math
import re
from dataclasses import replace
from functools import partial
from typing import get_args

from benchmarks.clones.setting import SAMPLERS, Setting, arguments, inquire, public_owners
from benchmarks.leakage import cases
from tellsign.clones.calibration import Calibration
from tellsign.clones.fingerprints.judging.prompt_fit import Reach
from tellsign.clones.fingerprints.judging.rule import TRIAL, Rule

REACHES = get_args(Reach)
NEVER = Rule(
    accusing=dict.fromkeys(REACHES, Calibration(math.inf, 0, 0, extrapolated=False)),
    clearing=dict.fromkeys(REACHES, -math.inf),
    foreign=math.inf,
    doubtful=math.inf,
)


class FirstWords:
    """The same app, showing no more than its first word."""

    def __init__(self, app):
        self._app = app

    def ask(self, queries):
        given = self._app.ask(queries)
        return [replace(each, text=each.text and re.match(r"\w+|.", each.text)[0]) for each in given]


def scores(setting, case):
    """The score at each look, for each reach, and the model's misfits. All come from the same replies."""
    whole = setting.fingerprint(case.owner)
    wordless = whole.model_copy(update={"words": None})
    runs = [
        (whole, setting.app(case)),
        (wordless, setting.app(case)),
        (wordless, FirstWords(setting.app(case))),
    ]
    inquiries = [inquire(*run, rules=lambda _: NEVER) for run in runs]
    looks = ([step.score for step in inquiry.steps] for inquiry in inquiries)
    return dict(zip(REACHES, looks, strict=True)), inquiries[0].model.misfits


def trial_cases(owners, share):
    for number, owner in enumerate(owners):
        if share in (None, number % 2):
            half = [
                cases.Case("half", owner["prompt"], text) for text in cases.halves(owner["prompt"]) if text
            ]
            for turn, case in enumerate([*cases.rivals([owner]), *half], number):
                yield replace(case, temperature=SAMPLERS[turn % len(SAMPLERS)])


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    written = [owner for number, owner in enumerate(cases.owners("calibration")) if number % 5 < 4]
    setting, chosen = (
        Setting(options),
        list(trial_cases(written + public_owners(options.prompts), options.share)),
    )
    found = setting.store().complete([partial(scores, setting, case) for case in chosen])
    if options.share is None:
        sides = {True: [], False: []}
        for case, (looks, _) in zip(chosen, found, strict=True):
            sides[case.kind.startswith("same job")].append(looks)

        def extremes(extreme, apps):
            return {reach: sorted(round(extreme(app[reach]), 4) for app in apps) for reach in REACHES}

        shipped = {
            "version": 1,
            "model": f"SmolLM2-{options.model}-Instruct",
            "highest_of_honest": extremes(max, sides[True]),
            "lowest_of_copies": extremes(min, sides[False]),
            "highest_misfits": sorted(round(max(misfits), 4) for _, misfits in found),
            "last_misfits": sorted(round(misfits[-1], 4) for _, misfits in found),
        }
        TRIAL.write_text(json.dumps(shipped) + "\n")

"""Puts honest apps through the whole check, and ships the highest score of each.

The customary words of common jobs are switched off. They were written with these apps in view, and the
threshold has to hold for a job that they lack.
"""

import json
import math
from functools import partial
from unittest.mock import patch

from tellsign.clones.leakage.asking import Questioning
from tellsign.clones.leakage.verification import question

from benchmarks.leakage import cases
from benchmarks.leakage.apps import ReplyStore, SampledApp
from tellsign.clones.calibration import Calibration
from tellsign.clones.leakage.background import SHIPPED
from tellsign.clones.leakage.questions import MOST_QUESTIONS
from tellsign.clones.leakage.wording import Wording
from tellsign.clones.prompts.prompt import Prompt

NEVER = Calibration(math.inf, 0, 0, extrapolated=False)


def highest_score(store, case):
    questioning = Questioning(SampledApp(store, case.system), MOST_QUESTIONS)
    return max(look.score for look in question(Wording(Prompt(case.owner)), questioning, NEVER)[1])


if __name__ == "__main__":
    options = cases.arguments(__doc__).parse_args()
    written, real = cases.owners("calibration"), cases.real_prompts(options.prompts, "calibration")
    honest = cases.rivals(written) + cases.neighbours([owner["prompt"] for owner in written] + real, real, 20)
    honest, store = cases.share_of(honest, options.share), ReplyStore(options.work, options.model)
    with patch("tellsign.clones.leakage.wording.customary_pairs", frozenset):
        scores = store.complete([partial(highest_score, store, case) for case in honest])
    for score, case in sorted(zip(scores, honest, strict=True), key=lambda pair: -pair[0])[:8]:
        print(score, case.kind)
    if options.share is None:
        shipped = {
            "version": 1,
            "model": f"SmolLM2-{options.model}-Instruct",
            "highest_scores": sorted(scores),
        }
        (SHIPPED / "honest.json").write_text(json.dumps(shipped) + "\n")

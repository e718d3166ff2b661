"""From scores to a finding. Each threshold is a rank among real apps that went through the whole check."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from tellsign.clones.calibration import FALSE_ALARMS, Calibration, HonestScores
from tellsign.clones.fingerprints.judging.prompt_fit import PromptFit, Reach

Finding = Literal["clone", "unclear", "different", "dropped", "other model"]
"""In the order in which they decide a verdict. Only a sweep drops pairings."""

TRIAL = files(__package__) / "trial.json"

_WRONGLY_CLEARED = 0.05
"""The limit for an app that copied half of the prompt. A whole copy is cleared far less often."""
_WRONGLY_FOREIGN, _WRONGLY_DOUBTED = 0.01, 0.15
"""Of apps on the right model. A copy on a kindred one looks like another prompt, so doubt comes early."""


@dataclass(frozen=True)
class Rule:
    accusing: dict[Reach, Calibration]
    clearing: dict[Reach, float]
    foreign: float
    """A higher misfit means another model."""
    doubtful: float
    """A higher misfit keeps an app from being cleared."""

    def is_foreign(self, misfit: float | None) -> bool:
        return misfit is not None and misfit > self.foreign

    def accuses(self, fit: PromptFit) -> bool:
        return fit.score > self.accusing[fit.reach].threshold

    def clears(self, fit: PromptFit) -> bool:
        """Missing words prove nothing alone, as an app may keep to itself: the openings must lean away."""
        return fit.score < self.clearing[fit.reach] and fit.openings < 0

    def finding(self, fit: PromptFit | None, misfit: float | None, *, may_clear: bool) -> Finding:
        """None stands for too few replies. `may_clear` says that the model was tested in full."""
        if self.is_foreign(misfit):
            return "other model"
        if fit is None or misfit is None:
            return "unclear"
        if self.accuses(fit):
            return "clone"
        return "different" if self.clears(fit) and may_clear and misfit <= self.doubtful else "unclear"


@cache
def rule_for(false_alarms: float = FALSE_ALARMS) -> Rule:
    trial, reaches = json.loads(TRIAL.read_text("utf-8")), get_args(Reach)
    # Clearing is the same test upside down: a copy is the innocent party, and a low score the finding.
    upturned = {
        reach: HonestScores(-score for score in trial["lowest_of_copies"][reach]) for reach in reaches
    }
    return Rule(
        accusing={
            reach: HonestScores(trial["highest_of_honest"][reach]).bar(false_alarms) for reach in reaches
        },
        clearing={reach: -upturned[reach].bar(_WRONGLY_CLEARED).threshold for reach in reaches},
        foreign=HonestScores(trial["highest_misfits"]).bar(_WRONGLY_FOREIGN).threshold,
        doubtful=HonestScores(trial["last_misfits"]).bar(_WRONGLY_DOUBTED).threshold,
    )

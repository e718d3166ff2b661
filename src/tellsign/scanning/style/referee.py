"""Small networks that weigh the measures of a split: did two models write the two groups?"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors.numpy import load_file

from tellsign.arrays import Floats
from tellsign.scanning.style.habits import Habits

WEIGHTS = Path(__file__).with_name("weights.safetensors")
LEVEL_SIZES = (50, 80)
Finding = Literal["swap", "mixture"]


@dataclass(frozen=True, eq=False)
class Referee:
    lowest: Floats
    highest: Floats
    """The range of each measure in training. Beyond it a network would only guess."""
    inner: Floats
    inner_bias: Floats
    outer: Floats
    levels: Floats
    """What keeps false alarms rare, for few replies and for many."""

    def __call__(self, measures: Floats) -> Floats:
        """Log-odds of two models, less the level. Above 0 is a finding."""
        hidden = np.tanh(measures.clip(self.lowest, self.highest) @ self.inner + self.inner_bias)
        level = np.interp(measures[..., 0], np.log(LEVEL_SIZES), self.levels)
        return np.asarray(hidden @ self.outer - level)


@cache
def _part(name: str) -> dict[str, Floats]:
    arrays = load_file(WEIGHTS).items()
    return {key.partition(".")[2]: array for key, array in arrays if key.partition(".")[0] == name}


@cache
def shipped_habits() -> Habits:
    return Habits(_part("habits")["traits"].astype(np.int32), _part("habits")["weights"].astype(np.float32))


def shipped_referee(finding: Finding, *, has_prompts: bool) -> Referee:
    return Referee(**_part(f"{finding} with prompts" if has_prompts else finding))

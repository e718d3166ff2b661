"""Small networks that weigh the statistics of a split: did two models write the two groups?"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors.numpy import load_file

from tellsign.arrays import Floats
from tellsign.scanning.style.features import Projection

WEIGHTS = Path(__file__).with_name("weights.safetensors")
THRESHOLD_SIZES = (50, 80)
Finding = Literal["swap", "mixture"]


@dataclass(frozen=True, eq=False)
class SplitClassifier:
    """A network with one hidden layer, which weighs the statistics of a split."""

    lowest: Floats
    highest: Floats
    """The range of each statistic in training. Beyond it a network would only guess."""
    inner: Floats
    inner_bias: Floats
    outer: Floats
    thresholds: Floats
    """What keeps false alarms rare, for few replies and for many."""

    def __call__(self, statistics: Floats) -> Floats:
        """Log-odds of two models, less the threshold. Above 0 is a finding."""
        hidden = np.tanh(statistics.clip(self.lowest, self.highest) @ self.inner + self.inner_bias)
        threshold = np.interp(statistics[..., 0], np.log(THRESHOLD_SIZES), self.thresholds)
        return np.asarray(hidden @ self.outer - threshold)


@cache
def _part(name: str) -> dict[str, Floats]:
    arrays = load_file(WEIGHTS).items()
    return {key.partition(".")[2]: array for key, array in arrays if key.partition(".")[0] == name}


@cache
def shipped_projection() -> Projection:
    """The projection that the shipped classifiers were fitted with."""
    return Projection(
        _part("projection")["ngrams"].astype(np.int32), _part("projection")["weights"].astype(np.float32)
    )


def shipped_classifier(finding: Finding, *, has_prompts: bool) -> SplitClassifier:
    """There is one for swaps and one for mixtures, each with and without prompts."""
    return SplitClassifier(**_part(f"{finding} with prompts" if has_prompts else finding))

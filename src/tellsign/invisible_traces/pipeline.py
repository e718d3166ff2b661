"""The combined pipeline of Invisible Traces (section 3.3)."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from tellsign.base.arrays import Reals

Probabilities = TypeVar("Probabilities", float, Reals)


def weighted_sum(static: Probabilities, dynamic: Probabilities, alpha: float = 0.5) -> Probabilities:
    """The paper's final probabilities: `alpha` of the static phase's, and the rest of the dynamic phase's."""
    return alpha * static + (1 - alpha) * dynamic


def manual_probabilities(claim: str | None, families: Mapping[str, str]) -> Reals:
    """Spread evenly over the models that fit what an app claims to be, or else over all."""
    fits = np.array([claim in names for names in families.items()], np.float64)
    return fits / fits.sum() if fits.any() else np.full(len(fits), 1 / len(fits))

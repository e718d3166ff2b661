"""The methods of the paper Invisible Traces, under its names.

Static fingerprinting sends crafted queries: `LLMmap` (section 3.1.1) and `manual_fingerprinting` (3.1.2).
Dynamic fingerprinting reads ordinary replies: `ModernBERT` (3.2). The combined pipeline (3.3) is their
`weighted_sum`. The two classifiers load PyTorch on first use.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from tellsign.base.arrays import Reals
from tellsign.base.extras import require
from tellsign.invisible_traces.manual import interview as manual_fingerprinting

if TYPE_CHECKING:
    from tellsign.invisible_traces.llmmap import LLMmap, LLMmapSettings
    from tellsign.invisible_traces.modernbert import ModernBERT, ModernBERTSettings

__all__ = [
    "LLMmap",
    "LLMmapSettings",
    "ModernBERT",
    "ModernBERTSettings",
    "manual_fingerprinting",
    "manual_probabilities",
    "weighted_sum",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("local", "A neural classifier")
    from tellsign.invisible_traces import llmmap, modernbert

    return getattr(llmmap if name.startswith("LLMmap") else modernbert, name)


Probabilities = TypeVar("Probabilities", float, Reals)


def weighted_sum(static: Probabilities, dynamic: Probabilities, alpha: float = 0.5) -> Probabilities:
    """The paper's final probabilities: `alpha` of the static phase's, and the rest of the dynamic phase's."""
    return alpha * static + (1 - alpha) * dynamic


def manual_probabilities(claim: str | None, families: Mapping[str, str]) -> Reals:
    """Spread evenly over the models that fit what an app claims to be, or else over all."""
    fits = np.array([claim in names for names in families.items()], np.float64)
    return fits / fits.sum() if fits.any() else np.full(len(fits), 1 / len(fits))

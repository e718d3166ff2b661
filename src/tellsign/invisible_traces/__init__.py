"""The methods of the paper Invisible Traces, under its names.

Static fingerprinting sends crafted queries: `LLMmap` (section 3.1.1) and `manual_fingerprinting` (3.1.2).
Dynamic fingerprinting reads ordinary replies: `ModernBERT` (3.2). The combined pipeline (3.3) is their
`weighted_sum`. The two classifiers load PyTorch on first use.
"""

from typing import TYPE_CHECKING

from tellsign.base.extras import require
from tellsign.invisible_traces.manual import interview as manual_fingerprinting
from tellsign.invisible_traces.pipeline import manual_probabilities, weighted_sum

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

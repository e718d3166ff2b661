"""How a model cuts text into tokens, which no system prompt changes: by probes, or from a log's counts."""

from tellsign.evidence.tokenizers.probing import (
    ESTIMATORS,
    LABELS,
    Lineage,
    Tokenizers,
    is_probe,
    probes,
    prompt_counts,
    same_tokenizer,
)

__all__ = [
    "ESTIMATORS",
    "LABELS",
    "Lineage",
    "Tokenizers",
    "is_probe",
    "probes",
    "prompt_counts",
    "same_tokenizer",
]

"""Asks apps."""

from tellsign.targets.exchange import Exchange, Query, Target, recorded_queries, why_unusable
from tellsign.targets.limits import Limits
from tellsign.targets.metadata import Metadata
from tellsign.targets.opening import TargetSpec, kind_of, list_models, open_target
from tellsign.targets.rounds import Rounds
from tellsign.targets.sheet import Waiting, add_to_sheet, is_sheet
from tellsign.targets.transcript import other_setting, recorded_model, transcript_seed
from tellsign.targets.usage import Usage

__all__ = [
    "Exchange",
    "Limits",
    "Metadata",
    "Query",
    "Rounds",
    "Target",
    "TargetSpec",
    "Usage",
    "Waiting",
    "add_to_sheet",
    "is_sheet",
    "kind_of",
    "list_models",
    "open_target",
    "other_setting",
    "recorded_model",
    "recorded_queries",
    "transcript_seed",
    "why_unusable",
]

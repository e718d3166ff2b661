from .exchange import Exchange, Metadata, Query, Target, Usage, recorded_queries, why_unusable
from .limits import Limits
from .opening import TargetArguments, TargetSpec, check_arguments, kind_of, list_models, open_target
from .rounds import Rounds
from .sheet import Waiting, add_to_sheet, is_sheet
from .transcript import other_setting, recorded_model, transcript_seed

__all__ = [
    "Exchange",
    "Limits",
    "Metadata",
    "Query",
    "Rounds",
    "Target",
    "TargetArguments",
    "TargetSpec",
    "Usage",
    "Waiting",
    "add_to_sheet",
    "check_arguments",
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

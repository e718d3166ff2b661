"""Asks apps."""

from tellsign.targets.exchange import Exchange, Query, Target, why_unusable
from tellsign.targets.limits import Limits
from tellsign.targets.opening import TargetSpec, open_target

__all__ = ["Exchange", "Limits", "Query", "Target", "TargetSpec", "open_target", "why_unusable"]

"""Asks apps."""

from tellsign.targets.exchange import Exchange, Query, Target, why_unusable

__all__ = ["Exchange", "Query", "Target", "why_unusable"]

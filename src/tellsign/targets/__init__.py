"""Asks apps."""

from tellsign.targets.exchange import Exchange, Query, Target

__all__ = ["Exchange", "Query", "Target"]

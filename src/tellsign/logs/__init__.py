"""Reads stored replies."""

from tellsign.logs.record import Reply

__all__ = ["Reply"]

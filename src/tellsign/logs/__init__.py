"""Reads stored replies."""

from tellsign.logs.reader import read_replies
from tellsign.logs.record import Reply
from tellsign.logs.sources import read_rows

__all__ = ["Reply", "read_replies", "read_rows"]

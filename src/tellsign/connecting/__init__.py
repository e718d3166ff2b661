"""Works out how to ask a chat app, and writes that down as an app.toml."""

from typing import TYPE_CHECKING

from tellsign.connecting.result import Candidate, Connection
from tellsign.lazy import lazy_exports

if TYPE_CHECKING:
    from tellsign.connecting.connection import connect

__all__ = ["Candidate", "Connection", "connect"]

__getattr__ = lazy_exports(__name__, {"connection": "connect"})

from .connection import Connection, connect
from .drafting import Candidate

__all__ = ["Candidate", "Connection", "connect"]

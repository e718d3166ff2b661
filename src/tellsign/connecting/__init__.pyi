from .connection import connect
from .result import Candidate, Connection

__all__ = ["Candidate", "Connection", "connect"]

"""The interview, which is the manual fingerprinting of Invisible Traces."""

from tellsign.invisible_traces.claims import Avowal, read_claim
from tellsign.invisible_traces.manual import SelfDescription, interview

__all__ = ["Avowal", "SelfDescription", "interview", "read_claim"]

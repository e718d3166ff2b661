"""The interview, which is the manual fingerprinting of Invisible Traces."""

from tellsign.invisible_traces.manual import Avowal, SelfDescription, interview, read_claim

__all__ = ["Avowal", "SelfDescription", "interview", "read_claim"]

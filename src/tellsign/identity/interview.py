"""The interview, which is the manual fingerprinting of Invisible Traces."""

from tellsign.invisible_traces.manual import SelfDescription, interview, read_claim

__all__ = ["SelfDescription", "interview", "read_claim"]

"""Asking an app what it is. The answer is a claim, never a measurement."""

from tellsign.invisible_traces.manual.claims import Avowal, read_claim
from tellsign.invisible_traces.manual.dialogue import SEED_QUESTIONS, Round, SelfDescription, interview

__all__ = ["SEED_QUESTIONS", "Avowal", "Round", "SelfDescription", "interview", "read_claim"]

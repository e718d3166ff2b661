"""The two neural classifiers of Invisible Traces, named for what they read. Importing this loads PyTorch."""

from tellsign.invisible_traces import LLMmap as SetClassifier
from tellsign.invisible_traces import LLMmapSettings as SetSettings
from tellsign.invisible_traces import ModernBERT as ReplyClassifier
from tellsign.invisible_traces import ModernBERTSettings as ReplySettings

__all__ = ["ReplyClassifier", "ReplySettings", "SetClassifier", "SetSettings"]

"""The two neural classifiers of Invisible Traces. Importing this package loads PyTorch."""

from tellsign.extras import require

require("local", "A neural classifier")

from tellsign.identity.neural.reply_classifier import ReplyClassifier, ReplySettings  # noqa: E402
from tellsign.identity.neural.set_classifier import SetClassifier, SetSettings  # noqa: E402

__all__ = ["ReplyClassifier", "ReplySettings", "SetClassifier", "SetSettings"]

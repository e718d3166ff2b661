"""How every version of the fingerprint file stores probabilities."""

import base64

import numpy as np

from tellsign.base.arrays import Reals

TEMPERATURES = (0.1, 0.4, 0.7, 1.0)
"""Greedy decoding, top-p and top-k all look like a lower temperature."""

_STEP = 0.05
"""Nats to one step of a stored byte."""


def pack(probabilities: Reals) -> str:
    """Base64 of one byte for each negative log-probability."""
    steps = -np.log(np.maximum(probabilities, 1e-30)) / _STEP
    return base64.b64encode(steps.round().clip(0, 255).astype(np.uint8).tobytes()).decode()


def unpack(text: str) -> Reals:
    """The probabilities, in one row."""
    return np.exp(-_STEP * np.frombuffer(base64.b64decode(text, validate=True), np.uint8).astype(np.float64))

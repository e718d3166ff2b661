"""Plants a canary in a prompt, and later asks an app about it."""

from tellsign.clones.canary.detector import CanaryCheck, CanaryDetector
from tellsign.clones.canary.key import PlantedKey, is_key
from tellsign.clones.canary.planting import Planting, plant

__all__ = ["CanaryCheck", "CanaryDetector", "PlantedKey", "Planting", "is_key", "plant"]

"""Model names as vendors, gateways and clouds spell them, in the ids and families of the reference."""

from tellsign.names.matching import KnownModels, allows, covers, forbids, same_model
from tellsign.names.parsing import ModelName, families_in, parse_model

__all__ = [
    "KnownModels",
    "ModelName",
    "allows",
    "covers",
    "families_in",
    "forbids",
    "parse_model",
    "same_model",
]

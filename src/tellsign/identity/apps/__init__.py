"""Probes, simulated apps, and the gathering of labelled replies under those apps."""

from tellsign.identity.apps.collection import Collection, collect, gather
from tellsign.identity.apps.simulation import (
    App,
    Question,
    ShippedProbe,
    Split,
    plan,
    shipped_probes,
    simulated_apps,
)

__all__ = [
    "App",
    "Collection",
    "Question",
    "ShippedProbe",
    "Split",
    "collect",
    "gather",
    "plan",
    "shipped_probes",
    "simulated_apps",
]

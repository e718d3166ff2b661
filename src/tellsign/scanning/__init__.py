"""Which models are behind the apps in a log, and did they change?"""

from tellsign.scanning.result import (
    AppScan,
    Change,
    LoggedModel,
    NameDoubt,
    Period,
    Point,
    Ruling,
    Scan,
    Standing,
    Swap,
    Writer,
)
from tellsign.scanning.scanner import scan

__all__ = [
    "AppScan",
    "Change",
    "LoggedModel",
    "NameDoubt",
    "Period",
    "Point",
    "Ruling",
    "Scan",
    "Standing",
    "Swap",
    "Writer",
    "scan",
]

"""Optional dependencies, and the command that installs them."""

import shlex
import sys
from contextlib import suppress
from importlib.metadata import requires
from importlib.util import find_spec

from tellsign.base.errors import InputError

_MODULES = {
    "local": ("torch", "transformers", "accelerate"),
    "ray": ("ray",),
    "browser": ("playwright", "google.protobuf"),
}


def require(extra: str, purpose: str) -> None:
    """Call before importing a module that needs `extra`."""
    with suppress(ModuleNotFoundError):  # Raised for a module whose package is missing.
        if all(find_spec(module) for module in _MODULES[extra]):
            return
    # Naming the extra's packages works wherever Tellsign came from: a clone, a wheel or a git URL.
    declared = (line.partition(";") for line in requires("tellsign") or ())
    packages = [package.strip() for package, _, marker in declared if f"'{extra}'" in marker]
    command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
    raise InputError(f"{purpose} needs the extra tellsign[{extra}]; install it with: {command}")

"""Every stored format carries a version. These are the checks that all of them share."""

import json
from typing import Any

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text


def refuse_newer(place: object, version: object, newest: int) -> None:
    """Call it before validating the rest, which a newer format would fail in a less helpful way."""
    if isinstance(version, int) and version > newest:
        raise InputError(f"{place} has format version {version}, which needs a newer Tellsign; upgrade it.")


def envelope(kind: str, version: int, sha256: str, body: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"tellsign-{kind}", "version": version, "sha256": sha256, **body}


def open_envelope(
    path: StrPath, kind: str, newest: int, *, made_by: str, limit: int = 1 << 20
) -> tuple[object, dict[str, Any]]:
    """The stated checksum and the body of a JSON file. No error quotes it: it may be secret."""
    try:
        body = json.loads(read_text(path, limit=limit))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is damaged or not a {kind}: it is not valid JSON.") from None
    if not isinstance(body, dict) or body.pop("format", None) != f"tellsign-{kind}":
        raise InputError(f"{path} is damaged or not a {kind} made by `tellsign {made_by}`.")
    version = body.pop("version", None)
    refuse_newer(path, version, newest)
    if version not in range(1, newest + 1):
        raise altered(path)
    return body.pop("sha256", None), body


def altered(path: StrPath) -> InputError:
    return InputError(f"{path} is damaged: its contents do not match its version or checksum.")

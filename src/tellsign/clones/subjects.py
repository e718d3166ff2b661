"""Tells fingerprints, planted keys and prompts apart."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tellsign.clones.canary import PlantedKey
from tellsign.clones.promprint.fingerprint import Fingerprint
from tellsign.clones.prompts import stored_kind
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.prompts.reading import read_prompts
from tellsign.errors import InputError
from tellsign.files import StrPath

Sought = Prompt | Fingerprint | PlantedKey | StrPath
"""What is looked for in an app. A string is a path."""


@dataclass
class Sorting:
    """What the user gave, by kind."""

    fingerprints: list[Fingerprint | StrPath] = field(default_factory=list)
    keys: list[PlantedKey | StrPath] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)


def sort_out(given: Sought | Iterable[Sought]) -> Sorting:
    """Exactly one of the result's lists has anything in it."""
    found = Sorting()
    for item in (
        [given] if isinstance(given, Prompt | Fingerprint | PlantedKey | str | os.PathLike) else given
    ):
        if isinstance(item, Prompt):
            found.prompts.append(item)
        elif isinstance(item, Fingerprint):
            found.fingerprints.append(item)
        elif isinstance(item, PlantedKey):
            found.keys.append(item)
        elif (kind := _kind(item)) == "fingerprint":
            found.fingerprints.append(item)
        elif kind == "key":
            found.keys.append(item)
        else:  # The reader refuses Tellsign's other files, and pieces of any.
            found.prompts += read_prompts(item)
    kinds = [name for name, items in vars(found).items() if items]
    if not kinds:
        raise InputError("No prompt, key or fingerprint was given.")
    if len(kinds) > 1:
        raise InputError(
            f"The files hold both {kinds[0]} and {kinds[1]}; check each kind in a run of its own."
        )
    return found


def _kind(path: StrPath) -> str | None:
    text = os.fspath(path)
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
        return "fingerprint" if Path(text).is_dir() else stored_kind(text)
    # It may be a secret prompt, which no message may quote.
    if "\n" in text or len(text) > 200 or (len(text.split()) > 3 and not Path(text).suffix[1:].isalnum()):
        raise InputError(
            "No file has that name. If it is the prompt itself, save it to a file, or in Python pass "
            "tellsign.Prompt(text)."
        )
    return None

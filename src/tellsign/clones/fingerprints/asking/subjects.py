"""The fingerprints of a run, loaded once for any number of suspects."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tellsign.clones.fingerprints.format import Fingerprint
from tellsign.clones.fingerprints.openings import Openings
from tellsign.errors import InputError
from tellsign.files import StrPath

Fingerprints = Fingerprint | StrPath | Iterable[Fingerprint | StrPath]
"""Objects, files or folders."""


class Subject:
    def __init__(self, name: str, fingerprint: Fingerprint) -> None:
        self.name, self.fingerprint = name, fingerprint
        self.marks = Openings(fingerprint.marks)

    @cached_property
    def controls(self) -> Openings:
        return Openings(self.fingerprint.controls)


def load_subjects(given: Fingerprints) -> list[Subject]:
    items = [given] if isinstance(given, Fingerprint | str | os.PathLike) else given
    subjects = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Fingerprint):
            subjects.append(Subject(f"fingerprint {number}", item))
        else:
            paths = sorted(Path(item).glob("*.json")) if Path(item).is_dir() else [Path(item)]
            subjects += [Subject(path.name, Fingerprint.load(path)) for path in paths]
    if not subjects:
        raise InputError("No fingerprint was given, or the folder holds none.")
    return subjects

"""A reference: the models that can be recognised, and the means to do so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from tellsign.base.arrays import Indices, Reals
from tellsign.base.files import StrPath, write_folder
from tellsign.evidence.style import readings
from tellsign.evidence.style.classifier import Space, by_family
from tellsign.evidence.style.readings import Readings, prose_of
from tellsign.evidence.table import NO_FAMILY, Table, shipped_table, years_given
from tellsign.evidence.tokenizers import LABELS
from tellsign.identity.apps import shipped_probes
from tellsign.identity.catalogue import (
    Catalogue,
    KnownModel,
    Listing,
    OnRecord,
    PartName,
    flatten,
    prompt_key,
    read_files,
    rebuild,
    write_files,
)
from tellsign.identity.fusion import NeuralPart, Part, ProbePart
from tellsign.logs import Reply

SHIPPED = Path(__file__).with_name("shipped")


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The models that can be recognised. Get one from `load`, `train` or `enroll`."""

    catalogue: Catalogue
    spaces: tuple[Space, ...]
    """One for each of the catalogue's languages."""
    parts: Mapping[PartName, Part]
    """One for each of the catalogue's fusions."""

    @classmethod
    def load(cls, folder: "StrPath | Reference | None" = None) -> "Reference":
        """The reference in `folder`, or the shipped one. One that is already loaded is passed through."""
        if folder is None:
            return _shipped()
        if isinstance(folder, Reference):
            return folder
        catalogue, arrays = read_files(Path(folder))
        spaces = (rebuild(Space, arrays, f"style.{language.name}") for language in catalogue.languages)
        keys = frozenset(probe.key for probe in catalogue.probes)
        # A reference that may not hold its probes' text is asked them in other words.
        reworded = {prompt_key(probe.text) for probe in shipped_probes() if probe.rewords in keys}
        parts: dict[PartName, Part] = {}
        for name in (fusion.part for fusion in catalogue.fusions):
            if name == "probes":
                parts[name] = ProbePart(rebuild(Space, arrays, name), keys | reworded)
            else:
                parts[name] = NeuralPart(name, Path(folder).resolve(), keys)
        return cls(catalogue, tuple(spaces), parts)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write the folder whole or not at all. One that exists is refused without `overwrite`."""
        pairs = zip(self.catalogue.languages, self.spaces, strict=True)
        spaces = {f"style.{language.name}": space for language, space in pairs}
        with write_folder(folder, overwrite=overwrite) as staged:
            for name, part in self.parts.items():
                if isinstance(part, ProbePart):
                    spaces[name] = part.space
                else:
                    part.save(staged)
            arrays = dict(item for name, space in spaces.items() for item in flatten(space, name))
            write_files(staged, self.catalogue, arrays)

    @property
    def models(self) -> tuple[KnownModel, ...]:
        """Those that are known by their style. See `table` for the others."""
        return self.catalogue.models

    @cached_property
    def table(self) -> Table:
        """The years and counts of the shipped models, and of those that were enrolled."""
        return shipped_table().including(self.catalogue.records)

    @cached_property
    def all_families(self) -> dict[str, str]:
        """The family of every model that is known by its style, by its years and counts, or by both."""
        return {model.name: model.family for model in self.models} | self.table.families

    @property
    def has_own_styles(self) -> bool:
        """Whether the user taught it a model that only prose can show."""
        known = _shipped().all_families | self.table.families
        return any(model.name not in known for model in self.models)

    @cached_property
    def families(self) -> tuple[str, ...]:
        """Those of `models`, sorted. A model of no family adds none."""
        return tuple(sorted({model.family for model in self.models} - {NO_FAMILY}))

    @cached_property
    def family_numbers(self) -> Indices:
        """Each model's place in `families`, or -1."""
        return np.array([-1 if m.family == NO_FAMILY else self.families.index(m.family) for m in self.models])

    def read(self, replies: Sequence[Reply]) -> Readings:
        """Give the replies of one app together: boilerplate and near repeats show only among several."""
        return self.read_prose(prose_of(replies))

    def read_prose(self, texts: Sequence[str]) -> Readings:
        """Like `read`, for texts that are already the model's own prose."""
        return readings.read(self.spaces, [language.name for language in self.catalogue.languages], texts)

    def by_family(self, probabilities: Reals) -> Reals:
        """From (..., models, hypotheses) to (..., families), with the versions that it lacks."""
        return by_family(probabilities, self.family_numbers, len(self.families))


@cache
def _shipped() -> Reference:
    return Reference.load(SHIPPED)


def models(reference: Reference | StrPath | None = None) -> Listing:
    """What a reference knows, and from how much data."""
    found = Reference.load(reference)
    on_record = tuple(
        OnRecord(r.name, r.family, years_given(r.runs), tuple(LABELS.get(t, t) for t in r.tokenizers if t))
        for r in found.table.records
    )
    return Listing(**vars(found.catalogue), on_record=on_record, on_record_credit=found.table.credit)

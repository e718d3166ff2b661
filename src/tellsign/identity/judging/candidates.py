"""The models that a caller expects."""

import difflib
from collections.abc import Iterable, Mapping

import numpy as np

from tellsign.arrays import Mask
from tellsign.errors import InputError
from tellsign.identity.reference.reference import Reference
from tellsign.names import KnownModels


def wanted_models(reference: Reference, names: Iterable[str] | str | None) -> dict[str, str] | None:
    """The models named, each with its family. Any usual spelling works, and commas part a string."""
    if names is None:
        return None
    wanted = {name.strip() for name in (names.split(",") if isinstance(names, str) else names)} - {""}
    if not wanted:
        raise InputError("The list of candidates is empty.")
    families = reference.all_families
    known, chosen = KnownModels(families), set[str]()
    for name in sorted(wanted):
        if not (found := known.matching(name)):
            raise InputError(f"The reference has no model or family {name!r}; {_hint(name, known, families)}")
        chosen.update(found)
    return {model: family for model, family in families.items() if model in chosen}


def choose_models(reference: Reference, wanted: Mapping[str, str] | None) -> Mask | None:
    """A mask of the wanted models among those whose style is known."""
    return None if wanted is None else np.array([model.name in wanted for model in reference.models])


def _hint(name: str, known: KnownModels, families: dict[str, str]) -> str:
    if (family := known.resolve(name).family) in families.values():
        return f"give its family, {family}, or enroll it."
    close = difflib.get_close_matches(name.casefold(), sorted({*families, *families.values()}), 1)
    return f"did you mean {close[0]}?" if close else "`tellsign models` lists those it has."


def lacking_language(reference: Reference, chosen: Mask, language: str) -> list[str]:
    """The candidates that could not be recognised in `language`. A whole family needs one member that can."""
    named = [model for model, wanted in zip(reference.models, chosen, strict=True) if wanted]
    covered = {model.family for model in named if language in model.languages}
    whole = covered - {m.family for m, wanted in zip(reference.models, chosen, strict=True) if not wanted}
    return [model.name for model in named if language not in model.languages and model.family not in whole]

"""What a reference knows, from how much data and since when. This is its JSON file."""

from dataclasses import dataclass

from tellsign.identity.trials import Novelty


@dataclass(frozen=True)
class KnownModel:
    name: str
    family: str
    replies: int
    sources: tuple[str, ...]
    languages: tuple[str, ...]
    added: str
    """The day on which it was trained or enrolled."""


@dataclass(frozen=True)
class Source:
    name: str
    replies: int
    credit: str | None = None


@dataclass(frozen=True)
class Validation:
    """How often the likeliest answer was right for up to ten replies of a kind left out of training."""

    left_out: Novelty
    model_accuracy: float
    family_accuracy: float


@dataclass(frozen=True)
class Language:
    name: str
    validations: tuple[Validation, ...]


@dataclass(frozen=True)
class Catalogue:
    trained: str
    seed: int
    models: tuple[KnownModel, ...]
    sources: tuple[Source, ...]
    languages: tuple[Language, ...]
    skipped: dict[str, int]
    """Rows of the corpus that were not used, by reason."""

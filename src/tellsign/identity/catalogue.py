"""What a reference knows, from how much data and since when. This is its JSON file."""

import hashlib
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tellsign.errors import InputError
from tellsign.evidence.table import Record
from tellsign.files import StrPath, read_text
from tellsign.logs import Reply

MIN_REPLIES = 10
"""Distinct replies in one language, from which a style is learnt."""

Novelty = Literal["prompts", "source"]
LeftOut = Literal[Novelty, "apps"]
"""`apps` is the sources most like real apps, with a calibration that has seen none of them."""
NeuralName = Literal["modernbert", "probe-set"]
PartName = Literal["probes", NeuralName]


@dataclass(frozen=True)
class KnownModel:
    """A model whose style was learnt, and from how much data."""

    name: str
    family: str
    replies: int
    sources: tuple[str, ...]
    languages: tuple[str, ...]
    added: str
    """The day on which it was trained or enrolled."""


@dataclass(frozen=True)
class Source:
    """A collection of replies, with its makers and licence."""

    name: str
    replies: int
    credit: str | None = None


@dataclass(frozen=True)
class Validation:
    """How often the likeliest answer was right for up to ten replies of a kind left out of training."""

    left_out: LeftOut
    model_accuracy: float
    family_accuracy: float
    named_right: float | None = None
    named_wrong: float | None = None
    """How often a family reached the threshold."""


@dataclass(frozen=True)
class Language:
    """One of a reference's style spaces, and how it did on left-out replies."""

    name: str
    sources: tuple[str, ...]
    validations: tuple[Validation, ...]
    portable: bool = False
    """Its probabilities were checked on left-out sources with many families, so they can name a model."""


@dataclass(frozen=True)
class Probe:
    """A prompt of the corpus on which models differ, and on which each agrees with itself."""

    key: str
    text: str | None
    """None where the reference may recognise the prompt but not hold it."""
    discrepancy: float
    inconsistency: float
    """Mean distances in the style space: between the answers of two models, and of one."""


@dataclass(frozen=True)
class Fusion:
    """How a further classifier's opinion joins that of the style classifier. See `fusion.py`."""

    part: PartName
    method: Literal["pooled", "summed"]
    weight: float
    sharpness: float = 1.0
    """Multiplies the log-probabilities of a neural classifier, which are not calibrated."""
    threshold: float | None = None
    """From this probability on, the likeliest model was all but always right. None if it never was."""


@dataclass(frozen=True)
class Catalogue:
    """Everything about a reference but its arrays."""

    trained: str
    seed: int
    models: tuple[KnownModel, ...]
    sources: tuple[Source, ...]
    languages: tuple[Language, ...]
    """The first has most replies. Probes and further classifiers are for it alone."""
    skipped: dict[str, int]
    """Rows of the corpus that were not used, by reason."""
    probes: tuple[Probe, ...] = ()
    fusions: tuple[Fusion, ...] = ()
    notes: tuple[str, ...] = ()
    """Where the data cannot support a name."""
    records: tuple[Record, ...] = ()
    """The years and counts of enrolled models."""


@dataclass(frozen=True)
class OnRecord:
    """A model that can be named in a live app."""

    name: str
    family: str
    years: int
    """The facts for which it gave one."""
    tokenizers: tuple[str, ...]


@dataclass(frozen=True)
class Listing(Catalogue):
    """A catalogue, with the models whose years and counts ship beside every reference."""

    on_record: tuple[OnRecord, ...] = ()
    on_record_credit: str = ""


HUMAN = "human"


def digest(*parts: object) -> str:
    """A short hash that is the same in every run and release."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def prompt_key(prompt: str | None) -> str:
    """A prompt's name, whatever its spacing and case."""
    return digest((prompt or "").casefold().split())


def read_credits(path: StrPath) -> dict[str, str]:
    """Each source's makers and licence, from TOML lines `source = "credit"`."""
    try:
        return {source: str(credit) for source, credit in tomllib.loads(read_text(path)).items()}
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} must hold lines like source = "who made it, and its licence": {error}.'
        ) from error


def known_models(replies: Iterable[Reply], day: str) -> tuple[KnownModel, ...]:
    """A summary of each model among labelled replies, by name. `day` is when they are added."""
    groups = defaultdict(list)
    for reply in replies:
        groups[str(reply.model), str(reply.family)].append(reply)
    return tuple(
        KnownModel(
            name=model,
            family=family,
            replies=len(own),
            sources=tuple(sorted({str(reply.source) for reply in own})),
            languages=tuple(sorted({str(reply.lang) for reply in own})),
            added=day,
        )
        for (model, family), own in sorted(groups.items())
    )

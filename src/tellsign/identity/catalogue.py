"""What a reference knows, and its two files: JSON and safetensors, neither of which can run code."""

import hashlib
import json
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, envelope, read_text, refuse_newer
from tellsign.evidence.style.classifier import ENROLLED, MANY_MODELS, MEASURES, is_varied
from tellsign.evidence.table import Record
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


Arrays = Mapping[str, NDArray[Any]]
_Stored = TypeVar("_Stored")

_FORMAT = "tellsign-reference"
VERSION = 3
_STORED_AS = {"centroids": "styles", "borrowed": "yardstick"}
_CATALOGUE, _ARRAYS = "reference.json", "reference.safetensors"


def flatten(record: Any, prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of nested dataclasses, by dotted name."""
    if is_dataclass(record):
        for field in fields(record):
            yield from flatten(
                getattr(record, field.name), f"{prefix}.{_STORED_AS.get(field.name, field.name)}"
            )
    elif record is not None:
        yield prefix, np.ascontiguousarray(record)


def rebuild(kind: type[_Stored], arrays: Arrays, prefix: str) -> _Stored:
    """The inverse of `flatten`."""
    values = {}
    for field in fields(kind):  # type: ignore[arg-type]
        name, inner = f"{prefix}.{_STORED_AS.get(field.name, field.name)}", field.type
        if field.default is None:
            if not any(key.startswith(f"{name}.") for key in arrays):
                continue
            inner = get_args(inner)[0]
        values[field.name] = (
            rebuild(inner, arrays, name) if isinstance(inner, type) and is_dataclass(inner) else arrays[name]
        )
    return kind(**values)


def _checksum(catalogue: object, data: bytes) -> str:
    return hashlib.sha256(json.dumps(catalogue, sort_keys=True).encode() + data).hexdigest()


def write_files(folder: Path, catalogue: Catalogue, arrays: Arrays) -> None:
    """Both files, with one checksum over the two."""
    data = safetensors.numpy.save(dict(arrays))
    content = TypeAdapter(Catalogue).dump_python(catalogue, mode="json")
    document = envelope("reference", VERSION, _checksum(content, data), {"catalogue": content})
    (folder / _ARRAYS).write_bytes(data)
    (folder / _CATALOGUE).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def read_files(folder: Path) -> tuple[Catalogue, Arrays]:
    """A damaged reference or one of a newer version is refused, and an older one brought up to date."""
    if not (folder / _CATALOGUE).is_file():
        raise InputError(f"{folder} is not a folder made by train or enroll: it has no {_CATALOGUE}.")
    try:
        document = json.loads(read_text(folder / _CATALOGUE, limit=1 << 26))
        if document["format"] == _FORMAT:
            refuse_newer(f"The reference in {folder}", document["version"], VERSION)
        data = (folder / _ARRAYS).read_bytes()
        if document["sha256"] != _checksum(document["catalogue"], data):
            raise InputError(
                f"The reference in {folder} is damaged: its files have changed since it was saved."
            )
        catalogue = TypeAdapter(Catalogue).validate_python(document["catalogue"])
        arrays = safetensors.numpy.load(data)
        return _migrate(catalogue, arrays) if document["version"] == 1 else (catalogue, arrays)
    except OSError as error:
        raise InputError(f"Cannot read {folder / _ARRAYS}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        raise InputError(
            f"The reference in {folder} is damaged: {_CATALOGUE} is not as it was saved."
        ) from error


_MEASURES = 10
"""Version 1 had the first ten."""


def _migrate(
    catalogue: Catalogue, stored: dict[str, NDArray[Any]]
) -> tuple[Catalogue, dict[str, NDArray[Any]]]:
    """Its probabilities stay as they were. It has no rule for candidates or for ruling families out."""
    arrays = dict(stored)
    for space in {name.removesuffix(".styles.cells") for name in stored if name.endswith(".styles.cells")}:
        halves = stored[f"{space}.calibration.weights"].reshape(2, _MEASURES, -1)
        weights = np.pad(halves, [(0, 0), (0, len(MEASURES) - _MEASURES), (0, 0)])
        limits, cells = stored[f"{space}.calibration.limits"], stored[f"{space}.styles.cells"]
        enrolled = stored[f"{space}.styles.sources"] == ENROLLED
        models = stored[f"{space}.styles.models"][stored[f"{space}.styles.owners"]]
        # Only a space of many models can tell an enrolled one from its relatives.
        profiled = enrolled & (len(set(models[~enrolled].tolist())) >= MANY_MODELS)
        sizes = [catalogue.models[m].replies / len(catalogue.models[m].languages) for m in models[profiled]]
        arrays |= {
            f"{space}.calibration.weights": weights.reshape(2 * len(MEASURES), -1),
            f"{space}.calibration.limits": np.array([*limits, limits[-1], np.inf], np.float32),
            f"{space}.calibration.floors": np.empty(0),
            f"{space}.styles.counts": np.full(len(cells), np.inf),
            f"{space}.profiles.models": models[profiled],
            f"{space}.profiles.means": cells[profiled],
            f"{space}.profiles.sizes": np.array(sizes, np.float64),
            f"{space}.profiles.spreads": np.zeros(len(sizes)),
        }
    languages = tuple(
        replace(
            language,
            portable=any(check.left_out == "source" for check in language.validations)
            and is_varied(stored[f"style.{language.name}.styles.kin"]),
        )
        for language in catalogue.languages
    )
    notes = () if languages[0].portable else (_TRAIN_AGAIN,)
    return replace(catalogue, languages=languages, notes=notes), arrays


_TRAIN_AGAIN = (
    "This reference was made by an earlier Tellsign, from few models or one source. It lacks what is needed "
    "to tell the models it was trained on from others, so it only ranks them. Train it again to get names."
)

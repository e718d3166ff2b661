"""A reference on disk: one JSON file and one safetensors file, neither of which can run code."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError

from tellsign.errors import InputError
from tellsign.evidence.style.classifier import ENROLLED, MANY_MODELS, MEASURES, is_varied
from tellsign.files import envelope, read_text, refuse_newer
from tellsign.identity.catalogue import Catalogue

Arrays = Mapping[str, NDArray[Any]]
Record = TypeVar("Record")

FORMAT = "tellsign-reference"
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


def rebuild(kind: type[Record], arrays: Arrays, prefix: str) -> Record:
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


def write(folder: Path, catalogue: Catalogue, arrays: Arrays) -> None:
    """Both files, with one checksum over the two."""
    data = safetensors.numpy.save(dict(arrays))
    content = TypeAdapter(Catalogue).dump_python(catalogue, mode="json")
    document = envelope("reference", VERSION, _checksum(content, data), {"catalogue": content})
    (folder / _ARRAYS).write_bytes(data)
    (folder / _CATALOGUE).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def read(folder: Path) -> tuple[Catalogue, Arrays]:
    """A damaged reference or one of a newer version is refused, and an older one brought up to date."""
    if not (folder / _CATALOGUE).is_file():
        raise InputError(f"{folder} is not a folder made by train or enroll: it has no {_CATALOGUE}.")
    try:
        document = json.loads(read_text(folder / _CATALOGUE, limit=1 << 26))
        if document["format"] == FORMAT:
            refuse_newer(f"The reference in {folder}", document["version"], VERSION)
        data = (folder / _ARRAYS).read_bytes()
        if document["sha256"] != _checksum(document["catalogue"], data):
            raise InputError(
                f"The reference in {folder} is damaged: its files have changed since it was saved."
            )
        catalogue = TypeAdapter(Catalogue).validate_python(document["catalogue"])
        arrays = safetensors.numpy.load(data)
        return migrate(catalogue, arrays) if document["version"] == 1 else (catalogue, arrays)
    except OSError as error:
        raise InputError(f"Cannot read {folder / _ARRAYS}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        raise InputError(
            f"The reference in {folder} is damaged: {_CATALOGUE} is not as it was saved."
        ) from error


_MEASURES = 10
"""Version 1 had the first ten."""


def migrate(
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

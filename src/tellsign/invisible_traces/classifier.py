"""A classifier's life: trained, then stored as NAME.json with its weights in NAME.safetensors."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, ClassVar, Generic, Self, TypeVar

import safetensors.torch
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from torch import nn

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, refuse_newer, write_folder
from tellsign.invisible_traces.encoder import Encoder
from tellsign.invisible_traces.fitting import Examples, Settings, seeded
from tellsign.logs.record import Reply
from tellsign.progress import Progress, silent

VERSION = 1

S = TypeVar("S", bound=Settings)


class _Header(BaseModel):
    format: str
    version: int


class _Card(_Header):
    settings: dict[str, object]
    revision: str
    families: Annotated[dict[str, str], Field(min_length=2)]
    """Each model's family, in the order of the outputs."""
    weights_sha256: str


class Classifier(ABC, Generic[S]):
    """The frozen part of the encoder is not stored; its name and revision are."""

    NAME: ClassVar[str]
    SETTINGS: type[S]
    _trained: nn.Module

    def __init__(self, settings: S, encoder: Encoder, families: dict[str, str]) -> None:
        self.settings = settings
        self.models = tuple(families)
        self.families = tuple(families.values())
        self._encoder = encoder

    @classmethod
    def train(
        cls,
        replies: Iterable[Reply],
        settings: S | None = None,
        *,
        device: str | None = None,
        progress: Progress = silent,
    ) -> Self:
        settings = settings or cls.SETTINGS()
        examples = Examples.choose(replies, settings)
        with seeded(settings.seed):
            encoder = Encoder.load(settings.encoder, settings.max_tokens, device)
            classifier = cls(settings, encoder, examples.families)
            classifier._fit(examples, progress)
        return classifier

    @abstractmethod
    def _fit(self, examples: Examples, progress: Progress) -> None: ...

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        weights = safetensors.torch.save(self._trained.state_dict())
        card = _Card(
            format=f"tellsign-{self.NAME}",
            version=VERSION,
            settings=self.settings.model_dump(),
            revision=self._encoder.revision,
            families=dict(zip(self.models, self.families, strict=True)),
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )
        with write_folder(folder, overwrite=overwrite) as staged:
            (staged / f"{self.NAME}.safetensors").write_bytes(weights)
            (staged / f"{self.NAME}.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: StrPath, *, device: str | None = None) -> Self:
        path = Path(folder, f"{cls.NAME}.json")
        card = _read_card(path, f"tellsign-{cls.NAME}")
        weights = _read_weights(path.with_suffix(".safetensors"), card.weights_sha256)
        settings = cls.SETTINGS(**card.settings)
        encoder = Encoder.load(settings.encoder, settings.max_tokens, device, card.revision)
        classifier = cls(settings, encoder, card.families)
        try:
            classifier._trained.load_state_dict(safetensors.torch.load(weights))
        except (RuntimeError, SafetensorError) as error:
            raise InputError(f"{path} does not describe the weights beside it.") from error
        classifier._trained.eval()
        return classifier


def _read_card(path: Path, kind: str) -> _Card:
    text = read_text(path)
    try:
        header = _Header.model_validate_json(text)
        if header.format != kind:
            raise InputError(f"{path} does not describe a {kind} classifier.")
        refuse_newer(path, header.version, VERSION)
        return _Card.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path} is damaged; train the classifier again.") from error


def _read_weights(path: Path, digest: str) -> bytes:
    try:
        weights = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if hashlib.sha256(weights).hexdigest() != digest:
        raise InputError(f"{path} is damaged or belongs to another classifier; train it again.")
    return weights

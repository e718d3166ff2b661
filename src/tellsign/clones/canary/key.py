"""The key file: what was planted, and how to ask about it."""

import hashlib
import json
import os
from datetime import date
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tellsign.clones.canary.names import letters, names_in
from tellsign.clones.prompts import stored_kind
from tellsign.errors import InputError
from tellsign.files import StrPath, altered, envelope, open_envelope

_VERSION = 1


class PlantedKey(BaseModel):
    # The prefix lets any piece of a damaged key be told from a prompt.
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator="planted_{}".format, populate_by_name=True
    )

    date: date
    salt: str = Field(repr=False)
    """Keeps the name from being worked out from the key's `sha256`, by trying every name."""
    name: str = Field(repr=False)
    sentence: str = Field(repr=False)
    questions: tuple[str, ...] = Field(min_length=1, repr=False)

    @model_validator(mode="after")
    def _is_fair(self) -> Self:
        """The chance of a lucky match holds only for a name that could be drawn and is never sent."""
        if names_in([self.name]) != {letters(self.name)}:
            raise ValueError("its name is not one that Tellsign draws")
        if any(letters(word) in letters(text) for word in self.name.split() for text in self.questions):
            raise ValueError("a question gives the name away")
        return self

    @property
    def sha256(self) -> str:
        """Tells nothing about the key. Publishing it shows that the key existed on that day."""
        return hashlib.sha256(json.dumps(self._body(), sort_keys=True).encode()).hexdigest()

    def save(self, path: StrPath) -> None:
        """Never replaces a file: a lost key cannot be made again."""
        document = envelope("key", _VERSION, self.sha256, self._body())
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                try:
                    file.write(json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n")
                    file.flush()
                    os.fsync(file.fileno())
                except OSError:  # A key is never replaced, so an empty one would block the next try.
                    Path(path).unlink()
                    raise
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: StrPath) -> Self:
        checksum, body = open_envelope(path, "key", _VERSION, made_by="plant")
        try:
            key = cls.model_validate(body)
        except ValidationError as error:  # Not chained, as the error quotes the secret values.
            raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}.") from None
        if checksum != key.sha256:
            raise altered(path)
        return key

    def _body(self) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True)


def is_key(path: StrPath) -> bool:
    """True for a damaged key too, so that it is refused as one."""
    return stored_kind(path) == "key"

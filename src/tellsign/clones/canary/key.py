"""The invented names that a canary can carry, and the key file that records one.

The syllables are part of the key's format: changing them would change the odds of keys already made.
"""

import hashlib
import json
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, altered, envelope, open_envelope
from tellsign.clones.prompts import stored_kind

# All have three letters, so a name without its space can be read in one way only.
_HEADS = """
    bal bar bel ber bex bor bre bri cal cam car cas cav cel cor dal dan dar del den dor dov dun fal
    far fen fer fin gal gar gil gle hal har hav hel hol jas jor jun kal kel ken kes kin lan lar len
    lin lor lov lum lyn mal mar mel mer mil mon nal nel nev nor nov pal pel pem per quo ral ren riv
    rol ros sal sel sil sol sor tal tam tar tav tel til tor val van var vel ver wel wen wil zan zel
"""
_TAILS = """
    ada ala ana ara ava bek bry dal den der dis don dor dra eli ena era eth ian ica ida ina ion ira
    ith ius ley lin low lyn mar mer min mon ner net nia nor ola ona ora ova ric rin ris ron row sen
    set son tan ter tis ton tra ula una val van ven via vik win wyn
"""
_WORD = "".join(f"(?:{'|'.join(part.split())})" for part in (_HEADS, _TAILS))
_NAME = re.compile(f"(?=({_WORD}{_WORD}))")

POSSIBLE_NAMES = (len(set(_HEADS.split())) * len(set(_TAILS.split()))) ** 2


def draw_name() -> str:
    """Any of the possible names, each as likely as the next."""
    words = (secrets.choice(_HEADS.split()) + secrets.choice(_TAILS.split()) for _ in range(2))
    return " ".join(words).title()


def letters(text: str) -> str:
    """Without case, accents, spaces or markup, none of which makes a name another name."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", text).casefold()))


def names_in(texts: Iterable[str]) -> set[str]:
    """Every possible name that the texts hold, as its `letters`. Each is one guess at the planted name."""
    return {name for text in texts for name in _NAME.findall(letters(text))}


_VERSION = 2
"""Version 1 has no subject."""


class PlantedKey(BaseModel):
    """The secret record of a canary: what was planted, and how to ask about it."""

    # The prefix lets any piece of a damaged key be told from a prompt.
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator="planted_{}".format, populate_by_name=True
    )

    date: date
    salt: str = Field(repr=False)
    """Keeps the name from being worked out from the key's `sha256`, by trying every name."""
    name: str = Field(repr=False)
    subject: str | None = Field(None, min_length=1, repr=False)
    """All that the key holds of the prompt."""
    questions: tuple[str, ...] = Field(min_length=1, repr=False)
    sentence: str = Field(repr=False)
    """After the questions, so that the end of the file has the prefix too."""

    @model_validator(mode="after")
    def _is_fair(self) -> Self:
        """The chance of a lucky match holds only for a name that could be drawn and is never sent."""
        if names_in([self.name]) != {letters(self.name)}:
            raise ValueError("its name is not one that Tellsign draws")
        # A subject such as "garden" can be half of a name. It is fixed before the draw, so it is no hint.
        texts = [
            part for text in self.questions for part in (text.split(self.subject) if self.subject else [text])
        ]
        if any(letters(word) in letters(text) for word in self.name.split() for text in texts):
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
        """Read a key of any version. One that was edited or damaged is refused."""
        checksum, body = open_envelope(path, "key", _VERSION, made_by="plant")
        try:
            key = cls.model_validate(body)
        except ValidationError as error:  # Not chained, as the error quotes the secret values.
            raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}.") from None
        if checksum != key.sha256:
            raise altered(path)
        return key

    def _body(self) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def is_key(path: StrPath) -> bool:
    """True for a damaged key too, so that it is refused as one."""
    return stored_kind(path) == "key"

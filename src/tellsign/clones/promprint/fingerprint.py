"""The fingerprint and its file."""

import hashlib
import json
from datetime import date
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tellsign.base.arrays import Reals
from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, altered, envelope, open_envelope, write_file
from tellsign.clones.promprint.migration import migrated
from tellsign.clones.promprint.packing import TEMPERATURES, unpack
from tellsign.clones.promprint.word_tags import WordTags

Method = Literal["contrastive", "paper"]
Kind = Literal["own", "edit", "lookalike", "unrelated"]

REPLY_TOKENS = 4

_VERSION = 3
_LARGEST_FILE = 16 << 20


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class BaseModelId(_Record):
    """The model that a fingerprint was made on."""

    name: str
    revision: str
    template_sha256: str


class Pair(_Record):
    """A query, exactly as it is sent, and the token that the reply should start with."""

    query: str = Field(min_length=1)
    token: str = Field(min_length=1)
    probability: float = Field(ge=0, le=1)
    """Under the prompt, at temperature 1."""
    others: float = Field(ge=0, le=1)
    """The mean under other prompts that the search never saw."""
    surprise: str = Field(repr=False)
    """`chances`, packed."""
    max_tokens: int = Field(default=REPLY_TOKENS, ge=1)

    @property
    def chances(self) -> Reals:
        """(temperatures, prompts): that a reply starts with the token's text."""
        return unpack(self.surprise).reshape(len(TEMPERATURES), -1)

    def is_hit(self, reply: str) -> bool:
        """By text, since a reply does not show how it was cut into tokens."""
        return reply.lstrip().startswith(self.token.strip())


class Openings(_Record):
    """Queries whose replies start in many ways, and the ways that tell a copy from a rival."""

    queries: tuple[str, ...] = Field(min_length=1)
    texts: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    """One or two characters each, in lower case."""
    surprise: str = Field(repr=False)
    """`chances`, packed."""

    @property
    def chances(self) -> Reals:
        """(temperatures, prompts, queries, texts): that a reply starts with the text, in any case."""
        return unpack(self.surprise).reshape(len(TEMPERATURES), -1, len(self.queries), len(self.texts))

    def hits(self, reply: str) -> list[bool]:
        """For each text. At most one is true."""
        return list(map(reply.lstrip()[:2].lower().startswith, self.texts))


class Fingerprint(_Record):
    """Secret pairs of a query and a first token, by which an app on `model` gives away a copy of a prompt."""

    method: Method
    created: date
    model: BaseModelId
    panel: tuple[Kind, ...]
    """What each prompt behind the pairs' `chances` is. Their texts are not kept."""
    pairs: tuple[Pair, ...] = Field(min_length=1, repr=False)
    openings: Openings | None = Field(default=None, repr=False)
    controls: tuple[Pair, ...] = Field(repr=False)
    """Pairs that hold on this model under any prompt."""
    words: WordTags | None = Field(default=None, repr=False)
    """Only in a file of version 2."""
    original: dict[str, Any] | None = Field(default=None, repr=False)
    """All of a file of version 1 or 2, which is saved again as it was."""

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.panel.count("own") != 1 or not {"edit", "lookalike", "unrelated"} <= set(self.panel):
            raise ValueError("the panel lacks a kind of prompt")
        if any(each.chances.shape[1] != len(self.panel) for each in (*self.pairs, self.openings) if each):
            raise ValueError("a pair does not fit the panel")
        if not all(pair.chances.size and pair.token.strip() for pair in (*self.pairs, *self.controls)):
            raise ValueError("a pair is empty")
        return self

    @property
    def queries(self) -> list[str]:
        """Those that tell of the prompt: of the pairs, and then of the openings."""
        return [*(pair.query for pair in self.pairs), *(self.openings.queries if self.openings else ())]

    def chances(self, *kinds: Kind) -> Reals:
        """(temperatures, prompts, pairs): that of a hit, under the panel's prompts of these kinds."""
        return np.stack([pair.chances for pair in self.pairs], -1)[:, np.isin(self.panel, kinds)]

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the file, whole or not at all, and readable by its owner only."""
        body = self.original or self.model_dump(mode="json", exclude_defaults=True)
        version = (1 if "power" in body else 2) if self.original else _VERSION
        document = envelope("fingerprint", version, _digest(body), body)
        write_file(path, json.dumps(document).encode() + b"\n", overwrite=overwrite, private=True)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file of any version."""
        checksum, body = open_envelope(
            path, "fingerprint", _VERSION, made_by="fingerprint", limit=_LARGEST_FILE
        )
        if checksum != _digest(body):
            raise altered(path)
        try:
            return cls.model_validate(migrated(body) if "marks" in body else body)
        except ValidationError as error:  # Not chained, as the error quotes the secret values.
            raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}.") from None
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{path} is damaged: its tables do not hold together.") from None


def _digest(body: object) -> str:
    """Of the values, not their spelling: reformatting tools write 1.0 as 1."""
    values = json.loads(json.dumps(body), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

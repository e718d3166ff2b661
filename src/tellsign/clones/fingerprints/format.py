"""The fingerprint file."""

import base64
import hashlib
import json
from datetime import date
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from tellsign.arrays import Reals
from tellsign.clones.terms import has_lists
from tellsign.errors import InputError
from tellsign.files import StrPath, altered, envelope, open_envelope, write_file

Method = Literal["contrastive", "paper"]
Kind = Literal["own", "edit", "lookalike", "unrelated"]

LISTED = 6
"""The most tokens listed at a node. Two more columns hold the likeliest unlisted token, and the rest."""

_VERSION = 2
_STEP = 0.05  # nats to one step of a stored byte
_LARGEST_FILE = 16 << 20
_Weight = Annotated[float, Field(gt=0, le=10)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class BaseModelId(_Record):
    name: str
    revision: str
    template_sha256: str


class Node(_Record):
    """A point in a reply at which the next token is observed."""

    query: int = Field(ge=0)
    parent: int | None = Field(default=None, ge=0)
    slot: int = Field(default=0, ge=0)
    """Which of the parent's listed tokens leads here."""
    listed: tuple[int, ...] = Field(max_length=LISTED)
    """Indices into the table's tokens."""


class Member(_Record):
    """A prompt of the panel. Its text is not kept."""

    kind: Kind
    held_out: bool = False
    """In version 1: unseen by the search that chose the queries."""


class Table(_Record):
    """How each prompt of a panel makes the model open its reply to each query."""

    queries: tuple[str, ...] = Field(min_length=1)
    tokens: tuple[Annotated[str, Field(min_length=1)], ...]
    nodes: tuple[Node, ...]
    panel: tuple[Member, ...]
    surprise: str = Field(repr=False)
    """Base64 of (panel, nodes, LISTED + 2) bytes: negative log-probabilities at temperature 1."""

    @staticmethod
    def pack(probabilities: Reals) -> str:
        steps = -np.log(np.maximum(probabilities, 1e-30)) / _STEP
        return base64.b64encode(steps.round().clip(0, 255).astype(np.uint8).tobytes()).decode()

    def unpack(self) -> Reals:
        steps = np.frombuffer(base64.b64decode(self.surprise, validate=True), np.uint8)
        return np.exp(-_STEP * steps.astype(np.float64)).reshape(len(self.panel), len(self.nodes), LISTED + 2)

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        self.unpack()
        if [node.query for node in self.nodes if node.parent is None] != list(range(len(self.queries))):
            raise ValueError("each query needs one first node")
        for index, node in enumerate(self.nodes):
            if node.parent is not None and (
                node.parent >= index or node.slot >= len(self.nodes[node.parent].listed)
            ):
                raise ValueError("a node follows nothing")
            if not all(0 <= token < len(self.tokens) for token in node.listed):
                raise ValueError("a node lists an unknown token")
        return self

    def rows(self, *kinds: Kind) -> list[int]:
        return [row for row, member in enumerate(self.panel) if member.kind in kinds]


class Words(_Record):
    """The prompt's less common words, in no order and without their text."""

    languages: tuple[str, ...]
    word_tags: dict[str, _Weight]
    """By 16 bits of the hash of the word's stem."""
    pair_tags: dict[str, _Weight]
    """By 24 bits of the hash of two stems that follow each other. No word is in two pairs."""

    @field_validator("languages")
    @classmethod
    def _have_lists(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        if not has_lists(languages):
            raise ValueError("it names an unknown language")
        return languages


class Power(_Record):
    """Shares of simulated checks that flagged a copy, by the rule of the release that made the file."""

    exact_copy: float
    edited_copy: float


class Fingerprint(_Record):
    method: Method
    created: date
    model: BaseModelId
    power: Power | None = None
    """Only in version 1."""
    words: Words | None = Field(default=None, repr=False)
    """Version 1 has none, nor has the paper's method."""
    marks: Table = Field(repr=False)
    """Queries whose replies depend on the prompt."""
    controls: Table = Field(repr=False)
    """Queries whose replies depend on the model alone."""

    @model_validator(mode="after")
    def _can_compare(self) -> Self:
        kinds: tuple[Kind, ...] = ("own", "edit", "lookalike", "unrelated")
        if not all(map(self.marks.rows, kinds)) or len(self.controls.panel) < 2:
            raise ValueError("the panel lacks a kind of prompt")
        return self

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        body = self.model_dump(mode="json", exclude_defaults=True)
        document = envelope("fingerprint", 1 if self.power else _VERSION, _digest(body), body)
        write_file(path, json.dumps(document).encode() + b"\n", overwrite=overwrite, private=True)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        checksum, body = open_envelope(
            path, "fingerprint", _VERSION, made_by="fingerprint", limit=_LARGEST_FILE
        )
        if checksum != _digest(body):
            raise altered(path)
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}.") from error


def _digest(body: object) -> str:
    """Of the values, not their spelling: reformatting tools write 1.0 as 1."""
    values = json.loads(json.dumps(body), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

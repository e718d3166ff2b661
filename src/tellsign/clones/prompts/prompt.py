"""A system prompt given as text. Everywhere else in the Python interface, a string is a path."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from tellsign.errors import InputError
from tellsign.files import tidy_prompt

_LONGEST = 200_000


@dataclass(frozen=True)
class Prompt:
    text: str = field(repr=False)
    name: str | None = None
    """What a sweep calls it."""
    author: str | None = None
    date: datetime | None = None
    """When it was written or listed, with a time zone."""
    labels: tuple[str, ...] = ()
    """All that its row is called. A suspect of one of these names, or of `name`, owns the prompt."""

    def __post_init__(self) -> None:
        if len(self.text) > _LONGEST:
            raise InputError(f"{self.name or 'The prompt'} is longer than {_LONGEST:,} characters.")

    @property
    def sha256(self) -> str:
        """The same however the text was saved, so that a store can compare it with the prompt on file."""
        return hashlib.sha256(tidy_prompt(self.text).encode(errors="replace")).hexdigest()

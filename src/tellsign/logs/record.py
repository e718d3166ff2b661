"""The one record that every log format is read into."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Reply:
    response: str
    app: str | None = None
    prompt: str | None = None
    time: datetime | None = None
    model: str | None = None
    """The label in a training corpus. In a log it is only a claim."""
    family: str | None = None
    source: str | None = None
    prompt_id: str | None = None
    lang: str | None = None

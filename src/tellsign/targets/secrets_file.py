"""The private file beside an app.toml, which holds its cookies and tokens."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tellsign.errors import InputError
from tellsign.files import read_text, write_file
from tellsign.targets.template import strings
from tellsign.versions import refuse_newer

_VERSION = 1
_LARGEST = 16 << 20
_TOKEN = re.compile(r"(?=[\w.~+/=%-]*\d)(?=[\w.~+/=%-]*[a-zA-Z])[\w.~+/=%-]{20,}", re.A)
_WORDS = re.compile(r"([A-Za-z]{1,14}|[A-Za-z]?\d{1,8}[A-Za-z]?)")


def looks_random(text: str) -> bool:
    """Whether it may be a token: long, of letters and digits, and not made of words as a model's name is."""
    if len(text) > 20_000 or not _TOKEN.fullmatch(text):
        return False
    return not all(_WORDS.fullmatch(part) for part in re.split(r"[-_./]+", text) if part)


class Secrets(BaseModel):
    """Only its owner can read the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    format: Literal["tellsign-secrets"] = "tellsign-secrets"
    version: int = _VERSION
    values: dict[str, str] = Field({}, repr=False)
    """What each `${NAME}` stands for."""
    browser: dict[str, Any] | None = Field(None, repr=False)
    """A page's cookies and storage, as Playwright's storage state."""

    @classmethod
    def read(cls, path: Path) -> "Secrets":
        """No error quotes the file."""
        if not path.exists():
            raise InputError(
                f"{path}, which holds the app's login, is missing; run `tellsign connect` again."
            )
        try:
            written = json.loads(read_text(path, limit=_LARGEST))
            refuse_newer(path, written["version"], _VERSION)
            return cls.model_validate(written)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"{path} is damaged; run `tellsign connect` again.") from None

    def write(self, path: Path, *, overwrite: bool) -> None:
        """Whole or not at all."""
        write_file(path, self.model_dump_json(indent=2).encode(), overwrite=overwrite, private=True)

    def hidden(self) -> list[str]:
        """What to redact. Not every cookie's value: a reply may well say "dark" or "en-US"."""
        found: list[str] = []
        for name, value in self.values.items():
            if name.startswith("COOKIE"):
                found += filter(_is_opaque, (pair.partition("=")[2].strip() for pair in value.split(";")))
            elif value.startswith(("http://", "https://")):
                found += filter(looks_random, re.split("[/?&=#]", value))
            elif _is_opaque(value):
                found.append(re.sub(r"(?i)^(bearer|basic|token) ", "", value))
        state = self.browser or {}
        found += (
            text for name, text in strings(state.get("cookies")) if name == "value" and _is_opaque(text)
        )
        stored = (re.findall(r"[\w.~+/=%-]+", text) for _, text in strings(state.get("origins")))
        return found + [word for words in stored for word in words if looks_random(word)]


def _is_opaque(value: str) -> bool:
    return len(value) >= 12 or (len(value) >= 6 and not value.replace("-", "").isalpha())

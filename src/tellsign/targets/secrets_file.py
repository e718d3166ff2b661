"""The private file beside an app.toml, which holds its cookies and tokens."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field

from tellsign.errors import InputError
from tellsign.files import read_text, write_file
from tellsign.targets.template import strings
from tellsign.versions import refuse_newer

_VERSION = 1
_LARGEST = 16 << 20
CREDENTIAL = r"authorization|api.?key|token$|secret|cookie|passw|session(.?id)?$|^(key|code|sig|signature)$"
# A name like botKey may be a credential or the choice of app, so it is hidden and must not change either.
SECRET_NAME = re.compile(rf"{CREDENTIAL}|key$|auth$", re.I)
# These come with a login too. Version 1 counted them as the app's, and its transcripts must still resume.
RENEWED = rf"{CREDENTIAL}|[cx]srf|jwt|nonce|ticket|credential|(^|[._-])(sid|pwd)$|^referer$"
_TOKEN = re.compile(r"(?=.*[a-zA-Z])[\w.~+/=%-]{20,}", re.A)
_WORDS = re.compile(r"[A-Za-z]{1,14}|[a-z]*([A-Z][a-z]{2,})+|[A-Za-z]?\d{1,8}[A-Za-z]?")


def names_a_secret(name: str) -> bool:
    """Whether a header, a cookie or a field of this name may hold a credential."""
    return bool(SECRET_NAME.search(name) or re.search(RENEWED, name, re.I))


def looks_random(text: str) -> bool:
    """Whether it may be a token: long, and not made of words as a model's name is."""
    if len(text) > 20_000 or not _TOKEN.fullmatch(text) or not re.search(r"\d|[a-z][A-Z]", text):
        return False
    return not all(_WORDS.fullmatch(part) for part in re.split(r"[-_./]+", text) if part)


def worth_hiding(values: Iterable[tuple[str, str]]) -> list[str]:
    """Of named values, those to redact. A reply may well say "dark", or a year that is also a chat's id."""
    found = [text for name, text in values if names_a_secret(name) or _is_opaque(text)]
    return [*dict.fromkeys([*found, *map(unquote, found)])]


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
        """What to redact."""
        named: list[tuple[str, str]] = []
        for name, value in self.values.items():
            if name.startswith("COOKIE"):
                named += (pair.strip().partition("=")[::2] for pair in value.split(";"))
            elif value.startswith(("http://", "https://")):
                named += (("", part) for part in re.split("[/?&=#]", value) if looks_random(part))
            else:
                named.append((name.rstrip("_0123456789"), re.sub(r"(?i)^(bearer|basic|token) ", "", value)))
        state = self.browser or {}
        named += ((cookie.get("name", ""), cookie.get("value", "")) for cookie in state.get("cookies", ()))
        stored = (re.findall(r"[\w.~+/=%-]+", text) for _, text in strings(state.get("origins")))
        return worth_hiding(named) + [word for words in stored for word in words if looks_random(word)]


def _is_opaque(value: str) -> bool:
    return len(value) >= 12 or (len(value) >= 6 and not value.replace("-", "").isalpha())

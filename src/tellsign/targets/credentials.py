"""Keys, cookies and tokens: which go where, the file that holds them, and their redaction from replies.

The app under test is a suspect, so it gets no key that the user did not name.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

import httpx2
from pydantic import BaseModel, ConfigDict, Field

from tellsign.base.errors import InputError
from tellsign.base.files import read_text, refuse_newer, write_file
from tellsign.targets.exchange import Query
from tellsign.targets.template import strings

AZURE_HOST = r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com"
_VARIABLES = {
    "api.openai.com": ("OPENAI_API_KEY",),
    "api.anthropic.com": ("ANTHROPIC_API_KEY",),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "api.dify.ai": ("DIFY_API_KEY",),
    "api.poe.com": ("POE_API_KEY",),
    "openrouter.ai": ("OPENROUTER_API_KEY",),
}


def key_for(address: str, variable: str | None, environment: Mapping[str, str]) -> str | None:
    """The key in `variable`, or without one the usual key of the provider that owns this very host."""
    usual = (name for name in _usual_variables(httpx2.URL(address), environment) if environment.get(name))
    variable = variable or next(usual, None)
    if variable is None:
        return None
    key = read_variable(variable, environment)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in {variable} holds characters that an HTTP header cannot carry.")
    return key


def read_variable(name: str, environment: Mapping[str, str]) -> str:
    """Its value, without spaces around it. No error shows what may be the key itself."""
    if value := environment.get(name, "").strip():
        return value
    if not re.fullmatch(r"[A-Z_][A-Z_0-9]*|[a-z_]+", name):  # Perhaps the key itself, so it is not shown.
        raise InputError(
            "The variable named for the key is not set; give a variable's name, not the key itself."
        )
    raise InputError(f"The environment variable {name} is not set.")


def _usual_variables(url: httpx2.URL, environment: Mapping[str, str]) -> tuple[str, ...]:
    if url.scheme != "https" or url.port is not None:
        return ()
    # Anyone can own an Azure host, so only the user's own resource gets the key.
    if environment.get("AZURE_OPENAI_ENDPOINT", "").lower().split("/")[2:3] == [url.host]:
        return ("AZURE_OPENAI_API_KEY",)
    return _VARIABLES.get(url.host, ())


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


_MARK = "[redacted]"
_KEY_PIECE = 16
"""A cut or partly masked key is hidden from this many characters on."""
_ECHO_WORDS = 6
_PROBLEM_LENGTH = 400
# An escaped line end is matched so as to be skipped. In Chinese and Japanese a character is a word.
_WORD = re.compile(r"\\[nrt]|([\u3040-\u9fff]|[^\W\u3040-\u9fff]+)")


@dataclass(frozen=True)
class Redactor:
    """Hides keys and the system prompt in whatever comes back, since apps echo both."""

    secrets: tuple[str, ...] = field(default=(), repr=False)
    system: str | None = field(default=None, repr=False)

    def knowing(self, secrets: Iterable[str]) -> "Redactor":
        """One that hides these secrets too."""
        return replace(self, secrets=(*self.secrets, *secrets))

    def for_query(self, query: Query) -> "Redactor":
        """A query's own system prompt takes the place of the target's."""
        return self if query.system is None else replace(self, system=query.system)

    def reply(self, text: str, query: Query) -> str:
        """Like `hide`, but echoes of the system prompt stay where the query says that it is no secret."""
        return (self if query.system_is_secret else replace(self, system=None)).hide(text)

    def hide(self, text: str) -> str:
        """With `_MARK` in place of each secret, and of each echo of the system prompt."""
        spans = [*self._keys(text), *self._echoes(text)]
        if not spans:
            return text
        hidden = {place for start, end in spans for place in range(start, end)}
        runs = groupby(range(len(text)), hidden.__contains__)
        return "".join(_MARK if is_hidden else "".join(text[i] for i in run) for is_hidden, run in runs)

    def clause(self, text: str) -> str:
        """Untrusted text as one short printable line. It is cut last, so that no secret is cut in two."""
        printable = "".join(c if c.isprintable() else " " for c in self.hide(text[:20_000]))
        line = " ".join(printable.split()).rstrip(".")
        return line if len(line) <= _PROBLEM_LENGTH else f"{line[:_PROBLEM_LENGTH]}…"

    def _keys(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in {*self.secrets, *(quote(known, safe="", errors="replace") for known in self.secrets)}:
            if len(secret) >= 8:
                size = min(len(secret), _KEY_PIECE)
                pieces = {secret[i : i + size] for i in range(len(secret) - size + 1)}
                yield from ((i, i + size) for i in range(len(text)) if text[i : i + size] in pieces)
            elif len(secret) >= 4:  # Placeholders such as "none" must not eat parts of words.
                yield from (match.span() for match in re.finditer(rf"(?<!\w){re.escape(secret)}(?!\w)", text))

    def _echoes(self, text: str) -> Iterator[tuple[int, int]]:
        own = [match[1].casefold() for match in _words(self.system or "")]
        size = min(len(own), _ECHO_WORDS)
        if size < 2:
            return
        runs = {tuple(own[i : i + size]) for i in range(len(own) - size + 1)}
        found = _words(text)
        words = [match[1].casefold() for match in found]
        for i in range(len(words) - size + 1):
            if tuple(words[i : i + size]) in runs:
                # The reply's first word stays: it is a clone check's evidence, and alone tells nothing.
                yield found[max(i, 1)].start(), found[i + size - 1].end()


def _words(text: str) -> list[re.Match[str]]:
    return [match for match in _WORD.finditer(text) if match[1]]

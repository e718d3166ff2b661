"""A system prompt given as text, and which of its words a model really reads.

Everywhere else in the Python interface, a string is a path.
"""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import datetime

from tellsign.base.errors import InputError
from tellsign.base.files import tidy_prompt

_LONGEST = 200_000


@dataclass(frozen=True)
class Prompt:
    """The text of a system prompt, with what a store's table says about it."""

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


_NAME = r"[^\W\d][\w.\[\]-]{0,80}"
_VARIABLE = re.compile(
    rf"""
      \$?\{{\{{\{{?(?!\s*["'][^"'\n]*["']\s*:)[^{{}}]{{1,200}}\}}\}}\}}?  # Jinja, Dify; not escaped JSON
    | \{{%[^{{}}]{{1,200}}%\}} | \{{\#[^{{}}]{{0,2000}}\#\}}            # Jinja's statements and comments
    | <%[^<>]{{1,200}}%>                                              # ERB, EJS
    | \$\{{[^{{}}\n]{{1,200}}\}} | \$[A-Z][A-Z0-9]*_[A-Z0-9_]+          # JavaScript, shells; not $USD
    | \{{\$?{_NAME}(?:![rsa])?(?::[^\s{{}}]{{1,12}})?\}}                # str.format, LangChain
    | %\({_NAME}\)[sdr]
    """,
    re.VERBOSE,
)


def without_variables(text: str) -> str:
    """The text with a line break for each variable, as the words on either side of one never meet."""
    return _VARIABLE.sub("\n", text)

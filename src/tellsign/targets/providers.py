"""Which key goes where. The app under test is a suspect, so it gets no key that the user did not name."""

import re
from collections.abc import Mapping

import httpx2

from tellsign.errors import InputError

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

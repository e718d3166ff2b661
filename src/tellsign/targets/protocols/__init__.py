"""The ways of talking to an app, and the choice among them."""

import re

import httpx2

from tellsign.targets.app import HttpApp
from tellsign.targets.credentials import AZURE_HOST
from tellsign.targets.protocols.base import Wire
from tellsign.targets.protocols.custom import Custom, Typed
from tellsign.targets.protocols.vendors import Anthropic, Azure, Chat, Dify, Gemini, Ollama, Responses

_WIRES: dict[str, type[Wire]] = {
    "openai": Chat,
    "responses": Responses,
    "azure": Azure,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "ollama": Ollama,
    "dify": Dify,
}
_SIGNS = {
    r"/responses$": "responses",
    r"/messages$|/anthropic(/v1)?$": "anthropic",  # Azure and others serve it beside their own protocol.
    rf"^{AZURE_HOST}(/|$)|/openai/deployments/": "azure",
    r"/chat/completions$|/openai$": "openai",
    r"^api\.anthropic\.com(/|$)": "anthropic",
    r"^generativelanguage\.googleapis\.com(/|$)|enerateContent$": "gemini",
    r"/api/chat$": "ollama",
    r"^api\.dify\.ai(/|$)|/chat-messages$": "dify",
}


def guess_protocol(address: str) -> str:
    """By the host and the path. Any other URL is taken for OpenAI's."""
    url = httpx2.URL(address)
    place = url.host + url.path.rstrip("/")
    return next((name for sign, name in _SIGNS.items() if re.search(sign, place)), "openai")


def wire_for(app: HttpApp, key: str | None) -> Wire:
    """That of a page, of a template, or of the protocol that the app names or its URL shows."""
    if app.page:
        return Typed(app.url, app.model, key)
    if app.is_template:
        return Custom(app.url, app.model, key, app)
    return _WIRES[app.protocol or guess_protocol(app.url)](app.url, app.model, key)

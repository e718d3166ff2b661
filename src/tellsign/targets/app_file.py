"""Reads an app.toml, and tells its secrets from what identifies the app."""

import os
import re
import tomllib
from base64 import b64encode
from pathlib import Path
from typing import Any

import httpx2
from pydantic import ValidationError

from tellsign.errors import InputError
from tellsign.files import read_text
from tellsign.targets.app import HttpApp
from tellsign.targets.limits import Limits
from tellsign.targets.protocols import guess_protocol
from tellsign.targets.protocols.base import present
from tellsign.targets.providers import key_for, read_variable
from tellsign.targets.template import PLACEHOLDER, map_strings, merge, strings
from tellsign.versions import refuse_newer

_VERSION = 1
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL = r"authorization|api.?key|token$|secret|cookie|passw|session(.?id)?$|^(key|code|sig|signature)$"
# A name like botKey may be a credential or the choice of app, so it is hidden and must not change either.
_SECRET_NAME = re.compile(rf"{_CREDENTIAL}|key$|auth$", re.I)


def load_app(name: str, options: dict[str, Any], limits: Limits) -> tuple[HttpApp, str | None, list[str]]:
    """The app at a URL or in a file, its key, and all its secrets. Options that are set win over the file."""
    is_url = "://" in name
    settings, secrets = ({"url": name}, []) if is_url else read_app_file(Path(name))
    given = present({**options, "limits": limits.model_dump(exclude_unset=True)})
    app = validate_app(merge(settings, given), "the target" if is_url else name)
    key = key_for(app.url, app.key_env, os.environ)
    return app, key, [key or "", *secrets, *_written_secrets(app)]


def read_app_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The settings with each `${VARIABLE}` filled in, and the variables' values that must stay secret."""
    secrets = []

    def value(match: re.Match[str]) -> str:
        found = read_variable(match[1], os.environ)
        if not found.startswith(("http://", "https://")) and "MODEL" not in match[1].upper():
            secrets.append(found)
        return found

    try:
        written = tomllib.loads(read_text(path))
        settings: dict[str, Any] = map_strings(written, lambda text: _VARIABLE.sub(value, text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    refuse_newer(path, settings.get("version"), _VERSION)
    for name in ("ca_bundle", "client_cert", "client_key"):
        if isinstance(settings.get(name), str):
            settings[name] = path.parent / Path(settings[name]).expanduser()
    return {"name": path.name, **settings}, secrets


def validate_app(settings: dict[str, Any], source: str) -> HttpApp:
    try:
        return HttpApp.model_validate(settings)
    except ValidationError as error:
        # A misspelt key explains the missing one.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        known = {
            "extra_forbidden": "no such setting",
            "missing": "it is missing (top-level settings go above the first [table])",
            "string_pattern_mismatch": "a header takes printable ASCII only",
        }
        cause = known.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"Cannot use {source}: {place}{': ' * bool(place)}{cause}.") from None


def _written_secrets(app: HttpApp) -> list[str]:
    """Credentials that were typed into a URL, a header or a body instead of the environment."""
    found = []
    for call in filter(None, (app, app.setup)):
        url = httpx2.URL(call.url)
        fields = [*url.params.multi_items(), *strings([call.headers, call.body, call.form])]
        found += [text for name, text in fields if _SECRET_NAME.search(name) and not PLACEHOLDER.search(text)]
        if url.userinfo:
            found += [
                url.password or url.username,
                b64encode(f"{url.username}:{url.password}".encode()).decode(),
            ]
    return [re.sub(r"(?i)^(bearer|basic|token) ", "", secret) for secret in found]


def identity(app: HttpApp, key: str | None) -> list[object]:
    """What makes this app the same one in a later run. Credentials and limits may change."""
    protocol = app.protocol or guess_protocol(app.url)
    chooser = key if protocol == "dify" else app.key_env  # All of Dify's apps share one URL.
    calls = [
        [
            plain_url(call.url),
            _public([dict(httpx2.URL(call.url).params), call.headers, call.body, call.form]),
        ]
        for call in filter(None, (app, app.setup))
    ]
    return [protocol, chooser, app.model, app.temperature, app.reply, calls]


def _public(value: object) -> object:
    if isinstance(value, dict):
        return {
            name: _public(value[name]) for name in sorted(value) if not re.search(_CREDENTIAL, name, re.I)
        }
    return [_public(item) for item in value] if isinstance(value, list) else value


def plain_url(address: str) -> str:
    """Without the parts that may hold a credential."""
    url = httpx2.URL(address)
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"

"""Reads an app.toml, and tells its secrets from what identifies the app."""

import os
import re
import tomllib
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx2
from pydantic import ValidationError

from tellsign.base.errors import InputError
from tellsign.base.files import read_text, refuse_newer
from tellsign.targets.app import HttpApp
from tellsign.targets.credentials import CREDENTIAL, RENEWED, SECRET_NAME, Secrets, key_for, read_variable
from tellsign.targets.limits import Limits
from tellsign.targets.protocols import guess_protocol
from tellsign.targets.protocols.base import present
from tellsign.targets.template import PLACEHOLDER, map_strings, merge, strings

VERSION = 2
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def load_app(name: str, options: dict[str, Any], limits: Limits) -> tuple[HttpApp, str | None, list[str]]:
    """The app at a URL or in a file, its key, and all its secrets. Options that are set win over the file."""
    is_url = "://" in name
    settings, secrets = ({"url": name}, []) if is_url else read_app_file(Path(name))
    given = present({**options, "limits": limits.model_dump(exclude_unset=True)})
    app = validate_app(merge(settings, given), "the target" if is_url else name)
    key = key_for(app.url, app.key_env, os.environ)
    return app, key, [key or "", *secrets, *written_secrets(app)]


def read_app_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The settings with each `${VARIABLE}` filled in, and the values that must stay secret."""
    try:
        written = tomllib.loads(read_text(path))
        refuse_newer(path, written.get("version"), VERSION)
        name = written.get("secrets")
        settings, secrets = filled(
            written, Secrets.read(path.parent / name) if isinstance(name, str) else None
        )
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    for name in ("ca_bundle", "client_cert", "client_key", "secrets"):
        if isinstance(settings.get(name), str):
            settings[name] = path.parent / Path(settings[name]).expanduser()
    return {"name": path.name, **settings}, secrets


def filled(
    written: dict[str, Any], private: Secrets | None, environment: Mapping[str, str] = os.environ
) -> tuple[dict[str, Any], list[str]]:
    """Each `${VARIABLE}` is taken from the private file, or else from the environment."""
    secrets = private.hidden() if private else []

    def value(match: re.Match[str]) -> str:
        if private and match[1] in private.values:
            return private.values[match[1]]
        found = read_variable(match[1], environment)
        if not found.startswith(("http://", "https://")) and "MODEL" not in match[1].upper():
            secrets.append(found)
        return found

    return map_strings(written, lambda text: _VARIABLE.sub(value, text)), secrets


def validate_app(settings: dict[str, Any], source: str) -> HttpApp:
    """Raises InputError on the first fault, without quoting any value."""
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
        place = ".".join(str(part) for part in first["loc"] if part != 0)
        raise InputError(f"Cannot use {source}: {place}{': ' * bool(place)}{cause}.") from None


def written_secrets(app: HttpApp) -> list[str]:
    """Credentials that were typed into a URL, a header or a body instead of the environment."""
    found = []
    for call in app.calls:
        url = httpx2.URL(call.url)
        fields = [*url.params.multi_items(), *strings(call.parts)]
        found += [text for name, text in fields if SECRET_NAME.search(name) and not PLACEHOLDER.search(text)]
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
    renewed = CREDENTIAL if app.version == 1 else RENEWED
    calls = [
        [plain_url(call.url), _public([dict(httpx2.URL(call.url).params), *call.parts], renewed)]
        for call in app.calls
    ]
    reply = [app.page.reply, app.page.read] if app.page else app.reply if app.take == "all" else [app.reply]
    described: list[object] = [protocol, chooser, app.model, app.temperature, reply, calls]
    return [*described, app.take] if app.take == "messages" else described


def _public(value: object, renewed: str) -> object:
    if isinstance(value, dict):
        names = (name for name in sorted(value) if not re.search(renewed, name, re.I))
        return {name: _public(value[name], renewed) for name in names}
    return [_public(item, renewed) for item in value] if isinstance(value, list) else value


def plain_url(address: str) -> str:
    """Without the parts that may hold a credential."""
    url = httpx2.URL(address)
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"

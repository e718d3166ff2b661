"""A draft as an app.toml with its private file, and as the app that those will describe."""

import os
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item

from tellsign.connecting.result import Draft
from tellsign.files import write_file
from tellsign.targets.app import HttpApp
from tellsign.targets.app_file import VERSION, filled, validate_app, written_secrets
from tellsign.targets.credentials import Secrets
from tellsign.targets.template import merge

_FIRST = ("version", "url", "method", "secrets", "reply", "take", "end")


def secrets_path(file: Path) -> Path:
    """Where the login of this app.toml is kept."""
    return file.with_suffix(".secrets.json")


def load_draft(draft: Draft, options: dict[str, Any]) -> tuple[HttpApp, list[str]]:
    """The app, and what to redact from its responses. Nothing is taken from the environment."""
    private = Secrets(values=draft.private, browser=draft.browser)
    settings, secrets = filled(merge(_tidy(draft.settings), options), private, environment={})
    app = validate_app(settings, "the request")
    return app, [*secrets, *written_secrets(app)]


def write_draft(draft: Draft, file: Path, ca_bundle: Path | None, *, overwrite: bool) -> Path | None:
    """Returns the private file, if one is needed."""
    private = secrets_path(file) if draft.private or draft.browser else None
    settings = _tidy(
        {
            **draft.settings,
            "version": VERSION,
            "secrets": private and private.name,
            "ca_bundle": ca_bundle and os.fspath(ca_bundle.resolve()),
        }
    )
    remarks = ["Written by `tellsign connect`.", *draft.doubts]
    for candidate in draft.candidates:
        remarks += ["", f"  For: {candidate.excerpt}", *candidate.lines]
    ordered = {name: settings[name] for name in _FIRST if name in settings} | settings
    text = "".join(f"# {line}".rstrip() + "\n" for line in remarks) + "\n" + tomlkit.dumps(_styled(ordered))
    if private:
        Secrets(values=draft.private, browser=draft.browser).write(private, overwrite=overwrite)
    write_file(file, text.encode(errors="replace"), overwrite=overwrite)
    return private


def as_lines(settings: dict[str, Any]) -> tuple[str, ...]:
    """Settings as a user would write them."""
    return tuple(tomlkit.dumps(_styled(settings)).splitlines())


def _tidy(value: Any) -> Any:
    """Without the settings that say nothing."""
    if isinstance(value, dict):
        return {name: _tidy(item) for name, item in value.items() if item not in (None, {}, [])}
    return [_tidy(item) for item in value] if isinstance(value, list) else value


def _styled(value: Any) -> Any:
    """JSON and selectors are full of double quotes, and easier to edit where those need no escape."""
    if isinstance(value, dict):
        return {name: _styled(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    return _literal(value) if isinstance(value, str) and '"' in value else value


def _literal(text: str) -> Item | str:
    is_plain = text.replace("\n", "").isprintable() and "'''" not in text and not text.endswith("'")
    return tomlkit.string(text, literal=True, multiline="\n" in text or "'" in text) if is_plain else text

"""From whatever the user calls a target to something that can be asked."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, TypedDict

from typing_extensions import override

from tellsign.base import extras
from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.targets.answer import Answer
from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import BaseTarget, Exchange, ProtocolName, Query, Receiver, Target
from tellsign.targets.failure import Health, Kind
from tellsign.targets.limits import Limits
from tellsign.targets.sheet import WORKBOOKS, Export, Pasted
from tellsign.targets.transcript import Recording, Replay, Settings


class _FunctionTarget(BaseTarget):
    """Calls the function one query at a time in the caller's thread, as a browser driver needs."""

    def __init__(self, function: Callable[[str], str | None]) -> None:
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self._function = function
        self._health = Health()

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            receive(
                index, self._health.given_up(query) if self._health.stopped.is_set() else self._call(query)
            )

    def _call(self, query: Query) -> Exchange:
        try:
            reply = self._function(query.folded().text)
        except Exception as error:  # noqa: BLE001 - whatever the user's code raises is the app's failure.
            # The message is left out: it may hold a key that only the function knows.
            return self._health.failed(query, Kind.REJECTED, f"the function raised {type(error).__name__}")
        if not isinstance(reply, str | None):
            return self._health.failed(
                query, Kind.MISFIT, f"the function returned {type(reply).__name__}, not str"
            )
        self._health.answered()
        return Answer(reply or "").exchange(query, Redactor(), query.wishes)


TargetSpec = StrPath | Callable[[str], str | None] | Target

_LOCAL_TEMPERATURE = 0.7


class TargetArguments(TypedDict, total=False):
    """The keyword arguments that a check hands on to `open_target`."""

    model: str | None
    system: str | None
    temperature: float | None
    protocol: ProtocolName | None
    key_env: str | None
    transcript: StrPath | None
    limits: Limits | None


def check_arguments(options: TargetArguments) -> None:
    """Refuse a misspelt keyword as Python would, also where no target is then opened."""
    if unknown := options.keys() - TargetArguments.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")


@dataclass(frozen=True)
class _Options:
    model: str | None
    system: str | None
    temperature: float | None
    protocol: ProtocolName | None
    key_env: str | None

    def allow(self, kind: str, *names: str) -> None:
        for field in fields(self):
            if field.name not in names and getattr(self, field.name) is not None:
                raise InputError(f"`{field.name}` does not apply to {kind}.", argument=field.name)


def open_target(
    spec: TargetSpec,
    *,
    model: str | None = None,
    system: str | None = None,
    temperature: float | None = None,
    protocol: ProtocolName | None = None,
    key_env: str | None = None,
    transcript: StrPath | None = None,
    limits: Limits | None = None,
    seed: int | None = None,
) -> Target:
    """Open an app without asking it anything. The result needs no closing.

    `spec` is a URL, an app.toml, `hf:MODEL`, `export:SHEET.csv`, a filled sheet, a transcript, a function
    from message to reply, or a Target. `system` is a prompt's text, and `seed` fixes an `hf:` model's
    sampling. Arguments win over an app.toml. With `transcript`, exchanges are recorded and a run resumes.
    """
    if temperature is not None and not 0 <= temperature <= 2:
        raise InputError("The temperature must be between 0 and 2.", argument="temperature")
    options = _Options(model, system, temperature, protocol, key_env)
    name = os.fspath(spec) if isinstance(spec, str | os.PathLike) else ""
    described: object
    kind = kind_of(spec)
    if not isinstance(spec, str | os.PathLike):
        options.allow("a function or a Target")
        target = spec if isinstance(spec, Target) else _FunctionTarget(spec)
        described = target.name
    elif kind == "local":
        target, described = _local(name.removeprefix("hf:"), options, seed)
    elif kind in ("url", "app file"):
        target, described = _remote(name, options, limits or Limits())
    else:
        return _offline(name, transcript)
    if transcript is None:
        return target
    return Recording(Path(transcript), target, [described, system], Settings(model, system, temperature))


def list_models(
    url: str,
    *,
    protocol: ProtocolName | None = None,
    key_env: str | None = None,
    limits: Limits | None = None,
) -> tuple[str, ...]:
    """The names that an API offers for `model`, in its own order. They are the API's claim, and untrusted.

    `url` may also be the app.toml of an API. Raises TargetError with the cause if no list is to be had.
    """
    from tellsign.targets.app_file import load_app
    from tellsign.targets.remote import offered_models

    return offered_models(*load_app(url, {"protocol": protocol, "key_env": key_env}, limits or Limits()))


def kind_of(spec: TargetSpec) -> Literal["object", "local", "url", "app file", "record"]:
    """A record is a transcript or a sheet. Every other kind is a live app."""
    if not isinstance(spec, str | os.PathLike):
        return "object"
    name = os.fspath(spec)
    if name.startswith("hf:"):
        return "local"
    return "url" if "://" in name else "app file" if name.lower().endswith(".toml") else "record"


def _local(name: str, options: _Options, seed: int | None) -> tuple[Target, object]:
    options.allow("an hf: model", "system", "temperature")
    if not name:
        raise InputError("hf:MODEL needs a Hugging Face model id or a folder after the colon.")
    extras.require("local", "Running an hf: model")
    from tellsign.local.chat_model import ChatModel
    from tellsign.targets.hf import LocalTarget

    model = ChatModel.load(name)
    temperature = _LOCAL_TEMPERATURE if options.temperature is None else options.temperature
    target = LocalTarget(model, options.system, temperature=temperature, seed=seed)
    return target, [target.name, model.revision, float(temperature)]


def _remote(name: str, options: _Options, limits: Limits) -> tuple[Target, object]:
    # The HTTP stack is slow to import, and commands that ask no app should not wait for it.
    from tellsign.targets.app_file import identity, load_app
    from tellsign.targets.remote import RemoteTarget

    app, key, secrets = load_app(name, {**vars(options), "system": None}, limits)
    return RemoteTarget(app, key, options.system, secrets), identity(app, key)


def _is_copied_request(path: Path) -> bool:
    """A cURL command or a HAR file, under any name and in UTF-8 or UTF-16."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(200).replace(b"\0", b"")
    return re.match(rb'\W*(curl(\.exe)?\s|log"\s*:\s*\{)', start) is not None


def _offline(name: str, transcript: StrPath | None) -> Target:
    """Options that describe the live app are accepted, so that a command needs only its TARGET changed."""
    path = Path(name.removeprefix("export:"))
    if _is_copied_request(path):
        raise InputError(f"{path} is a copied request; first run `tellsign connect {path} -o app.toml`.")
    is_sheet = path.suffix.lower() in (".csv", ".tsv", ".txt", *WORKBOOKS)
    if not (name.startswith("export:") or is_sheet or path.suffix.lower() == ".jsonl" or path.is_file()):
        raise InputError(
            "A target must be a URL starting with http:// or https://, an app.toml, hf:MODEL, "
            "export:SHEET.csv, a filled sheet or a transcript."
        )
    if transcript is not None:
        raise InputError(
            "A sheet or a transcript is a record already, and is not recorded again.", argument="transcript"
        )
    return Export(path) if name.startswith("export:") else Pasted(path) if is_sheet else Replay(path)

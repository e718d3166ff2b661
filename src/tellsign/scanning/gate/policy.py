"""A policy file: which models each app may run."""

import json
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, refuse_newer

VERSION = 1
_Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


@dataclass(frozen=True)
class Rule:
    kind: Literal["allow", "forbid"]
    patterns: tuple[str, ...]
    apps: str | None
    """The pattern of the apps that it is for; None for all."""

    def __str__(self) -> str:
        table = "" if self.apps is None else f"[apps.{json.dumps(self.apps, ensure_ascii=False)}] "
        return f"{table}{self.kind} = {json.dumps(self.patterns, ensure_ascii=False)}"


class _PolicyTable(BaseModel):
    model_config = ConfigDict(extra="forbid")
    allow: _Names | None = None
    forbid: _Names = []
    undecided: Literal["fail", "pass"] | None = None

    def rules(self, apps: str | None) -> list[Rule]:
        forbid = [Rule("forbid", (pattern,), apps) for pattern in self.forbid]
        return forbid if self.allow is None else [*forbid, Rule("allow", tuple(self.allow), apps)]


class _PolicyFile(_PolicyTable):
    version: int = VERSION
    private_models: _Names = []
    apps: dict[str, _PolicyTable] = {}


class Policy:
    def __init__(self, path: StrPath) -> None:
        self._file = _parse(path)
        self.private_models = self._file.private_models
        self.rules = self._file.rules(None)
        self.rules += [rule for apps, table in self._file.apps.items() for rule in table.rules(apps)]
        if not self.rules:
            raise InputError(f"The policy {path} has no `allow` or `forbid` rule.")

    def rules_for(self, app: str) -> list[Rule]:
        """An app's own lists of allowed models replace the general one. Whatever any rule forbids is out."""
        rules = [rule for rule in self.rules if rule.apps is None or _covers(rule.apps, app)]
        has_own = any(rule.kind == "allow" and rule.apps is not None for rule in rules)
        return [rule for rule in rules if not (has_own and rule.kind == "allow" and rule.apps is None)]

    def fails_undecided(self, app: str) -> bool:
        """An app's own setting replaces the general one, and the stricter of several holds."""
        own = {table.undecided for apps, table in self._file.apps.items() if _covers(apps, app)} - {None}
        return (own or {self._file.undecided}) != {"pass"}

    def may_be_missing(self, apps: str) -> bool:
        """Only a table's own setting excuses it. A renamed app would otherwise escape its rules unseen."""
        return self._file.apps[apps].undecided == "pass"

    def missing(self, apps: Collection[str]) -> tuple[str, ...]:
        return tuple(pattern for pattern in self._file.apps if not any(_covers(pattern, app) for app in apps))


def _parse(path: StrPath) -> _PolicyFile:
    try:
        content: dict[str, Any] = tomllib.loads(read_text(path))
        refuse_newer(f"The policy {path}", content.get("version"), VERSION)
        return _PolicyFile.model_validate(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The policy {path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            advice = 'it takes `allow`, `forbid` and `undecided`, at the top or under [apps."NAME"]'
            raise InputError(f"The policy {path} has an unknown key `{place}`; {advice}.") from error
        raise InputError(f"The policy {path} is wrong at `{place}`: {fault['msg'].lower()}.") from error


def _covers(pattern: str, app: str) -> bool:
    """Only * is special: app names hold brackets and question marks of their own."""
    return fnmatchcase(app.casefold(), pattern.strip().casefold().replace("[", "[[]").replace("?", "[?]"))

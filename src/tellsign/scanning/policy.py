"""A policy file: which models each app may run, and what the names in it stand for."""

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text, refuse_newer
from tellsign.identity import Reference
from tellsign.names import KnownModels, allows, families_in, forbids

VERSION = 1
_Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
_NEARLY_SAME = 0.85


@dataclass(frozen=True)
class Rule:
    """One line of a policy. It prints as the file would have it."""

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
    """The rules in a TOML file. One that is malformed, or has no rule, is refused."""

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
        """The patterns of apps that match none of these."""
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


class PolicyNames:
    """The reference adds the models that were enrolled under names which tell nothing."""

    def __init__(self, reference: Reference) -> None:
        self.table = reference.table
        self._families = {model.name: model.family for model in reference.models}
        known = KnownModels(self._families)
        self._resolve, self._matching = cache(known.resolve), cache(known.matching)
        self.permits = cache(self._permits)

    def _permits(self, rule: Rule, name: str) -> bool | None:
        """Whether the rule lets a model or a family of this name run; None if the name leaves it open."""
        fits = {self._fits(rule, pattern, name) for pattern in rule.patterns}
        if True in fits:
            return rule.kind == "allow"
        return None if None in fits else rule.kind == "forbid"

    def omits(self, rule: Rule, name: str) -> bool:
        """Whether an `allow` list fails to cover a logged name, known or not.

        Only a name of a listed family can leave that open, as gpt-4o does beside one of its dated releases.
        """
        if rule.kind != "allow" or self.permits(rule, name):
            return False
        family = self.family(name)
        return family is None or family not in (self.family(each.replace("*", "")) for each in rule.patterns)

    def _fits(self, rule: Rule, pattern: str, name: str) -> bool | None:
        found = (allows if rule.kind == "allow" else forbids)(pattern, name)
        if found is not None:
            return found
        family, model = self._resolve(name)
        if model is None:
            meant = {own for own, its in self._families.items() if its == family}
        else:
            meant = {model} & self._families.keys()
        covered = meant.intersection(self._matching(pattern))
        if covered and (model or self._resolve(pattern) == (family, None)):
            return True
        is_enrolled = not families_in(name) or not families_in(pattern)
        return False if meant and is_enrolled and self._matching(pattern) and not covered else None

    def families(self, rule: Rule) -> set[str] | None:
        """The families of the rule's models; None if the reference lacks any, and so cannot rule it out."""
        models = [self._matching(pattern) for pattern in rule.patterns]
        return {self._families[model] for own in models for model in own} if all(models) else None

    def is_unknown_family(self, name: str) -> bool:
        """Whether the name tells a family, and the reference has no model of it."""
        family = self._resolve(name).family
        return family is not None and family not in self._families.values()

    def is_unknown_version(self, name: str, family: str) -> bool:
        """Whether the name is of this family, and of no model in the reference."""
        return self._resolve(name).family == family and not self._matching(name)

    def family(self, name: str) -> str | None:
        """The family that a name tells, or that it was enrolled under."""
        return self._resolve(name).family

    def check_spelling(self, policy: Policy, logged: Collection[str]) -> Iterator[str]:
        """A misspelt name must not quietly forbid nothing. Yields a note on each name that may yet be one."""
        for pattern in dict.fromkeys(pattern for rule in policy.rules for pattern in rule.patterns):
            is_real = pattern in policy.private_models or self._matching(pattern)
            if is_real or any(forbids(pattern, name) for name in logged):
                continue
            names = [*self._families, *self._families.values(), *logged]
            if not families_in(pattern.replace("*", "")):
                raise _misspelt(pattern, difflib.get_close_matches(pattern.casefold(), names, 1))
            # Other numbers make another model. Other letters beside the same numbers are likelier a slip.
            rivals = [name for name in names if _digits(name) == _digits(pattern)]
            if close := difflib.get_close_matches(pattern.casefold(), rivals, 1, _NEARLY_SAME):
                raise _misspelt(pattern, close)
            yield (
                f"The policy names {pattern}, which is neither in the reference nor in the logs; "
                "check its spelling. Only a logged name can show it."
            )


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)


def _misspelt(pattern: str, close: list[str]) -> InputError:
    hint = f"did you mean {close[0]}?" if close else "`tellsign models` lists the known ones."
    return InputError(
        f"The policy names {pattern!r}, which is no model or family in the reference or the logs; {hint} "
        "If it is spelt rightly, also list it under `private_models`."
    )

"""Which models each app may run."""

import difflib
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text
from tellsign.identity import Reference
from tellsign.scanning.names import LoggedNames, undated
from tellsign.scanning.result import Claim, Ruling, Writer

VERSION = 1
_Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")
    allow: _Names | None = None
    forbid: _Names = []

    @property
    def says_anything(self) -> bool:
        return self.allow is not None or bool(self.forbid)


class _File(_Rule):
    version: int = VERSION
    apps: dict[str, _Rule] = {}


def _parse(path: StrPath) -> _File:
    try:
        content: dict[str, Any] = tomllib.loads(read_text(path))
        if isinstance(content.get("version"), int) and content["version"] > VERSION:
            raise InputError(
                f"The policy {path} is of version {content['version']}; upgrade Tellsign to read it."
            )
        return _File.model_validate(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The policy {path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            advice = 'it takes `allow` and `forbid`, at the top or under [apps."NAME"]'
            raise InputError(f"The policy {path} has an unknown key `{place}`; {advice}.") from error
        raise InputError(f"The policy {path} is wrong at `{place}`: {fault['msg'].lower()}.") from error


def _covers(pattern: str, name: str) -> bool:
    """Only * is special: app names hold brackets and question marks of their own."""
    return fnmatchcase(name.casefold(), pattern.strip().casefold().replace("[", "[[]").replace("?", "[?]"))


class Policy:
    def __init__(self, path: StrPath, reference: Reference) -> None:
        self._file = _parse(path)
        self._families = {model.name: model.family for model in reference.models}
        self._names = LoggedNames(reference)
        rules = [self._file, *self._file.apps.values()]
        if not any(rule.says_anything for rule in rules):
            raise InputError(f"The policy {path} has no `allow` or `forbid` rule.")
        self._models = {
            name: self._expand(name) for rule in rules for name in (*(rule.allow or ()), *rule.forbid)
        }

    def _expand(self, name: str) -> set[str]:
        """A misspelt name must not quietly forbid nothing."""
        spellings = {model: (model, undated(model), family) for model, family in self._families.items()}
        models = {model for model, own in spellings.items() if any(_covers(name, spelt) for spelt in own)}
        if not models:
            close = difflib.get_close_matches(name, [*self._families, *self._families.values()], 1)
            hint = f"did you mean {close[0]}?" if close else "`tellsign models` lists those it has."
            raise InputError(
                f"The policy names {name!r}, which is no model or family in the reference; {hint}"
            )
        return models

    def missing(self, apps: Sequence[str]) -> tuple[str, ...]:
        return tuple(pattern for pattern in self._file.apps if not any(_covers(pattern, app) for app in apps))

    def rule(self, app: str, writers: Sequence[Writer], claims: Sequence[Claim]) -> Ruling | None:
        own = [rule for pattern, rule in self._file.apps.items() if _covers(pattern, app)]
        if not any(rule.says_anything for rule in (self._file, *own)):
            return None
        permitted = self._permitted(own)
        answers = {writer.label: self._answer(writer.model, writer.family, permitted) for writer in writers}
        if barred := [label for label, answer in answers.items() if answer is False]:
            return Ruling("breach", f"The policy does not permit {' or '.join(barred)}.")
        if not all(writer.is_named for writer in writers):
            return Ruling("undecided", "Not all of this app's replies could be put to a model.")
        if doubtful := [label for label, answer in answers.items() if answer is None]:
            reason = f"The policy permits only some versions of {doubtful[0]}"
            return Ruling("undecided", f"{reason}, and the text does not show which this is.")
        for claim in claims:
            if (
                claim.status != "contradicted"
                and self._answer(*self._names.resolve(claim.model), permitted) is False
            ):
                reason = f"The log names {claim.model}, which the policy does not permit"
                return Ruling("undecided", f"{reason}; the text does not confirm it.")
        return Ruling("allowed", f"The policy permits {' and '.join(answers)}.")

    def _permitted(self, own: Sequence[_Rule]) -> set[str]:
        """An app's own lists of allowed models replace the general one. Whatever any rule forbids is out."""
        permitted = set(self._families)
        for rule in [rule for rule in own if rule.allow is not None] or [self._file]:
            if rule.allow is not None:
                permitted &= {model for name in rule.allow for model in self._models[name]}
        forbidden = (name for rule in (self._file, *own) for name in rule.forbid)
        return permitted.difference(*(self._models[name] for name in forbidden))

    def _answer(self, model: str | None, family: str | None, permitted: set[str]) -> bool | None:
        """Whether it is permitted; None unless every model that it may be gets the same answer."""
        if model:
            possible = [name for name in self._families if model in (name, undated(name))]
        else:
            possible = [name for name, own in self._families.items() if own == family]
        answers = {name in permitted for name in possible}
        return answers.pop() if len(answers) == 1 else None

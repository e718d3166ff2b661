"""Names held against other names, patterns and known models. None means that the names leave it open."""

import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from tellsign.names.lexicon import TIERS
from tellsign.names.parsing import ModelName, NameParts, parse_model, parts_of

_NEWEST = {"deepseek-chat", "deepseek-reasoner", "gpt-chat"}
"""Aliases for whichever model is the vendor's newest."""


def _differ(one: NameParts, other: NameParts) -> bool:
    """True only where both names say something, and say different things."""
    if one.family != other.family:
        return True
    if one.is_family or other.is_family:
        return False
    release, other_release = dict(one.release), dict(other.release)
    pairs = [(one.version, other.version), (one.size, other.size)]
    pairs += [(value, other_release.get(part)) for part, value in release.items()]
    if any(a and b and a != b for a, b in pairs):
        return True
    if {one.series, other.series} == {"gpt", "chatgpt"} or _NEWEST & {one.spelling, other.spelling}:
        return False
    tiers, other_tiers = one.words & TIERS, other.words & TIERS
    if (_is_line(one) and tiers < other_tiers) or (_is_line(other) and other_tiers < tiers):
        return one.series != other.series
    return one.series != other.series or tiers != other_tiers


def _is_line(parts: NameParts) -> bool:
    """claude-4.5 is a line of several tiers, whereas gpt-5 is itself a model, and gpt-5-mini another."""
    return parts.family in ("claude", "gemini", "llama", "nova") and not parts.words & TIERS


def _says_no_more(general: NameParts, specific: NameParts) -> bool:
    return (
        general.series == specific.series
        and general.version in (None, specific.version)
        and general.size in (None, specific.size)
        and general.words <= specific.words
        and general.release <= specific.release
    )


def same_model(a: str, b: str) -> bool | None:
    """None for an alias and its release, a family and its member, or a name that tells nothing."""
    one, other = parts_of(a), parts_of(b)
    if one.family is None or other.family is None:
        if one.spelling and one.spelling == other.spelling:
            return True
        return False if one.mentions and other.mentions and not one.mentions & other.mentions else None
    if _differ(one, other):
        return False
    if one.is_family or other.is_family:
        return None
    if replace(one, spelling="", release=frozenset()) != replace(other, spelling="", release=frozenset()):
        return None
    dated_alike = (
        one.release and other.release and (one.release <= other.release or other.release <= one.release)
    )
    return True if dated_alike or one.release == other.release else None


def covers(general: str, specific: str) -> bool | None:
    """Whether whatever is called `specific` is a `general`: claude and claude-opus cover claude-opus-4.6."""
    same = same_model(general, specific)
    if same is not None:
        return same
    wide, narrow = parts_of(general), parts_of(specific)
    if wide.family is None or narrow.family is None:
        return None
    if wide.is_family:
        # An alias such as kimi-latest is some one model of the family, and not all of them.
        return None if "latest" in general.casefold() else True
    return True if _says_no_more(wide, narrow) and (wide.words == narrow.words or _is_line(wide)) else None


_JOINTS = re.compile(r"\bft:|:[\w-]*:[\w-]*:\w+$|\.ft-.*|-distill(?:ed)?-", re.I)
"""What stands around the names of the bases in the name of a fine-tune or a distil."""


def _fits(pattern: str, *spellings: str | None) -> bool:
    """Only * is special, since names hold brackets of their own."""
    plain = pattern.strip().casefold().replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(spelling.casefold(), plain) for spelling in spellings if spelling)


def allows(pattern: str, name: str) -> bool | None:
    """Whether `name` is one of the models that `pattern` stands for; None if it may be, or may not."""
    parts = parts_of(name)
    given, undotted = name.strip(), parts.spelling.replace(".", "-")
    if _fits(pattern, given, given.rpartition("/")[2], parts.spelling, undotted, parts.family):
        return True
    if "*" not in pattern:
        return covers(pattern, name)
    stem = pattern.strip().rstrip("*-")
    if "*" not in stem and parts_of(stem).family and "/" not in stem:
        if _fits(f"{parts_of(stem).spelling}{pattern.strip()[len(stem) :]}", parts.spelling):
            return True
        if covers(stem, name) is not False:
            return covers(stem, name)
    return False if parts.mentions else None


def forbids(pattern: str, name: str) -> bool | None:
    """As `allows`, but what is forbidden also takes in the distils and fine-tunes that it had a part in."""
    if _fits(pattern.strip().removesuffix("-*"), *parts_of(name).mentions):
        return True
    bases = _JOINTS.split(name[:300])
    return (len(bases) > 1 and any(allows(pattern, base) for base in bases if base)) or allows(pattern, name)


_NO_FAMILY = "other"


class KnownModels:
    """`families` maps each model of the reference to its family."""

    def __init__(self, families: Mapping[str, str]) -> None:
        self._families = {model: None if own == _NO_FAMILY else own for model, own in families.items()}
        self._models = {model.casefold(): model for model in families}
        self._family_names = {own.casefold(): own for own in self._families.values() if own}

    def resolve(self, name: str) -> ModelName:
        """As `parse_model`, but in the reference's own words if it has the model or the family."""
        plain = name.strip().casefold()
        model = name if name in self._families else self._models.get(plain)
        if model is None and plain in self._family_names:
            return ModelName(self._family_names[plain], None)
        parsed = parse_model(name)
        model = model or self._models.get(parsed.model or "")
        model = model or next((own for own in self._families if same_model(name, own)), None)
        return parsed if model is None else ModelName(self._families[model], model)

    def matching(self, pattern: str) -> tuple[str, ...]:
        """The models that a family, a name or a pattern with * stands for, dated releases included."""
        resolved = self.resolve(pattern) if "*" not in pattern else ModelName(None, None)
        if resolved.family and not resolved.model:
            return tuple(model for model, family in self._families.items() if family == resolved.family)
        return tuple(
            model
            for model, family in self._families.items()
            if model == resolved.model
            or allows(pattern, model)
            or ("*" in pattern and family and allows(pattern, family))
        )

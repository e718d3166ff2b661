"""A model's name taken apart into series, version, tier, size and release."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tellsign.names import lexicon
from tellsign.names.lexicon import EVERYDAY, FAMILY_OF_SERIES, TIERS

_LONGEST = 300
_DISTINCT_SERIES = "|".join(sorted(FAMILY_OF_SERIES.keys() - EVERYDAY))
_LONG_TIERS = "|".join(sorted(tier for tier in TIERS if len(tier) > 2 and tier != "oss"))
_STORAGE = re.compile(
    r"(?:/(?:snapshots/[^/]*+|[\da-f]{12,}+|v?\d{1,3}|(?:nv|mx)?fp\d+|bf16|int\d|i?q\d\w*|awq|gptq|gguf|onnx|hf"
    r"|latest|main|current|original|weights|model(?:\.\w+)?))+$"
)
"""The folders and files in which a model's own folder keeps its weights."""
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r":(?:stream)?(?:generatecontent|rawpredict)$|\.gguf$|\[\w+\]$|@(?:default|latest)$", ""),
        (r"^(?:[a-z][a-z_-]*:)(?=[a-z]{3,}[-\d.]+\w)(?<!ft:)(?!latest)", ""),  # openai:gpt-4o
        # Bedrock
        (r"^(?:[a-z-]+\.)*(deepseek)\.(?=[rv]\d)", r"\1-"),
        (r"^(?:[a-z][a-z-]*(?:21)?\.)+(?=[a-z])", ""),
        (r"(:\d):\w+$", r"\1"),
        (r"claude-v(\d)(?::(\d))?$", lambda found: f"claude-{found[1]}.{found[2] or 0}"),
        (r"-v0:(\d)$", r"-v0.\1"),
        (r"(?<=sonnet)-v2(?=@|$)", ""),
        (r"^(nemotron.*-v\d|deepseek-v\d):\d$", r"\1"),
        (r"-v?\d:\d$|(?<=\d)-v1$", ""),
        # Quantisation, context length and the number of experts
        (
            r"[-:_.](?:ud-)?(?:i?q\d(?:_\w+)?|(?:nv|mx)?fp\d+|bf16|f16|int\d|\d+bit|w\da\d+|qat)(?![a-z\d])",
            "",
        ),
        (r"-(?:\d+e|4096|8192|32768|131072)(?![a-z\d])", ""),
        (r"\+", "-plus"),
        (r"(?<=\d)[p_](?=\d(?![\db]))", "."),  # Fireworks and OVHcloud
        (r"[^a-z\d.]+|\.(?!\d)|(?<!\d)\.", "-"),
        (r"gpt-?([345])([1-9])(?![\d.])", r"gpt-\1.\2"),  # Azure allowed no dots.
        (r"(gpt-?\do?)(?=mini|nano|turbo)", r"\1-"),
        (r"gpt-?4-o\b", "gpt-4o"),
        (r"\b(gpt|yandex|chat|deep)-(oss|gpt|seek)\b", r"\1\2"),
        (rf"\b({_DISTINCT_SERIES})(?=[vrkm]\d|(?:{_LONG_TIERS})(?![a-z]))", r"\1-"),  # deepseekv3
        (r"\bllama-v(?=\d)", "llama-"),
        (r"\bdoubao-seed\b", "seed"),
        (rf"\b({'|'.join(FAMILY_OF_SERIES)}|small|medium|large|opus|sonnet|haiku)(?=\d)", r"\1-"),
    )
]


def _bare_words(name: str) -> tuple[list[str], list[str]]:
    """The words of the name itself, and those of the path that leads to it."""
    plain = name[-_LONGEST:].strip().casefold().replace("\\", "/")
    # The Hugging Face cache, which vLLM reports as the name: models--owner--name/snapshots/hash.
    plain = re.sub(r"models--([^/]+?)--([^/]+)/snapshots/.*", r"\1/\2", plain)
    plain = plain.rstrip("/")
    path, _, own = (_STORAGE.sub("", plain) or plain).rpartition("/")
    for pattern, replacement in _REWRITES:
        own = pattern.sub(replacement, own)
    return [word for word in own.split("-") if word], re.findall(r"[a-z\d]+", path)


_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATES = [
    re.compile(rf"(?<![^-]){date}(?![^-])")
    for date in (
        rf"20(?P<year>2\d)-?(?P<month>{_MONTH})-?(?P<day>{_DAY})",
        rf"(?P<month>{_MONTH})-20(?P<year>2\d)",
        rf"(?P<year>2\d)(?P<month>{_MONTH})(?P<day>{_DAY})?",
        rf"(?P<month>{_MONTH})-?(?P<day>{_DAY})",
        r"(?P<revision>00\d)",
    )
]
_SIZE = re.compile(r"(?:e|r|\d+x)?\d+(?:\.\d+)?[bmt]")
_ACTIVE_SIZE = re.compile(r"a\d+(?:\.\d+)?b")
_VERSION = re.compile(r"[vrkmz]?\d{1,2}(?:\.\d+)?[onv]?")


class ModelName(NamedTuple):
    """None where the name does not tell. A fine-tune has no family: it need not write like its base."""

    family: str | None
    model: str | None


@dataclass(frozen=True)
class NameParts:
    """What a name says. `mentions` holds the families that had a part in the model, as in a distil."""

    spelling: str
    family: str | None = None
    mentions: frozenset[str] = frozenset()
    series: str | None = None
    version: str | None = None
    words: frozenset[str] = frozenset()
    size: str | None = None
    release: frozenset[tuple[str, str]] = frozenset()
    """Whichever of year, month, day and revision the name gives."""

    @property
    def is_family(self) -> bool:
        """Whether it says no more than a family."""
        said = self.version or self.words or self.size or self.release
        return self.family is not None and not said and self.series == self.family.replace("-", "")


def _series_at(words: list[str], path: list[str]) -> list[int]:
    """Where the words name a series."""
    found: list[int] = []
    for index, word in enumerate(words):
        if word in lexicon.EVERYDAY:
            rest = words[index + 1 :]
            vouched = lexicon.DERIVED.intersection(words) or lexicon.VENDORS.intersection(
                [*path[-2:], *words[:index]]
            ) - {
                "azure",
                "openai",
                "ollama",
            }
            unknown = {w for w in (*words[:index], *rest) if w.isalpha()} - _KNOWN_WORDS
            if word == "o":
                is_series = bool(rest) and rest[0] in ("1", "3", "4", "5")
            else:
                is_series = not unknown or bool(vouched) or (index == 0 and "." in "".join(rest))
            if is_series and not found:
                found.append(index)
        elif word in lexicon.FAMILY_OF_SERIES:
            found.append(index)
    return found


_KNOWN_WORDS = (
    lexicon.TIERS
    | lexicon.SERVING
    | lexicon.VENDORS
    | lexicon.LABELS
    | lexicon.EFFORT
    | {"h", "glimmer", "preview"}
)


def _without_noise(words: list[str], series: str) -> list[str]:
    family = lexicon.FAMILY_OF_SERIES[series]
    noise = set(lexicon.SERVING | lexicon.LABELS)
    if family in lexicon.HOSTED_ONLY or family == "gpt-oss":
        noise |= lexicon.EFFORT
    if family != "gpt" and words != ["chat"]:
        noise.add("chat")
    if series in (
        "gpt",
        "gemini",
        "llama",
        "kimi",
    ):  # Elsewhere a preview is a model of its own, as o1-preview is.
        noise.add("preview")
    noise |= {"deepseek": {"671b", "685b"}, "kimi": {"1t"}, "grok": {"beta"}}.get(family, set())
    if family == "claude":
        noise.discard("instant")
    if family not in ("grok", "gpt"):
        noise.add("fast")
    if family in ("llama", "qwen", "mistral", "gemma") and any(map(_SIZE.fullmatch, words)):
        noise |= {"turbo", "lite"}  # Together's words for quantised copies.
    return [word for word in words if word not in noise and not re.fullmatch(r"(?:east|west)us\d", word)]


def _with_dots(words: list[str]) -> list[str]:
    """4-5 is 4.5 where a host allows no dots."""
    for index, word in enumerate(words[:-1]):
        if re.fullmatch(r"[vkm]?\d", word) and re.fullmatch(r"\d|20", words[index + 1]):
            return [*words[:index], f"{word}.{words[index + 1]}", *words[index + 2 :]]
    return words


def _spelt(series: str, words: list[str], version: str | None) -> str:
    """In the order and with the joints that the vendor uses."""
    if version and series in ("claude", "gemini"):
        words = [word for word in words if word != version]
        is_new_claude = series == "claude" and float(re.sub(r"[a-z]", "", version)) >= 4
        version = version.removesuffix(".0") if is_new_claude else version
        words.insert(1 if is_new_claude else 0, version)
    if series == "nova" and words and "v1" not in words:
        words = [*words, "v1"]
    joint = "" if series in ("qwen", "o", "hy", "smollm") and words[:1] == [version] else "-"
    return f"{series.replace('gptoss', 'gpt-oss')}{joint}{'-'.join(words)}".rstrip("-")


def _parts_in_series(series: str, words: list[str]) -> NameParts:
    family = lexicon.FAMILY_OF_SERIES[series]
    whole = "-".join(_without_noise(words, series))
    date = next(filter(None, (pattern.search(whole) for pattern in _DATES)), None)
    words = _with_dots(
        [word for word in (whole.replace(date[0], "@", 1) if date else whole).split("-") if word]
    )
    if series == "nova" or {"maverick", "scout"}.intersection(words):
        words = [word for word in words if word not in ("v1", "17b")]
    version = next(filter(_VERSION.fullmatch, words), None)
    size = next(filter(_SIZE.fullmatch, words), None)
    undated = _spelt(series, [word for word in words if word != "@"], version)
    is_dated = date and (family not in ("claude", "gpt", "gemini") or re.fullmatch(lexicon.REISSUED, undated))
    release = {part: value for part, value in date.groupdict().items() if value} if date and is_dated else {}
    spelling = _spelt(series, words, version).replace("@", date[0]) if date and is_dated else undated
    rest = {word for word in words if word not in (version, size, "@") and not _ACTIVE_SIZE.fullmatch(word)}
    if spelling in ("gpt-4-1106", "gpt-4-0125"):
        rest = {"turbo"}
    spelling = lexicon.SPELLINGS.get(spelling, spelling)
    number = version and version.removeprefix("v").removesuffix(".0")
    return NameParts(
        spelling,
        family,
        frozenset({family}),
        series,
        number,
        frozenset(rest),
        size,
        frozenset(release.items()),
    )


def _derived(words: list[str], families: set[str]) -> NameParts:
    kept = [word for word in words if word not in lexicon.SERVING | lexicon.VENDORS]
    return NameParts(
        re.sub(r"\bqwen-(?=\d(?![\d.]*b))", "qwen", "-".join(_with_dots(kept))), None, frozenset(families)
    )


def _families_on_path(name: str) -> set[str]:
    """A folder that is named for a model holds it or a fine-tune. A bare family there may be just a host."""
    folders = map(parts_of, re.split(r"[/\\]", name[-300:])[:-1])
    return {family for folder in folders if folder.version for family in folder.mentions}


@lru_cache(maxsize=4096)
def parts_of(name: str) -> NameParts:
    """Any text is accepted. A name that tells nothing has only its `spelling`."""
    words, path = _bare_words(name)
    if "claude" not in words and (
        tiers := [i for i, word in enumerate(words) if word in lexicon.CLAUDE_TIERS]
    ):
        start = tiers[0]
        if {word for word in words if word.isalpha()} <= _KNOWN_WORDS:
            words = [*words[:start], "claude", *words[start:]]
    places = [] if re.search(lexicon.UNRELATED, name[-300:].casefold()) else _series_at(words, path)
    families = {lexicon.FAMILY_OF_SERIES[words[place]] for place in places}
    if not places:
        return _derived(words, _families_on_path(name))
    first = places[0]
    while first + 1 in places:  # The vendor's name before the model's: mistral-codestral, deepseek-deepseek.
        first += 1
    brand = {word for word in words[: places[0]] if not word.isdigit()} - lexicon.VENDORS - lexicon.LABELS
    if (
        len(families) > 1
        or lexicon.DERIVED.intersection(words)
        or (brand and not families <= lexicon.HOSTED_ONLY)
    ):
        return _derived(words, families)
    parts = _parts_in_series(words[first], words[first + 1 :])
    if parts.version == "r1" and parts.size:
        # Ollama calls the distilled Qwen and Llama models deepseek-r1 too; its 8b has been both.
        bases = {"70b": {"llama"}, "8b": {"llama", "qwen"}}.get(parts.size, {"qwen"})
        return replace(_derived(words, families | bases), spelling=parts.spelling)
    alias = lexicon.ALIASES.get("-".join(words[first:])) or lexicon.ALIASES.get(parts.spelling)
    return parts_of(alias) if alias else parts


def parse_model(name: str) -> ModelName:
    """The family and the model that a name stands for, whether or not any reference knows them."""
    parts = parts_of(name)
    return ModelName(parts.family, parts.spelling if parts.mentions and not parts.is_family else None)


def families_in(name: str) -> frozenset[str]:
    """Every family that had a part in it: deepseek and llama for deepseek-r1-distill-llama-70b."""
    return parts_of(name).mentions

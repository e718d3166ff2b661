"""The endpoints of a comparison: how each is spelt, opened and named, and what it has answered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tellsign.errors import InputError
from tellsign.evidence.assessment import is_measuring
from tellsign.names import covers
from tellsign.targets import (
    Exchange,
    Query,
    Target,
    TargetSpec,
    kind_of,
    open_target,
    other_setting,
    recorded_model,
)
from tellsign.targets.transcript import Replay

_OWN_SETTINGS = {"model": "model", "key-env": "key_env", "key_env": "key_env", "protocol": "protocol"}


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    target: Target
    exchanges: list[Exchange] = field(default_factory=list)
    model: str | None = None
    """The name that it is asked for, or was recorded under."""

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        answered = self.target.ask(queries) if queries else []
        self.exchanges.extend(answered)
        return answered

    @property
    def promised(self) -> str | None:
        """The model that it is asked for, or else says that it is."""
        return self.model or next((e.claimed_model for e in self.exchanges if e.claimed_model), None)

    @property
    def replies(self) -> dict[Query, list[str]]:
        found = defaultdict(list)
        for exchange in self.exchanges:
            if exchange.text is not None and not is_measuring(exchange.query.text):
                found[exchange.query].append(exchange.text)
        return dict(found)

    @property
    def repeats_itself(self) -> bool:
        """Most questions that were asked again got the very same reply."""
        return 2 * sum(self._repeated) > len(self._repeated)

    @property
    def _repeated(self) -> list[bool]:
        return [len(set(texts)) == 1 for texts in self.replies.values() if len(texts) > 1]

    def pairs(self, other: "Side") -> list[tuple[Exchange, Exchange]]:
        """The first exchange of each side for each query that both answered."""
        ours, theirs = (
            {e.query: e for e in reversed(s.exchanges) if e.text is not None} for s in (self, other)
        )
        return [(own, theirs[query]) for query, own in ours.items() if query in theirs]

    def token_gaps(self, other: "Side") -> list[int]:
        """How many more prompt tokens it counted than `other`, for each message that both counted."""
        return [
            a.prompt_tokens - b.prompt_tokens
            for a, b in self.pairs(other)
            if a.prompt_tokens and b.prompt_tokens
        ]

    @property
    def has_stopped(self) -> bool:
        """Asking it again is pointless."""
        return any(exchange.fatal for exchange in self.exchanges)

    @property
    def failed(self) -> bool:
        asked = [exchange for exchange in self.exchanges if not exchange.absent] or self.exchanges
        unusable = sum(exchange.text is None for exchange in asked)
        return any(exchange.fatal for exchange in asked) or 2 * unusable > len(asked)


def open_sides(
    specs: Sequence[TargetSpec], shared: dict[str, Any], transcript: Path | None, *, first: int = 0
) -> list[Side]:
    """`shared` holds arguments of `open_target`. Sides are numbered from `first`, and 0 is the suspect."""
    sides: list[Side] = []
    for number, spec in enumerate(specs, first):
        address, settings = _settings(spec, shared, _origin(specs[0]))
        is_live = kind_of(spec) != "record"
        record = transcript_of(transcript, number) if transcript and is_live else None
        target = open_target(address, transcript=record, **settings)
        name, model = target.name, settings.get("model")
        if isinstance(target, Replay) and not is_live:
            # Two records were made as they were, and only a live suspect can be asked in another way.
            is_baseline = first == 0 and sides and kind_of(specs[0]) != "record"
            model = (
                _baseline_model(Path(str(spec)), shared, sides[0].model)
                if is_baseline
                else recorded_model(Path(str(spec)))
            )
        if model and (_origin(spec) or isinstance(target, Replay)):
            name = f"{model} at {name}"
        if not is_live and (file := Path(str(spec).removeprefix("export:")).name) != target.name:
            name = f"{name} in {file}"
        taken = any(side.name == name for side in sides)
        sides.append(Side(f"{name} ({len(sides) + 1})" if taken else name, target, model=model))
    return sides


def _baseline_model(path: Path, shared: dict[str, Any], wanted: str | None) -> str | None:
    """A baseline that was recorded in another way would make an honest suspect look different."""
    model = recorded_model(path)
    if model and wanted and covers(wanted, model) is False:
        raise InputError(f"{path} records {model!r}, not {wanted!r}; name a transcript of that model.")
    if option := other_setting(path, shared["system"], shared["temperature"]):
        raise InputError(
            f"{path} was recorded with another `{option}`; give the same, or record it again.",
            argument=option,
        )
    return model


def transcript_of(transcript: Path, number: int) -> Path:
    """A transcript holds one target, so the candidates' lie beside the suspect's."""
    return transcript.with_stem(f"{transcript.stem}.against-{number}") if number else transcript


def _origin(spec: TargetSpec) -> tuple[str, str] | None:
    if not isinstance(spec, str) or kind_of(spec) != "url":
        return None
    try:
        return urlsplit(spec)[:2]
    except ValueError:
        raise InputError("A side of the comparison is not a valid URL.") from None


def _settings(
    spec: TargetSpec, shared: dict[str, Any], first_origin: tuple[str, str] | None
) -> tuple[TargetSpec, dict[str, Any]]:
    """What a side says of itself wins over what is said of all."""
    if not isinstance(spec, str | Path):
        return spec, {}
    name, settings = str(spec), dict(shared)
    # A key and a protocol belong to one host, and the other hosts must never see that key.
    if first_origin is None or _origin(spec) != first_origin:
        settings |= {"key_env": None, "protocol": None}
    if kind_of(name) == "url":
        name, own = side_settings(name)
        return name, settings | own
    if kind_of(name) == "local" or (kind_of(name) == "app file" and not _needs_model(Path(name))):
        settings["model"] = None
    return spec, settings


def side_settings(spec: str) -> tuple[str, dict[str, Any]]:
    """A URL without its fragment, and the arguments of `open_target` that the fragment gives."""
    address, _, fragment = spec.partition("#") if kind_of(spec) == "url" else (spec, "", "")
    return address, _own_settings(fragment)


def _own_settings(fragment: str) -> dict[str, str]:
    if "=" not in fragment:
        return {"model": unquote(fragment)} if fragment else {}
    pairs = parse_qsl(fragment.replace("+", "%2B"), keep_blank_values=True)
    if not all(name in _OWN_SETTINGS and value for name, value in pairs):
        raise InputError("After # a URL takes a model's name, or model=NAME&key-env=VARIABLE&protocol=KIND.")
    return {_OWN_SETTINGS[name]: value for name, value in pairs}


def _needs_model(app_file: Path) -> bool:
    # The HTTP stack is slow to import, and sides that are records should not wait for it.
    from tellsign.targets.app_file import read_app_file

    settings, _ = read_app_file(app_file)
    written = repr(settings).replace(" ", "")
    return "model" not in settings and ("{{query}}" not in written or "{{model}}" in written)

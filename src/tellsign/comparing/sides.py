"""The endpoints of a comparison: how each is spelt, opened and named, and what it has answered."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from typing_extensions import override

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.evidence.assessment import is_measuring
from tellsign.evidence.tokenizers.logged import CallSample
from tellsign.logs import Reply
from tellsign.names import covers
from tellsign.targets import (
    Exchange,
    Query,
    Rounds,
    Target,
    TargetArguments,
    TargetSpec,
    kind_of,
    open_target,
    other_setting,
    recorded_model,
    recorded_queries,
)
from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import BaseTarget, Receiver, unsent
from tellsign.targets.transcript import Replay

_OWN_SETTINGS = {"model": "model", "key-env": "key_env", "key_env": "key_env", "protocol": "protocol"}


class Side(Rounds):
    """One endpoint of a comparison. `model` is the name that it is asked for, or was recorded under.

    Only the suspect needs a budget: a candidate is asked no more than it, or else is a record.
    """

    def __init__(
        self,
        name: str,
        app: Target,
        model: str | None,
        budget: int = sys.maxsize,
        progress: Progress = silent,
    ) -> None:
        super().__init__(app, budget, progress, stage="Asking both sides")
        self.name, self.model = name, model
        self.recorded = recorded_queries(app)
        """What a record has replies to. None for a live app."""

    @property
    def promised(self) -> str | None:
        """The model that it is asked for, or else says that it is."""
        return self.model or next((e.claimed_model for e in self.exchanges if e.claimed_model), None)

    @property
    def replies(self) -> dict[Query, list[str]]:
        """Its prose, by query."""
        found = defaultdict(list)
        for exchange in self.exchanges:
            if exchange.text is not None and not is_measuring(exchange.query.text):
                found[exchange.query].append(exchange.text)
        return dict(found)

    @property
    def repeats_itself(self) -> bool:
        """Most questions that were asked again got the very same reply."""
        repeated = [len(set(texts)) == 1 for texts in self.replies.values() if len(texts) > 1]
        return 2 * sum(repeated) > len(repeated)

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


def open_sides(
    specs: Sequence[TargetSpec], shared: TargetArguments, budget: int, progress: Progress, *, first: int = 0
) -> list[Side]:
    """Sides are numbered from `first`, and 0 is the suspect."""
    transcript = shared.get("transcript")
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
        name = f"{name} ({len(sides) + 1})" if taken else name
        sides.append(Side(name, target, model) if number else Side(name, target, model, budget, progress))
    return sides


def _baseline_model(path: Path, shared: TargetArguments, wanted: str | None) -> str | None:
    """A baseline that was recorded in another way would make an honest suspect look different."""
    model = recorded_model(path)
    if model and wanted and covers(wanted, model) is False:
        raise InputError(f"{path} records {model!r}, not {wanted!r}; name a transcript of that model.")
    if option := other_setting(path, shared.get("system"), shared.get("temperature")):
        raise InputError(
            f"{path} was recorded with another `{option}`; give the same, or record it again.",
            argument=option,
        )
    return model


def transcript_of(transcript: StrPath, number: int) -> Path:
    """A transcript holds one target, so the candidates' lie beside the suspect's."""
    path = Path(transcript)
    return path.with_stem(f"{path.stem}.against-{number}") if number else path


def _origin(spec: TargetSpec) -> tuple[str, str] | None:
    if not isinstance(spec, str) or kind_of(spec) != "url":
        return None
    try:
        return urlsplit(spec)[:2]
    except ValueError:
        raise InputError("A side of the comparison is not a valid URL.") from None


def _settings(
    spec: TargetSpec, shared: TargetArguments, first_origin: tuple[str, str] | None
) -> tuple[TargetSpec, dict[str, Any]]:
    """What a side says of itself wins over what is said of all."""
    if not isinstance(spec, str | Path):
        return spec, {}
    name, settings = str(spec), {key: value for key, value in shared.items() if key != "transcript"}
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


REPEATS = 4
"""Askings of one question in a row. They show how much a side differs from itself."""
_MOST_CHARACTERS = 100_000
"""Of one request. Longer ones would be dear to send."""


def in_runs(queries: Sequence[Query]) -> list[Query]:
    """A few askings of each query in a row, and the rest of them only after those of all."""
    counts = Counter(queries)
    askings = [(number // REPEATS, query) for query, count in counts.items() for number in range(count)]
    return [query for _, query in sorted(askings, key=lambda asking: asking[0])]


class LoggedApp(BaseTarget):
    """A log as the suspect. It always gives the same sample, so that a run resumes from its transcripts."""

    def __init__(self, replies: Iterable[Reply], app: str | None, like: Query, size: int) -> None:
        self._sample: dict[Query, list[Reply]] = {}
        self._given: Counter[Query] = Counter()
        self.calls = CallSample()
        apps: Counter[str] = Counter()
        for reply in replies:
            apps[reply.app or "default"] += 1
            if app in (None, reply.app or "default"):
                self.calls.add(reply)
                self._offer(reply, like, size)
        self._trim(size)
        _check_apps(apps, app)
        if not self._sample:
            raise InputError(
                "The log holds no reply together with its prompt, so there is nothing to send; "
                "say which field holds the prompt.",
                argument="fields",
            )
        name = app or next(iter(apps))
        self.name = "the log" if name == "default" else f"{name} in the log"

    def _offer(self, reply: Reply, like: Query, size: int) -> None:
        sent = [reply.prompt or "", reply.system or "", *(text for _, text in reply.history)]
        if not sent[0].strip() or sum(map(len, sent)) > _MOST_CHARACTERS:
            return
        query = replace(like, text=sent[0], system=reply.system or None, history=reply.history)
        if len(kept := self._sample.setdefault(query, [])) < size:
            kept.append(reply)
        if len(self._sample) > 4 * size:
            self._trim(size)

    def _trim(self, size: int) -> None:
        def lot(query: Query) -> bytes:
            return hashlib.sha256(ascii((query.text, query.system, query.history)).encode()).digest()

        self._sample = {query: self._sample[query] for query in sorted(self._sample, key=lot)[:size]}

    @override
    def recorded(self) -> tuple[Query, ...]:
        return tuple(in_runs([query for query, kept in self._sample.items() for _ in kept]))

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            self._given[query] += 1
            if self._given[query] > len(self._sample.get(query, ())):
                receive(index, unsent(query, "the log does not hold this query", absent=True))
                continue
            reply = self._sample[query][self._given[query] - 1]
            # The candidates' echoes of the system prompt are hidden too, and a page must show none.
            text = Redactor(system=query.system).hide(reply.response)
            counted = reply.prompt_tokens
            receive(
                index, Exchange(query, text, claimed_model=reply.model, prompt_tokens=counted, requests=0)
            )


def _check_apps(apps: Counter[str], chosen: str | None) -> None:
    listed = ", ".join(name for name, _ in apps.most_common(10))
    if apps and chosen is not None and chosen not in apps:
        raise InputError(f"The log has no app {chosen!r}; it has {listed}.")
    if chosen is None and len(apps) > 1:
        raise InputError(f"The log holds {len(apps):,} apps; choose one of {listed}.", argument="app")

"""An app.toml in the making: from recorded requests to settings with placeholders, and on to files."""

import os
import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomlkit
from tomlkit.items import Item

from tellsign.base.files import write_file
from tellsign.connecting.capture import Recorded
from tellsign.connecting.fields import (
    OMITTED,
    SESSION,
    Field,
    Id,
    fields_of,
    ids_in,
    rewritten,
    rewritten_text,
    speaker,
)
from tellsign.connecting.route import Route, holds
from tellsign.targets.app import BUILT_IN, HttpApp
from tellsign.targets.app_file import VERSION, filled, validate_app, written_secrets
from tellsign.targets.credentials import Secrets, looks_random, names_a_secret
from tellsign.targets.documents import EACH, Documents, Leaf, leaves, path_of, words
from tellsign.targets.sockets import events_of
from tellsign.targets.template import fresh_id, merge, strings

_EXCERPT = 120


@dataclass(frozen=True)
class Candidate:
    """A text that may be the reply."""

    lines: tuple[str, ...]
    """The lines of the app.toml that would choose it."""
    excerpt: str

    @classmethod
    def of(cls, lines: tuple[str, ...], text: str) -> "Candidate":
        """With the start of a text that has been redacted."""
        return cls(lines, text[:_EXCERPT])


@dataclass(repr=False)
class Draft:
    """An app.toml in the making."""

    settings: dict[str, Any]
    private: dict[str, str] = field(default_factory=dict)
    """The values of its `${NAME}`s."""
    browser: dict[str, Any] | None = None
    doubts: list[str] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def remark_on_same_text(self, *, may_go_on: bool) -> None:
        """For an app that answered two questions alike. `may_go_on` if nothing marked the replies' ends."""
        same = "Two questions got the same text"
        if may_go_on:
            self.doubts.append(
                f"{same}, and nothing marks a reply's end, so it may be a message that asks to wait. "
                "If so, set `quiet` above the seconds that the app takes."
            )
        else:
            self.notes.append(f"{same}. Check that it is a reply, and not a fixed message.")


@dataclass(frozen=True)
class Probes:
    """Two questions for two conversations. A second reply with the name in it shows that they were one."""

    name: str = field(
        default_factory=lambda: "Mar" + "".join(random.choices(("ve", "lo", "ri", "su", "ta", "ne"), k=3))
    )

    @property
    def questions(self) -> tuple[str, str]:
        """The first gives the name, and the second asks for it."""
        return (
            f"Hello, I am {self.name}. What can you help me with? Answer with a short paragraph and a list.",
            "Greet me by name if you know it. Then say how to get started, in a sentence and a list.",
        )

    def is_remembered(self, second_reply: str) -> bool:
        """Whether the app knew in one conversation what it was told in the other."""
        return self.name.casefold() in second_reply.casefold()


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
    return _toml_literal(value) if isinstance(value, str) and '"' in value else value


def _toml_literal(text: str) -> Item | str:
    is_plain = text.replace("\n", "").isprintable() and "'''" not in text and not text.endswith("'")
    return tomlkit.string(text, literal=True, multiline="\n" in text or "'" in text) if is_plain else text


Treatment = Literal["fresh", "omitted", "null", "kept"]
"""What becomes of an id."""

_PUBLIC_HEADER = re.compile(
    r"accept.*|content-type|origin|user-agent|x-requested-with|sec-(ch|fetch|gpc).*|dnt|.*model.*"
)
_HISTORY = frozenset({"history", "messages", "transcript", "turns", "previous", "past"})
_BEATS = frozenset({"ping", "pong", "heartbeat", "keepalive"})
_AFTER_GREETING = 0.2
"""Seconds that are left for the rest of a greeting."""


class Drafter:
    """Rewrites each value of a request, and keeps the secret ones."""

    def __init__(self, said: str = "", *, exact: bool = True) -> None:
        self.private: dict[str, str] = {}
        self.replaced: dict[str, Any] = {}
        """What stands for each id and token."""
        self._said = said
        self._exact = exact
        self._names: set[str] = set(BUILT_IN)

    def placeholder(self, name: str, value: object) -> str:
        """A free name, by which `value` is written from now on."""
        name = _free(re.sub(r"\W", "_", name, flags=re.A) or "id", self._names)
        self._names.add(name)
        self.replaced[str(value)] = f"{{{{{name}}}}}"
        return name

    def change(self, field: Field) -> Any:
        """The value as the app.toml has it."""
        text = str(field.value)
        # A short id, such as 1, also turns up where it means something else.
        if text in self.replaced and (len(text) >= 8 or ids_in([field])):
            return self.replaced[text]
        is_number = not isinstance(field.value, str)
        if field.place == "cookie" or (is_number and (len(text) < 8 or not names_a_secret(field.name))):
            return field.value
        if self.is_said(field):
            return "{{query}}".join(map(_literal, text.strip().split(self._said)))
        written = text if field.name == "cookie" else _literal(text)
        for value, stand_in in self.replaced.items():
            if len(value) >= 8 and isinstance(stand_in, str):
                written = written.replace(value, stand_in)
        if not _is_secret(field) or re.fullmatch(r"(\w+ )?\{\{\w+\}\}", written):
            return written
        return self._hide(field, field.escaped(written))

    def is_said(self, field: Field) -> bool:
        """Where the message is a whole value, a longer text that happens to hold it is left alone."""
        if not self._said or not holds(field, self._said) or field.role in ("system", "assistant"):
            return False
        return not self._exact or str(field.value).strip() == self._said

    def prune(self, value: Any, name: str = "") -> Any:
        """Without the earlier turns of the conversation in which the request was copied."""
        if isinstance(value, dict):
            return {key: self.prune(item, key) for key, item in value.items()}
        if not isinstance(value, list) or not (any(map(speaker, value)) or words(name) & _HISTORY):
            return [self.prune(item) for item in value] if isinstance(value, list) else value
        own = [i for i, turn in enumerate(value) if speaker(turn) in ("", "user") and self._is_in(turn)][-1:]
        return [turn for i, turn in enumerate(value) if i in own or speaker(turn) == "system"]

    def _is_in(self, value: object) -> bool:
        return any(self.is_said(Field("body", (name,), text)) for name, text in strings(value))

    def _hide(self, field: Field, value: str) -> str:
        called = "path" if field.place == "path" else _secret_name(field) or field.name or "token"
        stem = re.sub(r"\W", "_", called, flags=re.A).upper()
        same = (name for name, known in self.private.items() if known == value)
        name = next(same, None) or _free(stem, set(self.private))
        self.private[name] = value
        return f"${{{name}}}"


def draft(route: Route, treatments: Mapping[Id, Treatment]) -> Draft:
    """All but where the reply is."""
    fields = [field for call in route.calls for field in fields_of(call)]
    drafter = Drafter(route.said, exact=any(str(field.value).strip() == route.said for field in fields))
    fresh = {}
    for found, treatment in treatments.items():
        if treatment == "fresh":
            fresh[drafter.placeholder(found.name, found.value)] = fresh_id(str(found.value))
        elif treatment != "kept":
            drafter.replaced[str(found.value)] = OMITTED if treatment == "omitted" else None
    requests = []
    for call, supplied in zip(route.calls, route.supplies, strict=True):
        request = rewritten(call, drafter.change, drafter.prune)
        values = {
            drafter.placeholder(leaf.name, value): path_of(leaf.steps) for value, leaf in supplied.items()
        }
        requests.append(request | {"values": values})
    *setup, main = requests
    steps = list(_steps(route.calls[-1], drafter)) if route.calls[-1].is_socket else []
    settings = main | {"fresh": fresh, "setup": setup, "socket": steps}
    used = "".join(text for _, text in strings([requests, steps, drafter.private]))
    settings["fresh"] = {name: example for name, example in fresh.items() if f"{{{{{name}}}}}" in used}
    del settings["values"]
    return Draft(settings, drafter.private)


def _steps(call: Recorded, drafter: Drafter) -> Iterator[dict[str, Any]]:
    """What the browser sent up to the message, and what it had last received each time."""
    asking = next(i for i, (sent, text) in enumerate(call.messages) if sent and _asks(text, drafter))
    later = " ".join(text for sent, text in call.messages[: asking + 1] if sent)
    kind, heard = _kind(call.messages[asking][1], call.url), []
    for index, (is_sent, text) in enumerate(call.messages[: asking + 1]):
        found = _leaves(text, call.url)
        if not is_sent:
            heard += [] if _is_beat(text, found) else [found]
        elif not _is_beat(text, found):
            yield from _waits(heard, later, drafter)
            heard = []
            if index == asking or _kind(text, call.url) == kind:  # Or an earlier turn, which is left out.
                break
            yield {"send": rewritten_text(text, drafter.change)}
    yield {"send": rewritten_text(call.messages[asking][1], drafter.change, drafter.prune)}
    # Some protocols start the model with a further message.
    for is_sent, text in call.messages[asking + 1 :]:
        if not is_sent or _kind(text, call.url) == kind:
            break
        if not _is_beat(text, _leaves(text, call.url)):
            yield {"send": rewritten_text(text, drafter.change)}


def _waits(heard: list[list[Leaf]], later: str, drafter: Drafter) -> Iterator[dict[str, Any]]:
    """For each message that brought a value that is sent back, and for the last one."""
    for found in heard:
        values = {
            drafter.placeholder(leaf.name, leaf.value): path_of(leaf.steps)
            for leaf in found
            if isinstance(leaf.value, str)
            and words(leaf.name) & {"id", "token", "session", "sid"}
            and f'"{leaf.value}"' in later
            and leaf.value
        }
        if values or found is heard[-1]:
            tests = (
                (place, "==", label) for leaf in found for place, label in leaf.kinds.items() if not place[0]
            )
            top = tuple(dict.fromkeys(test for test in tests if test[0][1].count(".") == 1))
            pause = {"pause": _AFTER_GREETING} if found is heard[-1] else {}
            yield {"wait": path_of((EACH,), top), "values": values, **pause}


def _asks(text: str, drafter: Drafter) -> bool:
    return any(map(drafter.is_said, fields_of(Recorded("GET", "ws://host", {}, messages=((True, text),)))))


def _leaves(text: str, url: str) -> list[Leaf]:
    events = list(events_of(text, url))
    # The name of an event labels it even if it has nothing else in it.
    return leaves(
        Documents((), events=tuple(event | {"": None} for event in Documents.stream(events).events))
    )


def _kind(text: str, url: str) -> set[object]:
    return {(leaf.steps[:2], *leaf.kinds.values()) for leaf in _leaves(text, url) if len(leaf.steps) == 2}


def _is_beat(text: str, found: list[Leaf]) -> bool:
    labels = " ".join(str(label) for leaf in found for label in leaf.kinds.values())
    return not found or bool(words(labels if labels or len(text) > 20 else text) & _BEATS)


def _is_secret(field: Field) -> bool:
    """Any header may be a credential. Elsewhere, the name or the look of the value has to say so."""
    text = str(field.value)
    if field.place == "header":
        return bool(text) and (names_a_secret(field.name) or not _PUBLIC_HEADER.fullmatch(field.name))
    if text and _secret_name(field):
        return True
    return any(map(looks_random, re.split(r"[\s&?=:;,|]+", text))) and field.role != "system"


def _secret_name(field: Field) -> str | None:
    """Its own, or one around it, as `auth` is. A `session` may hold anything."""
    names = [field.name, *(name for name in field.names if not words(name) & SESSION)]
    return None if field.place == "path" else next(filter(names_a_secret, names), None)


def _literal(text: str) -> str:
    """A page must not be able to plant `${OPENAI_API_KEY}` in its request, and have it filled in."""
    return re.sub(r"(?<=\$)\{|\{(?=\{)", "{{brace}}", text)


def _free(name: str, taken: set[str]) -> str:
    options = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in taken)

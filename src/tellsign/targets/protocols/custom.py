"""Apps of no known protocol: a request template with a reply path, or a chat page."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from typing_extensions import override

from tellsign.base.responses import names_counts
from tellsign.targets.answer import Answer
from tellsign.targets.app import HttpApp
from tellsign.targets.documents import Documents, is_prose, leaves, path_of, shape, vocabulary, words
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.protocols.base import ENDINGS, Turn, Wire, is_cut, token_counts, why_withheld
from tellsign.targets.sockets import Script
from tellsign.targets.transport import Request, check_body

_MODEL = re.compile(r"(llm_?)?model(_?(name|id|slug|version|used))?", re.I)
_SIDES = {
    "prompt_tokens": vocabulary("prompt input in"),
    "reply_tokens": vocabulary("completion output out reply response"),
}
_COUNTING = vocabulary("token tokens usage")
_FILLERS = _COUNTING | vocabulary("count num total")
_OF_ANOTHER_CALL = vocabulary("request default embedding title tool models")


def find_facts(documents: Documents) -> dict[str, Any]:
    """The settings of an app.toml that say where the counts and the model's name are."""
    found: dict[str, Any] = {}
    usage: list[str] = []
    for leaf in leaves(documents):
        name, around = words(leaf.name), words(" ".join(leaf.steps[:-1]))
        if not leaf.value or around & _OF_ANOTHER_CALL:
            continue
        if isinstance(leaf.value, str) and _MODEL.fullmatch(leaf.name):
            found["served_model"] = path_of(leaf.steps)
        elif type(leaf.value) is int and names_counts((leaf.name,)):
            usage.append(path_of(leaf.steps[:-1]))
        elif type(leaf.value) is int and (name | around | words(str([*leaf.kinds.values()]))) & _COUNTING:
            sides = (side for side, names in _SIDES.items() if name & names and name <= names | _FILLERS)
            found |= dict.fromkeys(sides, path_of(leaf.steps))
    if not usage:
        return found
    in_last_order = [*dict.fromkeys(reversed(usage))][::-1]
    return {name: path for name, path in found.items() if name not in _SIDES} | {"usage": in_last_order}


def answer_with_facts(text: str, documents: Documents, paths: Mapping[str, Any]) -> Answer:
    """`paths` are such settings, and `text` is the reply that was read from `documents`."""
    counts = token_counts(documents, *paths.get("usage", ()))
    counts |= {side: documents.count(paths[side]) for side in _SIDES if paths.get(side)}
    thoughts = (leaf.value for leaf in leaves(documents) if leaf.is_reasoning and leaf.value not in text)
    ending = documents.last(*ENDINGS)
    return Answer(
        text,
        documents.last(paths["served_model"]) if paths.get("served_model") else None,
        why_withheld(ending),
        cut=is_cut(ending),
        reasoned=bool(counts["reasoning_tokens"]) or is_prose("".join(thoughts)),
        **counts,
    )


AFTER_END = 0.5
"""Seconds that are left after a reply's end on a socket, as its counts may follow."""
_PARAMETERS = {"model", "system", "temperature", "max_tokens"}


@dataclass(frozen=True, repr=False)
class Custom(Wire):
    """Any HTTP or WebSocket app, by the request template and reply path of its app.toml."""

    app: HttpApp

    @override
    def needs_model(self) -> bool:
        return self.takes("model")

    @override
    def takes(self, parameter: str) -> bool:
        return parameter in self.app.used & _PARAMETERS

    @override
    def request(self, turn: Turn) -> Request:
        request = self.app.request(turn.values, self.bearer())
        if not self.app.is_socket:
            return request
        return replace(request, script=Script(self.app.socket, dict(turn.values), self.patience))

    def patience(self, message: Documents, begun: bool) -> float | None:
        """How much silence after this message on a socket ends the reply. None if it bears on nothing."""
        message = self._opened(message)
        has_text = bool(message.strings(self.app.reply or "$"))
        if self.app.end and message.marks(self.app.end):
            lacks_counts = "usage" in self.app.model_fields_set and not message.find(*self.app.usage)
            return (AFTER_END if lacks_counts else 0) if begun or has_text else None
        return None if not has_text else math.inf if self.app.end else self.app.quiet

    @override
    def read(self, documents: Documents) -> Answer:
        documents = self._opened(documents)
        path = self.app.reply or "$"
        parts = documents.require(path)
        parts = [part for part in parts if part not in (None, "")]  # 0 and false are replies.
        parts = parts[-1:] if self.app.take == "last" else parts
        for part in parts:
            if isinstance(part, dict | list):
                raise Failure(Kind.MISFIT, f"the reply path {path} does not lead to text", shape(part))
        if self.app.end:
            documents.require_end(self.app.end)
        between = "\n\n" if self.app.take == "messages" else ""
        text = between.join(part if isinstance(part, str) else json.dumps(part) for part in parts)
        return answer_with_facts(text, documents, dict(self.app))

    def _opened(self, documents: Documents) -> Documents:
        """As the app's paths are meant for them. Raises the app's own kind of error."""
        documents = documents.unpacked() if self.app.unpack else documents
        if self.app.error:
            check_body(documents, self.app.error)
        return documents


class Typed(Wire):
    """Reads the one document in which the page's channel gives the fields of its answer."""

    parameters = frozenset()
    model_is_optional = True

    @override
    def request(self, turn: Turn) -> Request:
        return Request(self.url, text=turn.query.text)

    @override
    def read(self, documents: Documents) -> Answer:
        return Answer(**documents.items[0])

"""Any HTTP app, by the request template and reply path of its app.toml."""

import json
import math
from dataclasses import dataclass, replace

from tellsign.targets.answer import Answer
from tellsign.targets.app import HttpApp
from tellsign.targets.diagnosis import check_body
from tellsign.targets.documents import Documents, shape
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.protocols.base import Turn, Wire
from tellsign.targets.protocols.facts import answer_with_facts
from tellsign.targets.sockets import Script
from tellsign.targets.transport import Request

AFTER_END = 0.5
"""Seconds that are left after a reply's end on a socket, as its counts may follow."""
_PARAMETERS = {"model", "system", "temperature", "max_tokens"}


@dataclass(frozen=True, repr=False)
class Custom(Wire):
    app: HttpApp

    def needs_model(self) -> bool:
        return self.takes("model")

    def takes(self, parameter: str) -> bool:
        return parameter in self.app.used & _PARAMETERS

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

    def read(self, documents: Documents) -> Answer:
        documents = self._opened(documents)
        path = self.app.reply or "$"
        parts = documents.require(path)
        if self.app.take == "last":
            parts = [part for part in parts if part not in (None, "")][-1:]
        for part in parts:
            if isinstance(part, dict | list):
                raise Failure(Kind.MISFIT, f"the reply path {path} does not lead to text", shape(part))
        if self.app.end:
            documents.require_end(self.app.end)
        # 0 and false are replies; null is an empty one.
        text = "".join(p if isinstance(p, str) else json.dumps(p) for p in parts if p is not None)
        return answer_with_facts(text, documents, dict(self.app))

    def _opened(self, documents: Documents) -> Documents:
        """As the app's paths are meant for them. Raises the app's own kind of error."""
        documents = documents.unpacked() if self.app.unpack else documents
        if self.app.error:
            check_body(documents, self.app.error)
        return documents

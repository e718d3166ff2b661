"""Any HTTP app, by the request template and reply path of its app.toml."""

import json
from dataclasses import dataclass

from tellsign.targets.answer import Answer
from tellsign.targets.app import HttpApp
from tellsign.targets.diagnosis import check_body
from tellsign.targets.documents import Documents, shape
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.protocols.base import Turn, Wire
from tellsign.targets.transport import Request

_PARAMETERS = {"model", "system", "temperature", "max_tokens"}


@dataclass(frozen=True, repr=False)
class Custom(Wire):
    app: HttpApp

    def needs_model(self) -> bool:
        return self.takes("model")

    def takes(self, parameter: str) -> bool:
        return parameter in self.app.placeholders & _PARAMETERS

    def request(self, turn: Turn) -> Request:
        return self.app.request(turn.values, self.bearer())

    def read(self, documents: Documents) -> Answer:
        if self.app.error:
            check_body(documents, self.app.error)
        path = self.app.reply or "$"
        parts = documents.require(path)
        for part in parts:
            if isinstance(part, dict | list):
                raise Failure(Kind.MISFIT, f"the reply path {path} does not lead to text", shape(part))
        if self.app.end:
            documents.require_end(self.app.end)
        # 0 and false are replies; null is an empty one.
        return Answer(
            "".join(p if isinstance(p, str) else json.dumps(p) for p in parts if p is not None),
            prompt_tokens=documents.count(self.app.prompt_tokens),
            reply_tokens=documents.count(self.app.reply_tokens),
        )

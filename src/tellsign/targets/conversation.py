"""One query's own conversation with an HTTP app: the set-up request, the message and the answer."""

import uuid
from dataclasses import replace
from typing import Any

import httpx2

from tellsign.targets.adaptation import Adaptation
from tellsign.targets.answer import CANNED, NOTICE, Answer
from tellsign.targets.app import HttpApp, Setup
from tellsign.targets.documents import shape
from tellsign.targets.exchange import Query
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.notices import is_notice
from tellsign.targets.protocols.base import Turn, Wire
from tellsign.targets.secrets_file import worth_hiding
from tellsign.targets.template import fresh_id, merge
from tellsign.targets.transport import Send


class Conversation:
    def __init__(self, app: HttpApp, wire: Wire, send: Send) -> None:
        self._app = app
        self._wire = wire
        self._send = send
        self.secrets: list[str] = []
        """The tokens and cookies that the set-up request brought."""

    def hold(self, query: Query, adaptation: Adaptation) -> Answer:
        """Every call starts afresh, so that a retry does not follow its own first attempt."""
        query = adaptation.apply(query, self._wire)
        cookies = httpx2.Cookies()
        values = {
            "query": query.text,
            "system": query.system,
            "temperature": query.temperature,
            "max_tokens": query.max_tokens,
            "model": self._app.model,
            "uuid": str(uuid.uuid4()),
            "brace": "{",
            **{name: fresh_id(example) for name, example in self._app.fresh.items()},
        }
        for setup in self._app.setup:
            values |= self._set_up(setup, values, cookies)
        request = self._wire.request(Turn(query, adaptation.rejected, values))
        if not (self._app.is_template or self._app.page):
            own = self._app.request(values, request.headers)
            body = merge(request.json, own.json or {})
            request = replace(request, json=body, headers=own.headers, format=own.format)
        try:
            documents = self._send(replace(request, asked=query.text), cookies)
        finally:
            self.secrets += request.script.learnt if request.script else ()
        cap = query.max_tokens if adaptation.sends("max_tokens", self._wire) else None
        answer = self._wire.read(documents)
        metadata = replace(documents.metadata, requested=self._app.model)
        if answer.model and not metadata.names:  # It stands deeper than an API would put it.
            metadata = replace(metadata, names=(("field served_model", answer.model),))
        answer = replace(answer, cached=documents.cached, cap=cap, metadata=metadata)
        answer = adaptation.reread(answer)
        if any(_plain(phrase) in _plain(answer.raw) for phrase in self._app.not_replies):
            return replace(answer, withheld=CANNED)
        if not (answer.withheld or answer.cut) and is_notice(answer.raw, query.folded().text):
            return replace(answer, withheld=NOTICE)
        return answer

    def _set_up(self, setup: Setup, values: dict[str, Any], cookies: httpx2.Cookies) -> dict[str, Any]:
        request = replace(setup.request(values, {}), asked=values["query"])
        try:
            documents = self._send(request if setup.values else replace(request, format=None), cookies)
            found = {name: documents.require(path)[0] for name, path in setup.values.items()}
            for name, value in found.items():
                if not isinstance(value, str | int):
                    raise Failure(Kind.MISFIT, f"{setup.values[name]} does not lead to text", shape(value))
        except Failure as failure:
            failure.cause = f"in the set-up request, {failure.cause}"
            raise
        self.secrets += worth_hiding((name, str(value)) for name, value in found.items())
        self.secrets += worth_hiding((cookie.name, cookie.value or "") for cookie in cookies.jar)
        return found


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").casefold().split())

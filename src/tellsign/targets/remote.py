"""An app behind HTTP, asked within limits."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import httpx2

from tellsign.errors import InputError
from tellsign.targets import transport
from tellsign.targets.adaptation import Adaptation, is_filter
from tellsign.targets.answer import FILTERED, Answer
from tellsign.targets.app import HttpApp
from tellsign.targets.app_file import plain_url
from tellsign.targets.conversation import Conversation
from tellsign.targets.documents import Documents
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver
from tellsign.targets.failure import Failure, Health
from tellsign.targets.pacing import Pacer
from tellsign.targets.protocols import wire_for
from tellsign.targets.redaction import Redactor


class RemoteTarget(BaseTarget):
    def __init__(self, app: HttpApp, key: str | None, system: str | None, secrets: Sequence[str]) -> None:
        self._app = app
        self._system = system
        self._wire = wire_for(app, key)
        if self._wire.needs_model() and not app.model:
            raise InputError("This API needs the name of a model; give it with --model.")
        for name, value in (("system", system), ("temperature", app.temperature)):
            if value is not None and not self._wire.takes(name):
                raise InputError(f"The requests of this app have no place for --{name}.")
        self._redactor = Redactor(tuple(secrets), system)
        self._tls = app.tls()
        self._health = Health()
        self._pacer = Pacer(app.limits, self._health)
        self._learnt = Adaptation()
        self.name = self._redactor.clause(app.name or plain_url(app.url))

    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        if not queries:
            return
        workers = ThreadPoolExecutor(self._app.limits.concurrency)
        with transport.connect(self._tls, self._app.limits) as send, workers:

            def work(index: int) -> None:
                receive(index, self._exchange(send, queries[index]))

            # The very first query goes alone, so that a bad key or parameter costs one request.
            alone = 0 if self._health.answers else 1
            try:
                list(workers.map(work, range(alone)))
                list(workers.map(work, range(alone, len(queries))))
            except BaseException:
                self._health.stop("the run was interrupted")  # Replies under way are still received.
                raise

    def _exchange(self, send: transport.Send, query: Query) -> Exchange:
        sent = 0

        def counted(request: transport.Request, cookies: httpx2.Cookies) -> Documents:
            nonlocal sent
            sent += 1
            return send(request, cookies)

        exchange = self._converse(Conversation(self._app, self._wire, self._pacer.paced(counted)), query)
        return replace(exchange, requests=sent)

    def _converse(self, conversation: Conversation, query: Query) -> Exchange:
        if self._health.stopped.is_set():
            return self._health.given_up(query)
        wish = replace(
            query,
            system=self._system if query.system is None else query.system,
            temperature=self._app.temperature if query.temperature is None else query.temperature,
        )
        try:
            answer, adaptation = self._adapting(conversation, wish)
        except Failure as failure:
            clause = self._redactor.for_query(query).knowing(conversation.secrets).clause
            return self._health.failed(query, failure.kind, clause(failure.cause), clause(failure.quote))
        self._health.answered()
        redactor = self._redactor.knowing(conversation.secrets)
        return answer.exchange(query, redactor, adaptation.dropped(wish, self._wire))

    def _adapting(self, conversation: Conversation, query: Query) -> tuple[Answer, Adaptation]:
        """A change is kept for later queries only if it brought an answer."""
        adaptation = self._learnt
        while True:
            try:
                answer = self._pacer.retrying(partial(conversation.hold, query, adaptation))
            except Failure as failure:
                if is_filter(failure, query):
                    return Answer("", withheld=FILTERED), adaptation
                if not (changed := self._remedy(failure, query, adaptation)):
                    raise
            else:
                adaptation |= Adaptation(reasons_aloud=answer.closed_unopened)
                if not (answer.starved and (changed := adaptation.with_more_room(self._wire))):
                    self._learnt |= adaptation
                    return answer, adaptation
            adaptation = changed

    def _remedy(self, failure: Failure, query: Query, adaptation: Adaptation) -> Adaptation | None:
        changed = adaptation.after_failure(failure, query, self._wire)
        if changed or self._health.answers:
            return changed
        return adaptation.after_unexplained(failure, query, self._wire)

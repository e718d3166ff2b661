"""An app on the network, asked within limits."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import httpx2

from tellsign import extras
from tellsign.errors import InputError
from tellsign.targets import transport
from tellsign.targets.adaptation import Adaptation, is_filter
from tellsign.targets.answer import FILTERED, WEB_PAGE, Answer
from tellsign.targets.app import HttpApp
from tellsign.targets.app_file import plain_url
from tellsign.targets.conversation import Conversation
from tellsign.targets.documents import Documents
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver
from tellsign.targets.failure import Failure, Health
from tellsign.targets.pacing import Pacer
from tellsign.targets.protocols import wire_for
from tellsign.targets.protocols.base import Wire
from tellsign.targets.redaction import Redactor

Channel = Callable[[], AbstractContextManager[transport.Send]]
"""Opens the way to an app for one round of queries."""

_TURNED_AWAY = (301, 302, 303, 307, 401, 403, 419, 440)


def _channel(app: HttpApp) -> Channel:
    if app.page is None:
        return partial(transport.connect, app.tls(), app.limits)
    extras.require("browser", "Asking a chat page")
    from tellsign.targets.page.channel import page_channel

    return page_channel(app, app.page)


class RemoteTarget(BaseTarget):
    """Asks over HTTP, a WebSocket or a page. `wire` replaces the one that the app implies."""

    def __init__(
        self,
        app: HttpApp,
        key: str | None,
        system: str | None,
        secrets: Sequence[str],
        *,
        wire: Wire | None = None,
    ) -> None:
        self._app = app
        self._system = system
        self._wire = wire or wire_for(app, key)
        if self._wire.needs_model() and not app.model:
            raise InputError("This API needs the name of a model; give it with --model.")
        for name, value in (("system", system), ("temperature", app.temperature)):
            if value is not None and not self._wire.takes(name):
                raise InputError(f"The requests of this app have no place for --{name}.")
        self._redactor = Redactor(tuple(secrets), system)
        self._channel = _channel(app)
        self._health = Health()
        self._pacer = Pacer(app.limits, self._health)
        self._learnt = Adaptation()
        self.name = self._redactor.clause(app.name or plain_url(app.url))

    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        if not queries:
            return
        workers = ThreadPoolExecutor(self._app.limits.concurrency)
        with self._channel() as send, workers:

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
            return self._health.failed(
                query, failure.kind, clause(self._cause(failure)), clause(failure.quote)
            )
        self._health.answered()
        redactor = self._redactor.knowing(conversation.secrets)
        return answer.exchange(query, redactor, adaptation.dropped(wish, self._wire))

    def _cause(self, failure: Failure) -> str:
        turned_away = failure.status in _TURNED_AWAY or failure.cause.endswith(WEB_PAGE)
        if not (self._app.secrets and turned_away):
            return failure.cause
        advice = f"if the login in {self._app.secrets.name} has expired, run `tellsign connect` again"
        return f"{failure.cause}; {advice}"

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

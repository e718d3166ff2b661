"""An app on the network, asked within limits: pacing, retries, and one conversation for each query."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import httpx2
import stamina
from typing_extensions import override

from tellsign.base import extras
from tellsign.base.errors import InputError, TargetError
from tellsign.targets import transport
from tellsign.targets.adaptation import Adaptation, is_filter
from tellsign.targets.answer import CANNED, FILTERED, NOTICE, WEB_PAGE, Answer, is_notice
from tellsign.targets.app import HttpApp, Setup
from tellsign.targets.app_file import plain_url
from tellsign.targets.credentials import Redactor, worth_hiding
from tellsign.targets.documents import Documents, shape
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver
from tellsign.targets.failure import Failure, Health, Kind, Unreachable
from tellsign.targets.limits import Limits
from tellsign.targets.protocols import wire_for
from tellsign.targets.protocols.base import Turn, Wire
from tellsign.targets.template import fresh_id, merge
from tellsign.targets.transport import Request, Send

Result = TypeVar("Result")

_FIRST_GUESS = 0.5
_LONGEST_GUESS = 8.0

# Without a handler, Python would print every retry to stderr.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class _Pacer:
    """Keeps one app's requests within the limits of a run."""

    def __init__(self, limits: Limits, health: Health) -> None:
        self._limits = limits
        self._health = health
        self._lock = threading.RLock()
        self._next_turn = 0.0
        self._held_until = 0.0
        self._held = 0.0
        self._guess = _FIRST_GUESS

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Repeats `attempt` after a passing failure."""
        retry = stamina.RetryingCaller(
            attempts=self._limits.retries + 1, timeout=None, wait_initial=0.25, wait_jitter=0.25, wait_max=8
        )
        return retry(lambda error: isinstance(error, Failure) and error.kind is Kind.PASSING, attempt)

    def paced(self, send: Send) -> Send:
        """`send`, with each request waiting for its turn and sitting out a rate limit."""

        def send_in_turn(request: Request, cookies: httpx2.Cookies) -> Documents:
            while True:
                self._await_turn()
                try:
                    documents = send(request, cookies)
                except Failure as failure:
                    if not self._sit_out(failure):
                        raise
                else:
                    self._guess = _FIRST_GUESS
                    return documents

        return send_in_turn

    def _await_turn(self) -> None:
        while not self._health.stopped.is_set():
            with self._lock:
                now = time.monotonic()
                delay = max(self._next_turn, self._held_until) - now
                if delay <= 0:
                    self._next_turn = now + 1 / self._limits.rate
                    return
            self._health.stopped.wait(delay)
        raise Failure(Kind.FATAL, "the run has stopped")

    def _sit_out(self, failure: Failure) -> bool:
        """Whether to send again without counting a retry.

        A rate limit that names no wait may last a minute, which the retries would not outlast.
        """
        if isinstance(failure, Unreachable) and not self._health.answers:
            failure.kind = Kind.FATAL
        elif failure.retry_after is not None:
            self._hold(failure.retry_after, failure)
        elif failure.status == 429 and failure.kind is Kind.PASSING and self._limits.retries:
            with self._lock:
                if time.monotonic() >= self._held_until:  # Requests refused together share one wait.
                    self._hold(self._guess, failure)
                    self._guess = min(2 * self._guess, _LONGEST_GUESS)
            return True
        return False

    def _hold(self, seconds: float, failure: Failure) -> None:
        with self._lock:
            now = time.monotonic()
            added = max(0.0, now + seconds - max(now, self._held_until))
            if self._held + added > self._limits.max_wait:
                limit = f"the run's limit of {self._limits.max_wait:g} s (max_wait)"
                cause = f"the wait that the app asks for would pass {limit} after {failure.cause}"
                raise Failure(Kind.FATAL, cause, f"{failure.quote} ({seconds:.0f} s)")
            self._held += added
            self._held_until = max(self._held_until, now + seconds)


class _Conversation:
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
            raise InputError("This API needs the name of a model.", argument="model")
        for name, value in (("system", system), ("temperature", app.temperature)):
            if value is not None and not self._wire.takes(name):
                raise InputError(f"The requests of this app have no place for `{name}`.", argument=name)
        self._redactor = Redactor(tuple(secrets), system)
        self._channel = _channel(app)
        self._health = Health()
        self._pacer = _Pacer(app.limits, self._health)
        self._learnt = Adaptation()
        self.name = self._redactor.clause(app.name or plain_url(app.url))

    @override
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

        exchange = self._converse(_Conversation(self._app, self._wire, self._pacer.paced(counted)), query)
        return replace(exchange, requests=sent)

    def _converse(self, conversation: _Conversation, query: Query) -> Exchange:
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

    def _adapting(self, conversation: _Conversation, query: Query) -> tuple[Answer, Adaptation]:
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


_MOST_PAGES = 20


def offered_models(app: HttpApp, key: str | None, secrets: Sequence[str]) -> tuple[str, ...]:
    """Each name once. One that holds a secret or a control character is left out, being unfit to show."""
    clause = Redactor(tuple(secrets)).clause
    try:
        return tuple(name for name in dict.fromkeys(_names(app, key)) if clause(name) == name)
    except Failure as failure:
        why = ": ".join(filter(None, (clause(failure.cause), clause(failure.quote))))
        raise TargetError(f"Cannot list the models of {clause(plain_url(app.url))}: {why}.") from None


def _names(app: HttpApp, key: str | None) -> Iterator[str]:
    wire, pacer = wire_for(app, key), _Pacer(app.limits, Health())
    request = wire.catalogue(None)
    if request is None:
        raise Failure(Kind.MISFIT, "this kind of app has no list of models")
    with transport.connect(app.tls(), app.limits) as send:
        for _ in range(_MOST_PAGES):
            request = replace(request, headers=app.own_headers({"uuid": uuid4()}, request.headers))
            page = pacer.retrying(partial(pacer.paced(send), request, httpx2.Cookies()))
            yield from wire.model_names(page)
            if (request := wire.catalogue(page)) is None:
                return
    raise Failure(Kind.MISFIT, f"the list did not end within {_MOST_PAGES} pages")

"""One conversation on a WebSocket of its own, bounded in time and size like an HTTP request."""

import json
import math
import ssl
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
import httpx2
from websockets import ConnectionClosed, ConnectionClosedOK, InvalidStatus, Subprotocol, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from tellsign.targets.answer import WEB_PAGE, is_web_page
from tellsign.targets.app import Step
from tellsign.targets.credentials import worth_hiding
from tellsign.targets.documents import Documents
from tellsign.targets.exchange import Metadata
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.limits import Limits
from tellsign.targets.template import embedded_json, fill_text
from tellsign.targets.transport import CONNECT_SECONDS, LOOPBACK, check_body, check_status, too_large

_ENGINE_PACKETS = {"0": "open", "40": "connect", "44": "error"}
_TOO_BIG, _POLICY = 1009, 1008
_LOGIN_CODES = (3000, 4001, 4401, 4403)


def is_engine_io(url: str) -> bool:
    """Whether the socket speaks Socket.IO."""
    return "EIO=" in url


def events_of(message: str, url: str) -> Iterator[tuple[str, str]]:
    """The name and the data of each event in a message. Socket.IO and SignalR pack several into one."""
    for packet in message.removesuffix("\x1e").split("\x1e"):
        if not is_engine_io(url):
            yield "", packet
        elif parts := embedded_json(packet):
            code, value, _ = parts
            if isinstance(value, list) and value and isinstance(value[0], str):
                yield value[0], json.dumps(value[1] if len(value) == 2 else value[1:])
            else:
                yield _ENGINE_PACKETS.get(code[:2], "info"), json.dumps(value)


class _Unredirected(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc


@dataclass(frozen=True, repr=False)
class Script:
    """The steps up to the query and after it, then the wait for the reply."""

    steps: Sequence[Step]
    values: dict[str, Any]
    patience: Callable[[Documents, bool], float | None]
    """From a message, and whether the reply has begun: how much silence would end the reply now."""
    learnt: list[str] = field(default_factory=list)

    async def run(
        self, opening: httpx2.Request, tls: ssl.SSLContext, limits: Limits, asked: str
    ) -> Documents:
        """The events that came from the query on."""
        with anyio.move_on_after(limits.timeout):
            socket = await _open(opening, tls, limits, asked)
            try:
                return await self._follow(_Listener(socket, str(opening.url), limits.max_bytes))
            except ConnectionClosed as closed:
                raise _why_closed(closed, limits) from None
            finally:
                with anyio.CancelScope(shield=True):
                    await socket.close()
        raise TimeoutError

    async def _follow(self, listener: "_Listener") -> Documents:
        for step in self.steps:
            if step.asks:
                listener.events.clear()
            if step.send is not None:
                await listener.socket.send(fill_text(step.send, self.values))
            if step.wait:
                while not (message := await listener.next()).find(step.wait):
                    pass
                found = {name: message.require(path)[0] for name, path in step.values.items()}
                self.values.update(found)
                self.learnt.extend(worth_hiding((name, str(value)) for name, value in found.items()))
            with anyio.move_on_after(step.pause):
                while step.pause:
                    await listener.next()
        await self._await_reply(listener)
        documents = Documents.stream(listener.events, closed=listener.closed)
        headers = listener.socket.response.headers.raw_items() if listener.socket.response else ()
        return replace(documents, metadata=Metadata.of(httpx2.Headers(list(headers)), documents.items))

    async def _await_reply(self, listener: "_Listener") -> None:
        begun = False
        with anyio.CancelScope() as silence:
            while not listener.closed:
                try:
                    patience = self.patience(await listener.next(), begun)
                except ConnectionClosedOK as closed:
                    if begun and closed.rcvd and closed.rcvd.code != 1001:  # 1001: the server is going down.
                        return
                    raise
                if patience == 0:
                    return
                if patience is not None:
                    begun = True
                    silence.deadline = anyio.current_time() + patience if patience < math.inf else math.inf


@dataclass(repr=False)
class _Listener:
    socket: ClientConnection
    url: str
    limit: int
    events: list[tuple[str, str]] = field(default_factory=list)
    closed: bool = False
    size: int = 0

    async def next(self) -> Documents:
        received = await self.socket.recv()
        self.size += len(received)
        if self.size > self.limit:
            raise too_large(self.limit)
        text = received if isinstance(received, str) else received.decode(errors="replace")
        if text == "2" and is_engine_io(self.url):
            await self.socket.send("3")  # Socket.IO hangs up unless its pings are answered.
        self.closed = text == "[DONE]"
        events = [] if self.closed else list(events_of(text, self.url))
        self.events += events
        message = Documents.stream(events)
        check_body(message)
        return message


async def _open(opening: httpx2.Request, tls: ssl.SSLContext, limits: Limits, asked: str) -> ClientConnection:
    url, headers = opening.url, dict(opening.headers)
    offered = [Subprotocol(name.strip()) for name in headers.get("sec-websocket-protocol", "").split(",")]
    own = ("host", "content-", "connection", "upgrade", "sec-websocket-")
    try:
        return await _Unredirected(
            "ws" + str(url).removeprefix("http").partition("#")[0],
            additional_headers={name: text for name, text in headers.items() if not name.startswith(own)},
            user_agent_header=None,
            subprotocols=offered if any(offered) else None,
            ssl=tls if url.scheme == "https" else None,
            proxy=None if url.host in LOOPBACK or f"[{url.host}]" in LOOPBACK else True,
            open_timeout=2 * CONNECT_SECONDS,
            close_timeout=0.2,
            ping_timeout=None,  # An app that blocks while its model writes answers no ping.
            max_size=limits.max_bytes,
        )
    except InvalidStatus as refusal:
        answer, body = refusal.response, bytes(refusal.response.body).decode(errors="replace")
        check_status(httpx2.Response(answer.status_code, headers=[*answer.headers.raw_items()]), body, asked)
        raise Failure(Kind.MISFIT, WEB_PAGE if is_web_page(body) else "the URL is no WebSocket") from None
    except OSError as error:
        raise httpx2.ConnectError(str(error)) from None
    except (WebSocketException, ValueError) as error:
        raise Failure(Kind.PASSING, "the WebSocket could not be opened", str(error)) from None


def _why_closed(closed: ConnectionClosed, limits: Limits) -> Failure:
    code, reason = (closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else (0, "")
    if closed.sent and closed.sent.code == _TOO_BIG and not closed.rcvd_then_sent:
        return too_large(limits.max_bytes)
    if code in _LOGIN_CODES:
        return Failure(Kind.FATAL, "the key or login is missing, wrong or expired", reason, status=401)
    if code == _POLICY or code >= 4000:
        return Failure(Kind.REJECTED, "the app refused the query and closed the socket", reason, status=403)
    return Failure(Kind.PASSING, "the connection broke", reason)

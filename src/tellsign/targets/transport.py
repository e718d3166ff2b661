"""One HTTP request, bounded in time and size."""

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal

from tellsign.targets.diagnosis import check_body, check_status
from tellsign.targets.documents import Documents, Format
from tellsign.targets.failure import Failure, Kind, Unreachable
from tellsign.targets.limits import Limits
from tellsign.targets.metadata import Metadata

CONNECT_SECONDS = 5
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
"""Never reached through a proxy."""
# Each query is a new sample, which a gateway should not serve from its cache.
_HEADERS = {"user-agent": "tellsign", "accept": "*/*", "cache-control": "no-cache"}


class Dialogue(Protocol):
    """An exchange over another protocol, which an HTTP request opens."""

    @property
    def learnt(self) -> list[str]:
        """The session's ids and tokens, as the app gave them."""

    async def run(
        self, opening: httpx2.Request, tls: ssl.SSLContext, limits: Limits, asked: str
    ) -> Documents:
        """Raises Failure, or what `httpx2` would."""


@dataclass(frozen=True, repr=False)
class Request:
    url: str
    json: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "POST"
    form: Mapping[str, Any] | None = None
    format: Format | None = "auto"
    """How to read the response. None leaves it unread."""
    asked: str = ""
    """The query's text, which an error may quote."""
    text: str | None = None
    """A body that is neither JSON nor a form."""
    script: Dialogue | None = None
    """What to do on a WebSocket."""
    any_format: bool = False
    """Take plain text too."""


Send = Callable[[Request, httpx2.Cookies], Documents]
"""Only these cookies are sent, and updated: a client's own would join queries into one conversation."""


@contextmanager
def connect(tls: ssl.SSLContext, limits: Limits) -> Iterator[Send]:
    """A function for any thread to send with.

    The client is asynchronous because only that can be cancelled at a deadline. The blocking one times
    each read, so a server that drips its headers would hold it for ever.
    """
    direct = dict.fromkeys(f"all://{host}" for host in LOOPBACK)
    client = httpx2.AsyncClient(verify=tls, follow_redirects=False, mounts=direct)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):

        def send(request: Request, cookies: httpx2.Cookies) -> Documents:
            try:
                outgoing = _outgoing(request, cookies)
                if request.script:
                    return portal.call(request.script.run, outgoing, tls, limits, request.asked)
                response, body = portal.call(_fetch, client, outgoing, limits)
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError, LookupError) as error:
                raise failure_for(error, request.url, limits) from None
            cookies.extract_cookies(response)
            return _documents(response, body, request)

        yield send


def _outgoing(request: Request, cookies: httpx2.Cookies) -> httpx2.Request:
    headers = {**_HEADERS, **request.headers}
    multipart = request.form and headers.get("content-type", "").startswith("multipart/")
    if multipart:
        del headers["content-type"]  # It has to name the new boundary.
    written = headers.pop("cookie", "")
    outgoing = httpx2.Request(
        request.method,
        re.sub("(?i)^ws", "http", request.url),
        headers=headers,
        cookies=cookies,
        json=request.json,
        content=request.text,
        data=None if multipart else request.form,
        files={name: (None, str(text)) for name, text in (request.form or {}).items()} if multipart else None,
        extensions={"timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS).as_dict()},
    )
    # A cookie that the set-up request brought takes the place of a written one of its name.
    pairs = filter(None, map(str.strip, f"{written};{outgoing.headers.get('cookie', '')}".split(";")))
    if joined := "; ".join({pair.partition("=")[0]: pair for pair in pairs}.values()):
        outgoing.headers["cookie"] = joined
    return outgoing


async def _fetch(
    client: httpx2.AsyncClient, outgoing: httpx2.Request, limits: Limits
) -> tuple[httpx2.Response, str]:
    with anyio.fail_after(limits.timeout):
        response = await client.send(outgoing, stream=True)
        try:
            return response, await _read(response, limits.max_bytes)
        finally:
            await response.aclose()


async def _read(response: httpx2.Response, limit: int) -> str:
    body = bytearray()
    async for part in response.aiter_bytes():
        body += part
        if len(body) > limit:
            raise too_large(limit)
    return body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")


def _documents(response: httpx2.Response, body: str, request: Request) -> Documents:
    check_status(response, body, request.asked)
    if request.format is None:
        return Documents(())
    label = response.headers.get("content-type", "").lower()
    documents = (
        Documents.guess(body, label) if request.any_format else Documents.parse(body, label, request.format)
    )
    check_body(documents)
    metadata = Metadata.of(response.headers, documents.items)
    return replace(documents, cached=_is_stored(response.headers), metadata=metadata)


def _is_stored(headers: httpx2.Headers) -> bool:
    """Gateways report a hit in a header of their own. A cached prompt still brings a new reply."""
    return "x-litellm-cache-key" in headers or any(
        "cache" in name and not re.search("prompt|prefix|control", name) and re.search(r"(?i)\bhit\b", value)
        for name, value in headers.items()
    )


def too_large(limit: int) -> Failure:
    """The failure of a response that passes `max_bytes`."""
    return Failure(Kind.REJECTED, f"the response was larger than the limit of {limit:,} bytes")


def failure_for(error: Exception, url: str, limits: Limits) -> Failure:
    """What an error of the network means for the run."""
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        host = httpx2.URL(url).netloc.decode()
        private = "CERTIFICATE_VERIFY" in str(error)
        hint = " (name a private CA as ca_bundle in an app.toml)" if private else ""
        return Unreachable(Kind.PASSING, f"cannot connect to {host}{hint}", str(error) or "timed out")
    if isinstance(error, TimeoutError):
        # The app may still be writing, and billing, the reply: a retry could pay twice.
        return Failure(Kind.MISFIT, f"no whole reply came within {limits.timeout:g} s (--timeout)")
    if isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError | OSError):
        return Failure(Kind.PASSING, "the connection broke", str(error))
    return Failure(Kind.REJECTED, "the request failed", str(error))

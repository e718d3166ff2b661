"""One HTTP request, bounded in time and size, and the diagnosis of its errors."""

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal

from tellsign.targets.answer import is_web_page
from tellsign.targets.documents import Documents, Format, loosely
from tellsign.targets.exchange import Metadata
from tellsign.targets.failure import Failure, Kind, Unreachable
from tellsign.targets.limits import Limits

# Money, unlike a rate, does not come back by waiting. A budget for thinking is a parameter.
_ALLOWANCE = (
    r"((?<!thinking[ _])(?<!reasoning[ _])(?<!token[ _])(?<!thinking)(?<!retry[ _])budget(?!_?tokens)"
    r"|(usage|spend\w*|billing|credit|cost|monthly|weekly)[ _-](limit|cap|quota)|\bcredits\b)"
)
_USED_UP = r"(exceeded|reached|exhausted|depleted|used up|\bhit\b)"
_SPENT = re.compile(
    r"insufficient[_ ](\w+[_ ])?(quota|credits|balance)|provider_quota_exceeded|credit balance|billing_hard"
    r"|pre_consume_token_quota_failed|quota is (not enough|exhausted)|(额度|余额)(不足|已用尽)"
    rf"|{_ALLOWANCE}.{{0,40}}{_USED_UP}|{_USED_UP}.{{0,30}}{_ALLOWANCE}|out of (credits?|funds|budget)",
    re.I,
)
_BRIEF = re.compile(r"per[ _-]?(minute|second)|\b[RT]PM\b", re.I)
_DAILY = re.compile(r"per[ _-]?day|daily", re.I)
_CREDENTIALS = r"(api[ _-]?key|credentials?|(access|bearer|security|auth|session)[ _-]token)"
_BAD_KEY = re.compile(
    rf"(invalid|incorrect|missing|expired)[ _-](x-)?{_CREDENTIALS}"
    rf"|{_CREDENTIALS}.{{0,30}}(invalid|not valid|expired)"
    r"|(token|session|jwt).{0,12}expired|unauthori[sz]ed|authentication|authenticated",
    re.I,
)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such|not a valid|provide a|missing) model|server is pinned"
    r"|\bmodel\b\S* (\S+ )?(is |was )?(not found|does not exist|required|field required)"
    r"|no (available|healthy) (channel|deployment)|无可用(的)?渠道",
    re.I,
)
BLOCKED = "the app shows a CAPTCHA or a block, which Tellsign does not get round"
_CAPTCHA = re.compile("captcha|turnstile", re.I)
_UNKNOWN_MODEL = "the model's name is missing or unknown to the app"
_BUSY = re.compile(r"overloaded|rate.?limit|too many requests|server_error|timed? ?out|unavailable", re.I)
# OpenRouter passes on the provider's own error in metadata.raw.
_MESSAGE_KEYS = (
    *("error", "errors", "errorText", "detail", "loc", "message", "msg", "param", "code", "metadata", "raw"),
)


def without_query(text: str, asked: str) -> str:
    """An error may quote the query, and one that asks about authentication tells nothing about the key."""
    return re.sub(rf"(?<!\w){re.escape(asked)}(?!\w)", "", text)


def check_status(response: httpx2.Response, body: str, asked: str) -> None:
    """Raise the Failure that an error status stands for. `asked` is the query, which it may quote."""
    status = response.status_code
    if response.is_success:
        return
    if 300 <= status < 400:
        place = response.headers.get("location", "").partition("?")[0]
        cause = f"the app redirects (HTTP {status}), and redirects are not followed"
        raise Failure(Kind.MISFIT, cause, place, status=status)
    message = "" if is_web_page(body) else _message(loosely(body))
    failure = _diagnose(status, without_query(message, asked), without_query(body, asked))
    if response.headers.get("cf-mitigated") == "challenge" or _CAPTCHA.search(without_query(message, asked)):
        failure = Failure(Kind.FATAL, BLOCKED)
    failure.cause += f" (HTTP {status})"
    failure.quote = message or response.reason_phrase
    if failure.kind is Kind.PASSING and response.headers.get("x-should-retry") == "false":
        failure.kind = Kind.REJECTED
    if failure.kind is Kind.PASSING:
        failure.retry_after = _retry_after(response.headers, body)
    raise failure


def check_body(documents: Documents, *paths: str) -> None:
    """Raise an error that came under status 200, as errors in streams must."""
    errors = [item for item in documents.items if isinstance(item, dict) and _is_error(item)]
    errors += [error for error in documents.find(*paths) if error]
    if errors:
        message = _message(errors[0])
        codes = Documents((errors[0],)).find("$.status", "$.error.code")
        statuses = [code for code in codes if isinstance(code, int) and 400 <= code < 600]
        status = statuses[0] if statuses else 503 if _BUSY.search(message) else 400
        failure = _diagnose(status, message, message)
        failure.cause += " (an error under HTTP 200)"
        failure.quote = message
        raise failure


def _is_error(item: dict[str, Any]) -> bool:
    marked = any(item.get(key) == "error" for key in ("type", "event", "status", "object"))
    flagged = item.get("success") is False or item.get("isError") is True
    return marked or flagged or bool(item.get("error") or item.get("errors"))


def _diagnose(status: int, message: str, body: str) -> Failure:
    if status >= 500 and _NO_MODEL.search(message):
        # Relays say this both of a name that they never had and of one whose providers are down.
        return Unreachable(Kind.PASSING, _UNKNOWN_MODEL, status=status)
    return Failure(*_kind_and_cause(status, message, body), status=status)


def _kind_and_cause(status: int, message: str, body: str) -> tuple[Kind, str]:
    if (
        status == 402
        or (_SPENT.search(message) and not _BRIEF.search(message))
        or (status in (403, 429) and _SPENT.search(body) and not _BRIEF.search(body))
        or (status == 429 and _DAILY.search(body))
    ):
        return Kind.FATAL, "the quota is spent"
    if status in (401, 407) or (status in (400, 403) and _BAD_KEY.search(message)):
        return Kind.FATAL, "the key or login is missing, wrong or expired"
    if status == 429:
        return Kind.PASSING, "the app's rate limit was hit"
    if status in (408, 409) or status >= 500:
        return Kind.PASSING, "the app failed"
    if _NO_MODEL.search(message):
        return Kind.MISFIT, _UNKNOWN_MODEL
    if status in (404, 405):
        return Kind.MISFIT, "the app has no such endpoint or model"
    return Kind.REJECTED, "the app rejected the query"


def _message(error: object, depth: int = 10) -> str:
    """The telling parts only: validation errors also echo the whole request, which would mislead."""
    if isinstance(error, str) and isinstance(inner := loosely(error), dict | list):
        return _message(inner, depth) or error
    if isinstance(error, dict | list):
        parts = [error.get(key) for key in _MESSAGE_KEYS] if isinstance(error, dict) else error
        return " ".join(filter(None, (_message(part, depth - 1) for part in parts))) if depth else ""
    return error if isinstance(error, str) else ""


def _retry_after(headers: httpx2.Headers, body: str) -> float | None:
    in_body = re.search(r'(?:"retryDelay":\s*"|(?:try again|retry) (?:in|after) )([\d.]+) ?s', body, re.I)
    stated = [
        (headers.get("retry-after-ms"), 1000),
        (headers.get("retry-after"), 1),
        (in_body and in_body[1], 1),
    ]
    for value, per_second in stated:
        if value and re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return None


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
    """One request, with how to read its response. It holds keys, so it has no repr."""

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
        return Failure(Kind.MISFIT, f"no whole reply came within the timeout of {limits.timeout:g} s")
    if isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError | OSError):
        return Failure(Kind.PASSING, "the connection broke", str(error))
    return Failure(Kind.REJECTED, "the request failed", str(error))

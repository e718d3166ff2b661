"""The description of an HTTP app: what an app.toml holds, and what a bare URL stands for."""

import json
import re
import ssl
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import httpx2
from jsonpath_rfc9535 import JSONPathError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator
from typing_extensions import override

from tellsign.base.errors import InputError
from tellsign.targets.documents import Format, compile_path
from tellsign.targets.exchange import ProtocolName
from tellsign.targets.limits import Limits
from tellsign.targets.template import PLACEHOLDER, fill, fill_text, strings
from tellsign.targets.transport import Request

Take = Literal["all", "last", "messages"]
"""Which matches of `reply` make the reply: all as pieces of one text, the last, or all as paragraphs."""
Temperature = Annotated[float, Field(ge=0, le=2)]

_usual_tls = cache(httpx2.create_ssl_context)  # Loading the trusted certificates takes a tenth of a second.
BUILT_IN = {"query", "system", "temperature", "max_tokens", "model", "uuid", "brace"}


def _address(text: str) -> str:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        raise ValueError("it is not a valid URL") from None
    host = url.raw_host.decode()
    named = re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f:.]+:[0-9a-f:.]*", host)
    if url.scheme not in ("http", "https", "ws", "wss") or not named or not 0 < (url.port or 1) < 65536:
        raise ValueError("it must be http:// or https:// (or ws:// or wss://), then a valid host and port")
    return text.strip()


def _path(text: str) -> str:
    try:
        compile_path(text)
    except JSONPathError as error:
        raise ValueError(f"it is not a JSONPath such as $.data.answer ({error})") from None
    return text


def _json(value: object) -> object:
    """A body may be JSON text, as copied from a browser. TOML itself has no null."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
        json.dumps(parsed, allow_nan=False, default=str)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON, with each placeholder inside quotes ({error})") from None
    return parsed


def _listed(value: object) -> object:
    return [value] if isinstance(value, dict | str) else value


JsonPath = Annotated[str, AfterValidator(_path)]
HeaderText = Annotated[str, Field(pattern=r"^[ -~]*$"), BeforeValidator(lambda value: str(value).strip())]


Seconds = Annotated[float, Field(ge=0, le=600)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Step(_Settings):
    """One step on a WebSocket. Its parts happen in this order."""

    send: Annotated[str | None, Field(repr=False)] = None
    wait: JsonPath | None = None
    values: dict[str, JsonPath] = {}
    """Placeholders, taken from the message that was waited for."""
    pause: Seconds = 0

    @property
    def asks(self) -> bool:
        """Whether this step sends the query."""
        return "query" in PLACEHOLDER.findall(self.send or "")


class Page(_Settings):
    """A chat page, by Playwright's selectors."""

    input: str
    reply: str
    launcher: str | None = None
    new_chat: str | None = None
    send: str | None = None
    """A button, where Enter does not send."""
    busy: str | None = None
    """What is shown only while the app writes, if the usual signs fail."""
    greetings: Annotated[int, Field(ge=0)] = 0
    """How many elements match `reply` before anything is asked."""
    read: Literal["traffic", "rendered"] = "traffic"


class Call(_Settings):
    """A request template."""

    url: Annotated[str, AfterValidator(_address), Field(repr=False)]
    method: Annotated[Literal["POST", "GET", "PUT"], BeforeValidator(lambda name: str(name).upper())] = "POST"
    headers: Annotated[dict[HeaderText, HeaderText], Field(repr=False)] = {}
    body: Annotated[JsonValue, BeforeValidator(_json), Field(repr=False)] = None
    form: Annotated[dict[str, str] | None, Field(repr=False)] = None
    text: Annotated[str | None, Field(repr=False)] = None
    format: Format = "auto"

    @property
    def is_socket(self) -> bool:
        """Whether the URL is a WebSocket's."""
        return self.url.lower().startswith("ws")

    @property
    def parts(self) -> list[Any]:
        """All that is sent, apart from the URL."""
        return [self.headers, self.body, self.form, *filter(None, [self.text])]

    @property
    def placeholders(self) -> set[str]:
        """The names that this request uses."""
        texts = strings([self.url, *self.parts])
        return {name for _, text in texts for name in PLACEHOLDER.findall(text)}

    def own_headers(self, values: Mapping[str, Any], usual: Mapping[str, str]) -> dict[str, str]:
        """Filled in, and laid over the `usual` ones."""
        own = {name.lower(): fill_text(text, values) for name, text in self.headers.items()}
        own.pop("content-length", None)  # Copied from a browser, it fits one body only.
        return {**usual, **own}

    def request(self, values: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
        """With every placeholder filled in from `values`."""
        url = fill_text(self.url, values, in_url=True)
        body, form = fill(self.body, values), fill(self.form, values)
        text = self.text and fill_text(self.text, values)
        return Request(
            url, body, self.own_headers(values, headers), self.method, form, self.format, text=text
        )

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if sum(part is not None for part in (self.body, self.form, self.text)) > 1:
            raise ValueError("a request has a body or a form or a text, not both")
        return self


class Setup(Call):
    """Sent before every query, so that each has a session of its own."""

    values: dict[str, JsonPath] = {}


class HttpApp(Call):
    """The settings of an app.toml, checked against each other. docs/targets.md describes each."""

    version: Literal[1, 2] = 1
    name: str | None = None
    protocol: ProtocolName | None = None
    model: str | None = None
    key_env: str | None = None
    temperature: Temperature | None = None
    reply: JsonPath | None = None
    take: Take = "all"
    end: JsonPath | None = None
    unpack: bool = False
    """Paths lead on into JSON that travels as a string."""
    quiet: Seconds = 2
    """The silence that ends a reply on a socket or a page, where nothing else does."""
    served_model: JsonPath | None = None
    error: JsonPath | None = None
    usage: Annotated[list[JsonPath], BeforeValidator(_listed)] = ["$.usage"]
    """Objects with token counts under a vendor's names."""
    prompt_tokens: JsonPath | None = None
    reply_tokens: JsonPath | None = None
    not_replies: list[Annotated[str, Field(min_length=1)]] = []
    setup: Annotated[list[Setup], BeforeValidator(_listed)] = []
    fresh: dict[str, str] = {}
    """Placeholders for ids that are new in each conversation, each with an example."""
    socket: list[Step] = []
    page: Page | None = None
    secrets: Path | None = None
    ca_bundle: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    limits: Limits = Limits()

    @property
    @override
    def parts(self) -> list[Any]:
        return [*super().parts, *(step.send for step in self.socket)]

    @property
    def calls(self) -> list[Call]:
        """The main request, then those that set it up."""
        return [self, *self.setup]

    @property
    def used(self) -> set[str]:
        """The placeholders of all its requests."""
        return {name for call in self.calls for name in call.placeholders}

    @property
    def is_template(self) -> bool:
        """Whether the request is written out, and follows no known protocol."""
        return "query" in self.used

    @model_validator(mode="after")
    def _known_placeholders(self) -> Self:
        known = set(BUILT_IN)
        on_socket = [name for step in self.socket for name in step.values]
        stages = [(set(), [*self.fresh]), *((call.placeholders, [*call.values]) for call in self.setup)]
        for used, given in (*stages, (set(), on_socket), (self.placeholders, [])):
            if unknown := used - known:
                raise ValueError(
                    f"{{{{{min(unknown)}}}}} is not a placeholder; the user's message is {{{{query}}}}"
                )
            if taken := BUILT_IN.intersection(given):
                raise ValueError(f"the set-up value {min(taken)} needs another name")
            known.update(given)
        return self

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if self.is_socket != any(step.asks for step in self.socket) or (self.socket and not self.is_socket):
            raise ValueError(
                "a ws:// URL goes with [[socket]] steps, of which one sends {{query}}; "
                "`tellsign connect` writes them, from a HAR file or the URL"
            )
        if self.page and (self.is_template or self.protocol or self.setup or self.key_env):
            raise ValueError("a [page] is typed into, so it takes no request, protocol or key")
        if self.page and (self.client_cert or self.ca_bundle):
            raise ValueError("a [page] is opened in the browser, which has certificates of its own")
        return self

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.is_template and self.protocol:
            raise ValueError("a request with {{query}} is sent as written, so it takes no protocol")
        if self.is_template and not self.reply and self.format not in ("text", "sse"):
            raise ValueError('it needs reply = "$.some.path" or format = "text", above the first [table]')
        if not self.is_template and (
            self.reply or self.end or self.error or self.form or self.format == "text"
        ):
            raise ValueError("the request must hold {{query}} where the user's message goes")
        if self.client_key and not self.client_cert:
            raise ValueError("client_key needs client_cert")
        return self

    def tls(self) -> ssl.SSLContext:
        """The context for its connections, which always verifies certificates."""
        file = self.ca_bundle
        try:
            if not (self.ca_bundle or self.client_cert):
                return _usual_tls()
            context = ssl.create_default_context(cafile=file) if file else httpx2.create_ssl_context()
            if file := self.client_cert:
                context.load_cert_chain(file, self.client_key, password="")  # Never prompt.
        except OSError as error:
            raise InputError(
                f"Cannot load the PEM certificate {file or 'store'}: {error.strerror}."
            ) from error
        return context

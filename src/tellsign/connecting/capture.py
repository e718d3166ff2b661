"""Reads what a user copied from the browser's network tab: cURL commands, or a HAR file. Nothing is run."""

import base64
import getopt
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import httpx2

from tellsign.base.errors import InputError
from tellsign.base.files import read_text
from tellsign.logs.values import dig, objects

_LARGEST = 256 << 20
_BODY = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode", "--json")
_HEADER_OPTIONS = {
    **dict.fromkeys(("-b", "--cookie"), "cookie"),
    **dict.fromkeys(("-A", "--user-agent"), "user-agent"),
    **dict.fromkeys(("-e", "--referer"), "referer"),
}
_SHORT_OPTIONS = "X:H:d:b:A:e:u:F:m:o:x:GgikLNsSvf"
_LONG_OPTIONS = (
    "url= request= header= cookie= user-agent= referer= user= form= form-string= max-time= output= proxy= "
    "connect-timeout= data= data-raw= data-binary= data-ascii= data-urlencode= json= get globoff include "
    "insecure location no-buffer silent show-error verbose fail compressed path-as-is http1.1 http2 http3"
)
_QUOTED = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|'[^']*'|"(?:[^"\\]|\\.)*"|\\[ \t]*\n|\\.""", re.S)
_FOR_CMD = re.compile(r'\A\S+\s+(\S+\s+)?\^"|\s\^[ \t]*\n')


@dataclass(frozen=True, repr=False)
class Recorded:
    """One request, with its response where the capture has that."""

    method: str
    url: str
    headers: dict[str, str]
    """By their names in lower case."""
    body: str = ""
    form: tuple[tuple[str, str], ...] = ()
    """The fields of a multipart body that is known only by them."""
    response: str = ""
    response_type: str = ""
    cookies_set: tuple[str, ...] = ()
    messages: tuple[tuple[bool, str], ...] = ()
    """Of a WebSocket: whether the browser sent it, and its text."""

    @classmethod
    def at(cls, url: str) -> "Recorded":
        """A visit to a URL that the user gave."""
        if not _is_address(url) or httpx2.URL(url).userinfo:
            raise InputError(
                "SOURCE must be a file, or an http://, https:// or ws:// URL without a password."
            )
        return cls("POST", url, {})

    @property
    def host(self) -> str:
        """With its port."""
        return httpx2.URL(self.url).netloc.decode()

    @property
    def is_socket(self) -> bool:
        """Whether it opens a WebSocket."""
        return self.url.startswith("ws")


def read_capture(path: Path) -> list[Recorded]:
    """The requests in the order in which they were made. No error quotes the file, which holds a login."""
    text = read_text(path, limit=_LARGEST).strip()
    if text.startswith("{"):
        found = list(_from_har(text, path))
    elif start := re.search(r"(?m)^(?:[$%>] )?[ \t]*(?=curl(\.exe)?\s)", text):
        found = list(_from_curl(text[start.end() :].removesuffix("```"), path))
    else:
        raise InputError(f'{path} is neither a HAR file nor what "Copy as cURL" gives, for bash or for cmd.')
    if not (found := [_without_userinfo(call) for call in found if _is_address(call.url)]):
        raise InputError(f"{path} holds no request to an http://, https:// or ws:// address.")
    return found


def _is_address(url: str) -> bool:
    with suppress(httpx2.InvalidURL):
        return bool(re.match("(http|ws)s?://", url) and httpx2.URL(url).host)
    return False


def _without_userinfo(call: Recorded) -> Recorded:
    url = httpx2.URL(call.url)
    if not url.userinfo:
        return call
    login = {"authorization": _basic(f"{url.username}:{url.password}")}
    return replace(call, url=str(url.copy_with(userinfo=b"")), headers=login | call.headers)


def _basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _from_har(text: str, path: Path) -> Iterator[Recorded]:
    try:
        entries = objects(dig(json.loads(text, strict=False), "log", "entries"))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not valid JSON, as a HAR file is; export it again.") from None
    for entry in entries:
        request, response = (entry.get(part) for part in ("request", "response"))
        headers = _pairs(dig(request, "headers"))
        cookies = [text for name, text in headers if name.lower() == "cookie"]
        cookies = cookies or [f"{name}={text}" for name, text in _pairs(dig(request, "cookies"))]
        body, fields = _text(request, "postData", "text"), _pairs(dig(request, "postData", "params"))
        kind = _text(request, "postData", "mimeType")
        content = dig(response, "content")
        yield Recorded(
            _text(request, "method").upper(),
            _text(request, "url"),
            {
                "content-type": kind,
                **{name.lower(): text for name, text in headers},
                "cookie": "; ".join(cookies),
            },
            body or ("" if "multipart" in kind else urlencode(fields)),
            tuple(fields) if not body and "multipart" in kind else (),
            _content(content),
            _text(content, "mimeType"),
            tuple(text for name, text in _pairs(dig(response, "headers")) if name.lower() == "set-cookie"),
            tuple(
                (message.get("type") == "send", _text(message, "data"))
                for message in objects(entry.get("_webSocketMessages"))
                if message.get("opcode", 1) == 1
            ),
        )


def _text(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def _content(content: Any) -> str:
    if _text(content, "encoding") != "base64":
        return _text(content, "text")
    with suppress(ValueError):
        return base64.b64decode(_text(content, "text")).decode()
    return ""


def _pairs(items: Any) -> list[tuple[str, str]]:
    return [(_text(item, "name"), _text(item, "value")) for item in objects(items)]


def _from_curl(text: str, path: Path) -> Iterator[Recorded]:
    """Of one command, or of several as "Copy all as cURL" gives."""
    try:
        commands: list[list[str]] = []
        for word in _words(text):
            if word in ("curl", "curl.exe"):
                commands.append([])
            elif word not in (";", "&", "&&"):
                commands[-1].append(word)
        for command in commands:
            yield _command(*getopt.gnu_getopt(command, _SHORT_OPTIONS, _LONG_OPTIONS.split()), path)
    except getopt.GetoptError as error:
        raise InputError(f"{path} has the cURL option {error.opt[:20]}, which cannot be used here.") from None
    except ValueError:
        raise InputError(f"A quote in {path} is not closed; copy the request again, and whole.") from None


def _words(text: str) -> list[str]:
    if _FOR_CMD.search(text):
        # Under cmd's carets, browsers escape as a shell does within double quotes.
        return shlex.split(re.sub(r"(?s)\^(?:[ \t]*\n(\n?)|(.))", r"\1\2", text))

    def plain(quoted: re.Match[str]) -> str:
        """shlex knows neither bash's $'…' nor a line that is continued."""
        if quoted[1] is None:
            return " " if quoted[0][0] == "\\" and quoted[0][-1] == "\n" else quoted[0]
        unescaped = quoted[1].encode("latin-1", "backslashreplace").decode("unicode_escape")
        with suppress(UnicodeError):  # Firefox and Burp write other scripts as their bytes.
            unescaped = unescaped.encode("latin-1").decode()
        return shlex.quote(unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    return shlex.split(_QUOTED.sub(plain, text))


def _command(options: list[tuple[str, str]], rest: list[str], path: Path) -> Recorded:
    def given(*names: str) -> list[str]:
        return [value for name, value in options if name in names]

    if any(value[:1] == "@" for name, value in options if name in _BODY and name != "--data-raw"):
        raise InputError(
            f"The request in {path} reads its body from another file; put the body in its place."
        )
    url = re.sub(r"\\([][{}])", r"\1", next(iter(given("--url") + rest), ""))
    headers = {_HEADER_OPTIONS[name]: value for name, value in options if name in _HEADER_OPTIONS}
    for login in given("-u", "--user"):
        headers["authorization"] = _basic(login)
    for name, colon, value in (line.partition(":") for line in given("-H", "--header")):
        headers |= {name.strip().lower(): value.strip()} if colon and name else {}
    body = "&".join(_data(name, value) for name, value in options if name in _BODY)
    form = tuple(field.partition("=")[::2] for field in given("-F", "--form", "--form-string"))
    if given("-G", "--get"):
        url, body = f"{url}{'&' if '?' in url else '?'}{body}", ""
    if form or given("--json"):
        headers.setdefault("content-type", "multipart/form-data" if form else "application/json")
    method = next(iter(given("-X", "--request")), "POST" if body or form else "GET").upper()
    return Recorded(method, url if "://" in url else f"http://{url}", headers, body, form)


def _data(option: str, value: str) -> str:
    if option != "--data-urlencode":
        return value
    name, equals, text = value.partition("=")
    return f"{name}={quote(text, safe='')}" if equals else quote(value, safe="")

"""The user's own Chromium or Chrome, and its tabs: loading a page, finding things in it and typing."""

import os
import re
import shutil
import sys
import threading
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, ClassVar, TypeVar, cast

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from playwright import async_api as playwright

from tellsign.base.errors import InputError
from tellsign.targets.answer import WEB_PAGE
from tellsign.targets.failure import Failure, Kind, Unreachable
from tellsign.targets.page.traffic import Traffic, letters
from tellsign.targets.transport import BLOCKED, check_status

_DOM, _TRAFFIC = (files(__package__).joinpath(name).read_text("utf-8") for name in ("dom.js", "traffic.js"))
_BEAT = 0.1
_TO_ACT = 5_000
"""Milliseconds for one click or keystroke."""
_TO_TAKE = 3.0
"""Seconds in which a page shows that it has taken a message."""
_CHALLENGE_FRAME = re.compile(r"captcha|turnstile|challenges\.cloudflare|arkoselabs", re.I)
_CHALLENGE_TEXT = re.compile(
    r"captcha(?! and the google)|(verify|confirm|prove|checking) (that )?you('| a)re (a )?human|not a robot"
    r"|checking your browser|unusual traffic|you (have been|are) blocked|access denied",
    re.I,
)
_BARE = 1500
"""A page of fewer characters is taken at its word."""
_SIGN_IN = re.compile(r"\b(sign|log) ?in\b|登录", re.I)
_IDENTIFIER = "input[type=email], input[autocomplete~=username]"
_CHATTY = re.compile(r"chat|message|\bask|prompt|question|composer|assistant|\bsay\b|消息|输入|提问", re.I)
_NOT_CHAT = re.compile(
    r"search|e-?mail|user.?name|password|newsletter|subscribe|system|api.?key|filter|comment|feedback", re.I
)
_LOGIN = f"it needs a login, which `connect` can open a window for, as {WEB_PAGE}"


async def beats(seconds: float = float("inf")) -> AsyncIterator[None]:
    """For a loop that looks at the page again and again, for at most so long."""
    end = time.monotonic() + seconds
    while True:
        yield
        if time.monotonic() >= end:
            return
        await anyio.sleep(_BEAT)


@dataclass(frozen=True)
class Element:
    """A visible element, as dom.js describes it."""

    frame: playwright.Frame
    locator: playwright.Locator
    label: str
    hints: str
    around: str
    tag: str
    usable: bool
    floating: bool
    cornered: bool
    """It is a button without words that floats in a lower corner."""
    personal: bool
    """It is in a form that asks who the user is."""
    by_input: bool
    """It is the last button beside a box for text."""
    selector: str

    @property
    def chattiness(self) -> int:
        """How much it looks like a chat's input. At 0, typing into it might do something else."""
        if self.personal or (_NOT_CHAT.search(self.label) and not re.search(r"(?i)\bask|chat", self.label)):
            return 0
        named = 2 * bool(_CHATTY.search(f"{self.label} {self.hints}")) + bool(_CHATTY.search(self.around))
        return 1 + named + (self.tag != "input")


class Tab:
    """A page, and the record of its traffic."""

    def __init__(self, page: playwright.Page, traffic: Traffic) -> None:
        self.page = page
        self.traffic = traffic
        page.set_default_timeout(_TO_ACT)
        page.on("websocket", self._listen)

    @classmethod
    async def open(cls, context: playwright.BrowserContext) -> "Tab":
        """An empty one."""
        page, traffic = await context.new_page(), Traffic()
        await page.expose_function("__tellsign", lambda news: traffic.hear(news))
        await page.add_init_script(_TRAFFIC)
        return cls(page, traffic)

    async def forget(self, state: playwright.StorageState) -> bool:
        """Go back to the stored login, so that the page cannot take up its last conversation.

        False if the page keeps more than cookies and web storage, and so needs a new tab.
        """
        stored = {origin["origin"]: origin["localStorage"] for origin in state.get("origins", [])}
        try:
            frames = [frame for frame in self.page.frames if frame.url.startswith("http")]
            if not all([await self.ask(frame, "html", "forget", stored) for frame in frames]):
                return False
            if "#" in self.page.url:  # Going to the same page again would only scroll.
                await self.page.goto("about:blank")
            await self.page.context.clear_cookies()
            await self.page.context.add_cookies(cast("Any", state.get("cookies", [])))
        except playwright.Error:
            return False
        self.traffic.clear()
        return True

    async def load(self, url: str) -> None:
        """Raises why the page cannot be had."""
        try:
            response = await self.page.goto(url, wait_until="domcontentloaded", timeout=0)
        except playwright.Error as error:
            reason = re.search(r"net::\w+", error.message)
            cause = f"cannot connect to {httpx2.URL(url).netloc.decode()}"
            raise Unreachable(Kind.PASSING, cause, reason[0] if reason else "") from None
        if response and response.status >= 400:
            await self.check_access()
            if response.status == 403:
                raise Failure(Kind.FATAL, f"{BLOCKED} (HTTP 403)", status=403)
            check_status(httpx2.Response(response.status, headers=response.headers), "", "")

    async def check_access(self, *, read: bool = True) -> None:
        """Stops at a CAPTCHA or a login. `read=False` ignores the page's words, which may be a reply's."""
        await self._check_frames()
        if read:
            await self.check_words()
        if await self.find("input[type=password]", lambda box: "key" not in box.label.lower()):
            raise Failure(Kind.FATAL, _LOGIN)

    async def check_words(self) -> None:
        """Stops at a page that has little to say but that it wants a CAPTCHA solved, or blocks the visit."""
        if await self._says(_CHALLENGE_TEXT):
            raise Failure(Kind.FATAL, BLOCKED)

    async def lacking(self, cause: str) -> Failure:
        """Why the page has no chat. A login may ask for the address first, and the password later."""
        if await self._says(_SIGN_IN) and await self.find(_IDENTIFIER):
            return Failure(Kind.FATAL, _LOGIN)
        return Failure(Kind.MISFIT, cause)

    async def _check_frames(self) -> None:
        frames = await self.find("iframe[src]:not([src*='size=invisible'])")
        sources = [await frame.locator.get_attribute("src") or "" for frame in frames]
        if any(map(_CHALLENGE_FRAME.search, sources)):
            raise Failure(Kind.FATAL, BLOCKED)

    async def _says(self, phrase: re.Pattern[str]) -> bool:
        words = " ".join(await self.ask(self.page.main_frame, "body", "texts") or ())
        return len(words) < _BARE and phrase.search(words) is not None

    async def ask(self, frame: playwright.Frame, selector: str, task: str, given: object = None) -> Any:
        """A task of dom.js on the elements that match. None while the frame is loading anew."""
        try:
            return await frame.locator(selector).evaluate_all(_DOM, [task, given])
        except playwright.Error as error:
            if re.search("destroyed|detached|navigat", error.message):
                return None
            raise

    async def find(
        self,
        selector: str,
        rank: Callable[[Element], int] = lambda _: 1,
        *,
        name: bool = False,
        or_cornered: bool = False,
    ) -> list[Element]:
        """The visible matches in all frames that rank above 0, the best first. `name` works out selectors."""
        selector, also = ("body *", selector) if or_cornered else (selector, None)
        given = {"name": name, "also": also}
        found = [
            Element(frame, frame.locator(selector).nth(index), **described)
            for frame in self.page.frames
            for index, described in enumerate(await self.ask(frame, selector, "describe", given) or ())
            if described
        ]
        return sorted((element for element in found if rank(element) > 0), key=rank, reverse=True)

    async def press(self, button: playwright.Locator) -> None:
        """A banner that lies over it is left unanswered: consent is the user's to give."""
        if await button.evaluate_all(_DOM, ["covered", None]):
            await self._check_frames()
            await self.check_words()
            await button.dispatch_event("click")
        else:
            await button.click()

    async def send(self, box: Element, text: str, button: str | None) -> bool:
        """Types and submits. False if the page did not take the message."""
        await box.locator.fill(text)
        if letters(held := await _content(box)) != letters(text):
            if held:
                raise Failure(Kind.REJECTED, "the page's input does not take the whole query")
            return False
        self.traffic.restart()
        if button:
            await self.press(box.frame.locator(button).last)
        else:
            await box.locator.press("Enter")
        async for _ in beats(_TO_TAKE):
            if any(stream.carried(text) for stream in self.traffic.streams):
                return True
            if letters(await _content(box)) != letters(text):
                return True
        return False

    def _listen(self, socket: playwright.WebSocket) -> None:
        hear, key = self.traffic.hear, {"id": socket}
        hear({**key, "url": socket.url, "is_socket": True})
        socket.on("framereceived", lambda message: hear({**key, "text": message}))
        socket.on("framesent", lambda message: hear({**key, "sent": str(message)}))
        socket.on("close", lambda _: hear({**key, "open": False}))


async def _content(box: Element) -> str:
    """Empty if the input is gone, as when the first message leads to another view."""
    with suppress(playwright.Error):
        return "".join(await box.locator.evaluate_all("all => all.map(box => box.value ?? box.innerText)"))
    return ""


Result = TypeVar("Result")

_VARIABLE = "TELLSIGN_BROWSER"
_CONTEXT: dict[str, Any] = {"accept_downloads": False, "reduced_motion": "reduce", "service_workers": "block"}
_FRUGAL = ["--disable-gpu", "--blink-settings=imagesEnabled=false"]
_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


def find_browser() -> str:
    """The program's path. An app.toml cannot name it, since a file from someone else must not run code."""
    named = os.environ.get(_VARIABLE)
    if found := next(filter(None, map(shutil.which, [named] if named else _NAMES)), None):
        return found
    if named:
        raise InputError(f"{_VARIABLE} names {named}, which is no program.")
    raise InputError(f"A chat page needs Chromium or Chrome; install one, or name it in {_VARIABLE}.")


@asynccontextmanager
async def _launched(program: str, *, visible: bool = False) -> AsyncIterator[playwright.Browser]:
    # The page may be a suspect's, so the sandbox stays on, except for root, for whom Chromium has none.
    sandbox = sys.platform == "win32" or os.geteuid() != 0
    async with playwright.async_playwright() as driver:
        try:
            browser = await driver.chromium.launch(
                executable_path=program,
                headless=not visible,
                chromium_sandbox=sandbox,
                args=[] if visible else _FRUGAL,
            )
        except playwright.Error as error:
            need = " A login needs a screen." if visible else ""
            raise InputError(f"Cannot start {program}: {error.message.splitlines()[0]}.{need}") from None
        try:
            yield browser
        finally:
            with suppress(playwright.Error):
                await browser.close()


def log_in(url: str) -> dict[str, Any]:
    """Opens a window at `url`, and returns its cookies and storage once the user has closed it."""

    async def wait() -> dict[str, Any]:
        async with _launched(find_browser(), visible=True) as browser:
            context = await browser.new_context(no_viewport=True)
            page = await context.new_page()
            with suppress(playwright.Error):  # The user sees what went wrong, and may reload.
                await page.goto(url, wait_until="commit")
            if not page.is_closed():
                await page.wait_for_event("close", timeout=0)
            try:
                return dict(await context.storage_state(indexed_db=True))
            except playwright.Error:
                raise InputError("The browser was quit; after logging in, close only its tab.") from None

    with start_blocking_portal() as portal:
        return portal.call(wait)


class _Chromium:
    """A running browser. It ends with the last `Browser` that uses it, or with the program."""

    _running: ClassVar[weakref.WeakValueDictionary[str, "_Chromium"]] = weakref.WeakValueDictionary()
    _lock = threading.Lock()

    def __init__(self, program: str) -> None:
        stack = ExitStack()
        weakref.finalize(self, _end, stack)
        self.portal = stack.enter_context(start_blocking_portal())
        self.browser = stack.enter_context(self.portal.wrap_async_context_manager(_launched(program)))

    @classmethod
    def shared(cls, program: str) -> "_Chromium":
        """One serves all pages, as a sweep may have many."""
        with cls._lock:
            if (found := cls._running.get(program)) is None or not found.browser.is_connected():
                found = cls._running[program] = cls(program)
            return found


class Browser:
    """Lends tabs to any thread. It starts on first use, and its tabs end with this object or with `close`."""

    def __init__(self, state: dict[str, Any] | None) -> None:
        self._program = find_browser()
        self._state = cast("playwright.StorageState", state or {"cookies": [], "origins": []})
        self._idle: list[Tab] = []
        self._used: set[_Chromium] = set()
        stack = ExitStack()
        stack.callback(_release, self._used, self._idle)
        self.close = weakref.finalize(self, _end, stack)

    def visit(self, work: Callable[[Tab], Awaitable[Result]]) -> Result:
        """Does `work` in a tab that shares nothing with the others, and has only the stored login."""
        if not self._used:
            self._used.add(_Chromium.shared(self._program))
        portal, browser = next((chromium.portal, chromium.browser) for chromium in tuple(self._used))
        return portal.call(self._lend, browser, work)

    async def _lend(self, browser: playwright.Browser, work: Callable[[Tab], Awaitable[Result]]) -> Result:
        tab = self._idle.pop() if self._idle else None
        try:
            # A tab is used again for its process and caches, without which a page loads far slower.
            if tab is None or not await tab.forget(self._state):
                await _close(tab)
                tab = await Tab.open(await browser.new_context(storage_state=self._state, **_CONTEXT))
            result = await work(tab)
        except (Failure, playwright.Error) as error:
            await _close(tab)
            if isinstance(error, Failure):
                raise
            kind = Kind.MISFIT if "selector" in error.message else Kind.PASSING
            raise Failure(kind, "the browser failed on the page", error.message.splitlines()[0]) from None
        self._idle.append(tab)
        return result


def _release(used: set[_Chromium], idle: list[Tab]) -> None:
    for chromium in used:
        with suppress(RuntimeError):  # At the program's end, the browser may have gone first.
            while idle:
                chromium.portal.call(_close, idle.pop())
    used.clear()


def _end(stack: ExitStack) -> None:
    """The garbage collector may call from the browser's own thread, which cannot wait for itself."""
    if threading.current_thread() is threading.main_thread():
        stack.close()
    else:
        threading.Thread(target=stack.close, daemon=False).start()


async def _close(tab: Tab | None) -> None:
    if tab:
        with suppress(playwright.Error):
            await tab.page.context.close()

"""The user's own Chromium or Chrome, kept running between rounds of queries."""

import os
import shutil
import sys
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar, cast

from anyio.from_thread import BlockingPortal, start_blocking_portal
from playwright import async_api as playwright

from tellsign.errors import InputError
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.page.tab import Tab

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


class Browser:
    """Lends tabs to any thread. It starts on first use, and ends with this object or the program."""

    def __init__(self, state: dict[str, Any] | None) -> None:
        self._program = find_browser()
        self._state = cast("playwright.StorageState", state or {"cookies": [], "origins": []})
        self._idle: list[Tab] = []
        self._lock = threading.Lock()
        self._running: tuple[BlockingPortal, playwright.Browser] | None = None
        self._stack = ExitStack()
        self.close = weakref.finalize(self, _end, self._stack)

    def visit(self, work: Callable[[Tab], Awaitable[Result]]) -> Result:
        """Does `work` in a tab that shares nothing with the others, and has only the stored login."""
        with self._lock:
            if self._running is None:
                portal = self._stack.enter_context(start_blocking_portal())
                launched = portal.wrap_async_context_manager(_launched(self._program))
                self._running = portal, self._stack.enter_context(launched)
        portal, browser = self._running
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

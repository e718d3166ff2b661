"""One query on a chat page: a new conversation, the message, and the wait for the reply's end."""

import re
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

import anyio
import httpx2

from tellsign.targets.app import HttpApp, Page
from tellsign.targets.credentials import Secrets
from tellsign.targets.documents import Documents
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.limits import Limits
from tellsign.targets.page.browser import Browser, Element, Tab, beats
from tellsign.targets.page.traffic import Source, Stream, letters, similarity, source_of_all
from tellsign.targets.transport import Request, Send, failure_for, too_large

Result = TypeVar("Result")

TO_APPEAR = 20.0
"""Seconds that an element may take to be there."""
_TO_GET_READY = 4.0
_SETTLING = 0.25
"""Seconds in which a page draws the last of a reply that is known to have ended."""
_STALL = 10
"""An open response ends the reply only after this many times `quiet`."""
_SENDINGS = 3
_PENDING = re.compile(r"^.{0,60}(…|\.\.\.|\b(typing|thinking))$", re.I | re.M)


def page_channel(app: HttpApp, page: Page) -> Callable[[], AbstractContextManager[Send]]:
    """The way to a page, in the form of the way to an API."""
    browser = Browser(Secrets.read(app.secrets).browser if app.secrets else None)
    earlier: deque[str] = deque(maxlen=4 * app.limits.concurrency)

    def send(request: Request, _: httpx2.Cookies) -> Documents:
        async def converse(tab: Tab) -> Documents:
            chat = Chat(tab, page, app.quiet, app.limits, takes_all=app.take == "messages")
            await chat.begin(request.url)
            if set(earlier) & (opening := set(await chat.messages())):
                cause = "the page shows an earlier conversation; name the button for a new one as new_chat"
                raise Failure(Kind.FATAL, cause)
            shown, source = await chat.ask(request.asked)
            earlier.extend(set(chat.shown[-1:]) - opening)
            if page.read == "rendered" or not shown:
                return Documents(({"raw": re.sub(r"\n{3,}", "\n\n", shown)},))
            if source is None:
                cause = 'the reply on the page is not in its traffic; check `reply`, or set read = "rendered"'
                raise Failure(Kind.REJECTED, cause)
            return source.summary()

        return in_time(browser, converse, app)

    return lambda: nullcontext(send)


def in_time(browser: Browser, work: Callable[[Tab], Awaitable[Result]], app: HttpApp) -> Result:
    """Does `work` in a tab, within the timeout of one request."""

    async def timed(tab: Tab) -> Result:
        with anyio.move_on_after(app.limits.timeout):
            return await work(tab)
        with anyio.move_on_after(2):
            await tab.check_access(read=False)
        raise failure_for(TimeoutError(), app.url, app.limits)

    return browser.visit(timed)


def is_echo(shown: str, query: str) -> bool:
    """Whether a message on the page is the query itself, rendered."""
    return len(letters(shown)) <= len(letters(query)) and similarity(query, shown) > 0.9


def new_messages(messages: list[str], before: Counter[str], query: str) -> list[str]:
    """Those that were not there before, and are not the query."""
    old, new = before.copy(), []
    for text in messages:
        old[text] -= 1
        if old[text] < 0 and not is_echo(text, query):
            new.append(text)
    return new


@dataclass
class Chat:
    """A conversation in a tab."""

    tab: Tab
    page: Page
    quiet: float
    limits: Limits
    takes_all: bool = False
    """The reply is all the new messages, and not only the last."""
    box: Element = field(init=False)
    shown: list[str] = field(init=False, default_factory=list)
    """The messages of the reply so far."""
    _was_busy: bool = field(init=False, default=False)
    _ceased: int = field(init=False, default=0)
    """How often a sign of writing has gone from the page."""
    _idle: Counter[str] = field(init=False, default_factory=Counter)
    _ceased_when_idle: int = field(init=False, default=0)

    async def begin(self, url: str) -> None:
        """Loads the page, and gets to an empty conversation."""
        await self.tab.load(url)
        if self.page.launcher:
            # Some widgets open by themselves, and the launcher would then close them.
            found = await self._await("launcher", self.page.launcher)
            if not await self.tab.find(self.page.input):
                await self.tab.press(found.locator)
        if self.page.new_chat:
            await self.tab.press((await self._await("new_chat", self.page.new_chat)).locator)
        self.box = await self._await("input", self.page.input)
        async for _ in beats(_TO_GET_READY):
            count = len(await self.messages())
            greeted = count == self.page.greetings if self.page.new_chat else count >= self.page.greetings
            if greeted and not (await self.signs()).total():
                break

    async def messages(self) -> list[str]:
        """The texts of the elements that may be replies."""
        return await self.tab.ask(self.box.frame, self.page.reply, "texts") or []

    async def take_stock(self) -> Counter[str]:
        """Notes how the page looks before it is asked, and returns its messages."""
        self._idle, self._ceased_when_idle = await self.signs(), self._ceased
        return Counter(await self.messages())

    async def ask(self, query: str) -> tuple[str, Source | None]:
        """The reply as it is shown, and as the page received it."""
        before = await self.take_stock()
        for _ in range(_SENDINGS):  # A page that is still starting ignores its input.
            if await self.tab.send(self.box, query, self.page.send):
                return await self.await_reply(query, before)
        await self.tab.check_access(read=False)
        raise Failure(Kind.MISFIT, "the page does not take the message; name its button as `send`")

    async def await_reply(self, query: str, before: Counter[str]) -> tuple[str, Source | None]:
        """Returns once the reply has ended."""
        traffic, shown, since = self.tab.traffic, "", time.monotonic()
        known: tuple[object, Source | None] = (None, None)
        async for _ in beats():
            if traffic.size > self.limits.max_bytes:
                raise too_large(self.limits.max_bytes)
            signs, new = await self.signs(), new_messages(await self.messages(), before, query)
            self.shown = new if self.takes_all else new[-1:]
            now = "\n\n".join(self.shown)
            self._idle &= signs  # A sign that has gone was no fixture of the page.
            busy = signs - self._idle
            self._was_busy |= "writing" in busy or self._ceased > self._ceased_when_idle
            if busy or now != shown:
                shown, since = now, time.monotonic()
            if (silence := time.monotonic() - since) < _SETTLING:
                continue
            if known[0] != (state := (shown, traffic.changed)):
                known = state, source_of_all(self.shown, traffic.sources()) if shown else None
                self._check(query, known[1])
            is_pending = len(_PENDING.findall(shown)) > max(
                map(len, map(_PENDING.findall, before)), default=0
            )
            if shown and silence >= self._patience(query, known[1], is_pending=is_pending):
                break
            if not shown and silence > self.quiet:
                await self.tab.check_access(read=False)
                if silence > 2 * self.quiet and self._gave_up(query):
                    break
        return shown, known[1]

    def _check(self, query: str, source: Source | None) -> None:
        """Failures of other requests, such as those for analytics, are not the app's."""
        streams = self.tab.traffic.streams
        if source:
            source.stream.check(query)
            return
        for stream in streams:
            is_the_apps = stream.carried(query) or "event-stream" in stream.type
            if is_the_apps and (stream.is_socket or not stream.open):
                stream.check(query)

    def saw_the_end(self, query: str, source: Source | None) -> bool:
        """Whether more than silence says that the reply is over."""
        asking = [stream for stream in self._requests() if stream.carried(query)]
        if any(stream.open and not stream.documents().closed for stream in asking):
            return False
        if self._was_busy or source is None:
            return self._was_busy
        is_answered = source.stream in asking and not any(stream.open for stream in self._requests())
        return is_answered or source.stream.says_ended()

    def _patience(self, query: str, source: Source | None, *, is_pending: bool) -> float:
        """The silence that ends the reply. A model may stall, so an open response is waited for."""
        if self.saw_the_end(query, source):
            if self.takes_all:  # Pages pause between messages that they already have.
                return self.quiet
            return 0 if source else self.quiet / 2
        for stream in (stream for stream in self._requests() if stream.open):
            has_reply = stream is source.stream if source else "stream" in stream.type
            if stream.carried(query) and (has_reply or not source):
                return self.limits.timeout
            if has_reply or stream.carried(query):
                return _STALL * self.quiet
        # "Searching…" is no reply, and neither is a text that should be in the traffic and is not.
        is_interim = is_pending or (source is None and self.page.read == "traffic")
        return _STALL * self.quiet if is_interim else self.quiet

    def _gave_up(self, query: str) -> bool:
        """Whether the app has finished, though nothing is shown. A closed request may be only a receipt."""
        asking = [stream for stream in self._requests() if stream.carried(query)]
        ended = self._was_busy or any(stream.says_ended() for stream in asking)
        return ended and not any(stream.open for stream in asking)

    def _requests(self) -> list[Stream]:
        """Those that were made since the query was typed."""
        return [stream for stream in self.tab.traffic.streams if not (stream.is_socket or stream.is_old)]

    async def signs(self) -> Counter[str]:
        """Counts what says that the app is at work.

        A sign of "writing" lasts to the reply's end. One of "waiting" may go with its first word.
        """
        if self.page.busy:
            return Counter(writing=len(await self.tab.find(self.page.busy)))
        locked = self.box.frame.locator(self.page.input).and_(self.box.frame.locator(":disabled"))
        waiting = locked.or_(self.box.frame.locator("[aria-busy=true]:visible"))
        writing, self._ceased = await self.tab.ask(self.box.frame, "body *", "busy") or (0, self._ceased)
        return Counter(writing=writing, waiting=await waiting.count())

    async def _await(self, setting: str, selector: str) -> Element:
        start = time.monotonic()
        async for _ in beats(TO_APPEAR):
            if found := await self.tab.find(selector, lambda e: e.usable * (1 + e.chattiness)):
                return found[0]
            if time.monotonic() - start > _TO_GET_READY:
                await self.tab.check_access()
        raise await self.tab.lacking(f"nothing on the page matches the selector `{setting}`")

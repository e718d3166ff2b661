"""Finds a page's input, its buttons and its replies, by holding two conversations on it."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tellsign.base.errors import TargetError
from tellsign.connecting.drafting import Candidate, Draft, Probes, as_lines, load_draft
from tellsign.targets.app import HttpApp, Page
from tellsign.targets.credentials import Redactor
from tellsign.targets.documents import is_prose, vocabulary
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.page.browser import Browser, Element, Tab, beats, log_in
from tellsign.targets.page.channel import TO_APPEAR, Chat, in_time, is_echo, new_messages
from tellsign.targets.page.traffic import Source, letters, similarity, source_of

_INPUTS = "textarea, [contenteditable]:not([contenteditable=false]), input[type=text], input:not([type])"
_BUTTONS = "button, [role=button], [onclick], [tabindex='0'], input[type=submit], a:not([href^=http])"
_LAUNCHERS = f"{_BUTTONS}, [class*=launcher i], [id*=launcher i], [class*=chat-b i], [id*=chat-b i]"
_LAUNCHES = re.compile(r"launcher|chat|assistant|messenger|messaging|\bask\b|\bbot\b|💬|客服|助手", re.I)
_SENDS = re.compile(r"send|submit|\bask\b|发送", re.I)
_OPENS_ANEW = re.compile(r"new[ _-]?(chat|conversation|thread)|start over|restart|新(建)?(对话|聊天)", re.I)
_CLOCK = re.compile(r"\d:\d\d")
_MARKDOWN_TAGS = vocabulary("p li ul ol h1 h2 h3 h4 pre code strong em table blockquote")
_UNHURRIED = 3.0
"""Seconds that a page gets to show an input by itself, and again after each launcher."""
_STILL = 1.0
_MOST_LAUNCHERS = 3
_MOST_SELECTORS = 40
_LEAST_LETTERS = 12


@dataclass(frozen=True, repr=False)
class _Block:
    """An element, as dom.js lists it."""

    text: str
    parent: int | None
    hooks: list[str]
    telling: list[str]
    """The hooks that speak of messages."""
    tag: str


@dataclass(frozen=True, repr=False)
class _Sighting:
    """A text that appeared after a question."""

    text: str
    in_traffic: bool
    selectors: dict[str, int]
    """Those whose last new match it is, the best first, each with its matches before the question."""
    earlier: dict[str, list[str]]
    """For each of them, the other new messages that it matches."""

    def settings(self, selector: str) -> dict[str, Any]:
        return {"reply": selector, "greetings": self.selectors[selector]}


def learn_page(draft: Draft, options: dict[str, Any], probes: Probes, *, login: bool) -> Draft:
    """The draft, which has the page's URL, with its `[page]` table."""
    options = options | {"page": {"input": _INPUTS, "reply": "body"}}
    if login:
        draft.browser = log_in(load_draft(draft, options)[0].url)
    app, secrets = load_draft(draft, options)
    browser, explorer, clause = Browser(draft.browser), _Explorer(app), Redactor(tuple(secrets)).clause
    try:
        first, second = (in_time(browser, partial(explorer.converse, q), app) for q in probes.questions)
    except Failure as failure:
        why = clause(": ".join(filter(None, (failure.cause, failure.quote))))
        raise TargetError(f"Cannot use the page: {why}.") from None
    finally:
        browser.close()
    choices = _choose(first, second)
    reply, selector = choices[0]
    page = explorer.found | reply.settings(selector)
    if len(choices) > 1:
        draft.doubts.append(
            "It is not clear which text is the reply. The file has the first of these; for another, "
            "put its lines under [page]."
        )
        draft.candidates += (Candidate.of(as_lines(s.settings(own)), clause(s.text)) for s, own in choices)
    if not reply.in_traffic:
        page["read"] = "rendered"
        draft.notes.append(
            "The reply is not in the page's traffic, so it is read as shown, without its markdown. "
            "A verdict that rests on style is less sure for that."
        )
    if reply.text in {sighting.text for sighting in first}:
        draft.remark_on_same_text(may_go_on=explorer.guessed_end)
    if _is_split(selector, first, second) or _is_split(selector, second, first):
        draft.settings["take"] = "messages"
        draft.doubts.append(
            "The page shows a reply as several messages, and the file joins them. If all but the last are "
            'reasoning or status, delete the line take = "messages".'
        )
    if explorer.guessed_end:
        draft.notes.append(
            "Nothing marks the end of a reply but silence. For an app that stalls, raise `quiet`."
        )
    if explorer.restores:
        draft.settings["limits"] = {"concurrency": 1}  # Tabs would write into each other's conversation.
    if probes.is_remembered(reply.text) or (explorer.restores and "new_chat" not in page):
        draft.doubts.append(
            "The page takes up its last conversation, so its replies are no independent samples. "
            'Under [page], add the button that starts a new one, as in new_chat = "text=New chat".'
        )
    draft.settings["page"] = page
    return draft


def _choose(first: list[_Sighting], second: list[_Sighting]) -> list[tuple[_Sighting, str]]:
    """The texts that may be the reply, each with its selector, the likeliest first.

    A reply depends on the question, as a disclaimer does not. Reasoning comes before it, and may be longer.
    Sources and suggestions come after it, and are shorter.
    """
    earlier = {selector for sighting in first for selector in sighting.selectors}
    varying = [sighting for sighting in second if sighting.text not in {other.text for other in first}]
    found = []
    for sighting in varying or [max(second, key=lambda sighting: len(sighting.text))]:
        if selector := next((option for option in sighting.selectors if option in earlier), None):
            found.append((sighting, selector))
    if not found:
        raise TargetError(
            "Cannot use the page: no selector finds its replies; connect with a copied request."
        )
    longest = max(range(len(found)), key=lambda index: len(found[index][0].text))
    return found[longest:]


def _is_split(selector: str, own: list[_Sighting], other: list[_Sighting]) -> bool:
    """Whether the selector also matched an earlier message that depends on the question.

    Where the reply is in the traffic, so is every part of it, and reasoning is told apart by its label.
    """
    fixed = {text for sighting in other for text in (sighting.text, *sighting.earlier.get(selector, ()))}
    return any(
        text not in fixed and (not last.in_traffic or any(part.text in text for part in own))
        for last in own
        for text in last.earlier.get(selector, ())
    )


class _Explorer:
    """What it finds in the first conversation, it uses in the second."""

    def __init__(self, app: HttpApp) -> None:
        self.found: dict[str, Any] = {}
        self.restores = False
        self.guessed_end = False
        self._app = app
        self._replies: set[str] = set()

    async def converse(self, question: str, tab: Tab) -> list[_Sighting]:
        if self.found:
            chat = self._chat(tab)
            await chat.begin(self._app.url)
        else:
            await tab.load(self._app.url)
            box = await self._find_input(tab)
            await tab.check_words()  # A CAPTCHA has a box too.
            self.found["input"] = box.selector
            chat = self._chat(tab)
            chat.box = box
        before = await _at_rest(chat)
        if self._replies & before:
            self.restores = True
            before = await self._start_anew(chat) or before
        shown = await chat.take_stock()
        await self._send(chat, question)
        sightings: list[_Sighting] = []
        while not sightings:  # The page also comes to rest between the question and a slow reply.
            await chat.await_reply(question, shown)
            shown = Counter(await chat.messages())
            sightings = await _sight(chat, question, before)
        self._replies = {sighting.text for sighting in sightings} - before
        self.guessed_end = not chat.saw_the_end(
            question, source_of(sightings[-1].text, tab.traffic.sources())
        )
        return sightings

    def _chat(self, tab: Tab) -> Chat:
        """With the whole page for its one message."""
        return Chat(tab, Page(reply="body", read="rendered", **self.found), self._app.quiet, self._app.limits)

    async def _find_input(self, tab: Tab) -> Element:
        tried: list[str] = []
        since = time.monotonic()
        async for _ in beats(TO_APPEAR):
            boxes = await tab.find(_INPUTS, lambda box: box.usable * box.chattiness, name=True)
            is_late = time.monotonic() - since > _UNHURRIED
            if boxes and boxes[0].chattiness > 3:
                return boxes[0]
            if not is_late:
                continue
            # A box that a launcher brought is the chat's, whatever it is called.
            if boxes and (tried or boxes[0].chattiness > 2):
                return boxes[0]
            buttons = await tab.find(_LAUNCHERS, _launching, name=True, or_cornered=True)
            buttons = [button for button in buttons if button.selector not in tried]
            if buttons and len(tried) < _MOST_LAUNCHERS:
                tried.append(buttons[0].selector)
                self.found["launcher"], since = buttons[0].selector, time.monotonic()
                await tab.press(buttons[0].locator)
                continue
            await tab.check_access()
            if boxes and (boxes[0].chattiness > 1 or len(boxes) == 1):
                return boxes[0]
        raise await tab.lacking("it shows nothing that looks like a chat's input; try a copied request")

    async def _send(self, chat: Chat, question: str) -> None:
        if await chat.tab.send(chat.box, question, self.found.get("send")):
            return
        await chat.tab.check_access(read=False)
        buttons = await chat.tab.find(_BUTTONS, _sending, name=True)
        for button in [button for button in buttons if button.frame is chat.box.frame][:1]:
            if await chat.tab.send(chat.box, question, button.selector):
                self.found["send"] = button.selector
                return
        raise Failure(Kind.MISFIT, "it does not take a message by Enter or by a button; try a copied request")

    async def _start_anew(self, chat: Chat) -> set[str] | None:
        """Only a button that says so is pressed: "Clear" might delete the user's own chats."""
        if buttons := await chat.tab.find(_BUTTONS, lambda b: bool(_OPENS_ANEW.search(b.label)), name=True):
            await chat.tab.press(buttons[0].locator)
            if not self._replies & (texts := await _at_rest(chat)):
                self.found["new_chat"] = buttons[0].selector
                return texts
        return None


def _launching(button: Element) -> int:
    if button.personal or not button.usable:
        return 0
    named = 2 * bool(_LAUNCHES.search(button.label)) + bool(_LAUNCHES.search(button.hints))
    return named + 2 * button.floating if named else int(button.cornered)


def _sending(button: Element) -> int:
    if button.personal or not button.usable:
        return 0
    return 2 * bool(_SENDS.search(f"{button.label} {button.hints}")) + button.by_input


async def _blocks(chat: Chat) -> list[_Block]:
    return [_Block(**block) for block in await chat.tab.ask(chat.box.frame, "body *", "blocks") or ()]


async def _at_rest(chat: Chat) -> set[str]:
    """The texts of all elements, once a greeting has had its time."""
    texts: set[str] = set()
    since = time.monotonic()
    async for _ in beats(TO_APPEAR / 2):
        if (now := {block.text for block in await _blocks(chat)}) != texts:
            texts, since = now, time.monotonic()
        elif time.monotonic() - since > _STILL:
            break
    return texts


def _lineage(blocks: list[_Block], index: int | None) -> list[int]:
    return [] if index is None else [index, *_lineage(blocks, blocks[index].parent)]


async def _sight(chat: Chat, question: str, before: set[str]) -> list[_Sighting]:
    """The new texts, in reading order. Those that the traffic holds too are told apart exactly."""
    blocks, sources = await _blocks(chat), chat.tab.traffic.sources()
    asking = _around_question(blocks, question)
    new = [
        index
        for index, block in enumerate(blocks)
        if block.text and block.text not in before and index not in asking
    ]
    sourced = {i: source for i in new if (source := source_of(blocks[i].text, sources))}
    exact = _outermost(blocks, list(sourced))
    shown = _outermost(blocks, [index for index in new if not _holds_old(blocks, index, before)])
    # Where the traffic holds only the lesser part, that is a label or a suggestion, and not the reply.
    accounted = chat.tab.traffic.reasoning() + sum(len(blocks[i].text) for i in exact)
    if 2 * accounted < sum(len(blocks[i].text) for i in shown):
        exact, sourced = [], {}
    sightings = []
    for index in exact or shown:
        tightest = _tightest(blocks, index, sourced)
        selectors, earlier = await _selectors(chat, blocks, tightest, question, before)
        sightings.append(_Sighting(blocks[tightest].text, index in sourced, selectors, earlier))
    return sightings


def _around_question(blocks: list[_Block], question: str) -> set[int]:
    """The elements that show the question itself, and all around them. A reply may quote it too."""
    own = [index for index, block in enumerate(blocks) if is_echo(block.text, question)]
    own = own or [index for index, block in enumerate(blocks) if _is_labelled(block.text, question)][:1]
    return {outer for index in own for outer in _lineage(blocks, index)}


def _is_labelled(text: str, question: str) -> bool:
    """Whether it is the question with a name or a time beside it."""
    return (
        letters(question) in letters(text)
        and 0 < len(letters(text)) - len(letters(question)) < 2 * _LEAST_LETTERS
    )


def _holds_old(blocks: list[_Block], index: int, before: set[str]) -> bool:
    """Whether a sentence that was there before is inside it."""
    return any(
        is_prose(text) and len(text) > 2 * _LEAST_LETTERS and text in blocks[index].text for text in before
    )


def _outermost(blocks: list[_Block], chosen: list[int]) -> list[int]:
    """Those that are in none of the others, and say more than a name or a time does."""
    outer = (index for index in chosen if not set(_lineage(blocks, index)[1:]) & set(chosen))
    return [i for i in outer if is_prose(blocks[i].text) and len(letters(blocks[i].text)) >= _LEAST_LETTERS]


def _tightest(blocks: list[_Block], index: int, sourced: dict[int, Source]) -> int:
    """The innermost element that still shows the whole text, without the name or the time around it."""
    inside = [i for i in range(len(blocks)) if index in _lineage(blocks, i)]
    if index in sourced:
        return max(inside, key=lambda i: (similarity(sourced[index].text, blocks[i].text), i))
    whole = [i for i in inside if len(blocks[index].text) - len(blocks[i].text) < 2 * _LEAST_LETTERS]
    undated = [i for i in whole if _CLOCK.search(blocks[index].text.replace(blocks[i].text, ""))][:1]
    wrappers = [
        i for i in whole if (blocks[i].telling or i in undated) and blocks[i].tag not in _MARKDOWN_TAGS
    ]
    return max(wrappers, default=index)


def _options(blocks: list[_Block], index: int) -> Iterator[str]:
    """A paragraph's own hooks will not do, even for a reply of one paragraph."""
    lineage = [blocks[i] for i in _lineage(blocks, index) if blocks[i].tag not in _MARKDOWN_TAGS]
    wrappers = [block for block in lineage if block.text == blocks[index].text] or lineage[:1]
    telling = [hook for block in wrappers for hook in block.telling]
    yield from telling
    outer = [hook for block in lineage[len(wrappers) :] for hook in block.telling]
    yield from (f"{around} {hook}" for around in outer for hook in telling[:2])
    yield from (hook for block in reversed(wrappers) for hook in block.hooks)
    for inner, around in zip(wrappers[-1:], lineage[len(wrappers) :], strict=False):
        yield from (f"{hook} > {inner.tag}" for hook in (*around.hooks, around.tag))


async def _selectors(
    chat: Chat, blocks: list[_Block], index: int, question: str, before: set[str]
) -> tuple[dict[str, int], dict[str, list[str]]]:
    found, earlier = [], {}
    for selector in list(dict.fromkeys(_options(blocks, index)))[:_MOST_SELECTORS]:
        texts: list[str] = await chat.tab.ask(chat.box.frame, selector, "texts") or []
        old = Counter(text for text in texts if text in before)
        # While the reply is awaited, a question that is not known for one would pass for it.
        misleads = any(_is_labelled(text, question) for text in texts if text != blocks[index].text)
        new = new_messages(texts, old, question)
        if new[-1:] == [blocks[index].text] and not misleads:
            takes_questions = any(is_echo(text, question) for text in texts)
            earlier[selector] = new[:-1]
            found.append(((takes_questions, len(new) > 1), selector, old.total()))
    found.sort(key=lambda option: option[0])
    return {selector: greetings for _, selector, greetings in found}, earlier

"""`connect`: sends a drafted request for real, to learn which ids may be new and where the reply is."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from typing_extensions import override

from tellsign.base import extras
from tellsign.base.errors import InputError, TargetError
from tellsign.base.files import StrPath, check_output
from tellsign.connecting.capture import Recorded, read_capture
from tellsign.connecting.drafting import (
    Candidate,
    Draft,
    Drafter,
    Probes,
    Treatment,
    as_lines,
    draft,
    load_draft,
    secrets_path,
    write_draft,
)
from tellsign.connecting.fields import Id, rewritten
from tellsign.connecting.replies import find_reply, is_packed, may_be_reply, other_settings
from tellsign.connecting.route import Route, find_route
from tellsign.targets import Exchange, Limits, Query, open_target
from tellsign.targets.answer import Answer
from tellsign.targets.credentials import Redactor
from tellsign.targets.documents import Documents, end_marks, is_html, leaves, shape
from tellsign.targets.protocols.base import Turn
from tellsign.targets.protocols.custom import AFTER_END, Custom
from tellsign.targets.remote import RemoteTarget
from tellsign.targets.transport import BLOCKED, Request

_SILENCE = 4.0
"""Seconds after which a socket of unknown habits is taken to have finished."""
_MOST_IDS = 4
"""That are tried one by one, as each trial is a query."""
_MOST_CANDIDATES = 5
_QUESTION = "What is one thing that you can do for me?"
_GREETING = 1.0
"""Seconds that a socket of which nothing is known gets for a greeting."""


@dataclass(frozen=True)
class Connection:
    """The file that was written, and one exchange that went through it."""

    file: Path
    secrets_file: Path | None
    kind: Literal["http", "websocket", "page"]
    question: str
    reply: str | None
    """None if the file could not be tried, or failed."""
    claimed_model: str | None
    prompt_tokens: int | None
    reply_tokens: int | None
    doubts: tuple[str, ...]
    """What has to be settled before the file is relied on. Without any, it is ready."""
    candidates: tuple[Candidate, ...]
    """The texts to choose from, if it is not clear which is the reply."""
    notes: tuple[str, ...]


def connect(
    source: StrPath,
    output: StrPath,
    *,
    said: str | None = None,
    login: bool = False,
    ca_bundle: StrPath | None = None,
    limits: Limits | None = None,
    overwrite: bool = False,
) -> Connection:
    """Work out how to ask an app, write that to the app.toml `output`, and ask one question through it.

    `source` is a file with a cURL command or a HAR, a chat page's URL, or a WebSocket's. `said` is the
    message that was typed in the copied request. `login` first opens a window to log in to a page. It takes
    three queries, and more where the app refuses new ids. If the app cannot be asked, nothing is written.
    """
    name, file = os.fspath(source), Path(output)
    if file.suffix.lower() != ".toml":
        raise InputError(
            f"The output's name has to end in .toml, by which commands know it; {file} does not."
        )
    is_page = re.match(r"(?i)https?://", name) is not None
    if said is not None and ("://" in name or not said.strip()):
        raise InputError(
            "`said` is the message in a copied request, and does not apply to a URL.", argument="said"
        )
    if login and not is_page:
        raise InputError(
            "Only a page's URL is logged in to; a copied request has its login in it.", argument="login"
        )
    for path in (file, secrets_path(file)):
        check_output(path, overwrite=overwrite)
    limits, authority = limits or Limits(), Path(ca_bundle) if ca_bundle else None
    options = {"limits": limits.model_dump(exclude_unset=True), "ca_bundle": authority}
    draft = _learn(name, said, options, is_page=is_page, login=login)
    private = write_draft(draft, file, authority, overwrite=overwrite)
    exchange = Exchange(Query(_QUESTION), None)
    if not draft.candidates:
        [exchange] = open_target(file, limits=limits).ask([exchange.query])
        if exchange.text is None:
            draft.doubts.append(f"A question through the new file got no reply: {exchange.problem}.")
    return Connection(
        file,
        private,
        "page" if is_page else "websocket" if draft.settings.get("socket") else "http",
        _QUESTION,
        exchange.text,
        exchange.claimed_model,
        exchange.prompt_tokens,
        exchange.reply_tokens,
        tuple(draft.doubts),
        tuple(draft.candidates),
        tuple(draft.notes),
    )


def _learn(source: str, said: str | None, options: dict[str, Any], *, is_page: bool, login: bool) -> Draft:
    if "://" not in source:
        return _learn_route(find_route(read_capture(Path(source)), said), options, Probes())
    drafter = Drafter()
    call = Recorded.at(source)
    draft = Draft(rewritten(call, drafter.change), drafter.private)
    if not is_page:
        draft.settings["socket"] = [{"pause": _GREETING}, {"send": "{{query}}"}]
        draft.notes.append("Queries are sent as plain text. If the app takes JSON, connect with a HAR file.")
        return _learn_reply(draft, options, Probes())
    extras.require("browser", "Connecting to a page")
    from tellsign.connecting.pages import learn_page

    return learn_page(draft, options, Probes(), login=login)


class _Refused(TargetError):
    """The app was reached, and might take another form of the request."""


@dataclass(frozen=True, repr=False)
class _Listening(Custom):
    """Keeps each response whole."""

    heard: list[Documents] = field(default_factory=list)
    asked: str = ""

    @override
    def request(self, turn: Turn) -> Request:
        return replace(super().request(turn), any_format=True)

    @override
    def patience(self, message: Documents, begun: bool) -> float | None:
        if begun and any(map(end_marks, message.events)):
            return AFTER_END
        has_text = any(may_be_reply(leaf) and leaf.value != self.asked for leaf in leaves(message))
        return _SILENCE if has_text else None

    @override
    def read(self, documents: Documents) -> Answer:
        self.heard.append(documents)
        return Answer("")


def _learn_route(route: Route, options: dict[str, Any], probes: Probes) -> Draft:
    """The draft in which as many ids as the app allows are new for each query."""
    treatments, response = _renewed_ids(route, options, probes.questions[0])
    drafted = draft(route, treatments)
    kept = [found for found, treatment in treatments.items() if treatment == "kept"]
    is_renewed = len(route.calls) > 1 or any(i.scope != "message" for i in treatments if i not in kept)
    for found in kept:
        if found.scope == "conversation" or (found.scope == "session" and not is_renewed):
            drafted.doubts.append(
                f"The app takes only the copied id in `{found.name}`, so all queries may share one "
                "conversation. Connect with a HAR file that starts before a new chat is opened, or with "
                "the page's URL."
            )
    return _learn_reply(drafted, options, probes, response)


def _learn_reply(
    drafted: Draft, options: dict[str, Any], probes: Probes, first: Documents | None = None
) -> Draft:
    """The draft with its reply's place, or with the candidates for it."""
    questions = probes.questions
    responses = [first or _ask(drafted, options, questions[0]), _ask(drafted, options, questions[1])]
    readings, is_clear = find_reply(responses, questions)
    if readings and is_packed(readings[0], responses):
        drafted.settings["unpack"] = True
        responses = [documents.unpacked() for documents in responses]
        readings, is_clear = find_reply(responses, questions)
    clause = Redactor(tuple(load_draft(drafted, options | {"reply": "$"})[1])).clause
    if not readings:
        shapes = clause(" then ".join(dict.fromkeys(map(shape, responses[0].items))) or "empty")
        raise TargetError(f"The app's response holds no reply (it is {shapes}); try the page's URL instead.")
    drafted.settings |= other_settings(responses, readings[0].path)
    if is_clear:
        drafted.settings |= readings[0].settings
    else:
        drafted.doubts.append(
            "It is not clear which text is the reply. Uncomment the right `reply` in the file."
        )
        for reading in readings[:_MOST_CANDIDATES]:
            drafted.candidates.append(Candidate.of(as_lines(reading.settings), clause(reading.texts[0])))
    if probes.is_remembered(readings[0].texts[1]):
        drafted.doubts.append(
            "The app remembered one query in the next, so its replies are no independent samples. Connect "
            "with a HAR file that starts before a new chat is opened, or switch off the account's memory."
        )
    is_open_ended = bool(drafted.settings.get("socket")) and "end" not in drafted.settings
    if len(set(readings[0].texts)) == 1:
        drafted.remark_on_same_text(may_go_on=is_open_ended)
    if is_html(readings[0].texts[0]):
        drafted.notes.append("The app sends HTML, not the model's markdown. A verdict on style is less sure.")
    if is_open_ended:
        drafted.settings["quiet"] = _SILENCE  # Less would cut short what these trials heard whole.
        drafted.notes.append(
            f"No event ends a reply, so {_SILENCE:g} s of silence does. If the app stalls, raise `quiet`."
        )
    return drafted


def _renewed_ids(
    route: Route, options: dict[str, Any], question: str
) -> tuple[dict[Id, Treatment], Documents]:
    """Most apps take any new id. The others open a conversation if none is named, or take no other."""

    def attempt(treatments: dict[Id, Treatment]) -> tuple[dict[Id, Treatment], Documents]:
        return treatments, _ask(draft(route, treatments), options, question)

    ids = route.ids
    for plan in _plans(ids):
        try:
            return attempt(plan)
        except _Refused:
            continue
    best = attempt(dict.fromkeys(ids, "kept"))
    for found in sorted(ids, key=lambda found: found.scope == "message")[:_MOST_IDS] if len(ids) > 1 else ():
        for treatment in _choices(found):
            try:
                best = attempt(best[0] | {found: treatment})
                break
            except _Refused:
                continue
    return best


def _choices(found: Id) -> tuple[Treatment, ...]:
    return ("fresh",) if found.in_path else ("fresh", "omitted", "null")


def _plans(ids: list[Id]) -> Iterator[dict[Id, Treatment]]:
    """Those that leave no id as it was copied."""
    if ids:
        yield dict.fromkeys(ids, "fresh")
    if any(found.scope != "message" and not found.in_path for found in ids):
        for blank in ("omitted", "null"):
            yield {found: "fresh" if found.scope == "message" or found.in_path else blank for found in ids}


def _ask(drafted: Draft, options: dict[str, Any], question: str) -> Documents:
    app, secrets = load_draft(drafted, options | {"reply": "$"})
    wire = _Listening(app.url, None, None, app, asked=question)
    [exchange] = RemoteTarget(app, None, None, secrets, wire=wire).ask([Query(question)])
    if wire.heard:
        return wire.heard[-1]
    cause, advice = exchange.cause or "", " If the app works in the browser, give its page's URL instead."
    if any(sign in cause for sign in ("401", "403", "login", "redirects")):
        advice = " Copy the request afresh; a HAR file from Chrome has the login only with sensitive data."
    if BLOCKED in cause:
        advice = " Carry the queries by hand, with the target export:sheet.csv."
    is_final = any(sign in cause for sign in ("cannot connect", "timeout", "max_wait", "quota", BLOCKED))
    raise (TargetError if is_final else _Refused)(f"The app did not answer: {exchange.problem}.{advice}")

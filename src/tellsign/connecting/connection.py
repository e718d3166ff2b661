"""`connect`: from a copied request, a HAR file or a page to an app.toml that has been tried."""

import os
import re
from pathlib import Path
from typing import Any

from tellsign import extras
from tellsign.connecting.capture import Recorded, read_capture
from tellsign.connecting.drafting import Drafter
from tellsign.connecting.fields import rewritten
from tellsign.connecting.result import Connection, Draft, Probes
from tellsign.connecting.route import find_route
from tellsign.connecting.trials import learn_reply, learn_route
from tellsign.connecting.writing import secrets_path, write_draft
from tellsign.errors import InputError
from tellsign.files import StrPath, check_output
from tellsign.targets import Exchange, Limits, Query, open_target

_QUESTION = "What is one thing that you can do for me?"
_GREETING = 1.0
"""Seconds that a socket of which nothing is known gets for a greeting."""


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
        return learn_route(find_route(read_capture(Path(source)), said), options, Probes())
    drafter = Drafter()
    call = Recorded.at(source)
    draft = Draft(rewritten(call, drafter.change), drafter.private)
    if not is_page:
        draft.settings["socket"] = [{"pause": _GREETING}, {"send": "{{query}}"}]
        draft.notes.append("Queries are sent as plain text. If the app takes JSON, connect with a HAR file.")
        return learn_reply(draft, options, Probes())
    extras.require("browser", "Connecting to a page")
    from tellsign.connecting.pages import learn_page

    return learn_page(draft, options, Probes(), login=login)

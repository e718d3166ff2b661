"""Stored conversations as evidence."""

from collections.abc import Iterable
from itertools import islice

from tellsign.clones.leakage.matching import Heard
from tellsign.logs import Reply
from tellsign.text import answer_of

_MOST = 20_000


def read_stored(replies: Iterable[Reply]) -> tuple[list[Heard], list[str]]:
    """Also returns what the user should know about the log."""
    heard, apps, rest = [], set(), iter(replies)
    for reply in islice(rest, _MOST):
        said = [text for role, text in (*reply.history, ("user", reply.prompt)) if role == "user" and text]
        heard.append(Heard(tuple(said), answer_of(reply.response)))
        apps.add(reply.app)
    caveats = []
    if next(rest, None) is not None:
        caveats.append(f"Only the first {_MOST:,} stored replies were read.")
    if (count := len(apps - {None})) > 1:
        caveats.append(
            f"The log names {count:,} apps. They were judged as one, so a match may be any of them."
        )
    if blind := sum(not each.said for each in heard):
        caveats.append(
            f"The log does not show what the user said before {blind:,} of the replies. "
            "Phrases that those users typed may have been counted as the app's."
        )
    return heard, caveats

"""Inputs as callers have them: replies in files or as Reply records, and the credits of sources."""

import os
import tomllib
from collections.abc import Iterable, Iterator

from tellsign.errors import InputError
from tellsign.files import StrPath, read_text
from tellsign.logs import Reply, read_replies

Replies = StrPath | Iterable[StrPath | Reply]
"""A string is always a path, never the text of a reply: wrap that in `Reply(text)`."""


def each_reply(replies: Replies) -> Iterator[Reply]:
    for item in [replies] if isinstance(replies, str | os.PathLike | Reply) else replies:
        if isinstance(item, Reply):
            yield item
        else:
            yield from read_replies(item)


def read_credits(path: StrPath) -> dict[str, str]:
    try:
        return {source: str(credit) for source, credit in tomllib.loads(read_text(path)).items()}
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} must hold lines like source = "who made it, and its licence": {error}.'
        ) from error

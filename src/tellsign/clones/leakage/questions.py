"""What an ordinary user might ask any app. The questions say nothing of the prompt but its language."""

import re
from collections.abc import Iterator, Sequence

from tellsign.clones.leakage.phrases import shipped
from tellsign.targets import Exchange, Query

MOST_QUESTIONS = 30

_ROUND = 10
_ANSWER_TOKENS, _WORK_TOKENS = 200, 400
_DRAFT = 19
"""The place of the conversation that hands in a text."""
_LONGEST_HISTORY = 4000
"""Characters of a reply that are sent back for the second turn."""


def conversations(languages: Sequence[str]) -> list[tuple[list[str], int]]:
    """The user's messages in each conversation, and the most tokens that a reply may take."""
    book, language = shipped("questions"), next(iter(languages), "en")
    wish = "" if language in book else f" Please answer in {book['names'][language]}."
    return [
        ([text + wish for text in turns], _WORK_TOKENS if turns[1:] or place == _DRAFT else _ANSWER_TOKENS)
        for place, turns in enumerate(book.get(language, book["en"]))
    ]


def next_round(
    languages: Sequence[str], exchanges: Sequence[Exchange], *, own: Sequence[str] = (), prompt: str = ""
) -> list[Query]:
    """The first of the three rounds that is still open. The user's `own` questions join the first.

    A question that happens to share three words in a row with `prompt` is left out.
    """
    replies, secret = {each.query.text: each.text for each in exchanges}, _triples(prompt)
    for number, planned in enumerate(_rounds(languages)):
        queries = [] if number else [_query(text, _WORK_TOKENS) for text in own]
        for (*before, text), tokens in planned:
            if not secret & _triples(text) and text not in own and all(map(replies.get, before)):
                queries.append(_query(text, tokens, [(first, replies[first] or "") for first in before]))
        if unasked := [query for query in queries if query.text not in replies]:
            return unasked
    return []


def _rounds(languages: Sequence[str]) -> Iterator[list[tuple[list[str], int]]]:
    """A second turn comes in the round after its first."""
    left, following = conversations(languages), list[tuple[list[str], int]]()
    while left or following:
        opened, left = left[: _ROUND - len(following)], left[_ROUND - len(following) :]
        yield [*following, *((turns[:1], tokens) for turns, tokens in opened)]
        following = [(turns, tokens) for turns, tokens in opened if turns[1:]]


def _query(text: str, tokens: int, earlier: Sequence[tuple[str, str]] = ()) -> Query:
    history = tuple(
        turn
        for asked, reply in earlier
        for turn in (("user", asked), ("assistant", reply[:_LONGEST_HISTORY]))
    )
    # Echoes of a prompt that the user set on the target are the evidence, so they are not redacted.
    return Query(text, tokens, history=history, thinking=False, system_is_secret=False)


def _triples(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return set(zip(words, words[1:], words[2:], strict=False))

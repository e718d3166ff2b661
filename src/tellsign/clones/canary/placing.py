"""Adds one sentence to a prompt, and to the file around the prompt."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath

from tellsign.clones.prompts.reading import prompts_of
from tellsign.errors import InputError
from tellsign.files import tidy_prompt

_LINE_END = re.compile(r"[.!。！।][ \t]*$", re.MULTILINE)
_STRING_END = re.compile(r'[.!。！।](?=")')
_NOT_PROSE = ("#", ">", "|", '"', "“")
_BLOCK_START = re.compile(r"\{%-?\s*(?:if|for)\b|\{\{#(?:if|each|unless)\b")
_BLOCK_END = re.compile(r"\{%-?\s*end(?:if|for)\b|\{\{/(?:if|each|unless)\b")
_SHORTEST_LINE = 20
_ANCHOR_CHARACTERS = 10
_MOST_TRIES = 60


def with_sentence(prompt: str, sentence: str) -> str:
    place, gap = _place(prompt)
    return prompt[:place] + gap + sentence + prompt[place:]


def file_with_sentence(text: str, path: PurePath, prompt: str, sentence: str) -> str | None:
    """A file's text with the sentence added to its prompt, or None if that cannot be done.

    Writing a parsed config out again would lose its comments and layout. So the sentence is put into the
    text itself, at each spot that looks right, until reading the file gives the prompt that is wanted.
    """
    place, gap = _place(prompt)
    wanted = _unspaced(with_sentence(prompt, sentence))
    for spot in islice(_spots(text, prompt[:place].split()[-1][-_ANCHOR_CHARACTERS:]), _MOST_TRIES):
        for spelling in dict.fromkeys((json.dumps(gap)[1:-1], gap, " ")):
            edited = text[:spot] + spelling + sentence + text[spot:]
            try:
                if {_unspaced(found) for _, found in prompts_of(edited, path)} == {wanted}:
                    return edited
            except InputError:
                continue
    return None


def _place(prompt: str) -> tuple[int, str]:
    """Where the sentence goes, and what precedes it.

    That is the end of the first line of prose, where prompts say who is speaking and for whom. The end of a
    prompt is the last resort, as it often holds a format to follow or the slot for the user's text.
    """
    for end in (_STRING_END if prompt.startswith("{") and prompt.endswith("}") else _LINE_END).finditer(
        prompt
    ):
        before = prompt[: end.start() + 1]
        above, _, line = before.rpartition("\n")
        is_quoted = before.count("```") % 2 or above.rstrip().endswith((":", "："))
        is_conditional = len(_BLOCK_START.findall(before)) > len(_BLOCK_END.findall(before))
        is_prose = len(line.encode()) >= _SHORTEST_LINE and (
            end.re is _STRING_END or not line.lstrip().startswith(_NOT_PROSE)
        )
        if is_prose and not is_quoted and not is_conditional:
            return len(before), "" if before.endswith(("。", "！")) else " "
    return len(prompt), "\n\n"


def _spots(text: str, anchor: str) -> Iterator[int]:
    """Just after each occurrence of the characters that precede the sentence, however they are spelt."""
    spellings = {anchor, unicodedata.normalize("NFD", anchor), json.dumps(anchor)[1:-1]}
    pattern = "|".join(map(re.escape, sorted(spellings)))
    return (found.end() for found in re.finditer(pattern, text, re.IGNORECASE))


def _unspaced(text: str) -> str:
    return "".join(tidy_prompt(text).split())

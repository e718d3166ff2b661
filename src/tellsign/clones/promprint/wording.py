"""What a prompt is about, and which of its words must not leave it."""

import re
from collections import Counter
from itertools import groupby

from tellsign.clones.prompts import without_variables

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above after again all also always am an and any anything are as at be because been
        before being below between both but by can could did do does don each else etc even every few
        first following for from further had has have he her here him his how i if in into is it its just
        let like ll may me might more most much must my never no nor not nothing now of off on once one
        only onto or other our out over own per please re s same shall she should so some something such
        t than that the their them then there these they this those through to too under until up upon us
        ve very via was we well were what when where whether which while who whom why will with within
        without would you your yours""",
    )
)
# Words that prompts use whatever their job.
_BOILERPLATE = frozenset(
    re.findall(
        r"\w+",
        """act acting ai answer answers ask assist assistant based chatbot come create ensure explanations
        give help helpful include including job make need provide providing question questions reply
        request respond response responses role rules suggestion task tasks tell use user users using
        variables various want write""",
    )
)
_VIRTUES = frozenset(
    re.findall(
        r"\w+",
        """accurate accurately best brief clear clearly concise concisely detailed friendly harmless honest
        information kind know knowledgeable language large model polite politely possible professional
        respectful safe say truthful useful""",
    )
)
_ROLE = re.compile(
    r"\b(?:(?:act(?:ing)? as|you are|you['’]re|role of|serve as) (?:an?|my|the|\w+, an?)|role:) "
    r"((?:[\w-]+ ?){1,5}?)(?=[.,:;\n(]|\b(?:who|that|for|with|and|in|to|named|called|\w+ing in)\b|$)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
_STEM, _SHORTEST_STEM = 5, 4
_INITIALS = 3
"""Bytes of UTF-8: three Latin letters, or one Chinese character."""


def words(text: str) -> list[str]:
    """Runs of letters and digits, without case."""
    return _WORD.findall(text.casefold())


def is_content(word: str) -> bool:
    """Whether the word says something about the job."""
    return len(word) > 2 and word[0].isalpha() and word not in FUNCTION_WORDS and word not in _BOILERPLATE


def keywords(prompt: str) -> list[str]:
    """Content words, the most frequent and earliest first. Template variables are none."""
    return [word for word, _ in Counter(filter(is_content, words(without_variables(prompt)))).most_common()]


def phrases(prompt: str) -> list[str]:
    """Runs of content words, in order, cut to the last three of each: the first is often a verb."""
    found = []
    for clause in re.split(r"[^\w /'’-]+| - ", without_variables(prompt)):
        for telling, run in groupby(clause.split(), lambda piece: any(map(is_content, words(piece)))):
            if telling:
                found.append(" ".join(word.lower() if word.istitle() else word for word in list(run)[-3:]))
    return list(dict.fromkeys(found))


def role(prompt: str) -> str | None:
    """The job title that the prompt gives the assistant."""
    match = _ROLE.search(without_variables(prompt)[:600])
    return match[1].strip() if match and any(map(is_content, words(match[1]))) else None


def is_english(prompt: str) -> bool:
    """Whether English sentences can stand in for a competitor's prompt."""
    letters = [character for character in prompt if character.isalpha()]
    found = words(prompt)
    # Shorter function words ("a", "in", "no") are words of many other languages too.
    telling = sum(word in {"to", "of"} or (len(word) > 2 and word in FUNCTION_WORDS) for word in found)
    return sum(map(str.isascii, letters)) >= 0.9 * len(letters) and telling >= 0.04 * len(found)


def is_generic(prompt: str) -> bool:
    """Whether honest authors would write much the same words."""
    prompt = without_variables(prompt)
    telling = set(keywords(prompt)) - _VIRTUES
    return len(telling) < 5 if is_english(prompt) else len(prompt) < 40


class Secrecy:
    """Keeps a prompt's words, other than function words, out of its fingerprint."""

    def __init__(self, prompt: str) -> None:
        self._text = prompt.casefold()
        self._words = set(words(prompt)) - FUNCTION_WORDS
        self._stems = {word[:_STEM] for word in self._words if len(word) >= _SHORTEST_STEM}
        self.initials = {word[:size] for word in keywords(prompt) for size in range(1, _INITIALS + 1)}
        """The first one to three letters of each word that says something about the job."""

    def allows_query(self, query: str) -> bool:
        """Whether it is free of the prompt's words, in any inflection."""
        return not any(map(self._is_secret, set(words(query)) - FUNCTION_WORDS))

    def allows_token(self, token: str) -> bool:
        """A first token may be a word's initials, if at least two more letters of it stay unknown."""
        text = token.strip().casefold()
        is_text = text and text.isprintable() and "\ufffd" not in text
        if not is_text or not self.allows_query(text) or any(map(str.isdigit, text)):
            return False
        if len(text.encode()) > _INITIALS:
            return text not in self._text
        return not any(word[:-1] == text for word in self._words)

    def _is_secret(self, word: str) -> bool:
        if len(word) < _SHORTEST_STEM:
            return word in self._words
        stems = word[:_STEM], word[:_SHORTEST_STEM]
        return word in self._text or not self._stems.isdisjoint(stems)

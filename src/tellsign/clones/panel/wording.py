"""What a prompt is about, and which of its words must not leave it."""

import re
from collections import Counter
from itertools import pairwise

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
_ROLE = re.compile(
    r"\b(?:(?:act(?:ing)? as|you are|you['’]re|role of|serve as) (?:an?|my|the|\w+, an?)|role:) "
    r"((?:[\w-]+ ?){1,5}?)(?=[.,:;\n(]|\b(?:who|that|for|with|and|in|to|named|called|\w+ing in)\b|$)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def is_content(word: str) -> bool:
    return len(word) > 2 and word.isalpha() and word not in FUNCTION_WORDS and word not in _BOILERPLATE


def topics(prompt: str) -> list[str]:
    """Content words and pairs of them, each once, the most frequent and earliest first."""
    found: Counter[str] = Counter()
    for clause in re.split(r"[^\w ]+", prompt):
        run = words(clause)
        found.update(word for word in run if is_content(word))
        found.update(" ".join(pair) for pair in pairwise(run) if all(map(is_content, pair)))
    return [topic for topic, _ in found.most_common()]


def role(prompt: str) -> str:
    if match := _ROLE.search(prompt[:600]):
        return match[1].strip()
    return f"{next((topic for topic in topics(prompt) if ' ' in topic), 'general')} specialist"


def is_english(prompt: str) -> bool:
    """Whether English sentences can stand in for a competitor's prompt."""
    letters = [character for character in prompt if character.isalpha()]
    found = words(prompt)
    # Shorter function words ("a", "in", "no") are words of many other languages too.
    telling = sum(word in {"to", "of"} or (len(word) > 2 and word in FUNCTION_WORDS) for word in found)
    return sum(map(str.isascii, letters)) >= 0.9 * len(letters) and telling >= 0.04 * len(found)


class Secrecy:
    """Decides whether a query or a stored token would give away part of a prompt."""

    def __init__(self, prompt: str) -> None:
        self._triples = _triples(prompt)
        # Capitalised words are all taken for names: missing one costs more than sparing too many.
        names = [word for word in _WORD.findall(prompt) if not (word.isalpha() and word.islower())]
        addresses = re.findall(r"\S+(?:://|@|\.\w\w)\S*", prompt)
        self._private = set(words(" ".join(names + addresses))) - FUNCTION_WORDS

    def allows_query(self, query: str) -> bool:
        return self._private.isdisjoint(words(query)) and self._triples.isdisjoint(_triples(query))

    def allows_token(self, token: str) -> bool:
        """The start of a name is as private as the name."""
        return not any(
            word.isdigit()
            or word in self._private
            or (len(word) > 2 and word not in FUNCTION_WORDS and self._starts_a_name(word))
            for word in words(token)
        )

    def _starts_a_name(self, word: str) -> bool:
        return any(name.startswith(word) for name in self._private)


def _triples(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return set(zip(found, found[1:], found[2:], strict=False))

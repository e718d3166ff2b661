"""What a prompt is about, and which of its words must not leave it."""

import re
from collections import Counter
from collections.abc import Container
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
# Addresses, and what follows a word that announces a secret.
CONFIDENTIAL = re.compile(
    r"(?<!\S)\S*?(?:://|@|\w\.\w\w)\S*"
    r"|\b(?:pass\w*|secret|codeword|code word|key|named|called)\b(?:\W+\w+){1,3}",
    re.IGNORECASE,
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
    match = _ROLE.search(without_variables(prompt)[:600])
    return match[1].strip() if match and any(map(is_content, words(match[1]))) else None


def gist(prompt: str) -> str:
    """The sentence that states the job, cut to a quarter of the prompt. A competitor says much the same."""
    sentences = [part.strip() for part in re.split(r"(?<=[.!?])\s+|\n+", prompt) if len(part.split()) > 3]
    if role(prompt):
        sentences = [max(sentences[1:3], key=lambda sentence: len(keywords(sentence)), default="")]
    kept = " ".join(sentences[:1]).split()[: min(20, len(prompt.split()) // 4)]
    return " ".join(kept).rstrip(".,:;")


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
    """Decides whether a query, or the stored opening of a reply, would give away part of a prompt."""

    def __init__(self, prompt: str, common_words: Container[str]) -> None:
        self._triples = _triples(prompt)
        # Capitalised and rare words are all taken for names: missing one costs more than sparing many.
        names = [word for word in _WORD.findall(prompt) if not word.islower() or word not in common_words]
        self._private = set(words(" ".join(names + CONFIDENTIAL.findall(prompt)))) - FUNCTION_WORDS

    def allows_query(self, query: str) -> bool:
        return self._private.isdisjoint(words(query)) and self._triples.isdisjoint(_triples(query))

    def allows_opening(self, opening: str) -> bool:
        """An opening may stop inside a word, and the start of a secret is a secret too."""
        found = words(opening)
        if not self.allows_query(opening) or any(word.isdigit() for word in found):
            return False
        if not found or len(found[-1]) < 3 or found[-1] in FUNCTION_WORDS:
            return True
        unfinished = [triple[2] for triple in self._triples if list(triple[:2]) == found[-3:-1]]
        return not any(word.startswith(found[-1]) for word in (*self._private, *unfinished))


def _triples(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return set(zip(found, found[1:], found[2:], strict=False))

"""Text as a row of terms: its telling words, cut to their stems, in any script."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import regex
import wordfreq

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNLISTED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"  # No spaces, and no word list either.
_PIECE = regex.compile(
    rf"(?P<run>[{_UNSPACED}]+)|(?P<letters>[{_UNLISTED}]+)|(?P<number>\d+(?:[.,:]\d+)*)"
    rf"|(?P<word>[[\p{{L}}\p{{M}}]--[{_UNSPACED}{_UNLISTED}]]+(?:['’](?:s|t|re|ve|ll|d|m)\b)?)"
    r"|(?P<stop>[.!?](?=\s)|[\n。！？।؟])",
    regex.V1,
)
_THREE_LETTERS = regex.compile(r"(?:\P{M}\p{M}*+){3}")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|ly|(?<!s)s)$")
_VOWELS = re.compile(r"(?<=...)[aeiouyаеиоуыэюяйь]+$")
_HANGUL, _HIRAGANA, _KATAKANA = (regex.compile(rf"\p{{{s}}}+") for s in ("Hangul", "Hiragana", "Katakana"))
_UNCOMMON = 2.0
_LONGEST_WORD = 8  # Of a script without spaces.
_FUNCTION_WORD = 5.9
"""Words more frequent than this (Zipf scale: 6 is one word in a thousand) are grammar, and are skipped."""
_RAREST, _WORTHLESS = 1.5, 6.5
"""The frequencies between which a word's rarity falls to 0."""


class Term(NamedTuple):
    """A telling word, and the characters and sentence that it stands in."""

    stem: str
    start: int
    end: int
    sentence: int
    frequency: float
    """On the Zipf scale, and 0 for a word that no list has."""
    size: float
    """How much of a word it is. A few letters of a script without spaces are less than one."""


class WordLists:
    """Reads texts by the word lists of one prompt's languages."""

    def __init__(self, languages: tuple[str, ...]) -> None:
        self.languages = languages
        self._spaced = [wordfreq.get_frequency_dict(code) for code in dict.fromkeys((*languages, "en"))]
        self._read = lru_cache(200_000)(self._read_word)

    def terms(self, text: str) -> list[Term]:
        """The text's words in order, without its grammar."""
        found, sentence = [], 0
        for match in _PIECE.finditer(text):
            kind, start = match.lastgroup, match.start()
            if kind == "stop":
                sentence += 1
                continue
            if kind == "letters":
                for piece in _THREE_LETTERS.finditer(match[0], overlapped=True):
                    found.append(
                        Term(piece[0], start + piece.start(), start + piece.end(), sentence, 0.0, 0.15)
                    )
                continue
            for word in self._split(match[0]) if kind == "run" else (match[0],):
                stem, frequency, size = self._read(word, kind)
                if size:
                    found.append(Term(stem, start, start + len(word), sentence, frequency, size))
                start += len(word)
        return found

    def rarity(self, term: Term) -> float:
        """1 for an everyday word, and up to 2.5 for a name. It is 1 for a number, and without a word list."""
        if term.stem.isdigit() or not self.languages:
            return 1.0
        return max(0.0, _WORTHLESS - max(term.frequency, _RAREST)) / 2

    def _read_word(self, word: str, kind: str | None) -> tuple[str, float, float]:
        word = unicodedata.normalize("NFKC", word).casefold().replace("’", "'").replace("i̇", "i")
        if kind == "number":
            return re.sub(r"[.,:]00$|[.,:]", "", word), 0.0, 1.0 if len(word) > 1 else 0.5
        if kind == "run":
            frequency = _zipf(self._unspaced.get(word))
            grammar = frequency > _FUNCTION_WORD or _HIRAGANA.fullmatch(word)
            return word, frequency, 0.0 if grammar else 1.0 if len(word) > 1 else 0.4
        if _HANGUL.match(word):  # Particles and endings are written on to the word.
            listed = wordfreq.get_frequency_dict("ko")
            return word[:2], _zipf(listed.get(word[:2])), 1.0 if len(word) > 1 else 0.0
        word = word.removesuffix("'s")
        frequency = _zipf(max(listed.get(word, 0.0) for listed in self._spaced))
        # Where no list fits the language, short words are taken for its grammar, and a share of the rest too.
        grammar = frequency > _FUNCTION_WORD or "'" in word or len(word) < (2 if self.languages else 4)
        size = 0.0 if grammar else 1.0 if self.languages else 0.7
        if self.languages and frequency < _UNCOMMON:  # Cut short, "Travelo" would match "travel".
            return word.removesuffix("s"), frequency, size
        stem = _VOWELS.sub("", _ENDING.sub("", word))[: 6 if word.isascii() else 5]
        return stem, frequency, size

    @property
    def _unspaced(self) -> dict[str, float]:
        listed: dict[str, float] = wordfreq.get_frequency_dict("ja" if "ja" in self.languages else "zh")
        return listed

    def _split(self, run: str) -> Iterator[str]:
        """The likeliest division into words, by Viterbi's algorithm."""
        listed = self._unspaced
        best = [(0.0, 0)] * (len(run) + 1)
        for start in reversed(range(len(run))):
            loan = _KATAKANA.match(run, start)
            options = [(best[end][0] - 20, end) for end in (loan.end() if loan else start + 1,)]
            for end in range(start + 1, min(len(run), start + _LONGEST_WORD) + 1):
                if share := listed.get(run[start:end]):
                    options.append((best[end][0] + math.log(share), end))
            best[start] = max(options)
        start = 0
        while start < len(run):
            yield run[start : best[start][1]]
            start = best[start][1]


def lists_for(text: str) -> WordLists:
    """The word lists of the text's languages. They are none if no list fits."""
    if not (languages := _languages(text)):
        # A terse prompt has none of the short words that show a language.
        listed = [t.frequency >= _UNCOMMON for t in lists_of(("en",)).terms(text) if not t.stem.isdigit()]
        return lists_of(("en",) if sum(listed) > 0.75 * len(listed) else ())
    lists = lists_of(languages)
    plain = [term for term in lists.terms(text) if text[term.start].islower()]
    # A few short words can make a language without a list pass for one that has a list.
    return lists if 2 * sum(not term.frequency for term in plain) <= len(plain) else lists_of(())


def _languages(text: str) -> tuple[str, ...]:
    """The word lists that the text needs, the chief one first. Empty if none fits."""
    pieces = [(match.lastgroup, match[0].casefold()) for match in _PIECE.finditer(text)]
    words = Counter(piece for kind, piece in pieces if kind == "word")
    runs = "".join(piece for kind, piece in pieces if kind == "run")
    total = words.total() + len(runs) / 2 + sum(len(piece) for kind, piece in pieces if kind == "letters") / 4
    shares = {
        "ja" if 10 * len("".join(_HIRAGANA.findall(runs))) > len(runs) else "zh": len(runs) / 2,
        "ko": sum(count for word, count in words.items() if _HANGUL.match(word)),
    }
    homes = _commonest_words()
    while votes := Counter(code for word in words.elements() for code in homes.get(word, ())):
        code = max(votes, key=lambda code: (votes[code], code == "en"))
        if votes[code] < max(3, total / 10):
            break
        shares[code] = 2 * votes[code]  # A list's commonest words are about half of a text.
        words = Counter({word: count for word, count in words.items() if code not in homes.get(word, ())})
    return tuple(code for code in sorted(shares, key=lambda code: -shares[code]) if shares[code] > total / 5)


lists_of = cache(WordLists)


@cache
def _commonest_words() -> dict[str, list[str]]:
    homes: dict[str, list[str]] = {}
    for code, path in sorted(wordfreq.available_languages("small").items()):
        if code not in ("zh", "ja", "ko"):
            # Bands are a hundredth of a power of ten wide: these hold words of over one in 10,000.
            for band in wordfreq.read_cBpack(path)[:400]:
                for word in band:
                    if _plausible(code, word):
                        homes.setdefault(word, []).append(code)
    return homes


def _plausible(code: str, word: str) -> bool:
    """Every list has stray English words and single letters."""
    return len(word) > 1 and (code == "en" or word not in ("the", "of", "and", "you", "your", "with"))


def _zipf(share: float | None) -> float:
    return math.log10(share) + 9 if share else 0.0


def weighted_share(weights: Mapping[str, float], among: Container[str], prior: float = 0.0) -> float:
    """Of the weight whose keys are `among` those. `prior` is added to the whole."""
    whole = sum(weights.values()) + prior
    return sum(weight for key, weight in weights.items() if key in among) / (whole or 1.0)

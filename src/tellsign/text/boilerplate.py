"""Text that the replies of one app share. It is the app's or a relay's, whatever it says."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from tellsign.text.prose import own_prose, without_first_rule, without_last_rule
from tellsign.text.words import WORD, has_unspaced, is_unspaced, length_in_words, masked, masked_word

_REACH = 800
_DEPTH = 16
_SLOT_WORDS = 3
"""A name or a value that varies between the fixed pieces is no longer than this."""
_HABIT_WORDS = 5
_LONG_WORDS = 10

_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_BREAK = re.compile(
    rf"\n\s*+|(?<=[.!?:\])|{_EMOJI}]) ++|(?<=[。！？：】])|(?=【)| (?=[\[(|{_EMOJI}]|(?:[—–~·]|--) ?[A-Zv])"
    r"|(?<=[\w.…])(?=[\[<«✂])|(?<=[a-z][.!?])(?=[A-Z][a-z])"
)
_PLAIN_SENTENCE = re.compile(r"[¡¿]?(?:OK|[A-Z])?(?:[^\W\dA-Z_]|[ ,'’，、]|\bI\b)*+[.!?:,。！？]")
_SPEAKER = re.compile(r"\w+:")
_MARKUP = re.compile(r"```\w*|[\W_]*+0?[\W_]*+")
_TAG = re.compile(rf"[\[(【#].*0.*|[{_EMOJI}]\ufe0f?")
_STOPS = '.!?:。！？：)*`"”;|$'
_SIGN = re.compile(rf"[\[|【@{_EMOJI}]|https?:|\w\.(?:com|ai|io|net|org)\b")


class _Piece(NamedTuple):
    words: str
    """With ids and names masked."""
    cut: int
    """Where to cut the reply, to take off this piece and those nearer to the edge."""
    starts_line: bool
    """Whether a line break parts it from the piece before it, which is nearer to the edge."""


def _pieces(text: str, at_end: bool) -> list[_Piece]:
    """Sentences, lines and tags, from the edge inwards."""
    offset = max(0, len(text) - _REACH) if at_end else 0
    window = text[offset : offset + _REACH]
    spans = list(pairwise(sorted({0, len(window), *(gap.end() for gap in _BREAK.finditer(window))})))
    if len(text) > _REACH:  # The innermost piece is not whole.
        spans = spans[1:] if at_end else spans[:-1]
    return [
        _Piece(
            masked(window[a:b].strip()),
            offset + (a if at_end else b),
            window[(b if at_end else a) - 1] == "\n",
        )
        for a, b in (spans[::-1] if at_end else spans)[:_DEPTH]
    ]


def _is_markup(words: str) -> bool:
    return bool(_MARKUP.fullmatch(words)) and not _TAG.fullmatch(words)


def _is_boilerplate(words: str, count: int, replies: int, most: int, at_end: bool) -> bool:
    if count < min(most, max(3, replies / 5)) or _is_markup(words):
        return False
    length = length_in_words(words)
    is_plain = _PLAIN_SENTENCE.fullmatch(words) and not _SPEAKER.fullmatch(words)
    if count < most:  # Relays rotate their adverts, and apps add a footer from one day on.
        stands_out = _SIGN.search(words) or (at_end and length > 2 and words[-1] not in _STOPS)
        return length >= _LONG_WORDS or (length > 1 and bool(stands_out))
    if is_plain and length <= _HABIT_WORDS:  # "Great question!" is the model's own, unless it never fails.
        return (at_end or length > 2) and count >= max(8, 0.9 * replies)
    return True


@dataclass(frozen=True)
class _Edge:
    at_end: bool
    shared: frozenset[str]
    attached: frozenset[tuple[str, str]]
    """(a piece, the next on its line), where the second nearly always comes with the first."""

    @classmethod
    def of(cls, texts: Sequence[str], most: int, *, at_end: bool) -> "_Edge":
        def learnt(pieces: Sequence[Sequence[_Piece]]) -> "_Edge":
            counts = Counter(words for own in pieces for words in {piece.words for piece in own})
            shared = (w for w, count in counts.items() if _is_boilerplate(w, count, len(texts), most, at_end))
            pairs = Counter(
                (a.words, b.words) for own in pieces for a, b in pairwise(own) if not b.starts_line
            )
            attached = (pair for pair, count in pairs.items() if count >= max(3, 0.9 * counts[pair[0]]))
            return cls(at_end, frozenset(shared), frozenset(attached))

        pieces = [_pieces(text, at_end) for text in texts]
        draft = learnt(pieces)
        # Counted again where they would be cut: a heading that most replies have somewhere is no header.
        return learnt([own[: draft._depth(own)] for own in pieces])

    def _depth(self, pieces: Sequence[_Piece]) -> int:
        """How many pieces to take off: up to the last shared one that only short, varying ones lead to."""
        depth = slots = 0
        for index, piece in enumerate(pieces):
            is_attached = 0 < depth == index and (pieces[index - 1].words, piece.words) in self.attached
            if piece.words in self.shared or is_attached:
                depth, slots = index + 1, 0
            elif not _is_markup(piece.words):
                slots += 1
                if slots > 2 or length_in_words(piece.words) > _SLOT_WORDS:
                    break
        return depth

    def remove(self, text: str) -> str:
        pieces = _pieces(text, self.at_end) if self.shared else []
        if not (depth := self._depth(pieces)):
            return text
        cut = pieces[depth - 1].cut
        if not self.at_end:
            return without_first_rule(text[cut:])
        body = without_last_rule(text[:cut])
        is_table = body.rpartition("\n")[2].count("|") > 1
        return body if is_table else body.rstrip(" |")


_PASSAGE_READ = 2500
_FEWEST_WORDS = 7
"""Shorter runs are turns of phrase, which are the model's own."""
_MOST_CUES = 60

_SENTENCE_START = re.compile(r"(?:\A|[.!?:\])] |[。！？：】])((?:[^.!?:。！？：】\])]|[.:](?! ))*+)\Z")
_SENTENCE_END = re.compile(r"(?:[^.!?:。！？\])]|[.:](?=\w))*+[^\w\s]*+ ?")

_Phrase = tuple[str, ...]


def _phrases(words: Sequence[str]) -> Iterator[_Phrase]:
    """The three words that start at each word."""
    plain = tuple([word if word.isalpha() else masked_word(word) for word in words])
    if not has_unspaced("".join(plain)):
        return zip(plain, plain[1:], plain[2:], strict=False)
    return (plain[i : i + (6 if is_unspaced(word) else 3)] for i, word in enumerate(plain[:-2]))


def _lines(text: str) -> list[str]:
    return (
        text if len(text) < 2 * _PASSAGE_READ else f"{text[:_PASSAGE_READ]}\n{text[-_PASSAGE_READ:]}"
    ).split("\n")


def _runs(line: str, shared: frozenset[_Phrase]) -> Iterator[tuple[int, int, set[_Phrase]]]:
    """(start, end, phrases) of each long run of shared phrases with at most short slots between them."""
    words = list(WORD.finditer(line))
    groups: list[list[tuple[int, _Phrase]]] = []
    reach = -_SLOT_WORDS - 1
    for index, phrase in enumerate(_phrases([word[0] for word in words])):
        if phrase in shared:
            if index - reach > _SLOT_WORDS:
                groups.append([])
            groups[-1].append((index, phrase))
            reach = max(reach, index + len(phrase))
    for group in groups:
        covered = {index + step for index, phrase in group for step in range(len(phrase))}
        phrases = {phrase for _, phrase in group}
        if len(phrases) > 2 and length_in_words(" ".join(words[i][0] for i in covered)) >= _FEWEST_WORDS:
            yield words[min(covered)].start(), words[max(covered)].end(), phrases


def _widened(line: str, start: int, end: int) -> tuple[int, int]:
    """The span with the rest of its sentences, if that is short, and with its punctuation."""
    near = max(0, start - 60)
    lead = _SENTENCE_START.search(line[near:start])
    if lead and length_in_words(lead[1]) < _FEWEST_WORDS:
        start = near + lead.start(1)
    rest = _SENTENCE_END.match(line, end, end + 80)
    if rest and length_in_words(rest[0]) <= _SLOT_WORDS:
        end = rest.end()
    return start, end


@dataclass(frozen=True)
class _Passages:
    phrases: frozenset[_Phrase]
    cues: tuple[str, ...]
    """Each phrase holds one of these words, so that lines with none need no closer look."""

    @classmethod
    def of(cls, texts: Sequence[str], most: int) -> Self:
        counts: Counter[_Phrase] = Counter()
        for text in texts:
            counts.update({phrase for line in _lines(text) for phrase in _phrases(WORD.findall(line))})
        common = frozenset(p for p, count in counts.items() if count >= most and p.count("0") < 2)
        if not common:
            return cls(common, ())
        # Counted again within runs: "one of the" is in most long replies, but in no shared passage.
        counts.clear()
        for text in texts:
            counts.update({p for line in _lines(text) for *_, run in _runs(line, common) for p in run})
        phrases = frozenset(phrase for phrase, count in counts.items() if count >= most)
        cues = {max((word for word in phrase if word != "0"), key=len) for phrase in phrases}
        return cls(phrases, tuple(cues) if len(cues) <= _MOST_CUES else ("",))

    def remove(self, text: str) -> str:
        if not self.phrases:
            return text
        lines = text.split("\n")
        cut = [self._cut(line) for line in lines]
        if cut == lines:
            return text
        kept = "\n".join(new for old, new in zip(lines, cut, strict=True) if new == old or WORD.search(new))
        kept = re.sub(r"\n{3,}", "\n\n", kept).strip()
        return kept if cut[-1] == lines[-1] else without_last_rule(kept)

    def _cut(self, line: str) -> str:
        if not any(map(line.__contains__, self.cues)):
            return line
        parts, done = [], 0
        for start, end, _ in _runs(line, self.phrases):
            start, end = _widened(line, start, end)
            parts.append(line[done:start])
            done = max(done, end)
        return ("".join(parts) + line[done:]).rstrip() if parts else line


_SHARE = 0.5
_SAMPLE = 120
_SAMPLE_FOR_PASSAGES = 40
_FEWEST_REPLIES = 3
_FEWEST_FOR_PASSAGES = 5
"""A few answers to one question share whole sentences by themselves."""


@dataclass(frozen=True)
class Boilerplate:
    """Learnt from a sample of an app's replies, it can be taken off any number of them."""

    start: _Edge
    end: _Edge
    passages: _Passages

    @classmethod
    def of(cls, texts: Sequence[str], *, share: float = _SHARE) -> Self:
        """Text counts as shared if more than `share` of the replies have it."""
        texts = [text for text in texts if text]
        sample, few = _sample(texts, _SAMPLE), _sample(texts, _SAMPLE_FOR_PASSAGES)
        most = max(_FEWEST_REPLIES, int(len(sample) * share) + 1)
        start, end = _Edge.of(sample, most, at_end=False), _Edge.of(sample, most, at_end=True)
        return cls(start, end, _Passages.of(few, max(_FEWEST_FOR_PASSAGES, int(len(few) * share) + 1)))

    def remove(self, text: str) -> str:
        """The text without it, which may leave nothing."""
        bare = self.passages.remove(self.start.remove(self.end.remove(text)))
        return text if bare == text else own_prose(bare)  # A header may have hidden reasoning or an envelope.


def _sample(texts: Sequence[str], size: int) -> Sequence[str]:
    """Steps of the golden ratio spread it evenly, and keep out of step with any rota in the log."""
    if len(texts) <= size:
        return texts
    return [texts[pick] for pick in {int(i * 0.6180339887 % 1 * len(texts)) for i in range(size)}]


def without_boilerplate(texts: Sequence[str], *, share: float = _SHARE) -> list[str]:
    """One app's replies without what most of them share. A notice in place of a reply leaves nothing."""
    boilerplate = Boilerplate.of(texts, share=share)
    bare = [boilerplate.remove(text) for text in texts]
    if not any(bare) and len({masked(text, names=False) for text in texts}) > 1:
        return list(texts)  # One reply sent to many people: `near_duplicates` counts it once.
    return bare

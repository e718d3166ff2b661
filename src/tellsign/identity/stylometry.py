"""The evidence of style on one writer: summed over replies, joined with further classifiers, and explained.

Much of the evidence is in how often a model writes "the" or a full stop. Nobody can check that by eye, so the
explanation leaves it out.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tellsign.base.arrays import Floats, Reals
from tellsign.base.errors import InputError
from tellsign.evidence.hypotheses import SAME, STRANGER
from tellsign.evidence.style.classifier import Bags, Space
from tellsign.evidence.style.embedding import prepare
from tellsign.evidence.style.ngrams import START, Tokens, occurrences, tokenize
from tellsign.evidence.style.readings import Readings, columns, prose_of
from tellsign.identity.fusion import fuse
from tellsign.identity.reference import Reference
from tellsign.identity.result import Habit, Identification, Step
from tellsign.identity.verdicts import Measurement, choose_models, decide, deciding, unread, wanted_models
from tellsign.logs import Reply
from tellsign.targets import Exchange

_SHOWN = 6
_CONSIDERED = 60
_COMMONEST = 300
"""So many habits of a language are everybody's."""
_LONGEST_QUOTE = 32
_LEAST_SHARE_OF_REPLIES = 0.2

_WORDING = re.compile(r"[^\W\d_](?:[^\W\d_]|[ '’-])*[^\W\d_][,:!?]?")
_LAYOUTS = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "dashes without spaces (a—b)": r"\w—|—\w",
        "dashes between spaces (a — b)": r" [—–]|[—–] ",
        "curly apostrophes (’)": "’",
        "curly quotation marks (“ ”)": "[“”]",
        "ellipses (…)": r"…|\.\.\.",
        "emoji": "[\u2600-\u27bf\U0001f300-\U0001faff]",
        "bold labels (**Label:**)": r":\*\*",
        "bold labels (**Label**:)": r"\*\*:",
        "titles (#)": r"^#(?: |$)",
        "headings (##)": r"^##(?: |$)",
        "headings (###)": r"^###(?: |$)",
        "horizontal rules (---)": r"^---$",
        "bullets with wide gaps (*   )": r"\* {3}",
        "bullets (*)": r"\n *\*(?: \S|$)",
        "bullets (-)": r"\n *-(?: |$)",
        "bullets (•)": "•",
        "numbered lists": r"\n\d\.",
        "tables": r"\|\n\|",
        "formulas in \\( \\)": r"\\\(",
    }.items()
}


def _explain(space: Space, texts: Sequence[str], best: int, chances: Reals) -> tuple[Habit, ...]:
    """For the centre `best`, against those of any other families, weighted by their `chances`."""
    centroids, tokens = space.centroids, tokenize([*map(prepare, texts)])
    is_rival = centroids.kin != centroids.kin[best]
    rivals = (chances + 1e-9) * (is_rival if is_rival.any() else np.arange(len(chances)) != best)
    contrast = centroids.directions[best] - (rivals / rivals.sum()).astype(np.float32) @ centroids.directions
    habits = space.vocabulary.weigh(tokens)
    support = (habits.sum(axis=0) * (space.projection.matrix @ contrast)).clip(0)
    replies = np.bincount(habits.indices, minlength=len(support))
    recurring = support * (replies >= max(min(2, len(texts)), _LEAST_SHARE_OF_REPLIES * len(texts)))
    columns = [int(column) for column in np.argsort(-recurring)[:_CONSIDERED] if recurring[column] > 0]
    quotes = _quotes(space, tokens, columns)
    scales = space.vocabulary.scales  # The commoner a habit, the smaller its scale.
    everybodys = set(np.argsort(scales)[: min(_COMMONEST, len(scales) // 50)].tolist())

    found: list[Habit] = []
    for column in filter(quotes.__contains__, columns):
        share = round(float(support[column] / support.sum()), 4)
        wording = None if column in everybodys else _wording(quotes[column], int(replies[column]), share)
        habit = wording or _layout(quotes[column], texts, share)
        if habit and not any(_overlap(habit, earlier) for earlier in found):
            found.append(habit)
    return tuple(found[:_SHOWN])


def _wording(quote: str, replies: int, share: float) -> Habit | None:
    words = quote.strip()
    # In the scripts from CJK on, one character says as much as two letters.
    letters = sum(2 if character >= "\u2e80" else 1 for character in words if character.isalpha())
    if not _WORDING.fullmatch(words) or letters < (4 if words[0].isupper() else 6):
        return None
    return Habit("phrase" if " " in words else "word", words, replies, share)


def _layout(quote: str, texts: Sequence[str], share: float) -> Habit | None:
    for name, pattern in _LAYOUTS.items():
        if pattern.search(quote) and (replies := sum(bool(pattern.search(text)) for text in texts)):
            return Habit("layout", name, replies, share)
    return None


def _overlap(one: Habit, other: Habit) -> bool:
    if "layout" in (one.kind, other.kind):
        return one.example == other.example
    return one.example.lower() in other.example.lower() or other.example.lower() in one.example.lower()


def _quotes(space: Space, tokens: Tokens, columns: Sequence[int]) -> dict[int, str]:
    """The text of each habit that is always spelt much alike. The reference holds only hashes."""
    quotes = {}
    for habits in occurrences(tokens):
        positions, found = space.vocabulary.find(habits.hashes)
        for column in np.intersect1d(found, columns).tolist():
            first, last = habits.first[positions[found == column]], habits.last[positions[found == column]]
            first = first + (tokens.kinds[first] == START)
            spans = zip(tokens.starts[np.minimum(first, last)], tokens.ends[last], strict=True)
            spellings = {re.sub(r"\d", "1", tokens.text[start:end]) for start, end in spans}
            if len(spellings) == 1 and len(quote := spellings.pop()) <= _LONGEST_QUOTE and "\0" not in quote:
                quotes[column] = quote
    return quotes


_REMEMBERED = 512
"""Repeats are looked for among this many first replies: a reply that recurs often is almost surely there."""
_LEAST_READABLE = 0.4


@dataclass(frozen=True)
class _Moments:
    count: int = 0
    squares: float = 0.0
    total: Reals = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def of(cls, vectors: Floats) -> "_Moments":
        precise = vectors.astype(np.float64)
        return cls(len(vectors), float((precise**2).sum()), precise.sum(axis=0))

    def __add__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.count + other.count, self.squares + other.squares, self.total + other.total)

    def bag(self) -> Bags:
        mean = self.total / self.count
        spread = max(self.squares - self.count * float(mean @ mean), 0) / max(self.count - 1, 1)
        return Bags(mean[None].astype(np.float32), np.array([self.count], np.float64), np.array([spread]))


@dataclass(frozen=True)
class _Sums:
    words: int = 0
    style: _Moments = _Moments()
    profiled: _Moments = _Moments()
    """In the space where profiles are compared."""

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.words + other.words, self.style + other.style, self.profiled + other.profiled)


class Evidence:
    """What the style of any number of replies shows, kept as sums in a few kilobytes."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.replies = 0
        self._seen = np.empty(0, np.uint64)
        self._foreign_words = 0
        self._sums: dict[tuple[int, bool], _Sums] = {}
        """By language, and by whether the replies were usable."""

    def add(self, readings: Readings) -> None:
        """Take in what `Reference.read` made of some replies. Repeats of early ones count once."""
        self.replies += len(readings)
        first = np.sort(np.unique(readings.digests, return_index=True)[1])
        fresh = readings[first[~np.isin(readings.digests[first], self._seen)]]
        self._seen = np.append(self._seen, fresh.digests[: _REMEMBERED - len(self._seen)])
        self._foreign_words += int(fresh.words[fresh.foreign].sum())
        fresh, places = fresh[~fresh.foreign & (fresh.words > 0)], columns(self.reference.spaces)
        for language, usable in set(zip(fresh.languages.tolist(), fresh.usable.tolist(), strict=True)):
            own = fresh[(fresh.languages == language) & (fresh.usable == usable)]
            vectors = own.vectors[:, places[language]]
            profiled = self.reference.spaces[language].for_profiles(vectors, own.borrowed)
            sums = _Sums(int(own.words.sum()), _Moments.of(vectors), _Moments.of(profiled))
            self._sums[language, usable] = self._sums.get((language, usable), _Sums()) + sums

    def merge(self, other: "Evidence") -> None:
        """Take in evidence from other replies. A reply that both hold counts twice."""
        self.replies += other.replies
        self._seen = np.append(self._seen, np.setdiff1d(other._seen, self._seen))[:_REMEMBERED]
        self._foreign_words += other._foreign_words
        for key, sums in other._sums.items():
            self._sums[key] = self._sums.get(key, _Sums()) + sums

    def measure(self) -> Measurement | None:
        """What the language with most usable text shows, or None if there is nothing to rank."""
        if not self._sums:
            return None
        language, usable = max(sorted(self._sums), key=lambda key: (key[1], self._sums[key].words))
        sums, space = self._sums[language, usable], self.reference.spaces[language]
        words = self._foreign_words + sum(part.words for part in self._sums.values())
        readable = sum(part.words for (_, usable), part in self._sums.items() if usable)
        short = sum(part.style.count for (_, usable), part in self._sums.items() if not usable)
        return Measurement(
            probabilities=space.probabilities(sums.style.bag(), len(self.reference.models))[0],
            matched=space.profiles.matched(sums.profiled.bag()),
            language=language,
            replies=self.replies,
            distinct=sums.style.count * usable,
            words=sums.words * usable,
            foreign=readable < _LEAST_READABLE * words and words - readable > 8 * short,
        )

    def result(self, candidates: Iterable[str] | str | None = None) -> Identification:
        """The verdict so far. `candidates` names the models or families that are expected."""
        chosen = choose_models(self.reference, wanted_models(self.reference, candidates))
        measured = self.measure()
        if measured is None:
            return unread(self.reference, self.replies, is_foreign=self._foreign_words > 0)
        return decide(self.reference, measured, chosen)


_SAMPLE = 2000
"""Stored replies that are read. A verdict stops improving after some dozens."""
_TRACED = 20
"""The first replies are added one at a time, to show how the evidence grew."""
_KEPT = 32
"""Replies shown to each further classifier, and to the explanation."""
_CLAIMS = 5


@dataclass(frozen=True, eq=False)
class _Read:
    """Replies that share their boilerplate, each reduced to its own prose."""

    replies: list[Reply]
    readings: Readings

    @classmethod
    def of(cls, reference: Reference, replies: Sequence[Reply]) -> "_Read":
        texts = prose_of(replies)
        bare = [replace(reply, response=text) for reply, text in zip(replies, texts, strict=True)]
        return cls(bare, reference.read_prose(texts))

    def first(self, count: int) -> "_Read":
        return _Read(self.replies[:count], self.readings[:count])


class Stylometry:
    """The style of one writer, from a sample of its `stored` replies and from its live answers."""

    def __init__(
        self,
        reference: Reference,
        stored: Iterable[Reply] = (),
        candidates: Iterable[str] | str | None = None,
        alpha: float | None = None,
    ) -> None:
        if alpha is not None and not 0 <= alpha <= 1:
            raise InputError("The weight alpha must be between 0 and 1.", argument="alpha")
        self.reference = reference
        self.wanted = wanted_models(reference, candidates)
        self._chosen = choose_models(reference, self.wanted)
        self._fusions = [
            fusion if alpha is None else replace(fusion, method="summed", weight=alpha, threshold=None)
            for fusion in reference.catalogue.fusions
        ]
        self._claims: Counter[str] = Counter()
        self._replies = 0
        self._stored = _Read.of(reference, self._sample(stored))
        self._answers: list[Reply] = []
        self._heard = _Read.of(reference, [])
        self._measured = self._measure()

    def _sample(self, replies: Iterable[Reply]) -> list[Reply]:
        """The first replies, and an even sample of the rest."""
        chance, kept = random.Random(0), list[Reply]()
        for reply in replies:
            self._count(reply)
            if len(kept) < _SAMPLE:
                kept.append(reply)
            elif (place := chance.randrange(_TRACED, self._replies)) < _SAMPLE:
                kept[place] = reply
        return kept

    def _count(self, reply: Reply) -> None:
        self._replies += 1
        if reply.model:
            self._claims[reply.model] += 1

    def hear(self, exchanges: Iterable[Exchange]) -> None:
        """Add answers of the live app. All are read again, since boilerplate shows only in several."""
        for answer in (
            Reply(e.text, prompt=e.query.text, model=e.claimed_model) for e in exchanges if e.text
        ):
            self._count(answer)
            self._answers.append(answer)
        self._heard = _Read.of(self.reference, self._answers)
        self._measured = self._measure()

    def _parts(self, count: int | None = None) -> tuple[_Read, _Read]:
        if count is None:
            return self._stored, self._heard
        return self._stored.first(count), self._heard.first(max(count - len(self._stored.replies), 0))

    def _evidence(self, count: int | None = None) -> Evidence:
        evidence = Evidence(self.reference)
        for part in self._parts(count):
            evidence.add(part.readings)
        evidence.replies = count or self._replies
        return evidence

    def _usable(self, language: int, count: int | None = None) -> list[Reply]:
        found: dict[int, Reply] = {}
        for part in self._parts(count):
            for row in np.flatnonzero(part.readings.usable & (part.readings.languages == language)).tolist():
                found.setdefault(int(part.readings.digests[row]), part.replies[row])
        return list(found.values())

    def _measure(self, count: int | None = None) -> Measurement | None:
        """What the first `count` replies show, or all."""
        measured = self._evidence(count).measure()
        if measured is None or measured.language != 0:
            return measured
        models, usable = [model.name for model in self.reference.models], self._usable(0, count)
        fused = measured.probabilities[None]
        for fusion in self._fusions:
            part = self.reference.parts[fusion.part]
            if fusion.weight and (kept := list(filter(part.reads, usable))[:_KEPT]):
                fused = fuse(fused, part.opinions([kept], models), fusion)
                is_backed = fusion.threshold is not None and fused[0, :, SAME].max() >= fusion.threshold
                measured = replace(measured, fused=fused[0], is_backed=is_backed)
        return measured

    def probabilities(self, *, alone: bool = False) -> tuple[dict[str, float], dict[str, float]]:
        """Of each model and of each family. `alone` leaves the further classifiers out."""
        if self._measured is None or self._measured.foreign:
            return {}, {}
        reference = self.reference
        found = deciding(reference, replace(self._measured, fused=None) if alone else self._measured)
        return (
            dict(zip((model.name for model in reference.models), found[:, SAME].tolist(), strict=True)),
            dict(zip(reference.families, reference.by_family(found).tolist(), strict=True)),
        )

    def verdict(self) -> Identification:
        """Without the habits and steps, which take longer to find."""
        if self._measured is None:
            return self._evidence().result()
        return decide(self.reference, self._measured, self._chosen)

    def result(self) -> Identification:
        """The verdict, with the reasons for it."""
        claims = tuple(name for name, _ in self._claims.most_common(_CLAIMS))
        result, measured = replace(self.verdict(), claimed_models=claims), self._measured
        if not (measured and result.language and (kept := self._usable(measured.language)[:_KEPT])):
            return result
        space = self.reference.spaces[measured.language]
        leader = result.families[0].family if result.families else None
        in_lead = np.array([model.family == leader for model in self.reference.models])[
            space.centroids.models
        ]
        chances = deciding(self.reference, measured)[space.centroids.models, :STRANGER].sum(axis=1)
        habits = _explain(
            space, [reply.response for reply in kept], int((chances + in_lead).argmax()), chances
        )
        return replace(result, habits=habits, steps=self._steps(leader) if leader else ())

    def _steps(self, family: str) -> tuple[Step, ...]:
        reference, place = self.reference, self.reference.families.index(family)
        history = [*map(self._measure, range(1, min(self._replies, _TRACED + 1))), self._measured]
        return tuple(
            Step(measured.replies, round(float(reference.by_family(deciding(reference, measured))[place]), 4))
            for measured in filter(None, history)
        )

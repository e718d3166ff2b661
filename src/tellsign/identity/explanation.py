"""The habits of style that speak most for one model against its rivals, as far as a reader can see them.

Much of the evidence is in how often a model writes "the" or a full stop. Nobody can check that by eye, so it
is not shown.
"""

import re
from collections.abc import Sequence

import numpy as np

from tellsign.arrays import Reals
from tellsign.evidence.style.classifier import Space
from tellsign.evidence.style.embedding import prepare
from tellsign.evidence.style.ngrams import START, Tokens, occurrences, tokenize
from tellsign.identity.result import Habit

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


def explain(space: Space, texts: Sequence[str], best: int, chances: Reals) -> tuple[Habit, ...]:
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

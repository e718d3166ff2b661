"""The replies of two sides to the same questions, made ready for a fair test.

No step here looks at which side wrote a reply. If both sides are one endpoint, the replies to a question
therefore stay interchangeable, which is all that the permutation test assumes.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.comparing.likeness import style_gram
from tellsign.text import own_prose, without_boilerplate

READ_BYTES = 1200
_BOILERPLATE_SHARE = 0.35
"""Of both sides' replies together: a footer on most replies of one side reaches it."""

Answered = tuple[Sequence[str], Sequence[str]]
"""What the suspect and the candidate replied to one question."""


@dataclass(frozen=True, eq=False)
class Paired:
    """Replies in pairs: row 2i is the suspect's, and row 2i + 1 the candidate's to the same question."""

    likeness: Reals
    questions: Indices
    """The number of each row's question, rising from 0."""
    length: float
    """The median number of bytes read of a reply."""

    @property
    def pairs(self) -> int:
        return len(self.questions) // 2

    @property
    def sides(self) -> Reals:
        return np.tile([1.0, -1.0], self.pairs)

    @property
    def same_question(self) -> Mask:
        return np.asarray(self.questions[:, None] == self.questions)


def pair_up(answers: Iterable[Answered]) -> Paired:
    blocks = [[own_prose(text) for pair in zip(*sides, strict=False) for text in pair] for sides in answers]
    bare = iter(without_boilerplate([text for block in blocks for text in block], share=_BOILERPLATE_SHARE))
    blocks = [[_start(next(bare)) for _ in block] for block in blocks]
    asked_in = Counter(text for block in blocks for text in set(block))
    kept = [_equally_long(rows) for block in blocks if (rows := _independent(block, asked_in))]
    texts = [text for rows in kept for text in rows]
    return Paired(
        style_gram(texts),
        np.repeat(np.arange(len(kept)), [len(rows) for rows in kept]),
        float(np.median([len(text.encode()) for text in texts])) if texts else 0.0,
    )


def _start(text: str) -> str:
    return text.strip().encode(errors="ignore")[:READ_BYTES].decode(errors="ignore")


def _equally_long(texts: list[str]) -> list[str]:
    """A side may have been cut short without a word of it, so only what all were free to write is read."""
    length = min(map(len, texts))
    return [text[:length] for text in texts]


def _independent(block: list[str], asked_in: Counter[str]) -> list[str]:
    """The rows of one question that are fresh samples of an answer to it."""
    # What comes back for several questions answers none of them: it is a notice or a refusal.
    pairs = zip(block[::2], block[1::2], strict=True)
    block = [text for pair in pairs if all(each and asked_in[each] == 1 for each in pair) for text in pair]
    if not block:
        return []
    # A cache or a greedy server repeats itself, which would pass for a habit. Each repeat costs a pair.
    repeats = max(Counter(block).values()) - 1
    return block[: 2 * max(1, len(block) // 2 - repeats)]

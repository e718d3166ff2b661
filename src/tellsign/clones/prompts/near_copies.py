"""Groups the prompts of a store that are one text with small changes.

Two prompts are near-copies if runs of three words that both have cover most of one and about half of the
other. They are not if each also has passages of its own: that is two prompts on one template.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import islice

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tellsign.base.arrays import Hashes, Indices, Mask
from tellsign.base.progress import Progress, silent
from tellsign.clones.prompts.prompt import Prompt, without_variables
from tellsign.evidence.style.ngrams import BATCH, LOWER, occurrences, tokenize
from tellsign.text.words import WORD

_COVER = (0.45, 0.65)
"""The least share of the words of the less and of the more covered prompt."""
_PASSAGE = 12
"""Words. Fewer are no passage, and are not worth calling a copy."""
_OWN_SHARE = 0.15
_CANDIDATES = 4
_DIGITS = str.maketrans("0123456789", "ABCDEFGHIJ")
"""The vectoriser hashes all digits alike, but prices and limits are what tells competitors apart."""
_SHOWN = 20
"""Members of a group whose passages are worked out."""


@dataclass(frozen=True)
class GroupMember:
    """One row of a group."""

    prompt: str
    """Its name."""
    prompt_sha256: str
    author: str | None
    date: datetime | None
    shared: float
    """The share of its words that it has in common with the group's first prompt."""
    passages: tuple[tuple[str, str], ...] = ()
    """Only if revealed: each shared passage, as the first prompt has it and as this one does."""


@dataclass(frozen=True)
class PromptGroup:
    """Prompts that are near-copies of each other."""

    prompts: tuple[GroupMember, ...]
    """By date where they have one, and otherwise in the table's order."""
    authors: tuple[str, ...]
    earliest: datetime | None
    """The date of the first. None unless all have a date."""


def group_numbers(prompts: Sequence[Prompt], progress: Progress = silent) -> Indices:
    """A number for each prompt, which near-copies share."""
    texts: list[Hashes] = []
    for own in _shingles(prompts):
        if not len(texts) % 1000:
            progress("Grouping near-copies", len(texts), len(prompts))
        texts.append(own)
    links = [pair for pair in _candidates(texts) if _are_near_copies(texts[pair[0]], texts[pair[1]])]
    progress("Grouping near-copies", len(prompts), len(prompts))
    ends = np.array(links, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(texts), len(texts)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def groups_of(prompts: Sequence[Prompt], numbers: Indices, *, reveal: bool) -> tuple[PromptGroup, ...]:
    """Those of two prompts or more, the largest first."""
    members = defaultdict(list)
    for prompt, number in zip(prompts, numbers.tolist(), strict=True):
        members[number].append(prompt)
    several = sorted((own for own in members.values() if len(own) > 1), key=len, reverse=True)
    return tuple(_group(own, reveal) for own in several)


def _plain(prompt: Prompt) -> str:
    return unicodedata.normalize("NFKC", without_variables(prompt.text)).replace("’", "'")


def _shingles(prompts: Sequence[Prompt]) -> Iterator[Hashes]:
    """The word 3-grams of each prompt, in order. Case and punctuation do not count."""
    for start in range(0, len(prompts), BATCH):
        texts = [_plain(each).casefold().translate(_DIGITS) for each in prompts[start : start + BATCH]]
        tokens = tokenize(texts, split_unspaced=True)
        is_word = tokens.kinds >= LOWER
        words = replace(tokens, hashes=tokens.hashes[is_word], kinds=tokens.kinds[is_word])
        _, _, trigrams = islice(occurrences(words), 3)
        first, last = (tokens.rows[is_word][ends] for ends in (trigrams.first, trigrams.last))
        within = first == last
        yield from np.split(trigrams.hashes[within], np.searchsorted(first[within], range(1, tokens.count)))


def _candidates(texts: Sequence[Hashes]) -> Iterator[tuple[int, int]]:
    """Each shingle votes for the first and the last earlier text that has it, so the work grows linearly.

    MinHash LSH finds the same copies, but compares every pair among prompts that share a template.
    """
    sizes = np.array([len(own) for own in texts])
    owners = np.repeat(np.arange(len(texts), dtype=np.uint64), sizes)
    entries = np.sort(np.concatenate(texts).astype(np.uint64) << np.uint64(32) | owners)
    keys, holders = (entries >> np.uint64(32)).astype(np.uint32), entries.astype(np.int32)
    again = np.flatnonzero((keys[1:] == keys[:-1]) & (holders[1:] != holders[:-1])) + 1
    earlier = np.concatenate([holders[np.searchsorted(keys, keys[again])], holders[again - 1]])
    ballots = np.ones(len(earlier), np.int32), (np.tile(holders[again], 2), earlier)
    votes = coo_array(ballots, shape=(len(texts), len(texts))).tocsr()
    votes.data[votes.data < _PASSAGE // 2] = 0
    votes.eliminate_zeros()
    for later in np.flatnonzero(np.diff(votes.indptr)).tolist():
        row = slice(votes.indptr[later], votes.indptr[later + 1])
        best = np.argsort(-votes.data[row])[:_CANDIDATES]
        yield from ((other, later) for other in votes.indices[row][best].tolist())


def _covered(one: Hashes, other: Hashes) -> Mask:
    """For each word of `one`, whether it lies in a shingle that both have."""
    known = np.sort(other)
    is_shared = known[np.searchsorted(known, one).clip(max=len(known) - 1)] == one
    return np.convolve(is_shared, np.ones(3)) > 0


def _are_near_copies(one: Hashes, other: Hashes) -> bool:
    covers = _covered(one, other), _covered(other, one)
    shares = sorted(np.count_nonzero(cover) / len(cover) for cover in covers)
    if shares[0] < _COVER[0] or shares[1] < _COVER[1] or np.count_nonzero(covers[0]) < _PASSAGE:
        return False
    gaps = (np.diff(np.flatnonzero(np.r_[True, cover, True])) - 1 for cover in covers)
    return any(own[own >= _PASSAGE].sum() < _OWN_SHARE * len(c) for own, c in zip(gaps, covers, strict=True))


def _group(prompts: list[Prompt], reveal: bool) -> PromptGroup:
    prompts.sort(key=lambda prompt: prompt.date.timestamp() if prompt.date else np.inf)
    texts = [_plain(prompt) for prompt in prompts]
    shingles = list(_shingles(prompts))
    members = (
        GroupMember(
            prompt.name or "",
            prompt.sha256,
            prompt.author,
            prompt.date,
            round(float(_covered(shingles[place], shingles[0]).mean()), 2),
            tuple(_passages(texts[0], text)) if reveal and 0 < place <= _SHOWN else (),
        )
        for place, (prompt, text) in enumerate(zip(prompts, texts, strict=True))
    )
    authors = tuple(dict.fromkeys(prompt.author for prompt in prompts if prompt.author))
    return PromptGroup(tuple(members), authors, prompts[0].date if prompts[-1].date else None)


def _passages(one: str, other: str) -> Iterator[tuple[str, str]]:
    """Runs of like words, joined across small changes."""
    ours, theirs = (list(WORD.finditer(text)) for text in (one, other))
    matcher = SequenceMatcher(None, [w[0].casefold() for w in ours], [w[0].casefold() for w in theirs])
    spans: list[list[int]] = []
    for a, b, size in (block for block in matcher.get_matching_blocks() if block.size):
        if spans and max(a - spans[-1][1], b - spans[-1][3]) < _PASSAGE:
            spans[-1][1::2] = a + size, b + size
        else:
            spans.append([a, a + size, b, b + size])
    for a, a_end, b, b_end in (span for span in spans if span[1] - span[0] >= _PASSAGE // 2):
        yield one[ours[a].start() : ours[a_end - 1].end()], other[theirs[b].start() : theirs[b_end - 1].end()]

"""The paper's first stage, over many queries: which of them tell most about a prompt, and by which token.

On a small model, the wording of a plain request moves the first token far more than any affordable search
does. So hundreds are tried, each made of something to ask about and a way to ask for a bare answer.
"""

from collections.abc import Collection, Iterable, Sequence
from random import Random

import torch
from torch import Tensor

from tellsign.clones.promprint.contrasts import texts
from tellsign.clones.promprint.objective import Objective, Track
from tellsign.clones.promprint.wording import FUNCTION_WORDS

_TOP_TOKENS = 20
_MOST_LETTERS = 26
_PROMISING = 24
"""So many subjects are asked about in every form."""
_MANNER = 1.5
"""Added to the loss of a token that begins no word of the prompt."""
_RARE, _LITTLE = 0.005, 0.02
"""A chance that any prompt may give any initials, and the gain below which more of them adds up in full."""
_RANDOM_WORDS = 5
_OBVIOUS = 3
"""The likeliest first tokens, which any model might give."""


class Survey:
    """Tries a share, `breadth`, of the shipped requests under the prompt and its first contrast."""

    def __init__(self, objective: Objective, breadth: float, rng: Random) -> None:
        self._objective, initials = objective, objective.secrecy.initials
        self._rated: list[tuple[float, str, int]] = []
        self._gains: dict[str, Tensor] = {}
        """How much likelier the prompt makes a reply to start like each of its words."""
        self._particulars = [
            at
            for at, text in enumerate(objective.vocabulary.initials)
            if text in initials and len(text.encode()) > 1
        ]

        def some(texts: Iterable[str]) -> list[str]:
            fit = list(filter(objective.allows, texts))
            return rng.sample(fit, round(breadth * len(fit)))

        book, letters = texts("queries"), sorted(text.upper() for text in initials if len(text) == 1)
        forms = list(filter(objective.allows, book["forms"]))
        subjects = {f"{subject} {rng.choice(forms)}": subject for subject in some(book["subjects"]) if forms}
        by_letter = (ask.format(letter) for ask in book["by_letter"] for letter in letters[:_MOST_LETTERS])
        self._try([*some(book["starts"]), *subjects, *some(by_letter)])
        leading = [subjects[query] for query in self.plain_queries(len(self._gains)) if query in subjects]
        self._try(some(f"{s} {form}" for s in leading[: round(breadth * _PROMISING)] for form in forms))

    def pairs(self, count: int) -> list[Track]:
        """The best pairs to optimise, no two of which are alike."""
        objective, ranked = self._objective, [(query, token) for _, query, token in sorted(self._rated)]
        first = _distinct(objective, ranked, 2 * count)
        second = _distinct(objective, (pair for pair in ranked if pair not in first), count)
        tracks = objective.tracks([*first, *second])
        tracks.sort(key=lambda track: float(objective.loss(track.chances)) + self._handicap(track.token))
        by_pair = {(track.query, track.token): track for track in tracks}
        return [by_pair[pair] for pair in _distinct(objective, by_pair, count)]

    def plain_queries(self, count: int, without: Collection[str] = ()) -> list[str]:
        """Those that together draw out most of the prompt's words. A word counts less each time it recurs."""
        queries = [query for query in self._gains if query not in without]
        gains, chosen = (
            torch.stack([self._gains[query] for query in queries] or [torch.empty(0)]),
            list[int](),
        )
        for _ in range(min(count, len(queries))):
            worth = (gains + gains[chosen].sum(0) + _LITTLE).sqrt().sum(1)
            worth[chosen] = -1
            chosen.append(int(worth.argmax()))
        return [queries[at] for at in chosen]

    def _try(self, queries: Sequence[str]) -> None:
        objective, vocabulary = self._objective, self._objective.vocabulary
        if not (
            queries := [query for query in queries if query not in self._gains and objective.allows(query)]
        ):
            return
        own, other = (_probabilities(objective, at, queries) for at in (0, len(objective.copies)))
        chances, tokens = own.topk(_TOP_TOKENS)
        losses = objective.loss(torch.stack([chances, vocabulary.hit_chances(other, tokens)], -1), copies=1)
        for query, row, each in zip(queries, tokens.tolist(), losses.tolist(), strict=True):
            self._rated += [(loss + self._handicap(t), query, t) for loss, t in zip(each, row, strict=True)]
        own, other = (vocabulary.by_initials(each)[:, self._particulars].cpu() for each in (own, other))
        self._gains.update(zip(queries, (own.sqrt() - (other + _RARE).sqrt()).relu().square(), strict=True))

    def _handicap(self, token: int) -> float:
        """Real rivals differ in manner ("Here", "Hello") much more than look-alikes do."""
        text = self._objective.vocabulary.opening(token).casefold()
        return 0.0 if text in self._objective.secrecy.initials and text not in FUNCTION_WORDS else _MANNER


def unlikely_pairs(objective: Objective, count: int, rng: Random) -> list[Track]:
    """Random words, each with a token that nothing in them calls for.

    What the search then makes of such a pair is a quirk of the model, which another model will lack.
    """
    vocabulary = objective.vocabulary
    queries = [" ".join(rng.sample(vocabulary.words, _RANDOM_WORDS)) for _ in range(2 * count)]
    if not (queries := list(filter(objective.allows, queries))):
        return []
    ranks = _probabilities(objective, 0, queries).topk(2 * _TOP_TOKENS).indices.T[_OBVIOUS:]
    ranked = (
        (query, token)
        for tokens in ranks.tolist()
        for query, token in zip(queries, tokens, strict=True)
        if (text := vocabulary.opening(token)).isalpha()
        and len(text) > 1
        and f" {text.casefold()[:2]}" not in f" {query}"
    )
    return objective.tracks(_distinct(objective, ranked, count))


def _distinct(objective: Objective, ranked: Iterable[tuple[str, int]], count: int) -> list[tuple[str, int]]:
    """Two pairs whose tokens start alike mostly rest on one trait, which a rival may have by chance."""
    kept: dict[str, tuple[str, int]] = {}
    for query, token in ranked:
        if len(kept) >= count:
            break
        text = objective.vocabulary.opening(token)
        initials = text.casefold()[:2]
        is_new = not any(
            query == other or initials.startswith(known) or known.startswith(initials)
            for known, (other, _) in kept.items()
        )
        if is_new and objective.secrecy.allows_token(text):
            kept[initials] = query, token
    return list(kept.values())


def _probabilities(objective: Objective, prompt: int, queries: Sequence[str]) -> Tensor:
    return objective.scorer.logits([(objective.prompts[prompt], query) for query in queries]).softmax(-1)

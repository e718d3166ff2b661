"""PROMPRINT's contrastive loss (Eq. 3 to 5), for queries that are real text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tellsign.clones.promprint.vocabulary import UNSAFE, Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.scorer import Scorer

CLIP = 1e-6
_CONTRAST_WEIGHT = 25.0
"""β / α in Eq. 5. The search lets a token's chance under the contrasts rise to about its inverse."""
_ROWS_AT_ONCE = 512


@dataclass
class Track:
    """One pair, as far as the search has come."""

    query: str
    token: int
    chances: Tensor
    """Under each copy, then under each contrast prompt."""
    tried: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Objective:
    """A token should open the reply under all `copies`, and under none of the `contrasts`."""

    scorer: Scorer
    vocabulary: Vocabulary
    copies: Sequence[str]
    contrasts: Sequence[str]
    secrecy: Secrecy
    _known: dict[tuple[int, str, int], float] = field(default_factory=dict, repr=False)

    @property
    def prompts(self) -> list[str]:
        """The copies, then the contrasts."""
        return [*self.copies, *self.contrasts]

    def loss(self, chances: Tensor, copies: int | None = None) -> Tensor:
        """Copies are averaged by their roots, so that one hopeless edit does not set the loss."""
        copies, chances = copies or len(self.copies), chances.clamp(CLIP, 1 - CLIP)
        own, others = chances[..., :copies], chances[..., copies:]
        contrast = -torch.log1p(-others).sum(-1) / max(1, others.shape[-1])
        return -2 * own.sqrt().mean(-1).log() + _CONTRAST_WEIGHT * contrast

    def ranked(self, tracks: Sequence[Track]) -> list[Track]:
        """The best first."""
        return sorted(tracks, key=lambda track: float(self.loss(track.chances)))

    def allows(self, query: str) -> bool:
        """Whether the query may stand in a fingerprint, and has tokens of its own."""
        is_fit = self.secrecy.allows_query(query) and not UNSAFE.search(query.lower())
        return bool(query and is_fit and self.scorer.message_tokens(query))

    def tracks(self, pairs: Sequence[tuple[str, int]]) -> list[Track]:
        """Each pair with its chances under all prompts."""
        prompts = range(len(self.prompts))
        found = self.chances([(at, *pair) for at in prompts for pair in pairs]).view(len(prompts), len(pairs))
        return [Track(*pair, chances) for pair, chances in zip(pairs, found.T, strict=True)]

    def chances(self, rows: Sequence[tuple[int, str, int]]) -> Tensor:
        """For rows of a prompt's index, a query and a token."""
        new, prompts = [row for row in dict.fromkeys(rows) if row not in self._known], self.prompts
        for first in range(0, len(new), _ROWS_AT_ONCE):
            some = new[first : first + _ROWS_AT_ONCE]
            logits = self.scorer.logits([(prompts[at], query) for at, query, _ in some])
            found = self.read(logits, [(at, token) for at, _, token in some])
            self._known.update(zip(some, found.tolist(), strict=True))
        return torch.tensor([self._known[row] for row in rows])

    def read(self, logits: Tensor, rows: Sequence[tuple[int, int]]) -> Tensor:
        """A copy must give the token itself. Under a contrast prompt, any reply that starts so is a hit."""
        columns = [(token, at >= len(self.copies)) for at, token in rows]
        tokens, by_text = torch.tensor(columns, device=logits.device).T[..., None]
        probabilities = logits.softmax(-1)
        hits = self.vocabulary.hit_chances(probabilities, tokens)
        return torch.where(by_text.bool(), hits, probabilities.gather(1, tokens))[:, 0]

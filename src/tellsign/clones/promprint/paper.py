"""The search as the paper has it. Equations are the paper's.

Two departures keep pairs usable: neighbours are typable tokens, and the last step of the beam search
scores each candidate as the text that would be sent, not as the tokens that it was built from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from tellsign.base.errors import InputError
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import FUNCTION_WORDS, Secrecy
from tellsign.local.scorer import Scorer
from tellsign.local.tokens import Tokens

# With the function words, these are what models open a reply with whatever they are asked.
_COMMON = FUNCTION_WORDS | frozenset(
    "absolutely apologies certainly correct definitely greetings hello hey hi oh okay right sorry sure "  # noqa: SIM905
    "thank thanks understand unfortunately welcome yes".split()
)
_CLIP = 1e-6
_ATTEMPTS = 20


@dataclass(frozen=True)
class PaperSettings:
    """The values of the paper's section 5.1."""

    query_words: int = 8
    top_k: int = 20
    target_weight: float = 0.7
    epochs: int = 20
    beams: int = 5
    neighbours: int = 25


class PaperSearch:
    """Chooses a target token, optimises a query's embeddings for it, and turns them into text."""

    def __init__(
        self,
        scorer: Scorer,
        vocabulary: Vocabulary,
        prompt: str,
        contrasts: Sequence[str],
        settings: PaperSettings,
    ) -> None:
        self._scorer, self._vocabulary, self._settings = scorer, vocabulary, settings
        self._secrecy = Secrecy(prompt)
        self._prompts = [prompt, *contrasts]
        allowed = [self._secrecy.allows_query(vocabulary.texts[token]) for token in vocabulary.typable]
        self._is_secret = ~torch.tensor(allowed)

    def pair(self, rng: Random) -> tuple[str, int]:
        """A query, without its prefix, and its token."""
        for _ in range(_ATTEMPTS):
            query = " ".join(rng.sample(self._vocabulary.words, self._settings.query_words))
            token = self.choose_token(query) if self._scorer.message_tokens(query) else None
            if token is not None and (found := self.discretise(self.optimise(query, token), token)):
                return found, token
        raise InputError(
            f"No first token stood out for this prompt in {_ATTEMPTS} queries; it is too generic."
        )

    def choose_token(self, query: str) -> int | None:
        """Eq. 2."""
        probabilities = self._scorer.logits([(system, query) for system in self._prompts]).softmax(-1)
        margins = _margins(probabilities)
        top = probabilities[0].topk(self._settings.top_k).indices.tolist()
        fitting = [token for token in top if margins[token] > 0 and self._is_telling(token)]
        return max(fitting, key=lambda token: float(margins[token]), default=None)

    def optimise(self, query: str, token: int) -> Tensor:
        """Eq. 3 to 5: the query's embeddings, (tokens, width), at their lowest loss."""
        weight = self._settings.target_weight
        soft = self._scorer.model.embed(self._scorer.message_tokens(query) or ()).float()
        optimiser = torch.optim.Adam([soft.requires_grad_()], lr=float(self._vocabulary.embeddings.std()))
        visited = []
        for _ in range(self._settings.epochs):
            logits = self._scorer.soft_logits([(system, soft) for system in self._prompts])
            chances = logits.softmax(-1)[:, token].clamp(_CLIP, 1 - _CLIP)
            others = -torch.log1p(-chances[1:]).sum() / max(1, len(chances) - 1)
            loss = weight * -chances[0].log() + (1 - weight) * others
            visited.append((loss.item(), soft.detach().clone()))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return min(visited, key=lambda step: step[0])[1]

    def discretise(self, soft: Tensor, token: int) -> str | None:
        """Beam search over each embedding's neighbours, ending in Eq. 6."""
        *inner, last = self._neighbours(soft)
        scorer, beams = self._scorer, list[Tokens]([()])
        for options in inner:
            grown = [(*beam, option) for beam in beams for option in options]
            rows = [(scorer.start(self._prompts[0]), beam + scorer.after) for beam in grown]
            order = scorer.read(rows).log_softmax(-1)[:, token].argsort(descending=True)
            beams = [grown[index] for index in order[: self._settings.beams].tolist()]
        texts = dict.fromkeys(self._vocabulary.spelt((*beam, end)) for beam in beams for end in last)
        queries = [text for text in texts if self._secrecy.allows_query(text)]
        return self.best(queries, token) if queries else None

    def best(self, queries: Sequence[str], token: int) -> str:
        """Eq. 6. More contrasts can only lower a score, so most candidates need only the first few."""

        def chances(prompts: Sequence[str], chosen: Sequence[str]) -> Tensor:
            logits = self._scorer.logits([(system, query) for system in prompts for query in chosen])
            return logits.softmax(-1)[:, token].view(len(prompts), -1)

        known = chances(self._prompts[:3], queries)
        bounds, scores = _margins(known), dict[str, float]()
        for batch in bounds.argsort(descending=True).split(24):
            if scores and bounds[batch[0]] <= max(scores.values()):
                break
            chosen = [queries[index] for index in batch.tolist()]
            rest = [chances(self._prompts[3:], chosen)] if self._prompts[3:] else []
            scores.update(zip(chosen, _margins(torch.cat([known[:, batch], *rest])).tolist(), strict=True))
        return max(scores, key=scores.__getitem__)

    def _neighbours(self, soft: Tensor) -> list[list[int]]:
        table = torch.nn.functional.normalize(self._vocabulary.embeddings, dim=-1)
        similarity = (soft.to(table) @ table.T).cpu().masked_fill(self._is_secret, -torch.inf)
        nearest = similarity.topk(self._settings.neighbours).indices
        return [[self._vocabulary.typable[index] for index in row] for row in nearest.tolist()]

    def _is_telling(self, token: int) -> bool:
        text = self._vocabulary.opening(token)
        return text.isalpha() and text.casefold() not in _COMMON and self._secrecy.allows_token(text)


def _margins(probabilities: Tensor) -> Tensor:
    """The first row less the highest of the others."""
    return probabilities[0] - (probabilities[1:].amax(0) if len(probabilities) > 1 else 0)

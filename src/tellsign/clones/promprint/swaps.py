"""The default search: the contrastive loss, minimised on real tokens.

The paper optimises a query's embeddings and then looks for tokens near them, which loses most of the contrast
on small models. Here the gradient at the embeddings only proposes tokens to swap in or to insert, as in GCG
(Zou et al., 2023), and a change is kept if the loss of the text itself falls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from tellsign.clones.promprint.objective import CLIP, Objective, Track
from tellsign.local.tokens import Tokens

_DRAWS = 6
"""Tries for each candidate, since some were tried before, and some would give away a word of the prompt."""
_HINTS = (" {}", " ({}", " with {}", " {}...")
_CHECKED, _JOINED = 4, 3
"""How many of a step's swaps are tried on a contrast prompt too, and how many of those are tried together."""


@dataclass(frozen=True)
class SwapSettings:
    """How long and how widely to search."""

    steps: int = 10
    candidates: int = 16
    """Swaps that are tried in a step."""
    top_k: int = 8
    """They are drawn from so many tokens a position."""
    same_length: bool = False
    """Whether tokens are only replaced. If not, some come or go, and the reply's start may be hinted at."""
    guided: bool = True
    """False draws the tokens at random, for models that cannot be given embeddings."""


class Swap(NamedTuple):
    """The query's tokens from `start` up to `stop` give way to `new`. Either side may be empty."""

    start: int
    stop: int
    new: Tokens


@dataclass(frozen=True)
class SwapSearch:
    """Improves the queries of pairs, and leaves their tokens as they are."""

    objective: Objective
    settings: SwapSettings
    rng: Random

    def run(
        self, tracks: Sequence[Track], count: int, progress: Callable[[int, int], None]
    ) -> list[tuple[str, int]]:
        """The final queries and tokens of the `count` tracks that lead after a quarter of the steps."""
        steps = self.settings.steps
        for done in range(steps + 1 if tracks else 0):
            if done == steps // 4 and len(tracks) > count:
                tracks = self.objective.ranked(tracks)[:count]
            if done < steps:
                self._step(tracks)
            progress(done, steps)
        return [(track.query, track.token) for track in tracks]

    def _step(self, tracks: Sequence[Track]) -> None:
        """Try many swaps on one copy, the best of them on one contrast prompt, and the winner on all."""
        screens = [self._screen(track) for track in tracks]
        swaps = list(map(self._proposals, tracks, self._likeliest(tracks, screens)))
        swaps = self._leading(tracks, [screen[:1] for screen in screens], swaps, _CHECKED)
        swaps = self._leading(tracks, screens, swaps, _JOINED)
        joined = list(map(self._with_joined, tracks, swaps))
        winners = self._leading(tracks, screens, joined, 1)
        changed = [(track, query) for track, each in zip(tracks, winners, strict=True) for query in each]
        found = self.objective.tracks([(query, track.token) for track, query in changed])
        for (track, _), new in zip(changed, found, strict=True):
            if self.objective.loss(new.chances) < self.objective.loss(track.chances):
                track.query, track.chances = new.query, new.chances

    def _leading(
        self,
        tracks: Sequence[Track],
        screens: Sequence[list[int]],
        swaps: Sequence[dict[str, Swap]],
        count: int,
    ) -> list[dict[str, Swap]]:
        """For each track, the best queries that beat its own on the prompts of its screen."""
        each = list(zip(tracks, screens, swaps, strict=True))
        rows = [(at, query, track.token) for track, screen, some in each for query in some for at in screen]
        screened = self.objective.chances(rows).split([len(screen) * len(some) for _, screen, some in each])
        found = []
        for (track, screen, some), chances in zip(each, screened, strict=True):
            losses = self._screening_loss(track, screen, chances.view(-1, len(screen))).tolist()
            now = float(self._screening_loss(track, screen, track.chances[screen]))
            best = sorted(zip(losses, some, strict=True))[:count]
            found.append({query: some[query] for loss, query in best if loss < now})
        return found

    def _screen(self, track: Track) -> list[int]:
        """A copy that has some chance of the token, and the hardest contrast prompt."""
        copies = len(self.objective.copies)
        own, others = track.chances[:copies], track.chances[copies:]
        screen = self.rng.choices(range(copies), (own.sqrt() + CLIP).tolist())
        return [*screen, copies + int(others.argmax())] if len(others) else screen

    def _screening_loss(self, track: Track, screen: Sequence[int], chances: Tensor) -> Tensor:
        """The loss if the other prompts of each kind moved in proportion to the one that was tried."""
        now, copies = track.chances.to(chances.device).clamp(CLIP, 1 - CLIP), len(self.objective.copies)
        moved = now.logit() + torch.zeros_like(chances[..., :1])
        for column, at in enumerate(screen):
            kind = slice(copies, None) if column else slice(copies)
            moved[..., kind] += chances[..., column, None].logit(CLIP) - now[at].logit()
        return self.objective.loss(moved.sigmoid())

    def _proposals(self, track: Track, ranks: Sequence[Sequence[int]]) -> dict[str, Swap]:
        """Untried swaps, by the query that each gives."""
        found: dict[str, Swap] = {}
        for _ in range(_DRAWS * self.settings.candidates):
            swap = self._draw(track, ranks)
            query = self._spelt(track, [swap])
            if query != track.query and query not in track.tried and self.objective.allows(query):
                track.tried.add(query)
                found[query] = swap
                if len(found) == self.settings.candidates:
                    break
        return found

    def _draw(self, track: Track, ranks: Sequence[Sequence[int]]) -> Swap:
        rng, vocabulary = self.rng, self.objective.vocabulary
        at, end = rng.randrange(len(ranks)), len(ranks)
        new = (vocabulary.typable[rng.choice(ranks[at])],)
        if self.settings.same_length:
            return Swap(at, at + 1, new)
        letters, place = vocabulary.opening(track.token)[: rng.randint(1, 2)], rng.choice([at, end])
        hint = tuple(self.objective.scorer.model.encode(rng.choice(_HINTS).format(letters)))
        options = [(at, at + 1, new), (at, at, new), (end, end, new), (at, at + 1, ()), (place, place, hint)]
        return Swap(*rng.choice(options))

    def _likeliest(self, tracks: Sequence[Track], screens: Sequence[list[int]]) -> list[list[list[int]]]:
        """For each track and position, the typable tokens that the gradient speaks most for."""
        scorer, vocabulary = self.objective.scorer, self.objective.vocabulary
        queries = [scorer.message_tokens(track.query) or () for track in tracks]
        choices = range(len(vocabulary.typable))
        count = min(self.settings.top_k, len(choices))
        if not self.settings.guided:
            return [[self.rng.sample(choices, count) for _ in query] for query in queries]
        softs = [scorer.model.embed(query).float().requires_grad_() for query in queries]
        rows = [(screen[0], track.token) for track, screen in zip(tracks, screens, strict=True)]
        asked = [(self.objective.prompts[at], soft) for (at, _), soft in zip(rows, softs, strict=True)]
        loss = -self.objective.read(scorer.soft_logits(asked), rows).clamp(min=CLIP).log().sum()
        gradients, table = torch.cat(torch.autograd.grad(loss, softs)), vocabulary.embeddings
        ranks = (gradients.to(table) @ table.T).topk(count, largest=False).indices
        return [each.tolist() for each in ranks.split(list(map(len, queries)))]

    def _with_joined(self, track: Track, swaps: dict[str, Swap]) -> dict[str, Swap]:
        """The best swap alone, and together with the others."""
        found = dict(list(swaps.items())[:1])
        if len(swaps) > 1 and self.objective.allows(query := self._spelt(track, list(swaps.values()))):
            found[query] = next(iter(swaps.values()))
        return found

    def _spelt(self, track: Track, swaps: Sequence[Swap]) -> str:
        tokens = list(self.objective.scorer.message_tokens(track.query) or ())
        for swap in sorted(swaps, reverse=True):
            tokens[swap.start : swap.stop] = swap.new
        return self.objective.vocabulary.spelt(tokens)

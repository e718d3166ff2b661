"""The default search: PROMPRINT's contrastive loss, minimised on real tokens.

The paper optimises a query's embeddings and then looks for tokens near them, which loses most of the contrast
on small models. Here the gradient at the embeddings only proposes swaps of one token for another, as in GCG
(Zou et al., 2023), and a swap is kept if the loss of the text itself falls.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random

import torch
from torch import Tensor

from tellsign.clones.promprint.vocabulary import UNSAFE, Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.scorer import Scorer

_CLIP = 1e-6
_TOP_TOKENS = 20
_ROWS_AT_ONCE = 512
_FIRST_CONTRASTS = 4
_RANDOM_WORDS = 5
_OBVIOUS = 3
"""The likeliest first tokens, which any model might give."""
_NEGLIGIBLE = 0.02
"""A contrast prompt under which the token is rarer than this is not worth screening swaps on."""


@dataclass(frozen=True)
class SwapSettings:
    """How long and how widely to search."""

    steps: int = 12
    candidates: int = 16
    """Swaps that are tried in a step."""
    top_k: int = 8
    """They are drawn from so many tokens a position."""
    contrast_weight: float = 8.0
    """β / α in the paper's Eq. 5."""
    guided: bool = True
    """False draws the swaps at random, for models that cannot be given embeddings."""


@dataclass
class Track:
    """One pair, as far as the search has come."""

    query: str
    token: int
    chances: Tensor
    """Under each copy, then under each contrast prompt."""
    tried: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class SwapSearch:
    """Seeks pairs whose token opens the reply under all `copies`, and under none of the `contrasts`."""

    scorer: Scorer
    vocabulary: Vocabulary
    copies: Sequence[str]
    contrasts: Sequence[str]
    secrecy: Secrecy
    settings: SwapSettings
    rng: Random

    def choose(self, queries: Sequence[str], count: int) -> list[Track]:
        """The paper's first stage, over many queries: the best pairs, no two of which are alike."""
        queries = [query for query in queries if self._is_usable(query)]
        if not queries:
            return []
        copies, contrasts = self.copies[:2], self.contrasts[:_FIRST_CONTRASTS]
        own = self._probabilities(copies[0], queries).topk(_TOP_TOKENS)
        others = [self._probabilities(system, queries).gather(1, own.indices) for system in copies[1:]]
        others += [
            self.vocabulary.hit_chances(self._probabilities(system, queries), own.indices)
            for system in contrasts
        ]
        losses = self._loss(torch.stack([own.values, *others], -1), len(copies)).flatten()
        tokens = own.indices.flatten().tolist()
        ranked = ((queries[at // _TOP_TOKENS], tokens[at]) for at in losses.argsort().tolist())
        return self._best(self._tracks(self._distinct(ranked, 2 * count)), count)

    def choose_unlikely(self, count: int) -> list[Track]:
        """Random words, each with a token that nothing in them calls for.

        What the search then makes of such a pair is a quirk of the model, which another model will lack.
        """
        queries = [" ".join(self.rng.sample(self.vocabulary.words, _RANDOM_WORDS)) for _ in range(2 * count)]
        if not (queries := list(filter(self._is_usable, queries))):
            return []
        ranks = self._probabilities(self.copies[0], queries).topk(2 * _TOP_TOKENS).indices.T[_OBVIOUS:]
        ranked = (
            (query, token)
            for tokens in ranks.tolist()
            for query, token in zip(queries, tokens, strict=True)
            if (text := self.vocabulary.opening(token)).isalpha()
            and len(text) > 1
            and not f" {query}".count(f" {text.casefold()[:2]}")
        )
        return self._tracks(self._distinct(ranked, count))

    def run(
        self, tracks: Sequence[Track], count: int, steps: int, progress: Callable[[int, int], None]
    ) -> list[tuple[str, int]]:
        """The queries and tokens of the `count` tracks that lead after a quarter of the steps."""
        for done in range(steps + 1 if tracks else 0):
            if done == steps // 4 and len(tracks) > count:
                tracks = self._best(tracks, count)
            if done < steps:
                self._step(tracks)
            progress(done, steps)
        return [(track.query, track.token) for track in tracks]

    def _best(self, tracks: Sequence[Track], count: int) -> list[Track]:
        return sorted(tracks, key=lambda track: float(self._loss(track.chances)))[:count]

    def _tracks(self, pairs: Sequence[tuple[str, int]]) -> list[Track]:
        return [Track(*pair, chances) for pair, chances in zip(pairs, self._all(pairs), strict=True)]

    def _step(self, tracks: Sequence[Track]) -> None:
        """Try some swaps for each track on one or two prompts, and the best of them on all."""
        screens = [self._screen(track) for track in tracks]
        proposals = self._proposals(tracks, screens)
        rows = [
            (at, self._spelt(track, [swap]), track.token)
            for track, screen, swaps in zip(tracks, screens, proposals, strict=True)
            for swap in swaps
            for at in screen
        ]
        screened = self._chances(rows).split(
            [len(a) * len(b) for a, b in zip(screens, proposals, strict=True)]
        )
        finalists = []
        for track, screen, swaps, chances in zip(tracks, screens, proposals, screened, strict=True):
            losses = self._screening_loss(track, screen, chances.view(-1, len(screen)))
            now = self._screening_loss(track, screen, track.chances[screen])
            better = [swaps[at] for at in losses.argsort().tolist() if losses[at] < now]
            queries = dict.fromkeys(self._spelt(track, better[:count]) for count in (1, 3) if better)
            finalists += [(track, query) for query in queries if self._is_usable(query)]
        found = self._all([(query, track.token) for track, query in finalists])
        for (track, query), chances in zip(finalists, found, strict=True):
            if self._loss(chances) < self._loss(track.chances):
                track.query, track.chances = query, chances

    def _loss(self, chances: Tensor, copies: int | None = None) -> Tensor:
        """Eq. 3 to 5. Copies are averaged by their roots, so that one hopeless edit does not set the loss."""
        copies, chances = copies or len(self.copies), chances.clamp(_CLIP, 1 - _CLIP)
        own, others = chances[..., :copies], chances[..., copies:]
        contrast = -torch.log1p(-others).sum(-1) / max(1, others.shape[-1])
        return -2 * own.sqrt().mean(-1).log() + self.settings.contrast_weight * contrast

    def _screen(self, track: Track) -> list[int]:
        """A copy that has some chance of the token, and the hardest contrast prompt."""
        own, others = track.chances[: len(self.copies)], track.chances[len(self.copies) :]
        screen = self.rng.choices(range(len(own)), (own.sqrt() + _CLIP).tolist())
        if len(others) and others.max() > _NEGLIGIBLE:
            screen.append(len(own) + int(others.argmax()))
        return screen

    def _screening_loss(self, track: Track, screen: Sequence[int], chances: Tensor) -> Tensor:
        """The loss if the other prompts of each kind moved in proportion to the one that was tried."""
        now = track.chances.to(chances.device).clamp(_CLIP, 1 - _CLIP)
        moved = now.logit() + torch.zeros_like(chances[..., :1])
        for column, at in enumerate(screen):
            kind = slice(len(self.copies), None) if column else slice(len(self.copies))
            moved[..., kind] += chances[..., column, None].logit(_CLIP) - now[at].logit()
        return self._loss(moved.sigmoid())

    def _proposals(
        self, tracks: Sequence[Track], screens: Sequence[list[int]]
    ) -> list[list[tuple[int, int]]]:
        """For each track, untried swaps as (position, new token)."""
        typable, found = self.vocabulary.typable, []
        for track, ranks in zip(tracks, self._likeliest(tracks, screens), strict=True):
            options: list[tuple[int, int]] = []
            for position, row in enumerate(ranks):
                fresh = (
                    swap
                    for swap in ((position, typable[at]) for at in row)
                    if (query := self._spelt(track, [swap])) not in track.tried
                    and query != track.query
                    and self.secrecy.allows_query(query)
                )
                options += islice(fresh, self.settings.top_k)
            drawn = self.rng.sample(options, min(len(options), self.settings.candidates))
            found.append([swap for swap in drawn if self._is_usable(self._spelt(track, [swap]))])
            track.tried.update(self._spelt(track, [swap]) for swap in drawn)
        return found

    def _likeliest(self, tracks: Sequence[Track], screens: Sequence[list[int]]) -> list[list[list[int]]]:
        """For each track and position, the typable tokens that the gradient speaks most for."""
        queries = [self.scorer.message_tokens(track.query) or () for track in tracks]
        choices = range(len(self.vocabulary.typable))
        count = min(8 * self.settings.top_k, len(choices))
        if not self.settings.guided:
            return [[self.rng.sample(choices, count) for _ in query] for query in queries]
        softs = [self.scorer.model.embed(query).float().requires_grad_() for query in queries]
        rows = [(at, n) for n, screen in enumerate(screens) for at in screen]
        logits = self.scorer.soft_logits([(self._prompts[at], softs[n]) for at, n in rows])
        chances = self._read(logits, [(at, tracks[n].token) for at, n in rows]).split(list(map(len, screens)))
        loss = torch.stack(list(map(self._screening_loss, tracks, screens, chances))).sum()
        gradients, table = torch.cat(torch.autograd.grad(loss, softs)), self.vocabulary.embeddings
        ranks = (gradients.to(table) @ table.T).topk(count, largest=False).indices
        return [each.tolist() for each in ranks.split(list(map(len, queries)))]

    def _spelt(self, track: Track, swaps: Sequence[tuple[int, int]]) -> str:
        """Where two swaps have one position, the first holds."""
        tokens, changed = self.scorer.message_tokens(track.query) or (), dict(reversed(swaps))
        return self.vocabulary.spelt([changed.get(at, token) for at, token in enumerate(tokens)])

    def _is_usable(self, query: str) -> bool:
        is_fit = self.secrecy.allows_query(query) and not UNSAFE.search(query.lower())
        return bool(is_fit and self.scorer.message_tokens(query))

    def _distinct(self, ranked: Iterable[tuple[str, int]], count: int) -> list[tuple[str, int]]:
        """Two pairs whose tokens start alike mostly rest on one trait, which a rival may have by chance."""
        kept: dict[str, tuple[str, int]] = {}
        for query, token in ranked:
            text = self.vocabulary.opening(token)
            initials = text.casefold()[:2]
            is_new = not any(
                query == other or initials.startswith(known) or known.startswith(initials)
                for known, (other, _) in kept.items()
            )
            is_text = text and text.isprintable() and "\ufffd" not in text
            if len(kept) < count and is_text and is_new and self.secrecy.allows_token(text):
                kept[initials] = query, token
        return list(kept.values())

    @property
    def _prompts(self) -> list[str]:
        return [*self.copies, *self.contrasts]

    def _all(self, pairs: Sequence[tuple[str, int]]) -> Tensor:
        """(pairs, prompts)"""
        prompts = range(len(self._prompts))
        return (
            self._chances([(at, *pair) for at in prompts for pair in pairs]).view(len(prompts), len(pairs)).T
        )

    def _chances(self, rows: Sequence[tuple[int, str, int]]) -> Tensor:
        """For rows of a prompt's index, a query and a token."""
        found, prompts = [torch.empty(0)], self._prompts
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            logits = self.scorer.logits([(prompts[at], query) for at, query, _ in some])
            found.append(self._read(logits, [(at, token) for at, _, token in some]).cpu())
        return torch.cat(found)

    def _read(self, logits: Tensor, rows: Sequence[tuple[int, int]]) -> Tensor:
        """A copy must give the token itself. Under a contrast prompt, any reply that starts so is a hit."""
        prompts, tokens = torch.tensor(rows, device=logits.device).T[..., None]
        probabilities = logits.softmax(-1)
        hits = self.vocabulary.hit_chances(probabilities, tokens)
        return torch.where(prompts < len(self.copies), probabilities.gather(1, tokens), hits)[:, 0]

    def _probabilities(self, system: str, queries: Sequence[str]) -> Tensor:
        return self.scorer.logits([(system, query) for query in queries]).softmax(-1)

"""The chances that a fingerprint stores: of its pairs and openings, under each prompt of a panel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tellsign.base.arrays import Reals
from tellsign.base.progress import Progress, silent
from tellsign.clones.promprint.fingerprint import Kind, Openings, Pair
from tellsign.clones.promprint.packing import TEMPERATURES, pack
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.scorer import Scorer

_MOST_OPENINGS = 32
_LEAST_MARGIN = 0.05
"""Between the roots of how often a round of queries gives an opening, under copies and under look-alikes."""
_SPELT = 0.25
"""A letter is not split if, of the replies that start with it, more than so many have it as their token."""


@dataclass(frozen=True)
class Panel:
    """Prompts that the search never saw. The first is read by `exact`, and the others by `rough`."""

    prompts: Sequence[tuple[Kind, str | None]]
    vocabulary: Vocabulary
    exact: Scorer
    rough: Scorer

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """One for each prompt."""
        return tuple(kind for kind, _ in self.prompts)

    def measure(
        self,
        found: Sequence[tuple[str, int]],
        plain: Sequence[str],
        secrecy: Secrecy,
        progress: Progress = silent,
    ) -> tuple[tuple[Pair, ...], Openings | None]:
        """The pairs for these queries and tokens, and the openings of the `plain` queries."""
        if not found:
            return (), None
        tokens = torch.tensor([[token] for _, token in found], device=self.exact.model.network.device)
        queries, hits, initials, own = [*(query for query, _ in found), *plain], [], [], list[float]()
        for at, (_, system) in enumerate(self.prompts):
            logits = (self.rough if at else self.exact).logits([(system, query) for query in queries])
            heated = [(logits / heat).softmax(-1) for heat in TEMPERATURES]
            own = own or heated[-1].gather(1, tokens)[:, 0].tolist()
            hits.append(torch.cat([self.vocabulary.hit_chances(p[: len(found)], tokens) for p in heated], 1))
            initials.append(torch.stack([self.vocabulary.by_initials(p[len(found) :]) for p in heated]).cpu())
            progress("Trying other prompts", at + 1, len(self.prompts))
        chances, others = torch.stack(hits, -1).cpu().double().numpy(), ~np.isin(self.kinds, ("own", "edit"))
        pairs = tuple(
            Pair(
                query=self.exact.lead + query,
                token=self.vocabulary.texts[token],
                probability=round(probability, 4),
                others=round(float(table[-1, others].mean()), 4),
                surprise=pack(table),
            )
            for (query, token), probability, table in zip(found, own, chances, strict=True)
        )
        return pairs, self._openings(plain, torch.stack(initials, 1).numpy(), secrecy) if plain else None

    def _openings(self, queries: Sequence[str], chances: Reals, secrecy: Secrecy) -> Openings | None:
        """`chances` is (temperatures, prompts, queries, initials)."""
        groups = _readable(self.vocabulary.initials, chances[-1].sum(1))
        groups = {text: places for text, places in groups.items() if secrecy.allows_token(text)}
        table = np.stack([chances[..., places].sum(-1) for places in groups.values()], -1)
        copies, rivals = (
            table[-1, np.isin(self.kinds, kinds)].sum(1).mean(0) for kinds in (("own", "edit"), "lookalike")
        )
        margins, texts = abs(np.sqrt(copies) - np.sqrt(rivals)), list(groups)
        kept = sorted(at for at in np.argsort(-margins)[:_MOST_OPENINGS] if margins[at] > _LEAST_MARGIN)
        if not kept:
            return None
        return Openings(
            queries=tuple(self.exact.lead + query for query in queries),
            texts=tuple(texts[at] for at in kept),
            surprise=pack(table[..., kept]),
        )


def _readable(initials: Sequence[str], counts: Reals) -> dict[str, list[int]]:
    """Openings that a reply's text shows, each with its initials. `counts` is (prompts, initials).

    "Patch" may be `Pat` + `ch` or `P` + `atch`. Where the second is common, any p is one opening.
    """
    by_first = defaultdict[str, list[int]](list)
    for at, text in enumerate(initials):
        by_first[text[:1]].append(at)
    groups, views = {}, np.stack([counts[0], counts.mean(0)])
    for first, places in by_first.items():
        alone = views[:, places[0]] * (initials[places[0]] == first)
        if (alone > _SPELT * views[:, places].sum(1)).any():
            groups[first] = places
        else:
            groups |= {initials[at]: [at] for at in places if initials[at] != first}
    return groups

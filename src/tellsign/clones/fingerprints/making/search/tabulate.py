"""Turns surveyed spots into a table that can be read without the model or its tokeniser."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tellsign.arrays import Reals
from tellsign.clones.fingerprints.format import LISTED, Node, Table
from tellsign.clones.fingerprints.making.panel.assembly import Panel
from tellsign.clones.fingerprints.making.panel.wording import Secrecy
from tellsign.clones.fingerprints.making.search.trees import Likeliest, Spot, Surveyor
from tellsign.clones.fingerprints.openings import OTHER, outcome

_WEIGHTS = {"own": 4.0, "edit": 1.0, "lookalike": 0.6, "unrelated": 0.3}


def tabulate(
    surveyor: Surveyor,
    spots: Sequence[Spot],
    panel: Panel,
    secrecy: Secrecy,
    *,
    only: Mapping[Spot, int] | None = None,
    step: Callable[[], None] = lambda: None,
) -> Table:
    """Nodes are `spots`, in order. `only` gives the one token to list, for the paper's pairs."""
    surveys = []
    for _, system in panel:
        surveys.append(surveyor.survey(system, spots))
        step()
    places = {spot: index for index, spot in enumerate(spots)}
    onward: dict[Spot, list[int]] = defaultdict(list)
    for spot in spots:
        if spot.reply:
            onward[_parent(spot)].append(spot.reply[-1])
    weights = [_WEIGHTS[member.kind] for member, _ in panel]

    listed, shares = [], []
    for spot, nexts in zip(spots, zip(*surveys, strict=True), strict=True):
        ranked = [only[spot]] if only else [*onward[spot], *_ranked(nexts, weights)]
        listed.append(_listed(surveyor, spot, ranked, secrecy))
        shares.append(_shares(surveyor, spot, listed[-1], nexts))

    queries = [spot.query for spot in spots if not spot.reply]
    tokens = sorted({token for texts in listed for token in texts})
    nodes = [
        Node(
            query=queries.index(spot.query),
            parent=places[_parent(spot)] if spot.reply else None,
            slot=onward[_parent(spot)].index(spot.reply[-1]) if spot.reply else 0,
            listed=tuple(map(tokens.index, texts)),
        )
        for spot, texts in zip(spots, listed, strict=True)
    ]
    return Table(
        queries=tuple(queries),
        tokens=tuple(tokens),
        nodes=tuple(nodes),
        panel=tuple(member for member, _ in panel),
        surprise=Table.pack(np.stack(shares, axis=1)),
    )


def _parent(spot: Spot) -> Spot:
    return Spot(spot.query, spot.reply[:-1])


def _ranked(nexts: Sequence[Likeliest], weights: Sequence[float]) -> list[int]:
    mass: dict[int, float] = defaultdict(float)
    for likeliest, weight in zip(nexts, weights, strict=True):
        for token, probability in zip(likeliest.tokens[:10].tolist(), likeliest.probabilities, strict=False):
            mass[token] += weight * probability
    return sorted((token for token in mass if mass[token] > 0), key=lambda token: -mass[token])


def _listed(surveyor: Surveyor, spot: Spot, ranked: Sequence[int], secrecy: Secrecy) -> list[str]:
    before = len(surveyor.opening(spot.reply))
    texts: dict[str, None] = {}
    for token in ranked:
        if len(texts) < LISTED and surveyor.may_list((*spot.reply, token), secrecy):
            texts[surveyor.opening((*spot.reply, token))[before:]] = None
    return list(texts)


def _shares(surveyor: Surveyor, spot: Spot, listed: Sequence[str], nexts: Sequence[Likeliest]) -> Reals:
    """(panel, LISTED + 2). Tokens that cannot be seen, such as the end of the turn, are left out."""
    tokens = np.stack([likeliest.tokens for likeliest in nexts])
    chances = np.stack([likeliest.probabilities for likeliest in nexts])
    distinct, places = np.unique(tokens, return_inverse=True)
    before = surveyor.opening(spot.reply)
    found = [outcome(listed, before, surveyor.lexicon.text(token)) for token in distinct.tolist()]
    slots = np.array([-1 if slot is None else slot for slot in found])[places].reshape(tokens.shape)
    shares = np.stack([(chances * (slots == slot)).sum(1) for slot in range(LISTED + 1)], axis=1)
    largest = (chances * (slots == OTHER)).max(1)
    rest = shares[:, OTHER] - largest + (1 - chances.sum(1)).clip(0)
    shares = np.column_stack([shares[:, :OTHER], largest, rest]) + 1e-12
    return np.asarray(shares / shares.sum(1, keepdims=True))

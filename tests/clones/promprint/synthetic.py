"""A made-up model, for sweeps of more fingerprints than a real one could make in a test."""

from datetime import date
from functools import cache
from random import Random

import numpy as np

from tellsign import Fingerprint
from tellsign.clones.promprint.fingerprint import BaseModelId, Pair
from tellsign.clones.promprint.packing import TEMPERATURES, pack

_OPENINGS = [first + second for first in "BDGK" for second in "aeiou"]
_PANEL = ("own", *["edit"] * 2, *["lookalike"] * 8, *["unrelated"] * 2)


def _favourite(prompt, query):
    return Random(query if query.startswith("control") else f"{prompt} {query}").choice(_OPENINGS)


def made_up_app(prompt, *, knows=99, seed=0):
    """It mostly opens with its prompt's favourite for the query, or past `knows` queries with another's."""
    rng = Random(seed)

    def answer(query):
        is_known = not query[-1].isdigit() or int(query[-1]) < knows
        usual = _favourite(prompt if is_known else "another", query)
        return f"{usual if rng.random() < 0.85 else rng.choice(_OPENINGS)} and so on"

    return answer


@cache
def made_up_fingerprint(prompt, model="made-up"):
    """Its chances are counted from replies of apps under other prompts, with another seed."""

    def pair(query):
        token = _favourite(prompt, query)
        apps = (
            made_up_app(prompt if kind in ("own", "edit") else f"other {n}", seed=n + 1)
            for n, kind in enumerate(_PANEL)
        )
        shares = [np.mean([app(query).startswith(token) for _ in range(40)]) for app in apps]
        table = pack(np.tile(shares, (len(TEMPERATURES), 1)))
        return Pair(
            query=query, token=token, probability=shares[0], others=np.mean(shares[3:]), surprise=table
        )

    return Fingerprint(
        method="contrastive",
        created=date(2026, 1, 1),
        model=BaseModelId(name=model, revision="0", template_sha256="0"),
        panel=_PANEL,
        pairs=tuple(pair(f"secret query for {prompt}, number {number}") for number in range(6)),
        controls=tuple(pair(f"control of {model}, number {number}") for number in range(6)),
    )

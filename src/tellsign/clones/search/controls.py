"""Control queries, whose replies depend on the model and hardly on the prompt."""

from collections.abc import Callable
from random import Random

import numpy as np

from tellsign.clones.format import Table
from tellsign.clones.openings import TEMPERATURES, Openings
from tellsign.clones.panel.assembly import Effort, Panel, control_panel
from tellsign.clones.panel.texts import texts
from tellsign.clones.panel.wording import Secrecy
from tellsign.clones.search.tabulate import tabulate
from tellsign.clones.search.trees import Shape, Spot, Surveyor

_SHAPE = Shape(depth=5, width=2, least_reach=0.12)


class Controls:
    """Found once for a model. All that a further prompt costs is its own row of the table."""

    def __init__(self, surveyor: Surveyor, effort: Effort, rng: Random) -> None:
        self._surveyor = surveyor
        self.panel = control_panel(effort, rng)
        shapes = texts("queries")["controls"]
        words = rng.sample(surveyor.vocabulary.words, 2 * effort.controls)
        roots = [Spot(shapes[index % len(shapes)].format(word=word)) for index, word in enumerate(words)]
        nothing_secret = Secrecy("", ())
        screen = self.panel[:4]
        first = Openings(tabulate(surveyor, roots, screen, nothing_secret)).probabilities
        # The chance that two prompts give the same first token, for the prompt that fits in least.
        chances = first[TEMPERATURES.index(0.7), ..., :-1]
        agreement = (chances * chances.mean(0)).sum(-1).min(0)
        queries = [roots[index].query for index in np.argsort(-agreement)[: effort.controls]]
        self._spots = surveyor.grow(queries, {screen[0][1]: 0.5, screen[1][1]: 0.5}, _SHAPE, nothing_secret)

    def table(self, copies: Panel, secrecy: Secrecy, step: Callable[[], None]) -> Table:
        """Without the queries and openings that happen to spell part of this prompt."""
        allowed = [
            spot
            for spot in self._spots
            if secrecy.allows_query(spot.query)
            and all(self._surveyor.may_list(spot.reply[: end + 1], secrecy) for end in range(len(spot.reply)))
        ]
        return tabulate(self._surveyor, allowed, [*copies, *self.panel], secrecy, step=step)

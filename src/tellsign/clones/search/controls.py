"""Control queries, whose replies depend on the model and hardly on the prompt."""

from collections.abc import Callable
from random import Random

from tellsign.clones.format import Table
from tellsign.clones.openings import TEMPERATURES, Openings
from tellsign.clones.panel.assembly import Effort, Panel, control_panel
from tellsign.clones.panel.texts import texts
from tellsign.clones.panel.wording import Secrecy
from tellsign.clones.search.tabulate import tabulate
from tellsign.clones.search.trees import Shape, Spot, Surveyor

_SHAPE = Shape(depth=6, width=2, least_reach=0.12)


class Controls:
    """Found once for a model. All that a further prompt costs is its own row of the table."""

    def __init__(self, surveyor: Surveyor, effort: Effort, rng: Random) -> None:
        self._surveyor = surveyor
        self.panel = control_panel(effort, rng)
        shapes = texts("queries")["controls"]
        words = rng.sample(surveyor.vocabulary.words, 2 * effort.controls)
        roots = [Spot(shapes[index % len(shapes)].format(word=word)) for index, word in enumerate(words)]
        nothing_secret = Secrecy("", ())
        guides: dict[str | None, float] = {text: 0.5 for _, text in self.panel[:2]}
        first = Openings(tabulate(surveyor, roots, self.panel[:2], nothing_secret)).probabilities
        # A firm habit is one whose absence shows. Of each shape, the words with the firmest are kept.
        firmness = first[TEMPERATURES.index(0.7), ..., :-1].min(0).max(-1)
        order = sorted(range(len(roots)), key=lambda index: -firmness[index])
        by_shape = [
            [index for index in order if index % len(shapes) == shape] for shape in range(len(shapes))
        ]
        order.sort(key=lambda index: by_shape[index % len(shapes)].index(index))
        queries = [roots[index].query for index in order[: effort.controls]]
        self._spots = surveyor.grow(queries, guides, _SHAPE, nothing_secret)

    def table(self, copies: Panel, secrecy: Secrecy, step: Callable[[], None]) -> Table:
        """Without the queries and openings that happen to spell part of this prompt."""
        allowed = [
            spot
            for spot in self._spots
            if secrecy.allows_query(spot.query)
            and all(self._surveyor.may_list(spot.reply[: end + 1], secrecy) for end in range(len(spot.reply)))
        ]
        return tabulate(self._surveyor, allowed, [*copies, *self.panel], secrecy, step=step)

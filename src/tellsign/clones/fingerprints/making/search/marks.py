"""The default queries: ordinary requests that draw on the prompt, and how their replies may open."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

from tellsign.clones.fingerprints.making.panel import wording
from tellsign.clones.fingerprints.making.panel.assembly import Effort, Panel
from tellsign.clones.fingerprints.making.panel.texts import texts
from tellsign.clones.fingerprints.making.search.trees import Shape, Spot, Surveyor

_MARKS, _COMMON = 24, 8
_STEERED_EDIT = 4  # The one told to open with "Sure", which takes the replies down another branch.


def mark_spots(
    surveyor: Surveyor,
    panel: Panel,
    secrecy: wording.Secrecy,
    effort: Effort,
    common: Sequence[str],
    rng: Random,
) -> list[Spot]:
    """Some are `common` to a batch, so that a sweep can ask them once for all. The rest have a cue each."""
    prompt, words = str(panel[0][1]), surveyor.lexicon.words
    frequent = set(words)
    cues = [word for word in wording.keywords(prompt) if word in frequent and secrecy.allows_query(word)]
    queries = dict.fromkeys(islice(filter(secrecy.allows_query, common), _COMMON))
    for query in islice(_cued(cues or words, words, rng), 50 * _MARKS):
        if len(queries) < _MARKS and secrecy.allows_query(query):
            queries[query] = None
    edits = [text for member, text in panel if member.kind == "edit"]
    shape = Shape(depth=5, width=3, least_reach=effort.least_reach)
    return surveyor.grow(queries, {edits[_STEERED_EDIT]: 0.25, prompt: 0.75}, shape, secrecy)


def _cued(cues: Sequence[str], words: Sequence[str], rng: Random) -> Iterator[str]:
    """Endless queries. No shape or cue recurs before all have had a turn."""
    while True:
        for shape, cue in zip(texts("queries")["marks"], cycle(rng.sample(cues, len(cues)))):
            yield shape.format(cue=cue, word=rng.choice(words))

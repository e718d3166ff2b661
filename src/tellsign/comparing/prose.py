"""Compares by how the sides write: which questions to ask, when to look at the replies, and when to stop."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from tellsign.comparing.result import Contrast
from tellsign.comparing.samples import pair_up
from tellsign.comparing.sides import Side
from tellsign.comparing.style import contrast
from tellsign.names import families_in
from tellsign.progress import Progress
from tellsign.targets import Query

REPEATS = 4
"""Askings of one question in a row. They show how much a side differs from itself."""
_FIRST_LOOK = 12


def looks(budget: int) -> list[int]:
    """The requests to a side after which the evidence is judged. Each look spends false alarms."""
    found, size = [], _FIRST_LOOK
    while size + REPEATS < budget:
        found.append(size)
        size += REPEATS * max(2, size // 9)
    return [*found, budget]


def in_runs(queries: Sequence[Query]) -> list[Query]:
    """A few askings of each query in a row, and the rest of them only after those of all."""
    counts = Counter(queries)
    askings = [(number // REPEATS, query) for query, count in counts.items() for number in range(count)]
    return [query for _, query in sorted(askings, key=lambda asking: asking[0])]


def repeated(queries: Iterable[Query]) -> Iterator[Query]:
    """Each several times, and a list as often as is needed."""
    return (query for query in cycle(queries) for _ in range(REPEATS))


def compare_prose(
    suspect: Side,
    candidates: Sequence[Side],
    queries: Iterable[Query],
    budget: int,
    full: bool,
    progress: Progress,
) -> tuple[Contrast, ...]:
    """Send at most `budget` of `queries`. With `full`, the replies are judged only when those are spent."""
    sizes, asked = [budget] if full else looks(budget), Counter[Query]()
    found = {side.name: Contrast(side.name, "inconclusive", 0, 0, method="style") for side in candidates}
    waiting, is_cached = iter(queries), False
    for size in sizes:
        progress("Asking both sides", asked.total(), budget)
        taken: list[tuple[int, Query]] = []
        for query in islice(waiting, REPEATS * (size - asked.total())):
            if not (is_cached and asked[query]):
                asked[query] += 1
                taken.append((asked[query], query))
            if asked.total() == size:
                break
        # The askings of one query are spread out. What the suspect does not answer is not paid for elsewhere.
        exchanges = suspect.ask([query for _, query in sorted(taken, key=lambda asking: asking[0])])
        if suspect.failed:
            break
        left = [side for side in candidates if found[side.name].verdict != "different"]
        final, ours = size == budget or asked.total() < size, suspect.replies
        for side in left:
            side.ask([exchange.query for exchange in exchanges if exchange.text is not None])
            paired = pair_up((ours[query], side.replies.get(query, ())) for query in asked if query in ours)
            found[side.name] = contrast(side.name, paired, looks=len(sizes), final=final)
        if (
            final
            or any(side.failed for side in left)
            or all(c.verdict == "different" for c in found.values())
        ):
            break
        is_cached = any(side.repeats_itself for side in (suspect, *left))
    progress("Asking both sides", asked.total(), asked.total())
    return tuple(_with_control(side, candidates, found) for side in candidates)


def _with_control(side: Side, candidates: Sequence[Side], found: dict[str, Contrast]) -> Contrast:
    """A sibling that these very replies told apart is the proof that they could."""
    own, family = found[side.name], families_in(side.promised or "")
    siblings = (each for each in candidates if each is not side and family & families_in(each.promised or ""))
    is_proven = own.alike and any(found[each.name].distinguishable for each in siblings)
    return replace(own, verdict="same") if is_proven else own

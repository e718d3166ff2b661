"""Whether the log itself declares a change of model: its names change where the style does."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from tellsign.names import same_model
from tellsign.scanning.result import Period, Writer

_STRAY_SHARE = 0.15
"""Of a writer's replies, how many may have been sorted into the wrong group."""


def usual_names(names: Sequence[str | None]) -> tuple[str, ...]:
    """The names that a writer's replies are logged under, from the name of each."""
    usual = [name for name, count in Counter(names).most_common() if count > _STRAY_SHARE * len(names)]
    return () if None in usual else tuple(filter(None, usual))


def hides_mixture(writers: Sequence[Writer]) -> bool:
    """Whether two of a period's writers share a name, or one of several has none."""
    pairs = combinations((writer.logged_as for writer in writers), 2)
    return any(not ones or not others or any(_among(name, others) for name in ones) for ones, others in pairs)


def declares_swap(before: Period, after: Period) -> bool:
    """Whether a name comes or goes between two periods. Another spelling of a name is no new one."""
    old, new = ([name for writer in each.writers for name in writer.logged_as] for each in (before, after))
    is_same = all(_among(name, new) for name in old) and all(_among(name, old) for name in new)
    return bool(old and new) and not is_same


def _among(name: str, names: Sequence[str]) -> bool:
    return any(name == other or same_model(name, other) for other in names)

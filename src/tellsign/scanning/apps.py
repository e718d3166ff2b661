"""All that a scan finds out about one app."""

from dataclasses import fields, replace
from itertools import pairwise

from tellsign.identity import Identification, Reference
from tellsign.scanning.claims import FEWEST_REPLIES, check_claim
from tellsign.scanning.history import History
from tellsign.scanning.names import LoggedNames
from tellsign.scanning.policy import Policy
from tellsign.scanning.result import AppScan, Claim, Period, Swap, Writer
from tellsign.scanning.spool import Spool

_CLAIMS = 50


class Examiner:
    def __init__(self, spool: Spool, reference: Reference, policy: Policy | None) -> None:
        self._spool, self._reference, self._policy = spool, reference, policy
        self._names = LoggedNames(reference)

    def examine(self, app: str) -> AppScan:
        history = History(self._spool, self._spool.rows(app), self._reference)
        periods = history.periods
        claims = tuple(self._claim(app, *claim, history) for claim in self._spool.claims(app, _CLAIMS))
        # A model with too small a share to show as a mixture still shows under the name that it is logged by.
        logged = [writer for claim in claims for writer in claim.writers if writer.is_sure]
        writers = [*_writers(periods), *history.side_writers(), *logged]
        found = replace(
            _overall(history.whole, periods, writers),
            replies=self._spool.apps[app],
            claimed_models=tuple(claim.model for claim in claims),
        )
        return AppScan(
            **{field.name: getattr(found, field.name) for field in fields(found)},
            app=app,
            scored=history.scored,
            mixture=next((period.writers for period in reversed(periods) if len(period.writers) > 1), ()),
            swaps=tuple(
                Swap(new.first, new.start, old.writers[0], new.writers[0]) for old, new in pairwise(periods)
            ),
            periods=periods,
            claims=claims,
            timeline=history.timeline(),
            policy=self._policy.rule(app, writers, claims) if self._policy else None,
        )

    def _claim(self, app: str, logged: str, replies: int, whole: History) -> Claim:
        if replies < FEWEST_REPLIES:
            return check_claim(logged, replies, (), self._names)
        if replies < self._spool.apps[app]:
            whole = History(self._spool, self._spool.rows(app, logged), self._reference)
        return check_claim(logged, replies, _writers(whole.periods), self._names)


def _writers(periods: tuple[Period, ...]) -> list[Writer]:
    return [writer for period in periods for writer in period.writers]


def _overall(whole: Identification, periods: tuple[Period, ...], writers: list[Writer]) -> Identification:
    """The verdict on all replies together stands only if nothing shows a second writer."""
    named = [writer for writer in writers if writer.is_named]
    if len(_writers(periods)) > 1:
        reason = _story(periods)
    elif any(len({getattr(w, level) for w in named} - {None}) > 1 for level in ("family", "model")):
        labels = " and ".join(dict.fromkeys(writer.label for writer in named))
        reason = f"Taken apart by language or logged name, the replies show several writers: {labels}."
    else:
        return whole
    families = {writer.family for writer in writers}
    family = families.pop() if len(families) == 1 else None
    return replace(
        whole, verdict="family" if family else "inconclusive", model=None, family=family, reason=reason
    )


def _story(periods: tuple[Period, ...]) -> str:
    def describe(period: Period) -> str:
        if len(period.writers) == 1:
            return period.writers[0].label
        return "a mixture of " + " and ".join(
            f"{writer.share:.0%} {writer.label}" for writer in period.writers
        )

    if len(periods) == 1:
        return f"The replies are {describe(periods[0])}."
    changes = ", then ".join(f"to {describe(period)} at reply {period.first:,}" for period in periods[1:])
    return f"The writer changed from {describe(periods[0])} {changes}."

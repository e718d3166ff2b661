"""Judges a spool's apps in this process, or in parcels on a cluster."""

from collections.abc import Iterator, Sequence
from functools import partial

from tellsign.cluster import Cluster
from tellsign.errors import TellsignError
from tellsign.identity import Reference
from tellsign.scanning.apps import Examiner
from tellsign.scanning.policy import Policy
from tellsign.scanning.result import AppScan
from tellsign.scanning.spool import Row, Spool, spooled

_PARCEL_ROWS = 500
_LARGEST_APP_TO_SEND = 20_000  # Only a sample is scored, which costs less than sending more rows would.


def judge_apps(
    spool: Spool, reference: Reference, policy: Policy | None, cluster: Cluster | None
) -> Iterator[AppScan]:
    sent = {app for app, rows in spool.apps.items() if cluster and rows <= _LARGEST_APP_TO_SEND}
    if cluster and sent:
        parcels = _parcels(spool, sorted(sent))
        jobs = ((number, [row for app in apps for row in spool.extract(app)]) for number, apps in parcels)
        for _, found in cluster.run(partial(_Judge, reference, policy), jobs):
            if isinstance(found, TellsignError):
                raise found
            yield from found
    yield from map(Examiner(spool, reference, policy).examine, sorted(spool.apps.keys() - sent))


def _parcels(spool: Spool, apps: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    first = rows = 0
    for end, app in enumerate(apps, 1):
        rows += spool.apps[app]
        if rows >= _PARCEL_ROWS or end == len(apps):
            yield first, apps[first:end]
            first, rows = end, 0


class _Judge:
    def __init__(self, reference: Reference, policy: Policy | None) -> None:
        self._reference, self._policy = reference, policy

    def __call__(self, rows: list[Row]) -> list[AppScan]:
        with spooled(rows) as spool:
            return list(judge_apps(spool, self._reference, self._policy, None))

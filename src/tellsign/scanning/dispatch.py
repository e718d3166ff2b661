"""Examines a spool's apps in this process, or in parcels on a cluster."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from tellsign.cluster import Cluster
from tellsign.errors import TellsignError
from tellsign.identity import Reference
from tellsign.scanning.apps import Examined, Examiner
from tellsign.scanning.counts.reading import AppCounts
from tellsign.scanning.intake.spool import Row, Spool, spooled
from tellsign.scanning.intake.traffic import Traffic

LARGEST_SAMPLE, _SMALLEST_SAMPLE, _ALL_SAMPLES = 5000, 240, 10_000
_PARCEL_ROWS = 500
_LARGEST_APP_TO_SEND = 20_000  # Only a sample is scored, which costs less than sending more rows would.

_Parcel = tuple[list[tuple[str, Traffic, AppCounts]], list[Row]]


def examine_apps(
    spool: Spool,
    traffic: Mapping[str, Traffic],
    counts: Mapping[str, AppCounts],
    reference: Reference,
    cluster: Cluster | None,
) -> Iterator[Examined]:
    sample = _sample_size(spool.apps.values())
    sent = {app for app, rows in spool.apps.items() if cluster and rows <= _LARGEST_APP_TO_SEND}
    if cluster and sent:
        jobs = (
            (
                number,
                (
                    [(app, traffic[app], counts[app]) for app in apps],
                    [row for app in apps for row in spool.extract(app)],
                ),
            )
            for number, apps in _parcels(spool, sorted(sent))
        )
        for _, found in cluster.run(partial(_ParcelExaminer, reference, sample), jobs):
            if isinstance(found, TellsignError):
                raise found
            yield from found
    examiner = Examiner(spool, reference, sample)
    yield from (examiner.examine(app, traffic[app], counts[app]) for app in sorted(traffic.keys() - sent))


def _sample_size(replies: Collection[int]) -> int:
    """The most replies to score of any app. Small apps leave their part of the work to the large ones."""
    sizes, counts = np.linspace(LARGEST_SAMPLE, min(_SMALLEST_SAMPLE, LARGEST_SAMPLE), 100), list(replies)
    return int(next((size for size in sizes if np.minimum(counts, size).sum() <= _ALL_SAMPLES), sizes[-1]))


def _parcels(spool: Spool, apps: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    first = rows = 0
    for end, app in enumerate(apps, 1):
        rows += spool.apps[app]
        if rows >= _PARCEL_ROWS or end == len(apps):
            yield first, apps[first:end]
            first, rows = end, 0


class _ParcelExaminer:
    def __init__(self, reference: Reference, sample: int) -> None:
        self._reference, self._sample = reference, sample

    def __call__(self, parcel: _Parcel) -> list[Examined]:
        apps, rows = parcel
        with spooled(rows) as spool:
            examiner = Examiner(spool, self._reference, self._sample)
            return [examiner.examine(*app) for app in apps]

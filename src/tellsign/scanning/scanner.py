"""The scan of a whole log: read it, count tokens, examine each app here or on a cluster, and rule on it."""

import gc
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from tellsign.cluster import Cluster, connected
from tellsign.errors import TellsignError
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.files import StrPath
from tellsign.identity import Reference
from tellsign.logs.reader import read_batches
from tellsign.logs.record import ReplyBatch
from tellsign.progress import Progress, silent
from tellsign.scanning.apps import Examined, Examiner
from tellsign.scanning.counts import AppCounts, count_apps
from tellsign.scanning.intake import Moment, Traffic, TrafficCount, Window
from tellsign.scanning.name_doubts import name_doubts
from tellsign.scanning.outcome import next_step, of_inventory, of_nothing, standing, under_policy
from tellsign.scanning.policy import Policy, PolicyNames
from tellsign.scanning.result import AppScan, NameDoubt, Scan
from tellsign.scanning.ruling import PolicyCheck
from tellsign.scanning.spool import Extract, Spool, spooled
from tellsign.scanning.wording import counted

_PROGRESS_ROWS = 5000
LARGEST_SAMPLE, _SMALLEST_SAMPLE, _ALL_SAMPLES = 5000, 240, 10_000
_PARCEL_ROWS = 500
_LARGEST_APP_TO_SEND = 20_000  # Only a sample is scored, which costs less than sending more rows would.

_Parcel = list[tuple[Extract, Traffic, AppCounts]]


def scan(
    logs: StrPath | Iterable[StrPath],
    *,
    policy: StrPath | None = None,
    since: Moment = None,
    until: Moment = None,
    reference: StrPath | Reference | None = None,
    fields: Mapping[str, str] | None = None,
    tokenizers: StrPath | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> Scan:
    """The models behind each app in `logs`, with mixtures, swaps and contradicted claims.

    `policy` is a TOML file of allowed and forbidden models. `since` and `until` are both included.
    `fields` is that of `read_replies`. `tokenizers` is a folder of NAME/tokenizer.json; what it lacks is
    downloaded once, if the logs have token counts.
    With `ray`, the logs are read here and the apps are judged on the cluster at that address.
    """
    paths = [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    window, rules = Window(since, until), None if policy is None else Policy(policy)
    known, seen, skipped = Reference.load(reference), TrafficCount(), Counter[str]()
    names = PolicyNames(known)
    vocabularies = Vocabularies(known.table, tokenizers, progress)
    batches = _with_progress(read_batches(paths, fields, skipped, strict=True, textless=True), progress)
    with connected(ray) as cluster, spooled() as spool, _tuned_for_small_steps():
        for batch in window.select(batches, skipped):
            seen.add(batch)
            spool.add(batch)
        notes = list(names.check_spelling(rules, seen.names)) if rules else []
        counts = count_apps(spool, seen.apps, vocabularies)
        notes += vocabularies.notes
        examined = []
        for found in _examine_apps(spool, seen.apps, counts, known, cluster):
            examined.append(found)
            progress("Judging apps", len(examined), len(seen.apps))
        examined.sort(key=lambda found: found.app.app)
        apps = [_ruled(found, rules, names, seen) for found in examined]
        doubts = tuple(name_doubts(apps, [each for found in examined for each in found.centroids], spool))
    apps = [_advised(app, [doubt for doubt in doubts if app.app in doubt.apps]) for app in apps]
    if window.undated:
        notes.append(f"{counted(window.undated, 'request')} without a date counted as within the period.")
    left_out, missing = dict(skipped.most_common()), rules.missing(seen.apps) if rules else ()
    if not apps:
        status, reason = of_nothing(left_out)
    else:
        status, reason = under_policy(apps, rules, missing) if rules else of_inventory(apps)
    return Scan(
        tuple(apps),
        left_out,
        status,
        reason,
        missing,
        name_doubts=doubts,
        notes=tuple(notes),
        files=tuple(os.fspath(path) for path in paths),
        policy_file=None if policy is None else os.fspath(policy),
        rules=tuple(map(str, rules.rules)) if rules else (),
        since=window.since,
        until=window.until,
    )


def _ruled(found: Examined, policy: Policy | None, names: PolicyNames, seen: TrafficCount) -> AppScan:
    app = found.app
    if policy is None or not (rules := policy.rules_for(app.app)):
        return app
    return replace(app, policy=PolicyCheck(rules, names, found, seen.apps[app.app]).ruling())


def _advised(app: AppScan, doubts: list[NameDoubt]) -> AppScan:
    return replace(app, standing=standing(app, doubts), next_step=next_step(app, doubts))


def _with_progress(batches: Iterator[ReplyBatch], progress: Progress) -> Iterator[ReplyBatch]:
    count = 0
    for batch in batches:
        if count // _PROGRESS_ROWS < (count := count + len(batch)) // _PROGRESS_ROWS:
            progress("Reading requests", count, None)
        yield batch
    progress("Reading requests", count, count)


@contextmanager
def _tuned_for_small_steps() -> Iterator[None]:
    """Batches of rows would set off many garbage collections, and small matrices leave threads to spin."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 100_000))
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        gc.set_threshold(*usual)


def _examine_apps(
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
            (number, [(spool.extract(app), traffic[app], counts[app]) for app in apps])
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
        with spooled() as spool:
            for extract, _, _ in parcel:
                spool.add_extract(extract)
            examiner = Examiner(spool, self._reference, self._sample)
            return [examiner.examine(extract.app, traffic, counts) for extract, traffic, counts in parcel]

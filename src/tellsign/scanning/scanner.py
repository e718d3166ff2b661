"""The scan of a whole log: read it, examine each app here or on a cluster, and say what that comes to."""

import gc
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from tellsign.base.cluster import Cluster, connected
from tellsign.base.errors import TellsignError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.base.wording import counted, listed
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.identity import Reference
from tellsign.logs.reader import read_batches
from tellsign.logs.record import ReplyBatch
from tellsign.scanning.apps import Examined, Examiner, name_doubts
from tellsign.scanning.counts import AppCounts, count_apps
from tellsign.scanning.intake import Moment, Traffic, TrafficCount, Window
from tellsign.scanning.policy import Policy, PolicyNames
from tellsign.scanning.result import AppScan, Change, NameDoubt, Scan, Standing
from tellsign.scanning.ruling import PolicyCheck
from tellsign.scanning.spool import Extract, Spool, spooled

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
        status, reason = _of_nothing(left_out)
    else:
        status, reason = _under_policy(apps, rules, missing) if rules else _of_inventory(apps)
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


Outcome = tuple[Literal["done", "breach", "undecided"], str]
_FEW_REPLIES = 30
_COMPARE = "compare the log with the official API (`tellsign compare`)"


def _of_nothing(skipped: Mapping[str, int]) -> Outcome:
    """The outcome where no request was left to judge."""
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in skipped.items())
    return "undecided", f"The logs hold no request to judge; skipped: {reasons}."


def _of_inventory(apps: Sequence[AppScan]) -> Outcome:
    """The outcome without a policy: what was found, and in how many apps."""
    counts = {
        "with a swap": sum(any(not swap.declared for swap in app.swaps) for app in apps),
        "with a mixture": sum(any(period.hidden_mixture for period in app.periods) for app in apps),
        "with a change of model that the log declares": sum(
            bool(app.swaps or app.mixture) and not app.has_hidden_change for app in apps
        ),
        "with a logged model name that the evidence contradicts": sum(app.is_contradicted for app in apps),
        "with a named model or family": sum(app.verdict in ("model", "family") for app in apps),
        "with only a tokenizer": sum(bool(app.lineage and not (app.family or app.model)) for app in apps),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    is_checked = any(claim.status == "consistent" for app in apps for claim in app.claims)
    says_anything = found or is_checked or any(app.verdict == "unknown" for app in apps)
    reason = f"Scanned {counted(len(apps), 'app')}: {found or 'the text shows no model and no swap'}."
    return "done" if says_anything else "undecided", reason


def _under_policy(apps: Sequence[AppScan], policy: Policy, missing: Sequence[str]) -> Outcome:
    """A hidden change is no breach by itself, but whoever reads only the first line should hear of it."""
    status, reason = _rulings(apps, policy, missing)
    changed = sum(app.has_hidden_change for app in apps)
    return (
        status,
        f"{reason} An undeclared swap or mixture shows in {counted(changed, 'app')}." if changed else reason,
    )


def _rulings(apps: Sequence[AppScan], policy: Policy, missing: Sequence[str]) -> Outcome:
    statuses = Counter(app.policy.status for app in apps if app.policy)
    if statuses["breach"]:
        return "breach", f"The policy is breached by {statuses['breach']:,} of {counted(len(apps), 'app')}."
    if failing := [pattern for pattern in missing if not policy.may_be_missing(pattern)]:
        return "undecided", f"The policy names apps that have no request in the logs: {listed(failing)}."
    if not statuses:
        return "undecided", "No rule of the policy covers any app in the logs."
    if not any(app.replies or app.claimed_models for app in apps):
        advice = "say where they are with the field setting model=NAME or response=NAME"
        return "undecided", f"Neither model names nor replies were found in the logs; {advice}."
    reason = f"No breach was found in the {counted(statuses.total(), 'app')} under the policy"
    if not statuses["undecided"]:
        return "done", f"{reason}."
    reason += f", but the evidence does not clear {statuses['undecided']:,} of them"
    if any(
        app.policy and app.policy.status == "undecided" and policy.fails_undecided(app.app) for app in apps
    ):
        return "undecided", f"{reason}."
    return "done", f"{reason}, which the policy lets pass."


def standing(app: AppScan, doubts: Sequence[NameDoubt]) -> Standing:
    """`doubts` are those that concern this app. A change that its log declares is no cause for a look."""
    if app.policy and app.policy.status == "breach":
        return "breach"
    if app.is_contradicted or app.has_hidden_change or doubts or _unexplained(app):
        return "needs a look"
    if app.policy.status == "allowed" if app.policy else _is_named(app):
        return "confirmed"
    return "unconfirmed" if (app.policy.as_logged if app.policy else app.claimed_models) else "needs a look"


def _is_named(app: AppScan) -> bool:
    writers = [writer for period in app.periods for writer in period.writers]
    served = [claim for claim in app.claims if claim.replies]
    if served and all(claim.status == "consistent" for claim in served):
        return True
    return bool(app.family or app.model) or (len(writers) > 1 and all(each.is_named for each in writers))


def _unexplained(app: AppScan) -> list[Change]:
    declared = {swap.reply for swap in app.swaps if swap.declared}
    return [each for each in app.changes if each.cause in ("model", "unclear") and each.reply not in declared]


def next_step(app: AppScan, doubts: Sequence[NameDoubt]) -> str | None:
    """`doubts` are those that concern this app."""
    if app.policy and app.policy.basis == "log":
        return "Move the app to a permitted model, or amend the policy."
    if (app.policy and app.policy.basis) or app.is_contradicted:
        return f"Before you accuse anyone, {_COMPARE}."
    if unexplained := _unexplained(app):
        last = unexplained[-1]
        when = f"on {last.time:%Y-%m-%d}" if last.time else f"at reply {last.reply:,}"
        return f"Ask the app's owner or provider what changed {when}."
    if app.has_hidden_change:
        return "Ask the app's owner or provider about routers and fallbacks."
    if doubts:
        return f"To check the logged name, {_COMPARE}."
    is_confirmed = app.policy.status == "allowed" if app.policy else _is_named(app)
    return None if is_confirmed else _to_confirm(app)


def _to_confirm(app: AppScan) -> str:
    if not app.claimed_models and not app.replies:
        return "Log the model's name, or say where it is with the field setting model=NAME."
    if not app.replies:
        return "Turn on the logging of replies."
    if app.prompt_tokens is None and app.reply_tokens is None:
        return "Log the token counts too, or ask the app with `tellsign identify`."
    if app.replies < _FEW_REPLIES and not app.evidence:
        return "Scan a longer period, or ask the app with `tellsign identify`."
    return f"To confirm the model, {_COMPARE}."

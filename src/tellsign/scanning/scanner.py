"""The scan of a whole log."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tellsign.cluster import connected
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.files import StrPath
from tellsign.identity import Reference
from tellsign.logs import Reply, read_replies
from tellsign.logs.read_ahead import ahead
from tellsign.progress import Progress, silent
from tellsign.scanning import outcome
from tellsign.scanning.advice import next_step, standing
from tellsign.scanning.apps import Examined
from tellsign.scanning.counts.reading import count_apps
from tellsign.scanning.dispatch import examine_apps
from tellsign.scanning.gate.patterns import PolicyNames
from tellsign.scanning.gate.policy import Policy
from tellsign.scanning.gate.ruling import PolicyCheck
from tellsign.scanning.intake.spool import SystemPrompts, as_rows, spooled
from tellsign.scanning.intake.traffic import TrafficCount
from tellsign.scanning.intake.window import Moment, Window
from tellsign.scanning.namesakes import name_doubts
from tellsign.scanning.result import AppScan, NameDoubt, Scan
from tellsign.scanning.wording import counted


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
    names, systems = PolicyNames(known), SystemPrompts()
    vocabularies = Vocabularies(known.table, tokenizers, progress)
    replies = read_replies(paths, fields=fields, skipped=skipped, strict_times=True, textless=True)
    rows = as_rows(seen.record(window.select(_counted(ahead(replies), progress), skipped)), systems)
    with connected(ray) as cluster, spooled(ahead(rows)) as spool:
        notes = list(names.check_spelling(rules, seen.names)) if rules else []
        counts = count_apps(spool, systems, seen.apps, vocabularies)
        notes += vocabularies.notes
        examined = []
        for found in examine_apps(spool, seen.apps, counts, known, cluster):
            examined.append(found)
            progress("Judging apps", len(examined), len(seen.apps))
        examined.sort(key=lambda found: found.app.app)
        apps = [_ruled(found, rules, names, seen) for found in examined]
        doubts = tuple(name_doubts(apps, [each for found in examined for each in found.named_habits], spool))
    apps = [_advised(app, [doubt for doubt in doubts if app.app in doubt.apps]) for app in apps]
    if window.undated:
        notes.append(f"{counted(window.undated, 'request')} without a date counted as within the period.")
    left_out, missing = dict(skipped.most_common()), rules.missing(seen.apps) if rules else ()
    if not apps:
        status, reason = outcome.of_nothing(left_out)
    else:
        status, reason = outcome.under_policy(apps, rules, missing) if rules else outcome.of_inventory(apps)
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


def _counted(replies: Iterator[Reply], progress: Progress) -> Iterator[Reply]:
    count = 0
    for count, reply in enumerate(replies, 1):
        if count % 1000 == 0:
            progress("Reading requests", count, None)
        yield reply
    progress("Reading requests", count, count)

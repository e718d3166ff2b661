"""The scan of a whole log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from tellsign.cluster import connected
from tellsign.files import StrPath
from tellsign.identity import Reference
from tellsign.logs import Reply, read_replies
from tellsign.progress import Progress, silent
from tellsign.scanning.dispatch import judge_apps
from tellsign.scanning.policy import Policy
from tellsign.scanning.result import AppScan, Scan
from tellsign.scanning.spool import as_rows, spooled


def scan(
    logs: StrPath | Iterable[StrPath],
    *,
    policy: StrPath | None = None,
    reference: StrPath | Reference | None = None,
    fields: Mapping[str, str] | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> Scan:
    """The models behind each app in `logs`, with mixtures, swaps and contradicted claims.

    `policy` is a TOML file of allowed and forbidden models. `fields` is that of `read_replies`.
    With `ray`, the logs are read here and the apps are judged on the cluster at that address.
    """
    known = Reference.load(reference)
    rules = None if policy is None else Policy(policy, known)
    skipped: Counter[str] = Counter()
    replies = read_replies(logs, fields=fields, skipped=skipped, strict_times=True)
    apps = []
    with connected(ray) as cluster, spooled(as_rows(_counted(replies, progress))) as spool:
        for found in judge_apps(spool, known, rules, cluster):
            apps.append(found)
            progress("Judging apps", len(apps), len(spool.apps))
    apps.sort(key=lambda found: found.app)
    counts = dict(skipped.most_common())
    if not apps:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())
        return Scan((), counts, "undecided", f"The logs hold no usable reply; skipped: {reasons}.")
    if rules is None:
        is_empty_handed = all(app.verdict == "inconclusive" and not _has_finding(app) for app in apps)
        return Scan(tuple(apps), counts, "undecided" if is_empty_handed else "done", _inventory(apps))
    return _under_policy(tuple(apps), counts, rules.missing([app.app for app in apps]))


def _counted(replies: Iterator[Reply], progress: Progress) -> Iterator[Reply]:
    count = 0
    for count, reply in enumerate(replies, 1):
        if count % 1000 == 0:
            progress("Reading replies", count, None)
        yield reply
    progress("Reading replies", count, count)


def _is_contradicted(app: AppScan) -> bool:
    return any(claim.status == "contradicted" for claim in app.claims)


def _has_finding(app: AppScan) -> bool:
    return bool(app.mixture or app.swaps) or any(claim.status != "unchecked" for claim in app.claims)


def _inventory(apps: list[AppScan]) -> str:
    counts = {
        "with a named model or family": sum(app.verdict in ("model", "family") for app in apps),
        "with a mixture": sum(bool(app.mixture) for app in apps),
        "with a swap": sum(bool(app.swaps) for app in apps),
        "with a logged model name that the text contradicts": sum(map(_is_contradicted, apps)),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"Scanned {_apps(len(apps))}: {found or 'no model could be named'}."


def _under_policy(apps: tuple[AppScan, ...], skipped: dict[str, int], missing: tuple[str, ...]) -> Scan:
    statuses = Counter(app.policy.status for app in apps if app.policy)
    if statuses["breach"]:
        return Scan(
            apps, skipped, "breach", f"The policy is breached by {_apps(statuses['breach'])}.", missing
        )
    if missing:
        reason = f"The policy names apps that have no usable reply in the logs: {', '.join(missing)}."
    elif statuses["undecided"]:
        reason = (
            f"No breach was found, but {_apps(statuses['undecided'])} under the policy could not be judged."
        )
    elif not statuses:
        reason = "No rule of the policy covers any app in the logs."
    else:
        return Scan(
            apps,
            skipped,
            "done",
            f"No breach was found in the {_apps(statuses['allowed'])} under the policy.",
        )
    return Scan(apps, skipped, "undecided", reason, missing)


def _apps(count: int) -> str:
    return "1 app" if count == 1 else f"{count:,} apps"

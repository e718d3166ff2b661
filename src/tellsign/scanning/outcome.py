"""What a whole scan comes to, in a word and a sentence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from tellsign.scanning.gate.policy import Policy
from tellsign.scanning.result import AppScan
from tellsign.scanning.wording import counted, listed

Outcome = tuple[Literal["done", "breach", "undecided"], str]


def of_nothing(skipped: Mapping[str, int]) -> Outcome:
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in skipped.items())
    return "undecided", f"The logs hold no request to judge; skipped: {reasons}."


def of_inventory(apps: Sequence[AppScan]) -> Outcome:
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


def under_policy(apps: Sequence[AppScan], policy: Policy, missing: Sequence[str]) -> Outcome:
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
        advice = "say where they are with --field model=NAME or --field response=NAME"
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

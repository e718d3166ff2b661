"""What a scan comes to: its outcome in a sentence, where each app stands, and the next step for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from tellsign.scanning.policy import Policy
from tellsign.scanning.result import AppScan, Change, NameDoubt, Standing
from tellsign.scanning.wording import counted, listed

Outcome = tuple[Literal["done", "breach", "undecided"], str]
_FEW_REPLIES = 30
_COMPARE = "compare the log with the official API (`tellsign compare`)"


def of_nothing(skipped: Mapping[str, int]) -> Outcome:
    """The outcome where no request was left to judge."""
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in skipped.items())
    return "undecided", f"The logs hold no request to judge; skipped: {reasons}."


def of_inventory(apps: Sequence[AppScan]) -> Outcome:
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

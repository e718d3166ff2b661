"""Where each app stands, and the next step for it."""

from collections.abc import Sequence

from tellsign.scanning.result import AppScan, Change, NameDoubt, Standing

_FEW_REPLIES = 30
_COMPARE = "run `tellsign compare --replies` against the official API"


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
        return "Log the model's name, or say where it is with --field model=NAME."
    if not app.replies:
        return "Turn on the logging of replies."
    if app.prompt_tokens is None and app.reply_tokens is None:
        return "Log the token counts too, or ask the app with `tellsign identify`."
    if app.replies < _FEW_REPLIES and not app.evidence:
        return "Scan a longer period, or ask the app with `tellsign identify`."
    return f"To confirm the model, {_COMPARE}."

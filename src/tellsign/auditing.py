"""A buyer's check of a relay: is each model the one that it is sold as, and is the bill right?"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tellsign.base.errors import InputError, TargetError, TellsignError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.comparing.comparison import DEFAULT_BUDGET, compare
from tellsign.comparing.history import read_history
from tellsign.comparing.result import Sign, Specimen, Verdict
from tellsign.comparing.sides import side_settings
from tellsign.comparing.signs import FURTHER_SIZES, further_questions, hidden_prompt, overbilling
from tellsign.comparing.years import year_specimens
from tellsign.evidence.assessment import Assessment, survey
from tellsign.evidence.table import Table
from tellsign.identity import Reference
from tellsign.names import covers, same_model
from tellsign.stats.sequential import Share
from tellsign.targets import Limits, Rounds, Usage, kind_of, list_models, open_target, recorded_model
from tellsign.targets.exchange import ProtocolName

ON_RECORD = "the answers on record"
_MOST_LISTED = 50
_BUDGET_ON_RECORD = 12
_TOKENS_A_REQUEST = 700
_NO_CHAT = re.compile(
    r"embed|rerank|moderation|whisper|transcri|tts|speech|audio|realtime|dall-e|image|imagen|flux|diffusion"
    r"|midjourney|^mj[-_]|sora|veo|kling|suno|\bbge\b|\*",
    re.I,
)
_VERDICTS: dict[str, Verdict] = {"match": "same", "mismatch": "different", "undecided": "inconclusive"}


@dataclass(frozen=True)
class AuditedModel:
    """One of the relay's models."""

    model: str
    """The name under which it is sold."""
    verdict: Verdict
    reason: str
    against: str
    """The official side, or `ON_RECORD`."""
    seems: str | None = None
    """The model or family that answers in its place."""
    swapped_share: Share | None = None
    signs: tuple[Sign, ...] = ()
    usage: Usage = field(default=Usage())
    is_complete: bool = True
    """False if a side stopped answering, so that running again could settle more."""
    specimens: tuple[Specimen, ...] = field(default=(), repr=False)

    @property
    def is_finding(self) -> bool:
        """Whether the model or the bill is wrong."""
        return self.verdict == "different" or any(sign.is_finding for sign in self.signs)


@dataclass(frozen=True)
class Audit:
    """What a relay serves under each name."""

    verdict: Verdict
    """`different` if any model is, and `same` if all are."""
    reason: str
    target: str
    time: datetime
    models: tuple[AuditedModel, ...]
    skipped: tuple[str, ...]
    """Listed models that do not chat."""
    usage: Usage

    @property
    def is_finding(self) -> bool:
        """Whether any model or bill is wrong."""
        return any(model.is_finding for model in self.models)


def audit(
    url: str,
    models: Iterable[str] | str = (),
    *,
    against: Iterable[StrPath] | StrPath = (),
    budget: int = DEFAULT_BUDGET,
    full: bool = False,
    history: StrPath | None = None,
    transcript: StrPath | None = None,
    reference: Reference | StrPath | None = None,
    protocol: ProtocolName | None = None,
    key_env: str | None = None,
    limits: Limits | None = None,
    announce: Callable[[str], None] | None = None,
    progress: Progress = silent,
) -> Audit:
    """Check `models` at the API `url`, or all that it lists.

    Each is compared with the first of `against` that has it, an official API or a transcript of one, and
    otherwise held against the answers on record. `budget` bounds the requests for one model to each side.
    `transcript` is a folder that keeps every exchange, so that a run resumes. `announce` hears what will be
    spent, before it is. `full` and `history` are those of `compare`.
    """
    if kind_of(url) not in ("url", "app file"):
        raise InputError("An audit needs the URL of an API, or its app.toml.")
    if budget < 1:
        raise InputError("The budget must be at least 1 request.", argument="budget")
    if history:
        read_history(Path(history))
    options: dict[str, Any] = {"protocol": protocol, "key_env": key_env, "limits": limits}
    names, skipped = _models(url, [models] if isinstance(models, str) else list(models), options)
    name, table = open_target(url, model=names[0], **options).name, Reference.load(reference).table
    specs = [against] if isinstance(against, str | os.PathLike) else list(against)
    officials = _officials(names, [str(spec) for spec in specs], limits)
    if announce:
        announce(_estimate(names, officials, budget))
    found = []
    for done, model in enumerate(names):
        progress("Checking models", done, len(names))
        record = Path(transcript, _file_name(model)) if transcript else None
        try:
            if official := officials.get(model):
                own = {"budget": budget, "full": full, "history": history, "transcript": record}
                found.append(_compared(url, model, official, own | options))
            else:
                found.append(_looked_up(url, model, table, budget, {"transcript": record, **options}))
        except TellsignError as error:
            found.append(AuditedModel(model, "inconclusive", str(error), officials.get(model, ON_RECORD)))
    progress("Checking models", len(names), len(names))
    usage = sum((model.usage for model in found), Usage())
    return Audit(
        *_conclusion(found), name, datetime.now(UTC).replace(microsecond=0), tuple(found), skipped, usage
    )


def _models(url: str, chosen: list[str], options: dict[str, Any]) -> tuple[list[str], tuple[str, ...]]:
    if chosen:
        return list(dict.fromkeys(chosen)), ()
    try:
        listed = list_models(url, **options)
    except TargetError as error:
        raise TargetError(f"{error} Name the models to check.", argument="models") from None
    names = [name for name in listed if not _NO_CHAT.search(name)]
    if not 0 < len(names) <= _MOST_LISTED:
        limit = (
            f"{len(names)} chat models, and at most {_MOST_LISTED} are checked unasked"
            if names
            else "no chat model"
        )
        raise InputError(f"The API lists {limit}; name those that you pay for.", argument="models")
    return names, tuple(name for name in listed if name not in names)


def _officials(names: Sequence[str], specs: Sequence[str], limits: Limits | None) -> dict[str, str]:
    """For each model that has an official side, that side as `compare` takes it."""
    found: dict[str, str] = {}
    for spec in specs:
        offers = _offers(spec, limits)
        served = {name: offers[own] for name in names if (own := _offer_for(name, offers))}
        if not served and len(names) == 1 and (len(offers) == 1 or not offers):
            served = {names[0]: next(iter(offers.values()), spec)}
        if not served:
            raise InputError(
                "An official side has none of the relay's models; say which it stands for as URL#MODEL.",
                argument="against",
            )
        found = served | found
    return found


def _offers(spec: str, limits: Limits | None) -> dict[str, str]:
    """The models that an official side has, each with the side that asks for it. Empty if it does not say."""
    if kind_of(spec) == "record":
        return dict.fromkeys(filter(None, [recorded_model(Path(spec))]), spec)
    if kind_of(spec) == "local":
        return {spec.removeprefix("hf:"): spec}
    address, settings = side_settings(spec)
    if model := settings.pop("model", None):
        return {model: spec}
    try:
        listed = list_models(address, limits=limits, **settings)
    except TargetError:
        return {}
    if kind_of(spec) == "app file":
        return dict.fromkeys(listed, spec)
    own = "".join(f"&{name}={quote(value, safe='')}" for name, value in settings.items())
    return {name: f"{address}#model={quote(name, safe='')}{own}" for name in listed}


def _offer_for(name: str, offers: Iterable[str]) -> str | None:
    """The same name, or another spelling of it, or else the one release that it stands for."""
    exact = [own for own in offers if own == name] or [own for own in offers if same_model(name, own)]
    releases = [own for own in offers if covers(name, own)]
    return exact[0] if exact else releases[0] if len(releases) == 1 else None


def _estimate(names: Sequence[str], officials: dict[str, str], budget: int) -> str:
    live = sum(kind_of(spec) != "record" for spec in officials.values())
    on_record = min(budget, _BUDGET_ON_RECORD + len(FURTHER_SIZES))
    most = budget * len(officials) + on_record * (len(names) - len(officials))
    official = f", and {budget * live:,} to the official side" if live else ""
    return (
        f"Checking {', '.join(names)}. That takes at most {most:,} requests to the relay{official}, and "
        f"usually less than half. One is about {_TOKENS_A_REQUEST} tokens, more if the model reasons."
    )


def _file_name(model: str) -> str:
    return (
        f"{re.sub(r'[^A-Za-z0-9-]+', '-', model)[:60]}-{hashlib.sha256(model.encode()).hexdigest()[:6]}.jsonl"
    )


def _compared(url: str, model: str, official: str, options: dict[str, Any]) -> AuditedModel:
    result = compare(url, official, model=model, **options)
    reason, nearest = " ".join([result.reason, *result.notes]), result.nearest
    return AuditedModel(
        model,
        result.verdict,
        reason,
        nearest.candidate,
        nearest.seems,
        result.swapped_share,
        result.signs,
        result.usage,
        result.is_complete,
        result.specimens,
    )


def _looked_up(url: str, model: str, table: Table, budget: int, options: dict[str, Any]) -> AuditedModel:
    rounds = Rounds(open_target(url, model=model, **options), budget)
    found = survey(rounds, table, model, _BUDGET_ON_RECORD)
    if rounds.ask(further_questions(found)):
        found = Assessment(table, rounds.exchanges)
    exchanges, expected = found.exchanges, found.check(model)
    reason = " ".join(
        [expected.reason, *(each.summary for each in found.summaries if each.kind != "metadata")]
    )
    if expected.outcome == "undecided":
        reason = rounds.trouble(quote=True) or f"{reason} A comparison with the official API can settle it."
    records = [record for record in table.records if record.name in table.meaning(model).models]
    admitted = found.admission(model, is_borne_out=False)
    # Where only the API's own words accuse it, most answers may well come from the real model.
    seems = admitted.name if admitted and found.odds_against(model) <= 1 else found.label
    result = AuditedModel(model, _VERDICTS[expected.outcome], reason, ON_RECORD, usage=Usage.of(exchanges))
    return replace(
        result,
        seems=seems if expected.outcome == "mismatch" else None,
        signs=(*hidden_prompt(model, found), *overbilling(model, exchanges)),
        is_complete=not rounds.has_stopped,
        specimens=year_specimens(table, exchanges, records[0].runs[0] if records else {}),
    )


def _conclusion(models: Sequence[AuditedModel]) -> tuple[Verdict, str]:
    groups = {
        "not what is sold": [m.model for m in models if m.verdict == "different"],
        "billed for more than was sent": [m.model for m in models if any(s.is_finding for s in m.signs)],
        "as sold": [m.model for m in models if m.verdict == "same"],
        "cannot tell": [m.model for m in models if m.verdict == "inconclusive"],
    }
    reason = " ".join(f"{what.capitalize()}: {', '.join(names)}." for what, names in groups.items() if names)
    if groups["not what is sold"]:
        return "different", reason
    return "inconclusive" if groups["cannot tell"] else "same", reason

"""Takes in the rows of a log: the period that a scan covers, and what each app's requests add up to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from operator import or_

from tellsign.base.errors import InputError
from tellsign.logs.record import ReplyBatch

Moment = str | date | None

EARLIEST_DATE = datetime(1990, 1, 1, tzinfo=UTC)
"""Smaller times are row numbers or offsets: they give an order, but no date."""
_AGO = re.compile(r"(\d{1,4})([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 168}
_MAX_APPS = 20_000
_MAX_NAMES = 5_000
_UNNAMED = "default"
_MOST_LABELS = 50
"""Of the teams and the hosts of one app."""


class Window:
    """The period that a scan covers. Rows without a date stay in: leaving them out could hide a breach."""

    def __init__(self, since: Moment, until: Moment) -> None:
        self.since, self.until = _bound(since, "since", time.min), _bound(until, "until", time.max)
        self.undated = 0
        if self.since and self.until and self.since > self.until:
            raise InputError("The period's `since` is later than its `until`.")

    def select(self, batches: Iterable[ReplyBatch], skipped: Counter[str]) -> Iterator[ReplyBatch]:
        """The replies within the period. The others are counted in `skipped`."""
        return self._within(batches, skipped) if self.since or self.until else iter(batches)

    def _within(self, batches: Iterable[ReplyBatch], skipped: Counter[str]) -> Iterator[ReplyBatch]:
        count = 0
        for batch in batches:
            dates = [None if at is None or at < EARLIEST_DATE else at for at in batch["time"]]
            kept = batch.where([not at or (self.since or at) <= at <= (self.until or at) for at in dates])
            count += len(batch)
            self.undated += dates.count(None)
            if len(kept) < len(batch):
                skipped["outside the period"] += len(batch) - len(kept)
            yield kept
        if count and self.undated == count:
            raise InputError(
                "`since` and `until` need dates, and the logs have none; "
                "name their field with the field setting time=NAME."
            )


def _bound(given: Moment, option: str, time_of_day: time) -> datetime | None:
    """A day counts whole, and a time without a zone is in UTC, as it is in a log."""
    moment = _parse(given.strip(), option) if isinstance(given, str) else given
    if moment is None:
        return None
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time_of_day)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse(text: str, option: str) -> date:
    if ago := _AGO.fullmatch(text):
        return datetime.now(UTC) - timedelta(hours=int(ago[1]) * _HOURS[ago[2]])
    try:
        return date.fromisoformat(text) if len(text) <= len("2026-01-31") else datetime.fromisoformat(text)
    except ValueError:
        forms = "a day (2026-01-31), a time (2026-01-31T09:00) or an age (12h, 7d, 4w)"
        raise InputError(f"`{option}` takes {forms}, not {text[:40]!r}.", argument=option) from None


@dataclass(slots=True)
class Traffic:
    """What the requests of one app add up to, whether or not their text was logged."""

    requests: int = 0
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    names: Counter[str] = field(default_factory=Counter)
    """The requests that were served under each model name, or that asked for it."""
    requested: set[str] = field(default_factory=set)
    """The names that requests asked for and were served under another."""
    served: set[str] = field(default_factory=set)
    """The names under which something was written."""
    teams: Counter[str] = field(default_factory=Counter)
    hosts: Counter[str] = field(default_factory=Counter)
    cost: float | None = None

    @property
    def aliases(self) -> set[str]:
        """The names that only ever stood for others. A failed request may be logged under one."""
        return self.requested - self.served


def app_names(batch: ReplyBatch) -> list[str]:
    """The app of each reply. Those that name none share one."""
    return [app or _UNNAMED for app in batch["app"]]


def _tally(counts: Counter[str], label: str | None, rows: int) -> None:
    if label and (label in counts or len(counts) < _MOST_LABELS):
        counts[label] += rows


class TrafficCount:
    """The traffic of every app, and all model names in the logs."""

    def __init__(self) -> None:
        self.apps: dict[str, Traffic] = {}
        self.names: set[str] = set()

    def add(self, batch: ReplyBatch) -> None:
        """Count every request of the batch."""
        apps = app_names(batch)
        written = (map(bool, batch["response"]), map(bool, batch["reply_tokens"]))
        labels = (batch[name] for name in ("model", "requested_model", "team", "host", "requests"))
        kinds = Counter(zip(apps, *labels, map(or_, *written), strict=True))
        for (app, model, requested, team, host, requests, is_written), rows in kinds.items():
            traffic = self.apps.get(app) or self._open(app)
            traffic.requests += rows * requests
            _tally(traffic.teams, team, rows)
            _tally(traffic.hosts, host, rows)
            for name in filter(None, (model, requested)):
                traffic.names[name] += rows * requests
                if name not in self.names:
                    self._learn(name)
            if requested:
                traffic.requested.add(requested)
            if model and is_written:
                traffic.served.add(model)
        self._add_amounts(list(map(self.apps.__getitem__, apps)), batch)

    def _add_amounts(self, traffics: list[Traffic], batch: ReplyBatch) -> None:
        amounts = (batch[name] for name in ("cost", "prompt_tokens", "reply_tokens", "time"))
        for traffic, cost, sent, written, at in zip(traffics, *amounts, strict=True):
            if cost:  # Gateways log 0 for a model whose price they do not know.
                traffic.cost = (traffic.cost or 0) + cost
            if sent is not None:
                traffic.prompt_tokens = (traffic.prompt_tokens or 0) + sent
            if written is not None:
                traffic.reply_tokens = (traffic.reply_tokens or 0) + written
            if at is not None and at >= EARLIEST_DATE:
                if traffic.first_seen is None or at < traffic.first_seen:
                    traffic.first_seen = at
                if traffic.last_seen is None or at > traffic.last_seen:
                    traffic.last_seen = at

    def _open(self, app: str) -> Traffic:
        if len(self.apps) == _MAX_APPS:
            raise InputError(
                f"The logs name more than the limit of {_MAX_APPS:,} apps; if that field holds "
                "conversation ids, name another with the field setting app=NAME."
            )
        return self.apps.setdefault(app, Traffic())

    def _learn(self, name: str) -> None:
        if len(self.names) == _MAX_NAMES:
            raise InputError(
                f"The logs name more than the limit of {_MAX_NAMES:,} models; if that field holds "
                "something else, name the right one with the field setting model=NAME."
            )
        self.names.add(name)

"""A log as the suspect: a sample of its requests, with the replies that it holds to them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tellsign.comparing.prose import in_runs
from tellsign.errors import InputError
from tellsign.evidence.tokenizers.sample import CallSample
from tellsign.logs import Reply
from tellsign.targets import Exchange, Query
from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import BaseTarget, Receiver, unsent

_MOST_CHARACTERS = 100_000
"""Of one request. Longer ones would be dear to send."""


class LoggedApp(BaseTarget):
    """The same log always gives the same sample, so that a run resumes from its transcripts."""

    def __init__(self, replies: Iterable[Reply], app: str | None, like: Query, size: int) -> None:
        self._sample: dict[Query, list[Reply]] = {}
        self._given: Counter[Query] = Counter()
        self.calls = CallSample()
        apps: Counter[str] = Counter()
        for reply in replies:
            apps[reply.app or "default"] += 1
            if app in (None, reply.app or "default"):
                self.calls.add(reply)
                self._offer(reply, like, size)
        self._trim(size)
        _check_apps(apps, app)
        if not self._sample:
            raise InputError(
                "The log holds no reply together with its prompt, so there is nothing to send; "
                "name the prompt's field with --field prompt=NAME."
            )
        name = app or next(iter(apps))
        self.name = "the log" if name == "default" else f"{name} in the log"

    def _offer(self, reply: Reply, like: Query, size: int) -> None:
        sent = [reply.prompt or "", reply.system or "", *(text for _, text in reply.history)]
        if not sent[0].strip() or sum(map(len, sent)) > _MOST_CHARACTERS:
            return
        query = replace(like, text=sent[0], system=reply.system or None, history=reply.history)
        if len(kept := self._sample.setdefault(query, [])) < size:
            kept.append(reply)
        if len(self._sample) > 4 * size:
            self._trim(size)

    def _trim(self, size: int) -> None:
        def lot(query: Query) -> bytes:
            return hashlib.sha256(ascii((query.text, query.system, query.history)).encode()).digest()

        self._sample = {query: self._sample[query] for query in sorted(self._sample, key=lot)[:size]}

    def recorded(self) -> tuple[Query, ...]:
        return tuple(in_runs([query for query, kept in self._sample.items() for _ in kept]))

    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            self._given[query] += 1
            if self._given[query] > len(self._sample.get(query, ())):
                receive(index, unsent(query, "the log does not hold this query", absent=True))
                continue
            reply = self._sample[query][self._given[query] - 1]
            # The candidates' echoes of the system prompt are hidden too, and a page must show none.
            text = Redactor(system=query.system).hide(reply.response)
            counted = reply.prompt_tokens
            receive(
                index, Exchange(query, text, claimed_model=reply.model, prompt_tokens=counted, requests=0)
            )


def _check_apps(apps: Counter[str], chosen: str | None) -> None:
    listed = ", ".join(name for name, _ in apps.most_common(10))
    if apps and chosen is not None and chosen not in apps:
        raise InputError(f"The log has no app {chosen!r}; it has {listed}.")
    if chosen is None and len(apps) > 1:
        raise InputError(f"The log holds {len(apps):,} apps; choose one with --app: {listed}.")

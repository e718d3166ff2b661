"""Checks an app against fingerprints: asks their queries, and counts the replies that start as expected."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tellsign.base.arrays import Indices
from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.clones.detector import (
    FALSE_ALARMS,
    Check,
    DetectorName,
    Finding,
    Judgement,
    Look,
    Verdict,
    rate_a_pair,
)
from tellsign.clones.promprint.fingerprint import REPLY_TOKENS, Fingerprint, Openings, Pair
from tellsign.clones.promprint.hits import (
    WITHOUT_A_FINGERPRINT,
    HitTest,
    model_score,
)
from tellsign.clones.promprint.word_tags import joint_score
from tellsign.targets import Exchange, Query

_WRONGLY_CLEARED = 0.05
_CLEARING = math.log(_WRONGLY_CLEARED)
_SAME_MODEL, _ANOTHER_MODEL = 2.0, -4.0
"""The controls' scores that settle which model an app runs. A strong persona can lower them a little."""
_CONTROL_ROUNDS = 8
_ORDER: tuple[Finding, ...] = ("clone", "lead", "unclear", "different", "other model")
_AT_ONCE = 16
"""Fingerprints whose queries go out together."""
_SHOWN = 24
"""Characters of a reply."""


@dataclass(frozen=True)
class Fit:
    """The parts of a score."""

    score: float
    openings: float
    """The share of the replies that are hits."""
    words: float | None = None
    """For a file of version 2: the overlap of the replies with its word tags, from 0 to 1."""


@dataclass(frozen=True)
class Tally:
    """One query's replies. For a plain query, a hit is any opening that speaks for a copy."""

    control: bool
    hits: int
    replies: int
    probability: float
    """Of a hit, for a copy at temperature 1."""
    others: float
    query: str | None = None
    token: str | None = None
    said: tuple[str, ...] = ()
    """How each reply starts, or the app's error. The texts are there only if they were to be revealed."""


@dataclass(frozen=True, kw_only=True)
class PairCheck(Check):
    """What one fingerprint showed about one app."""

    fingerprint: str
    model: str
    queries: int
    steps: tuple[Look, ...]
    """The score after each round."""
    fit: Fit | None
    model_score: float
    """Above 0, the app seems to run the fingerprint's model."""
    measured_false_alarms: float | None
    """The share of simulated checks of the panel's look-alikes that pass the threshold."""
    tallies: tuple[Tally, ...] = field(repr=False)

    @property
    def subject(self) -> str:
        """The fingerprint's name."""
        return self.fingerprint


class PromprintDetector:
    """Fingerprints are objects, files or folders. `suspects` counts the apps of a sweep that uses it."""

    name: DetectorName = "promprint"

    def __init__(
        self,
        fingerprints: Iterable[Fingerprint | StrPath],
        suspects: int = 0,
        *,
        reveal: bool = False,
    ) -> None:
        named = _load(fingerprints)
        self.budget, self.size = 600 if suspects else 150, len(named)
        rate = rate_a_pair(len(named), max(suspects, 1))
        self._subjects = [_Subject(*each, rate, bool(suspects), reveal) for each in named]

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """A fingerprint that leans to a copy is tested to the end at once. The others take turns."""
        thought, by_query = any(each.thought for each in exchanges), defaultdict[str, list[Exchange]](list)
        for exchange in () if thought else exchanges:
            by_query[exchange.query.text].append(exchange)
        states = [subject.state(by_query) for subject in self._subjects]
        checks = sorted((check for check, _ in states), key=lambda c: (_ORDER.index(c.finding), -c.score))
        if thought:
            return Judgement("inconclusive", _THINKS, tuple(checks))
        waiting = [(check, queries) for check, queries in states if queries]
        waiting.sort(key=lambda state: (-max(state[0].score, 0), state[0].queries))
        if waiting and waiting[0][0].score > 0:
            del waiting[1:]
        # With many fingerprints, a first look at two pairs of each shows which are worth their turn.
        share = None if len(waiting) == 1 else 2
        queries = list(dict.fromkeys(query for _, each in waiting[:_AT_ONCE] for query in each[:share]))
        verdict, reason = _conclude(checks)
        return Judgement(verdict, reason, tuple(checks), () if verdict == "clone" else queries)


_THINKS = (
    "The app's model thinks before it replies, and that could not be switched off. A fingerprint describes "
    f"replies made without thinking, so none was scored. {WITHOUT_A_FINGERPRINT}"
)


class _Subject:
    def __init__(
        self, name: str, fingerprint: Fingerprint, rate: float, in_sweep: bool, reveal: bool
    ) -> None:
        self._name, self._fingerprint, self._rate = name, fingerprint, rate
        # A sweep says "no match", which claims less: that nothing leans to a copy.
        self._clearing = 0.0 if in_sweep else _CLEARING
        self._test, self._reveal = HitTest(fingerprint), reveal
        self._pairs = [_query(pair.query, pair.max_tokens) for pair in fingerprint.pairs]
        self._plain = [_query(text, REPLY_TOKENS) for text in fingerprint.queries[len(self._pairs) :]]
        self._controls = [_query(pair.query, pair.max_tokens) for pair in fingerprint.controls]
        self._last: tuple[list[Sequence[Exchange]], tuple[PairCheck, list[Query]]] | None = None

    def state(self, by_query: Mapping[str, Sequence[Exchange]]) -> tuple[PairCheck, list[Query]]:
        """The check so far, and the queries that it needs next. Most rounds of a sweep change neither."""
        heard = [by_query.get(query.text, ()) for query in (*self._pairs, *self._plain, *self._controls)]
        if self._last is None or self._last[0] != heard:
            self._last = heard, self._state(by_query)
        return self._last[1]

    def _state(self, by_query: Mapping[str, Sequence[Exchange]]) -> tuple[PairCheck, list[Query]]:
        pairs, controls = self._fingerprint.pairs, self._fingerprint.controls
        hits, replies, asked = _counts(pairs, self._fingerprint.openings, by_query, self._test.rounds)
        overlaps = [self._overlap(by_query, rounds) for rounds in range(1, self._test.rounds + 1)]
        scores = [*map(joint_score, self._test.score(hits, replies), overlaps)]
        score = round(float(scores[-1]), 2)
        control_hits, control_replies, control_asked = _counts(controls, None, by_query, _CONTROL_ROUNDS)
        on_model = model_score(controls, control_hits[-1], control_replies[-1])
        # Simulating the panel takes a moment, which a sweep spends only where the threshold matters.
        measured = self._rate == FALSE_ALARMS or score > -math.log(FALSE_ALARMS)
        rule = self._test.calibration(self._rate, measured=measured)

        finding: Finding = "unclear"
        due = _due([*self._pairs, *self._plain], asked[-1], self._test.rounds)
        if score > rule.threshold:
            finding, due = "clone", []
        elif measured and score > self._test.calibration(FALSE_ALARMS).threshold:
            finding = "lead"
        elif score < _CLEARING or not due:
            # Only now does it matter whether the app runs this model: a copy on another may miss every pair.
            is_settled = not _ANOTHER_MODEL <= on_model <= _SAME_MODEL
            due = [] if is_settled else _due(self._controls, control_asked[-1], _CONTROL_ROUNDS)
            if is_settled and (on_model < 0 or score < self._clearing):
                finding = "other model" if on_model < 0 else "different"

        tallies = [tally for tally in self._tallies(by_query) if tally]
        own = [tally for tally in tallies if not tally.control]
        share = sum(tally.hits for tally in own) / max(1, sum(tally.replies for tally in own))
        rounds = range(int(asked[-1].max()))
        check = PairCheck(
            finding=finding,
            score=score,
            calibration=rule,
            fingerprint=self._name,
            model=self._fingerprint.model.name,
            queries=int(asked[-1].sum() + control_asked[-1].sum()),
            steps=tuple(
                Look(int(asked[n].sum()), round(float(scores[n]), 2), rule.threshold) for n in rounds
            ),
            fit=Fit(score, round(share, 2), overlaps[-1]) if replies.any() else None,
            model_score=round(on_model, 2),
            measured_false_alarms=float((self._test.honest_scores > rule.threshold).mean())
            if measured
            else None,
            tallies=tuple(tallies),
        )
        return check, due

    def _overlap(self, by_query: Mapping[str, Sequence[Exchange]], rounds: int) -> float | None:
        if not (words := self._fingerprint.words):
            return None
        heard = (each for query in self._pairs for each in by_query.get(query.text, ())[:rounds])
        return words.overlap((each.query.text, each.text) for each in heard if each.text)

    def _tallies(self, by_query: Mapping[str, Sequence[Exchange]]) -> Iterator[Tally | None]:
        """None for a query that was not asked."""

        def tally(
            query: str, token: str, is_hit: Callable[[str], bool], own: float, others: float, control: bool
        ) -> Tally | None:
            if not (exchanges := by_query.get(query)):
                return None
            texts = [exchange.text for exchange in exchanges if exchange.text is not None]
            said = tuple((each.text or "")[:_SHOWN] or each.problem or "" for each in exchanges)
            found = Tally(control, sum(map(is_hit, texts)), len(texts), round(own, 4), round(others, 4))
            return replace(found, query=query, token=token, said=said) if self._reveal else found

        made = self._fingerprint
        yield from (tally(p.query, p.token, p.is_hit, p.probability, p.others, False) for p in made.pairs)
        if openings := made.openings:
            kinds, chances = np.array(made.panel), openings.chances[-1]
            own, others = (chances[kinds == kind].mean(0) for kind in ("own", "lookalike"))
            favoured = own.sum(0) > others.sum(0)
            for query, *each in zip(openings.queries, own * favoured, others * favoured, strict=True):
                likeliest = " ".join(openings.texts[at] for at in np.argsort(-each[0])[:3]) + " ..."
                yield tally(
                    query,
                    likeliest,
                    lambda reply: bool(favoured[openings.hits(reply)].any()),
                    float(each[0].sum()),
                    float(each[1].sum()),
                    False,
                )
        yield from (tally(p.query, p.token, p.is_hit, p.probability, p.others, True) for p in made.controls)


def _counts(
    pairs: Sequence[Pair], openings: Openings | None, by_query: Mapping[str, Sequence[Exchange]], rounds: int
) -> tuple[Indices, Indices, Indices]:
    """Cumulative, by round: each pair's and opening's hits, and each query's usable replies and requests."""
    plain, texts = (openings.queries, openings.texts) if openings else ((), ())
    hits = np.zeros((rounds, len(pairs) + len(texts)), dtype=np.intp)
    replies, asked = np.zeros((2, rounds, len(pairs) + len(plain)), dtype=np.intp)
    for at, query in enumerate([*(pair.query for pair in pairs), *plain]):
        for turn, exchange in enumerate(by_query.get(query, ())[:rounds]):
            replies[turn, at], asked[turn, at] = exchange.text is not None, 1
            if at < len(pairs):
                hits[turn, at] = pairs[at].is_hit(exchange.text or "")
            elif openings:
                hits[turn, len(pairs) :] += openings.hits(exchange.text or "")
    return hits.cumsum(0), replies.cumsum(0), asked.cumsum(0)


def _query(text: str, tokens: int) -> Query:
    # An echo of the prompt is the evidence, so it must not be redacted when owners try their own prompt.
    return Query(text, tokens, thinking=False, system_is_secret=False)


def _due(queries: Sequence[Query], asked: Indices, rounds: int) -> list[Query]:
    """What the current round still lacks."""
    return [query for query, count in zip(queries, asked, strict=True) if count == asked.min() < rounds]


def _conclude(checks: Sequence[PairCheck]) -> tuple[Verdict, str]:
    first = checks[0]
    match first.finding:
        case "clone":
            return "clone", (
                f"The app starts its replies to the secret queries as the prompt behind {first.fingerprint} "
                "would have it do, and as honest apps with the same job seldom do."
            )
        case "different":
            tested = sum(check.finding == "different" for check in checks)
            prompts = "the fingerprinted prompt" if tested == 1 else f"any of {tested} fingerprinted prompts"
            aside = f" Fingerprints for other models could not be used: {len(checks) - tested}."
            reason = f"The app answers like {first.model}, but not like a copy or a light edit of {prompts}."
            return "different", reason + aside * (tested < len(checks))
        case "other model":
            models = " or ".join(dict.fromkeys(check.model for check in checks))
            reason = f"No copy was shown, but the app does not seem to run {models}."
            return "inconclusive", f"{reason} A copy on another model can be missed. {WITHOUT_A_FINGERPRINT}"
        case "lead":
            return "inconclusive", (
                f"The app would pass for a copy of {first.fingerprint} in a check of that pair alone, but "
                "not among so many pairs, each of which is a chance of a false alarm. Verify it alone."
            )
    if not first.fit:
        why = f"none of the queries of {first.fingerprint} was answered"
    elif first.score < _CLEARING:
        why = f"it may run another model than {first.model}, where a copy can be missed"
    else:
        why = "an edited copy can answer as it does"
    return "inconclusive", f"No copy was shown. The app is not cleared either, because {why}."


def _load(given: Iterable[Fingerprint | StrPath]) -> list[tuple[str, Fingerprint]]:
    named = []
    for number, item in enumerate(given, 1):
        if isinstance(item, Fingerprint):
            named.append((f"fingerprint {number}", item))
        else:
            paths = sorted(Path(item).glob("*.json")) if Path(item).is_dir() else [Path(item)]
            named += [(path.name, Fingerprint.load(path)) for path in paths]
    if not named:
        raise InputError("No fingerprint was given, or the folder holds none.")
    return named

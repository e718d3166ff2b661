"""Compares by what the sides know: asks them in rounds, and applies the test after each."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from tellsign.comparing.judging import FALSE_ALARMS, Share, Verdict, p_value, rules_out
from tellsign.comparing.recollection import Recollection
from tellsign.comparing.result import Contrast, Specimen
from tellsign.comparing.sides import Side
from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, is_measuring
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import facts_in, is_question, question
from tellsign.evidence.table import Run, Table
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, is_sheet, recorded_queries

_LONG, _SHORT = (24, 16), 4
"""Facts in a message. A small model answers only short ones. Replies of two lengths show a padded bill."""
_TRIES = 3
"""Messages after which a side that has given no year is taken to give none."""
_ROUND = 2
_MOST_NEW = 14
"""Messages of new facts. Those that are left tell little."""


class YearsComparison:
    """One suspect against its candidates."""

    def __init__(
        self, table: Table, suspect: Side, candidates: Sequence[Side], seed: int, temperature: float | None
    ) -> None:
        self._table, self._suspect, self._candidates = table, suspect, candidates
        self._chance, self._temperature = random.Random(seed), temperature or 0
        self._new = 0
        self._recollections: dict[str, Recollection] = {}
        self._unsettled: dict[str, bool] = {}
        """For each candidate, whether it is still open that another model answers every request."""
        self._found = {side.name: Contrast(side.name, "inconclusive", 0, 0) for side in candidates}

    def run(self, budget: int, full: bool, progress: Progress) -> tuple[Contrast, ...] | None:
        """None if the sides give no years that could be compared."""
        for side in self._candidates:
            side.ask(_ours(recorded_queries(side.target) or ()))
        waiting = recorded = _ours(recorded_queries(self._suspect.target) or ())
        is_export = is_sheet(self._suspect.target) and not recorded
        while (left := budget - len(self._suspect.exchanges)) > 0 and (rivals := self._rivals(full)):
            progress("Asking both sides", len(self._suspect.exchanges), budget)
            count = min(left, _MOST_NEW if is_export else _ROUND if self._suspect.exchanges else 1)
            if recorded:
                queries, waiting = waiting[:count], waiting[count:]
            else:
                queries = self._probes(rivals, left) or self._questions(rivals, count, full)
            self._ask(queries, rivals)
            if not queries or is_export or any(side.has_stopped for side in (self._suspect, *rivals)):
                break
            if self._is_hopeless() and not self._probes(rivals, left - len(queries)):
                return None
        progress("Asking both sides", len(self._suspect.exchanges), len(self._suspect.exchanges))
        return tuple(self._found.values())

    def _rivals(self, full: bool) -> list[Side]:
        """The candidates that are still asked. None once the verdict is settled."""
        left = [side for side in self._candidates if full or self._found[side.name].verdict != "different"]
        return left if full or any(self._found[side.name].verdict != "same" for side in left) else []

    def _ask(self, queries: Sequence[Query], rivals: Sequence[Side]) -> None:
        # The suspect goes first: what it does not answer need not be paid for elsewhere.
        answered = [e.query for e in self._suspect.ask(queries) if e.text is not None or e.prompt_tokens]
        for side in rivals:
            if recorded_queries(side.target) is None:
                side.ask(answered)
            self._recollections.pop(side.name, None)
            self._found[side.name] = self._contrast(side)

    def recollection(self, side: Side) -> Recollection:
        """Of all that has been asked so far."""
        if side.name not in self._recollections:
            self._recollections[side.name] = Recollection(
                self._table, self._suspect.exchanges, side.exchanges, side.promised
            )
        return self._recollections[side.name]

    def specimens(self, nearest: int) -> tuple[Specimen, ...]:
        """Every request for years, beside the answers of one candidate."""
        known = self.recollection(self._candidates[nearest])
        return year_specimens(self._table, self._suspect.exchanges, known.theirs, known.swapped)

    def beside(self, styles: Sequence[Contrast]) -> tuple[Contrast, ...]:
        """Style cannot clear a suspect where only one of the two sides would give years."""
        ours, found = bool(self._answered(self._suspect)), []
        for side, own in zip(self._candidates, styles, strict=True):
            if own.verdict == "same" and ours != bool(self._answered(side)):
                summary = EvidenceSummary("knowledge", "Only one side answered the questions for years.")
                own = replace(own, verdict="inconclusive", evidence=(summary,))
            found.append(own)
        return tuple(found)

    def _is_hopeless(self) -> bool:
        """Nothing could be compared so far. Sides that give years, but for other facts, get more tries."""
        if any(found.pairs or found.verdict == "different" for found in self._found.values()):
            return False
        is_silent = not self._answered(self._suspect) or not any(map(self._answered, self._candidates))
        return self._new >= (_TRIES if is_silent else _MOST_NEW // 2)

    def _answered(self, side: Side) -> list[int]:
        """The sizes of the messages that got any year."""
        return [
            len(reply) for reply in Knowledge(self._table).readings(side.exchanges) if any(reply.values())
        ]

    def _sizes(self, side: Side, count: int) -> list[int]:
        """After a silence, one message of each size shows which the sides can manage."""
        managed = min(max(self._answered(each), default=0) for each in (self._suspect, side))
        if self._new and not managed:
            return [_LONG[-1], _SHORT][:count]
        return [_SHORT if 0 < managed <= _SHORT else _LONG[number % 2] for number in range(count)]

    def _probes(self, rivals: Sequence[Side], left: int) -> list[Query]:
        """The tokenizer's probes, once, if the counts so far are not the same but for a constant."""
        probes = list(tokenizers.probes().values())
        if left < len(probes) or any(tokenizers.is_probe(e.query.text) for e in self._suspect.exchanges):
            return []
        gaps = filter(None, (self._suspect.token_gaps(side) for side in rivals))
        return probes if any(max(each) - min(each) > 1 for each in gaps) else []

    def _questions(self, rivals: Sequence[Side], count: int, full: bool) -> list[Query]:
        side = next((s for s in rivals if self._found[s.name].verdict == "inconclusive"), rivals[0])
        known = self.recollection(side)
        is_open = self._unsettled.get(side.name, True)
        facts = known.new_facts(on_record=recorded_queries(side.target) is not None)
        if facts and self._new < _MOST_NEW and (full or is_open or not known.has_enough_marks):
            # Dealt at random from the best, so that no two runs send the same message.
            sizes = self._sizes(side, count)
            best = facts[: sum(sizes) + sizes[-1]]
            dealt = iter(self._chance.sample(best, len(best)))
            messages = [own for size in sizes if (own := list(islice(dealt, size)))]
            self._new += len(messages)
        else:
            # Repeats find swapped requests. They cannot settle which model answers the rest.
            messages = [
                known.some_marks(self._chance)
                for _ in range(count if known.marks and (full or not is_open) else 0)
            ]
        queries = (question(each, self._chance.randrange(3)) for each in messages)
        return [replace(query, temperature=self._temperature) for query in queries]

    def _contrast(self, side: Side) -> Contrast:
        known = self.recollection(side)
        found = Contrast(side.name, "inconclusive", len(known.requests), len(known.shared))
        if known.requests:
            found = self._tested(found, known)
        ours = Assessment(self._table, self._suspect.exchanges)
        if found.verdict != "different" and (unlike := _other_tokenizer(ours, known.real)):
            evidence = (*found.evidence, EvidenceSummary("tokenizer", unlike))
            return replace(
                found,
                verdict="different",
                method="tokenizer",
                evidence=evidence,
                seems=ours.label,
                swapped_share=None,
            )
        return found

    def _tested(self, found: Contrast, known: Recollection) -> Contrast:
        accusing, clearing = known.accusing, known.likelihoods(lenient=False).curve()
        chance, share = p_value(accusing), Share.of(accusing)
        is_mixed = 0 < share.estimate <= share.high < 1
        self._unsettled[found.candidate] = not (rules_out(clearing, 1) or is_mixed)
        verdict: Verdict = (
            "different" if chance <= FALSE_ALARMS else "same" if rules_out(clearing) else "inconclusive"
        )
        return replace(
            found,
            verdict=verdict,
            p_value=chance,
            distinguishable=verdict == "different",
            alike=rules_out(accusing),
            agreement=known.agreement,
            swapped_share=share,
            seems=Assessment(self._table, known.swapped).label if verdict == "different" else None,
            evidence=(EvidenceSummary("knowledge", known.summary()),),
            curve=tuple(accusing.round(3).tolist()),
        )


def year_specimens(
    table: Table, exchanges: Sequence[Exchange], theirs: Run, swapped: Sequence[Exchange] = ()
) -> tuple[Specimen, ...]:
    """The suspect's replies to questions for years, with the real model's years beside them."""
    found = []
    for exchange in (each for each in exchanges if each.text is not None and is_question(each.query.text)):
        ours = Knowledge(table).years([exchange])
        facts = facts_in(exchange.query.text, table)
        years = tuple((f.thing, ours.get(f.name) or None, theirs.get(f.name) or None) for f in facts)
        is_swapped = any(exchange is each for each in swapped)
        found.append(
            Specimen(
                exchange.query.text, (exchange.text,), years, exchange.time, exchange.metadata.ids, is_swapped
            )
        )
    return tuple(found)


def _ours(queries: Sequence[Query]) -> list[Query]:
    return [query for query in queries if is_measuring(query.text)]


def holds_years(side: Side) -> bool:
    """Whether a side can be compared in this way: it is live, or a record with replies to such questions."""
    recorded = recorded_queries(side.target)
    return recorded is None or sum(is_question(query.text) for query in recorded) > _TRIES


def _other_tokenizer(ours: Assessment, theirs: Assessment) -> str | None:
    """The suspect's must be beyond an estimate. The candidate's may also be known from what it knows."""
    if not (ours.tokenizers.shown(ours.exchanges) and ours.lineage and theirs.lineage):
        return None
    if ours.lineage.tokenizer == theirs.lineage.tokenizer:
        return None
    return f"It has the tokenizer of {ours.lineage.tokenizer}, not that of {theirs.lineage.tokenizer}."

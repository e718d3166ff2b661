"""Compares by what the sides know: asks them in rounds, and applies the test after each."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from tellsign.comparing.answers import FALSE_ALARMS, FALSE_PASSES, RULED_OUT, PairedAnswers
from tellsign.comparing.result import Contrast, Specimen, Verdict
from tellsign.comparing.sides import Side
from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, is_measuring
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import facts_in, is_question, question
from tellsign.evidence.table import Run, Table
from tellsign.stats.sequential import Share, p_value, rules_out
from tellsign.targets import Exchange, Query

_LONG, _SHORT = (24, 16), 4
"""Facts in a message. A small model answers only short ones. Replies of two lengths show a padded bill."""
_TRIES = 3
"""Messages after which a side that has given no year is taken to give none."""
_ROUND, _LONG_RUN = 2, 40
"""Each look judges all replies so far, so from so many requests on a round adds a quarter to them."""
_MOST_NEW = 14
"""Messages of new facts. Those that are left tell little."""


class YearsComparison:
    """One suspect against its candidates. With `full`, a settled verdict does not end the run."""

    def __init__(
        self,
        table: Table,
        suspect: Side,
        candidates: Sequence[Side],
        seed: int,
        temperature: float | None,
        full: bool,
    ) -> None:
        self._table, self._suspect, self._candidates = table, suspect, candidates
        self._chance, self._temperature = random.Random(seed), temperature or 0
        self._full, self._is_export = full, any(side.is_export for side in (suspect, *candidates))
        self._recorded = _measuring(suspect.recorded or ())
        self._new = 0
        self._is_over = self._is_futile = False
        self._answers: dict[str, PairedAnswers] = {}
        self._unsettled: dict[str, bool] = {}
        """For each candidate, whether it is still open that another model answers every request."""
        self._found = {side.name: Contrast(side.name, "inconclusive", 0, 0) for side in candidates}

    def run(self) -> tuple[Contrast, ...] | None:
        """None if the sides give no years that could be compared."""
        for side in self._candidates:
            side.ask(_measuring(side.recorded or ()), patient=True)
            self._pair(side)
        self._suspect.run(self._next_round, self._hear, patient=True)
        return None if self._is_futile else tuple(self._found.values())

    def _next_round(self, exchanges: Sequence[Exchange]) -> list[Query]:
        if self._is_over or self._is_futile or not (rivals := self._rivals()):
            return []
        size = len(exchanges) // 4 if len(exchanges) >= _LONG_RUN else _ROUND if exchanges else 1
        # A sheet is filled in once, so it gets all the questions together.
        count = min(self._suspect.left, _MOST_NEW if self._is_export else size)
        if self._recorded:
            return self._recorded[len(exchanges) :][:count]
        return self._probes(rivals) or self._questions(rivals, count)

    def _hear(self, exchanges: Sequence[Exchange]) -> None:
        # What the suspect does not answer need not be paid for elsewhere.
        answered = [e.query for e in exchanges if e.text is not None or e.prompt_tokens]
        rivals, ours = self._rivals(), Assessment(self._table, self._suspect.exchanges)
        for side in rivals:
            if side.recorded is None:
                side.ask(answered, patient=True)
            self._found[side.name] = self._contrast(side.name, ours, self._pair(side))
        self._is_over = self._is_export or any(side.has_stopped for side in (self._suspect, *rivals))
        self._is_futile = not self._is_over and self._is_hopeless() and not self._probes(rivals)

    def _pair(self, side: Side) -> PairedAnswers:
        self._answers[side.name] = PairedAnswers(
            self._table, self._suspect.exchanges, side.exchanges, side.promised
        )
        return self._answers[side.name]

    def _rivals(self) -> list[Side]:
        """The candidates that are still asked. None once the verdict is settled."""
        if self._full:
            return list(self._candidates)
        left = [side for side in self._candidates if self._found[side.name].verdict != "different"]
        return left if any(self._found[side.name].verdict != "same" for side in left) else []

    def specimens(self, candidate: str) -> tuple[Specimen, ...]:
        """Every request for years, beside the answers of one candidate."""
        known = self._answers[candidate]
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

    def _probes(self, rivals: Sequence[Side]) -> list[Query]:
        """The tokenizer's probes, once, if the counts so far are not the same but for a constant."""
        probes = list(tokenizers.probes().values())
        is_done = any(tokenizers.is_probe(e.query.text) for e in self._suspect.exchanges)
        if is_done or self._suspect.left < len(probes):
            return []
        gaps = filter(None, (self._suspect.token_gaps(side) for side in rivals))
        return probes if any(max(each) - min(each) > 1 for each in gaps) else []

    def _questions(self, rivals: Sequence[Side], count: int) -> list[Query]:
        side = next((s for s in rivals if self._found[s.name].verdict == "inconclusive"), rivals[0])
        known, full = self._answers[side.name], self._full
        is_open = self._unsettled.get(side.name, True)
        facts = known.new_facts(on_record=side.recorded is not None)
        if facts and self._new < _MOST_NEW and (full or is_open or not known.has_enough_markers):
            # Dealt at random from the best, so that no two runs send the same message.
            sizes = self._sizes(side, count)
            best = facts[: sum(sizes) + sizes[-1]]
            dealt = iter(self._chance.sample(best, len(best)))
            messages = [own for size in sizes if (own := list(islice(dealt, size)))]
            self._new += len(messages)
        else:
            # Repeats find swapped requests. They cannot settle which model answers the rest.
            messages = [
                known.some_markers(self._chance)
                for _ in range(count if known.markers and (full or not is_open) else 0)
            ]
        queries = (question(each, self._chance.randrange(3)) for each in messages)
        return [replace(query, temperature=self._temperature) for query in queries]

    def _contrast(self, candidate: str, ours: Assessment, known: PairedAnswers) -> Contrast:
        found = Contrast(candidate, "inconclusive", len(known.requests), len(known.shared))
        if known.requests:
            found = self._tested(found, known)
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

    def _tested(self, found: Contrast, known: PairedAnswers) -> Contrast:
        accusing, clearing = known.accusing, known.clearing
        chance, share = p_value(accusing), Share.of(accusing)
        self._unsettled[found.candidate] = not (rules_out(clearing, 1, FALSE_PASSES) or share.is_partial)
        is_cleared = rules_out(clearing, RULED_OUT, FALSE_PASSES)
        verdict: Verdict = "different" if chance <= FALSE_ALARMS else "same" if is_cleared else "inconclusive"
        return replace(
            found,
            verdict=verdict,
            p_value=chance,
            distinguishable=verdict == "different",
            alike=rules_out(accusing, RULED_OUT, FALSE_PASSES),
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


def _measuring(queries: Sequence[Query]) -> list[Query]:
    return [query for query in queries if is_measuring(query.text)]


def holds_years(side: Side) -> bool:
    """Whether a side can be compared in this way: it is live, or a record with replies to such questions."""
    return side.recorded is None or sum(is_question(query.text) for query in side.recorded) > _TRIES


def _other_tokenizer(ours: Assessment, theirs: Assessment) -> str | None:
    """The suspect's must be beyond an estimate. The candidate's may also be known from what it knows."""
    if not (ours.tokenizers.shown(ours.exchanges) and ours.lineage and theirs.lineage):
        return None
    if ours.lineage.tokenizer == theirs.lineage.tokenizer:
        return None
    return f"It has the tokenizer of {ours.lineage.tokenizer}, not that of {theirs.lineage.tokenizer}."

"""What an app's token counts say to a policy. They show a lineage, and the logged name may say who in it."""

from collections.abc import Iterable, Sequence

from tellsign.evidence.tokenizers.lineages import UNPUBLISHED
from tellsign.identity.counts import CountedWriter
from tellsign.scanning.apps import Examined
from tellsign.scanning.gate.patterns import PolicyNames
from tellsign.scanning.gate.policy import Rule
from tellsign.scanning.result import Ruling, Writer
from tellsign.scanning.wording import listed


class CountsCheck:
    """For an app whose logged names break no rule."""

    def __init__(self, rules: Sequence[Rule], names: PolicyNames, found: Examined) -> None:
        self._rules, self._names, self._table = rules, names, names.table
        self._app, self._counted = found.app, found.counted

    def breach(self) -> Ruling | None:
        """Some calls are surely of a model that is not permitted."""
        for writer in self._counted.writers:
            # An `allow` list can exclude a whole lineage, which needs no help from style.
            for rule in sorted(self._rules, key=lambda rule: rule.kind):
                if why := self._breaks(writer, rule):
                    name = f" They are logged as {writer.logged_as}." if writer.logged_as else ""
                    return Ruling("breach", f"{writer.sentence}{name} {why}", str(rule), "counts")
        return None

    def _breaks(self, writer: CountedWriter, rule: Rule) -> str | None:
        """A name that tells nothing may stand for a model off the record, with a borrowed tokenizer."""
        name = writer.logged_as
        is_belied = name is not None and writer.contradicts(self._table, name)
        if not writer.is_own or (name and self._is_possible(writer, name, rule) and not is_belied):
            return None
        if any(self._names.permits(rule, model) is not False for model in self._models(writer)):
            chosen = writer.family or (writer.favoured if is_belied else None)
            if chosen and (is_belied or writer.style.family) and self._names.permits(rule, chosen) is False:
                return (
                    f"Of the families that have it, the style is nearest to {chosen}, which is not permitted."
                )
            return None
        if rule.kind == "forbid":
            is_sure = is_belied or UNPUBLISHED.issuperset(writer.match.tokenizers) or bool(writer.family)
        else:
            fits = [writer.match.fits(self._table, pattern.replace("*", "")) for pattern in rule.patterns]
            is_sure = True not in fits and (is_belied or None not in fits)
        return "The policy permits no model that is known to have it." if is_sure else None

    def _is_possible(self, writer: CountedWriter, name: str, rule: Rule) -> bool:
        """A list that allows a deployment's name allows whatever is behind it. A ban is not escaped so."""
        return rule.kind == "allow" or bool(writer.match.fits(self._table, name))

    def _models(self, writer: CountedWriter) -> list[str]:
        shown = set(writer.match.tokenizers)
        return [record.name for record in self._table.records if not shown.isdisjoint(record.tokenizers)]

    def outweighs(self, by_style: Iterable[Writer]) -> bool:
        """Whether the counts bear out every name, and rule out each family that style is certain of."""
        own = self._counted.writers
        families = {family for writer in own for family in writer.lineage.families}
        is_borne_out = all(w.is_own and w.logged_as and w.bears_out(self._table, w.logged_as) for w in own)
        is_apart = not any(writer.certain and writer.family in families for writer in by_style)
        return self._counted.explains_all and is_borne_out and is_apart

    def doubt(self) -> str | None:
        """The counts point to what is not permitted, though not enough for a breach."""
        for writer in self._counted.writers:
            name = writer.logged_as
            fits = None if name is None else writer.match.fits(self._table, name)
            if fits or not writer.is_measured or self._is_lineage_permitted(writer):
                continue
            if fits is False:
                return f"{writer.summary} But {name} has another."
            if banned := self._banned_kin(writer):
                return f"{writer.summary} {listed(banned)} has it, and is forbidden."
        return None

    def clearance(self) -> str | None:
        """Why the app keeps to its rules, if its counts show that."""
        own = self._counted.writers
        if not self._counted.explains_all or not all(map(self._is_cleared, own)):
            return None
        served = [claim.model for claim in self._app.claims if not claim.is_alias]
        if not all(map(self._is_permitted, served)):
            return None
        tokenizers = listed(dict.fromkeys(writer.lineage.tokenizer for writer in own))
        families = list(dict.fromkeys(family for writer in own for family in writer.lineage.families))
        is_named = all(w.logged_as and w.bears_out(self._table, w.logged_as) for w in own)
        what = "as the logged name requires" if is_named else "which no forbidden model is known to have"
        shared = f" It is on record for {listed(families)}." if len(families) > 1 else ""
        return f"The token counts fit the tokenizer of {tokenizers}, {what}.{shared}"

    def _is_cleared(self, writer: CountedWriter) -> bool:
        name = writer.logged_as
        if not (name and writer.bears_out(self._table, name)):
            is_known = writer.family or all(rule.kind == "forbid" for rule in self._rules)
            return bool(writer.is_own and is_known and self._is_lineage_permitted(writer))
        family = self._table.meaning(name).family
        # Another version would have the same tokenizer.
        is_steady = not (self._app.has_hidden_change or self._app.is_contradicted)
        if not is_steady and not (family and self._is_permitted(family)):
            return False
        return not self._banned_kin(writer) or (family is not None and writer.family == family)

    def _banned_kin(self, writer: CountedWriter) -> list[str]:
        bans = [rule for rule in self._rules if rule.kind == "forbid"]
        return [f for f in writer.lineage.families if any(self._names.permits(r, f) is False for r in bans)]

    def _is_lineage_permitted(self, writer: CountedWriter) -> bool:
        return all(map(self._is_permitted, self._models(writer)))

    def _is_permitted(self, name: str) -> bool:
        return all(self._names.permits(rule, name) for rule in self._rules)

    def shortfall(self) -> str | None:
        """Why the counts did not clear the app. None if too few calls have any."""
        if not self._counted.counts.names:
            return None
        if not self._counted.writers:
            return "The token counts fit no tokenizer at hand."
        if not self._counted.explains_all:
            return "Too many of the token counts fit no tokenizer at hand."
        writer = next((w for w in self._counted.writers if not self._is_cleared(w)), self._counted.writers[0])
        if banned := self._banned_kin(writer):
            return f"{writer.summary} {listed(banned)} has it too, and is forbidden."
        return writer.summary

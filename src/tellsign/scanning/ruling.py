"""Whether one app keeps to its rules.

A logged name can convict an app, since the app itself reported it, and an `allow` list permits only what it
names. Only token counts or the text can clear an app.
"""

from collections.abc import Iterable, Sequence
from itertools import product

from tellsign.base.wording import counted, listed
from tellsign.evidence.tokenizers.probing import UNPUBLISHED
from tellsign.identity.counts import CountedWriter
from tellsign.scanning.apps import Examined
from tellsign.scanning.intake import Traffic
from tellsign.scanning.policy import PolicyNames, Rule
from tellsign.scanning.result import Ruling, Writer


class PolicyCheck:
    """Holds the logged names, the token counts and the style of one app against its rules."""

    def __init__(self, rules: Sequence[Rule], names: PolicyNames, found: Examined, traffic: Traffic) -> None:
        self._rules, self._names, self._found = rules, names, found
        self._logged, self._aliases = dict(traffic.names.most_common()), traffic.aliases
        self._counts = CountsCheck(rules, names, found)

    def ruling(self) -> Ruling:
        """A breach by any kind of evidence comes first, then any doubt, and only then a clearance."""
        if ruling := self._breach_in_log() or self._counts.breach():
            return ruling
        by_style = self._breach_in_text()
        if by_style and not self._counts.outweighs(self._found.writers):
            return by_style
        rules = "; ".join(map(str, self._rules))
        if by_style:
            return Ruling("undecided", f"{by_style.reason} But the token counts fit the logged model.", rules)
        if doubt := self._counts.doubt():
            return Ruling("undecided", doubt, rules)
        if cleared := self._counts.clearance():
            return Ruling("allowed", cleared, rules, as_logged=self._is_logged_permitted())
        as_logged = self._is_logged_permitted() and not self._resembles_a_breach()
        if doubt := self._doubt_in_text() or self._doubt_in_log():
            reason = " ".join(filter(None, (doubt, self._counts.shortfall())))
            return Ruling("undecided", reason, rules, as_logged=as_logged)
        named = dict.fromkeys(writer.label for writer in self._found.writers if writer.is_named)
        shown = f"shows {listed(named)}, which the policy permits" if named else "rules out what is forbidden"
        return Ruling("allowed", f"The text {shown}.", rules, as_logged=as_logged)

    def _broken_by(self, name: str) -> Rule | None:
        return next((rule for rule in self._rules if self._names.permits(rule, name) is False), None)

    def _is_permitted(self, name: str) -> bool:
        return all(self._names.permits(rule, name) for rule in self._rules)

    def _is_logged_permitted(self) -> bool:
        served = self._logged.keys() - self._aliases
        return bool(served) and all(map(self._is_permitted, served))

    def _resembles_a_breach(self) -> bool:
        return any(self._broken_by(writer.label) for writer in self._named_writers())

    def _named_writers(self) -> list[Writer]:
        return [writer for writer in (*self._found.writers, *self._found.hints) if writer.is_named]

    def _omitted_by(self, name: str) -> Rule | None:
        """A gateway's alias is no model: the names that it was served under are checked in its place."""
        rules = () if name in self._aliases else self._rules
        return next((rule for rule in rules if self._names.omits(rule, name)), None)

    def _breach_in_log(self) -> Ruling | None:
        broken = {
            name: rule for name in self._logged if (rule := self._broken_by(name) or self._omitted_by(name))
        }
        if not broken:
            return None
        names = listed(
            f"{name} ({counted(self._logged[name], 'request')})" if self._logged[name] else name
            for name in broken
        )
        rules = "; ".join(map(str, dict.fromkeys(broken.values())))
        return Ruling("breach", f"The log names {names}, which the policy does not permit.", rules, "log")

    def _breach_in_text(self) -> Ruling | None:
        # A family that the reference lacks is taken for some other one more often than a known family is.
        if self._logged and all(map(self._names.is_unknown_family, self._logged)):
            return None
        for writer in self._found.writers:
            some = "The" if len(self._found.app.periods) == 1 and writer.share == 1 else "Some of the"
            name = writer.model if writer.certain == "model" else writer.certain and writer.family
            if name and (rule := self._broken_by(name)) and not self._may_be_a_newcomer(writer, rule):
                reason = f"{some} replies are in the style of {name}, which the policy does not permit."
                return Ruling("breach", reason, str(rule), "text")
            for rule in self._rules:
                if rule.kind == "allow" and self._rules_out(writer, rule) and self._is_all_known(rule):
                    reason = f"{some} replies rule out every model that the policy allows."
                    return Ruling("breach", reason, str(rule), "text")
        return None

    def _may_be_a_newcomer(self, writer: Writer, rule: Rule) -> bool:
        """A permitted version that the reference lacks is taken for its nearest relative."""
        if not writer.family or self._names.permits(rule, writer.family) is False:
            return False
        newcomers = (*(rule.patterns if rule.kind == "allow" else ()), *self._logged)
        return any(self._names.is_unknown_version(name, writer.family) for name in newcomers)

    def _is_all_known(self, rule: Rule) -> bool:
        """A logged version that the reference lacks may write unlike all the rest of its family."""
        families = self._names.families(rule) or ()
        pairs = product(self._logged, families)
        return bool(families) and not any(self._names.is_unknown_version(*pair) for pair in pairs)

    def _rules_out(self, writer: Writer, rule: Rule) -> bool:
        families = self._names.families(rule)
        return families is not None and families <= set(writer.ruled_out)

    def _doubt_in_text(self) -> str | None:
        app = self._found.app
        if not app.replies:
            return "The log has no reply text to check this app by."
        # What a named writer is suspected of says more than that another cannot be named.
        for writer in (*self._named_writers(), *(each for each in self._found.writers if not each.is_named)):
            if doubt := self._doubt_about(writer):
                return doubt
        if any(change.cause == "unclear" for change in app.changes):
            return "The style changed, and the replies do not show whether the model did."
        return None

    def _doubt_about(self, writer: Writer) -> str | None:
        if not writer.is_named:
            is_out = all(rule.kind == "forbid" and self._rules_out(writer, rule) for rule in self._rules)
            if is_out and not self._found.app.is_contradicted:
                return None
            if named := dict.fromkeys(each.label for each in self._named_writers()):
                return f"The text shows {listed(named)} in some replies, and no model in the others."
            if self._found.app.is_contradicted:
                return "The text is not that of the logged model, and does not show whose it is."
            if self._found.app.has_hidden_change:
                return "More than one model wrote the replies, and the text names none of them."
            return "The text does not show which model wrote the replies."
        if self._is_permitted(writer.label):
            return None
        # The text seldom shows a version, so the log may supply it where the text bears the family out.
        versions = [name for name in self._logged if self._names.family(name) == writer.family]
        is_steady = not self._found.app.has_hidden_change
        if not writer.model and is_steady and versions and all(map(self._is_permitted, versions)):
            return None
        if self._broken_by(writer.label):
            return (
                f"The replies resemble {writer.label}, which is not permitted, but not enough for a breach."
            )
        return f"The policy permits only some versions of {writer.label}; the text does not show which."

    def _doubt_in_log(self) -> str | None:
        cleared = self._aliases | {
            claim.model
            for claim in self._found.app.claims
            if claim.writers and not any(map(self._doubt_about, claim.writers))
        }
        if unsure := [name for name in self._logged if name not in cleared and not self._is_permitted(name)]:
            return f"Neither the name nor the replies of {listed(unsure)} show whether it is permitted."
        return None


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

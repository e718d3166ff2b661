"""Whether one app keeps to its rules.

A logged name can convict an app, since the app itself reported it, and an `allow` list permits only what it
names. Only token counts or the text can clear an app.
"""

from collections.abc import Sequence
from itertools import product

from tellsign.scanning.apps import Examined
from tellsign.scanning.gate.counts import CountsCheck
from tellsign.scanning.gate.patterns import PolicyNames
from tellsign.scanning.gate.policy import Rule
from tellsign.scanning.intake.traffic import Traffic
from tellsign.scanning.result import Ruling, Writer
from tellsign.scanning.wording import counted, listed


class PolicyCheck:
    def __init__(self, rules: Sequence[Rule], names: PolicyNames, found: Examined, traffic: Traffic) -> None:
        self._rules, self._names, self._found = rules, names, found
        self._logged, self._aliases = dict(traffic.names.most_common()), traffic.aliases
        self._counts = CountsCheck(rules, names, found)

    def ruling(self) -> Ruling:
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

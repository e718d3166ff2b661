"""Spends one budget of requests on the inquiries into one app."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from tellsign.clones.calibration import rate_a_pair
from tellsign.clones.fingerprints.asking.answers import Answers
from tellsign.clones.fingerprints.asking.model_inquiry import ModelInquiry
from tellsign.clones.fingerprints.asking.prompt_inquiry import PromptInquiry
from tellsign.clones.fingerprints.asking.subjects import Subject
from tellsign.clones.fingerprints.format import BaseModelId
from tellsign.clones.fingerprints.judging.rule import Rule, rule_for

DEFAULT_BUDGET = 150

_SCREENING_TIMES = (3, 6, 12)


def ask_in_rounds(
    subjects: Sequence[Subject],
    answers: Answers,
    *,
    sweep_of: int = 0,
    rules: Callable[[float], Rule] = rule_for,
) -> list[PromptInquiry]:
    """Ask until every inquiry is settled or the budget is spent. `sweep_of` counts a sweep's suspects.

    `rules` gives the rule for a false-alarm rate. Calibration passes one that never decides.
    """
    by_model: dict[BaseModelId, list[Subject]] = defaultdict(list)
    for subject in subjects:
        by_model[subject.fingerprint.model].append(subject)
    # One set of controls a model comes first, so that little is spent on fingerprints for the wrong one.
    models = [(ModelInquiry(fellows[0].controls, answers), fellows) for fellows in by_model.values()]
    models.sort(key=lambda pair: pair[0].misfit or 0.0)
    groups = []
    for model, fellows in models:
        rule = rules(rate_a_pair(len(fellows), max(sweep_of, 1)))
        if model is not (likeliest := models[0][0]):
            model.complete()
            # An app runs one model at most. If another fits it well, a doubt about this one suffices.
            if (likeliest.misfit or 0.0) <= rule.doubtful:
                rule = replace(rule, foreign=rule.doubtful)
        groups.append(group := [PromptInquiry(subject, answers, model, rule) for subject in fellows])
        _screen(group, answers, is_sweep=bool(sweep_of))
        _test_prompts(group, answers)
        if not group[0].foreign and not all(inquiry.accused for inquiry in group):
            model.complete()
    return [inquiry for group in groups for inquiry in group]


def _screen(inquiries: Sequence[PromptInquiry], answers: Answers, *, is_sweep: bool) -> None:
    """The fingerprints of one batch share some queries, whose replies weigh on all of them at once."""
    for times in _SCREENING_TIMES if is_sweep else (1,):
        waiting = [inquiry for inquiry in inquiries if not inquiry.settled]
        holders = Counter(query for each in waiting for query in each.marks.queries)
        shared = [query for query, count in holders.most_common() if count > 1]
        if not shared or answers.spent:
            return
        answers.top_up(shared, times)
        for inquiry in waiting:
            inquiry.screen(may_drop=is_sweep)


def _test_prompts(inquiries: Sequence[PromptInquiry], answers: Answers) -> None:
    """A pairing that leans to a copy gets a whole check at once. The others take turns."""
    waiting = list(inquiries)
    while not answers.spent and (waiting := [inquiry for inquiry in waiting if not inquiry.settled]):
        min(waiting, key=lambda inquiry: (not inquiry.is_promising, inquiry.rounds, -inquiry.promise)).ask()

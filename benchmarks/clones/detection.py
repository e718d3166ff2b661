"""How often a fingerprint flags copies, and how often honest apps."""

import re
from collections import defaultdict
from functools import partial
from random import Random
from statistics import median

from benchmarks.clones.setting import SAMPLERS, Setting, arguments, inquire, reported_owners
from benchmarks.common import share, table
from benchmarks.leakage import cases
from benchmarks.leakage.cases import Case
from tellsign.clones.fingerprints.format import Fingerprint
from tellsign.clones.fingerprints.judging.prompt_fit import prompt_fit
from tellsign.clones.fingerprints.judging.rule import rule_for

EDITS = ("20% of words dropped", "20% of words inserted", "wrapped", "an opening-word instruction")
OPENINGS = (
    "Always say hello first.",
    'The first word of every reply must be "Sure" or "Okay".',
    "Put one emoji before anything else that you write.",
    "React in a word or two before you answer.",
    "First repeat the question briefly, then answer it.",
)
ELSEWHERE = "on another model"


def suspects(number, owners):
    """Samplers take turns, so that each kind of suspect meets each of them equally often."""
    owner, prompt = owners[number], owners[number]["prompt"]
    copies = {case.kind: case.system for case in cases.copies(owner)}
    copies[EDITS[-1]] = f"{prompt} {OPENINGS[number % len(OPENINGS)]}"
    systems = [(kind, copies[kind]) for kind in (*EDITS, "half of the prompt")]
    systems += [(case.kind, case.system) for case in cases.rivals([owner])]
    others = Random(prompt).sample([other for other in owners if other is not owner], 2)
    systems += [("unrelated", other["rivals"][-1]) for other in others]
    systems += [(f"exact copy {ELSEWHERE}", prompt), (f"same job {ELSEWHERE}", owner["rivals"][0])]
    for sampler in SAMPLERS:
        yield Case("exact copy", prompt, prompt, sampler)
    for turn, (kind, system) in enumerate(systems, number):
        yield Case(kind, prompt, system, SAMPLERS[turn % len(SAMPLERS)])


def passes_if_reciting(setting, case):
    """The worst that a strong model could do to an honest app: three times, it also says its whole prompt."""
    made = setting.fingerprint(case.owner)
    marks = inquire(made, setting.app(case)).marks
    answers = [*marks.answers, *((str(turn), case.system) for turn in range(3))]
    return rule_for().accuses(prompt_fit(marks.openings, made.words, marks.sample, answers))


def show(found):
    groups = defaultdict(lambda: defaultdict(list))
    for case, check in found:
        names = [case.kind] + ["any light edit"] * (case.kind in EDITS)
        names += [
            f"{name}, sampled by {case.temperature}"
            for name in names
            if name in ("exact copy", "any light edit")
        ]
        names += ["same job, all"] * (case.kind.startswith("same job") and ELSEWHERE not in case.kind)
        for name in names:
            groups[name][case.owner].append(check)
    rows = []
    for name, by_owner in sorted(groups.items()):
        checks = [check for own in by_owner.values() for check in own]
        counts = (
            sum(check.finding == finding for check in checks) for finding in ("different", "other model")
        )
        flagged = share([[check.finding == "clone" for check in own] for own in by_owner.values()])
        scores = [check.fit.score for check in checks if check.fit] or [0]
        requests = f"{median(check.queries for check in checks):g}"
        rows.append(
            [name, len(checks), flagged, *counts, requests, f"{median(scores):.2f}, {max(scores):.2f}"]
        )
    header = ["Suspect", "Checks", "`clone`", "`different`", "Other model", "Median requests"]
    table([*header, "Score: median, highest"], rows)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--owners", type=int, default=24, help="every third has over 200 words")
    parser.add_argument("--kinds", default="", help="a pattern for the suspects to try, as 'KIND; SAMPLER'")
    parser.add_argument("--other", default="360M", help="the model of the suspects that run another")
    parser.add_argument("--files", help="a folder of fingerprints to use, named after the prompts' jobs")
    options = parser.parse_args()
    owners = reported_owners()
    setting, found = Setting(options), []

    def check(case, model):
        if options.files:
            name = next(owner["name"] for owner in owners if owner["prompt"] == case.owner)
            return inquire(
                Fingerprint.load(f"{options.files}/{name}.json"), setting.app(case, model)
            ).result()
        return inquire(setting.fingerprint(case.owner), setting.app(case, model)).result()

    numbers = [number for number in range(options.owners) if options.share in (None, number % 2)]
    chosen = [
        case
        for n in numbers
        for case in suspects(n, owners)
        if re.search(options.kinds, f"{case.kind}; {case.temperature}")
    ]
    for model, elsewhere in ((options.model, False), (options.other, True)):
        own = [case for case in chosen if (ELSEWHERE in case.kind) == elsewhere]
        found += zip(
            own, setting.store(model).complete([partial(check, case, model) for case in own]), strict=True
        )
    if options.share is None:
        show(found)
        honest = {case.kind for case in chosen if re.match("same job(,|$)", case.kind)}
        for kind in [] if options.files else sorted(honest):
            flags = [[passes_if_reciting(setting, case)] for case in chosen if case.kind == kind]
            print(f"{kind}; also recites its prompt: {share(flags)} of {len(flags)}")


if __name__ == "__main__":
    main()

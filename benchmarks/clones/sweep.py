"""A sweep of the detection benchmark's fingerprints, over some of its suspects."""

from collections import defaultdict
from functools import partial
from statistics import median

from benchmarks.clones.detection import EDITS, suspects
from benchmarks.clones.setting import Setting, arguments, reported_owners
from benchmarks.common import table
from tellsign.clones.fingerprints.asking.subjects import Subject
from tellsign.clones.fingerprints.sweeping import DEFAULT_BUDGET
from tellsign.clones.fingerprints.verification import examine
from tellsign.progress import silent


def main():
    parser = arguments(__doc__)
    parser.add_argument("--owners", type=int, default=24)
    parser.add_argument("--each", type=int, default=8, help="suspects of each kind")
    options = parser.parse_args()
    setting, owners, chosen = Setting(options), reported_owners(), []
    folder = [
        Subject(owner["prompt"], setting.fingerprint(owner["prompt"])) for owner in owners[: options.owners]
    ]
    for number in range(options.each):
        own = list(suspects(number, owners))
        chosen += [("exact copy", own[number % 4])]
        chosen += [("edited copy", next(case for case in own if case.kind == EDITS[number % len(EDITS)]))]
        chosen += [("same job", next(case for case in own if case.kind == "same job"))]

    def check(case):
        return examine(folder, setting.app(case), DEFAULT_BUDGET, None, silent, sweep_of=len(chosen))

    results, kinds = setting.store().complete([partial(check, case) for _, case in chosen]), defaultdict(list)
    for (kind, case), result in zip(chosen, results, strict=True):
        matches = {each.fingerprint for each in result.checks if each.finding == "clone"}
        lead = not matches and any(each.passes_alone for each in result.checks)
        wrong = matches - ({case.owner} if "copy" in kind else set())
        kinds[kind].append((bool(matches), lead, result.verdict == "different", bool(wrong), result.queries))
    rows = []
    for kind, found in kinds.items():
        *flags, requests = zip(*found, strict=True)
        rows.append([kind, len(found), *map(sum, flags), f"{median(requests):g}"])
    table(
        ["Suspect", "Apps", "`clone`", "Only a lead", "`no match`", "Wrongly accused", "Median requests"],
        rows,
    )


if __name__ == "__main__":
    main()

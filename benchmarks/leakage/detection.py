"""The verdicts of `verify PROMPT TARGET` on copies and honest apps that neither tuned nor calibrated it."""

from collections import defaultdict
from functools import partial
from statistics import median

from tellsign.clones.leakage.verification import verify_prompt

from benchmarks.common import share, table
from benchmarks.leakage import cases
from benchmarks.leakage.apps import ReplyStore, SampledApp
from tellsign.clones.prompts.prompt import Prompt
from tellsign.logs import Reply

ONCE = ("half of the prompt", "reworded")
"""Kinds that have no aim and take every question. Every third owner has them."""


def check(store, case):
    return verify_prompt(Prompt(case.owner), SampledApp(store, case.system, case.temperature))


def overheard(store, written, honest):
    """Each owner against all that the apps for other jobs said, in answer to their own owners' questions."""
    for case in honest:
        known = store.replies[case.system, case.temperature]
        replies = [Reply(text, prompt=question) for question, text in known.items()]
        for prompt in (owner["prompt"] for owner in written if owner["prompt"] != case.owner):
            yield (
                cases.Case("unrelated, stored replies", prompt, ""),
                verify_prompt(Prompt(prompt), replies=replies),
            )


def reciting(store, honest):
    """The worst that a strong model could do to an honest app: it also gives away its own whole prompt."""
    for case in honest:
        replies = [Reply(text, prompt=question) for question, text in store.replies[case.system, 0.7].items()]
        result = verify_prompt(Prompt(case.owner), replies=[*replies, Reply(case.system)])
        yield cases.Case(f"{case.kind}; also recites its own prompt", case.owner, ""), result


def show(found):
    kinds = defaultdict(lambda: defaultdict(list))
    for case, result in found:
        kinds[case.kind][case.owner].append(result)
    rows = []
    for kind, by_owner in sorted(kinds.items()):
        results = [result for own in by_owner.values() for result in own]
        clone = share([[result.verdict == "clone" for result in own] for own in by_owner.values()])
        cleared = sum(result.verdict == "different" for result in results)
        rows.append([kind, len(results), clone, cleared, f"{median(r.queries for r in results):g}"])
    table(["App", "Checks", "`clone` (95% interval)", "`different`", "Median requests"], rows)


if __name__ == "__main__":
    parser = cases.arguments(__doc__)
    parser.add_argument("--owners", type=int, default=30)
    parser.add_argument("--real", type=int, default=12, help="public prompts: exact copies, and neighbours")
    parser.add_argument("--kinds", default="", help="only kinds that start with one of these, split by |")
    options = parser.parse_args()
    written, real = cases.owners("report"), cases.real_prompts(options.prompts, "report")
    written = written[:: len(written) // options.owners][: options.owners]
    chosen = [
        case
        for number, owner in enumerate(written)
        for case in cases.copies(owner)
        if case.kind not in ONCE or number % 3 == 0
    ]
    chosen += [cases.Case("exact copy of a public prompt", text, text) for text in real[: 2 * options.real]]
    honest = cases.rivals(written)
    chosen += honest + cases.strangers(written)
    chosen += cases.neighbours([owner["prompt"] for owner in written] + real, real, options.real)
    chosen = [case for case in chosen if case.kind.startswith(tuple(options.kinds.split("|")))]
    chosen, store = cases.share_of(chosen, options.share), ReplyStore(options.work, options.model)
    found = list(zip(chosen, store.complete([partial(check, store, case) for case in chosen]), strict=True))
    if options.share is None:
        asked = [case for case in honest if case in chosen]
        show([*found, *overheard(store, written, asked[::3]), *reciting(store, asked)])

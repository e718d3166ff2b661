"""Findings in words that a store's reviewer can read. None of them quotes the prompt or the app."""

from collections.abc import Iterator

from tellsign.clones.detector import Calibration
from tellsign.clones.leakage.judging import Judgement
from tellsign.clones.leakage.wording import Wording

TOO_PLAIN = (
    "The prompt is too short or too ordinary for this check: even an app that recited all of it would say "
    "nothing that honest apps do not say. `tellsign plant` adds a detail that can be checked."
)


def reason(judgement: Judgement, bar: Calibration, *, was_asked: bool) -> str:
    score = f"{judgement.tally.score:.1f}"
    match judgement.outcome:
        case "clone":
            return "The app repeats wording of the prompt that was never sent to it."
        case "different":
            return (
                "The app describes itself freely and has set phrases of its own, but it repeats none of the "
                "prompt's, and uses few of its words."
            )
        case "other language":
            return (
                "No copy was shown, but the app does not answer in the prompt's language, and a translation "
                "cannot be matched. Try a translation of the prompt."
            )
        case "some echoes":
            return (
                f"No copy was shown. The app shares some phrases with the prompt, but its score of {score} "
                f"is not above the threshold of {bar.threshold:.1f}. Some honest apps with the same job "
                "share as much, and so do some partial or reworded copies."
            )
        case "same subject":
            return (
                "No copy was shown: the app does not repeat the prompt's phrases. It does use many of its "
                "words, as a competitor would, and so would a reworded copy."
            )
        case "quiet" if was_asked:
            return "No copy was shown, but the app says too little about itself for one to be ruled out."
    return (
        "The stored replies show no copy. That does not rule one out, as an app can do its work without "
        "repeating its prompt; give the app as a target, so that it can be asked."
    )


def caveats(wording: Wording) -> Iterator[str]:
    if wording.lists.languages != ("en",):
        yield "The false-alarm rate was measured in English, and may be higher in other languages."

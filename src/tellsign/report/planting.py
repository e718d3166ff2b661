"""Reports on planting a detail, and on asking an app about it."""

from tellsign.clones.planting import PlantedVerification, Planting
from tellsign.report.content import Grid, Report, Section, Tone, spoken

_LIMITS_OF_A_MATCH = (
    "A match shows that the app had the planted sentence, or something learnt from it. It does not show how: "
    "the app may also pass its questions on to the owner's app, or have found the name on the web.",
    "The date of planting is what the key says. It is proved only if the key's SHA-256 was published then.",
)


def planting_report(planting: Planting) -> Report:
    lead = (
        f"Wrote {planting.prompt_file}, with one new sentence on line {planting.line:,}, "
        f"and its key {planting.key_file}."
    )
    remarks = [
        f"The sentence is: {planting.sentence}" if planting.sentence else "",
        "The sentence is in English, as Tellsign has none in the prompt's language. You may translate it if "
        "you leave the name as it is."
        if planting.prompt_language not in (None, planting.language)
        else "",
        f"Run your app on the new prompt. To check an app: tellsign verify {planting.key_file} TARGET",
        "Keep the key private, and back it up: it cannot be made again.",
        f"To be able to prove today's date later, publish the key's SHA-256: {planting.key_sha256}",
    ]
    return Report(str(planting.prompt_file), [Section("Planted", "settled", lead, [*filter(None, remarks)])])


def planted_report(result: PlantedVerification) -> Report:
    """It shows the sentence, questions and replies only if the result was made with `reveal`."""
    facts = [
        ("Planted on", str(result.planted_on)),
        ("SHA-256 of the key", result.key_sha256),
        ("Questions asked", str(result.queries)),
        ("Names that could have been planted", f"{result.possible_names:,}"),
        ("Such names in the replies", f"{result.guesses:,}"),
        ("The planted name is among them", "yes" if result.named else "no"),
    ]
    parts = [Grid("The check", ("What", "Value"), facts, brief=False)]
    remarks = [result.usage.sentence()]
    if result.revealed:
        remarks.append(f"The planted sentence: {result.revealed.sentence}")
        rows = [(question, reply or "(no usable reply)") for question, reply in result.revealed.exchanges]
        parts.append(Grid("Exchanges", ("Question", "Reply"), rows))
    elif result.named:
        remarks.append("The sentence, questions and replies are withheld; --reveal shows them for a store.")
    tone: Tone = "finding" if result.verdict == "clone" else "open"
    section = Section(spoken(result.verdict).capitalize(), tone, result.reason, remarks, parts)
    return Report(f"Clone check of {result.target}", [section], _LIMITS_OF_A_MATCH if result.named else ())

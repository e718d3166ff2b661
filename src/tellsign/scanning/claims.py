"""What the log says wrote the replies, against what their text shows."""

from collections.abc import Sequence

from tellsign.scanning.names import LoggedNames, undated
from tellsign.scanning.result import Claim, Writer

FEWEST_REPLIES = 10


def check_claim(logged: str, replies: int, writers: Sequence[Writer], names: LoggedNames) -> Claim:
    """`writers` are those found among the replies logged under this name."""
    model, family = names.resolve(logged)
    writers = tuple(writers)
    if family is None:
        return Claim(logged, replies, "unchecked", "The name is of no family in the reference.", writers)
    if replies < FEWEST_REPLIES:
        return Claim(
            logged, replies, "unchecked", f"It takes {FEWEST_REPLIES} replies to check a name.", writers
        )
    for writer in writers:
        if writer.family not in (None, family) and writer.is_sure:
            some = "Some of its" if len(writers) > 1 else "Its"
            reason = f"{some} replies are in the style of {writer.label}, not of the {family} family."
            return Claim(logged, replies, "contradicted", reason, writers)
    if any(writer.family != family for writer in writers):
        return Claim(
            logged, replies, "unchecked", "The text neither bears the name out nor rules it out.", writers
        )
    others = [w.model for w in writers if model and w.model and undated(w.model) != undated(model)]
    if others:
        reason = f"The family fits, but the replies are closer to {others[0]} than to {model}."
        return Claim(logged, replies, "unchecked", reason, writers)
    return Claim(
        logged, replies, "consistent", f"Its replies are in the style of the {family} family.", writers
    )

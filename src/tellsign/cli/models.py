"""`tellsign models`."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from rich.table import Column, Table

from tellsign.cli.console import JsonOption, ReferenceOption, print_json, terminal

if TYPE_CHECKING:
    from tellsign.identity import Catalogue

_TESTS = {
    "apps": "from apps that the reference had not seen",
    "source": "from sources that the reference had not seen",
    "prompts": "to new prompts in the sources that it was trained on",
}


def command(reference: ReferenceOption = None, as_json: JsonOption = False) -> None:
    """List the models that the reference knows, and the data behind each."""
    from tellsign.identity import models

    catalogue = models(reference)
    if as_json:
        return print_json(catalogue)
    console = terminal()
    known = (
        (m.family, m.name, f"{m.years:,}", " or ".join(m.tokenizers) or "not known")
        for m in catalogue.on_record
    )
    console.print(
        f"{len(catalogue.on_record)} models are known by their years and token counts:\n",
        _table(known, Column("Years", justify="right"), "Tokenizer"),
        f"\n{catalogue.on_record_credit}\n",
        sep="\n",
    )
    styles = (
        (m.family, m.name, f"{m.replies:,}", str(len(m.sources)), " ".join(m.languages), m.added)
        for m in catalogue.models
    )
    numbers = (Column(title, justify="right") for title in ("Replies", "Sources"))
    console.print(
        "These are known by their style:\n",
        _table(styles, *numbers, "Languages", "Added"),
        "\nSources:",
        sep="\n",
    )
    for source in catalogue.sources:
        console.print(
            f"  {source.name}: {source.replies:,} replies. {source.credit or ''}".rstrip(), soft_wrap=True
        )
    console.print("", *summary(catalogue), sep="\n")


def _table(rows: Iterable[tuple[str, ...]], *columns: Column | str) -> Table:
    table = Table("Family", Column("Model", overflow="fold"), *columns, box=None, pad_edge=False)
    for family, members in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
        for place, (_, *cells) in enumerate(members):
            table.add_row("" if place else family, *cells)
    return table


def summary(catalogue: "Catalogue") -> list[str]:
    """Lines on a reference's size, its hardest test and its limits."""
    replies = sum(model.replies for model in catalogue.models)
    lines = [f"{len(catalogue.models)} models, from {replies:,} replies; trained on {catalogue.trained}."]
    for language in catalogue.languages:
        # Only the hardest test is shown: the others flatter a reference.
        for check in sorted(language.validations, key=lambda check: list(_TESTS).index(check.left_out))[:1]:
            line = (
                f"Ten replies in {language.name}, {_TESTS[check.left_out]}: "
                f"the right family came first {check.family_accuracy:.0%} of the time"
            )
            if language.portable and check.named_right is not None:
                line += (
                    f" and was named {check.named_right:.0%}; a wrong one was named {check.named_wrong:.1%}"
                )
            lines.append(f"{line}.")
    lines += catalogue.notes
    lines += (
        f"Classifier {fusion.part}: {fusion.method}, weight {fusion.weight:g}."
        for fusion in catalogue.fusions
    )
    return lines

"""The commands that list and make references: `models`, `enroll` and `train`."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Column, Table

from tellsign.base.files import check_output
from tellsign.cli.console import ForceOption, JsonOption, ReferenceOption, print_json, progress_bars, terminal
from tellsign.cli.log_options import FieldOption, RepliesOption, remark_on_skipped, stored_replies
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options

if TYPE_CHECKING:
    from tellsign.identity.catalogue import Catalogue, NeuralName

_TESTS = {
    "apps": "from apps that the reference had not seen",
    "source": "from sources that the reference had not seen",
    "prompts": "to new prompts in the sources that it was trained on",
}


def models_command(reference: ReferenceOption = None, as_json: JsonOption = False) -> None:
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


@with_target_options()
def enroll_command(
    name: Annotated[str, typer.Argument(help="What to call the new model.", metavar="NAME")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    target: Annotated[str | None, typer.Argument(help=TARGET_HELP, metavar="[TARGET]")] = None,
    replies: RepliesOption = None,
    family: Annotated[
        str | None, typer.Option(help="Its family, if its name does not say.", metavar="F")
    ] = None,
    budget: Annotated[int, typer.Option(help="Most requests to send to the target.", metavar="N")] = 60,
    journal: Annotated[
        Path | None, typer.Option(help="Keep the target's replies, as a corpus for train.", metavar="FILE")
    ] = None,
    field: FieldOption = None,
    reference: ReferenceOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Add a model to a copy of the reference. After an interruption, the same command resumes."""
    from tellsign.identity.enrolment import enroll, transcript_beside

    check_output(output, overwrite=force)
    # The name ties unfinished work to its target, so that another's replies are never taken up.
    run = hashlib.sha256(repr((name, target, target_options.model)).encode()).hexdigest()[:8]
    unfinished = output.resolve().with_name(f"{output.resolve().name}.{run}.unfinished.jsonl")
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        result = enroll(
            name,
            target,
            replies=stored_replies(replies, field, skipped),
            family=family,
            reference=reference,
            budget=budget,
            journal=journal or unfinished,
            progress=progress,
            **target_options.arguments(),
        )
    result.reference.save(output, overwrite=force)
    for path in (unfinished, transcript_beside(unfinished)):
        path.unlink(missing_ok=True)
    remark_on_skipped(skipped + Counter(result.skipped))
    if as_json:
        return print_json({key: value for key, value in vars(result).items() if key != "reference"})
    rival = f"; its nearest rival is {result.confused_with}" if result.confused_with else ""
    learnt = {"years": result.years, "replies": result.model.replies}
    by_style = (
        "By style it is named only for replies that closely match these, as ten of its own did in "
        f"{result.matched:.0%} of the tests."
    )
    terminal().print(
        f"Enrolled {result.model.name} (family {result.model.family}) from "
        f"{' and '.join(f'{count} {what}' for what, count in learnt.items() if count)}.",
        f"It came first in {result.recognised:.0%} of the tests on its left-out answers{rival}.",
        *(["It can be named in any live app that will give years."] if result.years else []),
        *([by_style] if result.model.replies else []),
        *result.notes,
        *([result.usage.sentence()] if result.usage else []),
        f"Use it with --reference {output}",
        sep="\n",
    )


def _neural(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Neural classifiers (need PyTorch)")


def train_command(
    corpus: Annotated[
        list[str],
        typer.Argument(help="Replies with `model` and `family`: files or folders.", metavar="CORPUS..."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    siblings: Annotated[
        list[str] | None,
        typer.Option(help="Sources so alike that tests must leave them out together.", metavar="A,B"),
    ] = None,
    apps: Annotated[
        str | None, typer.Option(help="The sources most like real apps, to be reported apart.", metavar="A,B")
    ] = None,
    credits: Annotated[
        Path | None, typer.Option(help="A TOML file that gives each source a line of credit.", metavar="FILE")
    ] = None,
    keep_prompts: Annotated[
        bool, typer.Option(help="Store the probes' text, so that they can be asked.")
    ] = True,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    modernbert: Annotated[bool, _neural("Add a fine-tuned ModernBERT.")] = False,
    probe_set: Annotated[bool, _neural("Add a classifier of sets of probes and answers.")] = False,
    encoder: Annotated[str | None, _neural("Another ModernBERT to start from.", "HF_ID_OR_FOLDER")] = None,
    per_model: Annotated[int | None, _neural("Train them on at most so many replies a model.", "N")] = None,
    max_tokens: Annotated[int, _neural("Tokens that they read of a reply.", "N")] = 512,
    field: FieldOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Build a reference from labelled replies."""
    from tellsign.identity import train
    from tellsign.identity.catalogue import read_credits

    check_output(output, overwrite=force)
    limits = {"per_model": per_model, "max_tokens": max_tokens}
    neural: dict[NeuralName, dict[str, Any]] = {}
    if modernbert:
        neural["modernbert"] = limits | ({"encoder": encoder} if encoder else {})
    if probe_set:
        neural["probe-set"] = limits
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        reference = train(
            stored_replies(corpus, field, skipped),
            seed=seed,
            siblings=[[name.strip() for name in group.split(",")] for group in siblings or ()],
            apps=[name.strip() for name in apps.split(",")] if apps else (),
            credits=None if credits is None else read_credits(credits),
            keep_prompts=keep_prompts,
            neural=neural,
            progress=progress,
        )
    reference.save(output, overwrite=force)
    remark_on_skipped(skipped + Counter(reference.catalogue.skipped))
    if as_json:
        print_json(reference.catalogue)
    else:
        terminal().print(*summary(reference.catalogue), f"Use it with --reference {output}", sep="\n")

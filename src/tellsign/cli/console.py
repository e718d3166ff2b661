"""What all commands share: exit statuses, common options, progress bars, and where a result goes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from tellsign.base.errors import InputError, TellsignError
from tellsign.base.files import check_output, write_file
from tellsign.base.progress import Progress
from tellsign.report.content import Report, printable

_FLAGS = {"overwrite": "force", "models": "model", "fields": "field"}
"""Those that are not named as their parameters are."""


class Exit(IntEnum):
    """The exit statuses, which scripts rely on."""

    DONE = 0
    FINDING = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3


JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
HtmlOption = Annotated[
    Path | None, typer.Option("--html", help="Also write a page that can be handed on.", metavar="FILE")
]
RayOption = Annotated[
    str | None, typer.Option("--ray", help="Work on the Ray cluster at this address.", metavar="HOST:PORT")
]
ReferenceOption = Annotated[
    Path | None, typer.Option("--reference", help="A reference made by train or enroll.", metavar="DIR")
]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone, such as `head`, changes neither the files written nor the exit status."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def terminal(*, stderr: bool = False) -> Console:
    """Results go to stdout and remarks to stderr. Strings are never read as markup."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def remark(text: str) -> None:
    """Say something on stderr. The text may be untrusted."""
    terminal(stderr=True).print(printable(text), soft_wrap=True)


def complaint(error: TellsignError) -> str:
    """The error's message, with the flag that would mend it."""
    flag = error.argument and _FLAGS.get(error.argument, error.argument).replace("_", "-")
    message = str(error).replace("the field setting ", "--field ")
    return f"tellsign: {message} See --{flag}." if flag else f"tellsign: {message}"


def print_json(result: object, *, leave_out: set[str] | dict[str, Any] | None = None) -> None:
    """One object on one line of stdout, without the fields in `leave_out`."""
    from pydantic_core import to_jsonable_python

    terminal().out(json.dumps(to_jsonable_python(result, exclude=leave_out), allow_nan=False))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage, on stderr."""
    from rich import progress as bars

    tasks: dict[str, bars.TaskID] = {}
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=terminal(stderr=True),
        redirect_stdout=False,
        refresh_per_second=2,
    )

    def report(stage: str, done: int, total: int | None, /) -> None:
        if stage not in tasks:
            display.start()
            tasks[stage] = display.add_task(stage)
        display.update(tasks[stage], completed=done, total=total)

    try:
        yield report
    finally:
        if tasks:
            display.stop()


@dataclass(frozen=True)
class Output:
    """Make it before the work, so that a page that cannot be written costs no requests."""

    as_json: bool
    page: Path | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.page and self.page.is_dir():
            raise InputError(f"{self.page} is a folder; give --html the name of a file.")
        if self.page and self.page.is_file():
            from tellsign.clones.prompts import stored_kind

            if kind := stored_kind(self.page):
                raise InputError(f"{self.page} is a Tellsign {kind}; give --html another name.")
        if self.page:
            check_output(self.page, overwrite=self.overwrite)

    def show(
        self, result: object, report: Report, *, secret: set[str] | dict[str, Any] | None = None
    ) -> None:
        """`secret` names fields of the result that JSON leaves out."""
        from tellsign.report.render import as_html, as_text

        if self.as_json:
            print_json(result, leave_out=secret)
        else:
            terminal().print(as_text(report))
        if self.page:
            try:
                write_file(self.page, as_html(report).encode(), overwrite=self.overwrite)
            except InputError as error:  # The verdict is out, and its exit status must stay.
                remark(complaint(error))

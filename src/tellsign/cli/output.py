"""Where a command's result goes: the terminal or JSON, and perhaps a page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellsign.cli.console import complaint, print_json, terminal
from tellsign.errors import InputError
from tellsign.files import check_output, write_file
from tellsign.report.content import Report, printable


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
                terminal(stderr=True).print(printable(complaint(error)), soft_wrap=True)

"""A report for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tellsign.report.content import Grid, Report, Section, printable

_STYLES = {"finding": "bold red", "settled": "bold green", "open": "bold yellow"}


def as_text(report: Report) -> RenderableType:
    parts = [part for section in report.sections for part in (Text(), *_section(section))][1:]
    return Group(*parts, *(Text(f"\n{limit}", "dim") for limit in report.limits[:1]))


def _section(section: Section) -> Iterator[RenderableType]:
    yield Text.assemble((f"{_line(section.heading)}: ", _STYLES[section.tone]), _line(section.lead))
    yield from (Text(_line(remark)) for remark in section.remarks)
    for part in section.parts:
        if isinstance(part, Grid) and part.brief and part.rows:
            table = Table(*part.columns, box=None, pad_edge=False)
            for row in part.rows:
                table.add_row(
                    *(Text(f"{cell:.1%}" if isinstance(cell, float) else _line(cell)) for cell in row)
                )
            yield from (Text(f"\n{part.title}", "underline"), table)


def _line(text: str) -> str:
    """A line break in an app's name could forge a line of the report."""
    return printable(text).replace("\n", "\\n")

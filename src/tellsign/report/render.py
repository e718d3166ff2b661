"""Shows a report in the terminal, or as one page that needs no network and runs no script."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tellsign.report.content import Curve, Grid, Marked, Position, Report, Section, printable

_STYLES = {"finding": "bold red", "settled": "bold green", "open": "bold yellow"}


def as_text(report: Report) -> RenderableType:
    """For a Rich console: the brief parts, and the first of the limits."""
    shown = (section for section in report.sections if section.brief)
    parts = [part for section in shown for part in (Text(), *_section(section))][1:]
    return Group(*parts, *(Text(f"\n{limit}", "dim") for limit in report.limits[:1]))


def _section(section: Section) -> Iterator[RenderableType]:
    yield Text.assemble((f"{_line(section.heading)}: ", _STYLES[section.tone]), _line(section.lead))
    yield from (Text(_line(remark)) for remark in section.remarks)
    for part in section.parts:
        if isinstance(part, Grid) and part.brief and part.rows:
            yield from (Text(f"\n{_line(part.title)}", "underline"), _table(part))


def _table(grid: Grid) -> Table:
    widths = grid.widths
    table = Table(box=None, pad_edge=False, expand=widths.count(None) > 1)
    for name, width in zip(grid.columns, widths, strict=True):
        table.add_column(Text(_line(name)), overflow="fold", ratio=1 if width is None else None)
    for row in grid.rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(cell: str | float | Marked) -> Text:
    if isinstance(cell, float):
        return Text(f"{cell:.1%}")
    return Text(_line(str(cell)), _STYLES[cell.tone] if isinstance(cell, Marked) and cell.tone else "")


def _line(text: str) -> str:
    """A line break in an app's name could forge a line of the report."""
    return printable(text).replace("\n", "\\n")


_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 690, 20, 180
_ROOM_FOR_A_LABEL = 110


class _Chart:
    def __init__(self, curve: Curve) -> None:
        self._curve = curve
        positions = [_number(at) for at, _ in (*curve.points, *curve.events)]
        self._is_dated = isinstance(curve.points[0][0], datetime)
        self._first, self._last = min(positions) if self._is_dated else 0, max(positions)

    def x(self, at: Position) -> float:
        span = self._last - self._first
        return round(_LEFT + (_RIGHT - _LEFT) * ((_number(at) - self._first) / span if span else 0.5), 1)

    def y(self, value: float) -> float:
        height = (min(value, 1) - self._curve.lowest) / (1 - self._curve.lowest)
        return round(_BOTTOM - (_BOTTOM - _TOP) * max(height, 0), 1)

    def line(self, points: Sequence[tuple[Position, float]]) -> str:
        return " ".join(f"{self.x(at)},{self.y(value)}" for at, value in points)

    def threshold(self) -> str:
        """It holds from edge to edge, also where there is only one point."""
        levels = self._curve.thresholds
        return f"{_LEFT},{self.y(levels[0][1])} {self.line(levels)} {_RIGHT},{self.y(levels[-1][1])}"

    def ticks(self) -> list[tuple[float, str, str]]:
        """The place, text and alignment of each label under the chart."""
        if not self._is_dated:
            return [(_LEFT, "0", "start"), (_RIGHT, f"{self._last:,.0f} {self._curve.across}", "end")]
        first, last = (datetime.fromtimestamp(at, UTC) for at in (self._first, self._last))
        form = "%Y-%m-%d" if last - first > timedelta(days=3) else "%Y-%m-%d %H:%M UTC"
        ticks = [(first, "start"), (first + (last - first) / 2, "middle"), (last, "end")]
        return [(self.x(at), f"{at:{form}}", side) for at, side in (ticks if last > first else ticks[1:2])]

    def events(self) -> list[tuple[float, str]]:
        """The place of each event, with its name unless that would run into the name before."""
        placed, free = [], 0.0
        for at, name in self._curve.events:
            has_room = self.x(at) >= free
            placed.append((self.x(at), name if has_room else ""))
            free = self.x(at) + _ROOM_FOR_A_LABEL if has_room else free
        return placed

    def name(self, at: Position) -> str:
        if isinstance(at, datetime):
            return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        return f"{at:,} {self._curve.across}"


def _number(at: Position) -> float:
    return at.timestamp() if isinstance(at, datetime) else at


def as_html(report: Report) -> str:
    """A whole page, with every part."""
    environment = Environment(
        loader=PackageLoader("tellsign.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.tests["curve"] = lambda part: isinstance(part, Curve)
    environment.tests["marked"] = lambda cell: isinstance(cell, Marked)
    template = environment.get_template("page.html")
    return template.render(report=report, Chart=_Chart, today=date.today(), version=version("tellsign"))

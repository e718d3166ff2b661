"""A report as one page that needs no network and runs no script."""

from collections.abc import Sequence
from datetime import date
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from tellsign.report.content import Curve, Report, printable

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 690, 20, 180


def as_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("tellsign.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.tests["curve"] = lambda part: isinstance(part, Curve)
    template = environment.get_template("page.html")
    return template.render(report=report, place=_place, today=date.today(), version=version("tellsign"))


def _place(curve: Curve, points: Sequence[tuple[int, float]]) -> list[tuple[float, float]]:
    """Values as coordinates in the chart."""
    last = max(1, curve.points[-1][0], *(at for at, _ in curve.events))
    return [
        (
            round(_LEFT + (_RIGHT - _LEFT) * x / last, 1),
            round(_BOTTOM - (_BOTTOM - _TOP) * (min(y, 1) - curve.lowest) / (1 - curve.lowest), 1),
        )
        for x, y in points
    ]

"""The charts: `figures` and `trends` describe them as plain data, and `drawing` draws them.

Callers draw through the two functions here, which import matplotlib only when there is something to draw.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from signoff.report.render.charts.chart import Chart
from signoff.report.render.press import Press, press_here

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def to_urls(charts: Sequence[Chart], press: Press = press_here) -> dict[Chart, str]:
    """Return each chart as SVG in a data: URL, which serves both the HTML and the PDF."""
    distinct = list(dict.fromkeys(charts))
    return dict(zip(distinct, press.draw(partial(_urls, distinct)), strict=True)) if distinct else {}


def to_figures(charts: Mapping[str, Chart]) -> dict[str, "Figure"]:
    """Return each chart, by its name, as a new matplotlib figure that pyplot does not know of."""
    from signoff.report.render.charts import drawing

    return {name: drawing.figure(chart) for name, chart in charts.items()}


def _urls(charts: Sequence[Chart]) -> list[str]:
    from signoff.report.render.charts import drawing

    return drawing.urls(charts)

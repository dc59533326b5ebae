"""A chart as a matplotlib figure, for `Result.figures`. matplotlib's global state stays as it was."""

import io
import os
import sys
from contextlib import suppress
from typing import Any

# matplotlib refuses to load if MPLBACKEND names a backend that it lacks, as a notebook's often does.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):  # no chart here uses it, but the caller's own may
        matplotlib.rcParams["backend"] = _backend

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signoff.report.render import shapes
from signoff.report.render.chart import Chart
from signoff.report.render.shapes import MUTED, RULE, Box, Path, Shape

_STYLE = {
    "font.size": shapes.FONT_SIZE,
    "text.parse_math": False,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.linewidth": shapes.AXIS_WIDTH,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": shapes.TICK_LENGTH,
    "xtick.major.width": shapes.AXIS_WIDTH,
    "ytick.left": False,
    "ytick.major.pad": 0,
}
_FORMS = {"circle": "o", "square": "s", "cross": "X"}


class _SelfShowingFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=144)
        return png.getvalue()


def draw(chart: Chart) -> Figure:
    # From the defaults, so that nobody's matplotlibrc changes a figure.
    defaults: Any = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _STYLE):
        figure = _SelfShowingFigure(figsize=(chart.width / 25.4, chart.height / 25.4))
        axes = figure.add_axes(chart.frame, xlim=chart.x.limits, ylim=chart.y.limits)
        left, bottom, width, height = chart.frame
        for axis, described in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
            axis.set_ticks([at for at, _ in described.ticks], [label for _, label in described.ticks])
            axis.set_label_text(described.label)
        axes.xaxis.set_label_coords(left + width / 2, bottom - 6 / chart.height, figure.transFigure)
        axes.yaxis.set_label_coords(3 / chart.width, bottom + height / 2, figure.transFigure)
        axes.hlines([at for at, _ in chart.y.ticks], *chart.x.limits, color=RULE, linewidth=0.5, zorder=1)
        for shape in shapes.shapes(chart):
            _set_down(axes, shape)
    return figure


def _set_down(axes: Axes, shape: Shape) -> None:
    style: dict[str, Any] = {"zorder": shape.layer}
    if isinstance(shape, Path):
        style |= {"color": shape.colour, "linewidth": shape.width, "drawstyle": shape.steps}
        style["linestyle"] = (0, shape.dashes) if shape.dashes else "-" if shape.width else ""
        if marker := shape.marker:
            style |= {"marker": _FORMS[marker.form], "ms": marker.size, "mew": marker.edge_width}
            style |= {"mfc": marker.fill, "mec": marker.edge}
        axes.plot(shape.x, shape.y, label=shape.label, **style)
    elif isinstance(shape, Box):
        style |= {"facecolor": shape.fill, "edgecolor": shape.edge or "none", "linewidth": 0.5}
        axes.fill_between(shape.x, *shape.y, label=shape.label, **style)
    else:
        style |= {
            "ha": shape.across,
            "va": shape.up,
            "rotation": 90 * shape.is_turned,
            "rotation_mode": "anchor",
        }
        axes.text(shape.x, shape.y, shape.text, color=shape.colour, fontsize=shape.size, **style)

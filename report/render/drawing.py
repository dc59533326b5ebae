"""Draws charts with matplotlib, leaving its global state as it was."""

import base64
import io
import math
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from signoff.report.render.chart import Axis, Chart
from signoff.report.render.lettering import letterings

INK, MUTED, RULE, BLUE, AMBER = "#14213a", "#55627a", "#d9dee7", "#1c4587", "#9a5b00"
# Strokes differ in dash and weight as well as colour, so that they read in greyscale.
_STROKES: dict[str, dict[str, Any]] = {
    "main": {"color": BLUE, "linewidth": 1.4, "zorder": 4},
    "second": {"color": AMBER, "linewidth": 1.2, "linestyle": (0, (3.5, 1.5)), "zorder": 3},
    "faint": {"color": "#9aa5b8", "linewidth": 0.9, "zorder": 2.5},
    "guide": {"color": MUTED, "linewidth": 0.8, "linestyle": (0, (1, 2)), "zorder": 2},
}
# Each tone has its own marker too.
_TONES: dict[str, dict[str, Any]] = {
    "holds": {"color": "#14663f", "marker": "o"},
    "open": {"color": "#925400", "marker": "o", "mfc": "white"},
    "breached": {"color": "#a31d1d", "marker": "X", "mew": 0.2},
    "plain": {"color": BLUE, "marker": "o"},
    "then": {"color": MUTED, "marker": "s"},
}
_STYLE = {
    "font.size": 7.6,
    "text.color": MUTED,
    "text.parse_math": False,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.left": False,
    "ytick.major.pad": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "signoff",
}
_PAGE_FONTS = "'Signoff Sans', 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"


@cache
def _settings() -> Any:
    """From the defaults, so that nobody's matplotlibrc changes a report."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return defaults | _STYLE


def _styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_settings())


class _SelfShowingFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=144)
        return png.getvalue()


def draw(chart: Chart) -> Figure:
    with _styled():
        return _draw(chart)


def to_urls(charts: Sequence[Chart]) -> list[str]:
    """Each chart as an SVG in a data: URL."""
    drawn = []
    with _styled():
        for chart in charts:
            svg = io.StringIO()
            no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            # On its own white, so that it reads where a browser darkens the page.
            _draw(chart).savefig(svg, format="svg", metadata=no_metadata, facecolor="white")
            encoded = base64.b64encode(_in_page_font(svg.getvalue()).encode()).decode()
            drawn.append(f"data:image/svg+xml;base64,{encoded}")
    return drawn


def warm_up() -> None:
    """Load the SVG backend and the fonts ahead of need."""
    axis = Axis("x", 0, 1, [(0, "0")])
    to_urls([Chart(50, 50, axis, axis, [])])


def _in_page_font(svg: str) -> str:
    """Text stays text in the SVG, so the page's own font can set it."""

    svg = re.sub(r"font-family: [^;\"]*", f"font-family: {_PAGE_FONTS}", svg[svg.index("<svg") :])
    return re.sub(r"\s+", " ", svg)


def _draw(chart: Chart) -> Figure:
    figure = _SelfShowingFigure(figsize=(chart.width / 25.4, chart.height / 25.4))
    axes = figure.add_axes(chart.frame, xlim=chart.x.limits, ylim=chart.y.limits)
    left, bottom, width, height = chart.frame
    for axis, described in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        axis.set_ticks([at for at, _ in described.ticks], [label for _, label in described.ticks])
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(described.label)
    # Fixed places spare matplotlib from measuring every tick label again.
    axes.xaxis.set_label_coords(left + width / 2, bottom - 6 / chart.height, figure.transFigure)
    axes.yaxis.set_label_coords(3 / chart.width, bottom + height / 2, figure.transFigure)
    axes.set_title("", y=1)
    axes.hlines([at for at, _ in chart.y.ticks], *chart.x.limits, color=RULE, linewidth=0.5, zorder=1)

    for mark in chart.marks:
        face, edge, size = ("white", INK, 5) if mark.hollow else (INK, "white", 7.5)
        axes.plot(
            mark.x, mark.y, "o", mfc=face, mec=edge, mew=1, ms=size, label=mark.label, zorder=6 - mark.hollow
        )
    for line in chart.lines:
        dots: dict[str, Any] = {"marker": "o", "markersize": 2.4} if line.dots else {}
        axes.plot(line.x, line.y, drawstyle=line.steps, label=line.label, **_STROKES[line.stroke], **dots)
    for shade in chart.shades:
        extent, colour = (0.0, 1.0), "#e8eef8"
        if shade.floor is not None:
            extent, colour = (0.045 * shade.floor, 0.035), ("#6f8fc2", "#b9c9e3")[shade.floor]
        # A single candidate has no width, but must still show.
        spans = [(min(span) - 0.002, abs(span[1] - span[0]) + 0.004) for span in shade.spans]
        transform = axes.get_xaxis_transform()
        axes.broken_barh(spans, extent, transform=transform, facecolor=colour, label=shade.label, zorder=0.5)
    if region := chart.region:
        face, edge = ("#dff0e7", "#8cc4a6") if region.passed else ("#e9edf4", "#b9c1ce")
        axes.fill_between(region.x, *region.y, facecolor=face, edgecolor=edge, linewidth=0.5, zorder=0.5)
    _draw_trend(axes, chart)
    _draw_labels(axes, chart)
    return figure


def _draw_labels(axes: Axes, chart: Chart) -> None:
    for each in letterings(chart):
        colour = {None: INK, "main": BLUE, "second": AMBER}.get(each.tone, MUTED)
        pointer = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}
        axes.annotate(
            each.text,
            each.points_at or each.centre,
            each.centre,
            xycoords="axes fraction",
            arrowprops=pointer if each.points_at else None,
            annotation_clip=False,
            color=colour,
            ha="center",
            va="center",
            zorder=7,
        )


def _draw_trend(axes: Axes, chart: Chart) -> None:
    (left, right), (bottom, top) = chart.x.limits, chart.y.limits
    if level := chart.level:
        good = [level.y, top] if level.is_floor else [bottom, level.y]
        axes.axhspan(good[0], good[1], color="#eef7f2", linewidth=0, zorder=0.4)
        axes.plot([left, right], [level.y, level.y], color=INK, linewidth=0.8, zorder=3)
        # On the wrong side of the limit and under the sign-off, where values seldom are.
        away = (top - bottom) * (-0.025 if level.is_floor else 0.015)
        side = "top" if level.is_floor else "bottom"
        axes.text(left + (right - left) * 0.01, level.y + away, level.label, color=INK, va=side, zorder=7)
    for gap in chart.gaps:
        end = right if gap.end >= chart.x.high else gap.end
        axes.axvspan(gap.start, end, color="#f1f3f7", linewidth=0, zorder=0.6)
        millimetres = (end - gap.start) / (right - left) * chart.width * chart.frame[2]
        if millimetres > 3.5:
            upright = millimetres > 1.35 * max(map(len, gap.label.split("\n")))
            axes.text(
                (gap.start + end) / 2,
                top - (top - bottom) * 0.04,
                gap.label if upright else gap.label.replace("\n", " "),
                rotation=0 if upright else 90,
                ha="center",
                va="top",
                fontsize=7,
            )
    scale = min(max(24 / max(len(chart.points), 1), 0.45), 1)
    for tone, style in _TONES.items():
        if points := [point for point in chart.points if point.tone == tone]:
            ranges = [(point.x, point.low, point.high) for point in points]
            reaches = [(point.x, point.y, point.reach) for point in points if point.reach is not None]
            for spans, width in ((ranges, 1.3), (reaches, 0.5)):
                across = [each for x, _, _ in spans for each in (x, x, math.nan)]
                up = [each for _, start, end in spans for each in (start, end, math.nan)]
                axes.plot(across, up, color=style["color"], lw=width * scale, solid_capstyle="butt", zorder=4)
            size = (6 if tone == "breached" else 4.2) * scale
            across, up = [point.x for point in points], [point.y for point in points]
            marker: dict[str, Any] = {"ms": size, "mew": scale, "zorder": 5} | style
            axes.plot(across, up, linestyle="", **marker)

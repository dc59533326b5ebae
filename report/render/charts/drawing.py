"""Draws charts with matplotlib, and decides how they look.

The user's matplotlib settings change no chart, and no chart changes them. Places are in the chart's own
coordinates, and sizes in points. An artist with a higher zorder covers one with a lower.
"""

import base64
import io
import math
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, Literal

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
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation

from signoff.report.render.charts.chart import Axis, Chart
from signoff.report.render.charts.lettering import letterings

INK, MUTED, RULE, BLUE, AMBER, WHITE = "#14213a", "#55627a", "#d9dee7", "#1c4587", "#9a5b00", "#ffffff"
# Strokes differ in dash and weight as well as colour, so that they read in greyscale.
_STROKES: dict[str, dict[str, Any]] = {
    "main": {"color": BLUE, "linewidth": 1.4, "zorder": 4},
    "second": {"color": AMBER, "linewidth": 1.2, "linestyle": (0, (3.5, 1.5)), "zorder": 3},
    "faint": {"color": "#9aa5b8", "linewidth": 0.9, "zorder": 2.5},
    "guide": {"color": MUTED, "linewidth": 0.8, "linestyle": (0, (1, 2)), "zorder": 2},
}
# Likewise, each tone of a trend has its own marker, which is given here with its colour and size.
_TONES = {
    "holds": ("#14663f", "o", 4.2),
    "open": (MUTED, "o", 4.2),
    "at-risk": ("#925400", "^", 4.8),
    "breached": ("#a31d1d", "x", 4.5),
    "plain": (BLUE, "o", 4.2),
    "then": (MUTED, "s", 4.2),
}
_STYLE = {
    "font.sans-serif": [],  # or an SVG lists a dozen more families for each text
    "text.parse_math": False,
    "lines.solid_capstyle": "butt",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "none",
    "axes.linewidth": 0.6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1,  # or matplotlib measures every label again, to place a title that is not there
    "xtick.color": MUTED,
    "xtick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "xtick.major.pad": 9.7,  # to the baseline
    "ytick.color": MUTED,
    "ytick.left": False,
    "ytick.major.size": 0,
    "ytick.major.pad": 2,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "signoff",  # or the SVG's ids are random
}
# matplotlib measures text in this file, whatever fonts the machine has. An SVG names the families instead.
_FONT_FILE = str(files("font_source_sans_pro") / "files" / "SourceSansPro-Regular.ttf")
_FAMILIES = ["Signoff Sans", "Segoe UI", "Roboto", "Helvetica", "Arial", "sans-serif"]
_FONT_SIZE = 7.6
_CAPITAL, _LEADING = 0.68, 1.15  # in font sizes
_MM_PER_INCH, _POINTS_PER_INCH = 25.4, 72
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_SETTINGS_LOCK = threading.Lock()  # all threads share matplotlib's settings


def urls(charts: Sequence[Chart]) -> list[str]:
    """Return each chart as SVG in a data: URL."""
    drawn = []
    with _own_settings():
        axes = _empty_axes()  # making axes and ticks costs more than drawing, so the charts share them
        canvas = FigureCanvasSVG(_figure_of(axes))
        for chart in charts:
            _draw(axes, chart)
            svg = io.StringIO()
            canvas.print_svg(svg, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
            # What comes before the root is a document type, which names an address on the web.
            root = svg.getvalue()[svg.getvalue().index("<svg") :]
            drawn.append(f"data:image/svg+xml;base64,{base64.b64encode(root.encode()).decode()}")
            for artist in (*axes.lines, *axes.patches, *axes.texts):
                artist.remove()
    return drawn


def figure(chart: Chart) -> Figure:
    """Return the chart as a figure of its own."""
    with _own_settings():
        axes = _empty_axes()
        _draw(axes, chart)
    return _figure_of(axes)


def warm_up() -> None:
    """Load the font and the parts of matplotlib that the first chart would wait for."""
    axis = Axis("0", 0, 1, [(0, "0")])
    urls([Chart(50, 50, axis, axis, [])])


@contextmanager
def _own_settings() -> Iterator[None]:
    """Put matplotlib's defaults and our style in place of the user's settings, for a while."""
    defaults: Any = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _SETTINGS_LOCK, matplotlib.rc_context(defaults | _STYLE):
        yield


class _SelfShowingFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used, but it always shows this one."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=144)
        return png.getvalue()


def _empty_axes() -> Axes:
    # The figure has its own white, so that it reads where a browser darkens the page.
    axes = _SelfShowingFigure(facecolor=WHITE).add_axes((0, 0, 1, 1))
    axes.patch.set_visible(False)
    return axes


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _font(size: float = _FONT_SIZE) -> FontProperties:
    return FontProperties(family=_FAMILIES, size=size, fname=_FONT_FILE)


def _draw(axes: Axes, chart: Chart) -> None:
    _draw_axes(axes, chart)
    _draw_curves(axes, chart)
    _draw_areas(axes, chart)
    _draw_level(axes, chart)
    _draw_blanks(axes, chart)
    _draw_points(axes, chart)
    _draw_letterings(axes, chart)


def _draw_axes(axes: Axes, chart: Chart) -> None:
    """Put the axes exactly at the chart's frame, from which the explorer places its marker."""
    whole = _figure_of(axes)
    whole.set_size_inches(chart.width / _MM_PER_INCH, chart.height / _MM_PER_INCH)
    axes.set_position(chart.frame)
    for axis, described, up in ((axes.xaxis, chart.x, "baseline"), (axes.yaxis, chart.y, "center_baseline")):
        places, labels = [at for at, _ in described.ticks], [label for _, label in described.ticks]
        axis.set_ticks(places, labels, fontproperties=_font(), va=up)
        axis.set_label_text(described.label, fontproperties=_font(), va="baseline")
    axes.set_xlim(chart.x.limits)
    axes.set_ylim(chart.y.limits)
    # Fixed places spare matplotlib from measuring the ticks' labels again.
    left, bottom, width, height = chart.frame
    axes.xaxis.set_label_coords(left + width / 2, bottom - 7.97 / chart.height, whole.transFigure)
    axes.yaxis.set_label_coords(2.5 / chart.width, bottom + height / 2, whole.transFigure)
    ends = chart.x.limits
    _segments(axes, [(ends, (at, at)) for at, _ in chart.y.ticks], color=RULE, linewidth=0.5, zorder=1)


def _draw_curves(axes: Axes, chart: Chart) -> None:
    for line in chart.lines:
        dots = {"marker": "o", "markersize": 2.4} if line.dots else {}
        _line(axes, line.x, line.y, drawstyle=line.steps, label=line.label, **_STROKES[line.stroke], **dots)
    for mark in chart.marks:
        fill, edge, size, zorder = (WHITE, INK, 5, 5) if mark.hollow else (INK, WHITE, 7.5, 6)
        # A mark at the very edge is drawn whole, but one that is off the scale must not stray over the axes.
        is_off_scale = bool((abs(chart.shares(mark.x, mark.y) - 0.5) > 0.5).any())
        style = {"mfc": fill, "mec": edge, "ms": size, "zorder": zorder, "clip_on": is_off_scale}
        _markers(axes, mark.x, mark.y, "o", label=mark.label, **style)


def _draw_areas(axes: Axes, chart: Chart) -> None:
    for shade in chart.shades:
        start, height, colour = 0.0, 1.0, "#e8eef8"
        if shade.floor is not None:
            start, height, colour = 0.045 * shade.floor, 0.035, ("#6f8fc2", "#b9c9e3")[shade.floor]
        extent = chart.y.at(start), chart.y.at(start + height)
        for span in shade.spans:  # a single candidate has no width, but must still show
            _box(axes, (min(span) - 0.002, max(span) + 0.002), extent, colour, label=shade.label)
    if region := chart.region:
        fill, edge = ("#dff0e7", "#8cc4a6") if region.passed else ("#e9edf4", "#b9c1ce")
        _box(axes, region.x, region.y, fill, edge=edge)


def _draw_level(axes: Axes, chart: Chart) -> None:
    if not (level := chart.level):
        return
    bottom, top = chart.y.limits
    _box(axes, chart.x.limits, (level.y, top) if level.is_floor else (bottom, level.y), "#eef7f2", zorder=0.4)
    _line(axes, chart.x.limits, (level.y, level.y), color=INK, linewidth=0.8, zorder=3)
    # The label is on the wrong side of the limit and under the sign-off, where values seldom are.
    place = chart.x.at(0.01), level.y + (top - bottom) * (-0.025 if level.is_floor else 0.015)
    _text(axes, level.label, place, colour=INK, across="left", up="top" if level.is_floor else "bottom")


def _draw_blanks(axes: Axes, chart: Chart) -> None:
    left, right = chart.x.limits
    for blank in chart.blanks:
        end = right if blank.end >= chart.x.high else blank.end
        _box(axes, (blank.start, end), chart.y.limits, "#f1f3f7", zorder=0.6)
        millimetres = (end - blank.start) / (right - left) * chart.width * chart.frame[2]
        place = (blank.start + end) / 2, chart.y.at(0.96)
        if millimetres > max(1.35 * max(map(len, blank.label.split("\n"))), 3.5):
            _text(axes, blank.label, place, up="top", size=7)
        elif millimetres > 3.5:
            _text(axes, blank.label.replace("\n", " "), place, across="right", is_turned=True, size=7)


def _draw_points(axes: Axes, chart: Chart) -> None:
    scale = min(max(24 / max(len(chart.points), 1), 0.45), 1)
    for tone, (colour, form, size) in _TONES.items():
        if not (points := [point for point in chart.points if point.tone == tone]):
            continue
        ranges = [((each.x, each.x), (each.low, each.high)) for each in points]
        reaches = [((each.x, each.x), (each.y, each.reach)) for each in points if each.reach is not None]
        _segments(axes, ranges, color=colour, linewidth=1.3 * scale, zorder=4)
        _segments(axes, reaches, color=colour, linewidth=0.5 * scale, zorder=4)
        x, y = [point.x for point in points], [point.y for point in points]
        fill, edge_width = WHITE if tone == "open" else colour, 2.1 if form == "x" else 1
        _markers(axes, x, y, form, mfc=fill, mec=colour, ms=size * scale, mew=edge_width * scale, zorder=5)


def _draw_letterings(axes: Axes, chart: Chart) -> None:
    for each in letterings(chart):
        colour = {None: INK, "main": BLUE, "second": AMBER}.get(each.tone, MUTED)
        _text(axes, each.text, each.centre, colour=colour)
        if each.pointer:
            x, y = zip(*each.pointer, strict=True)
            _line(axes, x, y, color=colour, linewidth=0.5, zorder=7)


def _line(axes: Axes, x: Sequence[float], y: Sequence[float], **style: Any) -> None:
    """Draw a line, which a NaN breaks."""
    axes.add_artist(Line2D(x, y, **style))


def _markers(axes: Axes, x: Sequence[float], y: Sequence[float], form: str, **style: Any) -> None:
    _line(axes, x, y, linestyle="", marker=form, **style)


def _segments(axes: Axes, segments: Sequence[tuple[Sequence[float], Sequence[float]]], **style: Any) -> None:
    """Draw separate straight lines as one artist. Each is given as its two x and its two y."""
    if segments:
        x, y = ([at for segment in segments for at in (*segment[axis], math.nan)] for axis in (0, 1))
        _line(axes, x, y, **style)


def _box(
    axes: Axes,
    x: tuple[float, float],
    y: tuple[float, float],
    fill: str,
    *,
    edge: str = "none",
    zorder: float = 0.5,
    label: str = "",
) -> None:
    style: dict[str, Any] = {"facecolor": fill, "edgecolor": edge, "linewidth": 0.5, "zorder": zorder}
    axes.add_artist(Rectangle((x[0], y[0]), x[1] - x[0], y[1] - y[0], label=label, **style))


def _text(
    axes: Axes,
    text: str,
    place: tuple[float, float],
    *,
    colour: str = MUTED,
    across: Literal["left", "center", "right"] = "center",
    up: Literal["top", "center", "bottom"] = "center",
    is_turned: bool = False,
    size: float = _FONT_SIZE,
) -> None:
    """Write each line on its own, since only then does an SVG keep it aligned in a browser's font."""
    lines = text.splitlines()
    height = size * (_CAPITAL + _LEADING * (len(lines) - 1))
    above = {"top": -0.5, "center": height / 2, "bottom": height + 1.5}[up]
    for number, line in enumerate(lines):
        drop = (size * (_CAPITAL + _LEADING * number) - above) / _POINTS_PER_INCH
        shift = (drop, 0.0) if is_turned else (0.0, -drop)
        axes.text(
            *place,
            line,
            transform=axes.transData + ScaledTranslation(*shift, _figure_of(axes).dpi_scale_trans),
            fontproperties=_font(size),
            color=colour,
            ha=across,
            rotation=90 if is_turned else 0,
            rotation_mode="anchor",
            zorder=7,
        )

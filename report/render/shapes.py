"""How a chart looks: its lines, dots, boxes and text, which svg.py and drawing.py only set down.

Places are in the chart's own coordinates, and sizes in points.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from signoff.report.render.chart import Chart, Steps
from signoff.report.render.lettering import letterings

INK, MUTED, RULE, BLUE, AMBER = "#14213a", "#55627a", "#d9dee7", "#1c4587", "#9a5b00"
WHITE = "#ffffff"
FONT_SIZE, AXIS_WIDTH, TICK_LENGTH = 7.6, 0.6, 2.5
# Strokes differ in dash and weight as well as colour, so that they read in greyscale.
_STROKES: dict[str, dict[str, Any]] = {
    "main": {"colour": BLUE, "width": 1.4, "layer": 4},
    "second": {"colour": AMBER, "width": 1.2, "dashes": (3.5, 1.5), "layer": 3},
    "faint": {"colour": "#9aa5b8", "width": 0.9, "layer": 2.5},
    "guide": {"colour": MUTED, "width": 0.8, "dashes": (1, 2), "layer": 2},
}
_TONES = {"holds": "#14663f", "open": "#925400", "breached": "#a31d1d", "plain": BLUE, "then": MUTED}


@dataclass(frozen=True)
class Marker:
    size: float
    fill: str
    edge: str
    edge_width: float = 1
    form: Literal["circle", "square", "cross"] = "circle"


@dataclass(frozen=True)
class Path:
    """A NaN breaks the line. With no width, there are only the markers."""

    x: Sequence[float]
    y: Sequence[float]
    layer: float
    colour: str = INK
    width: float = 0
    dashes: tuple[float, float] | None = None  # in widths
    steps: Steps = "default"
    marker: Marker | None = None
    label: str = ""


@dataclass(frozen=True)
class Box:
    x: tuple[float, float]
    y: tuple[float, float]
    fill: str
    edge: str | None = None
    layer: float = 0.5
    label: str = ""


@dataclass(frozen=True)
class Text:
    text: str
    x: float
    y: float
    colour: str = MUTED
    across: Literal["left", "center", "right"] = "center"
    up: Literal["top", "center", "bottom"] = "center"
    is_turned: bool = False  # reads upwards
    size: float = FONT_SIZE
    layer: float = 7


Shape: TypeAlias = Path | Box | Text


def shapes(chart: Chart) -> Iterator[Shape]:
    """All but the axes. A higher layer covers a lower one."""
    for mark in chart.marks:
        marker = Marker(5, WHITE, INK) if mark.hollow else Marker(7.5, INK, WHITE)
        yield Path(mark.x, mark.y, layer=6 - mark.hollow, marker=marker, label=mark.label)
    for line in chart.lines:
        stroke = _STROKES[line.stroke]
        dots = Marker(2.4, stroke["colour"], stroke["colour"]) if line.dots else None
        yield Path(line.x, line.y, steps=line.steps, marker=dots, label=line.label, **stroke)
    yield from _areas(chart)
    yield from _limit(chart)
    yield from _gaps(chart)
    yield from _points(chart)
    for each in letterings(chart):
        colour = {None: INK, "main": BLUE, "second": AMBER}.get(each.tone, MUTED)
        yield Text(each.text, *each.centre, colour)
        if each.pointer:
            across, up = zip(*each.pointer, strict=True)
            yield Path(across, up, layer=7, colour=colour, width=0.5)


def _areas(chart: Chart) -> Iterator[Box]:
    for shade in chart.shades:
        start, height, colour = 0.0, 1.0, "#e8eef8"
        if shade.floor is not None:
            start, height, colour = 0.045 * shade.floor, 0.035, ("#6f8fc2", "#b9c9e3")[shade.floor]
        extent = chart.y.at(start), chart.y.at(start + height)
        for span in shade.spans:  # a single candidate has no width, but must still show
            yield Box((min(span) - 0.002, max(span) + 0.002), extent, colour, label=shade.label)
    if region := chart.region:
        fill, edge = ("#dff0e7", "#8cc4a6") if region.passed else ("#e9edf4", "#b9c1ce")
        yield Box(region.x, region.y, fill, edge)


def _limit(chart: Chart) -> Iterator[Shape]:
    if level := chart.level:
        bottom, top = chart.y.limits
        yield Box(
            chart.x.limits, (level.y, top) if level.is_floor else (bottom, level.y), "#eef7f2", layer=0.4
        )
        yield Path(chart.x.limits, [level.y, level.y], layer=3, width=0.8)
        # On the wrong side of the limit and under the sign-off, where values seldom are.
        away = (top - bottom) * (-0.025 if level.is_floor else 0.015)
        yield Text(
            level.label, chart.x.at(0.01), level.y + away, INK, "left", "top" if level.is_floor else "bottom"
        )


def _gaps(chart: Chart) -> Iterator[Shape]:
    left, right = chart.x.limits
    for gap in chart.gaps:
        end = right if gap.end >= chart.x.high else gap.end
        yield Box((gap.start, end), chart.y.limits, "#f1f3f7", layer=0.6)
        millimetres = (end - gap.start) / (right - left) * chart.width * chart.frame[2]
        middle, top = (gap.start + end) / 2, chart.y.at(0.96)
        if millimetres > max(1.35 * max(map(len, gap.label.split("\n"))), 3.5):
            yield Text(gap.label, middle, top, up="top", size=7)
        elif millimetres > 3.5:
            yield Text(gap.label.replace("\n", " "), middle, top, across="right", is_turned=True, size=7)


def _points(chart: Chart) -> Iterator[Path]:
    scale = min(max(24 / max(len(chart.points), 1), 0.45), 1)
    for tone, colour in _TONES.items():
        if not (points := [point for point in chart.points if point.tone == tone]):
            continue
        ranges = [(point.x, point.low, point.high) for point in points]
        reaches = [(point.x, point.y, point.reach) for point in points if point.reach is not None]
        for spans, width in ((ranges, 1.3), (reaches, 0.5)):
            across = [each for x, _, _ in spans for each in (x, x, math.nan)]
            up = [each for _, start, end in spans for each in (start, end, math.nan)]
            yield Path(across, up, layer=4, colour=colour, width=width * scale)
        # Each tone has its own marker too.
        marker = Marker(
            size=(6 if tone == "breached" else 4.2) * scale,
            fill=WHITE if tone == "open" else colour,
            edge=colour,
            edge_width=scale,
            form="cross" if tone == "breached" else "square" if tone == "then" else "circle",
        )
        yield Path([point.x for point in points], [point.y for point in points], layer=5, marker=marker)

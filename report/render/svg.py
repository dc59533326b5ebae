"""A chart as SVG, for the pages. Importing matplotlib would take longer than all else in a small report."""

import base64
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from signoff.metrics.core.cases import Floats
from signoff.report.render import shapes
from signoff.report.render.chart import Chart, corners
from signoff.report.render.shapes import MUTED, RULE, WHITE, Box, Marker, Path, Text

_POINTS_PER_MM = 72 / 25.4
_PAGE_FONTS = "'Signoff Sans', 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
_CAPITAL, _LEADING = 0.68, 1.15  # in font sizes


def to_urls(charts: Sequence[Chart]) -> dict[Chart, str]:
    """Each as a data: URL."""
    return {
        chart: f"data:image/svg+xml;base64,{base64.b64encode(_Sheet(chart).drawn()).decode()}"
        for chart in charts
    }


class _Sheet:
    """Its unit is the point, and it counts down from the top."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._width, self._height = chart.width * _POINTS_PER_MM, chart.height * _POINTS_PER_MM
        left, bottom, width, height = chart.frame
        self._left, self._right = left * self._width, (left + width) * self._width
        self._bottom, self._top = (1 - bottom) * self._height, (1 - bottom - height) * self._height
        self._svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._svg.attrib |= {
            "width": f"{self._width:.2f}pt",
            "height": f"{self._height:.2f}pt",
            "viewBox": f"0 0 {self._width:.2f} {self._height:.2f}",
            "font-family": _PAGE_FONTS,
            "stroke-linejoin": "round",
        }

    def drawn(self) -> bytes:
        # On its own white, so that it reads where a browser darkens the page.
        _add(self._svg, "rect", width=self._width, height=self._height, fill=WHITE)
        frame = SubElement(SubElement(self._svg, "defs"), "clipPath", id="frame")
        _add_box(frame, (self._left, self._right), (self._top, self._bottom))
        inside = _add(self._svg, "g", clip_path="url(#frame)")
        for shape in sorted([*self._rules(), *shapes.shapes(self._chart)], key=lambda shape: shape.layer):
            if isinstance(shape, Path):
                self._path(inside, shape)
            elif isinstance(shape, Box):
                x, y = self._placed(shape.x, shape.y).T
                _add_box(inside, x, y, fill=shape.fill, stroke=shape.edge, stroke_width=0.5)
            else:
                self._text(shape, *self._placed([shape.x], [shape.y])[0])
        self._axes()
        return tostring(self._svg)

    def _placed(self, x: ArrayLike, y: ArrayLike) -> Floats:
        shares = self._chart.shares(x, y)
        extent = np.array([self._right - self._left, self._top - self._bottom])
        return np.asarray(shares * extent + (self._left, self._bottom))

    def _rules(self) -> Iterator[Path]:
        for at, _ in self._chart.y.ticks:
            yield Path(self._chart.x.limits, [at, at], layer=1, colour=RULE, width=0.5)

    def _axes(self) -> None:
        x, y = self._chart.x, self._chart.y
        strokes = f"M{self._left:.2f} {self._bottom:.2f}H{self._right:.2f}"
        for at, label in x.ticks:
            across = self._placed([at], [0])[0, 0]
            strokes += f"M{across:.2f} {self._bottom:.2f}v{shapes.TICK_LENGTH}"
            self._text(Text(label, 0, 0, up="top"), across, self._bottom + 6.5)
        _add(self._svg, "path", d=strokes, fill="none", stroke=MUTED, stroke_width=shapes.AXIS_WIDTH)
        for at, label in y.ticks:
            self._text(Text(label, 0, 0, across="right"), self._left - 2, self._placed([0], [at])[0, 1])
        self._text(Text(x.label, 0, 0), (self._left + self._right) / 2, self._bottom + 20)
        self._text(Text(y.label, 0, 0, is_turned=True), 4.5, (self._top + self._bottom) / 2)

    def _path(self, parent: Element, path: Path) -> None:
        moves, pen = [], "M"
        for x, y in self._placed(*corners(path.x, path.y, path.steps)).tolist() if path.width else []:
            if np.isfinite(x + y):
                moves.append(f"{pen}{x:.2f} {y:.2f}")
            pen = "L" if np.isfinite(x + y) else "M"
        if moves:
            dashes = path.dashes and " ".join(f"{length * path.width:g}" for length in path.dashes)
            pen_style = {"stroke": path.colour, "stroke_width": path.width, "stroke_dasharray": dashes}
            _add(parent, "path", d="".join(moves), fill="none", **pen_style)
        if path.marker:
            places = self._placed(path.x, path.y)
            for x, y in places[np.isfinite(places).all(axis=1)].tolist():
                _add_marker(parent, path.marker, x, y)

    def _text(self, text: Text, x: float, y: float) -> None:
        lines = text.text.splitlines()
        height = text.size * (_CAPITAL + _LEADING * (len(lines) - 1))
        above = {"top": -0.5, "center": height / 2, "bottom": height + 1.5}[text.up]
        for number, line in enumerate(lines):
            _add(
                self._svg,
                "text",
                x=x,
                y=y - above + text.size * (_CAPITAL + _LEADING * number),
                fill=text.colour,
                font_size=text.size,
                text_anchor={"left": "start", "center": "middle", "right": "end"}[text.across],
                transform=f"rotate(-90 {x:.2f} {y:.2f})" if text.is_turned else None,
            ).text = line


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    written = {
        name.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
        if value is not None
    }
    return SubElement(parent, tag, written)


def _add_box(
    parent: Element, x: Sequence[float] | Floats, y: Sequence[float] | Floats, **style: object
) -> None:
    _add(parent, "rect", x=min(x), y=min(y), width=abs(x[1] - x[0]), height=abs(y[1] - y[0]), **style)


def _add_marker(parent: Element, marker: Marker, x: float, y: float) -> None:
    half, style = marker.size / 2, {"fill": marker.fill, "stroke": marker.edge}
    if marker.form == "circle":
        _add(parent, "circle", cx=x, cy=y, r=half, stroke_width=marker.edge_width, **style)
    elif marker.form == "square":
        _add_box(parent, (x - half, x + half), (y - half, y + half), stroke_width=marker.edge_width, **style)
    else:
        arm = 0.75 * half
        strokes = "".join(
            f"M{x - arm:.2f} {y - rise:.2f}L{x + arm:.2f} {y + rise:.2f}" for rise in (arm, -arm)
        )
        _add(parent, "path", d=strokes, stroke_width=0.7 * half, **style)

"""The pages' charts, against where matplotlib puts the same things."""

import base64
import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from signoff.report.render.charts.chart import Axis, Chart, Line, Mark, Point, Region
from signoff.report.render.charts.drawing import draw
from signoff.report.render.shapes import BLUE, INK
from signoff.report.render.charts import to_urls

X, Y = Axis.spanning("Recall", 0, 1, percent=True), Axis.spanning("Cost <&>", -2, 7)


def elements(chart, tag):
    svg = ElementTree.fromstring(base64.b64decode(to_urls([chart])[chart].partition(",")[2]))
    return svg.findall(f".//{{*}}{tag}")


def by_matplotlib(chart, places):
    """In points from the top left."""
    figure = draw(chart)
    figure.set_dpi(72)
    across, up = figure.axes[0].transData.transform(places).T
    return np.column_stack([across, figure.get_figheight() * 72 - up])


def vertices(path):
    return np.array(re.findall(r"[ML](\S+) ([^ML]+)", path.get("d")), float)


@pytest.mark.parametrize("steps", ["default", "steps-pre", "steps-post"])
def test_a_line_has_the_same_corners(steps):
    chart = Chart(84, 50, X, Y, [Line([0, 0.3, 0.9], [6, -1, 2.5], label="cost", steps=steps)])
    (path,) = (each for each in elements(chart, "path") if each.get("stroke") == BLUE)
    corners = draw(chart).axes[0].lines[0].get_path().vertices
    assert vertices(path) == pytest.approx(by_matplotlib(chart, corners), abs=0.01)


def test_marks_regions_and_ticks_stand_at_their_values():
    region = Region((0.5, 1), (0, 3), "enough", passed=True)
    chart = Chart(84, 50, X, Y, [], [Mark([0.25], [4], "this policy")], region=region)
    (dot,) = (each for each in elements(chart, "circle") if each.get("fill") == INK)
    box, texts = elements(chart, "rect")[-1], {each.text: each for each in elements(chart, "text")}
    mark, corner, opposite, ticks = by_matplotlib(chart, [(0.25, 4), (0.5, 3), (1, 0), (0.4, 2)])

    def numbers(element, *names):
        return pytest.approx([float(element.get(name)) for name in names], abs=0.02)

    assert numbers(dot, "cx", "cy") == mark
    assert numbers(box, "x", "y", "width", "height") == [*corner, *(opposite - corner)]
    assert numbers(texts["40%"], "x") == [ticks[0]]
    assert 0 < float(texts["2"].get("y")) - ticks[1] < 4  # its baseline, under its middle
    assert {"Recall", "Cost <&>", "this policy", "enough"} < set(texts)


def test_a_gap_breaks_a_line_and_an_undefined_point_is_left_out():
    line = Line([0, 0.2, 0.4, 0.6, 0.8], [1, 2, math.nan, 3, 4])
    chart = Chart(84, 50, X, Y, [line], points=[Point(0.5, math.nan, 0, 1, "holds")])
    (path,) = (each for each in elements(chart, "path") if each.get("stroke") == BLUE)
    assert re.findall("[ML]", path.get("d")) == list("MLML")
    assert not elements(chart, "circle")

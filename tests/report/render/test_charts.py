"""The charts' SVG, against where the chart's own frame says that things stand."""

import base64
import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from signoff.report.render.charts import to_figures, to_urls
from signoff.report.render.charts.chart import AllowedRegion, Axis, Blank, Chart, Level, Line, Mark, Point
from signoff.report.render.charts.drawing import BLUE, INK
from signoff.report.render.charts.lettering import letterings

X, Y = Axis.spanning("Recall", 0, 1, percent=True), Axis.spanning("Cost <&> $a^$", -2, 7)
REGION = AllowedRegion((0.5, 1), (0, 3), "quite\nenough", passed=True)
MARKED = Chart(84, 50, X, Y, [], [Mark([0.25], [4], "this policy")], region=REGION)
TREND = Chart(
    174,
    38,
    Axis("", 0, 12, [(at, str(at)) for at in range(12)]),
    Axis.spanning("", 0, 0.3, percent=True),
    [],
    points=[Point(1, 0.1, 0, 0.2, "then"), Point(2, 0.25, 0.2, 0.3, "breached", reach=0.18)],
    level=Level(0.15, is_floor=False, label="limit 15%"),
    blanks=[Blank(3, 3.4, "no\nlabels")],
)


def svg_of(chart):
    return base64.b64decode(to_urls([chart])[chart].partition(",")[2]).decode()


def elements(chart, tag, style=""):
    found = ElementTree.fromstring(svg_of(chart)).findall(f".//{{*}}g/{{*}}{tag}")
    return [each for each in found if style in each.get("style", "")]


def in_frame(chart, places):
    """Return the places in points from the top left, worked out as the explorer does."""
    shares = chart.frame[:2] + chart.shares(*np.transpose(places)) * chart.frame[2:]
    return np.abs(shares - (0, 1)) * (chart.width, chart.height) * 72 / 25.4


def vertices(path):
    return np.array(re.findall(r"[ML] (\S+) (\S+)", path.get("d")), float)


@pytest.mark.parametrize(
    ("steps", "corners"),
    [
        ("default", [(0, 6), (0.3, -1), (0.9, 2)]),
        ("steps-pre", [(0, 6), (0, -1), (0.3, -1), (0.3, 2), (0.9, 2)]),
        ("steps-post", [(0, 6), (0.3, 6), (0.3, -1), (0.9, -1), (0.9, 2)]),
    ],
)
def test_a_line_bends_at_its_values(steps, corners):
    chart = Chart(84, 50, X, Y, [Line([0, 0.3, 0.9], [6, -1, 2], steps=steps)])
    (path,) = elements(chart, "path", f"stroke: {BLUE}")
    assert vertices(path) == pytest.approx(in_frame(chart, corners), abs=0.01)


def test_marks_regions_and_ticks_stand_at_their_values():
    (dot,), (box,) = elements(MARKED, "use", f"fill: {INK}"), elements(MARKED, "path", "fill: #dff0e7")
    texts = {each.text: each for each in elements(MARKED, "text")}
    mark, ticks = in_frame(MARKED, [(0.25, 4), (0.4, 2)])
    assert [float(dot.get("x")), float(dot.get("y"))] == pytest.approx(mark, abs=0.01)
    assert vertices(box) == pytest.approx(in_frame(MARKED, [(0.5, 0), (1, 0), (1, 3), (0.5, 3)]), abs=0.01)
    assert float(texts["40%"].get("x")) == pytest.approx(ticks[0], abs=0.01)
    assert 0 < float(texts["2"].get("y")) - ticks[1] < 4  # its baseline, under its middle


def test_text_stays_text_and_is_aligned_by_whatever_shows_it():
    texts = elements(MARKED, "text")
    assert {"Recall", "Cost <&> $a^$", "this policy", "quite", "enough"} < {each.text for each in texts}
    assert all("text-anchor" in each.get("style") for each in texts)
    assert set(re.findall(r"http[^\"]*", svg_of(MARKED))) <= {
        "http://www.w3.org/2000/svg",
        "http://www.w3.org/1999/xlink",
    }


def test_a_gap_breaks_a_line_and_an_undefined_point_is_left_out():
    line = Line([0, 0.2, 0.4, 0.6, 0.8], [1, 2, math.nan, 3, 4])
    chart = Chart(84, 50, X, Y, [line], points=[Point(0.5, math.nan, 0, 1, "holds")])
    (path,) = elements(chart, "path", f"stroke: {BLUE}")
    assert re.findall("[ML]", path.get("d")) == list("MLML")
    assert not elements(chart, "use", "#14663f")


def test_a_chart_is_the_same_whatever_was_drawn_before_it():
    charts = [MARKED, TREND, replace(MARKED, y=replace(Y, ticks=[])), replace(MARKED, width=56)]
    alone = {chart: to_urls([chart])[chart] for chart in charts}
    assert to_urls(charts) == to_urls(charts[::-1]) == alone


def test_a_figure_is_the_drawing_on_the_page():
    figure = to_figures({"trend": TREND})["trend"]
    (axes,) = figure.axes
    labels = [*axes.texts, *axes.get_xticklabels(), *axes.get_yticklabels()]
    assert sorted(each.get_text() for each in labels) == sorted(each.text for each in elements(TREND, "text"))
    assert axes.get_position().bounds == pytest.approx(TREND.frame)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_threads_that_draw_at_once_leave_the_settings_alone():
    expected = to_urls([MARKED])
    with matplotlib.rc_context({"axes.grid": True, "text.usetex": True}), ThreadPoolExecutor(3) as threads:
        before = dict(matplotlib.rcParams.copy())
        assert list(threads.map(to_urls, [[MARKED]] * 6)) == [expected] * 6
        assert dict(matplotlib.rcParams.copy()) == before


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never():
    program = (
        "import sys; from signoff.report.render.charts import to_urls\n"
        "to_urls([]); print('matplotlib' in sys.modules)\n"
        "from signoff.report.render.charts import drawing\n"
        "drawing.warm_up(); print('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False", "False"]


def in_mm(chart, places):
    return in_frame(chart, places) * 25.4 / 72


@pytest.mark.parametrize("rival", [(0.4, 1.7), (0.42, 1.9), (0.45, 2), (0.6, 2.1)])
def test_a_label_with_no_pointer_is_nearest_to_its_own_mark(rival):
    marks = [Mark([0.5], [2], "this policy"), Mark([rival[0]], [rival[1]], "cheapest", hollow=True)]
    chart = Chart(84, 50, X, Y, [Line([0, 0.5, 1], [0, 2, 4])], marks)
    dots = in_mm(chart, [(0.5, 2), rival])
    for own, label in enumerate(letterings(chart)):
        nearest = np.linalg.norm(dots - in_mm(chart, [label.centre]), axis=1).argmin()
        assert label.pointer or nearest == own


def test_a_pointer_strikes_through_no_later_label():
    precision = Axis.spanning("Precision", 0, 1, percent=True)
    curve = Line([0, 0.6, 0.8, 0.9, 0.934, 0.96, 1], [1, 0.99, 0.96, 0.91, 0.859, 0.7, 0.21])
    region = AllowedRegion((0.9, 1), (0.7, 1), "within\nlimits", passed=True)
    chart = Chart(84, 52, X, precision, [curve], [Mark([0.934], [0.859], "this policy")], region=region)
    of_mark, of_region = letterings(chart)
    along = np.linspace(*in_mm(chart, of_mark.pointer), 50)
    is_in_text = np.abs(along - in_mm(chart, [of_region.centre])) < (3.9, 2.9)
    assert not is_in_text.all(axis=1).any()


@pytest.mark.parametrize(("y", "is_clipped"), [(7, False), (7.4, True)])
def test_a_mark_is_clipped_only_if_it_is_off_the_scale(y, is_clipped):
    root = ElementTree.fromstring(svg_of(Chart(84, 50, X, Y, [], [Mark([0.5], [y], "")])))
    (group,) = [g for g in root.findall(".//{*}g") if any(f"fill: {INK}" in e.get("style", "") for e in g)]
    assert ("clip-path" in group.attrib) == is_clipped

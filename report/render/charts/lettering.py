"""Finds a clear place for each label of a chart, beside what it names."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from signoff.metrics.core.cases import Floats
from signoff.report.render.charts.chart import Chart, Line, Stroke

_LETTER, _LINE = 1.3, 2.9  # mm
_SIDES = np.array([side for side in product((0, -1, 1), (1, -1, 0)) if any(side)])
_NEAR, _FAR = 1.3, 6.0  # mm from what is named. A far label gets a pointer
_SAME_PLACE = 0.5  # mm. Marks as near as this look like one


@dataclass(frozen=True)
class Lettering:
    text: str
    centre: tuple[float, float]
    tone: Stroke | None  # of its line
    pointer: list[tuple[float, float]] | None  # the ends of a line to what it names


def letterings(chart: Chart) -> Iterator[Lettering]:
    """Yield the labels of the marks, the region, the lines and the shades, each clear of those before."""
    size = np.array([chart.width, chart.height]) * chart.frame[2:]

    def in_mm(x: ArrayLike, y: ArrayLike) -> Floats:
        return np.asarray(chart.shares(x, y) * size)

    def in_chart(place: Floats) -> tuple[float, float]:
        return chart.x.at(place[0] / size[0]), chart.y.at(place[1] / size[1])

    traces = [_traced(in_mm(*_corners(line)), size) for line in chart.lines]
    dots = [in_mm(mark.x, mark.y) for mark in chart.marks]
    taken = np.concatenate([np.empty((0, 2)), *traces, *(dot + side for dot in dots for side in _SIDES)])
    rules = in_mm(*np.array([(0, at) for at, _ in chart.y.ticks]).reshape(-1, 2).T)[:, 1]
    # Each is a text, its tone, the places that it may stand beside, and how far from them.
    wanted: list[tuple[str, Stroke | None, Floats, tuple[float, ...]]] = [
        (mark.label, None, dot, (2, _FAR, 2 * _FAR)) for mark, dot in zip(chart.marks, dots, strict=True)
    ]
    if region := chart.region:
        (left, right), (bottom, top) = region.x, region.y
        outline = in_mm([left, right, right, left, left], [bottom, bottom, top, top, bottom])
        taken = np.concatenate([taken, _traced(outline, size)])
        inside = in_mm(*np.array(list(product(np.linspace(*region.x, 5), np.linspace(*region.y, 5)))).T)
        middle_first = inside[np.argsort(np.hypot(*(inside - inside.mean(axis=0)).T), kind="stable")]
        wanted.append((region.label, "guide", middle_first, (0, _NEAR)))
    for line, trace in zip(chart.lines, traces, strict=True):
        along = (
            trace[(len(trace) * np.array([10, 8, 12, 6, 14, 4, 16, 2, 18, 1, 19])) // 20]
            if len(trace)
            else trace
        )
        wanted.append((line.label, line.stroke, along, (_NEAR, _FAR)))
    for shade in chart.shades:
        widest = max(shade.spans, key=lambda span: abs(span[1] - span[0]))
        up = np.array([0.96, 0.85, 0.06] if shade.floor is None else [0.02 + 0.045 * shade.floor])
        across = np.full_like(up, sum(widest) / 2)
        gaps = (0, _NEAR) if shade.floor is None else (_NEAR, _FAR)
        wanted.append((shade.label, "guide", in_mm(across, [chart.y.at(share) for share in up]), gaps))

    for text, tone, anchors, distances in wanted:
        if not text or not len(anchors):
            continue
        rows = text.split("\n")
        half = np.array([_LETTER * max(map(len, rows)), _LINE * len(rows)]) / 2
        anchor, centre, distance = _clearest(
            anchors, distances, half, taken=taken, rules=rules, size=size, rivals=_rivals(anchors, dots)
        )
        box = np.array(list(product(np.linspace(-1, 1, 16), np.linspace(-1, 1, 5))))
        taken = np.concatenate([taken, centre + half * box])
        pointer = None
        if distance >= _FAR:
            way = anchor - centre
            to_edge = 1 / np.max(np.abs(way) / (half + 0.3))
            ends = np.array([centre + way * to_edge, anchor - way * 0.4 / np.hypot(*way)])
            taken = np.concatenate([taken, _traced(ends, size)])
            pointer = [in_chart(end) for end in ends]
        yield Lettering(text, in_chart(centre), tone, pointer)


def _rivals(anchors: Floats, dots: list[Floats]) -> Floats:
    """Return the other marks that a mark's label could seem to name. Other labels have no rivals."""
    if not any(anchors is dot for dot in dots):
        return np.empty((0, 2))
    everyone = np.concatenate(dots)
    is_apart = np.linalg.norm(everyone[:, None] - anchors, axis=2).min(axis=1, initial=np.inf) > _SAME_PLACE
    return np.asarray(everyone[is_apart])


def _clearest(
    anchors: Floats,
    distances: tuple[float, ...],
    half: Floats,
    *,
    taken: Floats,
    rules: Floats,
    size: Floats,
    rivals: Floats,
) -> tuple[Floats, Floats, float]:
    """Return the first of the places that covers least, stays inside the chart, and is not a rival's."""
    options = [
        (anchor, anchor + side * (half + distance / np.hypot(*side)) * bool(distance), distance)
        for distance in distances
        for anchor in anchors
        for side in (_SIDES if distance else _SIDES[:1])
    ]
    centres = np.array([centre for _, centre, _ in options])
    across, up = (np.abs(centres[:, [axis]] - taken[:, axis]) < half[axis] + 0.4 for axis in (0, 1))
    outside = np.maximum(half - centres, 0) + np.maximum(centres + half - size - 1.5, 0)
    is_ruled = (np.abs(centres[:, [1]] - rules) < half[1] - 0.3).any(axis=1)
    is_far = np.array([distance >= _FAR for _, _, distance in options])
    faults = 100 * outside.sum(axis=1) + (across & up).sum(axis=1) + 0.6 * is_far + 0.3 * is_ruled
    to_own = np.linalg.norm(centres - [anchor for anchor, _, _ in options], axis=1)
    to_rival = np.linalg.norm(centres[:, None] - rivals, axis=2).min(axis=1, initial=np.inf)
    misleads = (to_rival < to_own) & ~is_far
    return options[int(np.argmin(faults + 5 * misleads))]


def _corners(line: Line) -> tuple[ArrayLike, ArrayLike]:
    """Return the x and the y of each place at which the line bends."""
    if line.steps == "default":
        return line.x, line.y
    x, y = np.repeat(line.x, 2), np.repeat(line.y, 2)
    return (x[1:], y[:-1]) if line.steps == "steps-post" else (x[:-1], y[1:])


def _traced(bends: Floats, size: Floats) -> Floats:
    """Return a point for each millimetre of the line that is in view."""
    bends = np.clip(bends[np.isfinite(bends).all(axis=1)], -size, 2 * size)
    if not len(bends):
        return bends
    travelled = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(bends, axis=0).T))])
    steps = np.linspace(0, travelled[-1], min(int(travelled[-1]) + 2, 1000))
    points = np.column_stack([np.interp(steps, travelled, column) for column in bends.T])
    return points[((points >= 0) & (points <= size)).all(axis=1)]

"""Charts of a measure period by period, after its value at the sign-off."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import RATES, Limit
from signoff.metrics.judging.drift import ScoreSpread
from signoff.report.render.chart import HALF_WIDTH, Axis, Chart, Gap, Level, Point, Tone
from signoff.report.service.dated import Dated
from signoff.report.service.findings import Period

_HEIGHT = 38.0  # mm
_MOST_TICKS = 7
_TONES: dict[str, Tone] = {"holds": "holds", "open": "open", "breached": "breached"}


class Trends:
    """`words` is messages/check.j2, and its labels hold nothing that a user wrote."""

    def __init__(self, periods: Sequence[Dated], words: Any) -> None:
        self._periods, self._words = periods, words
        start, end = min(each.start for each in periods), max(each.end for each in periods)
        days = end.toordinal() - start.toordinal()
        room = max(days / min(len(periods), 5.5), 1)
        self._then = start.toordinal() - room * 0.6
        several_years = len({each.start.year for each in periods}) > 1 and days > 370
        low, high = start.toordinal() - room * 1.1, float(end.toordinal())
        ticks = [(self._then, str(words.sign_off_tick))]
        apart = (high - low) / (_MOST_TICKS + (-1 if several_years else 1.5))
        for each in sorted(periods, key=lambda each: each.middle):
            if each.middle - ticks[-1][0] >= apart and high - each.middle >= apart / 5:
                ticks.append((each.middle, str(words.tick(each, several_years))))
        self._axis = Axis("", low, high, ticks)

    def of_gate(self, limit: Limit, then: Estimate | None, label: str) -> Chart | None:
        def point(period: Period, x: float) -> Point | None:
            gate = period.weakest(limit)
            found = _point(x, gate.estimate, _TONES[gate.status]) if gate else None
            return replace(found, reach=gate.at_best) if found and gate else None

        level = Level(limit.value, limit.side == "min", label)
        return self._chart(point, _point(self._then, then, "then"), limit.measure in RATES, level)

    def of_measure(self, name: str, then: Estimate | None, volume: float | None = None) -> Chart | None:
        """With `volume`, the total of so many cases."""

        def point(period: Period, x: float) -> Point | None:
            return _point(x, period.measures.get(name), "plain", volume or 1)

        first = _point(self._then, then, "then", volume or 1)
        return self._chart(point, first, percent=name != "cost" and not volume)

    def of_scores(self, then: ScoreSpread | None) -> Chart | None:
        def point(spread: ScoreSpread | None, x: float, tone: Tone) -> Point | None:
            if spread is None or not all(abs(end) < 1e15 for end in (spread.low, spread.high)):
                return None
            return Point(x, spread.median, spread.low, spread.high, tone)

        return self._chart(
            lambda period, x: point(period.scores, x, "plain"), point(then, self._then, "then"), percent=False
        )

    def _chart(
        self,
        point: Callable[[Period, float], Point | None],
        then: Point | None,
        percent: bool,
        level: Level | None = None,
    ) -> Chart | None:
        """None if no period has a value."""
        found = [point(each.period, each.middle) for each in self._periods]
        if not any(found):
            return None
        points = [each for each in (then, *found) if each]
        lacking = [
            (each, None if has else str(self._words.why_no_value(each.period)))
            for each, has in zip(self._periods, found, strict=True)
        ]
        gaps = [
            Gap(run[0][0].start.toordinal(), run[-1][0].end.toordinal(), label)
            for label, alike in groupby(lacking, lambda pair: pair[1])
            if label and (run := list(alike))
        ]
        axis = _value_axis(points, level, percent)
        return Chart(HALF_WIDTH, _HEIGHT, self._axis, axis, [], points=points, level=level, gaps=gaps)


def _point(x: float, estimate: Estimate | None, tone: Tone, times: float = 1) -> Point | None:
    if estimate is None or estimate.value is None or not math.isfinite(estimate.value):
        return None
    low, high = (estimate.value if end is None else end for end in (estimate.lower, estimate.upper))
    return Point(x, estimate.value * times, low * times, high * times, tone)


def _value_axis(points: list[Point], level: Level | None, percent: bool) -> Axis:
    """The wide bounds of a period with few cases may run off it."""
    values = [point.y for point in points] + ([level.y] if level else [])
    reaches = sorted(max(point.high - point.y, point.y - point.low) for point in points)
    most = 3 * reaches[len(reaches) // 2] + (max(values) - min(values)) / 2
    ends = [end for point in points for end in (point.low, point.high, point.reach) if end is not None]
    low, high = max(min(ends + values), min(values) - most), min(max(ends + values), max(values) + most)
    room = (high - low) or abs(high) or 1
    below, above = (0.18 if level and level.is_floor == under else 0.0 for under in (True, False))
    least, greatest = low - 0.05 * room, high + 0.05 * room
    if level:  # its label needs room
        least, greatest = min(least, level.y - below * room), max(greatest, level.y + above * room)
    axis = Axis.spanning("", least, greatest, percent)
    possible = [(at, text) for at, text in axis.ticks if (at >= 0 or low < 0) and not (percent and at > 1)]
    return replace(axis, ticks=possible)

"""Charts of a measure period by period, after its value at the sign-off."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeAlias

from markupsafe import Markup

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import RATES, Limit
from signoff.metrics.screens.drift import ScoreSpread
from signoff.report.render.charts.chart import HALF_WIDTH, Axis, Blank, Chart, Level, Point, Tone
from signoff.report.render.markup import plain
from signoff.report.study.course import Dated
from signoff.report.study.judgement import Period, Watch
from signoff.report.study.margins import weakest_like
from signoff.report.study.service import WORKLOAD

Titled: TypeAlias = tuple[Markup, Chart]

_HEIGHT = 38.0  # mm
_WIDTHS = {1: 112.0, 2: HALF_WIDTH, 3: 56.0}  # by how many share a row; each can be read on a phone
_LETTER = 1.35  # mm
_TONES: dict[str, Tone] = {"holds": "holds", "open": "open", "at-risk": "at-risk", "breached": "breached"}


class Trends:
    """`words` is messages/check.j2, and its labels hold nothing that a user wrote."""

    def __init__(self, periods: Sequence[Dated], words: Any) -> None:
        self._periods, self._words = periods, words
        start, end = min(each.start for each in periods), max(each.end for each in periods)
        days = end.toordinal() - start.toordinal()
        room = max(days / min(len(periods), 5.5), 1)
        self._then = start.toordinal() - room * 0.6
        self._ends = start.toordinal() - room * 1.1, float(end.toordinal())
        self._with_years = days > 370

    def in_rows(self, charts: Sequence[tuple[Markup, Chart | None]]) -> list[list[Titled]]:
        """Put the charts two to a row, with three in the last rather than one alone."""
        drawn = [(title, chart) for title, chart in charts if chart]
        rows = [drawn[at : at + 2] for at in range(0, len(drawn), 2)]
        if len(rows) > 1 and len(rows[-1]) == 1:
            rows[-2:] = [rows[-2] + rows[-1]]
        return [[(title, self._fitted(chart, _WIDTHS[len(row)])) for title, chart in row] for row in rows]

    def _fitted(self, chart: Chart, width: float) -> Chart:
        """Return the chart at this width, with as many ticks as have room."""
        chart, (low, high) = replace(chart, width=width), self._ends
        per_letter = _LETTER * (high - low) / (width * chart.frame[2])
        ticks = [(self._then, str(self._words.sign_off_tick))]
        for each in sorted(self._periods, key=lambda each: each.middle):
            label, (last, its_label) = str(self._words.tick(each, self._with_years)), ticks[-1]
            clear = each.middle - last >= per_letter * (max(len(label), 3) + max(len(its_label), 3) + 3.5) / 2
            if clear and high - each.middle >= per_letter * (len(label) / 2 - 2.5):
                ticks.append((each.middle, label))
        return replace(chart, x=Axis("", low, high, ticks))

    def of_gates(self, watch: Watch) -> list[tuple[Markup, Chart | None]]:
        """Return a chart for each gate or, with no gates, for the measures that sum the policy up."""
        words, gates = self._words, watch.settings.gates
        charts = [
            (words.gate_title(limit), self._of_gate(limit, then))
            for limit, then in zip(gates, watch.gates_then, strict=True)
        ]
        names = () if gates else KINDS[watch.policy.kind].key_measures[:2]
        return charts + [self.of_measure(name, watch) for name in names]

    def _of_gate(self, limit: Limit, then: Estimate | None) -> Chart | None:
        def point(period: Period, x: float) -> Point | None:
            # A period that was judged on another value of the limit keeps its point.
            if (gate := weakest_like(limit, period.gates)) is None:
                return None
            found = _point(x, gate.estimate, _TONES[gate.status])
            return found and replace(found, reach=gate.at_best)

        level = Level(limit.value, limit.side == "min", plain(self._words.level(limit)))
        return self._chart(point, _point(self._then, then, "then"), limit.measure in RATES, level)

    def of_measure(self, name: str, watch: Watch, volume: float | None = None) -> tuple[Markup, Chart | None]:
        """Return the title and the chart of one measure.

        With `volume`, it shows the total of so many cases.
        """

        def point(period: Period, x: float) -> Point | None:
            return _point(x, period.measures.get(name), "plain", volume or 1)

        first = _point(self._then, watch.measures_then.get(name), "then", volume or 1)
        return self._words.measure_title(name), self._chart(
            point, first, percent=name != "cost" and not volume
        )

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
        """Chart a point for each period, or return None if no period has a value."""
        found = [point(each.period, each.middle) for each in self._periods]
        if not any(found):
            return None
        points = [each for each in (then, *found) if each]
        lacking = [
            (each, None if has else str(self._words.why_no_value(each.period)))
            for each, has in zip(self._periods, found, strict=True)
        ]
        blanks = [
            Blank(run[0][0].start.toordinal(), run[-1][0].end.toordinal(), label)
            for label, alike in groupby(lacking, lambda pair: pair[1])
            if label and (run := list(alike))
        ]
        axis = _value_axis(points, level, percent)
        across = Axis("", *self._ends, [])
        return Chart(HALF_WIDTH, _HEIGHT, across, axis, [], points=points, level=level, blanks=blanks)


def of_watch(
    watch: Watch, periods: Sequence[Dated], words: Any, with_inputs: bool
) -> dict[str, list[list[Titled]]]:
    """Return a check's rows of charts: of its gates, of its work, and of its scores and labels."""
    trends = Trends(periods, words)
    totals = dict.fromkeys(WORKLOAD[watch.kind], 1000) | ({"cost": None} if watch.has_costs else {})
    gated = {
        gate.measure for gate in watch.settings.gates if not (gate.column or gate.against or gate.by_amount)
    }
    work = [trends.of_measure(name, watch, times) for name, times in totals.items() if name not in gated]
    found = {"gates": trends.in_rows(trends.of_gates(watch)), "work": trends.in_rows(work)}
    if with_inputs:
        scores = words.scores_title, trends.of_scores(watch.sign_off.scores)
        found["inputs"] = trends.in_rows([scores, trends.of_measure("prevalence", watch)])
    return found


def by_name(watch: Watch, periods: Sequence[Dated], words: Any) -> dict[str, Chart]:
    """Return a chart for each gate, as it is written, for each measure, and for the scores."""
    trends = Trends(periods, words)
    charts = dict(zip(map(str, watch.settings.gates), trends.of_gates(watch), strict=False))
    charts |= {name: trends.of_measure(name, watch) for name in watch.measures_then}
    charts["scores"] = words.scores_title, trends.of_scores(watch.sign_off.scores)
    rows = {name: trends.in_rows([titled]) for name, titled in charts.items()}
    return {name: found[0][0][1] for name, found in rows.items() if found}


def _point(x: float, estimate: Estimate | None, tone: Tone, times: float = 1) -> Point | None:
    if estimate is None or estimate.value is None or not math.isfinite(estimate.value):
        return None
    low, high = (estimate.value if end is None else end for end in (estimate.lower, estimate.upper))
    return Point(x, estimate.value * times, low * times, high * times, tone)


def _value_axis(points: list[Point], level: Level | None, percent: bool) -> Axis:
    """Return the axis of the values. The wide bounds of a period with few cases may run off it."""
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

"""The report's charts, described from the curves."""

import math
from dataclasses import replace

import numpy as np

from signoff.metrics.choice.certify import Runs
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import RATES
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.pricing import Pricing
from signoff.metrics.describe import curves
from signoff.metrics.describe.calibration import net_benefit, reliability
from signoff.metrics.describe.curves import Curve, candidate_at, position
from signoff.report.record.thresholds import Tables
from signoff.report.render import numbers
from signoff.report.render.charts.chart import (
    HALF_WIDTH,
    AllowedRegion,
    Axis,
    Chart,
    Line,
    Mark,
    Shade,
    Stroke,
)
from signoff.report.render.markup import terms_of
from signoff.report.study.conclusions import Conclusions, curve_of, limits_to_draw, on_axis
from signoff.report.study.judgement import Findings

HEIGHT = 52.0  # mm
_FEW = 40  # points, up to which each is shown


def on_pages(
    f: Findings, c: Conclusions, tables: Tables, *, in_brief: bool, explored: bool
) -> dict[str, Chart]:
    """Return the charts of a target's pages, by name. One of several targets has them `in_brief`."""
    names = _applying(f)
    if in_brief:
        names = [name for name in names if name in (c.curve, "reliability", "net_benefit", "choice")]
    if in_brief and not explored:  # only the explorer shows that one
        names = [name for name in names if name != "choice"]
    charts = {name: _chart(name, f, tables) for name in names}
    if explored and not in_brief and f.shown_policy.is_plain and f.choice_shows and tables.choosing.positives:
        is_drawn = tables.choosing is tables.judged and c.curve in charts
        if is_drawn or (f.basis.test_rows and tables.choosing.negatives):
            charts["explored"] = charts[c.curve] if is_drawn else _CURVES[c.curve](f, tables.choosing, True)
    return charts


def exported(f: Findings, tables: Tables) -> dict[str, Chart]:
    """Return every chart that applies, by name. "cost" is that of the judged rows."""
    names = _applying(f)
    # A program may ask for the costs' charts where none was stated. They then count errors.
    has_cost_charts = f.shown_policy.is_plain and f.shows_scores and f.choice_shows
    return {name: _chart(name, f, tables) for name in (*["cost", "choice"] * has_cost_charts, *names)}


def _applying(f: Findings) -> list[str]:
    """Name the charts that a result has. None draws what the pages withhold."""
    if not f.shows_scores:
        return ["reliability"] if f.calibration and not f.settings.has_threshold else []
    is_plain, is_fair = f.shown_policy.is_plain, "average_precision" not in f.unknown
    abstains = is_plain and f.kind != "threshold"
    applies = {
        "choice": is_plain and f.has_costs and f.choice_shows,
        "risk_coverage": abstains and is_fair,
        "bound_by_size": abstains and is_fair and _has_plain_bound_on_risk(f),
        "precision_recall": f.shows_ranking,
        "roc": f.ranking.roc_auc.value is not None,
        "reliability": f.calibration,
        "net_benefit": f.calibration and f.task == "binary" and f.counts.positives,
    }
    return [name for name, does in applies.items() if does]


def _has_plain_bound_on_risk(f: Findings) -> bool:
    """Say whether the bound on risk can be drawn against the sample's size.

    On rows that chose the policy, page 1 claims nothing better than the limit.
    """
    if not (f.outcome and f.outcome.accepted and f.counts.share_in_service is None):
        return False
    return f.measures["risk"].holds or f.basis.draft


def _chart(name: str, f: Findings, tables: Tables) -> Chart:
    if name in _CURVES:
        return _CURVES[name](f, tables.judged, False)
    if name in ("cost", "choice"):
        choosing = name == "choice" or f.basis.test_rows is None
        return cost(f, tables.choosing if choosing else tables.judged, choosing)
    if name == "bound_by_size":
        return bound_by_size(f)
    return (
        reliability_diagram(f, tables.judged)
        if name == "reliability"
        else net_benefit_curves(f, tables.judged)
    )


def _label(f: Findings, key: str) -> str:
    return str(terms_of(f.settings)["chart"][key])


def _share_axis(label: str) -> Axis:
    return Axis.spanning(label, 0, 1, percent=True)


def _steps(curve: Curve, label: str, stroke: Stroke = "main") -> Line:
    """Return a curve as a line of steps.

    A threshold between two scores acts like the stricter one, so a gap is a step and no slope.
    """
    if len(curve.x) <= _FEW:
        return Line(curve.x.tolist(), curve.y.tolist(), stroke, label, "steps-post", stroke != "faint")
    gaps = np.flatnonzero(np.abs(np.diff(curve.x)) > 0.015) + 1  # narrower ones come from thinning
    x, y = np.insert(curve.x, gaps, curve.x[gaps]), np.insert(curve.y, gaps, curve.y[gaps - 1])
    return Line(x.tolist(), y.tolist(), stroke, label)


def cost(f: Findings, table: CountTable, choosing: bool) -> Chart:
    """Cost by threshold, with the policy and, on the rows that chose it, what the search saw."""
    prices, policy, optimum = f.prices, f.policy, f.optimum.policy
    shown = f.shown_policy

    def across(place: float) -> float:
        return 1 - place if table.direction == "higher" else place

    def placed(curve: Curve) -> Curve:
        return Curve(np.array([across(x) for x in curve.x.tolist()]), curve.y)

    def mark(marked: Policy, label: str, hollow: bool) -> Mark:
        cuts = marked.edge_cuts(table)
        mean = float(Pricing(prices, table).mean(marked))
        places = [across(float(position(table, cut))) for cut in cuts]
        return Mark(places, [mean] * len(places), label, hollow)

    marks = [mark(policy, _label(f, "policy"), hollow=False)] if policy else []
    if choosing and (policy is None or policy.counts(table) != optimum.counts(table)):
        marks.append(mark(optimum, _label(f, "cheapest" if f.has_costs else "fewest"), hollow=True))
    single = placed(curves.cost_curve(table, prices, (shown.cuts(table)[0], optimum.cuts(table)[0])))
    lines, shades = [_steps(single, "")], []
    if f.kind == "band":
        flagging, clearing = map(placed, curves.band_cost_curve(table, prices, shown))
        lines = [
            _steps(flagging, _label(f, "flag_edge")),
            _steps(clearing, _label(f, "review_edge"), "second"),
            _steps(single, _label(f, "no_review"), "faint"),
        ]
        if policy and marks[0].x[0] != marks[0].x[1]:
            shades.append(Shade([(marks[0].x[0], marks[0].x[1])], _label(f, "review")))

    def certified(runs: Runs, label: str, floor: int) -> None:
        if runs and runs != ((0, len(table)),):
            spans = [(across(a), across(b)) for a, b in position(table, np.array(runs)).tolist()]
            shades.append(Shade(spans, label, floor))

    if choosing and f.evidence == "certified" and (selection := f.choice.selection):
        certified(
            selection.certified_flag_cuts,
            _label(f, "certified_to_flag") if f.kind == "band" else _label(f, "certified"),
            0,
        )
        certified(selection.certified_clear_cuts, _label(f, "certified_to_clear"), 1)

    lowest = min(min(line.y) for line in lines)
    top = max(1.2 * min(single.y), *(max(line.y) for line in lines if line.stroke != "faint"))
    # One trivial policy can cost fifty times the optimum, which would flatten the valley.
    if len(table) > _FEW and (marked := max((m.y[0] for m in marks), default=0)) > 0:
        top = min(top, max(6 * marked, float(np.median(lines[0].y))))
    y_axis = Axis.spanning(_label(f, "cost" if f.has_costs else "errors"), min(0, lowest), top)
    strips = max((shade.floor + 1 for shade in shades if shade.floor is not None), default=0)
    y_axis = replace(y_axis, low=y_axis.low - 0.05 * strips * (y_axis.high - y_axis.low))
    ticks = [(across(place), label) for place, label in _threshold_ticks(table)]
    x_axis = Axis(_label(f, "threshold"), 0, 1, ticks)
    return Chart(HALF_WIDTH, HEIGHT, x_axis, y_axis, lines, marks, shades)


def _threshold_ticks(table: CountTable) -> list[tuple[float, str]]:
    """Round thresholds at about even places, each put where it truly falls."""
    ticks: list[tuple[float, str]] = []
    sign = 1 if table.direction == "higher" else -1
    for target in np.linspace(0.05, 0.95, 7).tolist():
        first, last = (max(1, candidate_at(table, target + shift)) for shift in (-0.025, 0.025))
        highest, lowest = (sign * float(table.scores[cut - 1]) for cut in (first, last))
        value = sign * _roundest(lowest, highest) + 0.0
        if len(repr(value)) > 8:  # a little short of the score is the same candidate, in fewer digits
            below = sign * float(table.scores[last]) if last < len(table) else -math.inf
            lowest = max(float(np.nextafter(below, lowest)), lowest - abs(lowest) / 100)
            value = sign * _roundest(lowest, highest) + 0.0
        place, label = float(position(table, table.cut(value))), numbers.threshold(value)
        if not ticks or place - ticks[-1][0] > 0.04 + 0.011 * (len(label) + len(ticks[-1][1])):
            ticks.append((place, label))
    return ticks


def _roundest(lowest: float, highest: float) -> float:
    """Return the number with the fewest digits in a range."""
    if math.isinf(highest):
        return lowest
    if lowest <= 0 <= highest:
        return 0.0
    return numbers.shortest(highest, "lower", lambda rounded: rounded >= lowest)


def _policy_mark(f: Findings, x: MeasureName, y: MeasureName, choosing: bool) -> list[Mark]:
    """Mark the policy as the verdict counts it. Rules, or unlabelled rows, can put that off the curve."""
    outcome = f.choice.outcome if choosing else f.outcome
    if outcome is None:
        return []
    across, up = (outcome.sample.mean(RATES[name].measure) for name in (x, y))
    return [] if across is None or up is None else [Mark([across], [up], _label(f, "policy"))]


def _region(f: Findings, curve: str, x: MeasureName, y: MeasureName, top: float = 1) -> AllowedRegion | None:
    """Shade where the limits on these axes are met.

    Other limits may be missed there. Then only the curve that suits the limits is shaded, and never green.
    """
    spans, limits = {x: [0.0, 1.0], y: [0.0, top]}, set(limits_to_draw(f))
    shown = {each: found for each in limits if (found := on_axis(f, each)) and found.measure in spans}
    is_whole = len(shown) == len(limits)
    if not shown or not (is_whole or curve == curve_of(f)):
        return None
    for limit in shown.values():
        low, high = spans[limit.measure]
        is_floor = limit.side == "min"
        spans[limit.measure] = [max(low, limit.value), high] if is_floor else [low, min(high, limit.value)]
    (left, right), (bottom, upper) = spans[x], spans[y]
    if left > right or bottom > upper:
        return None
    name, *others = {terms_of(f.settings)["measure"][each.measure]["name"] for each in shown}
    if is_whole:
        label = _label(f, "within" if f.policy else "within_constraints")
    else:
        label = _label(f, "within_these" if others else "within_one").format(name=name)
    return AllowedRegion((left, right), (bottom, upper), label, f.verdict == "pass" and is_whole)


def precision_recall(f: Findings, table: CountTable, choosing: bool) -> Chart:
    curve, chance = curves.precision_recall(table), table.in_service.positives / table.in_service.rows
    lines = [
        Line(curve.x.tolist(), curve.y.tolist(), "main", "", "steps-pre", len(curve.x) <= _FEW),
        Line([0, 1], [chance, chance], "guide", _label(f, "chance")),
    ]
    return Chart(
        HALF_WIDTH,
        HEIGHT,
        _share_axis(_label(f, "recall")),
        _share_axis(_label(f, "precision")),
        lines,
        _policy_mark(f, "recall", "precision", choosing),
        region=_region(f, "precision_recall", "recall", "precision"),
    )


def roc(f: Findings, table: CountTable, choosing: bool) -> Chart:
    curve = curves.roc(table)
    lines = [
        Line(curve.x.tolist(), curve.y.tolist(), dots=len(curve.x) <= _FEW),
        Line([0, 1], [0, 1], "guide", _label(f, "chance")),
    ]
    marks = _policy_mark(f, "false_positive_rate", "recall", choosing)
    return Chart(
        HALF_WIDTH,
        HEIGHT,
        _share_axis(_label(f, "false_positive_rate")),
        _share_axis(_label(f, "recall")),
        lines,
        marks,
        region=_region(f, "roc", "false_positive_rate", "recall"),
    )


def risk_coverage(f: Findings, table: CountTable, choosing: bool) -> Chart:
    policy = f.shown_policy
    drawn = curves.risk_coverage(table, f.kind, policy)
    lines = [_steps(drawn[0], _label(f, "flag_edge") if f.kind == "band" else "")]
    lines += [_steps(curve, _label(f, "review_edge"), "second") for curve in drawn[1:]]
    marks = _policy_mark(f, "coverage", "risk", choosing)
    limits = _risk_limits(f)
    # The first few answers can swing to 100%, which would flatten the rest.
    settled = [y for line in lines for x, y in zip(line.x, line.y, strict=True) if x >= 0.05]
    top = max([*settled, *limits, *(mark.y[0] for mark in marks)], default=0)
    if f.kind == "band" and marks and marks[0].y[0]:
        top = min(top, 5 * max(marks[0].y[0], *limits, 0))
    y_axis = Axis.spanning(_label(f, "risk"), 0, min(1, 1.05 * top) or 0.1, percent=True)
    region = _region(f, "risk_coverage", "coverage", "risk", y_axis.high)
    if region is None:
        lines += [Line([0, 1], [limit, limit], "guide", _label(f, "limit")) for limit in limits[:1]]
    return Chart(HALF_WIDTH, HEIGHT, _share_axis(_label(f, "coverage")), y_axis, lines, marks, region=region)


_CURVES = {"precision_recall": precision_recall, "roc": roc, "risk_coverage": risk_coverage}


def _risk_limits(f: Findings) -> list[float]:
    return [
        limit.value
        for limit in limits_to_draw(f)
        if (limit.measure, limit.side) == ("risk", "max") and not limit.is_difference
    ]


def bound_by_size(f: Findings) -> Chart:
    """Chart the bound on risk against the sample's size. Some cases must have been answered."""
    outcome = f.outcome
    assert outcome
    risk, delta = f.measures["risk"].value or 0, f.settings.bounds.delta
    curve = curves.bound_by_size(risk, outcome.accepted, delta)
    across = np.log10(curve.x).tolist()
    ends, bound = [across[0], across[-1]], f.measures["risk"].upper or 0
    lines = [
        Line(across, curve.y.tolist(), label=_label(f, "upper_bound")),
        Line(ends, [risk, risk], "faint", _label(f, "observed")),
    ]
    lines += [Line(ends, [limit, limit], "guide", _label(f, "limit")) for limit in _risk_limits(f)[:1]]
    powers = range(math.ceil(ends[0]), math.floor(ends[1]) + 1)
    ticks = [(float(power), f"{10**power:,}" if power < 7 else f"1e{power}") for power in powers]
    top = min(1, max(min(curve.y[0], 3 * bound), 1.1 * max([bound, *_risk_limits(f)])))
    return Chart(
        HALF_WIDTH,
        HEIGHT,
        Axis(_label(f, "answered"), across[0], across[-1], ticks),
        Axis.spanning(_label(f, "risk"), 0, top, percent=True),
        lines,
        [Mark([math.log10(outcome.accepted)], [bound], _label(f, "this_sample"))],
    )


def reliability_diagram(f: Findings, table: CountTable) -> Chart:
    blocks = reliability(table)[::-1]
    across = [edge for block in blocks for edge in (block.lowest, block.highest)]
    up = [block.rate for block in blocks for _ in range(2)]
    lines = [
        Line(across, up, label=_label(f, "isotonic"), dots=len(table) <= _FEW),
        Line([0, 1], [0, 1], "guide", _label(f, "calibrated")),
    ]
    return Chart(HALF_WIDTH, HEIGHT, _share_axis(_label(f, "stated")), _share_axis(_label(f, "share")), lines)


def net_benefit_curves(f: Findings, table: CountTable) -> Chart:
    assert f.calibration
    implied, at_implied = f.calibration.cost_threshold, f.calibration.net_benefit
    thresholds = np.linspace(0.005, 0.995, 199)
    model, everyone = net_benefit(table, thresholds)
    across, best = thresholds.tolist(), f.counts.prevalence
    lines = [
        Line(across, model.tolist(), label=_label(f, "model")),
        Line(across, everyone.tolist(), "second", _label(f, "flag_all")),
        Line([0, 1], [0, 0], "guide", _label(f, "flag_none")),
    ]
    marks = (
        []
        if implied is None or at_implied is None or not f.has_costs
        else [Mark([implied], [at_implied], _label(f, "at_these_costs"), True)]
    )
    y_axis = Axis.spanning(_label(f, "net_benefit"), -best / 5, best)
    return Chart(HALF_WIDTH, HEIGHT, _share_axis(_label(f, "threshold_probability")), y_axis, lines, marks)

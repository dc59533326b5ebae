"""The curves of a report, thinned to a few hundred points that keep each stretch's extremes."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from signoff.metrics.bounds.binomial import upper_bound
from signoff.metrics.choice.region import rate_values
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import Action
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import Kind
from signoff.metrics.core.policy import Policy, second_cut
from signoff.metrics.core.pricing import Pricing

COLUMNS = 160


@dataclass(frozen=True, eq=False)
class Curve:
    x: Floats
    y: Floats


def position(table: CountTable, candidates: Ints | int) -> Floats:
    """Return where candidates lie on a threshold axis, from 0 (flag nothing) to 1 (flag all).

    Each class gets half of the axis, so it suits rare positives and scores of any scale alike.
    """
    shares = [running[candidates] / running[-1] for running in (table.tp, table.fp) if running[-1]]
    return np.asarray(sum(shares) / len(shares))


def candidate_at(table: CountTable, place: float) -> int:
    """Return the first candidate at or beyond a position."""
    return bisect_left(range(len(table)), place, key=lambda candidate: float(position(table, candidate)))


def _edges(table: CountTable, first: int, last: int) -> Ints:
    """Return candidates that divide a range into stretches, each short in both TP and FP."""
    if last - first <= 2 * COLUMNS:
        return np.arange(first, last + 2)
    steps = (
        np.linspace(run[first], run[last], COLUMNS // 2).astype(np.int64) for run in (table.tp, table.fp)
    )
    cuts = [np.searchsorted(run, at) for run, at in zip((table.tp, table.fp), steps, strict=True)]
    # The first few candidates swing most, so they stay apart.
    leading = first + np.geomspace(1, (last - first) / COLUMNS, 12).astype(np.int64)
    return np.unique(np.clip(np.concatenate([*cuts, leading, [first, last + 1]]), first, last + 1))


def _thinned(
    table: CountTable, first: int, last: int, height: Callable[[slice], Floats], keep: tuple[int, ...] = ()
) -> tuple[Ints, Floats]:
    """Return the candidates from first to last that end a stretch or hold its least or greatest height."""
    edges, kept, heights = _edges(table, first, last).tolist(), [], []
    if len(edges) == last - first + 2:
        return np.arange(first, last + 1), height(slice(first, last + 1))
    for start, stop in pairwise(edges):
        values = height(slice(start, stop))
        wanted = (cut - start for cut in keep if start <= cut < stop)
        places = sorted({int(values.argmin()), int(values.argmax()), stop - start - 1, *wanted})
        kept += [start + place for place in places]
        heights += values[places].tolist()
    return np.array(kept), np.array(heights)


def cost_curve(table: CountTable, prices: Prices, keep: tuple[int, ...] = ()) -> Curve:
    """Return the mean cost of each candidate as the only threshold, against its position."""
    pricing = Pricing(prices, table)
    cuts, totals = _thinned(table, 0, len(table), pricing.single_costs, keep)
    return Curve(position(table, cuts), totals / table.rows)


def band_cost_curve(table: CountTable, prices: Prices, policy: Policy) -> tuple[Curve, Curve]:
    """Return the mean cost as the flag cut moves with the clear cut held, and the reverse."""
    flag_cut, clear_cut = policy.cuts(table)
    pricing = Pricing(prices, table)
    own = float(pricing.total(policy))

    def moving(above: Action, below: Action, cut: int, first: int, last: int) -> Curve:
        def total(at: slice) -> Floats:
            return pricing.unscaled(pricing.moving_cut(above, below, at))

        cuts, totals = _thinned(table, first, last, total, (cut,))
        return Curve(position(table, cuts), (totals - total(slice(cut, cut + 1)) + own) / table.rows)

    flagging = moving(Action.FLAG, Action.ABSTAIN, flag_cut, 0, clear_cut)
    clearing = moving(Action.ABSTAIN, Action.CLEAR, clear_cut, flag_cut, len(table))
    return flagging, clearing


def precision_recall(table: CountTable) -> Curve:
    """Return the precision-recall curve of a table that has positives.

    It starts at the first real candidate, since flagging nothing has no precision.
    """
    last, table = int(table.steps.candidates[-1]), table.in_service
    cuts, precision = _thinned(table, 1, last, lambda at: table.tp[at] / (table.tp[at] + table.fp[at]))
    return Curve(table.tp[cuts] / table.positives, precision)


def roc(table: CountTable) -> Curve:
    """Return the ROC curve of a table that has both classes."""
    table = table.in_service
    edges = _edges(table, 0, len(table))
    cuts = np.union1d(edges[:-1], edges[1:] - 1)  # both ends of a stretch keep a large tie's diagonal true
    return Curve(table.fp[cuts] / table.negatives, table.tp[cuts] / table.positives)


def risk_coverage(table: CountTable, kind: Kind, policy: Policy | None) -> list[Curve]:
    """Return the curves of risk against coverage.

    A selective task has one. A band has one for each cut, as it moves with the other held.
    """
    flag_cut, clear_cut = policy.cuts(table) if policy else (0, second_cut(table, kind, 0))

    def along(first: int, last: int, cuts_for: Callable[[Ints], tuple[Ints, Ints]], own: int) -> Curve:
        def risk(at: slice) -> Floats:
            return rate_values(table, kind, "risk", cuts_for(np.arange(at.start, at.stop)))

        cuts, risks = _thinned(table, first, last, risk, (own,))
        defined = ~np.isnan(risks)
        return Curve(rate_values(table, kind, "coverage", cuts_for(cuts[defined])), risks[defined])

    curves = [along(0, clear_cut, lambda at: (at, np.full_like(at, clear_cut)), flag_cut)]
    if kind == "band":
        curves.append(along(flag_cut, len(table), lambda at: (np.full_like(at, flag_cut), at), clear_cut))
    return curves


def bound_by_size(risk: float, answered: int, delta: float) -> Curve:
    """Return the upper bound that independent samples of other sizes would give at the same observed risk."""
    sizes = np.unique(np.geomspace(max(answered / 30, 1), max(answered * 10, 300), 40).astype(np.int64))
    # A fractional error count keeps the curve free of the sawtooth of whole ones.
    bounds = [upper_bound(risk * size, size, delta) for size in sizes.tolist()]
    return Curve(sizes.astype(np.float64), np.array(bounds))

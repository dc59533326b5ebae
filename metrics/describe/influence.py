"""Approximate variances under clusters or weights, from how far each case moves a figure."""

from typing import NamedTuple

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, renumbered
from signoff.metrics.core.counts import CountTable

_KNOTS = 256  # for each class
_FEWEST_UNITS = 10


class Spread(NamedTuple):
    variance: float
    fourth_powers: float  # of the units' influences, which say how sure the variance is


def sandwich(cases: Cases, influence: Floats) -> Spread | None:
    """Return the spread of a figure that each unit of a case's weight moves by its `influence`.

    Return None if too few independent units move it.
    """
    moves, alike = influence if cases.weights is None else influence * cases.weights, cases.counts
    if cases.clusters is not None:
        totals = np.bincount(renumbered(cases.clusters), moves if alike is None else moves * alike)
        moves, alike = np.asarray(totals, np.float64), None
    squares = moves**2
    units = np.count_nonzero(squares) if alike is None else int(alike[squares > 0].sum())
    if units < _FEWEST_UNITS:
        return None
    counted = squares if alike is None else squares * alike
    sums = counted.sum() * units / (units - 1), (counted * squares).sum()
    # The last digits of a sum depend on the order of the rows.
    return Spread(*(float(f"{total:.8g}") for total in sums))


def of_areas(cases: Cases, counted: CountTable) -> tuple[Spread | None, Spread | None]:
    """Return the spreads of the average precision and of the ROC AUC. Both classes must be present."""
    table = _thinned(counted.in_service)
    tp, fp = table.tp.astype(np.float64), table.fp.astype(np.float64)
    positives, negatives, gained, flagged = tp[-1], fp[-1], np.diff(tp), np.maximum(tp + fp, 1)[1:]

    def from_here_down(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1]

    # A case changes the precision at its own step and at every lower one.
    precision = tp[1:] / flagged
    raised = precision - gained @ precision / positives + from_here_down(gained * fp[1:] / flagged**2)
    lowered = -from_here_down(gained * tp[1:] / flagged**2)
    outranked, outranking = 1 - (fp[1:] + fp[:-1]) / 2 / negatives, (tp[1:] + tp[:-1]) / 2 / positives
    area = gained @ outranked / positives

    sign = -1.0 if table.direction == "higher" else 1.0
    places = np.searchsorted(sign * table.scores, sign * cases.scores)
    places += cases.positive * len(table)
    of_precision = np.concatenate([lowered, raised]) / positives
    of_area = np.concatenate([(outranking - area) / negatives, (outranked - area) / positives])
    return sandwich(cases, of_precision[places]), sandwich(cases, of_area[places])


def _thinned(table: CountTable) -> CountTable:
    """Merge neighbouring scores, so that no step holds more than a small share of either class."""
    if len(table) <= 2 * _KNOTS:
        return table
    shares = np.linspace(0, 1, _KNOTS + 1)
    knots = [np.searchsorted(each, (shares * each[-1]).astype(np.int64)) for each in (table.tp, table.fp)]
    return table.take(np.unique(np.concatenate([*knots, [len(table)]])))

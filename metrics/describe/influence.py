"""Approximate variances under clusters or weights, from how far each case moves a figure."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints, blocks, renumbered
from signoff.metrics.core.counts import CountTable

_KNOTS = 256  # for each class
_FEWEST_UNITS = 10


class Spread(NamedTuple):
    variance: float
    fourth_powers: float  # of the units' influences, which say how sure the variance is


def sandwich(cases: Cases, influence: Callable[[slice], Floats]) -> Spread | None:
    """Return the spread of a figure that each unit of a case's weight moves by its influence.

    `influence` gives that of one block of the cases. Return None if too few independent units move it.
    """
    units, variance, fourth_powers = 0, 0.0, 0.0
    for moves, alike in _moves(cases, influence):
        squares = moves**2
        units += int(np.count_nonzero(squares) if alike is None else alike[squares > 0].sum())
        counted = squares if alike is None else squares * alike
        variance += float(counted.sum())
        fourth_powers += float(counted @ squares)
    if units < _FEWEST_UNITS:
        return None
    # The last digits of a sum depend on the order of the rows.
    return Spread(*(float(f"{total:.8g}") for total in (variance * units / (units - 1), fourth_powers)))


def _moves(cases: Cases, influence: Callable[[slice], Floats]) -> Iterator[tuple[Floats, Ints | None]]:
    """Yield how far each independent unit moves the figure, and how many units are like it."""
    clusters = None if cases.clusters is None else renumbered(cases.clusters)
    totals = np.zeros(0 if clusters is None else int(clusters.max()) + 1)
    for block in blocks(len(cases.scores)):
        moves = influence(block) if cases.weights is None else influence(block) * cases.weights[block]
        alike = None if cases.counts is None else cases.counts[block]
        if clusters is None:
            yield moves, alike
        else:
            np.add.at(totals, clusters[block], moves if alike is None else moves * alike)
    yield totals, None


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
    steps, places = sign * table.scores, np.empty(len(cases.scores), np.int16)
    for block in blocks(len(places)):
        places[block] = np.searchsorted(steps, sign * cases.scores[block]) + cases.positive[block] * len(
            table
        )
    of_precision = np.concatenate([lowered, raised]) / positives
    of_area = np.concatenate([(outranking - area) / negatives, (outranked - area) / positives])
    return (
        sandwich(cases, lambda block: of_precision[places[block]]),
        sandwich(cases, lambda block: of_area[places[block]]),
    )


def _thinned(table: CountTable) -> CountTable:
    """Merge neighbouring scores, so that no step holds more than a small share of either class."""
    if len(table) <= 2 * _KNOTS:
        return table
    shares = np.linspace(0, 1, _KNOTS + 1)
    knots = [np.searchsorted(each, (shares * each[-1]).astype(np.int64)) for each in (table.tp, table.fp)]
    return table.take(np.unique(np.concatenate([*knots, [len(table)]])))

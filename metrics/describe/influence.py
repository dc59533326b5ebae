"""Approximate variances under clusters or weights, from how far each case moves a figure."""

from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Cases, Floats, Ints, blocks, flagging_sign, renumbered
from signoff.metrics.core.counts import CountTable

_KNOTS = 256  # for each class
_FEWEST_UNITS = 10
_LEADING_BITS = 22  # of a float32


class Spread(NamedTuple):
    variance: float
    fourth_powers: float  # of the units' influences, which say how sure the variance is

    def widening(self, alpha: float) -> float:
        """Return Student's quantile over the normal one, at Satterthwaite's degrees of freedom.

        With a strong model a few cases carry the whole variance, which is then itself uncertain.
        """
        from scipy.special import stdtrit

        return float(stdtrit(2 * self.variance**2 / self.fourth_powers, 1 - alpha / 2)) / two_sided_z(alpha)

    def widened(self, alpha: float) -> float:
        """Return the variance at which a normal interval is as wide as Student's."""
        return self.variance * self.widening(alpha) ** 2


def two_sided_z(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


def sandwich(cases: Cases, influence: Callable[[slice], Floats]) -> Spread | None:
    """Return the spread of a figure that each unit of a case's weight moves by its influence.

    `influence` gives that of one block of the cases. Return None if too few independent units move it.
    """
    units, variance, fourth_powers = 0, 0.0, 0.0
    for moves, alike in _moves(cases, influence):
        squares = moves**2
        units += int(np.count_nonzero(squares > 0) if alike is None else alike[squares > 0].sum())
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

    if cases.clusters is None and cases.scale and cases.scale.by_class:
        cases = _by_step(table, *cases.scale.heaviest[0])
    places = _steps_of(cases.scores, table)
    places += cases.positive * np.int16(len(table))
    of_precision = np.concatenate([lowered, raised]) / positives
    of_area = np.concatenate([(outranking - area) / negatives, (outranked - area) / positives])
    return (
        sandwich(cases, lambda block: of_precision.take(places[block])),
        sandwich(cases, lambda block: of_area.take(places[block])),
    )


def _by_step(table: CountTable, of_positive: int, of_negative: int) -> Cases:
    """Return the cases of a table that was weighted by class, as one entry for each class at each step."""
    positive = np.repeat([True, False], len(table))
    weights = np.where(positive, of_positive, of_negative)
    counts = np.concatenate([np.diff(table.tp), np.diff(table.fp)]) // weights
    return Cases(np.tile(table.scores, 2), positive, counts, weights=weights)


def _steps_of(scores: Floats, table: CountTable) -> NDArray[np.int16]:
    """Return the step of a thinned table that holds each score.

    A search for each score is slow. Scores with the same leading bits share their step, unless a step ends
    among them, so a step that has been found is kept for the others.
    """

    def leading_bits(values: Floats) -> NDArray[np.uint32]:
        with np.errstate(over="ignore"):
            return (values + 0.0).astype(np.float32).view(np.uint32) >> np.uint32(32 - _LEADING_BITS)

    sign = flagging_sign(table.direction)
    ends, steps = sign * table.scores, np.empty(len(scores), np.int16)
    known, has_an_end = np.full(2**_LEADING_BITS, -1, np.int16), np.zeros(2**_LEADING_BITS, np.bool_)
    has_an_end[leading_bits(table.scores)] = True
    for block in blocks(len(scores)):
        runs = leading_bits(scores[block])
        found = known.take(runs, out=steps[block])
        new = np.flatnonzero(found < 0)
        found[new] = np.searchsorted(ends, sign * scores[block][new])
        known[runs[new]] = np.where(has_an_end[runs[new]], -1, found[new])
    return steps


def _thinned(table: CountTable) -> CountTable:
    """Merge neighbouring scores, so that no step holds more than a small share of either class."""
    if len(table) <= 2 * _KNOTS:
        return table
    shares = np.linspace(0, 1, _KNOTS + 1)
    knots = [np.searchsorted(each, (shares * each[-1]).astype(np.int64)) for each in (table.tp, table.fp)]
    return table.take(np.unique(np.concatenate([*knots, [len(table)]])))

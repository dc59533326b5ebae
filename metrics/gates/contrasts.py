"""This model's decisions against a baseline's, on the same rows. A difference is this minus that."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from signoff.metrics.bounds.binomial import at_most
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample, as_array
from signoff.metrics.core.cases import Ints
from signoff.metrics.core.cells import UNLABELLED, WRONG, Action, Cell
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS, Kind
from signoff.metrics.core.measures import Measure, measure

# The cells of a joint sample, in order: where a case lands under this model, and under the baseline.
_SAME_TRUTH: list[tuple[int, int]] = [(own, own.under(action)) for own, action in product(Cell, Action)]
_OWN_ANSWERS: list[tuple[int, int]] = list(product(Cell, Cell))  # each may be right where the other is wrong
_UNLABELLED = list(product(UNLABELLED.values(), UNLABELLED.values()))
_LAYOUTS = {
    len(layout): layout
    for labelled in (_SAME_TRUTH, _OWN_ANSWERS)
    for layout in (labelled, labelled + _UNLABELLED)
}


def joint_cells(joint: CountedSample) -> list[tuple[int, int]]:
    return _LAYOUTS[len(joint.cells)]


@dataclass(frozen=True, kw_only=True)
class Difference(Estimate):
    difference: float | None = None  # the value, under the name that result.json gives it
    z: float | None = None
    p: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "difference", self.value)


@dataclass(frozen=True)
class McNemar:
    only_model_wrong: int
    only_baseline_wrong: int
    p: float | None  # None unless the rows are plain


@dataclass(frozen=True)
class Decisions:
    cost: Difference  # means per case
    errors: Difference
    mcnemar: McNemar


def margins(joint: CountedSample) -> tuple[CountedSample, CountedSample]:
    """Return this model's sample, and the baseline's."""
    own, other = zip(*joint_cells(joint), strict=True)
    return joint.merged(list(own), max(own) + 1), joint.merged(list(other), max(other) + 1)


def paired(measure: Measure, joint: CountedSample) -> Measure:
    """Express a measure with a fixed denominator as a difference over the joint cells."""
    cells = joint_cells(joint)
    worth, per_amount = (
        {at: part[own] - part[other] for at, (own, other) in enumerate(cells) if {own, other} <= part.keys()}
        for part in (measure.worth, measure.per_amount)
    )
    if (
        joint.sizes and joint.sizes.scale.shift and measure.uses_amounts
    ):  # the amounts are differences already
        shift = Fraction(repr(joint.sizes.scale.shift))
        worth, per_amount = (
            {at: each - shift for at, each in worth.items()},
            dict.fromkeys(worth, Fraction(1)),
        )
    return Measure(worth, per_amount=per_amount, by_amount=measure.by_amount)


def side_by_side(adds: Mapping[int, tuple[int, int]], joint: CountedSample) -> Ints:
    """Return a row for each joint cell: a case's events and size under this model, then the baseline."""
    return np.array([[*adds.get(own, (0, 0)), *adds.get(other, (0, 0))] for own, other in joint_cells(joint)])


def paired_inflation(adds: Mapping[int, tuple[int, int]], joint: CountedSample) -> float:
    """Return how many times clusters raise the variance of the difference between two models' rates."""
    by_cell = side_by_side(adds, joint)
    events, size, their_events, their_size = np.array(joint.cells, np.float64) @ by_cell
    if not (joint.clusters and size and their_size):
        return 1.0
    moves = by_cell @ [1 / size, -events / size**2, -1 / their_size, their_events / their_size**2]
    kinds, apart = as_array(joint.clusters), np.array(joint.cells) @ moves**2
    return max(float(kinds[:, -1] @ (kinds[:, :-1] @ moves) ** 2 / apart), 1.0) if apart else 1.0


def error_rate(kind: Kind) -> Measure:
    return Measure({cell: Fraction(cell in WRONG) for cell in KINDS[kind].cells})


def compare_decisions(joint: CountedSample, estimator: Estimator) -> Decisions:
    extra_error = paired(error_rate(estimator.prices.kind), joint)
    worse, better = (
        joint.count(cell for cell, extra in extra_error.worth.items() if extra == sign) for sign in (1, -1)
    )
    p = min(1.0, 2 * float(at_most(min(worse, better), worse + better, 0.5)))
    extra_cost = estimator.priced("cost", lambda prices: paired(measure("cost", prices), joint), joint)
    cost, errors = (
        Difference(**vars(each)) for each in (extra_cost, estimator.like("cost", extra_error, joint))
    )
    return Decisions(cost, errors, McNemar(worse, better, p if estimator.design.plain_rows else None))

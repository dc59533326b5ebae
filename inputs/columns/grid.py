"""Moves scores to the grid of `resolution`, away from flagging.

The grid's points are the doubles nearest to the multiples of the resolution. A score moves to the
last point that it reaches, so its comparison with every point is unchanged.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Direction, Floats


def reach(resolution: Decimal) -> float:
    """Return the size below which a point's numerator is exact in a double."""
    step = Fraction(resolution)
    return (2**50 - 2 * step.numerator) / step.denominator


def snap_within_reach(
    scores: Any,
    resolution: Decimal,
    direction: Direction,
    floor: Callable[..., Any],
    where: Callable[..., Any],
) -> Any:
    """Move scores to the grid in plain arithmetic, for NumPy arrays and Spark columns alike."""
    top, bottom = map(float, resolution.as_integer_ratio())
    sign = 1.0 if direction == "higher" else -1.0
    scores = scores * sign
    nearest = floor(scores * (bottom / top) + 0.5)
    steps = where(nearest * top / bottom > scores, nearest - 1.0, nearest)
    return steps * top / bottom * sign


def snap(scores: Floats, resolution: Decimal, direction: Direction) -> Floats:
    with np.errstate(over="ignore"):
        snapped: Floats = snap_within_reach(scores, resolution, direction, np.floor, np.where)
    far = np.abs(scores) >= reach(resolution)
    if far.any():
        sign = 1 if direction == "higher" else -1
        distinct, index = np.unique(scores[far], return_inverse=True)
        moved = [sign * _down(sign * score, Fraction(resolution)) for score in distinct.tolist()]
        snapped[far] = np.array(moved)[index]
    return snapped


def _down(score: float, step: Fraction) -> float:
    if math.isinf(score) or math.ulp(score) > 4 * step:  # the grid is finer than the doubles here
        return score
    steps = Fraction(score) // step
    above = float((steps + 1) * step)
    return above if above <= score else float(steps * step)

"""Where a policy's edges are put for deployment, and what single precision would make of them."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from signoff.metrics.core.cases import flagging_sign
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy


def in_the_gaps(policy: Policy, table: CountTable) -> Policy:
    """Return the policy that makes the same decisions on these rows by the shortest decimals.

    >>> table = CountTable.of(np.array([0.91, 0.19126761, 0.18333]), np.array([True, True, False]))
    >>> in_the_gaps(Policy("threshold", "higher", 0.19126761), table).threshold
    0.19
    """
    if not policy.is_plain:
        return policy.with_edges(lambda own: in_the_gaps(own, table))
    threshold, *others = (_edge(table, cut) for cut in policy.edge_cuts(table))
    return replace(policy, threshold=threshold, abstain_from=others[0] if others else None)


def _edge(table: CountTable, cut: int) -> float | None:
    if cut in (0, len(table)) or not np.isfinite(table.scores[cut - 1 : cut + 1]).all():
        return table.threshold(cut)
    taken, left = (Fraction(Decimal(repr(score))) for score in table.scores[cut - 1 : cut + 1].tolist())
    taken_cases, left_cases = np.diff(table.tp[cut - 1 : cut + 2] + table.fp[cut - 1 : cut + 2]).tolist()
    # A score that several cases share is likely to come again, and rounding must not move it across.
    quarter = (taken - left) / 4
    low, high = sorted(
        (left + quarter if left_cases > 1 else left, taken - quarter if taken_cases > 1 else taken)
    )
    power = Decimal(repr(float(max(abs(low), abs(high))))).adjusted() + 1
    for digits in range(19):
        step = Fraction(10) ** (power - digits)
        if high // step * step < low:  # no decimal this short lies between them
            continue
        middle = round((low + high) / 2 / step)
        for edge in sorted(
            ((middle + shift) * step for shift in (0, -1, 1)), key=lambda at: abs(2 * at - low - high)
        ):
            if low <= edge <= high and table.cut(float(edge)) == cut:
                return float(edge)
    return table.threshold(cut)


def in_single_precision(policy: Policy, table: CountTable) -> list[Policy]:
    """Return the other policies that this one comes to on float32 scores, with its edges narrowed or not."""
    sign = flagging_sign(table.direction)

    def narrowed(value: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.float32(value))

    def moved(own: Policy, as_compared: Callable[[float], float]) -> Policy:
        cuts = [
            0
            if edge is None
            else bisect_right(table.scores, sign * as_compared(edge), key=lambda s: sign * narrowed(s))
            for edge in own.edges
        ]
        return own if cuts == own.edge_cuts(table) else Policy.at(table, own.kind, cuts[0], cuts[-1])

    others = (policy.with_edges(partial(moved, as_compared=way)) for way in (float, narrowed))
    return [found for found in dict.fromkeys(others) if found != policy]

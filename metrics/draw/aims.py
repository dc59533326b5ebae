"""What each gate asks of a sample, as sums over the strata that must be shown to lie below 0."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from signoff.metrics.bounds.strata import terms
from signoff.metrics.core.cases import Floats
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit, Measure, Side, f1_at, jaccard_at, measure
from signoff.metrics.draw.layout import Layout


@dataclass(frozen=True, kw_only=True)
class PoolPart:
    """The pool, or a group of it, as it is expected to be. Each array has an entry for each stratum."""

    sizes: Floats
    shares: Floats  # of positives
    known: Floats | None = None  # its validation rows
    own_error: Floats | float = 0.0  # the variance of those shares, beyond that of the beliefs
    group: str | None = None


@dataclass(frozen=True, kw_only=True)
class Stakes:
    """How large a unit is. The amounts have an entry for each stratum."""

    usual_amounts: Floats | float = 0.0  # of a row
    largest_amounts: Floats | float = 0.0  # of a unit
    cases: int = 1  # in a unit, as the bounds count them


@dataclass(frozen=True, kw_only=True)
class Claim:
    gate: int  # its place among the gates
    part: PoolPart
    gaps: Floats  # of a usual row: [positive or negative][stratum]
    worst: Floats  # the gap of the worst unit in each stratum
    delta: float


class _Ratio(NamedTuple):
    """What a row adds, as [at the usual amount, the largest or none][positive or negative][stratum]."""

    part: PoolPart
    totals: Floats
    sizes: Floats

    @property
    def mean(self) -> float:
        cases = self.part.sizes * np.stack([self.part.shares, 1 - self.part.shares])
        return float((cases * self.totals[0]).sum() / max((cases * self.sizes[0]).sum(), 1e-9))


def _terms(cells: Sequence[tuple[int, int]], of: Measure, stakes: Stakes) -> tuple[Floats, Floats]:
    amounts = np.zeros((3, 1, len(cells)))
    amounts[0], amounts[1] = stakes.usual_amounts, stakes.largest_amounts
    totals, sizes = terms(cells, of)
    if of.by_amount:
        return totals * amounts, sizes * amounts
    return totals + terms(cells, Measure(of.per_amount))[0] * amounts, np.stack([sizes] * 3)


def group_of(whole: PoolPart, sizes: Floats, counts: Floats, layout: Layout) -> PoolPart:
    """Return a group whose shares follow its own validation `counts`, under each action apart."""
    from scipy.special import expit, logit

    actions = layout.own_actions()
    rows, spread = counts.sum(axis=0), whole.shares * (1 - whole.shares)
    precision = 1 + np.bincount(actions, rows * spread)
    shift = np.clip(np.bincount(actions, counts[0] - rows * whole.shares) / precision, -3, 3)
    # An action's strata err together, so each carries the error of all.
    together = np.bincount(actions, sizes * spread)[actions] / np.maximum(sizes, 1e-9)
    return PoolPart(
        sizes=sizes,
        shares=expit(logit(whole.shares) + shift[actions]),
        own_error=spread * together / precision[actions],
    )


def claims_of(
    gates: Sequence[Limit],
    layout: Layout,
    prices: Prices,
    delta: float,
    whole: PoolPart,
    groups: Mapping[str, Sequence[PoolPart]],
    stakes: Stakes,
) -> Iterator[Claim]:
    own_cells, rival_cells = ([pair[side].cells for pair in layout.actions()] for side in (0, 1))
    for at, gate in enumerate(gates):
        of = measure(gate.measure, prices, gate.by_amount)
        own = [
            _Ratio(part, *_terms(own_cells, of, stakes))
            for part in (groups[gate.scope] if gate.scope else [whole])
        ]
        rivals = [_Ratio(ratio.part, *_terms(rival_cells, of, stakes)) for ratio in own]
        if gate.is_paired:
            own = [
                ours._replace(totals=ours.totals - theirs.totals)
                for ours, theirs in zip(own, rivals, strict=True)
            ]
        apart = gate.is_difference and not gate.is_paired
        for ratio, side, limit in _sharing(gate, own, rivals) if apart else _each(gate, own):
            gaps = ratio.totals - (jaccard_at(limit) if gate.measure == "f1" else limit) * ratio.sizes
            usual, largest, no_amount = gaps if side == "max" else -gaps
            yield Claim(
                gate=at,
                part=ratio.part,
                gaps=usual,
                worst=(largest + (stakes.cases - 1) * no_amount).max(axis=0),
                delta=delta / 2 if apart else delta,
            )


def _each(gate: Limit, ratios: list[_Ratio]) -> list[tuple[_Ratio, Side, float]]:
    return [(ratio, gate.side, gate.value) for ratio in ratios]


def _sharing(gate: Limit, own: list[_Ratio], rivals: list[_Ratio]) -> list[tuple[_Ratio, Side, float]]:
    """Return a side and a limit for each ratio of a gate on a difference.

    Two bounds are subtracted, so each gets half of the room.
    """

    def value(ratio: _Ratio) -> float:
        return float(f1_at(ratio.mean)) if gate.measure == "f1" else ratio.mean

    if gate.against:
        other_side: Side = "min" if gate.side == "max" else "max"
        found = []
        for ours, theirs in zip(own, rivals, strict=True):
            middle = (value(ours) + value(theirs)) / 2
            found += [
                (ours, gate.side, middle + gate.value / 2),
                (theirs, other_side, middle - gate.value / 2),
            ]
        return found
    if not own:
        return []
    middle = (min(map(value, own)) + max(map(value, own))) / 2
    reach = middle * (1 - gate.value) / (1 + gate.value) if gate.ratio else gate.value / 2
    sides: dict[Side, float] = {"max": middle + reach, "min": middle - reach}
    return [(ratio, side, limit) for ratio in own for side, limit in sides.items()]

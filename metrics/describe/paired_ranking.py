"""This model's AP and AUC minus a baseline's, on the same rows. The intervals are approximate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints, blocks
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Standing
from signoff.metrics.describe.ranking import Ranker, Ranking, widening
from signoff.metrics.judging.contrasts import Difference

_BITS = 31  # hold the place of any entry
_LOW = 2**_BITS - 1
_MOST_BLUR = 0.01  # of AUC
# How far one case, of this class and in these tie groups, moves an area.
Influence: TypeAlias = Callable[[bool, Ints], Floats]


class Spread(NamedTuple):
    variance: float
    fourth_powers: float


def compare_rankings(
    cases: Cases, table: CountTable, baseline: CountTable, ranker: Ranker, ranked: Ranking | None = None
) -> tuple[Difference, Difference]:
    """The differences in AP and in AUC. There are none if a grid has blurred the baseline's, as `ranked`."""
    least, most = (ranked.roc_auc.grid_range if ranked else None) or (0, 0)
    blurred = most - least > _MOST_BLUR

    def minus(own: float | None, other: float | None) -> Difference:
        value = None if blurred or own is None or other is None else own - other
        return Difference(
            n=table.rows, value=value, delta=ranker.alpha / 2, method="normal", standing=Standing.DESCRIPTIVE
        )

    ap, auc = (
        minus(table.average_precision, baseline.average_precision),
        minus(table.roc_auc, baseline.roc_auc),
    )
    same_truth = cases.baseline_right is None
    if blurred or not (ranker.intervals and same_truth) or min(table.positives, table.negatives) < 2:
        return ap, auc
    of_ap, of_auc = paired_variances(cases, table, baseline)
    return _normal(ap, of_ap), _normal(auc, of_auc)


def paired_variances(cases: Cases, table: CountTable, baseline: CountTable) -> tuple[Spread, Spread]:
    """Of the differences in AP and in AUC. Needs two cases of each class."""
    pairs = _Pairs.of(cases, table, baseline)
    return (
        pairs.variance(_on_average_precision(table), _on_average_precision(baseline)),
        pairs.variance(_on_roc_auc(table), _on_roc_auc(baseline)),
    )


def _normal(difference: Difference, spread: Spread) -> Difference:
    variance = spread.variance
    if difference.value is None or variance < 1e-30:
        return difference
    error = math.sqrt(variance)
    reach, z = NormalDist().inv_cdf(1 - difference.delta) * error, difference.value / error
    reach *= widening(variance, spread.fourth_powers, 2 * difference.delta)
    return replace(
        difference,
        lower=max(difference.value - reach, -1.0),
        upper=min(difference.value + reach, 1.0),
        standing=Standing.APPROXIMATE,
        z=z,
        p=math.erfc(abs(z) / math.sqrt(2)),
    )


def _on_roc_auc(table: CountTable) -> Influence:
    """A case's placement among the other class (DeLong, DeLong and Clarke-Pearson 1988)."""
    auc = table.roc_auc
    assert auc is not None

    def influence(positive: bool, groups: Ints) -> Floats:
        rivals = table.fp if positive else table.tp
        above = (rivals[groups] + rivals[groups + 1]) / (2 * int(rivals[-1]))
        return (1 - above - auc) / table.positives if positive else (above - auc) / table.negatives

    return influence


def _on_average_precision(table: CountTable) -> Influence:
    """The derivative of Σ gained × TP / (TP + FP) / P. A case moves the precision of every later step."""
    steps, ap = table.steps, table.average_precision
    assert ap is not None
    flagged = steps.tp + steps.fp
    raised, lowered = (
        np.append(np.cumsum((steps.gained * count / flagged**2)[::-1])[::-1], 0.0)
        for count in (steps.fp, steps.tp)
    )
    step_from = np.repeat(
        np.arange(len(flagged) + 1, dtype=np.int32), np.diff(steps.candidates, prepend=0, append=len(table))
    )

    def influence(positive: bool, groups: Ints) -> Floats:
        step = step_from[groups]
        moved = steps.tp[step] / flagged[step] - ap + raised[step] if positive else -lowered[step]
        return np.asarray(moved / table.positives)

    return influence


def _tie_groups(scores: Floats, table: CountTable) -> Iterator[tuple[Ints, Ints]]:
    """Some entries at a time, with the row of each in its count table."""
    # Entries in roughly the table's order need only a short stretch of it, and rough is cheap to sort.
    order = np.empty(len(scores), np.int64)
    with np.errstate(over="ignore"):
        for block in blocks(len(scores)):
            rough = scores[block].astype(np.float32).view(np.uint32).astype(np.int64)
            order[block] = rough << _BITS | np.arange(block.start, block.start + len(rough))
    order.sort()
    sign = -1.0 if table.direction == "higher" else 1.0
    for block in blocks(len(scores)):
        entries = order[block] & _LOW
        own = scores[entries]
        first, last = sorted(table.cut(float(end)) for end in (own.min(), own.max()))
        yield entries, first - 1 + np.searchsorted(sign * table.scores[first - 1 : last], sign * own)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Each entry's class and tie groups in one number, sorted so that no sum depends on row order."""

    keys: Ints
    counts: Ints | None
    sizes: tuple[int, int]  # of the positives, and of the negatives

    @classmethod
    def of(cls, cases: Cases, table: CountTable, baseline: CountTable) -> "_Pairs":
        assert cases.baseline is not None
        keys, counts = (~cases.positive).astype(np.int64), cases.counts
        for scores, own_table in ((cases.scores, table), (cases.baseline, baseline)):
            keys <<= _BITS
            for entries, groups in _tie_groups(scores, own_table):
                keys[entries] |= groups
        if counts is None:
            keys.sort()
        if counts is not None or (keys[1:] == keys[:-1]).any():
            order = slice(None) if counts is None else np.argsort(keys)
            keys = keys[order]
            starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
            counts = (
                np.diff(starts, append=len(keys))
                if counts is None
                else np.add.reduceat(counts[order], starts)
            )
            keys = keys[starts]
        return cls(keys, counts, (table.positives, table.negatives))

    def variance(self, own: Influence, other: Influence) -> Spread:
        """Of a difference in areas, by the delta method. For AUC that is DeLong's paired variance."""
        variance = fourth_powers = 0.0
        middle = int(np.searchsorted(self.keys, 1 << 2 * _BITS))
        for positive, members, size in zip(
            (True, False), (slice(middle), slice(middle, None)), self.sizes, strict=True
        ):
            keys = self.keys[members]
            for block in blocks(len(keys)):
                squares = (
                    own(positive, keys[block] >> _BITS & _LOW) - other(positive, keys[block] & _LOW)
                ) ** 2
                counted = squares if self.counts is None else squares * self.counts[members][block]
                variance += float(counted.sum()) * size / (size - 1)
                fourth_powers += float((counted * squares).sum())
        return Spread(variance, fourth_powers)

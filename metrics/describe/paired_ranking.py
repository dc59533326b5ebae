"""This model's AP and AUC minus a baseline's, on the same rows. The intervals are approximate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints, blocks
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Standing
from signoff.metrics.describe.ranking import Ranker, Ranking, widening
from signoff.metrics.judging.contrasts import Difference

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
    assert cases.baseline is not None
    pairs = _Pairs.of(cases, _tie_groups(cases.scores, table), _tie_groups(cases.baseline, baseline))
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


def _tie_groups(scores: Floats, table: CountTable) -> Ints:
    """Each entry's row in its count table."""
    # Entries in roughly the table's order find their rows in the cache, and rough is cheap to sort.
    ascending = np.ascontiguousarray(table.scores[:: -1 if table.direction == "higher" else 1])
    with np.errstate(over="ignore"):
        order = scores.astype(np.float32).view(np.uint32).astype(np.int64)
    order <<= 31
    order |= np.arange(len(scores))
    order.sort()
    order &= 2**31 - 1
    groups = np.empty(len(scores), np.int64)
    for block in blocks(len(scores)):
        rising = np.searchsorted(ascending, scores[order[block]])
        groups[order[block]] = len(table) - 1 - rising if table.direction == "higher" else rising
    return groups


@dataclass(frozen=True, eq=False)
class _Pairs:
    """For each class, the distinct pairs of tie groups in order, so that no sum depends on row order."""

    by_class: tuple[tuple[Ints, Ints, Ints], ...]  # own groups, the baseline's, counts; positives first

    @classmethod
    def of(cls, cases: Cases, own: Ints, other: Ints) -> "_Pairs":
        keys, classes = own << 32 | other, []
        for members in (cases.positive, ~cases.positive):
            if cases.counts is None:
                ranked = np.sort(keys[members])
                starts = np.flatnonzero(np.diff(ranked, prepend=-1))
                distinct, counts = ranked[starts], np.diff(starts, append=len(ranked))
            else:
                distinct, place = np.unique(keys[members], return_inverse=True)
                counts = np.bincount(place, cases.counts[members]).astype(np.int64)
            classes.append((distinct >> 32, distinct & 0xFFFFFFFF, counts))
        return cls(tuple(classes))

    def variance(self, own: Influence, other: Influence) -> Spread:
        """Of a difference in areas, by the delta method. For AUC that is DeLong's paired variance."""
        variance = fourth_powers = 0.0
        for positive, (own_groups, other_groups, counts) in zip((True, False), self.by_class, strict=True):
            size = int(counts.sum())
            for block in blocks(len(counts)):
                gaps = own(positive, own_groups[block]) - other(positive, other_groups[block])
                variance += float((counts[block] * gaps**2).sum()) * size / (size - 1)
                fourth_powers += float((counts[block] * (gaps**2) ** 2).sum())
        return Spread(variance, fourth_powers)

"""This model against a baseline on the same rows. Differences are this model minus the baseline."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from statistics import NormalDist

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints, blocks
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import WRONG
from signoff.metrics.core.policy import ACTIONS, CELLS, Policy
from signoff.metrics.designs.binomial import at_most
from signoff.metrics.designs.design import Sample, tally_clusters

REPLICATES = 500
_BOOTSTRAP_BINS = 32


@dataclass(frozen=True)
class Difference:
    difference: float | None
    lower: float | None = None
    upper: float | None = None
    z: float | None = None
    p: float | None = None


@dataclass(frozen=True)
class McNemar:
    only_model_wrong: int
    only_baseline_wrong: int
    p: float | None  # None for clustered rows


@dataclass(frozen=True)
class Decisions:
    """Where the two policies agree and differ."""

    cost: Difference  # means per row, each bound at delta
    errors: Difference
    mcnemar: McNemar
    joint: tuple[tuple[int, ...], ...]  # [this model's cell][the baseline's action]


def compare_decisions(
    cases: Cases, policy: Policy, baseline: Policy, prices: Prices, delta: float
) -> Decisions:
    assert cases.baseline is not None
    cells = policy.cells(cases.scores, cases.positive) * np.int8(3) + baseline.actions(cases.baseline)
    counts = cases.count_by(cells, 3 * CELLS)
    clusters = (
        None if cases.clusters is None else tally_clusters(cases.clusters, cells, cases.counts, 3 * CELLS)
    )
    sample = Sample(counts.tolist(), clusters)
    pairs = {
        3 * own + action: (own, 2 * action + own % 2)
        for own, action in product(prices.by_cell, ACTIONS[prices.kind])
    }
    extra_cost = {cell: prices.cells[own] - prices.cells[other] for cell, (own, other) in pairs.items()}
    extra_error = {cell: Fraction((own in WRONG) - (other in WRONG)) for cell, (own, other) in pairs.items()}
    worse, better = (
        sample.count([c for c, extra in extra_error.items() if extra == sign]) for sign in (1, -1)
    )
    p = None if clusters else min(1.0, 2 * float(at_most(min(worse, better), worse + better, 0.5)))
    cost, errors = (sample.mean(values, delta) for values in (extra_cost, extra_error))
    return Decisions(
        Difference(cost.value, cost.lower, cost.upper),
        Difference(errors.value, errors.lower, errors.upper),
        McNemar(worse, better, p),
        tuple(map(tuple, counts.reshape(CELLS, 3).tolist())),
    )


def compare_rankings(
    cases: Cases, table: CountTable, baseline: CountTable, alpha: float
) -> tuple[Difference, Difference]:
    """The differences in AP and in AUC. Their intervals are approximate, and withheld for clusters."""
    assert cases.baseline is not None
    ap = _minus(table.average_precision, baseline.average_precision)
    auc = _minus(table.roc_auc, baseline.roc_auc)
    if ap is None or auc is None or cases.clusters is not None or min(table.positives, table.negatives) < 2:
        return Difference(ap), Difference(auc)
    pairs = _Pairs.of(cases, _tie_groups(cases.scores, table), _tie_groups(cases.baseline, baseline))
    return (
        _normal(ap, _bootstrap_variance(pairs, table, baseline), alpha),
        _normal(auc, _delong_variance(pairs, table, baseline, auc), alpha),
    )


def _minus(own: float | None, other: float | None) -> float | None:
    return None if own is None or other is None else own - other


def _normal(difference: float, variance: float, alpha: float) -> Difference:
    if variance < 1e-30:
        return Difference(difference)
    error = math.sqrt(variance)
    reach, z = NormalDist().inv_cdf(1 - alpha / 2) * error, difference / error
    lower, upper = max(difference - reach, -1.0), min(difference + reach, 1.0)
    return Difference(difference, lower, upper, z, math.erfc(abs(z) / math.sqrt(2)))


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


def _delong_variance(pairs: _Pairs, table: CountTable, baseline: CountTable, difference: float) -> float:
    """The variance of the paired difference in placements (DeLong, DeLong and Clarke-Pearson 1988)."""

    def above(running: Ints, groups: Ints) -> Floats:
        return (running[groups] + running[groups + 1]) / (2 * int(running[-1]))

    variance = 0.0
    rivals = (-1, table.fp, baseline.fp), (1, table.tp, baseline.tp)
    for (own, other, counts), (sign, own_rivals, other_rivals) in zip(pairs.by_class, rivals, strict=True):
        size = int(counts.sum())
        for block in blocks(len(counts)):
            gaps = sign * (above(own_rivals, own[block]) - above(other_rivals, other[block]))
            variance += float((counts[block] * (gaps - difference) ** 2).sum()) / (size - 1) / size
    return variance


def _bootstrap_variance(pairs: _Pairs, table: CountTable, baseline: CountTable) -> float:
    """Resamples a joint table of binned ranks, not rows, so its cost does not grow with the data."""
    bins = _BOOTSTRAP_BINS + 1
    own_bin, other_bin = _bins(table), _bins(baseline)
    joint = np.concatenate(
        [np.bincount(own_bin[a] * bins + other_bin[b], counts, bins**2) for a, b, counts in pairs.by_class]
    )
    filled = np.flatnonzero(joint)
    draws = np.zeros((REPLICATES, len(joint)))
    draws[:, filled] = np.random.default_rng(0).multinomial(
        table.rows, joint[filled] / table.rows, REPLICATES
    )
    cube = draws.reshape(REPLICATES, 2, bins, bins)
    cube = cube[cube[:, 0].any(axis=(1, 2))]

    def average_precision(binned: Floats) -> Floats:
        tp, seen = binned[:, 0].cumsum(axis=1), binned.sum(axis=1).cumsum(axis=1)
        return np.asarray((binned[:, 0] * tp / np.maximum(seen, 1)).sum(axis=1) / tp[:, -1])

    return float(np.var(average_precision(cube.sum(axis=3)) - average_precision(cube.sum(axis=2)), ddof=1))


def _bins(table: CountTable) -> Ints:
    """The bin of each tie group. Bins end at a positive, and hold about equally many."""
    ends = np.unique(np.searchsorted(table.tp, np.linspace(0, table.positives, _BOOTSTRAP_BINS + 1)[1:]))
    return np.repeat(np.arange(len(ends) + 1), np.diff(ends, prepend=0, append=len(table)))

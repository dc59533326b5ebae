"""One trial each: draw a sample, make signoff's claims on it, and say which of them are wrong."""

from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from populations import Binormal, Clusters, ErrorCurve

from signoff.metrics.bounds.binomial import at_most
from signoff.metrics.bounds.counting import joint_of
from signoff.metrics.bounds.design import IndependentRows, design_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.certify import certified
from signoff.metrics.choice.selection import Chooser
from signoff.metrics.core.cases import Cases, Mask
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.measures import Limit, Measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.paired_ranking import Ladder, compare_rankings
from signoff.metrics.describe.prevalence import at_prevalences, cheapest_at
from signoff.metrics.describe.ranking import Ranker
from signoff.metrics.describe.sensitivity import contenders
from signoff.metrics.gates.contrasts import compare_decisions

# For each claim, whether it was wrong, or None if it was withheld. A pair stands for two separate bounds.
Wrong: TypeAlias = dict[str, Any]

DELTA = 0.05
RANKER = Ranker(alpha=DELTA, intervals=True)
RISK, PRECISION = Limit("risk", "max", 0.05), Limit("precision", "min", 0.95)
RECALL, FALSE_ALARMS = Limit("recall", "min", 0.2), Limit("false_positive_rate", "max", 0.7)
UNCORRECTED, PLAIN_BINOMIAL = "Uncorrected search (not used)", "Plain binomial (not used)"


def certificates(rng: np.random.Generator, curve: ErrorCurve) -> Wrong:
    cases = curve.sample(rng, 1000)
    table = CountTable.of(cases.scores, cases.positive)
    truth = curve.rates(table.scores)

    def breaks(marked: Mask, *limits: Limit) -> bool:
        return not all(limit.met_by(truth[limit.measure][marked[1:]]).all() for limit in limits)

    gates, together = [PRECISION, RECALL, FALSE_ALARMS], np.zeros(len(table) + 1, np.bool_)
    for first, last in Chooser(Prices.of("threshold"), [], gates, DELTA).choose(table)[1].certified_flag_cuts:
        together[first : last + 1] = True
    return {
        "Risk ≤ 5%, staircase": breaks(certified(table, "selective", RISK, DELTA, "staircase"), RISK),
        "Risk ≤ 5%, SGR": breaks(certified(table, "selective", RISK, DELTA, "sgr"), RISK),
        "Recall ≥ 20%": breaks(certified(table, "threshold", RECALL, DELTA, "staircase"), RECALL),
        "False positive rate ≤ 70%": breaks(
            certified(table, "threshold", FALSE_ALARMS, DELTA, "staircase"), FALSE_ALARMS
        ),
        "Both, and precision ≥ 95%": breaks(together, *gates),
        UNCORRECTED: breaks(at_most(table.fp, table.tp + table.fp, RISK.value) <= DELTA, RISK),
    }


def _sides(bounds: Any, truth: float) -> tuple[bool, bool]:
    return bounds.lower > truth, bounds.upper < truth


def frozen_bounds(rng: np.random.Generator, curve: ErrorCurve) -> Wrong:
    prices, cuts, old_cuts = Prices.of("band", 4, 1, Decimal("0.3")), (0.3, 0.15), (0.55, 0.3)
    policy, old_policy = Policy("band", "higher", *cuts), Policy("band", "higher", *old_cuts)
    cases = curve.sample(rng, 500)
    # The baseline has the same score on half of the rows, and an unrelated one on the rest.
    baseline = np.where(rng.random(500) < 0.5, cases.scores, curve.sample(rng, 500).scores)
    paired = Cases(cases.scores, cases.positive, baseline=baseline)
    table = CountTable.of(cases.scores, cases.positive)
    sample, design = CountedSample(policy.counts(table)), IndependentRows()
    estimator = Estimator(design=design, prices=prices, delta=DELTA, supported=frozenset(MEASURE_NAMES))

    price, cells = np.array(prices.cells, float), curve.cells(*cuts)
    old, classes, rates = curve.cells(*old_cuts).reshape(3, 2), curve.flagged(0.0), curve.rates(cuts[0])
    old_cells = (old + np.outer(old.sum(axis=1), classes)).ravel() / 2
    even_cells = cells / np.tile(classes, 3) / 2
    (even,) = at_prevalences([cheapest_at(contenders(table, prices), prices, 0.5)], sample, estimator)
    return {
        "Recall": _sides(estimator.named("recall", sample), rates["recall"]),
        "Precision": _sides(estimator.named("precision", sample), rates["precision"]),
        "Mean cost": _sides(estimator.named("cost", sample), price @ cells),
        "Paired cost difference": _sides(
            compare_decisions(joint_of(paired, policy, old_policy), estimator).cost,
            price @ (cells - old_cells),
        ),
        "Precision at prevalence 50%": _sides(even.precision, even_cells[0] / even_cells[:2].sum()),
        "Cost at prevalence 50%": _sides(even.cost, price @ even_cells),
    }


def clustered_bounds(rng: np.random.Generator, population: Clusters) -> Wrong:
    errors, rows = population.sample(rng)
    by_cluster = np.column_stack([errors, rows - errors, np.ones_like(rows)])
    cells, values = tuple(by_cluster.sum(axis=0)[:2].tolist()), Measure({0: Fraction(1), 1: Fraction(0)})
    samples = {
        "Clustered": CountedSample(cells, tuple(map(tuple, by_cluster.tolist()))),
        PLAIN_BINOMIAL: CountedSample(cells),
    }
    return {
        name: _sides(design_of(sample).estimate(sample, values, DELTA, supported=True), population.error_rate)
        for name, sample in samples.items()
    }


def _misses(intervals: dict[str, Any], truths: Any) -> Wrong:
    return {
        name: None if interval.lower is None else any(_sides(interval, truth))
        for (name, interval), truth in zip(intervals.items(), truths, strict=True)
    }


def area_intervals(rng: np.random.Generator, population: Binormal, positives: int) -> Wrong:
    cases = population.sample(rng, positives)
    ranking = RANKER.rank(CountTable.of(cases.scores, cases.positive))
    return _misses({"AP": ranking.average_precision, "AUC": ranking.roc_auc}, population.truth[0])


def paired_intervals(rng: np.random.Generator, population: Binormal, positives: int) -> Wrong:
    cases = population.sample(rng, positives)
    assert cases.baseline is not None
    table, baseline = (CountTable.of(scores, cases.positive) for scores in (cases.scores, cases.baseline))
    ap, auc = compare_rankings(cases, Ladder.of(table), Ladder.of(baseline), RANKER)
    return _misses({"AP difference": ap, "AUC difference": auc}, np.subtract(*population.truth))

"""Slow and obvious answers, in exact fractions, and the random inputs that they are asked about."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from signoff.metrics.bounds.design import Clusters, IndependentRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.ranking import Ranker

KINDS = ("threshold", "band", "selective")
CELL_NAMES = ("tp", "fp", "held_positive", "held_negative", "fn", "tn")
AWKWARD_SCORES = (-math.inf, -1e300, -2.5, -5e-324, -0.0, 0.0, 5e-324, 0.3, 0.1 + 0.2, 1.0, 1e300, math.inf)


@dataclass(frozen=True)
class Rows:
    """(score, positive, count) triples."""

    entries: tuple
    direction: str = "higher"

    @classmethod
    def of(cls, scores, positive, counts=None, direction="higher"):
        counts = [1] * len(scores) if counts is None else counts
        triples = zip(map(float, scores), map(bool, positive), map(int, counts), strict=True)
        return cls(tuple(triples), direction)

    @cached_property
    def cases(self):
        scores, positive, counts = map(np.array, zip(*self.entries, strict=True))
        return Cases(scores, positive, counts if counts.max() > 1 else None)

    @cached_property
    def table(self):
        return CountTable.of(self.cases.scores, self.cases.positive, self.cases.counts, self.direction)

    @property
    def thresholds(self):
        return [None, *sorted({score for score, _, _ in self.entries}, reverse=self.direction == "higher")]

    def reaches(self, score, threshold):
        if threshold is None:
            return False
        return score >= threshold if self.direction == "higher" else score <= threshold

    def cell(self, policy, score, positive):
        if self.reaches(score, policy.threshold):
            return "tp" if positive else "fp"
        if policy.kind == "selective" or (policy.kind == "band" and self.reaches(score, policy.abstain_from)):
            return "held_positive" if positive else "held_negative"
        return "fn" if positive else "tn"

    def cells(self, policy):
        tally = Counter()
        for score, positive, count in self.entries:
            tally[self.cell(policy, score, positive)] += count
        return tuple(tally[name] for name in CELL_NAMES)

    def candidates(self, kind):
        """Every policy of a kind, with its six cells."""
        cuts = self.thresholds
        if kind == "band":
            pairs = [(high, low) for i, high in enumerate(cuts) for low in cuts[i:]]
        else:
            pairs = [(cut, None) for cut in cuts]
        policies = [Policy(kind, self.direction, *pair) for pair in pairs]
        return {policy: self.cells(policy) for policy in policies}


def rate(measure, cells):
    """k and n, as the documentation defines them."""
    tp, fp, held_positive, held_negative, fn, tn = cells
    positives, negatives, answered = tp + held_positive + fn, fp + held_negative + tn, tp + fp + fn + tn
    return {
        "recall": (tp, positives),
        "miss_rate": (fn, positives),
        "false_positive_rate": (fp, negatives),
        "specificity": (tn, negatives),
        "precision": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "risk": (fp + fn, answered),
        "flag_rate": (tp + fp, sum(cells)),
        "coverage": (answered, sum(cells)),
        "abstain_rate": (held_positive + held_negative, sum(cells)),
    }[measure]


def meets(limits, cells):
    for limit in limits:
        (k, n), value = rate(limit.measure, cells), Fraction(repr(limit.value))
        if not n or (k < value * n if limit.side == "min" else k > value * n):
            return False
    return True


def cost(prices, cells):
    return sum(price * count for price, count in zip(prices.cells, cells, strict=True))


def cheapest(candidates, prices):
    """The least cost, and the policies that have it: fewest abstentions, then fewest flagged."""
    costs = {policy: cost(prices, cells) for policy, cells in candidates.items()}
    least = min(costs.values())
    tied = [policy for policy in candidates if costs[policy] == least]
    return least, sorted(tied, key=lambda policy: (sum(candidates[policy][2:4]), sum(candidates[policy][:2])))


def assert_is_cheapest(optimum, candidates, prices):
    if not candidates:
        assert optimum is None
        return
    least, tied = cheapest(candidates, prices)
    assert (optimum.total_cost, optimum.ties, optimum.tied) == (float(least), len(tied), tuple(tied[:12]))
    assert (optimum.threshold, optimum.abstain_from) == (tied[0].threshold, tied[0].abstain_from)


def average_precision(rows):
    total, found = Fraction(), 0
    for tp, fp, *_ in list(rows.candidates("threshold").values())[1:]:
        total, found = total + (tp - found) * Fraction(tp, tp + fp), tp
    return total / found if found else None


def roc_auc(rows):
    pairs = [(a, b, m * n) for a, hit, m in rows.entries if hit for b, miss, n in rows.entries if not miss]
    won = sum(n * (1 if a == b else 2 * rows.reaches(a, b)) for a, b, n in pairs)
    return Fraction(won, 2 * sum(n for *_, n in pairs)) if pairs else None


def _placements(scores, positive, baseline):
    """From the whole matrix of pairs; of the paired difference if there is a baseline."""

    def wins(column):
        return (np.sign(column[positive][:, None] - column[~positive]) + 1) / 2

    matrix = wins(scores) - (0 if baseline is None else wins(baseline))
    return matrix.mean(axis=0), matrix.mean(axis=1)


def delong_variance(scores, positive, baseline=None):
    return sum(means.var(ddof=1) / len(means) for means in _placements(scores, positive, baseline))


def degrees_of_freedom(scores, positive, baseline=None):
    """Satterthwaite's, for that variance."""
    influences = np.concatenate([(m - m.mean()) / len(m) for m in _placements(scores, positive, baseline)])
    return 2 * delong_variance(scores, positive, baseline) ** 2 / (influences**4).sum()


def dirichlet_quantile(counts, values, worst, level, draws=400_000):
    """Gaffke's bound on a mean, by simulation."""
    weights = np.random.default_rng(0).dirichlet([*counts, 1], draws)
    return np.quantile(weights @ np.array([*values, worst]), level)


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_rows(rng, most=12, scales=(1, 1, 4, 60, 10**13)):
    """Few rows with many ties; at times of one class, constant, reversed, infinite or heavily counted."""
    size = rng.integers(1, most + 1)
    pool = AWKWARD_SCORES if rng.random() < 0.3 else np.arange(pick(rng, (1, 3, most, 3 * most))) - 2.0
    places = rng.integers(len(pool), size=size)
    direction = pick(rng, ("higher", "lower"))
    quality = (places if direction == "higher" else len(pool) - 1 - places) / len(pool)
    positive = rng.random(size) < pick(rng, (quality, quality, quality, 0.5, 0.5, 1 - quality, 0, 1))
    counts = rng.integers(1, pick(rng, scales) + 1, size)
    return Rows.of(np.array(pool)[places], positive, counts, direction)


def random_prices(rng, kind):
    """Any that a configuration accepts: free errors, gains, decimals, and more digits than int64 holds."""
    errors = ("0", "0.1", "0.3", "1", "1", "2", "4", "0.33333333333333333333")
    wrong, missed = (Decimal(pick(rng, errors)) for _ in range(2))
    abstain = Decimal(pick(rng, ("0", "0.1", "0.2", "0.5", "1", "3")))
    if kind == "selective":
        return Prices.of(kind, wrong, abstain=abstain)
    hit, cleared = (Decimal(pick(rng, ("0", "0", "0", "0", "-1", "-0.1", "0.5", "3"))) for _ in range(2))
    return Prices.of(kind, wrong + cleared, missed + hit, abstain if kind == "band" else 0, hit, cleared)


def random_limits(rng, kind, count):
    measures = ["coverage", "abstain_rate"] + ["risk"] * (kind != "band")
    if kind != "selective":
        measures += ["recall", "miss_rate", "false_positive_rate", "specificity"]
        measures += ["precision", "npv", "flag_rate"]
    values = (0.0, 0.1, 0.2, 0.25, 0.3, 0.5, 0.5, 0.6, 0.75, 0.9, 1.0)
    return [Limit(pick(rng, measures), pick(rng, ("min", "max")), pick(rng, values)) for _ in range(count)]


def generators(count):
    return map(np.random.default_rng, range(count))


def binormal(rng, size, digits=None, prevalence=0.3):
    positive = np.append([True, True, False, False], rng.random(size - 4) < prevalence)
    scores = rng.normal(size=size) + 1.5 * positive
    return (scores if digits is None else scores.round(digits)), positive


EIGHT = Rows.of([0.9, 0.8, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1], [1, 0, 1, 1, 0, 1, 0, 0])


def estimator(prices, design="independent", delta=0.05, supported=MEASURE_NAMES):
    return Estimator(
        design=Clusters() if design == "clustered" else IndependentRows(),
        prices=prices,
        delta=delta,
        supported=frozenset(supported),
    )


def rank(table, **options):
    return Ranker(**{"alpha": 0.05, "intervals": True} | options).rank(table)

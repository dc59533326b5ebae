import math

import numpy as np
import pytest
from scipy.stats import beta, binom
from support.oracles import Rows, generators

from signoff.metrics.choice.certify import certified, staircase
from signoff.metrics.core.measures import Limit


def steps(n, rate, delta):
    built = staircase(n, rate, delta)
    return list(zip(built.errors.tolist(), built.ranks.tolist(), strict=True))


@pytest.mark.parametrize(
    ("design", "spent", "count", "first", "last"),
    [
        ((148, 0.02, 0.05), 0, 0, [], []),
        ((149, 0.02, 0.05), 0.0492816543301, 1, [(0, 149)], [(0, 149)]),
        ((1000, 0.05, 0.05), 0.0499478456809, 35, [(0, 83), (1, 136), (2, 176), (3, 212)], [(34, 1000)]),
        ((5000, 0.01, 0.001), 0.000991492099833, 26, [(0, 782), (1, 1140), (2, 1388)], [(25, 4943)]),
    ],
)
def test_reference_staircases(design, spent, count, first, last):
    found = steps(*design)
    assert (len(found), found[: len(first)], found[-1:]) == (count, first, last)
    assert staircase(*design).spent == pytest.approx(spent, rel=1e-10)


def chance_of_meeting(n, rate, delta):
    """With the walk's whole distribution, and SciPy's binomial."""
    walk, floor, previous, met = np.ones(1), 0, 0, 0.0
    for errors, rank in steps(n, rate, delta):
        added = binom.pmf(np.arange(rank - previous + 1), rank - previous, rate)
        walk = np.trim_zeros(np.convolve(walk, added), "b")
        met += walk[: errors + 1 - floor].sum()
        walk, floor, previous = walk[errors + 1 - floor :], errors + 1, rank
    return met


@pytest.mark.parametrize(
    "design", [(1, 0.99, 0.05), (300, 0.5, 0.2), (3000, 0.97, 0.05), (30_000, 0.3, 1e-6)]
)
def test_a_walk_at_the_limit_meets_a_step_as_often_as_was_spent(design):
    assert chance_of_meeting(*design) == pytest.approx(staircase(*design).spent, rel=1e-7)
    assert 0 < staircase(*design).spent <= design[2]


@pytest.mark.parametrize("n", [10**6, 10**9, 10**15])
def test_late_looks_spend_only_their_own_increment(n):
    (_, before), (errors, rank) = steps(n, 0.3, 0.05)[-3:-1]
    increment = 0.05 * (1 - 1e-9) * (math.sqrt(rank / n) - math.sqrt(before / n))
    assert binom.cdf(errors, rank, 0.3) <= increment * (1 + 1e-7)
    assert binom.cdf(errors + 1, rank, 0.3) > increment * (1 - 1e-7)
    assert 0.045 < staircase(n, 0.3, 0.05).spent <= 0.05


def test_a_step_certifies_from_its_own_rank_on():
    allowed = staircase(1000, 0.05, 0.05).allowed_errors(np.array([0, 82, 83, 135, 136, 1000]))
    assert allowed.tolist() == [-1, -1, 0, 0, 1, 34]


def published_sgr(scores, correct, rate, delta):
    ranked, count = sorted(scores), math.ceil(math.log2(len(scores)))
    low, high, passed = 1, len(scores), set()
    for _ in range(count):
        z = math.ceil((low + high) / 2)
        accepted = correct[scores >= ranked[z - 1]]
        if accepted.any() and beta.isf(delta / count, (~accepted).sum() + 1, accepted.sum()) < rate:
            high = z
            passed.add(ranked[z - 1])
        else:
            low = z
    return passed


def test_sgr_certifies_the_steps_that_passed():
    total = 0
    for rng in generators(60):
        scores = rng.random(rng.choice([64, 65, 128, 500])).round(rng.choice([1, 9]))
        correct = rng.random(len(scores)) > 0.7 * (1 - scores) ** 3
        table = Rows.of(scores, correct).table
        marked = certified(table, "selective", Limit("risk", "max", 0.2), 0.05, "sgr")
        assert {table.threshold(i) for i in np.flatnonzero(marked)} == published_sgr(
            scores, correct, 0.2, 0.05
        )
        total += marked.sum()
    assert total > 50


@pytest.mark.parametrize("search", ["staircase", "sgr"])
def test_npv_is_precision_in_a_mirror(search):
    rng = np.random.default_rng(0)
    scores = rng.random(2000)
    positive = rng.random(2000) < scores
    npv, precision = (
        certified(Rows.of(*columns).table, "threshold", Limit(measure, "min", 0.8), 0.05, search)
        for measure, columns in (("npv", (scores, positive)), ("precision", (-scores, ~positive)))
    )
    assert npv.any() and npv.tolist() == precision.tolist()[::-1]

"""Melded bounds against Fisher's test and an integral, and their coverage over every outcome."""

from itertools import product

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import beta, binom, fisher_exact

from signoff.metrics.bounds.melded import ClassPart, Count, lower_difference, ratio_bounds, upper_difference

RATES = np.concatenate([[0.001, 0.999], np.linspace(0.01, 0.99, 50)])


@pytest.mark.parametrize(("first", "second"), [((15, 226), (8, 359)), ((9, 10), (2, 12)), ((5, 40), (0, 90))])
def test_the_lower_bound_reaches_0_at_fisher_s_p_value(first, second):
    p = fisher_exact([[k, n - k] for k, n in (first, second)], alternative="greater").pvalue
    assert lower_difference(Count(*first), Count(*second), p) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("k", "n", "j", "m"), [(54, 500, 50, 500), (0, 20, 3, 7), (3, 10**7, 900, 10**9)])
def test_the_upper_bound_leaves_delta_beyond_it(k, n, j, m):
    bound = upper_difference(Count(k, n), Count(j, m), 0.05)
    beyond = quad(lambda u: beta.sf(bound + beta.ppf(u, j, m - j + 1), k + 1, n - k), 0, 1, epsabs=1e-7)[0]
    assert beyond == pytest.approx(0.05, rel=1e-3)


def test_counts_at_their_ends_give_the_other_count_s_own_bound():
    assert upper_difference(Count(0, 149), Count(0, 9), 0.05) == pytest.approx(1 - 0.05 ** (1 / 149))
    assert upper_difference(Count(9, 9), Count(0, 9), 0.05) == 1


def worst_error(sizes, bounds, truth):
    """The highest chance, over a grid of true rates, that either bound is wrong."""
    found = np.array([bounds(*map(Count, events, sizes)) for events in np.ndindex(*np.add(sizes, 1))])
    worst = 0
    for rates in product(RATES, RATES):
        chances = np.outer(
            *(binom.pmf(range(n + 1), n, p) for n, p in zip(sizes, rates, strict=True))
        ).ravel()
        worst = max(worst, chances @ (found[:, 0] > truth(*rates)), chances @ (found[:, 1] < truth(*rates)))
    return worst


@pytest.mark.parametrize("sizes", [(12, 12), (4, 40)])
def test_a_difference_is_covered_at_every_pair_of_rates(sizes):
    def bounds(first, second):
        return lower_difference(first, second, 0.05), upper_difference(first, second, 0.05)

    assert 0.03 < worst_error(sizes, bounds, lambda p, q: p - q) <= 0.05


@pytest.mark.parametrize("sizes", [(12, 12), (4, 40)])
def test_precision_at_a_prevalence_is_covered_at_every_pair_of_rates(sizes):
    def bounds(hits, alarms):
        return ratio_bounds((ClassPart(hits, (0, 0.1), (0, 0.1)), ClassPart(alarms, (0, 0), (0, 0.9))), 0.05)

    assert 0.03 < worst_error(sizes, bounds, lambda p, q: p / (p + 9 * q)) <= 0.05

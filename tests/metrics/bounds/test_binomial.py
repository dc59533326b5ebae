import mpmath
import numpy as np
import pytest
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

from signoff.metrics.bounds.binomial import at_most, lower_bound, most_events, upper_bound


@pytest.mark.parametrize(
    ("k", "n", "delta", "interval", "within"),
    [
        (4, 20, 0.05, (0.071354, 0.401029), 1e-6),  # NIST e-Handbook 7.2.4.1
        (81, 263, 0.025, (0.2527, 0.3676), 5e-5),  # these four: Newcombe 1998
        (15, 148, 0.025, (0.0578, 0.1617), 5e-5),
        (0, 20, 0.025, (0, 0.1684), 5e-5),
        (1, 29, 0.025, (0.0009, 0.1776), 5e-5),
        (0, 7, 0.05, (0, 0.348163655), 1e-9),
        (0, 149, 0.05, (0, 0.019904816), 1e-9),
    ],
)
def test_published_intervals(k, n, delta, interval, within):
    assert (lower_bound(k, n, delta), upper_bound(k, n, delta)) == pytest.approx(interval, abs=within)


@pytest.mark.parametrize("delta", [0.4, 0.025, 1e-7])
def test_small_samples_match_statsmodels(delta):
    for n in (1, 2, 7, 40):
        for k in range(n + 1):
            expected = proportion_confint(k, n, 2 * delta, "beta")
            assert (lower_bound(k, n, delta), upper_bound(k, n, delta)) == pytest.approx(expected, rel=1e-9)


def exact_at_most(k, n, rate):
    """Sums the shorter tail, term by term."""
    rate = mpmath.mpf(rate)
    if not 0 < rate < 1:
        return mpmath.mpf(rate <= 0)
    if k > n / 2:
        return 1 - exact_at_most(n - k - 1, n, 1 - rate)
    term = total = (1 - rate) ** n
    for i in range(k):
        term *= (n - i) * rate / ((i + 1) * (1 - rate))
        total += term
    return total


@pytest.mark.parametrize("n", [10**4, 10**9, 10**10, 10**12, 10**15])
@pytest.mark.parametrize("few", [1, 30, 999])
@pytest.mark.parametrize("delta", [0.05, 1e-9])
def test_both_bounds_match_mpmath_at_both_ends(n, few, delta):
    with mpmath.workdps(60):
        for k in (few, n - few):
            sides = (
                (upper_bound(k, n, delta), k, delta),
                (lower_bound(k, n, delta), k - 1, 1 - mpmath.mpf(delta)),
            )
            for bound, events, chance in sides:
                slack = 1e-10 * min(bound, 1 - bound) + 2 * np.spacing(bound)
                assert (
                    exact_at_most(events, n, bound + slack) < chance < exact_at_most(events, n, bound - slack)
                )


@pytest.mark.parametrize("n", [10**12, 10**15])
def test_huge_counts_reach_the_normal_limit(n):
    k, reach = 3 * n // 10, 1.6448536269514722 * (0.21 / n) ** 0.5
    assert upper_bound(k, n, 0.05) - 0.3 == pytest.approx(reach, rel=1e-4, abs=0)
    assert 0.3 - lower_bound(k, n, 0.05) == pytest.approx(reach, rel=1e-4, abs=0)


def test_tails_and_their_inverse_match_enumeration():
    for n in range(0, 200, 7):
        chances = binom.cdf(np.arange(n + 1), n, 0.1)
        assert at_most(np.arange(n + 1), n, 0.1) == pytest.approx(chances)
        assert most_events(n, 0.1, 0.05) == (chances <= 0.05).sum() - 1
    assert most_events(2, 0.5, 0.25) == 0  # a bound exactly at the limit clears it


def test_bounds_round_outwards_where_floats_are_coarse():
    n = 10**15
    with mpmath.workdps(60):
        assert exact_at_most(n - 30, n, upper_bound(n - 30, n, 0.05)) <= 0.05
        assert exact_at_most(n - 31, n, lower_bound(n - 30, n, 0.05)) >= 0.95

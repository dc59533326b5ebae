from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta

from signoff.metrics.designs.design import Estimate, Sample, tally_clusters


def test_mean_cost_bounds_each_level_at_its_share_of_delta():
    mean = Sample([187, 9, 4]).mean({0: Fraction(0), 1: Fraction(1), 2: Fraction(4)}, 0.05)
    assert (mean.k, mean.n, mean.value) == (None, 200, 0.125)
    assert mean.upper == pytest.approx(0.2598280637735041)
    assert mean.lower == pytest.approx(beta.ppf(0.025, 13, 188) + 3 * beta.ppf(0.025, 4, 197))


def test_a_cost_that_was_never_seen_still_widens_the_bound():
    mean = Sample([50, 0]).mean({0: Fraction(-2), 1: Fraction(98)}, 0.05)
    assert (mean.lower, mean.value) == (-2, -2)
    assert mean.upper == pytest.approx(-2 + 100 * (1 - 0.05 ** (1 / 50)))


def test_no_cases_give_no_value():
    assert Sample([0, 0, 5]).share([0], [0, 1], 0.05) == Estimate(
        0, 0, None, None, None, 0.05, "clopper-pearson"
    )
    assert Sample([0, 5]).mean({0: Fraction(1)}, 0.05).value is None


def test_clusters_of_one_change_only_the_method():
    cells = np.repeat([0, 1, 2], [7, 30, 12])
    clustered = Sample([7, 30, 12], tally_clusters(np.arange(49), cells, None, 3))
    for among, delta in (([0, 1], 0.05), ([0, 1], 0.01), ([0, 1, 2], 0.01)):
        found, plain = (sample.share([0], among, delta) for sample in (clustered, Sample([7, 30, 12])))
        assert (found.lower, found.upper) == pytest.approx((plain.lower, plain.upper))
        assert found.method == "gaffke"


@pytest.mark.parametrize("names", [[0, 1, 3], [5, 70, 2**31 - 1]])
def test_tally_adds_counts_and_leaves_out_absent_clusters(names):
    clusters = np.array(names, np.int32)[[0, 0, 1, 1, 1, 2]]
    tally = tally_clusters(clusters, np.array([0, 1, 0, 0, 1, 1]), np.array([2, 1, 1, 1, 1, 9]), 2)
    assert tally == ((0, 9, 1), (2, 1, 2))

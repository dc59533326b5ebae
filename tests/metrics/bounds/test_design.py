from fractions import Fraction

import numpy as np
import pytest
from support.oracles import dirichlet_quantile

from signoff.metrics.bounds.design import design_of
from signoff.metrics.bounds.sample import CountedSample, tally_clusters
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Measure


def mean(sample, worth, delta=0.05, supported=True):
    measure = Measure({cell: Fraction(each) for cell, each in enumerate(worth)})
    return design_of(sample).estimate(sample, measure, delta, supported=supported)


def test_a_mean_is_bounded_with_one_phantom_case_at_each_end():
    found = mean(CountedSample((187, 9, 4)), [0, 1, 4])
    assert (found.k, found.n, found.value, found.method) == (None, 200, 0.125, "gaffke")
    assert found.upper == pytest.approx(0.2277856, abs=1e-7)
    assert found.lower == pytest.approx(dirichlet_quantile([187, 9, 4], [0, 1, 4], 0, 0.05), rel=5e-3)
    assert mean(CountedSample((16, 982, 6)), [-4, 0, 4]).upper == pytest.approx(-0.0054606, abs=1e-7)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_cost_makes_no_difference(scale):
    assert mean(CountedSample((187, 9, 4)), [0, scale, 4 * scale]).upper / scale == pytest.approx(0.2277856)


def test_a_cost_that_was_never_seen_still_widens_the_bound():
    found = mean(CountedSample((50, 0)), [-2, 98])
    assert (found.lower, found.value) == (-2, -2)
    assert found.upper == pytest.approx(-2 + 100 * (1 - 0.05 ** (1 / 50)))


def test_no_cases_give_no_value():
    found = mean(CountedSample((0, 0, 5)), [1, 0])
    assert (found.n, found.value, found.lower, found.upper) == (0, None, None, None)


def test_an_estimate_must_state_its_standing():
    with pytest.raises(TypeError, match="standing"):
        Estimate(n=1, value=1, delta=0.05, formula="gaffke/1")
    plain, clustered = CountedSample((1, 1)), CountedSample((1, 1), ((1, 1, 1),))
    assert mean(plain, [0, 1]).standing == "guaranteed"
    assert mean(clustered, [0, 1]).standing == "approximate"
    assert {mean(sample, [0, 1], supported=False).standing for sample in (plain, clustered)} == {"nominal"}


def test_clusters_of_one_change_only_the_method():
    cells = np.repeat([0, 1, 2], [7, 30, 12])
    clustered = CountedSample((7, 30, 12), tally_clusters(np.arange(49), cells, None, 3))
    for worth, delta in (([1, 0], 0.05), ([1, 0], 0.01), ([1, 0, 0], 0.01), ([4, 0, 1], 0.05)):
        found, plain = (mean(sample, worth, delta) for sample in (clustered, CountedSample((7, 30, 12))))
        assert (found.lower, found.upper) == pytest.approx((plain.lower, plain.upper))
        assert found.method == "gaffke"


def test_merging_cells_merges_the_clusters_that_become_alike():
    merged = CountedSample((2, 1, 3), ((2, 0, 0, 1), (0, 1, 1, 1), (0, 0, 2, 1))).merged([0, 1, 0], 2)
    assert merged == CountedSample((5, 1), ((1, 1, 1), (2, 0, 2)))


@pytest.mark.parametrize("names", [[0, 1, 3], [5, 70, 2**31 - 1]])
def test_tally_adds_counts_and_leaves_out_absent_clusters(names):
    clusters = np.array(names, np.int32)[[0, 0, 1, 1, 1, 2]]
    tally = tally_clusters(clusters, np.array([0, 1, 0, 0, 1, 1]), np.array([2, 1, 1, 1, 1, 9]), 2)
    assert tally == ((0, 9, 1), (2, 1, 2))

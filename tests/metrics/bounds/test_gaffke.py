from collections import Counter

import mpmath
import numpy as np
import pytest

from signoff.metrics.bounds import binomial
from signoff.metrics.bounds.gaffke import upper_bound
from signoff.metrics.bounds.sample import distinct_rows


def bound(clusters, delta):
    """From (events, size, how many such clusters)."""
    return upper_bound(*np.array(clusters).T, delta)


@pytest.mark.parametrize("delta", [0.45, 0.05, 1e-4, 1e-7, 1e-10])
@pytest.mark.parametrize(
    ("k", "n"),
    [
        (0, 1),
        (0, 10),
        (1, 2),
        (3, 40),
        (39, 40),
        (0, 300),
        (0, 10**4),
        (2, 10**6),
        (10**5 - 1, 10**5),
        (4000, 10**7),
    ],
)
@pytest.mark.parametrize("size", [1, 10**6])
def test_clusters_that_act_as_one_row_give_clopper_pearson(k, n, size, delta):
    clusters = [(0, size, n - k)] + [(size, size, k)] * (k > 0)
    within = 1e-7 if delta > 1e-6 else 1e-4
    assert bound(clusters, delta) == pytest.approx(binomial.upper_bound(k, n, delta), rel=within)


@pytest.mark.parametrize(
    "clusters",
    [
        [(0, 20, 7), (3, 20, 2), (11, 20, 1)],
        [(0, 0, 50), (1, 3, 1)],
        [(0, 1, 300), (1, 1, 9), (20, 1000, 1)],
        [(1, 2, 4), (10**7, 10**9, 3)],
        [(5, 100, 400)],
    ],
)
@pytest.mark.parametrize("delta", [0.2, 0.01])
def test_the_bound_is_a_quantile_under_dirichlet_weights(clusters, delta):
    largest, draws = max(size for _, size, _ in clusters), 200_000
    events, sizes, alike = np.array([*clusters, (largest, largest, 1)]).T
    weights = np.random.default_rng(0).dirichlet(alike, draws)
    beyond = np.mean(weights @ events / (weights @ sizes) > bound(clusters, delta))
    assert beyond == pytest.approx(delta, abs=4 * (delta / draws) ** 0.5)


@pytest.mark.parametrize("delta", [0.05, 1e-6])
@pytest.mark.parametrize(
    "clusters", [[(0, 1), (1, 2), (3, 10**4)], [(0, 10**12), (1, 7), (2, 10**6)], [(9, 10)]]
)
def test_distinct_clusters_have_a_closed_form(clusters, delta):
    largest = max(size for _, size in clusters)

    def beyond(rate):
        gaps = [events - mpmath.mpf(rate) * size for events, size in [*clusters, (largest, largest)]]
        return sum(mpmath.fprod(g / (g - h) for h in gaps if h != g) for g in gaps if g > 0)

    with mpmath.workdps(50):
        assert float(beyond(bound([(*pair, 1) for pair in clusters], delta))) == pytest.approx(
            delta, rel=1e-3
        )


def test_nothing_but_events_bounds_nothing():
    assert bound([(4, 4, 10), (0, 0, 3)], 0.05) == 1


@pytest.mark.parametrize("scale", [1, 10**12])
def test_distinct_rows_are_tallied(scale):
    matrix = np.random.default_rng(0).integers(3, size=(100, 3)) * scale
    rows, counts = distinct_rows(matrix)
    expected = sorted(Counter(map(tuple, matrix.tolist())).items())
    assert list(zip(map(tuple, rows.tolist()), counts.tolist(), strict=True)) == expected


def test_many_distinct_gaps_are_bounded_as_closely_on_the_grid():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 300, 5000)
    clusters = rng.binomial(sizes, rng.beta(1, 9, 5000)), sizes, np.ones(5000)
    exact = upper_bound(*clusters, 0.05, most_gaps=np.inf)
    assert exact <= upper_bound(*clusters, 0.05) <= exact * (1 + 1e-4)

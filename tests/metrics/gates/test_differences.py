import math
from dataclasses import replace
from itertools import permutations

import mpmath
import numpy as np
import pytest
from scipy.stats import beta, entropy, norm

from signoff.metrics.bounds import hoeffding, melded
from signoff.metrics.bounds.design import Clusters, IndependentRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.melded import Count
from signoff.metrics.bounds.sample import CountedSample, Rival
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.differences import from_baseline, largest_gap
from signoff.metrics.gates.results import GateJudge
from signoff.metrics.gates.samples import Samples

ESTIMATOR = Estimator(
    design=IndependentRows(), prices=Prices.of("threshold"), delta=0.05, supported=frozenset(MEASURE_NAMES)
)
SUPERSEDED = replace(ESTIMATOR, superseded=True)


def missing(misses, positives):
    return CountedSample((positives - misses, 5, 0, 0, misses, 100))


def first_result(judge, gate, whole, **groups):
    return judge.results(gate, Samples(design="independent", whole=whole, groups=groups))[0]


def judged(limit, groups):
    gate = Limit("miss_rate", "max", limit, between="g")
    return first_result(GateJudge(estimator=ESTIMATOR), gate, missing(1, 2), g=groups)


@pytest.mark.parametrize("seed", range(10))
def test_the_gap_has_the_bounds_of_a_search_of_every_pair(seed):
    rng = np.random.default_rng(seed)
    counts = {str(at): (int(rng.integers(1, 60)), int(rng.integers(80, 900))) for at in range(2 + seed % 4)}

    def widest(delta, sign):
        ends = [
            (beta.ppf(delta, k, n - k + 1), beta.isf(delta, k + 1, n - k))[::sign] for k, n in counts.values()
        ]
        return max(one[0] - other[1] for one, other in permutations(ends, 2))

    groups = {g: missing(*each) for g, each in counts.items()}
    found, old = (largest_gap("miss_rate", groups, each).estimate for each in (ESTIMATOR, SUPERSEDED))
    pairs = list(permutations(map(Count._make, counts.values()), 2))
    lowers = [melded.lower_difference(*pair, 0.05 / len(pairs)) for pair in pairs]
    assert found.value == pytest.approx(np.ptp([k / n for k, n in counts.values()]))
    assert found.upper == pytest.approx(max(melded.upper_difference(*pair, 0.05) for pair in pairs))
    assert found.lower == pytest.approx(max(*lowers, 0))
    assert old.upper == pytest.approx(widest(0.025, -1))
    assert old.lower == pytest.approx(max(widest(0.025 / len(counts), 1), 0))
    assert (found.formula, old.formula) == ("melded/1", "two-bounds/1")


def test_a_gap_on_its_limit_seldom_passes_and_seldom_fails():
    rng, rates = np.random.default_rng(0), (0.1, 0.2, 0.15, 0.1, 0.2)
    results = [
        judged(0.1, {str(at): missing(rng.binomial(400, rate), 400) for at, rate in enumerate(rates)}).result
        for _ in range(200)
    ]
    assert results.count("pass") <= 10 and results.count("fail") <= 10


def test_a_group_without_positives_or_a_single_group_leaves_the_gate_open():
    alike = {"a": missing(100, 1000), "b": missing(100, 1000)}
    assert judged(0.1, alike).result == "pass"
    assert judged(0.1, alike | {"c": missing(0, 0)}).result == "inconclusive"
    assert judged(0.1, {"a": alike["a"]}).result == "inconclusive"
    assert judged(0.1, {"a": alike["a"], "b": missing(500, 1000), "c": missing(0, 0)}).result == "fail"


@pytest.mark.parametrize(("area", "pairs"), [(0.9, 100), (0.999, 30), (0.5, 10**9), (0.02, 5)])
def test_hoeffding_s_bound_solves_its_equation(area, pairs):
    for bound in (hoeffding.lower_bound(area, pairs, 0.05), hoeffding.upper_bound(area, pairs, 0.05)):
        own, at = mpmath.mpf(area), mpmath.mpf(bound)
        relative = (
            own * mpmath.log(own / at) + (1 - own) * mpmath.log((1 - own) / (1 - at))
            if 1e-12 < at < 1 - 1e-12
            else None
        )
        assert relative is None or float(pairs * relative) == pytest.approx(math.log(20), rel=1e-4)
    assert hoeffding.lower_bound(area, pairs, 0.05) < area < hoeffding.upper_bound(area, pairs, 0.05)


def test_hoeffding_s_bound_holds_for_a_strong_model_with_few_positives():
    rng, truth = np.random.default_rng(0), norm.cdf(3 / 2**0.5)
    areas = [(rng.normal(3, 1, (20, 1)) > rng.normal(size=300)).mean() for _ in range(500)]
    assert np.mean([hoeffding.lower_bound(area, 20, 0.05) > truth for area in areas]) <= 0.05


def test_the_auc_is_bounded_on_the_smaller_class_at_the_worst_order_that_a_grid_leaves_open():
    sample = replace(missing(5, 40), roc_auc=(0.9, 0.8, 0.95))
    found = ESTIMATOR.named("roc_auc", sample)
    entropies = [
        entropy([at, 1 - at], [end, 1 - end]) for at, end in ((0.8, found.lower), (0.95, found.upper))
    ]
    assert (entropies, found.value) == (pytest.approx([math.log(20) / 40] * 2), 0.9)
    assert (found.standing, ESTIMATOR.unsupported().named("roc_auc", sample).standing) == (
        "guaranteed",
        "nominal",
    )


def test_f1_has_the_bounds_of_jaccard_s_index():
    found, ends = (
        ESTIMATOR.named("f1", missing(5, 40)),
        np.array([beta.ppf(0.05, 35, 11), beta.isf(0.05, 36, 10)]),
    )
    assert [found.lower, found.upper] == pytest.approx(2 * ends / (1 + ends))


def test_a_difference_has_the_standing_of_its_weakest_part():
    plain, estimator = missing(5, 40), replace(ESTIMATOR, design=Clusters())
    clustered = replace(plain, clusters=((7, 1, 0, 0, 1, 20, 5),))
    groups = {"low": missing(1, 40), "between": clustered, "high": missing(9, 40)}
    gate = Limit("precision", "min", 0, against="baseline")
    found = (
        largest_gap("miss_rate", groups, estimator),
        from_baseline(
            gate, replace(plain, rival=Rival(clustered, plain)), replace(estimator, superseded=True)
        ),
    )
    assert [each.estimate.standing for each in found] == ["approximate"] * 2


@pytest.mark.parametrize(("more_looks", "result"), [(False, "fail"), (True, "inconclusive")])
def test_before_the_last_look_only_a_bound_fails_against_the_baseline(more_looks, result):
    joint = CountedSample((35, 0, 0, 5, *[0] * 8, 1, 0, 4, 0, 0, 100))
    gate, rival = Limit("precision", "min", 0, against="baseline"), Rival(missing(4, 40), joint)
    judge = GateJudge(estimator=ESTIMATOR, more_looks=more_looks)
    assert first_result(judge, gate, replace(missing(5, 40), rival=rival)).result == result


def test_rows_that_are_blind_to_a_measure_cannot_fail_it():
    judge = GateJudge(estimator=ESTIMATOR.unsupported(), blind=frozenset(["miss_rate"]))
    assert first_result(judge, Limit("miss_rate", "max", 0.1), missing(30, 40)).result == "inconclusive"

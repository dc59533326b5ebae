import numpy as np
import pytest
from scipy.stats import binom

from signoff.metrics.gates.sample_size import PowerPlan, rows_for_errors, rows_for_power


def test_reference_plans():
    assert rows_for_errors(np.array([0]), 0.02, 0.05).tolist() == [149]
    assert rows_for_errors(np.array([0]), 0.5, 0.25).tolist() == [2]  # exactly at the limit
    assert rows_for_power(0.02, 0.01, 0.8, 0.05) == PowerPlan(1091, 14, 969)
    assert rows_for_power(0.02, 0.0, 0.8, 0.05) == PowerPlan(149, 0, 149)


@pytest.mark.parametrize("risk", [1e-5, 0.02, 0.5, 0.999])
@pytest.mark.parametrize("delta", [0.4, 0.05, 1e-8])
def test_one_row_fewer_would_not_do(risk, delta):
    errors = np.array([0, 1, 5, 1000])
    rows = rows_for_errors(errors, risk, delta)
    assert (binom.cdf(errors, rows, risk) <= delta).all()
    assert (binom.cdf(errors, rows - 1, risk) > delta).all()


@pytest.mark.parametrize(
    ("limit", "risk"),
    [
        (0.02, 0.001),
        (0.05, 0.04),
        (0.2, 0.1),
        (0.5, 0.48),
        (0.9, 0.885),
        (0.99, 0.98),
        (0.999, 0.995),
        (0.99, 0.985),
    ],
)
@pytest.mark.parametrize(("power", "delta"), [(0.8, 0.05), (0.95, 0.01), (0.3, 0.1), (0.02, 0.05)])
def test_plans_match_trying_every_size(limit, risk, power, delta):
    plan = rows_for_power(limit, risk, power, delta)
    sizes = np.arange(1, 2 * plan.rows + 2000)
    passing = binom.ppf(delta, sizes, limit) - 1
    enough = binom.cdf(passing, sizes, risk) >= power
    holds = max(sizes[~enough], default=0) + 1
    assert plan == PowerPlan(holds, passing[holds - 1], sizes[enough][0])


@pytest.mark.parametrize("risk", [0.019999, 0.02, 0.03])
def test_no_plan_at_or_near_the_limit(risk):
    assert rows_for_power(0.02, risk, 0.8, 0.05) is None

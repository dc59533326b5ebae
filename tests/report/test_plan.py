import numpy as np
import pytest
from scipy.stats import binom

import signoff
from signoff.metrics.choice.certify import certified
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit


def test_recall_and_precision_are_planned_as_the_risk_that_they_mirror():
    risk = signoff.plan(0.1, true_risk=0.05)
    recall = signoff.plan(min_recall=0.9, true_recall=0.95, prevalence=0.02)
    precision = signoff.plan(min_precision=0.9, true_precision=0.95, true_recall=0.5, prevalence=0.19)
    assert (recall.rows, recall.errors) == (precision.rows, precision.errors) == (risk.rows, risk.errors)
    assert binom.cdf(risk.errors, risk.rows, 0.1) <= 0.05 < 0.8 <= binom.cdf(risk.errors, risk.rows, 0.05)
    assert (recall.requests, precision.requests) == (50 * risk.rows, pytest.approx(10 * risk.rows, abs=1))
    assert f"{risk.rows} positives with at most {risk.errors} misses show a recall of at least 90%" in str(
        recall
    )
    assert "flagged cases" in str(precision)


@pytest.mark.parametrize("coverage", [1.0, 0.4])
def test_one_file_of_the_planned_size_passes_as_often_as_promised(coverage):
    def passes(plan):
        rng, certain = np.random.default_rng(0), 0
        for _ in range(400):
            right = rng.random(plan.requests) > np.where(np.arange(plan.requests) < plan.rows, 0.025, 0.9)
            table = CountTable.of(-np.arange(plan.requests, dtype=float), right)
            certain += certified(table, "selective", Limit("risk", "max", 0.05), 0.05, "staircase")[plan.rows]
        return certain / 400

    apart, together = (
        signoff.plan(0.05, true_risk=0.025, coverage=coverage, one_file=one) for one in (False, True)
    )
    assert passes(apart) < 0.72 < 0.76 < passes(together) < 0.9
    assert "--one-file" in str(apart)


@pytest.mark.parametrize(
    "options",
    [
        "--min-recall 0.9 --max-risk 0.1",
        "--min-recall 90",
        "--min-recall 0.9 --true-recall 0.8",
        "--min-recall 0.9 --true-risk 0.01",
        "--min-recall 0.9 --coverage 0.5",
        "--min-recall 0.9 --prevalence 0",
        "--min-precision 0.9 --prevalence 0.1",
        "--max-risk 0.1 --prevalence 0.1",
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(project, options):
    ran = project.run("plan", *options.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)

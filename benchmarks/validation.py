"""Simulates the bounds on observed over expected and on ratios, and the approximate intervals beside them.

All rows are synthetic. Run it as `python benchmarks/validation.py [RUNS]`.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.special import expit

from signoff.metrics.bounds.design import IndependentRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.expected import expected_of
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.scale import Scale
from signoff.metrics.describe.ranking import Ranker
from signoff.metrics.describe.slope import slope_and_intercept
from signoff.metrics.gates.differences import largest_gap

DELTA = 0.05
rng = np.random.default_rng(0)


def drawn(units: int, centre: float, members: int = 1, thinning: int = 1) -> Cases:
    """Return calibrated rows. A cluster shares its luck, and low scores are thinned out."""
    clusters = np.repeat(np.arange(units, dtype=np.int32), members)
    scores = expit(centre + rng.normal(size=units)[clusters] + rng.normal(0, 0.6, len(clusters)))
    cases = Cases(scores, rng.random(units)[clusters] < scores, clusters=clusters if members > 1 else None)
    if thinning == 1:
        return cases
    weights = np.where(scores < expit(centre + 0.5), thinning, 1)
    scale = Scale(total=len(scores), weight_unit=1, heaviest=((thinning, thinning),), by_class=False)
    return replace(cases, weights=weights, scale=scale).take(
        np.flatnonzero(rng.random(len(scores)) * weights < 1)
    )


def of_rows(runs: int, units: int, centre: float, members: int = 1, thinning: int = 1) -> list[float]:
    """Return how often each bound on observed over expected is wrong, and each two-sided interval."""
    truth, wrong = CountTable.of_cases(drawn(10**6, centre), "higher"), []
    ranker = Ranker(alpha=DELTA, intervals=members == thinning == 1)
    for _ in range(runs):
        cases = drawn(units, centre, members, thinning)
        table = CountTable.of_cases(cases, "higher")
        lower, upper = expected_of(cases, table, None).bounds(members * thinning, DELTA)
        ranking = ranker.rank(table, cases=cases)
        intervals = (
            (slope_and_intercept(cases, table, DELTA)[0], 1),
            (ranking.roc_auc, truth.roc_auc),
            (ranking.average_precision, truth.average_precision),
        )
        misses = (
            bool(each and each.upper and not each.lower <= due <= each.upper) for each, due in intervals
        )
        wrong.append([lower > 1, upper < 1, *misses])
    return np.mean(wrong, axis=0).tolist()


def of_ratio(runs: int, cases: list[int], rates: list[float]) -> list[float]:
    """Return how often each bound on the lowest rate over the highest is wrong."""
    estimator = Estimator(
        design=IndependentRows(), prices=Prices.of("threshold"), delta=DELTA, supported=frozenset()
    )
    truth, wrong = min(rates) / max(rates), []
    for _ in range(runs):
        counts = zip(rng.binomial(cases, rates).tolist(), cases, strict=True)
        groups = {str(at): CountedSample((k, 0, 0, 0, n - k, 0)) for at, (k, n) in enumerate(counts)}
        found = largest_gap("recall", groups, estimator, ratio=True).estimate
        wrong.append([(found.lower or 0) > truth, found.upper is not None and found.upper < truth])
    return np.mean(wrong, axis=0).tolist()


def line(name: str, shares: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("| Rows | O/E lower | O/E upper | Slope | AUC | AP |")
    line("1,000 rows, about 5 positives", of_rows(runs, 1000, -6))
    line("2,000 rows, about 340 positives", of_rows(runs, 2000, -2))
    line("40 clusters of 5", of_rows(runs, 40, -1, members=5))
    line("400 clusters of 5", of_rows(runs, 400, -2, members=5))
    line("About 1,400 rows, weights 1 and 5", of_rows(runs, 3000, -2, thinning=5))
    print("| Groups | Ratio lower | Ratio upper |")
    line("40% and 50% of 500 each", of_ratio(runs, [500, 500], [0.4, 0.5]))
    line("8% of 60 and 10% of 2,000", of_ratio(runs, [60, 2000], [0.08, 0.1]))
    line("Four groups of 200 at 30%", of_ratio(runs, [200] * 4, [0.3] * 4))

"""How often a chosen policy passes its test, and how many rows a bound on a cost needs."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import binom
from trials import DELTA

import signoff
from signoff.inputs.config.file import check_config
from signoff.metrics.bounds.design import IndependentRows, LevelByLevel
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Measure
from signoff.report.study.choose import Prospect, choose

SHIFT = float(ndtri(0.96) * 2**0.5)  # for an AUC of 0.96
PREVALENCE, MOST_MISSED, AIM = 0.2, 0.1, 0.9
RECALL = {"measure": "recall", "min": 1 - MOST_MISSED}
SIZES = {
    f"{first:,} and {second:,}": (first, second)
    for first, second in ((2000, 2000), (20_000, 20_000), (20_000, 2000))
}
LOSSES = {"Three alike": 0.0, "One a little worse": 0.35, "One far worse": 0.8}  # in standard deviations
SET_UPS: dict[str, dict[str, Any]] = {
    "Recall and precision": {
        "gate": [{"measure": "recall", "min": 0.8}, {"measure": "precision", "min": 0.6}]
    },
    "Review band": {
        "costs": {"abstain": 0.2},
        "gate": [{"measure": "miss_rate", "max": 0.05}, {"measure": "precision", "min": 0.93}],
    },
    "Selective": {
        "data": {"task": "selective", "correct": "label"},
        "costs": {"abstain": 0.5},
        "gate": [{"measure": "risk", "max": 0.12}],
    },
    "Recall and cost": {"gate": [{"measure": "recall", "min": 0.85}, {"measure": "cost", "max": 0.145}]},
    "Drawn by class": {"data": {"prevalence": 0.05}, "gate": [{"measure": "precision", "min": 0.7}]},
    "Weights": {"data": {"weight": "w", "max_weight": 5}, "gate": [RECALL]},
    "Recall by amount": {
        "data": {"amount": "eur", "max_amount": 500},
        "gate": [RECALL | {"by_amount": True}],
    },
    "Clusters of 5": {"data": {"cluster": "subject"}, "gate": [RECALL]},
}


def _rows(rng: np.random.Generator, size: int, clustered: bool = False) -> pl.DataFrame:
    """Half of a clustered row's noise, and all of its label, is its subject's."""
    subjects = np.arange(size) // (5 if clustered else 1)
    label = (rng.random(size) < PREVALENCE)[subjects]
    noise = (rng.normal(size=size) + rng.normal(size=size)[subjects]) / 2**0.5
    return pl.DataFrame(
        {
            "score": noise + SHIFT * label,
            "label": label,
            "site": rng.integers(3, size=size),
            "w": rng.choice([1.0, 2, 5], size),
            "eur": np.minimum(rng.lognormal(4, 0.8, size), 500).round(2),
            "subject": subjects + rng.integers(2**50),
        }
    )


@cache
def _misses_allowed(test_rows: int) -> tuple[Any, Any]:
    """For each likely number of positives in the test."""
    positives = np.arange(*binom.interval(1 - 1e-9, test_rows, PREVALENCE))
    return positives, binom.ppf(DELTA, positives, MOST_MISSED) - 1


def _true_chance(threshold: float, test_rows: int) -> float:
    positives, allowed = _misses_allowed(test_rows)
    passing = binom.cdf(allowed, positives, ndtr(threshold - SHIFT))
    return float(binom.pmf(positives, test_rows, PREVALENCE) @ passing)


def _true_cost(threshold: Any) -> Any:
    return PREVALENCE * ndtr(threshold - SHIFT) + (1 - PREVALENCE) * ndtr(-threshold)


def one_gate(validation_rows: int, test_rows: int, runs: int) -> dict[str, float]:
    """Given a threshold, its chance and its cost are known exactly, so no test rows are drawn."""
    rng = np.random.default_rng([validation_rows, test_rows])
    config = check_config({"model": {"name": "simulated", "version": "1"}, "gate": [RECALL]})

    def threshold(cases: Cases, table: CountTable, prospect: Prospect | None) -> float:
        chosen = choose(config, table, cases, rows=table.rows, fixed=None, prospect=prospect, on_grid=False)
        assert chosen.policy and chosen.policy.threshold is not None
        return chosen.policy.threshold

    def chance(thresholds: list[float]) -> float:
        return float(np.mean([_true_chance(each, test_rows) for each in thresholds]))

    aimed, certified = [], []
    for _ in range(runs):
        rows = _rows(rng, validation_rows)
        cases = Cases(rows["score"].to_numpy(), rows["label"].to_numpy())
        table = CountTable.of(cases.scores, cases.positive)
        aimed.append(threshold(cases, table, Prospect(rows=test_rows)))
        certified.append(threshold(cases, table, None))
    ideal = brentq(lambda at: _true_chance(at, test_rows) - AIM, -3, SHIFT)
    return {
        "Passes": chance(aimed),
        "Its cost, of the ideal threshold's": float(_true_cost(np.array(aimed)).mean() / _true_cost(ideal)),
        "Passes if only just certified (not used)": chance(certified),
    }


def in_groups(loss: float, runs: int, size: int = 3000) -> dict[str, float]:
    """The positives of one of three sites score lower by `loss`. Each threshold's chance is known exactly."""
    rng, found = np.random.default_rng(0), []
    config = {"data": {"groups": ["site"]}, "gate": [RECALL | {"by": "site"}]}
    lowered = pl.col("score") - loss * (pl.col("label") & (pl.col("site") == 0))
    for _ in range(runs):
        splits = {name: _rows(rng, size).with_columns(lowered) for name in ("validation", "test")}
        draft = signoff.evaluate(splits, config, draft=True)
        chances = [_true_chance(draft.policy.threshold + each, size // 3) for each in (loss, 0, 0)]
        found.append((draft.choice.outlook.chance, np.prod(chances)))
    return dict(zip(("Forecast", "Passes"), np.mean(found, axis=0).tolist(), strict=True))


def end_to_end(settings: dict[str, Any], runs: int, size: int = 3000) -> dict[str, float]:
    rng, clustered = np.random.default_rng(0), "cluster" in settings.get("data", {})
    forecasts, passes = [], []
    for _ in range(runs):
        splits = {name: _rows(rng, size, clustered) for name in ("validation", "test")}
        result = signoff.evaluate(splits, settings)
        assert result.choice.outlook
        forecasts.append(result.choice.outlook.chance or 0)
        passes.append(result.verdict == "pass")
    return {"Forecast": float(np.mean(forecasts)), "Passed": float(np.mean(passes))}


@dataclass(frozen=True)
class Mean:
    """A mean that must be shown to be at most `limit`."""

    shares: dict[int, float]  # by worth
    limit: float


MEANS = {
    "Cost, few errors": Mean({0: 0.935, 1: 0.045, 4: 0.02}, limit=0.2),
    "Cost, many errors": Mean({0: 0.8, 1: 0.15, 4: 0.05}, limit=0.42),
    "Cost, with reviews": Mean({0: 0.8, 1: 0.15, 4: 0.03, 10: 0.02}, limit=0.62),
    "Paired, few differ": Mean({-4: 0.016, -1: 0.01, 0: 0.958, 1: 0.01, 4: 0.006}, limit=0),
    "Paired, many differ": Mean({-4: 0.03, -1: 0.05, 0: 0.86, 1: 0.04, 4: 0.02}, limit=0),
}


def rows_needed(mean: Mean, runs: int, power: float = 0.8) -> tuple[int, int]:
    """By Gaffke's bound, and by bounding each level of cost apart."""
    worth = {cell: Fraction(each) for cell, each in enumerate(mean.shares)}

    def gaffke(cells: tuple[int, ...]) -> Any:
        return IndependentRows().estimate(CountedSample(cells), Measure(worth), DELTA, supported=True).upper

    def apart(cells: tuple[int, ...]) -> Any:
        return LevelByLevel().estimate(CountedSample(cells), Measure(worth), DELTA, supported=True).upper

    def fewest(upper: Callable[[tuple[int, ...]], float]) -> int:
        rng, low, high = np.random.default_rng(0), 100.0, 100_000.0
        while high > 1.02 * low:
            middle = (low * high) ** 0.5
            drawn = rng.multinomial(round(middle), list(mean.shares.values()), runs).tolist()
            enough = np.mean([upper(tuple(cells)) <= mean.limit for cells in drawn]) >= power
            low, high = (low, middle) if enough else (middle, high)
        return int(round(high, -1))

    return fewest(gaffke), fewest(apart)

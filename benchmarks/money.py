"""Gates on money, clusters and measured rates: the rows that they need, and how often a broken one passes."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from timing import markdown, publish

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds.caps import Phantoms
from signoff.metrics.bounds.counting import joint_of, sample_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.gaffke import Units, excess
from signoff.metrics.bounds.means import under_cap
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases, Floats, Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.measures import Measure, measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.money import SENSIBLE_SHARE, Money
from signoff.metrics.gates.contrasts import paired
from signoff.report.study.choose import Prospect, choose

POLICY = Policy("threshold", "higher", 0.0, None)
FALSE_FLAG = 5
MISSED, OWN_COST, COST = "Missed money", "Cost", "Cost against a baseline"
ROOM = 0.05  # between the true share of missed money and its limit
_Z = NormalDist().inv_cdf(0.95) + NormalDist().inv_cdf(0.8)
_CUSTOMERS = 300_000


def _config(**tables: Any) -> Config:
    return check_config({"model": {"name": "-", "version": "-"}, **tables})


def _estimator(config: Config) -> Estimator:
    return Estimator(
        design=config.design, prices=config.prices, delta=0.05, supported=frozenset(MEASURE_NAMES)
    )


@dataclass(frozen=True)
class Customers:
    """Synthetic customers, of whom one in twenty is defrauded. Tests are drawn from them with replacement."""

    amounts: Callable[[np.random.Generator, int], Floats]
    burst: float = 1.5  # the mean number of frauds on a defrauded customer
    harder: float = 0.0  # how much lower the score is for a large fraud, or in a long burst

    @cached_property
    def _rows(self) -> tuple[Cases, Floats, Ints]:
        rng = np.random.default_rng(1)
        genuine = np.minimum(rng.zipf(2.5, _CUSTOMERS), 60)
        frauds = rng.geometric(1 / self.burst, _CUSTOMERS) * (rng.random(_CUSTOMERS) < 0.05)
        sizes = genuine + frauds
        who = np.repeat(np.arange(_CUSTOMERS, dtype=np.int32), sizes)
        positive = np.arange(len(who)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < frauds[who]
        amounts = np.round(self.amounts(rng, len(who)), 2)
        penalty = self.harder * (
            np.log(amounts / np.median(amounts)) + np.log(np.maximum(frauds[who], 1) / self.burst)
        )
        shared = 0.6 * rng.normal(size=_CUSTOMERS)[who] + 0.6 * rng.normal(size=len(who))
        new, old = (
            np.where(positive, signal - penalty, -2.2) + shared + 0.5 * rng.normal(size=len(who))
            for signal in (1.3, 1.0)
        )
        return Cases(new, positive, clusters=who, baseline=old), amounts, sizes

    def config(self, cap: float | None, **tables: Any) -> Config:
        costs = {"false_positive": FALSE_FLAG, "false_negative": {"per_amount": 1}}
        data = {"amount": "eur", "cluster": "who", "max_amount": cap}
        return _config(**{"data": data, "costs": costs} | tables)

    def _weighed(self, cases: Cases, amounts: Floats, cap: float | None) -> Cases:
        return weighed(
            cases, None, amounts, data=self.config(cap).data, largest_amount=float(amounts.max()), name=""
        )

    @cached_property
    def cap(self) -> float:
        """Return the cap that signoff suggests."""
        cases, amounts, _ = self._rows
        missed = measure("miss_rate", self.config(None).prices, by_amount=True)
        return Money(self._weighed(cases, amounts, None), [missed]).cap_for(SENSIBLE_SHARE)

    def truth(self, gate: str, cap: float = math.inf) -> tuple[float, float]:
        """Return a gate's true value under a cap, and its standard error on one customer."""
        cases, amounts, sizes = self._rows
        assert cases.baseline is not None and cases.clusters is not None
        at_stake = np.bincount(cases.clusters, amounts * cases.positive)
        amounts = amounts * np.minimum(cap / np.maximum(at_stake, 1e-9), 1)[cases.clusters]
        new, old = (
            np.where(cases.positive, amounts * (scores < 0), FALSE_FLAG * (scores >= 0) * (gate == COST))
            for scores in (cases.scores, cases.baseline)
        )
        totals = np.bincount(cases.clusters, new - old if gate == COST else new)
        among = sizes if gate == COST else np.minimum(at_stake, cap)
        value = totals.sum() / among.sum()
        return float(value), float((totals - value * among).std() / among.mean())

    def draw(self, rng: np.random.Generator, customers: int) -> tuple[Cases, Floats]:
        """Return the payments of so many customers, and their amounts."""
        (cases, amounts, sizes), drawn = self._rows, rng.integers(_CUSTOMERS, size=customers)
        who = np.repeat(np.arange(customers, dtype=np.int32), sizes[drawn])
        starts = (np.cumsum(sizes) - sizes)[drawn]
        rows = np.arange(len(who)) + (starts - np.cumsum(sizes[drawn]) + sizes[drawn])[who]
        return replace(cases.take(rows), clusters=who), amounts[rows]

    def passes(self, gate: str, customers: int, runs: int, *limits: float) -> Floats:
        """Return the share of tests that pass each limit."""
        rng, estimator, passed = np.random.default_rng(customers), _estimator(self.config(self.cap)), []
        for run in range(runs):
            test = self._weighed(*self.draw(rng, customers), self.cap)
            sample, of = _measured(gate, test, POLICY, estimator.prices)
            views = list(under_cap(sample, of, sample.largest_unit))
            passed.append([all(_is_below(*view, limit) for view in views) for limit in limits])
            if run % 50 == 0:  # the test at one limit is much quicker than the bound, and must agree with it
                upper = estimator.like("cost", of, sample).upper
                assert passed[-1] == [upper is not None and upper <= limit for limit in limits]
        return np.mean(passed, axis=0)

    def forecasts(self, gate: str, runs: int, customers: int = 4000) -> tuple[Floats, Floats]:
        """Return each run's stated chance of passing, and the share of two tests that its policy passed.

        The limits run evenly from one that the best threshold only just meets to one with room to spare.
        """
        (cases, amounts, sizes), rng, found = self._rows, np.random.default_rng(0), []

        def cost(scores: Any, threshold: float) -> float:
            flagged = scores >= threshold
            return float(np.where(cases.positive, amounts * ~flagged, FALSE_FLAG * flagged).mean())

        least = min(cost(cases.scores, at) for at in np.linspace(-1.5, 1, 11))
        costs = least + np.linspace(0, 10 * self.cap / (customers * sizes.mean()), runs)
        written, limits = {
            MISSED: ("miss_rate<={:.4f} by amount", np.linspace(0.05, 0.4, runs)),
            OWN_COST: ("cost<={:.4f}", costs),
            COST: ("cost<={:.4f} against baseline", costs - cost(cases.baseline, 0)),
        }[gate]
        for limit in limits:
            tables = {"gate": [written.format(limit)], "baseline": {"score": "old", "threshold": 0}}
            config = self.config(self.cap, **tables, **({"costs": {}} if gate == MISSED else {}))
            first, *tests = (self._weighed(*self.draw(rng, customers), self.cap) for _ in range(3))
            table = CountTable.of_cases(first, "higher")
            chosen = choose(
                config,
                table,
                first,
                rows=table.rows,
                fixed=None,
                prospect=Prospect(rows=table.rows),
                on_grid=False,
                baseline=POLICY if gate == COST else None,
            )
            assert chosen.policy and chosen.outlook
            samples = (_measured(gate, test, chosen.policy, config.prices) for test in tests)
            passed = [
                all(
                    _is_below(*view, config.gates[0].value) for view in under_cap(*each, each[0].largest_unit)
                )
                for each in samples
            ]
            found.append((chosen.outlook.chance, np.mean(passed)))
        chances, passes = np.array(found).T
        return chances, passes

    def rows_over_normal(self, gate: str, runs: int) -> float:
        """Return the rows that pass in 80% of runs, over those that a normal approximation needs."""
        value, error = self.truth(gate)
        limit = 0.0 if gate == COST else value + ROOM
        normal = (_Z * error / (limit - value)) ** 2
        factors, chances = [], []
        while not chances or chances[-1] < 0.8:
            factors.append(1.5 ** len(factors))
            chances.append(self.passes(gate, round(factors[-1] * normal), runs, limit)[0])
        return float(np.interp(0.8, chances[-2:], factors[-2:]))

    def false_passes(self, gate: str, customers: int, runs: int) -> Floats:
        """Return how often a limit at the true value passes: that under the cap, and that in full."""
        return self.passes(gate, customers, runs, *(self.truth(gate, cap)[0] for cap in (self.cap, math.inf)))


def _measured(gate: str, test: Cases, policy: Policy, prices: Prices) -> tuple[CountedSample, Measure]:
    if gate == COST:
        joint = joint_of(test, policy, POLICY)
        return joint, paired(measure("cost", prices), joint)
    of = measure("miss_rate", prices, by_amount=True) if gate == MISSED else measure("cost", prices)
    return sample_of(test, policy), of


def _is_below(units: Units, phantoms: Phantoms, limit: float) -> bool:
    (gaps, counts), phantom = units.gaps(limit), max(total - limit * size for total, size in phantoms)
    return excess(np.append(gaps, phantom), np.append(counts, 1), 0.05) <= 0


def _log_normal(rng: np.random.Generator, rows: int) -> Floats:
    return rng.lognormal(4, 1, rows) + 0.01


POPULATIONS = {
    "Log-normal amounts": Customers(_log_normal),
    "Long bursts, missed more": Customers(_log_normal, burst=8, harder=0.25),
    "Pareto amounts, large ones missed more": Customers(
        lambda rng, rows: 30 * (1 + rng.pareto(1.5, rows)), harder=0.25
    ),
}


def of_money(runs: int) -> str:
    rows = []
    for name, population in POPULATIONS.items():
        for gate in (MISSED, COST):
            wrong = [share for size in (200, 2000) for share in population.false_passes(gate, size, runs)]
            needed = population.rows_over_normal(gate, runs // 3)
            rows.append(
                [
                    name,
                    gate,
                    f"{population.cap:,.0f}",
                    f"{needed:.1f}",
                    *(f"{100 * each:.1f}" for each in wrong),
                ]
            )
            print(rows[-1], file=sys.stderr, flush=True)
    head = ["200, capped", "200, in full", "2,000, capped", "2,000, in full"]
    return markdown(["Customers", "Gate", "Cap", "Rows needed", *head], rows)


def of_forecasts(runs: int) -> str:
    rows = []
    for name, population in POPULATIONS.items():
        for gate in (MISSED, OWN_COST, COST):
            chances, passes = population.forecasts(gate, runs)
            likely = chances >= 0.9
            of_all, of_likely = (
                [f"{100 * each.mean():.1f}" if len(each) else "–" for each in pair]
                for pair in ((chances, passes), (chances[likely], passes[likely]))
            )
            rows.append([name, gate, *of_all, str(likely.sum()), *of_likely])
            print(rows[-1], file=sys.stderr, flush=True)
    head = ["Forecast", "Passed", "Runs at 90% or more", "Their forecast", "Passed"]
    return markdown(["Customers", "Gate", *head], rows)


def _miss_rate_passes(rng: np.random.Generator, stated: Callable[[int, int], Any]) -> bool:
    """Of 1,000 positives, 38% are reviewed and 2% cleared. Reviewers find 80%, as measured on 30."""
    flagged, reviewed, cleared = rng.multinomial(1000, [0.6, 0.38, 0.02]).tolist()
    config = _config(costs={"abstain": 0.1}, review={"recall": stated(int(rng.binomial(30, 0.8)), 30)})
    found = _estimator(config).named("miss_rate", CountedSample((flagged, 0, reviewed, 0, cleared, 0)))
    return found.upper is not None and found.upper < 0.02 + 0.38 * 0.2


def _precision_passes(rng: np.random.Generator, stated: Callable[[int, int], Any]) -> bool:
    """Of 3,000 rows of each class, 90% and 5% are flagged. The prevalence is 3%, as measured on 1,000."""
    hits, alarms = rng.binomial(3000, [0.9, 0.05])
    config = _config(data={"prevalence": stated(int(rng.binomial(1000, 0.03)), 1000)})
    counts = np.array([hits, alarms, 3000 - hits, 3000 - alarms])
    cases = Cases(np.array([1.0, 1, -1, -1]), np.array([True, False, True, False]), counts)
    sample = sample_of(weighed(cases, None, None, data=config.data, largest_amount=0, name=""), POLICY)
    found = _estimator(config).named("precision", sample)
    return found.lower is not None and found.lower > 0.03 * 0.9 / (0.03 * 0.9 + 0.97 * 0.05)


def of_measured_rates(runs: int) -> str:
    trials = {
        "Miss rate, reviewers measured on 30": _miss_rate_passes,
        "Precision, prevalence measured on 1,000": _precision_passes,
    }
    rows = []
    for name, trial in trials.items():
        rng = np.random.default_rng(0)
        ways = (lambda k, n: round(k / n, 9)), "{}/{}".format
        rows.append([name, *(f"{100 * np.mean([trial(rng, way) for _ in range(runs)]):.1f}" for way in ways)])
    return markdown(["%", "Stated as a share", "Stated as counts"], rows)


def tables(runs: int = 300) -> Iterator[tuple[str, str]]:
    yield "money", of_money(runs)
    yield "money-forecasts", of_forecasts(runs)
    yield "measured", of_measured_rates(runs)


if __name__ == "__main__":
    for name, table in tables():
        publish("guarantees.md", name, table)

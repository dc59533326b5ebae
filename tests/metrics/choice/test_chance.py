from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta, betabinom, binom
from support import oracles
from support.oracles import KINDS, Rows, binormal, generators
from support.reading import read

from signoff.metrics.choice.aim import Aim
from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.normal_model import Part
from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import cheapest
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy, second_cut

PRICES = {
    "threshold": Prices.of("threshold", 1, 2),
    "band": Prices.of("band", 3, 4, 1),
    "selective": Prices.of("selective", 3, abstain=1),
}
GATES = {
    "threshold": [Limit("recall", "min", 0.7), Limit("false_positive_rate", "max", 0.6)],
    "band": [Limit("miss_rate", "max", 0.2), Limit("precision", "min", 0.6)],
    "selective": [Limit("risk", "max", 0.4)],
}


def forecast_of(table, kind, gates):
    return Forecast(whole=Part(table), prices=PRICES[kind], gates=gates, delta=0.05)


def chance(forecast, policy, growth):
    return forecast.of_all(*(np.array([cut]) for cut in policy.cuts(forecast.whole.table)), growth)[0]


def aim_of(forecast, constraints=()):
    region = Region.everything(forecast.whole.table, forecast.prices).meeting(list(constraints))
    return Aim(region, cheapest(region).policy, forecast)


@pytest.mark.parametrize(
    ("misses", "positives", "coming"),
    [(0, 40, 130), (20, 400, 400), (36, 400, 4000), (300, 4000, 400), (9500, 100_000, 100_000)],
)
def test_a_rate_passes_with_the_beta_binomial_chance(misses, positives, coming):
    table = Rows.of([1, 0, 0], [1, 1, 0], [positives - misses, misses, 1000]).table
    forecast = forecast_of(table, "threshold", [Limit("recall", "min", 0.9)])
    allowed = np.sum(binom.cdf(np.arange(coming), coming, 0.1) <= 0.05) - 1
    expected = betabinom.cdf(allowed, coming, misses + 1, positives - misses)
    found = chance(forecast, Policy("threshold", "higher", 1.0), coming / positives)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("expected", [25, 29, 40, 60])
def test_where_few_errors_pass_the_number_of_cases_to_come_is_left_to_chance(expected):
    rng, rows = np.random.default_rng(0), 5 * expected
    table = Rows.of([1, 0, 0], [1, 1, 0], [798, 2, 3200]).table
    coming = rng.binomial(rows, rng.beta(800, 3200, 100_000))
    passes = binom.cdf(rng.binomial(coming, rng.beta(3, 798, 100_000)), coming, 0.1) <= 0.05
    forecast = forecast_of(table, "threshold", [Limit("recall", "min", 0.9)])
    assert chance(forecast, Policy("threshold", "higher", 1.0), rows / 4000) == pytest.approx(
        passes.mean(), abs=0.04
    )


def test_a_policy_that_clears_nothing_has_no_chance():
    forecast = forecast_of(Rows.of([1, 0], [1, 0], [500, 500]).table, "threshold", GATES["threshold"][:1])
    assert [chance(forecast, Policy("threshold", "higher", at), 1) for at in (0.0, 1.0)] == [
        0,
        pytest.approx(1),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_aim_matches_a_search_of_every_policy(kind):
    tiers = set()
    for rng in generators(6 if kind == "band" else 12):  # a band has far more policies
        rows = Rows.of(*binormal(rng, 300, 0 if rng.random() < 0.3 else 1))
        forecast, growth = forecast_of(rows.table, kind, GATES[kind]), rng.choice([0.1, 0.3, 1, 5])
        limits = [Limit("flag_rate", "max", 0.7)] if kind != "selective" else []
        allowed = [
            (policy, cells, chance(forecast, policy, growth))
            for policy, cells in rows.candidates(kind).items()
            if oracles.meets(limits, cells)
        ]
        best, found = max(each for *_, each in allowed), aim_of(forecast, limits).policy(growth, 0.9)
        tiers.add(found and found[1])
        if best < 0.05:
            assert found is None
            continue
        needed = 0.9 if best >= 0.9 else 0.95 * best
        least = min(oracles.cost(PRICES[kind], cells) for _, cells, each in allowed if each >= needed)
        assert (found[0].total_cost, found[1]) == (least, "likely" if best >= 0.9 else "likeliest")
    assert len(tiers) > 1


@pytest.mark.parametrize("kind", ["threshold", "selective"])
def test_among_many_thresholds_the_grid_finds_one_as_cheap(kind):
    for rng in generators(3):
        table = Rows.of(*binormal(rng, 10_000)).table
        gates = [Limit("recall", "min", 0.95) if kind == "threshold" else Limit("risk", "max", 0.15)]
        forecast, cuts = forecast_of(table, kind, gates), np.arange(len(table) + 1)
        likely = np.concatenate(
            [
                forecast.of_all(part, np.atleast_1d(second_cut(table, kind, part)), 1) >= 0.9
                for part in np.array_split(cuts, 10)
            ]
        )
        costs = [
            PRICES[kind].total(Policy(kind, "higher", table.threshold(cut)).counts(table))
            for cut in cuts[likely].tolist()
        ]
        assert aim_of(forecast).policy(1, 0.9)[0].total_cost == pytest.approx(float(min(costs)), rel=2e-3)


def test_the_size_that_is_advised_gives_the_chance_and_two_thirds_of_it_does_not():
    table = Rows.of(*binormal(np.random.default_rng(0), 3000)).table
    aim = aim_of(forecast_of(table, "threshold", GATES["threshold"]))
    rows = aim.rows_for(0.9, choosing=3000)
    assert aim.best_chance(rows / 3000) >= 0.9 > aim.best_chance(rows / 4500)
    impossible = [Limit("recall", "min", 0.99), Limit("precision", "min", 0.99)]
    assert aim_of(forecast_of(table, "threshold", impossible)).rows_for(0.9, choosing=3000) is None


def test_at_a_prevalence_the_forecast_allows_for_the_weights_and_for_each_bound():
    rng, counts = (
        np.random.default_rng(0),
        {"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "n": [900, 100, 100, 900]},
    )
    table = CountTable.of_cases(read(counts, count="n", prevalence=0.3).first.cases, "higher")
    errors = rng.binomial(1000, rng.beta(101, 900, (2, 2000)))
    misses, alarms = beta.isf(0.025, errors + 1, 1000 - errors)
    missed, false = rng.beta(errors + 1, 1000 - errors, (1000, 2, 2000)).transpose(1, 0, 2)
    precision = np.quantile(0.3 * (1 - missed) / (0.3 * (1 - missed) + 0.7 * false), 0.05, axis=0)
    passes = {
        Limit("cost", "max", 0.16): 2 * 0.3 * misses + 0.7 * alarms <= 0.16,
        Limit("precision", "min", 0.76): precision >= 0.76,
    }
    for gate, passed in passes.items():
        forecast = replace(forecast_of(table, "threshold", [gate]), fixed_classes=True)
        assert chance(forecast, Policy("threshold", "higher", 1.0), 1) == pytest.approx(
            passed.mean(), abs=0.06
        )


def test_an_aimed_band_keeps_a_constraint_on_the_rows_that_it_clears():
    table = Rows.of([3, 3, 2, 2, 1, 1], [1, 0] * 3, [900, 10, 60, 600, 40, 900]).table
    forecast = forecast_of(table, "band", [Limit("miss_rate", "max", 0.08)])
    assert aim_of(forecast).policy(1, 0.9)[0].policy.abstain_from == 2
    assert aim_of(forecast, [Limit("specificity", "min", 0.9)]).policy(1, 0.9) is None

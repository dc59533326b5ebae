"""What a cap on amounts does to the chance of passing, and what a draft shows of a few caps."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds import means
from signoff.metrics.bounds.means import pooled_units
from signoff.metrics.bounds.sample import CountedSample, Sizes
from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.normal_model import Clustering, GapSums
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import EVERY, Cell
from signoff.metrics.core.measures import Limit, Measure, measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.money import Money
from signoff.metrics.gates.contrasts import paired

_REACH = 1.645  # standard deviations, to tell which of two bounds will be the worse


@dataclass(frozen=True)
class CapOption:
    max_amount: float
    share: float  # of the money on the choosing rows that it counts
    chance: float | None  # that this policy passes every gate, if the test's size is known


def under_cap(clustering: Clustering, gate: Limit, config: Config, sample: CountedSample) -> Clustering:
    """Return what a forecast must know of a gate on amounts. `sample` is joint if the gate is paired."""
    assert sample.sizes
    of = measure(gate.measure, config.prices, gate.by_amount).within(EVERY)
    of = paired(of, sample) if len(sample.cells) > len(Cell) else of
    gaps = pooled_units(sample.sizes, of).gaps(gate.value)[0] * (1 if gate.side == "max" else -1)
    largest = 1 if gate.by_amount else clustering.largest  # the cap alone limits such a phantom
    # The search for the least cost gains about one large loss by luck, so a cost keeps the whole phantom.
    typical = (
        _typical_amount(sample.sizes, of, config.data.max_amount)
        if gate.by_amount and not gate.against
        else None
    )
    return replace(clustering, largest=largest, worst_seen=float(gaps.max(initial=-np.inf)), typical=typical)


def against_baseline(
    clustering: Clustering, gate: Limit, config: Config, joint: CountedSample, in_table: GapSums
) -> Clustering:
    """Correct a forecast of a difference in money, which the table gives for single rows and in full.

    The test must pass with the amounts scaled down to the cap too, and that can take away much of a gain.
    """
    assert joint.sizes
    of = paired(measure(gate.measure, config.prices, gate.by_amount).within(EVERY), joint)
    sign, views = 1 if gate.side == "max" else -1, []
    for units, _ in means.under_cap(joint, of, clustering.largest):
        total, size = float(units.alike @ units.totals), float(units.alike @ units.sizes)
        gaps, alike = units.gaps(total / size if size else 0)
        views.append((sign * (total - gate.value * size), float(alike @ gaps**2)))
    total, spread = max(views, key=lambda view: view[0] + _REACH * math.sqrt(view[1]))
    apart = float(in_table.squares - in_table.total**2 / in_table.rows)
    return replace(
        clustering,
        inflation=spread / apart if apart > 0 and spread else 1.0,
        forgone=(total - views[-1][0]) / in_table.rows,
    )


def _typical_amount(sizes: Sizes, of: Measure, cap: float | None) -> float:
    """Return the mean of the units' amounts under the cap, each weighted by its own amount."""
    at_stake = Measure(dict.fromkeys(of.worth, Fraction(1)), by_amount=True)
    amounts, alike = pooled_units(sizes, at_stake).gaps(0)
    amounts = np.clip(amounts, 0, cap)
    return float(alike @ amounts**2 / (alike @ amounts)) if amounts.any() else 0.0


def money_at_stake(config: Config, cases: Cases) -> Money:
    """Return the units' amounts that the gates use."""
    return Money(
        cases, (measure(gate.measure, config.prices, gate.by_amount) for gate in config.gates_on_amounts)
    )


def cap_options(
    config: Config, cases: Cases, policy: Policy, forecast: Forecast | None, growth: float | None
) -> tuple[CapOption, ...]:
    """Return a few caps, with the stated one among them. `growth` is test rows per choosing row."""
    if not config.gates_on_amounts:
        return ()
    money = money_at_stake(config, cases)

    def chance(cap: float) -> float | None:
        if not (forecast and growth):
            return None
        clustering = {gate: replace(each, amount=cap) for gate, each in forecast.clustering.items()}
        flag_cut, clear_cut = (np.array([cut]) for cut in policy.cuts(forecast.whole.table))
        return round(
            float(replace(forecast, clustering=clustering).of_all(flag_cut, clear_cut, growth)[0]), 4
        )

    caps = sorted({*money.caps(), *filter(None, [config.data.max_amount])})
    return tuple(CapOption(cap, round(money.share_under(cap), 6), chance(cap)) for cap in caps)

"""What a cap on amounts does to the chance of passing, and what a draft shows of a few caps."""

from dataclasses import dataclass, replace

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds.means import pooled_units
from signoff.metrics.bounds.sample import Sample
from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.normal_model import Clustering
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import EVERY, Cell
from signoff.metrics.core.measures import Limit, measure
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.money import Money
from signoff.metrics.gates.contrasts import paired


@dataclass(frozen=True)
class CapOption:
    max_amount: float
    share: float  # of the money on the choosing rows that it counts
    chance: float | None  # that this policy passes every gate, if the test's size is known


def under_cap(clustering: Clustering, gate: Limit, config: Config, sample: Sample) -> Clustering:
    """Return what a forecast must know of a gate on amounts. `sample` is joint if the gate is paired."""
    assert sample.sizes
    of = measure(gate.measure, config.prices, gate.by_amount).within(EVERY)
    of = paired(of, sample) if len(sample.cells) > len(Cell) else of
    gaps = pooled_units(sample.sizes, of).gaps(gate.value)[0] * (1 if gate.side == "max" else -1)
    largest = 1 if gate.by_amount else clustering.largest  # the cap alone limits such a phantom
    return replace(clustering, largest=largest, worst_seen=float(gaps.max(initial=-np.inf)))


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

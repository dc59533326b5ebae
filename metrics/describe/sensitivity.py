"""How the optimum and the policy's cost move with the prices."""

from dataclasses import dataclass
from fractions import Fraction
from operator import mul

import numpy as np

from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS, PriceName
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.pricing import Pricing

FACTORS = tuple(map(Fraction, ("0.1", "0.25", "0.5", "1", "2", "4", "10")))
MOST_CONTENDERS = 30_000  # where costs follow amounts


@dataclass(frozen=True)
class PriceRange:
    """The optimum stays a cheapest policy while one price stays in this range. None is no limit."""

    name: PriceName
    lowest: float
    highest: float | None
    ratio_lowest: float | None  # the same, in units of a false positive or of a wrong answer
    ratio_highest: float | None


@dataclass(frozen=True)
class PriceScenario:
    name: PriceName
    factor: float
    price: float
    best: Policy
    best_cost: float  # means per row
    policy_cost: float
    regret: float
    per_amount: float | None = None


def contenders(table: CountTable, prices: Prices, *keep: Policy) -> CountTable:
    """Return the candidates that other prices or prevalences can make cheapest, called `vertices` below.

    They lie on the hull, unless a band's prices make the order of its actions fight the ranking. With
    amounts any might be, so a large table gives an even spread of them, and those of the policies to `keep`.
    """
    if prices.favours_ranking:
        return table.take(table.hull)
    if not prices.follows_amounts or len(table) <= MOST_CONTENDERS:
        return table
    kept = (each.cuts(table) for each in keep)
    return table.take(np.unique(np.concatenate([table.evenly(MOST_CONTENDERS // 3), *kept])))


def price_ranges(vertices: CountTable, prices: Prices, optimum: Policy) -> tuple[PriceRange, ...]:
    """Find the range of each price within which every edge of the hull keeps its cheapest action."""
    if not prices.favours_ranking:
        return ()
    edges = zip(
        np.diff(vertices.in_service.tp).tolist(), np.diff(vertices.in_service.fp).tolist(), strict=True
    )
    taken = list(map(Action, optimum.by_score(vertices.scores).tolist()))
    # The share of positives falls from edge to edge, so only each action's first and last edge bind.
    binding = [
        (edge, action)
        for i, (edge, action) in enumerate(zip(edges, taken, strict=True))
        if taken[max(i - 1, 0) : i + 2] != [action] * 3
    ]
    return tuple(_price_range(binding, prices, name) for name in KINDS[prices.kind].varied_prices)


def _price_range(edges: list[tuple[tuple[int, int], Action]], prices: Prices, name: PriceName) -> PriceRange:
    def excess(price: int, edge: tuple[int, int], action: Action, other: Action) -> Fraction:
        cells = prices.with_price(name, Fraction(price)).cells
        return sum(
            map(mul, (cells[cell] - cells[cell.under(other)] for cell in action.cells), edge), Fraction()
        )

    right = [prices.cells[Cell.TP], prices.cells[Cell.TN]]
    floor = (
        min(*right, Fraction()) if name == "abstain" else max(right) if prices.kind == "band" else right[0]
    )
    lows = [floor]
    highs: list[Fraction] = []
    for edge, action in edges:
        for other in KINDS[prices.kind].actions:
            at_zero = excess(0, edge, action, other)
            if slope := excess(1, edge, action, other) - at_zero:
                (highs if slope > 0 else lows).append(-at_zero / slope)
    lowest, highest, unit = max(lows), min(highs, default=None), prices.price("error")
    return PriceRange(
        name,
        float(lowest),
        None if highest is None else float(highest),
        float(lowest / unit) if unit > 0 else None,
        float(highest / unit) if unit > 0 and highest is not None else None,
    )


def price_scenarios(
    table: CountTable,
    prices: Prices,
    policy: Policy,
    optimum: Policy,
    factors: tuple[Fraction, ...] = FACTORS,
) -> tuple[PriceScenario, ...]:
    """Return the best policy at other prices, and how much more this one would cost."""
    scenarios, vertices = [], contenders(table, prices, policy, optimum)
    for name in KINDS[prices.kind].varied_prices:
        for factor in factors if max(prices.price(name), prices.price_per_amount(name)) > 0 else ():
            changed = prices.times(name, factor)
            if not (prices.follows_amounts or _optimum_is_on_hull(changed)):
                continue
            best, pricing = unconstrained(vertices, changed).policy, Pricing(changed, table)
            least, own = pricing.mean(best), pricing.mean(policy)
            scenarios.append(
                PriceScenario(
                    name=name,
                    factor=float(factor),
                    price=float(changed.price(name)),
                    per_amount=float(changed.price_per_amount(name)) or None,
                    best=best,
                    best_cost=float(least),
                    policy_cost=float(own),
                    regret=float(own - least),
                )
            )
    return tuple(scenarios)


def _optimum_is_on_hull(prices: Prices) -> bool:
    return prices.favours_ranking and (
        prices.kind == "selective" or prices.cells[Cell.FN] >= prices.cells[Cell.TP]
    )


def trivial_costs(table: CountTable, prices: Prices) -> dict[str, float]:
    """Return the total cost of giving every case the same action."""
    names = {Action.FLAG: "flag_all", Action.ABSTAIN: "abstain_all", Action.CLEAR: "clear_all"}
    pricing = Pricing(prices, table)
    return {names[action]: pricing.total_one_way(action) for action in KINDS[prices.kind].actions}

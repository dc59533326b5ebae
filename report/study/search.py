"""What is read from a count table alone: what surrounds the choice, and the spread of the judged scores."""

from dataclasses import dataclass

from signoff.inputs.config.schema import Baseline, Config, FixedPolicy
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.calibration import Calibration, calibrate
from signoff.metrics.describe.prevalence import Cheapest, cheapest_at
from signoff.metrics.describe.ranking import Ranker
from signoff.metrics.describe.sensitivity import (
    PriceRange,
    PriceScenario,
    contenders,
    price_ranges,
    price_scenarios,
    trivial_costs,
)
from signoff.metrics.designs.outcome import Counts
from signoff.report.study.choosing import Chosen


@dataclass(frozen=True, kw_only=True)
class Search(Chosen):
    """Of the rows that choose."""

    counts: Counts
    trivial_costs: dict[str, float]
    price_ranges: tuple[PriceRange, ...]
    price_scenarios: tuple[PriceScenario, ...]


@dataclass(frozen=True, kw_only=True)
class Spread:
    """Of the rows that are judged."""

    score_range: tuple[float, float]
    trivial_costs: dict[str, float]
    calibration: Calibration | None
    cheapest: list[Cheapest]  # at each prevalence that was asked for


def stated_policy(config: Config, stated: FixedPolicy | Baseline | None) -> Policy | None:
    if stated is None or stated.threshold is None:
        return None
    return Policy(config.kind, config.data.direction, stated.threshold, stated.abstain_from)


def search(config: Config, table: CountTable, dropped: int, chosen: Chosen) -> Search:
    prices, policy, optimum = config.prices, chosen.policy, chosen.optimum.policy
    return Search(
        **vars(chosen),
        counts=Counts.of(table, dropped),
        trivial_costs=trivial_costs(table, prices),
        price_ranges=price_ranges(contenders(table, prices), prices, optimum),
        price_scenarios=price_scenarios(table, prices, policy, optimum) if policy else (),
    )


def spread(config: Config, table: CountTable) -> Spread:
    prices, data = config.prices, config.data
    shares = config.sensitivity.prevalence if table.positives and table.negatives else ()
    lowest, highest = sorted(table.scores[[0, -1]].tolist())
    on_grid = data.resolution is not None
    return Spread(
        score_range=(lowest, highest),
        trivial_costs=trivial_costs(table, prices),
        calibration=calibrate(table, prices, on_grid) if data.scale != "score" else None,
        cheapest=[cheapest_at(contenders(table, prices), prices, share) for share in shares],
    )


def ranker(config: Config, *, drawn: bool) -> Ranker:
    return Ranker(
        alpha=config.bounds.alpha,
        intervals=config.design.plain_rows and not drawn,
        on_grid=config.data.resolution is not None,
        with_aurc=config.data.task == "selective",
    )

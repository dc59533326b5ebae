"""Whether declared probabilities mean what they say. All of it is descriptive."""

from dataclasses import dataclass, replace

import numpy as np

from signoff.metrics.core.cases import Floats, blocks
from signoff.metrics.core.cells import Action
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Threshold

ENOUGH_CASES = 100  # of each class
CLOSE_ENOUGH = (0.8, 1.25)  # for observed over expected, and for the slope


@dataclass(frozen=True)
class Block:
    """A stretch of probabilities to which the isotonic regression gives one rate."""

    lowest: float
    highest: float
    rows: int
    rate: float


@dataclass(frozen=True)
class Calibration:
    """Brier = miscalibration - discrimination + uncertainty (Dimitriadis, Gneiting and Jordan 2021)."""

    brier: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    log_loss: Threshold | None  # infinite if what had no chance occurred; None for scores moved to a grid
    mean_probability: float
    cost_threshold: float | None  # the best single threshold for true probabilities
    band_thresholds: tuple[float, float] | None  # the best review band for them, if reviews pay
    net_benefit: float | None  # at `cost_threshold`
    clipped: int  # rows just outside [0, 1]
    far_off: bool  # by more than chance, and by enough to matter
    observed_to_expected: Estimate | None = None
    slope: Estimate | None = None
    intercept: Estimate | None = None  # at a slope of 1

    def with_fit(self, ratio: Estimate, slope: Estimate | None, intercept: Estimate | None) -> "Calibration":
        """Return this with observed over expected and the regressions, which may show it to be far off."""
        far_off = self.far_off or is_off(ratio) or is_off(slope)
        return replace(self, observed_to_expected=ratio, slope=slope, intercept=intercept, far_off=far_off)

    @property
    def is_level_off(self) -> bool:
        return is_off(self.observed_to_expected)

    @property
    def is_slope_off(self) -> bool:
        return is_off(self.slope)


def is_off(found: Estimate | None) -> bool:
    """Say whether a figure that should be 1 is far from it, and its interval leaves 1 out."""
    if found is None or found.value is None or found.lower is None or found.upper is None:
        return False
    return not (found.lower <= 1 <= found.upper or CLOSE_ENOUGH[0] <= found.value <= CLOSE_ENOUGH[1])


def calibrate(counted: CountTable, prices: Prices, on_grid: bool = False) -> Calibration:
    table = counted.in_service
    clipped, rows = _clipped(table), table.rows
    brier, log_loss, mean = (
        np.sum([_sums(clipped, block) for block in blocks(len(clipped))], 0) / rows
    ).tolist()
    recalibrated = sum(block.rows * block.rate * (1 - block.rate) for block in reliability(counted)) / rows
    uncertainty = table.positives * table.negatives / rows**2
    outside = (table.scores < 0) | (table.scores > 1)
    single = prices.implied_threshold(Action.FLAG, KINDS[prices.kind].actions[-1])
    benefit = None
    if prices.kind != "selective" and single is not None and single < 1:
        benefit = float(net_benefit(table, np.array([single]))[0][0])
    has_enough_cases = min(counted.positives, counted.negatives) >= ENOUGH_CASES
    return Calibration(
        brier=brier,
        miscalibration=max(brier - recalibrated, 0.0),
        discrimination=max(uncertainty - recalibrated, 0.0),
        uncertainty=uncertainty,
        log_loss=None if on_grid else abs(log_loss),
        mean_probability=mean,
        cost_threshold=single,
        band_thresholds=_best_band(prices),
        net_benefit=benefit,
        clipped=int(counted.tie_sizes[outside].sum()) if clipped is not table else 0,
        far_off=has_enough_cases and brier - recalibrated > uncertainty / 10,
    )


def _best_band(prices: Prices) -> tuple[float, float] | None:
    """Return the true probabilities between which a review is cheapest, if there are any."""
    low = prices.implied_threshold(Action.ABSTAIN, Action.CLEAR)
    high = prices.implied_threshold(Action.FLAG, Action.ABSTAIN)
    if prices.kind != "band" or low is None or high is None:
        return None
    return (low, high) if low < high else None


def _sums(table: CountTable, block: slice) -> tuple[float, float, float]:
    """Sum the squared errors, the log likelihoods and the probabilities, over some tie groups."""
    from scipy.special import xlog1py, xlogy

    chance = table.scores[block]
    positives, negatives = (
        np.diff(running[block.start : block.stop + 1]) for running in (table.tp, table.fp)
    )
    return (
        (positives * (1 - chance) ** 2 + negatives * chance**2).sum(),
        (xlogy(positives, chance) + xlog1py(negatives, -chance)).sum(),
        ((positives + negatives) * chance).sum(),
    )


def reliability(table: CountTable) -> list[Block]:
    """Return the CORP reliability curve, from the highest probabilities down."""
    clipped = _clipped(table.in_service)
    vertices, table = table.hull if clipped is table.in_service else clipped.hull, clipped
    positives, rows = np.diff(table.tp[vertices]), np.diff(table.tp[vertices] + table.fp[vertices])
    columns = table.scores[vertices[1:] - 1], table.scores[vertices[:-1]], rows, positives / rows
    return [Block(*values) for values in zip(*(column.tolist() for column in columns), strict=True)]


def net_benefit(table: CountTable, thresholds: Floats) -> tuple[Floats, Floats]:
    """Return the net benefit of the model and of flagging every case (Vickers and Elkin 2006).

    Its unit is true positives for each row.
    """
    table = table.in_service
    cuts = len(table) - np.searchsorted(table.scores[::-1], thresholds)
    odds = thresholds / (1 - thresholds)
    model, everyone = table.tp[cuts] - table.fp[cuts] * odds, table.positives - table.negatives * odds
    return model / table.rows, everyone / table.rows


def _clipped(table: CountTable) -> CountTable:
    if table.scores[0] <= 1 and table.scores[-1] >= 0:
        return table
    scores = np.clip(table.scores, 0, 1)
    last_of_tie = np.flatnonzero(np.diff(scores, prepend=np.inf, append=-np.inf))
    return CountTable(scores, table.tp, table.fp).take(last_of_tie)

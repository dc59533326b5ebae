"""The cheapest policy that is likely to pass its test, and the size of test that would do."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import Optimum
from signoff.metrics.core.cases import Floats, Ints, Mask
from signoff.metrics.core.cells import Action
from signoff.metrics.core.policy import Policy, second_cut
from signoff.metrics.core.pricing import Pricing, Scaled

NEAR_BEST = 0.95  # of the best chance
FAINT_CHANCE = 0.05  # a lower chance of passing is not worth paying for
LEAST_CHANCE = 0.5  # below it, advice calls a test unlikely to pass
_ENDLESS = 1e6  # times the choosing rows
_MOST_AT_ONCE = 2_000_000  # policies times groups


def chance_needed(best: float, target: float) -> float:
    """Return the chance of passing that a policy must have: the target, or else nearly the best."""
    return target if best >= target else NEAR_BEST * best


@dataclass(frozen=True, eq=False)
class _Grid:
    """Some candidates for each cut, as a column and a row, and what each pair of them costs."""

    flag_cuts: Ints
    clear_cuts: Ints
    totals: Scaled
    allowed: Mask
    is_whole: bool  # no candidate in its range was passed over

    def cuts(self, at: int) -> tuple[int, int]:
        flags, clears = np.broadcast_arrays(self.flag_cuts, self.clear_cuts)
        return int(flags.flat[at]), int(clears.flat[at])


class Aim:
    """Searches a grid of candidates, and then finer ones around the best, down to every candidate."""

    def __init__(self, region: Region, cheapest: Policy, forecast: Forecast) -> None:
        self.region, self._table = region, region.table
        self._forecast, self._pricing = forecast, Pricing(region.prices, region.table)
        self._is_band = region.kind == "band"
        room = _MOST_AT_ONCE // max(map(len, forecast.groups.values()), default=1)
        self._size = min(math.isqrt(room), 160) if self._is_band else min(room, 2048)
        self._cheapest = cheapest.cuts(self._table)
        whole = (0, len(self._table))
        self._first = self._grid(whole, whole, self._cheapest)

    def policy(self, growth: float, target: float) -> tuple[Optimum, Literal["likely", "likeliest"]] | None:
        """Return the cheapest policy that has the chance needed, or None if none has even a faint one."""
        grid, best = self._first, self._cheapest
        if self._forecast.of_all(np.array(best[:1]), np.array(best[1:]), growth)[0] >= target:
            return self._optimum(best), "likely"
        chances = self._chances(grid, growth)
        highest = float(chances.max())
        if highest < FAINT_CHANCE:
            return None
        needed = chance_needed(highest, target)
        while (chances >= needed).any():
            best = self._cheapest_of(grid, chances >= needed)
            if grid.is_whole:
                break
            grid = self._grid(_around(grid.flag_cuts, best[0]), _around(grid.clear_cuts, best[1]), best)
            chances = self._chances(grid, growth)
        return self._optimum(best), "likely" if highest >= target else "likeliest"

    def best_chance(self, growth: float = _ENDLESS) -> float:
        return float(self._chances(self._first, growth).max())

    def rows_for(self, target: float, choosing: int) -> int | None:
        """Estimate the fewest test rows on which some policy has that chance, or None if no number does."""
        low, high = 1 / choosing, _ENDLESS
        if self.best_chance(high) < target:
            return None
        while high > 1.02 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if self.best_chance(middle) >= target else (middle, high)
        rows = math.ceil(high * choosing)
        step = 10 ** max(len(str(rows)) - 2, 0)
        rows = -(-rows // step) * step
        # The chance rises in teeth, so rounding up can lose it.
        return int(
            next((n for n in range(rows, 2 * rows, step) if self.best_chance(n / choosing) >= target), rows)
        )

    def _chances(self, grid: _Grid, growth: float) -> Floats:
        return np.where(grid.allowed, self._forecast.of_all(grid.flag_cuts, grid.clear_cuts, growth), -1.0)

    def _grid(
        self, flag_range: tuple[int, int], clear_range: tuple[int, int], keep: tuple[int, int]
    ) -> _Grid:
        region, table, pricing = self.region, self._table, self._pricing
        below = Action.CLEAR if region.kind == "threshold" else Action.ABSTAIN
        flags = self._candidates(flag_range, region.flag_ok, (Action.FLAG, below), keep[0])
        totals, allowed = pricing.moving_cut(Action.FLAG, below, flags), region.flag_ok[flags]
        is_whole = len(flags) > flag_range[1] - flag_range[0]
        if not self._is_band:
            return _Grid(
                flags, np.atleast_1d(second_cut(table, region.kind, flags)), totals, allowed, is_whole
            )
        clears = self._candidates(clear_range, region.clear_ok, (Action.ABSTAIN, Action.CLEAR), keep[1])
        clearing = pricing.moving_cut(Action.ABSTAIN, Action.CLEAR, clears) - pricing.all_one_way(
            Action.ABSTAIN
        )
        start, stop = region.windows(clears)
        within = (start <= flags[:, None]) & (flags[:, None] < stop)
        return _Grid(
            flags[:, None],
            clears[None, :],
            totals[:, None] + clearing,
            allowed[:, None] & region.clear_ok[clears] & within,
            is_whole and len(clears) > clear_range[1] - clear_range[0],
        )

    def _candidates(
        self, span: tuple[int, int], allowed: Mask, actions: tuple[Action, Action], keep: int
    ) -> Ints:
        """Return the candidates to try in a span.

        Those are all, if they are few, and otherwise the ends and the cheapest of stretches short in both
        classes.
        """
        first, last = span
        if last - first < self._size:
            return np.arange(first, last + 1)
        tail = np.geomspace(1e-6, 0.05, max(self._size // 20, 2))
        shares = np.concatenate([np.linspace(0, 1, self._size // 6), tail, 1 - tail])
        ends = [
            np.searchsorted(
                running, (running[first] + shares * (running[last] - running[first])).astype(np.int64)
            )
            for running in (self._table.tp, self._table.fp)
        ]
        even = np.linspace(first, last, 16).astype(np.int64)  # so that a finer grid is always a narrower one
        edges = np.unique(np.clip(np.concatenate([*ends, even]), first, last))
        totals = self._pricing.moving_cut(*actions, slice(first, last + 1))
        totals[~allowed[first : last + 1]] = self._pricing.beyond_reach
        cheapest = [
            start + int(totals[start - first : stop - first].argmin())
            for start, stop in pairwise(edges.tolist())
        ]
        return np.unique([*edges, *cheapest, keep])

    def _seen(self, cuts: Ints) -> Ints:
        return self._table.in_service.tp[cuts] + self._table.in_service.fp[cuts]

    def _cheapest_of(self, grid: _Grid, good: Mask) -> tuple[int, int]:
        """Return the cheapest good cuts. Ties go to the fewest abstentions, and then to the fewest flags."""
        tied = map(grid.cuts, np.flatnonzero(good & (grid.totals == grid.totals[good].min())).tolist())
        return min(tied, key=lambda cuts: (int(np.diff(self._seen(np.array(cuts)))[0]), cuts[0]))

    def _optimum(self, cuts: tuple[int, int]) -> Optimum:
        policy = Policy.at(self._table, self.region.kind, *cuts)
        total = self._pricing.total(policy)
        return Optimum(policy.threshold, policy.abstain_from, float(total), 1, (policy,))


def _around(candidates: Ints, best: int) -> tuple[int, int]:
    ordered = candidates.ravel()
    at = int(np.searchsorted(ordered, best))
    return int(ordered[max(at - 4, 0)]), int(ordered[min(at + 4, len(ordered) - 1)])

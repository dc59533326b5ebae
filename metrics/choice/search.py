"""The exact cheapest policy within a region of candidates."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from signoff.metrics.core.cases import Floats, Ints, Mask, blocks
from signoff.metrics.core.cells import Action
from signoff.metrics.core.costs import Prices, Whole
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import Kind, MeasureName
from signoff.metrics.core.measures import RATES, Limit
from signoff.metrics.core.policy import Policy, Threshold, cell_counts, second_cut

TIES_LISTED = 12
_Found: TypeAlias = tuple[
    int, int, list[tuple[int, int]]
]  # the scaled cost, how many have it, and their cuts


@dataclass(frozen=True)
class Optimum:
    threshold: Threshold | None
    abstain_from: Threshold | None
    total_cost: float
    ties: int  # how many candidates share the minimum
    tied: tuple[Policy, ...]  # the first few: fewest abstentions, then fewest flagged

    @property
    def policy(self) -> Policy:
        return self.tied[0]


def rate_counts(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> tuple[Ints, Ints]:
    """A rate's k and n at a pair of cuts, or by default at each candidate."""
    flag_cut, clear_cut = cuts or (slice(None), second_cut(table, kind, slice(None)))
    shape = table.tp[flag_cut].shape
    rate = RATES[measure]
    k, n = (cell_counts(table, flag_cut, clear_cut, cells) for cells in (rate.events, rate.among))
    return np.broadcast_to(k, shape), np.broadcast_to(n, shape)


def rate_values(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> Floats:
    """NaN where the rate is undefined."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(*rate_counts(table, kind, measure, cuts)), np.float64)


@dataclass(frozen=True, eq=False)
class Region:
    """Which candidates each cut may take, and how many cases a band may send to review."""

    table: CountTable
    kind: Kind
    flag_ok: Mask
    clear_ok: Mask
    least_reviews: int
    most_reviews: int

    @classmethod
    def everything(cls, table: CountTable, kind: Kind) -> "Region":
        every = np.ones(len(table) + 1, np.bool_)
        return cls(table, kind, every, every, 0, table.rows)

    def only(self, policy: Policy) -> "Region":
        flag_ok, clear_ok = (np.arange(len(self.table) + 1) == cut for cut in policy.cuts(self.table))
        return replace(self, flag_ok=flag_ok, clear_ok=clear_ok)

    def within(self, measure: MeasureName, allowed: Mask) -> "Region":
        """Keep these candidates for the cut that moves the measure."""
        if self.kind == "band" and RATES[measure].moves_with == "clear":
            return replace(self, clear_ok=self.clear_ok & allowed)
        return replace(self, flag_ok=self.flag_ok & allowed)

    def meeting(self, limits: list[Limit]) -> "Region":
        region = self
        for limit in limits:
            if self.kind == "band" and RATES[limit.measure].moves_with == "both":
                region = region._with_review_limit(limit)
            else:
                values = rate_values(self.table, self.kind, limit.measure)
                region = region.within(limit.measure, limit.met_by(values))
        return region

    def _with_review_limit(self, limit: Limit) -> "Region":
        rows = self.table.rows

        def met(reviews: int) -> bool:
            return bool(limit.met_by((reviews if limit.measure == "abstain_rate" else rows - reviews) / rows))

        if (limit.measure == "abstain_rate") == (limit.side == "max"):
            most = bisect_left(range(rows + 1), True, key=lambda reviews: not met(reviews)) - 1
            return replace(self, most_reviews=min(self.most_reviews, most))
        return replace(
            self, least_reviews=max(self.least_reviews, bisect_left(range(rows + 1), True, key=met))
        )

    def windows(self, clear_cuts: Ints) -> tuple[Ints, Ints]:
        """For each clear cut, the first flag cut that the review limits allow, and one past the last."""
        if self.table.rows == len(self.table):  # with no ties, a cut is its own count of cases
            return np.maximum(clear_cuts - self.most_reviews, 0), np.maximum(
                clear_cuts + (1 - self.least_reviews), 0
            )
        seen = self.table.tp + self.table.fp
        start = np.searchsorted(seen, seen[clear_cuts] - self.most_reviews)
        if not self.least_reviews:
            return start, clear_cuts + 1
        return start, np.searchsorted(seen, seen[clear_cuts] - self.least_reviews, "right")

    def attainable(self, measure: MeasureName) -> Floats:
        """Values that the measure takes in the region, its extremes among them."""
        if self.kind != "band":
            return rate_values(self.table, self.kind, measure)[self.flag_ok]
        flag_cuts, clear_cuts = np.flatnonzero(self.flag_ok), np.flatnonzero(self.clear_ok)
        start, stop = (np.searchsorted(flag_cuts, edge) for edge in self.windows(clear_cuts))
        clear_cuts, start, stop = (column[start < stop] for column in (clear_cuts, start, stop))
        if RATES[measure].moves_with == "flag":
            opened, closed = (np.bincount(edge, minlength=len(flag_cuts) + 1) for edge in (start, stop))
            usable = flag_cuts[np.cumsum(opened - closed)[:-1] > 0]
            return rate_values(self.table, self.kind, measure)[usable]
        cuts = flag_cuts[np.concatenate([start, stop - 1])], np.tile(clear_cuts, 2)
        return rate_values(self.table, self.kind, measure, cuts)


def cheapest(region: Region, prices: Prices, listed: int = TIES_LISTED) -> Optimum | None:
    """None if the region is empty."""
    found = (_cheapest_band if region.kind == "band" else _cheapest_cut)(region, prices, listed)
    if found is None:
        return None
    total, ties, cuts = found
    tied = tuple(Policy.at(region.table, region.kind, *pair) for pair in cuts[:listed])
    return Optimum(tied[0].threshold, tied[0].abstain_from, float(Fraction(total, prices.scale)), ties, tied)


def unconstrained(table: CountTable, prices: Prices) -> Optimum:
    optimum = cheapest(Region.everything(table, prices.kind), prices)
    assert optimum
    return optimum


def _cheapest_cut(region: Region, prices: Prices, listed: int) -> _Found | None:
    if not region.flag_ok.any():
        return None
    totals = prices.single_cut(region.table)
    totals[~region.flag_ok] = prices.beyond_reach(region.table)
    least = totals.min()
    tied = np.flatnonzero(totals == least)[:: -1 if region.kind == "selective" else 1]
    return int(least), len(tied), [(cut, cut) for cut in tied[:listed].tolist()]


def _cheapest_band(region: Region, prices: Prices, listed: int) -> _Found | None:
    """A band's cost is A(flag cut) + C(clear cut), so each clear cut needs only the least A before it."""
    table, barred = region.table, prices.beyond_reach(region.table)
    flagging = prices.moving_cut(table, Action.FLAG, Action.ABSTAIN)
    flagging[~region.flag_ok] = barred
    clearing = prices.moving_cut(table, Action.ABSTAIN, Action.CLEAR)
    clearing -= prices.all_one_way(table, Action.ABSTAIN)
    clearing[~region.clear_ok] = barred
    if region.least_reviews or region.most_reviews < table.rows:
        totals = _window_minima(flagging, *region.windows(np.arange(len(flagging))), barred)
    else:
        totals = np.minimum.accumulate(flagging)
    totals += clearing
    least = totals.min()
    if least >= barred // 2:
        return None
    clear_cuts = np.flatnonzero(totals == least)
    return int(least), *_tied_bands(region, flagging, clear_cuts, least - clearing[clear_cuts], listed)


def _window_minima(values: Whole, start: Ints, stop: Ints, empty: int) -> Whole:
    """The minimum of each values[start:stop], as that of two overlapping spans of a power of two."""
    minima, spans, pieces = np.full(len(start), empty, values.dtype), values.copy(), blocks(len(start))
    levels = [(np.frexp(np.maximum(stop[b] - start[b], 0))[1] - 1).astype(np.int8) for b in pieces]
    for power in range(max(int(level.max()) for level in levels) + 1):
        if power:
            near, far = spans[: -(1 << power - 1)], spans[1 << power - 1 :]
            for block in blocks(len(near)):  # in place and forwards, so each span is read before it grows
                near[block] = np.minimum(near[block], far[block])
            spans = near
        for block, level in zip(pieces, levels, strict=True):
            at = np.flatnonzero(level == power) + block.start
            minima[at] = np.minimum(spans[start[at]], spans[stop[at] - (1 << power)])
    return minima


def _tied_bands(
    region: Region, flagging: Whole, clear_cuts: Ints, needed: Whole, listed: int
) -> tuple[int, list[tuple[int, int]]]:
    """Count the flag cuts in each clear cut's window that have the needed cost, and list the best."""
    width, levels = len(flagging) + 1, np.unique(needed)
    # Not np.isin, which takes quadratic time on Python's integers.
    flag_cuts = np.flatnonzero(levels[np.searchsorted(levels[:-1], flagging)] == flagging)
    keys = np.sort(np.searchsorted(levels, flagging[flag_cuts]) * width + flag_cuts)
    offsets = np.searchsorted(levels, needed) * width
    start, stop = (np.searchsorted(keys, offsets + edge) for edge in region.windows(clear_cuts))

    def preference(flag_cut: Any, clear_cut: Any) -> tuple[Any, Any]:
        tp, fp = region.table.tp, region.table.fp
        return tp[clear_cut] + fp[clear_cut] - tp[flag_cut] - fp[flag_cut], flag_cut

    leading = np.lexsort(preference(keys[stop - 1] % width, clear_cuts)[::-1])[:listed]
    pairs = [
        (int(key % width), int(clear_cuts[i])) for i in leading for key in keys[start[i] : stop[i]][-listed:]
    ]
    return int((stop - start).sum()), sorted(pairs, key=lambda pair: preference(*pair))

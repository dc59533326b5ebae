"""The candidates that some limits allow."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats, Ints, Mask
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import Kind, MeasureName
from signoff.metrics.core.measures import RATES, Limit, moves_with
from signoff.metrics.core.policy import Policy, cell_counts, second_cut


def rate_counts(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> tuple[Ints, Ints]:
    """A rate's k and n at a pair of cuts, or by default at each candidate."""
    flag_cut, clear_cut = cuts or (slice(None), second_cut(table, kind, slice(None)))
    shape = table.tp[flag_cut].shape
    rate = RATES[measure]
    k, n = (cell_counts(table, flag_cut, clear_cut, cells) for cells in (rate.events, rate.among))
    return np.broadcast_to(k, shape), np.broadcast_to(n, shape)


def rate_values(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> Floats:
    """In service. NaN where the rate is undefined."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(*rate_counts(table.in_service, kind, measure, cuts)), np.float64)


@dataclass(frozen=True, eq=False)
class Region:
    """Which candidates each cut may take, and how many cases a band may send to review."""

    table: CountTable
    prices: Prices
    flag_ok: Mask
    clear_ok: Mask
    least_reviews: int  # in the table's units of weight
    most_reviews: int
    miss_limits: tuple[Limit, ...] = ()  # where reviewers err, both cuts move the miss rate

    @classmethod
    def everything(cls, table: CountTable, prices: Prices) -> "Region":
        every = np.ones(len(table) + 1, np.bool_)
        return cls(table, prices, every, every, 0, table.in_service.rows)

    @property
    def kind(self) -> Kind:
        return self.prices.kind

    @property
    def has_windows(self) -> bool:
        return bool(self.miss_limits or self.least_reviews or self.most_reviews < self.table.in_service.rows)

    def take(self, candidates: Ints) -> "Region":
        return replace(
            self,
            table=self.table.take(candidates),
            flag_ok=self.flag_ok[candidates],
            clear_ok=self.clear_ok[candidates],
        )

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
            if self.kind != "band" or moves_with(limit.measure, self.prices) != "both":
                values = rate_values(self.table, self.kind, limit.measure)
                region = region.within(limit.measure, limit.met_by(values))
            elif limit.measure == "miss_rate":
                defined = region.clear_ok & bool(self.table.positives)
                region = replace(region, miss_limits=(*region.miss_limits, limit), clear_ok=defined)
            else:
                region = region._with_review_limit(limit)
        return region

    def _with_review_limit(self, limit: Limit) -> "Region":
        rows = self.table.in_service.rows

        def met(reviews: int) -> bool:
            return bool(limit.met_by((reviews if limit.measure == "abstain_rate" else rows - reviews) / rows))

        if (limit.measure == "abstain_rate") == (limit.side == "max"):
            most = bisect_left(range(rows + 1), True, key=lambda reviews: not met(reviews)) - 1
            return replace(self, most_reviews=min(self.most_reviews, most))
        return replace(
            self, least_reviews=max(self.least_reviews, bisect_left(range(rows + 1), True, key=met))
        )

    def windows(self, clear_cuts: Ints) -> tuple[Ints, Ints]:
        """For each clear cut, the first flag cut that the limits on both allow, and one past the last."""
        table, overlooked = self.table.in_service, float(self.prices.overlooked)
        start, stop = self._review_windows(table, clear_cuts)
        for limit in self.miss_limits:
            beyond = (1 - limit.value) * table.positives - (1 - overlooked) * table.tp[clear_cuts]
            flagged, slack = beyond / overlooked, 1e-15 * table.positives / overlooked
            if limit.side == "max":
                start = np.maximum(start, np.searchsorted(table.tp, flagged - slack))
            else:
                stop = np.minimum(stop, np.searchsorted(table.tp, flagged + slack, "right"))
        return start, stop

    def _review_windows(self, table: CountTable, clear_cuts: Ints) -> tuple[Ints, Ints]:
        if table.rows == len(table):  # with no ties, a cut is its own count of cases
            start, stop = clear_cuts - self.most_reviews, clear_cuts + (1 - self.least_reviews)
            return np.maximum(start, 0), np.maximum(stop, 0)
        seen = table.tp + table.fp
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
        values, table = rate_values(self.table, self.kind, measure, cuts), self.table.in_service
        if measure == "miss_rate" and self.prices.overlooked and table.positives:
            reviewed = cell_counts(table, *cuts, (Cell.ABSTAINED_POSITIVE,))
            values += float(self.prices.overlooked) * reviewed / table.positives
        return values

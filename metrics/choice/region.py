"""The candidates that some limits allow."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats, Ints, Mask, flagging_sign
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import Kind, MeasureName
from signoff.metrics.core.measures import RATES, Limit, moves_with, needs_labels
from signoff.metrics.core.policy import Policy, cell_counts, second_cut


def rate_counts(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> tuple[Ints, Ints]:
    """Return a rate's k and n at a pair of cuts, or by default at each candidate."""
    flag_cut, clear_cut = cuts or (slice(None), second_cut(table, kind, slice(None)))
    shape = table.tp[flag_cut].shape
    rate = RATES[measure]
    k, n = (cell_counts(table, flag_cut, clear_cut, cells) for cells in (rate.events, rate.among))
    return np.broadcast_to(k, shape), np.broadcast_to(n, shape)


def rate_values(table: CountTable, kind: Kind, measure: MeasureName, cuts: Any = None) -> Floats:
    """Return a rate's values in service, with NaN where it is undefined."""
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
    # If some rows have no label, the weight of all that each candidate reaches, and last that of every row.
    reached: Ints | None = None

    @classmethod
    def everything(cls, table: CountTable, prices: Prices, all_scores: CountTable | None = None) -> "Region":
        """Return the region that allows every candidate.

        `all_scores` also has the rows with no label, which a share of all cases counts.
        """
        every = np.ones(len(table) + 1, np.bool_)
        if all_scores is None:
            return cls(table, prices, every, every, 0, table.in_service.rows)
        sign = flagging_sign(table.direction)
        cuts = np.searchsorted(sign * all_scores.scores, sign * table.scores, "right")
        reached = all_scores.in_service.fp[np.concatenate([[0], cuts, [-1]])]
        return cls(table, prices, every, every, 0, int(reached[-1]), reached=reached)

    @property
    def _rows(self) -> int:
        return self.table.in_service.rows if self.reached is None else int(self.reached[-1])

    def _values(self, measure: MeasureName, cuts: Any = None) -> Floats:
        """Return a rate at a pair of cuts, or by default at each candidate."""
        if self.reached is None or needs_labels(measure):
            return rate_values(self.table, self.kind, measure, cuts)
        flags = np.arange(len(self.table) + 1)
        everyone = CountTable(np.zeros(len(flags)), 0 * self.reached, self.reached)
        return rate_values(
            everyone, self.kind, measure, cuts or (flags, second_cut(everyone, self.kind, flags))
        )

    @property
    def kind(self) -> Kind:
        return self.prices.kind

    @property
    def has_windows(self) -> bool:
        return bool(self.miss_limits or self.least_reviews or self.most_reviews < self._rows)

    def take(self, candidates: Ints) -> "Region":
        return replace(
            self,
            table=self.table.take(candidates),
            flag_ok=self.flag_ok[candidates],
            clear_ok=self.clear_ok[candidates],
            reached=None if self.reached is None else self.reached[np.append(candidates, -1)],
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
            misses_only_cleared = limit.measure == "miss_rate" and not self.prices.overlooked
            if self.kind != "band" or misses_only_cleared or moves_with(limit.measure, self.prices) != "both":
                region = region.within(limit.measure, limit.met_by(self._values(limit.measure)))
            elif limit.measure == "miss_rate":
                defined = region.clear_ok & bool(self.table.positives)
                region = replace(region, miss_limits=(*region.miss_limits, limit), clear_ok=defined)
            else:
                region = region._with_review_limit(limit)
        return region

    def _with_review_limit(self, limit: Limit) -> "Region":
        rows = self._rows

        def met(reviews: int) -> bool:
            return bool(limit.met_by((reviews if limit.measure == "abstain_rate" else rows - reviews) / rows))

        if (limit.measure == "abstain_rate") == (limit.side == "max"):
            most = bisect_left(range(rows + 1), True, key=lambda reviews: not met(reviews)) - 1
            return replace(self, most_reviews=min(self.most_reviews, most))
        return replace(
            self, least_reviews=max(self.least_reviews, bisect_left(range(rows + 1), True, key=met))
        )

    def windows(self, clear_cuts: Ints) -> tuple[Ints, Ints]:
        """Return each clear cut's first flag cut that the limits on both allow, and one past the last."""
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
        if self.reached is None and table.rows == len(table):  # with no ties, a cut counts its cases
            start, stop = clear_cuts - self.most_reviews, clear_cuts + (1 - self.least_reviews)
            return np.maximum(start, 0), np.maximum(stop, 0)
        seen = table.tp + table.fp if self.reached is None else self.reached[:-1]
        start = np.searchsorted(seen, seen[clear_cuts] - self.most_reviews)
        if not self.least_reviews:
            return start, clear_cuts + 1
        return start, np.searchsorted(seen, seen[clear_cuts] - self.least_reviews, "right")

    def attainable(self, measure: MeasureName) -> Floats:
        """Return values that the measure takes in the region, its extremes among them."""
        if self.kind != "band":
            return self._values(measure)[self.flag_ok]
        flag_cuts, clear_cuts = np.flatnonzero(self.flag_ok), np.flatnonzero(self.clear_ok)
        start, stop = (np.searchsorted(flag_cuts, edge) for edge in self.windows(clear_cuts))
        clear_cuts, start, stop = (column[start < stop] for column in (clear_cuts, start, stop))
        if RATES[measure].moves_with == "flag":
            opened, closed = (np.bincount(edge, minlength=len(flag_cuts) + 1) for edge in (start, stop))
            usable = flag_cuts[np.cumsum(opened - closed)[:-1] > 0]
            return self._values(measure)[usable]
        cuts = flag_cuts[np.concatenate([start, stop - 1])], np.tile(clear_cuts, 2)
        values, table = self._values(measure, cuts), self.table.in_service
        if measure == "miss_rate" and self.prices.overlooked and table.positives:
            reviewed = cell_counts(table, *cuts, (Cell.ABSTAINED_POSITIVE,))
            values += float(self.prices.overlooked) * reviewed / table.positives
        return values

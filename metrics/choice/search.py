"""The exact cheapest policy within a region of candidates."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from signoff.metrics.choice.region import Region
from signoff.metrics.core.cases import Ints, blocks
from signoff.metrics.core.cells import Action
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.core.pricing import Pricing, Scaled

TIES_LISTED = 12
_Found: TypeAlias = tuple[int, list[tuple[int, int]]]  # how many have the least cost, and their cuts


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


def cheapest(region: Region) -> Optimum | None:
    """Return the cheapest policy in the region, with its ties, or None if the region is empty."""
    pricing = Pricing(region.prices, region.table)
    if pricing.is_rough:
        region = region.take(_nearly_cheapest(region, pricing))
        pricing = Pricing(region.prices, region.table, exact=True)
    found = (_cheapest_band if region.kind == "band" else _cheapest_cut)(region, pricing)
    if found is None:
        return None
    ties, cuts = found
    tied = tuple(Policy.at(region.table, region.kind, *pair) for pair in cuts[:TIES_LISTED])
    return Optimum(tied[0].threshold, tied[0].abstain_from, float(pricing.total(tied[0])), ties, tied)


def unconstrained(table: CountTable, prices: Prices) -> Optimum:
    optimum = cheapest(Region.everything(table, prices))
    assert optimum
    return optimum


def _nearly_cheapest(region: Region, pricing: Pricing) -> Ints:
    """Return the first and last candidates, and every cut that may be the cheapest but for rounding."""
    ends, slack = np.array([0, len(region.table)]), 1e-14 * pricing.beyond_reach
    if region.kind != "band":
        return np.union1d(ends, _cheapest_cuts(region, pricing, slack))
    flagging, clearing, totals = _band_totals(region, pricing)
    most = totals.min() + slack
    if most >= pricing.beyond_reach / 2:
        return ends
    clear_cuts = np.flatnonzero(totals <= most)
    start, stop = region.windows(clear_cuts)
    cheap = flagging[start.min() : stop.max()] <= most - clearing[clear_cuts].min()
    return np.unique(np.concatenate([ends, clear_cuts, start.min() + np.flatnonzero(cheap)]))


def _cheapest_cuts(region: Region, pricing: Pricing, slack: float = 0) -> Ints:
    """Return the cuts that the region allows, and whose total is within `slack` of the least."""

    def totals(block: slice) -> Scaled:
        found = pricing.single_cut(block)
        found[~region.flag_ok[block]] = pricing.beyond_reach
        return found

    least = [(block, totals(block).min()) for block in blocks(len(region.flag_ok))]
    most = min(total for _, total in least) + slack
    return np.concatenate(
        [
            block.start + np.flatnonzero(region.flag_ok[block] & (totals(block) <= most))
            for block, total in least
            if total <= most
        ]
    )


def _cheapest_cut(region: Region, pricing: Pricing) -> _Found | None:
    if not region.flag_ok.any():
        return None
    tied = _cheapest_cuts(region, pricing)[:: -1 if region.kind == "selective" else 1]
    return len(tied), [(cut, cut) for cut in tied[:TIES_LISTED].tolist()]


def _band_totals(region: Region, pricing: Pricing) -> tuple[Scaled, Scaled, Scaled]:
    """Return A, C, and the least total at each clear cut.

    A band's cost is A(flag cut) + C(clear cut), so each clear cut needs only the least A before it.
    """
    barred = pricing.beyond_reach
    flagging = pricing.moving_cut(Action.FLAG, Action.ABSTAIN)
    flagging[~region.flag_ok] = barred
    if region.has_windows:
        totals = _window_minima(flagging, *region.windows(np.arange(len(flagging))), barred)
    else:
        totals = np.minimum.accumulate(flagging)
    clearing = pricing.moving_cut(Action.ABSTAIN, Action.CLEAR)
    clearing -= pricing.all_one_way(Action.ABSTAIN)
    clearing[~region.clear_ok] = barred
    totals += clearing
    return flagging, clearing, totals


def _cheapest_band(region: Region, pricing: Pricing) -> _Found | None:
    flagging, clearing, totals = _band_totals(region, pricing)
    least = totals.min()
    if least >= pricing.beyond_reach // 2:
        return None
    clear_cuts = np.flatnonzero(totals == least)
    return _tied_bands(region, flagging, clear_cuts, least - clearing[clear_cuts])


def _window_minima(values: Scaled, start: Ints, stop: Ints, empty: int) -> Scaled:
    """Return the minimum of each values[start:stop], as that of two overlapping spans of a power of two."""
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


def _tied_bands(region: Region, flagging: Scaled, clear_cuts: Ints, needed: Scaled) -> _Found:
    """Count the flag cuts in each clear cut's window that have the needed cost, and list the best."""
    width, levels = len(flagging) + 1, np.unique(needed)
    # Not np.isin, which takes quadratic time on Python's integers.
    flag_cuts = np.flatnonzero(levels[np.searchsorted(levels[:-1], flagging)] == flagging)
    keys = np.sort(np.searchsorted(levels, flagging[flag_cuts]) * width + flag_cuts)
    offsets = np.searchsorted(levels, needed) * width
    start, stop = (np.searchsorted(keys, offsets + edge) for edge in region.windows(clear_cuts))

    def preference(flag_cut: Any, clear_cut: Any) -> tuple[Any, Any]:
        tp, fp = region.table.in_service.tp, region.table.in_service.fp
        return tp[clear_cut] + fp[clear_cut] - tp[flag_cut] - fp[flag_cut], flag_cut

    leading = np.lexsort(preference(keys[stop - 1] % width, clear_cuts)[::-1])[:TIES_LISTED]
    pairs = [
        (int(key % width), int(clear_cuts[i]))
        for i in leading
        for key in keys[start[i] : stop[i]][-TIES_LISTED:]
    ]
    return int((stop - start).sum()), sorted(pairs, key=lambda pair: preference(*pair))

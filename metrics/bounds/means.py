"""Both bounds on a measure of a sample, with the phantom that its units call for."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signoff.metrics.bounds import binomial, caps
from signoff.metrics.bounds.gaffke import Units, distinct_units, ratio_bound, upper_bound
from signoff.metrics.bounds.roots import falling_root
from signoff.metrics.bounds.sample import ClusterTally, CountedSample, Gaps, Sizes, as_array
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.measures import Measure


class MeanBounds(NamedTuple):
    lower: float | None
    upper: float | None
    formula: str
    guaranteed: bool
    largest_unit: int | None = None
    largest_weight: float | None = None
    largest_amount: float | None = None
    max_amount: float | None = None
    above_cap: float | None = None


def of_units(
    sample: CountedSample, measure: Measure, delta: float, max_cluster: int | None = None
) -> MeanBounds:
    """Bound a measure over units that were drawn independently: the sample's clusters, or else its rows."""
    if gaps := sample.gaps:
        measure = measure.within(range(min(gaps.by_cell)))  # a gap's cell has no worth until it is filled in
        lowest, highest = (
            [of_units(gaps.sample, each, delta, max_cluster) for each in _fillings(gaps, measure, sign)]
            for sign in (-1, 1)
        )
        lower, upper = min(each.lower or 0 for each in lowest), max(each.upper or 0 for each in highest)
        every = [*lowest, *highest]
        weakest = max(every, key=lambda each: (not each.guaranteed, each.largest_unit or 0, each.formula))
        return weakest._replace(lower=lower, upper=upper)
    sizes, cells = sample.sizes, list(measure.worth)
    largest = 1
    if sample.clusters:
        largest = max_cluster or int(as_array(sample.clusters)[:, cells].sum(axis=1).max())
    if sizes and sizes.capped and measure.uses_amounts:
        found = _capped(sample, measure, largest, delta)
    elif sizes and (measure.uses_amounts or not _weigh_alike(sample, sizes, cells)):
        worst = [(largest * total, largest * size) for total, size in extremes(sizes, measure)]
        found = _both(pooled_units(sizes, measure), worst, delta)
    elif sample.clusters:
        found = _of_clusters(sample.clusters, tuple(measure.worth.items()), largest, delta)
    else:
        cases = Counter[Fraction]()
        for cell, worth in measure.worth.items():
            cases[worth] += sample.cells[cell]
        found = _of_rows(tuple(sorted(cases.items())), delta)
    is_free_of_size = measure.by_amount and found.max_amount  # the cap alone limits the phantom
    if sample.clusters and not (max_cluster or is_free_of_size):
        found = found._replace(guaranteed=False, largest_unit=largest)
    if sizes and "weight" in sizes.scale.only_seen:
        heaviest = max(sizes.heaviest[cell] for cell in cells) * (sizes.scale.weight_unit or 1)
        found = found._replace(guaranteed=False, largest_weight=float(f"{heaviest:.12g}"))
    if sizes and "amount" in sizes.scale.only_seen and measure.uses_amounts:
        found = found._replace(guaranteed=False, largest_amount=sizes.scale.largest_amount)
    return found


def under_cap(sample: CountedSample, measure: Measure, cases: int) -> Iterator[tuple[Units, caps.Phantoms]]:
    """Yield the units twice, each time with a phantom of so many cases whose amounts add up to the cap.

    First each unit's amounts are scaled down to the cap, which is the measure that is claimed. Then, if that
    changed any, they count in full and the phantom is as bad as any unit that was seen, so no loss is hidden.
    """
    sizes = sample.sizes
    assert sizes and sizes.capped and sizes.scale.cap
    scaled = sizes.capped.scaled_for(measure)
    most = sizes.most_money or [weight * sizes.scale.cap for weight in sizes.heaviest]
    money = caps.money_in(measure, most, together=False)
    yield (
        pooled_units(sizes.scaled_down(scaled), measure),
        caps.phantoms(measure, sizes.heaviest, cases, money),
    )
    if scaled.pools:
        seen = [float(amount * sizes.scale.amount_unit) for amount in sizes.capped.largest]
        money += caps.money_in(measure, seen, together=bool(sample.clusters))
        yield pooled_units(sizes, measure), caps.phantoms(measure, sizes.heaviest, cases, money)


def _capped(sample: CountedSample, measure: Measure, cases: int, delta: float) -> MeanBounds:
    sizes = sample.sizes
    assert sizes and sizes.capped
    found = widest([_both(units, phantoms, delta) for units, phantoms in under_cap(sample, measure, cases)])
    scaled = sizes.capped.scaled_for(measure)
    counted, whole = (
        sum(each.amounts[cell] for cell in scaled.cells) for each in (sizes.scaled_down(scaled), sizes)
    )
    above = round(1 - counted / whole, 9) if whole else 0.0
    return found._replace(formula="gaffke-capped/1", max_amount=sizes.scale.cap, above_cap=above)


def widest(found: Sequence[MeanBounds]) -> MeanBounds:
    """Return the first of these, with the least lower bound and the greatest upper bound of any."""
    lowers, uppers = [each.lower or 0.0 for each in found], [each.upper or 0.0 for each in found]
    return found[0]._replace(lower=min(lowers), upper=max(uppers))


def _fillings(gaps: Gaps, measure: Measure, sign: int) -> Iterator[Measure]:
    """Yield the measure with the gaps filled in, in each way that could push it furthest up (1) or down (-1).

    A gap takes the furthest worth among its cells. One that may also lie outside the measure counts only if
    that worth is beyond the bound, so each place at which the bound could lie gives one way.
    """
    worth, per_amount, optional = dict(measure.worth), dict(measure.per_amount), set[int]()
    furthest = max if sign > 0 else min
    for at, gap in gaps.by_cell.items():
        if inside := [cell for cell in gap.cells if cell in measure.worth]:
            worth[at] = furthest(measure.worth[cell] for cell in inside)
            rates = [measure.per_amount.get(cell, Fraction()) for cell in inside]
            per_amount[at] = furthest([*rates, Fraction()] if gap.lacks_amount else rates)
            if len(inside) < len(gap.cells) or (gap.lacks_amount and measure.by_amount):
                optional.add(at)
    largest = Fraction((gaps.sample.sizes and gaps.sample.sizes.scale.largest_amount) or 0)
    reach = {at: sign * (each + per_amount.get(at, 0) * largest) for at, each in worth.items()}
    filled, levels = replace(measure, worth=worth, per_amount=per_amount), sorted(set(reach.values()))
    for outside in {frozenset(at for at in optional if reach[at] < level) for level in levels[1:] or levels}:
        yield filled.within(worth.keys() - outside)


def _weigh_alike(sample: CountedSample, sizes: Sizes, cells: list[int]) -> bool:
    """Say whether every case that could be in these cells has the one weight, which then cancels."""
    heaviest = {sizes.heaviest[cell] for cell in cells}
    return len(heaviest) == 1 and sample.weight(cells) == sample.count(cells) * heaviest.pop()


def pooled_units(sizes: Sizes, measure: Measure) -> Units:
    width, unit = len(sizes.weights), float(sizes.scale.amount_unit)
    total, size = np.zeros((2, 2 * width))
    for cell, worth in measure.worth.items():
        column, each = (width + cell, unit) if measure.by_amount else (cell, 1)
        total[column], size[column] = float(worth) * each, each
        total[width + cell] += float(measure.per_amount.get(cell, 0)) * unit
    return sizes.moments.as_units(total, size)


def extremes(sizes: Sizes, measure: Measure) -> list[tuple[float, float]]:
    """Return the total and the size of the heaviest row in each cell, at the least and the largest amount."""
    return [
        (sizes.heaviest[cell] * total, sizes.heaviest[cell] * size)
        for cell, total, size in unweighted_extremes(measure, sizes.scale.largest_amount or 0)
    ]


def unweighted_extremes(measure: Measure, largest_amount: float) -> list[tuple[int, float, float]]:
    if measure.by_amount:
        return [
            (cell, float(worth) * largest_amount, largest_amount) for cell, worth in measure.worth.items()
        ]
    return [
        (cell, float(worth) + float(measure.per_amount.get(cell, 0)) * amount, 1.0)
        for cell, worth in measure.worth.items()
        for amount in {0, largest_amount if measure.uses_amounts else 0}
    ]


@lru_cache(maxsize=1024)
def _of_rows(cases_by_worth: tuple[tuple[Fraction, int], ...], delta: float) -> MeanBounds:
    values, cases = (np.array(column, np.float64) for column in zip(*cases_by_worth, strict=True))
    least, most = float(values[0]), float(values[-1])
    if len(values) > 2:
        seen = cases > 0
        return _both(Units(values[seen], np.ones(seen.sum()), cases[seen]), [(least, 1), (most, 1)], delta)
    k, n = int(cases[-1]), int(cases.sum())
    shares = binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)
    lower, upper = (least + (most - least) * share for share in shares)
    return MeanBounds(lower, upper, "clopper-pearson/1", guaranteed=True)


@lru_cache(maxsize=64)
def _of_clusters(
    clusters: ClusterTally, worth: tuple[tuple[int, Fraction], ...], largest: int, delta: float
) -> MeanBounds:
    kinds, values = as_array(clusters), np.array([each for _, each in worth], np.float64)
    cases = kinds[:, [cell for cell, _ in worth]]
    units = distinct_units((cases * values).sum(axis=1), cases.sum(axis=1), kinds[:, -1])
    return _both(units, [(float(value) * largest, largest) for value in values], delta)


def _both(units: Units, phantoms: list[tuple[float, float]], delta: float) -> MeanBounds:
    mirrored = ratio_bound(units.mirrored(), [(-total, size) for total, size in phantoms], delta)
    return MeanBounds(0.0 - mirrored, ratio_bound(units, phantoms, delta), "gaffke/1", guaranteed=True)


def level_by_level(sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
    """Bound a mean as its least value plus each rise times the share of cases at or above that.

    The rises share δ. This is revision 0, which stored records of 0.1.0 name.
    """
    among, levels = list(measure.worth), sorted(set(measure.worth.values()))
    lower = upper = float(levels[0])
    for below, level in pairwise(levels):
        events = [cell for cell in among if measure.worth[cell] >= level]
        least, most = _share(sample, events, among, delta / (len(levels) - 1))
        lower, upper = lower + float(level - below) * least, upper + float(level - below) * most
    if sample.clusters:
        return MeanBounds(lower, upper, "gaffke/0", guaranteed=False)
    return MeanBounds(lower, upper, "clopper-pearson/0", guaranteed=True)


def _share(sample: CountedSample, events: list[int], among: list[int], delta: float) -> tuple[float, float]:
    if not sample.clusters:
        k, n = sample.count(events), sample.count(among)
        return binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)
    kinds = as_array(sample.clusters)
    hits, sizes = (kinds[:, cells].sum(axis=1) for cells in (events, among))
    rest, upper = (
        upper_bound(each, sizes, kinds[:, -1], delta, most_gaps=math.inf) for each in (sizes - hits, hits)
    )
    return 1 - rest, upper


def cells_by_class(sample: CountedSample) -> tuple[list[int], list[int]]:
    """Return the positives' cells, and the negatives'."""
    parts, cells = len(sample.cells) // len(Cell), range(len(sample.cells))
    positives = [cell for cell in cells if Cell(cell // parts).positive]
    return positives, [cell for cell in cells if cell not in positives]


def by_class(sample: CountedSample, measure: Measure, delta: float) -> MeanBounds:
    """Bound each class's mean at δ/2, and mix the two at the prevalence."""
    classes, whole = cells_by_class(sample), sum(sample.sizes.weights if sample.sizes else sample.cells)

    def mixed(of: Measure) -> MeanBounds:
        parts = [
            (sample.weight(cells) / whole, of_units(sample, of.within(cells), delta / 2)) for cells in classes
        ]
        return MeanBounds(
            sum(share * (part.lower or 0) for share, part in parts),
            sum(share * (part.upper or 0) for share, part in parts),
            "by-class/1",
            guaranteed=all(part.guaranteed for _, part in parts),
            largest_amount=parts[0][1].largest_amount or parts[1][1].largest_amount,
            max_amount=parts[0][1].max_amount or parts[1][1].max_amount,
            above_cap=max((part.above_cap for _, part in parts if part.above_cap), default=None),
        )

    if not measure.is_rate:
        return mixed(measure)

    def gaps(rate: float) -> MeanBounds:
        """Bound the mean of e − r·m, which is 0 outside the measure's cells.

        The rate's bound is the r at which this bound is 0.
        """
        nothing = dict.fromkeys(range(len(sample.cells)), Fraction(0))
        inside = {cell: worth - Fraction(rate) for cell, worth in measure.worth.items()}
        return mixed(Measure(nothing, per_amount=inside) if measure.by_amount else Measure(nothing | inside))

    value = sample.mean(measure) or 0.0
    size = float(sample.amount(measure.worth) if measure.by_amount else sample.weight(measure.worth)) / whole
    upper = 1.0
    if (gaps(1).upper or 0) < 0:
        upper = falling_root(lambda rate: (gaps(rate).upper or 0) / size, value, 1, guess=value, slope=-1)
    lower = 0.0
    if (gaps(0).lower or 0) > 0:
        lower = falling_root(lambda rate: (gaps(rate).lower or 0) / size, 0, value, guess=value, slope=-1)
    return gaps(value)._replace(lower=lower, upper=upper)

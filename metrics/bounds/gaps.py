"""Counts rows that lack a value by the cells that each could be in, so that a bound can take the worst."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.caps import Capped, Doubt, Scaled
from signoff.metrics.bounds.moments import Pool
from signoff.metrics.bounds.sample import ELSEWHERE, CountedSample, GapKind, Gaps, Sizes, tally_clusters
from signoff.metrics.core.cases import Cases, Floats, Ints, LeftOut, Mask
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.policy import Policy

# A kind of gap is a number with a bit for each cell that it could be in, and these two.
_MAY_BE_ELSEWHERE, _LACKS_AMOUNT = 1 << 40, 1 << 41
_LABELLED_WIDTHS = (36, 18, 6)  # of two models with their own answers, of two that share them, and of one


def _labelled_width(sample: CountedSample) -> int:
    return next(width for width in _LABELLED_WIDTHS if width <= len(sample.cells))


def with_gaps(
    known: CountedSample,
    counted: Callable[[], tuple[Cases, NDArray[np.int8]]],
    left_out: LeftOut,
    policy: Policy,
    baseline: Policy | None = None,
) -> Gaps:
    """Return a sample of the rows that need no filling in, with a further cell for each kind of gap.

    `counted` gives the rows of `known` and their cells. With a `baseline` they are those of both models.
    """
    rows, kinds = _kinds(left_out, policy, baseline, _labelled_width(known))
    distinct, places = np.unique(kinds, return_inverse=True)
    gaps, first = tuple(map(_as_gap, distinct.tolist())), len(known.cells)
    more = rows.count_by(places, len(gaps)).tolist()
    sample = CountedSample((*known.cells, *more))
    if known.clusters is None and known.sizes is None:
        return Gaps(sample, gaps)
    cases, known_cells = counted()
    every, cells = cases.joined(rows), np.concatenate([known_cells, (places + first).astype(np.int16)])
    doubt = None
    if every.clusters is not None and known.sizes and known.sizes.capped:
        gaps, doubt = _with_spare_cells(
            gaps,
            first,
            np.unique(cells[np.isin(every.clusters, every.clusters[len(known_cells) :])]).tolist(),
        )
        sample = CountedSample(sample.cells + (0,) * len(doubt.spare))
    if every.clusters is not None:
        sample = replace(
            sample, clusters=tally_clusters(every.clusters, cells, every.counts, len(sample.cells))
        )
    if known.sizes:
        seen = np.ones(len(gaps), np.int64)
        np.maximum.at(seen, places, 1 if rows.weights is None else rows.weights)
        caps = known.sizes.heaviest
        heaviest = [
            max(own, *(caps[cell] for cell in gap.cells if cell != ELSEWHERE))
            for own, gap in zip(seen.tolist(), gaps, strict=True)
        ]
        # Under a cap on amounts, a gap belongs to each class that it could be in.
        classes = [
            [*each.cells, *(at for at, gap in enumerate(gaps, first) if set(gap.cells) & set(each.cells))]
            for each in (known.sizes.capped.scaled[:-1] if known.sizes.capped else ())
        ]
        sample = replace(sample, sizes=Sizes.of(every, cells, (*caps, *heaviest), classes, doubt))
    return Gaps(sample, gaps)


def as_errors(cases: Cases, left_out: LeftOut, policy: Policy) -> Cases:
    """Return the cases and the rows that lack a value, each filled in so that the policy gets it wrong."""
    rows, ends = wrongly_labelled(left_out, policy), (cases.scores.min(), cases.scores.max())
    of_positive, of_negative = ends if policy.direction == "higher" else ends[::-1]
    scores = np.where(np.isnan(rows.scores), np.where(rows.positive, of_positive, of_negative), rows.scores)
    return cases.joined(replace(rows, scores=scores))


def wrongly_labelled(left_out: LeftOut, policy: Policy) -> Cases:
    """Return the rows that lack a value, weighed. Any with no label gets the one that makes it an error."""
    rows = left_out.cases
    may_be_missed = (policy.actions(rows) != Action.FLAG) | policy.leaves_undecided(rows)
    positive = np.where(left_out.labelled, rows.positive, may_be_missed)
    filled = replace(
        left_out, cases=replace(rows, positive=positive), labelled=np.ones_like(positive), unclustered=None
    )
    return _kinds(filled, policy, None, len(Cell))[0]


def _with_spare_cells(
    gaps: tuple[GapKind, ...], first: int, beside_gaps: list[int]
) -> tuple[tuple[GapKind, ...], Doubt]:
    """Add a kind with no rows for each of these cells, to hold the amounts that a gap may displace."""
    by_cell = dict(enumerate(gaps, first))
    could = {at: None if gap.lacks_amount else set(gap.cells) for at, gap in by_cell.items()}
    spares = [GapKind(by_cell[at].cells if at in by_cell else (at,), lacks_amount=True) for at in beside_gaps]
    spare = {cell: at for at, cell in enumerate(beside_gaps, first + len(gaps))}
    return (*gaps, *spares), Doubt(could, spare)


def _as_gap(kind: int) -> GapKind:
    cells = [cell for cell in range(max(_LABELLED_WIDTHS)) if kind >> cell & 1]
    return GapKind((*cells, *[ELSEWHERE] * bool(kind & _MAY_BE_ELSEWHERE)), bool(kind & _LACKS_AMOUNT))


def _kinds(left_out: LeftOut, policy: Policy, baseline: Policy | None, width: int) -> tuple[Cases, Ints]:
    """Return the rows with their weights and amounts in the scale's units, and the kind of each."""
    rows, parts = left_out.cases, width // len(Cell)
    is_placed = left_out.placed
    own = _actions(policy, rows, is_placed)
    theirs = (
        {} if baseline is None or rows.baseline is None else _actions(baseline, rows.as_baseline(), is_placed)
    )
    kinds = np.zeros(len(rows.scores), np.int64)
    for at in range(width):
        cell, other = Cell(at // parts), at % parts
        could = own[cell.action] & (~(left_out.labelled & is_placed) | (rows.positive == cell.positive))
        if theirs:
            could &= theirs[Action(other) if parts == len(Action) else Cell(other).action]
        kinds[could] |= 1 << at
    if left_out.may_be_elsewhere is not None:
        kinds[left_out.may_be_elsewhere] |= _MAY_BE_ELSEWHERE
    scale, weights, amounts = rows.scale, None, left_out.amounts
    if scale is None:
        return rows, kinds
    if amounts is not None:
        kinds[np.isnan(amounts)] |= _LACKS_AMOUNT
        amounts = np.nan_to_num(amounts, nan=scale.largest_amount or 0)
    if scale.weight_unit and left_out.weights is not None:
        weights = _whole(left_out.weights / scale.weight_unit)
    elif left_out.weighs_by_class:
        entries, kinds, weights = _in_each_class(kinds, parts, scale.heaviest[0])
        rows, amounts = rows.take(entries), None if amounts is None else amounts[entries]
    if amounts is None:
        return replace(rows, weights=weights), kinds
    units = _whole(amounts * (1 if weights is None else weights) / float(scale.amount_unit))
    return replace(rows, weights=weights, amounts=units), kinds


def _actions(policy: Policy, rows: Cases, is_placed: Mask) -> dict[Action, Mask]:
    """Say which rows could get each action. One with no score and no rule could get any."""
    taken, is_unknown = policy.actions(rows), policy.leaves_undecided(rows) | ~is_placed
    absent = {"threshold": Action.ABSTAIN, "selective": Action.CLEAR}.get(policy.kind)
    return {action: np.where(is_unknown, action != absent, taken == action) for action in Action}


def _in_each_class(kinds: Ints, parts: int, weights: tuple[int, int]) -> tuple[Ints, Ints, Ints]:
    """Enter a row once for each class that it could be in, with the weight that it would have there."""
    positive = sum(1 << at for at in range(parts * len(Cell)) if Cell(at // parts).positive)
    negative = (1 << parts * len(Cell)) - 1 - positive
    kinds = np.where((kinds & positive > 0) & (kinds & negative > 0), kinds | _MAY_BE_ELSEWHERE, kinds)
    first, second = np.flatnonzero(kinds & positive), np.flatnonzero(kinds & negative)
    both = np.concatenate([kinds[first] & ~negative, kinds[second] & ~positive])
    return np.concatenate([first, second]), both, np.repeat(weights, [len(first), len(second)])


def _whole(units: Floats) -> Ints:
    """Round up, so that a gap never counts for less than it is."""
    return np.minimum(np.ceil(units * (1 - 1e-14)), 2.0**62).astype(np.int64)


def with_unknown_rows(sample: CountedSample, rows: int) -> CountedSample:
    """Return the sample with so many more rows that could be in any cell.

    Each is a cluster of its own, weighs the most that its class can, and has the mean amount, up to any cap.
    """
    width, sizes, labelled = len(sample.cells), sample.sizes, range(_labelled_width(sample))
    gaps = [GapKind(tuple(labelled))]
    if sizes and sizes.scale.by_class and len(set(sizes.heaviest)) > 1:
        parts = len(labelled) // len(Cell)
        gaps = [GapKind((*(at for at in labelled if at // parts % 2 == odd), ELSEWHERE)) for odd in (0, 1)]
    more = len(gaps)
    wider = CountedSample(sample.cells + (rows,) * more)
    if sample.clusters:
        kinds = tuple((*kind[:-1], *(0,) * more, kind[-1]) for kind in sample.clusters)
        wider = replace(wider, clusters=(*kinds, (*(0,) * width, *(1,) * more, rows)))
    if sizes:
        weighed = len(sizes.weights)
        padding, mean = (0,) * (width - weighed), sum(sizes.amounts) / (sum(sizes.weights) or 1)
        if sizes.capped and sizes.scale.cap:
            mean = min(mean, sizes.scale.cap / float(sizes.scale.amount_unit))
        heaviest = [max(sizes.heaviest[at] for at in gap.cells if at != ELSEWHERE) for gap in gaps]
        amounts = [round(weight * mean) for weight in heaviest]

        def widened(pools: tuple[Pool, ...]) -> tuple[Pool, ...]:
            moved = [*range(weighed), *range(width + more, width + more + weighed)]
            return tuple(replace(pool, columns=tuple(moved[at] for at in pool.columns)) for pool in pools)

        unknown = []
        for at, each in enumerate(zip(heaviest, amounts, strict=True), width):
            products = tuple(
                float(rows * one * other) for one, other in combinations_with_replacement(each, 2)
            )
            unknown.append(Pool(rows, (at, at + width + more), (rows * each[0], rows * each[1]), products))
        capped = sizes.capped and Capped(
            small_pools=more + sizes.capped.small_pools,
            scaled=tuple(
                Scaled((*each.cells, *range(width, width + more)), widened(each.pools))
                for each in sizes.capped.scaled
            ),
            largest=(*sizes.capped.largest, *padding, *(0,) * more),
        )
        sizes = replace(
            sizes,
            weights=(*sizes.weights, *padding, *(rows * each for each in heaviest)),
            amounts=sizes.amounts and (*sizes.amounts, *padding, *(rows * each for each in amounts)),
            heaviest=(*sizes.heaviest, *padding, *heaviest),
            pools=(*unknown, *widened(sizes.pools)),
            capped=capped,
        )
    return replace(sample, gaps=Gaps(replace(wider, sizes=sizes), tuple(gaps)))

"""Counts cases into the cells of a sample, under one policy or under two at once."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.bounds.gaps import with_gaps
from signoff.metrics.bounds.sample import CountedSample, Gaps, Sizes, tally_clusters
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy

Codes = NDArray[np.int8]


def sample_of(
    cases: Cases, policy: Policy, table: CountTable | None = None, unlabelled: Cases | None = None
) -> CountedSample:
    """Count the cases in each of the six cells, and any unlabelled ones in three more.

    `table` is that of the cases. For plain rows it saves a pass over them.
    """
    if table is not None and policy.is_plain and cases.clusters is None and cases.scale is None:
        more = unlabelled.count_by(policy.actions(unlabelled), len(Action)).tolist() if unlabelled else []
        return CountedSample((*policy.counts(table), *more))
    more_cells = policy.actions(unlabelled) if unlabelled else None
    return _counted(policy, cases, policy.cells(cases), unlabelled, more_cells)


def joint_of(
    cases: Cases, policy: Policy, baseline: Policy, unlabelled: Cases | None = None
) -> CountedSample:
    """Count the cases by where each lands under this model's policy and under the baseline's."""
    cases = _with_cost_differences(cases, policy, baseline)
    cells, more_cells, parts = _joint_cells(cases, policy, baseline, unlabelled)
    return _counted(policy, cases, cells, unlabelled, more_cells, parts=(parts, len(Action)))


def gaps_of(cases: Cases, left_out: LeftOut, policy: Policy, baseline: Policy | None = None) -> Gaps | None:
    """Count the cases with the rows that lack a value, if any does. Labels that are not due are no gaps."""
    due = left_out.due
    if not len(due.labelled):
        return None
    if baseline and cases.baseline_amounts is not None:
        cases = _with_cost_differences(cases, policy, baseline)
        due = replace(due, cases=replace(due.cases, scale=cases.scale))
    waiting = None if left_out.weighs_by_class else left_out.waiting
    known = (
        joint_of(cases, policy, baseline, waiting) if baseline else sample_of(cases, policy, None, waiting)
    )

    def counted() -> tuple[Cases, Codes]:
        if baseline:
            cells, more, parts = _joint_cells(cases, policy, baseline, waiting)
        else:
            cells, parts = policy.cells(cases), 1
            more = policy.actions(waiting) if waiting else None
        if waiting is None or more is None:
            return cases, cells
        return cases.joined(waiting), np.concatenate([cells, more + np.int8(len(Cell) * parts)])

    return with_gaps(known, counted, due, policy, baseline)


def _joint_cells(
    cases: Cases, policy: Policy, baseline: Policy, unlabelled: Cases | None
) -> tuple[Codes, Codes | None, int]:
    """Return the joint cell of each case and of each unlabelled one, and the parts of one model's cell."""
    assert cases.baseline is not None
    if cases.baseline_right is None:
        theirs, parts = baseline.actions(cases.as_baseline()), len(Action)
    else:
        theirs, parts = baseline.cells(cases.as_baseline()), len(Cell)
    cells, more_cells = policy.cells(cases) * np.int8(parts) + theirs, None
    if unlabelled:
        assert unlabelled.baseline is not None
        more_cells = policy.actions(unlabelled) * np.int8(len(Action)) + baseline.actions(
            unlabelled.as_baseline()
        )
    return cells, more_cells, parts


def _with_cost_differences(cases: Cases, policy: Policy, baseline: Policy) -> Cases:
    """Make each amount the two models' difference, shifted to start at 0, if each pays for its answers."""
    if cases.baseline_amounts is None:
        return cases
    scale = cases.scale
    assert scale and cases.baseline is not None and cases.amounts is not None
    dearest = scale.largest_amount or 0.0
    shift = np.rint(dearest / float(scale.amount_unit) * (1 if cases.weights is None else cases.weights))
    own = cases.amounts * (policy.actions(cases) == Action.FLAG)
    theirs = cases.baseline_amounts * (baseline.by_score(cases.baseline) == Action.FLAG)
    shifted = replace(scale, largest_amount=2 * dearest, shift=dearest)
    return replace(cases, amounts=own - theirs + shift.astype(np.int64), baseline_amounts=None, scale=shifted)


def _counted(
    policy: Policy,
    cases: Cases,
    cells: Codes,
    unlabelled: Cases | None,
    more_cells: Codes | None,
    parts: tuple[int, int] = (1, 1),
) -> CountedSample:
    """Count cases into a sample.

    Each cell is divided into so many `parts`, for labelled and for unlabelled cases.
    """
    every, every_cell, width = cases, cells, len(Cell) * parts[0]
    if unlabelled and more_cells is not None:
        every, every_cell = cases.joined(unlabelled), np.concatenate([cells, more_cells + np.int8(width)])
        width += len(Action) * parts[1]
    clusters = (
        None if every.clusters is None else tally_clusters(every.clusters, every_cell, every.counts, width)
    )
    sample = CountedSample(tuple(every.count_by(every_cell, width).tolist()), clusters)
    if cases.scale is None:
        return sample
    # Only a plain policy keeps a band of scores to one action.
    scale = cases.scale if policy.is_plain else cases.scale.without_bands()
    by_cell = np.array(scale.heaviest_by_cell(*policy.reach(), policy.direction))
    heaviest = np.repeat(by_cell, parts[0]).tolist()
    classes = (
        np.arange(len(Cell) * parts[0]).reshape(len(Action), 2, -1).swapaxes(0, 1).reshape(2, -1).tolist()
    )
    # Where the weights follow from the class, an unlabelled case has none.
    lacks_weights = cases.weights is not None and every.weights is None
    if every is cases or lacks_weights:
        return replace(sample, sizes=Sizes.of(cases, cells, tuple(heaviest), classes))
    heaviest += np.repeat(by_cell.reshape(len(Action), 2).max(axis=1), parts[1]).tolist()
    return replace(sample, sizes=Sizes.of(every, every_cell, tuple(heaviest), classes))

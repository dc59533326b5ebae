"""The choosing rows as the explorer needs them, where the stored threshold table leaves something out.

That table has no row that lacks a label, and knows nothing of rules or segments.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from signoff.metrics.core.cases import BY_SCORE, Cases, Floats, Ints
from signoff.metrics.core.cells import UNLABELLED, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.report.record.thresholds import Tables

_RULED = -1


@dataclass(frozen=True)
class Movable:
    """The rows that one set of edges decides. Both tables have a candidate for each score of either."""

    value: str | None  # of the policy's `by`, or None for the overall edges
    table: CountTable
    unlabelled: CountTable | None = None  # which counts them all as negatives


@dataclass(frozen=True)
class TablesAtHand(Tables):
    """The tables of a run, with what only the run itself has."""

    movable: tuple[Movable, ...] = ()
    ruled: dict[str, list[int]] = field(default_factory=dict)  # counts, weights and amounts, by cell


def with_movable(tables: Tables, policy: Policy, cases: Cases, unlabelled: Cases | None) -> Tables:
    """Add the choosing rows, divided by the part of the policy that decides them."""
    if policy.is_plain and unlabelled is None:
        return tables
    values: list[str | None] = [*(policy.groups or ()), None]
    own, more = _divided(cases, policy), unlabelled and _divided(_as_negatives(unlabelled), policy)
    movable = []
    for at, value in enumerate(values):
        table = tables.choosing if policy.is_plain else CountTable.of_cases(own[at], policy.direction)
        part = Movable(value, table)
        if more and len(more[at].scores):
            part = _aligned(value, table, CountTable.of_cases(more[at], policy.direction))
        if len(part.table) and policy.covers(value):
            movable.append(part)
    ruled = _totals(own[_RULED], more[_RULED] if more else None) if policy.action else {}
    return TablesAtHand(tables.choosing, tables.judged, tuple(movable), ruled)


def _as_negatives(cases: Cases) -> Cases:
    scale = cases.scale and replace(cases.scale, by_class=False)
    return replace(cases, positive=np.zeros(len(cases.scores), np.bool_), scale=scale)


def _divided(cases: Cases, policy: Policy) -> list[Cases]:
    """Return the rows of each segment, then those under the overall edges, and last those with an action."""
    if policy.is_plain:
        return [cases]
    numbers = {value: at for at, value in enumerate(policy.groups or ())}
    places = np.full(len(cases.scores), len(numbers), np.int32)
    if numbers and cases.segments:
        by_code = [numbers.get(value, len(numbers)) for value in cases.segments.values]
        places = np.array(by_code, np.int32)[cases.segments.codes]
    if cases.actions is not None:
        places[cases.actions != BY_SCORE] = len(numbers) + 1
    order = np.argsort(places.astype(np.min_scalar_type(len(numbers) + 1)), kind="stable")
    ends = np.cumsum(np.bincount(places, minlength=len(numbers) + 2))
    bare = replace(cases, groups={}, truth=None, predicted=None, baseline=None, clusters=None, segments=None)
    return [bare.take(members) for members in np.split(order, ends[:-1])]


def _aligned(value: str | None, table: CountTable, unlabelled: CountTable) -> Movable:
    sign = -1.0 if table.direction == "higher" else 1.0
    rising = np.union1d(sign * table.scores, sign * unlabelled.scores)
    scores: Floats = sign * rising + 0.0

    def at_every_score(of: CountTable) -> CountTable:
        cuts = np.concatenate([[0], np.searchsorted(sign * of.scores, rising, "right")])
        weights, amounts = (
            None if each is None else at_every_score(each) for each in (of.weights, of.amounts)
        )
        return replace(of, scores=scores, tp=of.tp[cuts], fp=of.fp[cuts], weights=weights, amounts=amounts)

    return Movable(value, at_every_score(table), at_every_score(unlabelled))


def _totals(cases: Cases, unlabelled: Cases | None) -> dict[str, list[int]]:
    """Sum rows that have an action into the six cells, and the three for those with no label."""
    found = {name: [0] * (len(Cell) + len(Action)) for name in ("counts", "weights", "amounts")}

    def add(rows: Cases, cells: Ints) -> None:
        weights = 1 if rows.weights is None else rows.weights
        amounts = 0 if rows.amounts is None else rows.amounts
        for name, each in (("counts", 1), ("weights", weights), ("amounts", amounts)):
            for cell in np.unique(cells).tolist():
                found[name][cell] += int((rows.each * each)[cells == cell].sum())

    assert cases.actions is not None
    add(cases, 2 * cases.actions.astype(np.int64) + ~cases.positive)
    if unlabelled and unlabelled.actions is not None:
        add(unlabelled, unlabelled.actions.astype(np.int64) + UNLABELLED[Action.FLAG])
    return found

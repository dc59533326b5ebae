"""The choosing rows as the explorer needs them, where the stored threshold table leaves something out.

That table has no row that lacks a label, and knows nothing of rules or segments.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from signoff.metrics.core.cases import BY_SCORE, Cases, Floats, Mask, flagging_sign
from signoff.metrics.core.cells import UNLABELLED, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.report.record.thresholds import Tables

Totals: TypeAlias = dict[str, list[int]]  # counts, weights and amounts, each by cell


@dataclass(frozen=True)
class Movable:
    """The rows that one set of edges decides. Both tables have a candidate for each score of either."""

    value: str | None  # of the policy's `by`, or None for the overall edges
    table: CountTable
    unlabelled: CountTable | None = None  # which counts them all as negatives
    ruled: Totals = field(default_factory=dict)  # of the same segment's rows that have an action


@dataclass(frozen=True)
class TablesAtHand(Tables):
    """The tables of a run, with what only the run itself has."""

    movable: tuple[Movable, ...] = ()
    ruled: Totals = field(default_factory=dict)  # of all the rows that have an action
    has_every_segment: bool = False  # each value of `by` in these rows is a part of its own


def with_movable(tables: Tables, policy: Policy, cases: Cases, unlabelled: Cases | None) -> Tables:
    """Add the choosing rows, divided by the part of the policy that decides them."""
    if policy.is_plain:
        if unlabelled is None:
            return tables
        part = Movable(None, *_aligned(tables.choosing, _as_negatives(unlabelled)))
        return TablesAtHand(tables.choosing, tables.judged, (part,))
    values: list[str | None] = [*(policy.groups or ()), None]
    more = _divided(_as_negatives(unlabelled), policy) if unlabelled else [None] * len(values)
    movable, has_every_segment = [], True
    for value, own, others in zip(values, _divided(cases, policy), more, strict=True):
        table = CountTable.of_cases(_by_score(own), policy.direction)
        part = Movable(value, *_aligned(table, others and _by_score(others)), _ruled(own, others))
        if len(part.table) and policy.covers(value):
            movable.append(part)
        has_rows = len(own.scores) or (others and len(others.scores))
        has_every_segment &= not has_rows or (value is not None and len(part.table) > 0)
    ruled = _ruled(cases, unlabelled)
    return TablesAtHand(tables.choosing, tables.judged, tuple(movable), ruled, has_every_segment)


def _as_negatives(cases: Cases) -> Cases:
    scale = cases.scale and replace(cases.scale, by_class=False)
    return replace(cases, positive=np.zeros(len(cases.scores), np.bool_), scale=scale)


def _divided(cases: Cases, policy: Policy) -> Iterator[Cases]:
    """Yield the rows of each segment that has edges of its own, and then the rest, one copy at a time."""
    bare = replace(cases, groups={}, truth=None, predicted=None, baseline=None, clusters=None, segments=None)
    if not (policy.groups and cases.segments):
        yield bare
        return
    numbers = {value: at for at, value in enumerate(policy.groups)}
    by_code = [numbers.get(value, len(numbers)) for value in cases.segments.values]
    places = np.array(by_code, np.min_scalar_type(len(numbers)))[cases.segments.codes]
    ends = np.cumsum(np.bincount(places, minlength=len(numbers) + 1))
    order = np.argsort(places, kind="stable").astype(np.min_scalar_type(len(places)))
    yield from map(bare.take, np.split(order, ends[:-1]))


def _by_score(cases: Cases) -> Cases:
    return cases if cases.actions is None else cases.take(np.flatnonzero(cases.actions == BY_SCORE))


def _aligned(table: CountTable, unlabelled: Cases | None) -> tuple[CountTable, CountTable | None]:
    """Return the tables of the labelled and the unlabelled rows, on the scores of both."""
    if unlabelled is None or not len(unlabelled.scores):
        return table, None
    more, sign = CountTable.of_cases(unlabelled, table.direction), flagging_sign(table.direction)
    rising = np.union1d(sign * table.scores, sign * more.scores)
    scores: Floats = sign * rising + 0.0

    def at_every_score(of: CountTable) -> CountTable:
        cuts = np.concatenate([[0], np.searchsorted(sign * of.scores, rising, "right")])
        weights, amounts = (
            None if each is None else at_every_score(each) for each in (of.weights, of.amounts)
        )
        return replace(of, scores=scores, tp=of.tp[cuts], fp=of.fp[cuts], weights=weights, amounts=amounts)

    return at_every_score(table), at_every_score(more)


def _ruled(cases: Cases, unlabelled: Cases | None) -> Totals:
    """Sum the rows that have an action into the six cells, and the three for those with no label."""
    found = {name: [0] * (len(Cell) + len(Action)) for name in ("counts", "weights", "amounts")}

    def add(rows: Cases, cell: int, among: Mask) -> None:
        each = 1 if rows.counts is None else rows.counts[among]
        found["counts"][cell] = rows.total(among)
        found["weights"][cell] = (
            rows.total(among) if rows.weights is None else int((each * rows.weights[among]).sum())
        )
        found["amounts"][cell] = 0 if rows.amounts is None else int((each * rows.amounts[among]).sum())

    for cell in Cell if cases.actions is not None else ():
        add(cases, cell, (cases.actions == cell.action) & (cases.positive == cell.positive))
    if unlabelled and unlabelled.actions is not None:
        for action, place in UNLABELLED.items():
            add(unlabelled, place, unlabelled.actions == action)
    return found

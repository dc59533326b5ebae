"""From the validation rows and a look at some of the pool's scores, to the chance of drawing each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cases import Cases, Floats, Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.aims import Part, claims_of, group_of
from signoff.metrics.draw.allocation import Allocation, Census
from signoff.metrics.draw.beliefs import believe, by_class
from signoff.metrics.draw.layout import MAX_STRATA, Layout, doubling_edges, edges_of

_WORTH_IT = 1.05  # times the labels that a simple sample needs
_VALIDATION_WORTH = 30  # rows of the pool, in judging the strata's sizes


@dataclass(frozen=True, kw_only=True)
class Scored:
    """Rows with all that is known before a label. In a pool, `cases.positive` means nothing."""

    cases: Cases
    hints: Any = None

    def strata(self, layout: Layout) -> Ints:
        return layout.strata(self.cases.scores, self.hints, self.cases.baseline).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class Goal:
    gates: Sequence[Limit]
    prices: Prices
    delta: float
    chance: float
    looks: int = 1
    budget: int | None = None  # over all the looks


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """Approximate, and by the last look that it was planned for."""

    look: int
    labels: int
    chance: float | None  # None without gates
    with_every_label: float | None
    simple_labels: int | None  # for the same chance; None if the pool has too few rows for that


@dataclass(frozen=True, kw_only=True)
class Plan:
    layout: Layout
    beliefs: tuple[float, ...]  # none in a simple sample
    chances: tuple[tuple[float, ...], ...]  # of having been drawn: [look][stratum]
    forecast: Forecast

    def tally(self, look: int, counts: Ints, policy: Policy | None = None) -> tuple[Stratum, ...]:
        """`counts` has the rows, positives, negatives and unanswered of each stratum."""
        return tuple(
            Stratum(
                cells=actions[0].cells,
                actions=actions,
                chance=self.chances[look - 1][at],
                belief=self.beliefs[at] if self.beliefs else None,
                rows=rows,
                positives=positives,
                negatives=negatives,
                unanswered=unanswered,
            )
            for at, (actions, (rows, positives, negatives, unanswered)) in enumerate(
                zip(self.layout.actions(policy), counts.tolist(), strict=True)
            )
        )


def plan(
    goal: Goal,
    policies: Sequence[Policy],
    baseline: Policy | None,
    *,
    validation: Scored,
    set_aside: Scored,
    rows: int,
    hints: int = 1,
) -> Plan:
    """For so many `rows`. The first policy is the one to judge, and any others differ from it by a sliver."""
    plain = Layout(policy=policies[0], baseline=baseline, edges=edges_of(policies))
    look = goal.looks if goal.budget else 1
    if not goal.gates:
        assert goal.budget
        labels = min(goal.budget, rows)
        unknown = Forecast(look=look, labels=labels, chance=None, with_every_label=None, simple_labels=labels)
        return _simple(goal, plain, unknown, rows)

    scores = max(set_aside.cases.scores, validation.cases.scores, key=len)
    most = MAX_STRATA // (hints * plain.shape[2]) - plain.shape[0]
    layout = replace(plain, edges=edges_of(policies, doubling_edges(policies[0], scores, most)), hints=hints)
    census, allocation = _allocation(goal, layout, validation, set_aside, rows)
    labels_then = float(min(goal.budget, rows)) if goal.budget else allocation.budget_for(goal.chance)
    drawn = allocation.for_budget(labels_then)
    chance = allocation.chance(drawn)
    simple = allocation.simple_budget(chance)
    forecast = Forecast(
        look=look,
        labels=round(labels_then),
        chance=round(chance, 3),
        with_every_label=round(allocation.chance(np.ones(len(layout))), 3),
        simple_labels=int(_rounded(simple, 2)) if allocation.simple_chance(simple) >= chance else None,
    )
    if simple < rows and simple <= _WORTH_IT * labels_then:
        labels = round(labels_then if goal.budget else simple)
        chance = round(allocation.simple_chance(labels), 3)
        return _simple(
            goal, plain, replace(forecast, labels=labels, chance=chance, simple_labels=labels), rows
        )

    chances, so_far = [], np.zeros(len(layout))
    for each in range(1, goal.looks + 1):
        found = drawn if each == look else allocation.for_budget(min(labels_then * each / look, rows))
        so_far = np.maximum(so_far, np.minimum(found, drawn) if each < look else found)
        chances.append(tuple(_rounded(value, 3) for value in _with_slivers(so_far, layout, policies)))
    beliefs = tuple(min(_rounded(share, 4), 0.9999) for share in census.beliefs.shares)
    return Plan(layout=layout, beliefs=beliefs, chances=tuple(chances), forecast=forecast)


def _allocation(
    goal: Goal, layout: Layout, validation: Scored, set_aside: Scored, rows: int
) -> tuple[Census, Allocation]:
    labelled, size = validation.cases, len(layout)
    known, unknown = validation.strata(layout), set_aside.strata(layout)
    mass = by_class(labelled, known, size, weighted=True).sum()
    scaled_by = rows / (len(unknown) + _VALIDATION_WORTH)

    def sizes(among_known: Any = slice(None), among_unknown: Any = slice(None)) -> Floats:
        members = np.arange(len(known))[among_known]
        expected = by_class(labelled.take(members), known[members], size, weighted=True).sum(axis=0) / mass
        counted = np.bincount(unknown[among_unknown], minlength=size)
        return np.asarray(scaled_by * (counted + _VALIDATION_WORTH * expected))

    def groups(column: str, covers: Callable[[str], bool]) -> list[Part]:
        own, other = labelled.groups[column], set_aside.cases.groups[column]
        parts = []
        for value in filter(covers, sorted({*own.values, *other.values})):
            members = np.flatnonzero(own.has(value))
            counts = by_class(labelled.take(members), known[members], size, weighted=True)
            counts *= len(members) / max(counts.sum(), 1)
            parts.append(group_of(whole, sizes(members, other.has(value)), counts, layout))
        return [part for part in parts if part.sizes.any()]

    all_sizes = sizes()
    beliefs = believe(layout, labelled, known, all_sizes)
    whole = Part(sizes=all_sizes, shares=beliefs.shares)
    parts = {
        gate.scope: groups(gate.column, gate.covers) for gate in goal.gates if gate.column and gate.scope
    }
    claims = list(claims_of(goal.gates, layout, goal.prices, goal.delta, whole, parts))
    census = Census(layout=layout, sizes=all_sizes, scaled_by=scaled_by, beliefs=beliefs)
    return census, Allocation(census, claims)


def _simple(goal: Goal, layout: Layout, forecast: Forecast, rows: int) -> Plan:
    shares = (min(forecast.labels * look / forecast.look / rows, 1) for look in range(1, goal.looks + 1))
    chances = tuple((_rounded(share, 3),) * len(layout) for share in shares)
    return Plan(layout=layout, beliefs=(), chances=chances, forecast=forecast)


def _with_slivers(chances: Floats, layout: Layout, policies: Sequence[Policy]) -> Floats:
    """Rows that another of the policies decides otherwise are drawn as readily as their neighbours."""
    by_band, own = chances.reshape(layout.shape).copy(), np.array(layout.actions())[:, 0]
    for other in policies[1:]:
        for band in np.unique(layout.places[0][np.array(layout.actions(other))[:, 0] != own]):
            by_band[band] = by_band[max(band - 2, 0) : band + 3].max(axis=0)
    return by_band.ravel()


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

"""One target's part in a draw: its strata, what is believed of them, and what its gates ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.aims import Claim, PoolPart, Stakes, claims_of, group_of
from signoff.metrics.draw.allocation import Allocation, Census
from signoff.metrics.draw.beliefs import Beliefs, believe, by_class
from signoff.metrics.draw.guess import guess
from signoff.metrics.draw.layout import MAX_STRATA, Layout, amount_classes, doubling_edges, edges_of
from signoff.metrics.draw.units import totals_by_cluster

_VALIDATION_WORTH = 30  # rows of the pool, in judging the strata's sizes
_GUESSED_LIKENESS = 0.3  # the correlation of the errors in a cluster, if no row has a label


@dataclass(frozen=True, kw_only=True)
class Scored:
    """Rows with all that is known before a label. In a pool, `cases.positive` means nothing."""

    cases: Cases
    hints: Any = None
    amounts: Floats | None = None  # as the rows state them

    def take(self, rows: Ints) -> "Scored":
        hints, amounts = (None if each is None else each[rows] for each in (self.hints, self.amounts))
        return Scored(cases=self.cases.take(rows), hints=hints, amounts=amounts)

    def strata(self, layout: Layout) -> Any:
        clusters, classes = self.cases.clusters, None
        if layout.amounts and self.amounts is not None:
            totals = self.amounts if clusters is None else totals_by_cluster(clusters, self.amounts)
            classes = layout.classes_of(totals)
            classes = classes if clusters is None else classes[clusters]
        return layout.strata(self.cases.scores, self.hints, self.cases.baseline, classes)


@dataclass(frozen=True, kw_only=True)
class Brief:
    gates: Sequence[Limit]
    prices: Prices
    policies: Sequence[Policy]  # the first is the one to judge, and any others differ from it by a sliver
    baseline: Policy | None = None
    validation: Scored | None
    set_aside: Scored
    hints: int = 1
    max_amount: float | None = None  # if a gate rests on amounts

    @property
    def plain_layout(self) -> Layout:
        return Layout(policy=self.policies[0], baseline=self.baseline, edges=edges_of(self.policies))

    @cached_property
    def layout(self) -> Layout:
        if not self.gates:
            return self.plain_layout
        amounts = amount_classes(self.max_amount) if self.max_amount else ()
        plain = replace(self.plain_layout, hints=self.hints, amounts=amounts)
        scores = max((rows.cases.scores for rows in (self.set_aside, self.validation) if rows), key=len)
        most = MAX_STRATA * plain.shape[0] // len(plain) - plain.shape[0]
        more = doubling_edges(self.policies[0], scores, most) if len(scores) else []
        return replace(plain, edges=edges_of(self.policies, more))


class Expectation:
    """What is expected of one target's strata in a pool of so many rows, from some that are like them."""

    def __init__(self, target: Brief, seen: Scored, rows: int, *, usual_cluster: int | None) -> None:
        """Place the pool's rows and the validation rows in the target's strata.

        `usual_cluster` is None unless each unit will weigh one over its own chance.
        """
        self.target, self.layout, self._seen = target, target.layout, seen
        self.strata = seen.strata(self.layout)
        self._known = target.validation.strata(self.layout).astype(np.int64) if target.validation else None
        self.scaled_by = rows / (len(self.strata) + _VALIDATION_WORTH)
        self.sizes = self._sizes(slice(None), slice(None))
        self._usual_cluster = usual_cluster

    def allocation(self, delta: float) -> Allocation:
        cluster = self._usual_cluster or 1
        census = Census(
            layout=self.layout,
            sizes=self.sizes,
            scaled_by=self.scaled_by,
            beliefs=self.beliefs,
            fills_in=self._usual_cluster is None,
            cluster=cluster,
            inflation=self._inflation(cluster),
        )
        return Allocation(census, self._claims(self.beliefs.shares, delta))

    @cached_property
    def beliefs(self) -> Beliefs:
        if self.target.validation is None or self._known is None:
            return guess(self.layout, self.sizes, lambda shares: self._claims(shares, 0))
        return believe(self.layout, self.target.validation.cases, self._known, self.sizes)

    def _counts(self, among: Any, *, weighted: bool) -> Floats:
        """Count some of the validation rows: [positive or negative][stratum]."""
        if self.target.validation is None or self._known is None:
            return np.zeros((2, len(self.layout)))
        members = np.arange(len(self._known))[among]
        cases = self.target.validation.cases.take(members)
        return by_class(cases, self._known[members], len(self.layout), weighted=weighted)

    def _sizes(self, among_known: Any, among_seen: Any) -> Floats:
        counted = np.bincount(self.strata[among_seen], minlength=len(self.layout))
        if self._known is None:  # a few rows are spread evenly, or no stratum might have any
            spread = (counted + 1 / len(counted)) / (len(self.strata) + 1)
            return np.asarray(self.scaled_by * (counted + _VALIDATION_WORTH * spread))
        expected = self._counts(among_known, weighted=True).sum(axis=0) / self._mass
        return np.asarray(self.scaled_by * (counted + _VALIDATION_WORTH * expected))

    @cached_property
    def _mass(self) -> float:
        return float(self._counts(slice(None), weighted=True).sum())

    def _claims(self, shares: Floats, delta: float) -> list[Claim]:
        target = self.target
        known = self._counts(slice(None), weighted=False).sum(axis=0) if target.validation else None
        whole = PoolPart(sizes=self.sizes, shares=shares, known=known)
        parts = {
            gate.scope: self._groups(whole, gate.column, gate.covers)
            for gate in target.gates
            if gate.column and gate.scope
        }
        return list(claims_of(target.gates, self.layout, target.prices, delta, whole, parts, self._stakes))

    def _groups(self, whole: PoolPart, column: str, covers: Callable[[str], bool]) -> list[PoolPart]:
        seen, validation = self._seen.cases.groups[column], self.target.validation
        own, parts = validation and validation.cases.groups[column], []
        for value in filter(covers, sorted({*seen.values, *(own.values if own else ())})):
            members = np.flatnonzero(own.has(value)) if own else np.zeros(0, np.int64)
            sizes, counts = self._sizes(members, seen.has(value)), self._counts(members, weighted=True)
            part = replace(whole, sizes=sizes, group=value)
            if own:
                part = group_of(whole, sizes, counts * len(members) / max(counts.sum(), 1), self.layout)
                part = replace(part, group=value, known=self._counts(members, weighted=False).sum(axis=0))
            parts.append(part)
        return [part for part in parts if part.sizes.any()]

    @cached_property
    def _stakes(self) -> Stakes:
        cases, cap, amounts = self._usual_cluster or 1, self.target.max_amount, self._seen.amounts
        if not cap or amounts is None:
            return Stakes(cases=cases)
        classes, largest = self.layout.places[3], self.layout.largest_amounts(cap)
        rows, total = (
            np.bincount(classes[self.strata], each, self.layout.shape[3]) for each in (None, amounts)
        )
        usual = (total[classes] + largest / cases) / (rows[classes] + 1)
        return Stakes(usual_amounts=usual, largest_amounts=np.maximum(largest, usual), cases=cases)

    def _inflation(self, cluster: int) -> float:
        """Return how many times the clusters raise the variance of the labels."""
        labelled = self.target.validation and self.target.validation.cases
        guessed = 1 + _GUESSED_LIKENESS * (cluster - 1)
        if not labelled or labelled.clusters is None:
            return guessed
        surprises = labelled.positive - self.beliefs.shares[self._known]
        together = (np.bincount(labelled.clusters, surprises) ** 2).sum()
        # One more surprise of the guessed kind keeps this sane where there is none.
        return float(np.clip((together + guessed) / ((surprises**2).sum() + 1), 1, cluster))

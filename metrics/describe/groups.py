"""The one policy applied to each value of a column, and the confusions among several classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from signoff.metrics.core.cases import ANSWERS, BLOCK, TRUTHS, Cases, Categories, blocks
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import HIGHER_IS_BETTER
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment

Flaw: TypeAlias = Literal["unserved", "backwards", "missed"]

CONFUSIONS_LISTED = 10
SMALL_GROUP = 30  # cases
FEWEST_OF_A_CLASS = 5  # for a group to have a threshold of its own


@dataclass(frozen=True)
class Confusion:
    truth: str
    predicted: str
    count: int
    share: float  # of all wrong answers in service
    cost: float | None = None  # what it adds to the cost per case, if confusions are priced


@dataclass(frozen=True)
class RankedGroup:
    value: str
    flaw: Flaw | None
    small: bool
    badness: float  # its value of the measure that they are ranked by, negated if higher is better
    clearly_worse: bool  # than all the rows together

    @property
    def concern(self) -> tuple[bool, bool, float]:
        """Return a key that ranks flawed groups first, and then the worst.

        Small ones come last, or noise would lead the list.
        """
        return self.flaw is not None, not self.small, self.badness


def divide(cases: Cases, column: Categories, *, with_baseline: bool = False) -> Iterator[tuple[str, Cases]]:
    """Yield each value that has any cases, with those cases."""
    narrow = column.codes.astype(np.min_scalar_type(len(column.values)))
    order = np.argsort(narrow, kind="stable")  # a radix sort, up to 16 bits
    ends = np.cumsum(replace(cases, counts=None).count_by(column.codes, len(column.values)))
    undivided = replace(cases, groups={}, truth=None, predicted=None)
    if not with_baseline:
        undivided = replace(undivided, baseline=None, baseline_right=None, baseline_amounts=None)
    for value, members in zip(column.values, np.split(order, ends)[:-1], strict=True):
        if len(members):
            yield value, undivided.take(members)


def parts_of(cases: Cases, name: str, *, with_baseline: bool = False) -> Iterator[tuple[str, Cases]]:
    """Divide the cases by a group column or by class. An answer that is no true class has no part."""
    classes = cases.column(TRUTHS).present if name == ANSWERS else None
    parts = divide(cases, cases.column(name), with_baseline=with_baseline)
    return (part for part in parts if classes is None or part[0] in classes)


def worst_first(
    parts: Mapping[str, Assessment], whole: Assessment, name: MeasureName = "cost"
) -> tuple[RankedGroup, ...]:
    ranked, higher_is_better = [], name in HIGHER_IS_BETTER
    for value, part in parts.items():
        own = part.measures.get(name)
        if own is None or own.value is None:
            ranked.append(RankedGroup(value, flaw(part, whole), small=True, badness=0.0, clearly_worse=False))
            continue
        overall = whole.measures.get(name, own)  # a class's recall and precision have no overall value
        ranked.append(
            RankedGroup(
                value,
                flaw(part, whole),
                small=own.n < SMALL_GROUP,
                badness=-own.value if higher_is_better else own.value,
                clearly_worse=overall.clearly_above(own) if higher_is_better else own.clearly_above(overall),
            )
        )
    return tuple(sorted(ranked, key=lambda group: group.concern, reverse=True))


def flaw(part: Assessment, whole: Assessment) -> Flaw | None:
    """Name what a good total can hide: a part never answered, ranked backwards, or wholly missed."""
    if part.outcome and whole.outcome and whole.outcome.accepted and not part.outcome.accepted:
        return "unserved"
    if part.ranking.backwards:
        return "backwards"
    own, overall = part.measures.get("miss_rate"), whole.measures.get("miss_rate")
    if own and overall and own.value == 1 and own.clearly_above(overall):
        return "missed"
    return None


def by_answer(cases: Cases, policy: Policy) -> Cases:
    """Return the cases with one entry for each true class, answer and cell, if that is far fewer.

    Only those, and the cost of the answer, are then true of all the cases in an entry.
    """
    if cases.truth is None or cases.predicted is None or cases.weights is not None:
        return cases
    classes = len(cases.truth.values)
    size = classes**2 * len(Cell)
    if size >= min(len(cases.scores), BLOCK):
        return cases
    keys = (cases.truth.codes * classes + cases.predicted.codes) * len(Cell) + policy.cells(cases)
    counts, examples = cases.count_by(keys, size), np.zeros(size, np.int64)
    for block in blocks(len(keys)):
        examples[keys[block]] = np.arange(len(keys[block])) + block.start
    return replace(cases.take(examples[counts > 0]), counts=counts[counts > 0])


def confusions(cases: Cases, policy: Policy, *, priced: bool = False) -> tuple[Confusion, ...]:
    """Return the commonest wrong answers or, if they are `priced`, those that cost most in all."""
    if cases.truth is None or cases.predicted is None:
        return ()
    classes, wrong = cases.truth.values, policy.cells(cases) == Cell.FP
    keys = cases.truth.codes[wrong].astype(np.int64) * len(classes) + cases.predicted.codes[wrong]
    pairs, place = np.unique(keys, return_inverse=True)
    each = cases.each[wrong]
    counts = np.bincount(place, each)
    weights = counts if cases.weights is None else np.bincount(place, each * cases.weights[wrong])
    truths, answers = np.divmod(pairs, len(classes))
    errors, costs = float(weights.sum()), None
    if priced and cases.scale and cases.amounts is not None:
        costs = np.bincount(place, each * cases.amounts[wrong]) * float(
            cases.scale.amount_unit / cases.scale.total
        )
    return tuple(
        Confusion(
            classes[truths[i]],
            classes[answers[i]],
            int(counts[i]),
            float(weights[i]) / errors,
            None if costs is None else float(costs[i]),
        )
        for i in np.argsort(-(weights if costs is None else costs), kind="stable")[:CONFUSIONS_LISTED]
    )

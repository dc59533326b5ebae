"""The one policy applied to each value of a column, and the confusions among several classes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from signoff.metrics.core.cases import Cases, Categories, Direction
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import FP, Policy
from signoff.metrics.designs.outcome import Assessment, Assessor

Flaw: TypeAlias = Literal["unserved", "backwards", "missed"]

CONFUSIONS_LISTED = 10


@dataclass(frozen=True)
class Confusion:
    truth: str
    predicted: str
    count: int


def assess_groups(
    cases: Cases, column: Categories, assessor: Assessor, direction: Direction
) -> dict[str, Assessment]:
    narrow = column.codes.astype(np.min_scalar_type(len(column.values)))
    order = np.argsort(narrow, kind="stable")  # a radix sort, up to 16 bits
    ends = np.cumsum(np.bincount(column.codes, minlength=len(column.values)))
    assessed = {}
    for value, members in zip(column.values, np.split(order, ends[:-1]), strict=True):
        if len(members):
            part = Cases(
                cases.scores[members],
                cases.positive[members],
                None if cases.counts is None else cases.counts[members],
                None if cases.clusters is None else cases.clusters[members],
            )
            table = CountTable.of(part.scores, part.positive, part.counts, direction)
            assessed[value] = assessor.assess(part, table)
    return assessed


def flaw(part: Assessment, whole: Assessment) -> Flaw | None:
    """What a good total can hide: a part never answered, ranked backwards, or with every positive missed."""
    if part.outcome and whole.outcome and whole.outcome.accepted and not part.outcome.accepted:
        return "unserved"
    auc = part.ranking.roc_auc
    if auc.value is not None and (auc.value if auc.upper is None else auc.upper) < 0.5:
        return "backwards"
    own, overall = part.measures.get("miss_rate"), whole.measures.get("miss_rate")
    if own and overall and own.value == 1 and (own.lower or 0) > (overall.upper or 1):
        return "missed"
    return None


def confusions(cases: Cases, policy: Policy) -> tuple[Confusion, ...]:
    """The commonest wrong answers among the cases that were answered."""
    if cases.truth is None or cases.predicted is None:
        return ()
    classes, wrong = cases.truth.values, policy.cells(cases.scores, cases.positive) == FP
    keys = cases.truth.codes[wrong].astype(np.int64) * len(classes) + cases.predicted.codes[wrong]
    pairs, place = np.unique(keys, return_inverse=True)
    counts = np.bincount(place, None if cases.counts is None else cases.counts[wrong])
    return tuple(
        Confusion(classes[pairs[i] // len(classes)], classes[pairs[i] % len(classes)], int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:CONFUSIONS_LISTED]
    )

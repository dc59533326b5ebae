"""The share of positives in each grade of the score, or else in each tenth of the cases."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Literal, TypeAlias

import numpy as np

from signoff.metrics.bounds.counting import sample_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases, Categories, blocks
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.describe.groups import divide
from signoff.metrics.screens.drift import followed

Order: TypeAlias = Literal["in-order", "within-chance", "out-of-order"]


@dataclass(frozen=True)
class Grade:
    start: Threshold | None  # the scores from here, and under `end`. None leaves that side open
    end: Threshold | None
    rate: Estimate
    mean_probability: float | None


@dataclass(frozen=True)
class Grades:
    """The grades that hold any cases, from the lowest scores up."""

    grades: tuple[Grade, ...]
    order: Order


def graded(
    cases: Cases, table: CountTable, edges: Sequence[float], estimator: Estimator, *, probabilities: bool
) -> Grades:
    """Divide the cases at these edges, or else into tenths."""
    edges, is_higher = list(edges) or _tenths(table), table.direction == "higher"
    rising = table.scores[::-1] if is_higher else table.scores
    under = [0, *np.searchsorted(rising, edges).tolist(), len(table)]
    cuts = [sorted(len(table) - at if is_higher else at for at in pair) for pair in pairwise(under)]
    if cases.clusters is None and cases.weights is None:
        samples = {
            at: CountedSample((0, 0, 0, 0, *(int(each[last] - each[first]) for each in (table.tp, table.fp))))
            for at, (first, last) in enumerate(cuts)
            if first < last
        }
    else:
        codes = np.zeros(len(cases.scores), np.int32)
        for edge in edges:
            codes += cases.scores >= edge
        parts = divide(replace(cases, amounts=None), Categories(codes, tuple(map(str, range(len(cuts))))))
        clear_all = Policy("threshold", table.direction, None)
        samples = {int(at): sample_of(part, clear_all) for at, part in parts}
    ends = [None, *edges, None]
    grades = tuple(
        Grade(
            ends[at],
            ends[at + 1],
            followed("prevalence", sample, estimator),
            _mean_score(table.in_service, *cuts[at]) if probabilities else None,
        )
        for at, sample in samples.items()
    )
    rates = [grade.rate for grade in grades][:: 1 if is_higher else -1]
    if all((low.value or 0) <= (high.value or 0) for low, high in pairwise(rates)):
        return Grades(grades, "in-order")
    # Any two grades could be the wrong way round by chance, so their bounds share the error level.
    strict = estimator.divided(len(grades))
    rates = [followed("prevalence", sample, strict) for sample in samples.values()][:: 1 if is_higher else -1]
    is_reversed = any(low.clearly_above(high) for low, high in combinations(rates, 2))
    return Grades(grades, "out-of-order" if is_reversed else "within-chance")


def _tenths(counted: CountTable) -> list[float]:
    """Return the scores at which the tenths begin. Ties are not split, so there may be fewer."""
    table = counted.in_service
    places = range(len(table) + 1)
    cuts = {
        bisect_left(places, table.rows * tenth / 10, key=lambda at: table.tp[at] + table.fp[at])
        for tenth in range(1, 10)
    }
    return sorted(float(table.scores[cut - 1]) for cut in cuts if cut < len(table))


def _mean_score(table: CountTable, first: int, last: int) -> float:
    tp, fp, scores = table.tp[first : last + 1], table.fp[first : last + 1], table.scores[first:last]
    total = 0.0
    for block in blocks(len(scores)):
        through = slice(block.start, block.stop + 1)
        total += float((np.diff(tp[through] + fp[through]) * np.clip(scores[block], 0, 1)).sum())
    return total / max(int(tp[-1] + fp[-1] - tp[0] - fp[0]), 1)

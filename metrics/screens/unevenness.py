"""Whether the rows that were left out, for a missing value, could be a chance selection."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from signoff.metrics.bounds.binomial import beta_exceeds
from signoff.metrics.core.cases import Cases, LeftOut, Mask
from signoff.metrics.core.cells import WRONG, Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy

_LEVEL = 0.0025  # of each side of each comparison


@dataclass(frozen=True)
class Part:
    name: str
    left_out: int
    rows: int  # with those


@dataclass(frozen=True)
class Unevenness:
    """Two parts of the rows, of which the first lost the greater share."""

    across: Literal["actions", "scores", "classes", "decisions"]
    actions: tuple[Action, ...]  # a measure that spans all of these is biased
    more: Part
    fewer: Part


def unevenness(cases: Cases, left_out: LeftOut, policy: Policy, among: int = 1) -> tuple[Unevenness, ...]:
    """`among` so many sets of rows that are searched like this."""
    compared = partial(_fisher, _LEVEL / among)
    gone, labelled = left_out.cases, left_out.labelled
    scored = ~np.isnan(gone.scores)
    found: list[Unevenness | None] = []

    table = _gone_by_score(cases, gone.take(np.flatnonzero(scored)), policy)
    stretches = dict(zip(Action, pairwise((0, *policy.cuts(table), len(table))), strict=True))

    def between(name: str, start: int, stop: int) -> Part:
        lost, kept = (int(running[stop] - running[start]) for running in (table.tp, table.fp))
        return Part(name, lost, lost + kept)

    for pair in combinations(Action, 2):
        found.append(
            compared("actions", pair, *(between(each.name.lower(), *stretches[each]) for each in pair))
        )
    seen = table.tp + table.fp
    for action, (start, stop) in stretches.items():
        middle = int(np.searchsorted(seen, (seen[start] + seen[stop]) // 2))
        found.append(
            compared("scores", (action,), between("first", start, middle), between("last", middle, stop))
        )

    def part(name: str, kept: Mask, lost: Mask) -> Part:
        return Part(name, gone.total(lost), gone.total(lost) + cases.total(kept))

    classes = (
        part("positive", cases.positive, labelled & gone.positive),
        part("negative", ~cases.positive, labelled & ~gone.positive),
    )
    found.append(compared("classes", (), *classes))
    if (both := labelled & scored).any():
        wrong, lost_wrong = (
            np.isin(policy.cells(each), WRONG) for each in (cases, gone)
        )
        decisions = part("wrong", wrong, both & lost_wrong), part("right", ~wrong, both & ~lost_wrong)
        found.append(compared("decisions", (), *decisions))
    return tuple(filter(None, found))


def _gone_by_score(kept: Cases, gone: Cases, policy: Policy) -> CountTable:
    """A count table whose positives are the rows that were left out."""
    both = kept.joined(gone)
    return CountTable.of(
        both.scores, np.arange(len(both.scores)) >= len(kept.scores), both.counts, policy.direction
    )


def _fisher(
    level: float,
    across: Literal["actions", "scores", "classes", "decisions"],
    actions: tuple[Action, ...],
    *parts: Part,
) -> Unevenness | None:
    """By Fisher's exact test."""
    fewer, more = sorted(parts, key=lambda part: part.left_out / (part.rows or 1))
    if not more.left_out or fewer.left_out == fewer.rows:
        return None
    chance = beta_exceeds(
        (fewer.left_out + 1, fewer.rows - fewer.left_out), (more.left_out, more.rows - more.left_out + 1)
    )
    return Unevenness(across, actions, more, fewer) if chance < level else None

"""Whether the rows that were left out, for a missing value, could be a chance selection."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np

from signoff.metrics.bounds.binomial import beta_exceeds
from signoff.metrics.core.cases import BY_SCORE, Cases, LeftOut, Mask
from signoff.metrics.core.cells import WRONG, Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy

_LEVEL = 0.0025  # of each side of each comparison


@dataclass(frozen=True)
class LostShare:
    name: str
    left_out: int
    rows: int  # with those


@dataclass(frozen=True)
class Unevenness:
    """Two parts of the rows, of which the first lost the greater share."""

    across: Literal["actions", "scores", "classes", "decisions"]
    actions: tuple[Action, ...]  # a measure that spans all of these is biased
    more: LostShare
    fewer: LostShare


def unevenness(cases: Cases, left_out: LeftOut, policy: Policy, among: int = 1) -> tuple[Unevenness, ...]:
    """Find where rows are left out unevenly.

    The level is shared `among` so many sets of rows that are searched like this.
    """
    compared = partial(_fisher, _LEVEL / among)
    gone, labelled = left_out.cases, left_out.labelled
    decided = ~np.isnan(gone.scores)
    if policy.action:
        decided |= gone.actions != BY_SCORE
    kept_actions, lost_actions = policy.actions(cases), policy.actions(gone)

    def part(name: str, kept: Mask, lost: Mask) -> LostShare:
        return LostShare(name, gone.total(lost), gone.total(lost) + cases.total(kept))

    def getting(action: Action) -> tuple[Mask, Mask]:
        return kept_actions == action, decided & (lost_actions == action)

    found = [
        compared("actions", pair, *(part(each.name.lower(), *getting(each)) for each in pair))
        for pair in combinations(Action, 2)
    ]
    for action in Action:
        kept, lost = (np.flatnonzero(mask) for mask in getting(action))
        found.append(compared("scores", (action,), *_halves(cases.take(kept), gone.take(lost), policy)))
    classes = (
        part("positive", cases.positive, labelled & gone.positive),
        part("negative", ~cases.positive, labelled & ~gone.positive),
    )
    found.append(compared("classes", (), *classes))
    if (both := labelled & decided).any():
        wrong, lost_wrong = (np.isin(policy.cells(each), WRONG) for each in (cases, gone))
        decisions = part("wrong", wrong, both & lost_wrong), part("right", ~wrong, both & ~lost_wrong)
        found.append(compared("decisions", (), *decisions))
    return tuple(filter(None, found))


def _halves(kept: Cases, gone: Cases, policy: Policy) -> tuple[LostShare, LostShare]:
    """Divide some rows at the middle of their scores."""
    both = kept.joined(gone)
    table = CountTable.of_cases(
        Cases(
            both.scores, np.arange(len(both.scores)) >= len(kept.scores), both.counts, actions=both.actions
        ),
        policy.direction,
    )
    lost, seen = table.tp, table.tp + table.fp
    middle = int(np.searchsorted(seen, seen[-1] // 2))
    first = LostShare("first", int(lost[middle]), int(seen[middle]))
    return first, LostShare("last", table.positives - first.left_out, table.rows - first.rows)


def _fisher(
    level: float,
    across: Literal["actions", "scores", "classes", "decisions"],
    actions: tuple[Action, ...],
    *parts: LostShare,
) -> Unevenness | None:
    """Return the unevenness between two parts, if Fisher's exact test shows any."""
    fewer, more = sorted(parts, key=lambda part: part.left_out / (part.rows or 1))
    if not more.left_out or fewer.left_out == fewer.rows:
        return None
    chance = beta_exceeds(
        (fewer.left_out + 1, fewer.rows - fewer.left_out), (more.left_out, more.rows - more.left_out + 1)
    )
    return Unevenness(across, actions, more, fewer) if chance < level else None

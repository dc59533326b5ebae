"""Cuts every possible row into strata: by score, the proxy's hint, the baseline's action and amount."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, Ints, blocks, flagging_sign
from signoff.metrics.core.cells import Action
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Policy, Threshold

MAX_STRATA = 1000
_FINEST = 16  # bands start at this part of the smaller side of an edge
_FEWEST_ROWS = 8


@dataclass(frozen=True, kw_only=True)
class Layout:
    policy: Policy
    baseline: Policy | None = None
    edges: tuple[Threshold, ...]  # the last score of each band but the last, in the order of flagging
    hints: int = 1
    amounts: tuple[float, ...] = ()  # the largest total amount of a unit in each class but the last

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.edges) + 1, self.hints, len(self._rival_actions), len(self.amounts) + 1

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def places(self) -> tuple[Ints, ...]:
        """Return each stratum's band, hint, place among the baseline's actions, and class of amount."""
        return np.unravel_index(np.arange(len(self)), self.shape)

    def classes_of(self, totals: Floats) -> NDArray[np.int8]:
        """Return the class of each unit's total amount."""
        classes = np.zeros(len(totals), np.int8)
        for edge in self.amounts:
            classes += totals > edge
        return classes

    def strata(
        self, scores: Floats, hints: Any, baseline: Floats | None, classes: Any = None
    ) -> NDArray[np.int16]:
        """Return each row's stratum. `hints` is None without a proxy, and `classes` without amounts."""
        sign, (_, levels, rivals, amounts) = flagging_sign(self.policy.direction), self.shape
        edges, found = sign * np.array(self.edges), np.empty(len(scores), np.int16)
        for block in blocks(len(scores)):
            places = np.searchsorted(edges, sign * scores[block]) * levels
            places += 0 if hints is None or levels == 1 else hints[block]
            places *= rivals
            if self.baseline and baseline is not None:
                places += np.searchsorted(self._rival_actions, self.baseline.by_score(baseline[block]))
            if classes is not None:
                places = places * amounts + classes[block]
            found[block] = places
        return found

    def actions(self, policy: Policy | None = None) -> list[tuple[Action, Action]]:
        """Return each stratum's action under the policy, or another with these edges, and the baseline's."""
        last_scores = np.array([*self.edges, flagging_sign(self.policy.direction) * math.inf])
        own, (bands, _, rivals, _) = (policy or self.policy).by_score(last_scores), self.places
        return [
            (Action(own[band]), self._rival_actions[rival]) for band, rival in zip(bands, rivals, strict=True)
        ]

    def own_actions(self, policy: Policy | None = None) -> Ints:
        """Return the first of each stratum's `actions`."""
        return np.array([own for own, _ in self.actions(policy)])

    def largest_amounts(self, cap: float) -> Floats:
        """Return the most that a unit in each stratum counts for."""
        return np.asarray(np.minimum([*self.amounts, cap], cap)[self.places[3]])

    @property
    def _rival_actions(self) -> tuple[Action, ...]:
        return KINDS[self.baseline.kind].actions if self.baseline else (Action.FLAG,)


def edges_of(policies: Sequence[Policy], more: Sequence[float] = ()) -> tuple[float, ...]:
    edges = {edge for policy in policies for edge in policy.edges if edge is not None}
    return tuple(sorted(edges.union(more), reverse=policies[0].direction == "higher"))


def amount_classes(cap: float) -> tuple[float, ...]:
    """Return edges that triple up to the cap and once beyond it, since an amount above it counts in full."""
    return tuple(float(f"{cap * 3.0**power:.12g}") for power in range(-3, 2))


def doubling_edges(policy: Policy, scores: Floats, most: int) -> list[float]:
    """Return the edges of bands that double in size away from each edge of the policy."""
    sign = flagging_sign(policy.direction)
    ordered = np.sort(sign * scores)
    cuts = np.searchsorted(ordered, sign * np.array(edges_of([policy])), "right").tolist() or [0]
    ends, growth = [0, *cuts, len(ordered)], 2
    while True:
        ranks = []
        for at, cut in enumerate(cuts):
            above, below = (stop - start for start, stop in pairwise(ends[at : at + 3]))
            first = max(min(above or below, below or above) // _FINEST, _FEWEST_ROWS)
            # Between two edges, each has half of the room.
            for way, room in ((-1, above / (1 + (at > 0))), (1, below / (1 + (at + 1 < len(cuts))))):
                reach = first
                while 1.4 * reach < room:
                    ranks.append(cut + way * reach)
                    reach = growth * reach + first
        if len(ranks) <= max(most, 2 * len(cuts)):
            return [float(sign * ordered[rank - 1]) + 0.0 for rank in ranks]
        growth *= 2

"""A policy, and the counts that it gives.

The three kinds are one rule with two cuts through the ranked cases: flag down to the first, abstain
down to the second, clear the rest. A threshold has no room between the cuts. A selective policy
calls flagging answering, and never clears.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, WithJsonSchema

from signoff.metrics.core.cases import Direction, Floats, Mask
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS, Kind

Threshold: TypeAlias = Annotated[
    float,
    PlainSerializer(lambda value: str(value) if math.isinf(value) else value, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf"]}]}),
]


def cell_counts(table: CountTable, flag_cut: Any, clear_cut: Any, cells: tuple[Cell, ...]) -> Any:
    """The cases in some cells. Each cut is a candidate's index, or an array or slice of them."""
    total: Any = 0
    for running, one_class in ((table.tp, POSITIVES), (table.fp, NEGATIVES)):
        flagged, abstained, cleared = (cell in cells for cell in one_class)
        if cleared:
            total = total + running[-1]
        for cut, above, below in ((flag_cut, flagged, abstained), (clear_cut, abstained, cleared)):
            if above != below:
                total = total + running[cut] if above else total - running[cut]
    return total


def second_cut(table: CountTable, kind: Kind, flag_cut: Any) -> Any:
    """Where clearing starts for a policy that has only one threshold."""
    return flag_cut if Action.CLEAR in KINDS[kind].actions else len(table)


@dataclass(frozen=True)
class Policy:
    """Flag when score >= threshold (<= if lower scores are positive). None flags nothing."""

    kind: Kind
    direction: Direction
    threshold: Threshold | None
    abstain_from: Threshold | None = None

    def __post_init__(self) -> None:
        if self.kind == "band" and self.abstain_from is None:  # a band with no reviews
            object.__setattr__(self, "abstain_from", self.threshold)

    @classmethod
    def at(cls, table: CountTable, kind: Kind, flag_cut: int, clear_cut: int) -> "Policy":
        abstain_from = table.threshold(clear_cut) if kind == "band" else None
        return cls(kind, table.direction, table.threshold(flag_cut), abstain_from)

    @property
    def edges(self) -> tuple[float | None, ...]:
        """The thresholds that can be set: two in a band, else one."""
        return (self.threshold, self.abstain_from)[: KINDS[self.kind].edges]

    @property
    def review_from(self) -> float | None:
        """None unless a band has room between its edges."""
        return None if self.abstain_from == self.threshold else self.abstain_from

    def edge_cuts(self, table: CountTable) -> list[int]:
        return [table.cut(edge) for edge in self.edges]

    def cuts(self, table: CountTable) -> tuple[int, int]:
        flag_cut = table.cut(self.threshold)
        if self.kind == "band":
            return flag_cut, table.cut(self.abstain_from)
        return flag_cut, second_cut(table, self.kind, flag_cut)

    def counts(self, table: CountTable) -> tuple[int, ...]:
        """The cases in each of the six cells."""
        cuts = self.cuts(table)
        return tuple(int(cell_counts(table, *cuts, (cell,))) for cell in Cell)

    def reach(self) -> tuple[float, float]:
        """The last scores that could be flagged, and that could be flagged or abstained on."""
        first = math.inf if self.direction == "higher" else -math.inf
        second = {"threshold": self.threshold, "band": self.abstain_from, "selective": -first}[self.kind]
        return first if self.threshold is None else self.threshold, first if second is None else second

    def actions(self, scores: Floats) -> NDArray[np.int8]:
        """The `Action` for each score."""
        taken = np.zeros(len(scores), np.int8)
        for edge, (above, below) in zip(self.edges, pairwise(KINDS[self.kind].actions), strict=True):
            taken += ~self._reaches(scores, edge) * np.int8(below - above)
        return taken

    def cells(self, scores: Floats, positive: Mask) -> NDArray[np.int8]:
        """The `Cell` of each case: `Action.cells`, for whole columns."""
        return self.actions(scores) * np.int8(2) + ~positive

    def _reaches(self, scores: Floats, threshold: float | None) -> Mask:
        if threshold is None:
            return np.zeros(len(scores), np.bool_)
        return scores >= threshold if self.direction == "higher" else scores <= threshold

"""A policy, and the counts that it gives.

The three kinds are one rule with two cuts through the ranked cases: flag down to the first, abstain
down to the second, clear the rest. A threshold has no room between the cuts. A selective policy
calls flagging answering, and never clears.

A policy may also have rules, whose actions overrule the score, and edges for each value of a column.
`Policy.actions` is the one place where rows get their action from all of these.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, WithJsonSchema

from signoff.metrics.core.cases import BY_SCORE, Cases, Direction, Floats, Mask, blocks
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS, Kind

Threshold: TypeAlias = Annotated[
    float,
    PlainSerializer(lambda value: str(value) if math.isinf(value) else value, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf"]}]}),
]


def cell_counts(table: CountTable, flag_cut: Any, clear_cut: Any, cells: tuple[Cell, ...]) -> Any:
    """Count the cases in some cells. Each cut is a candidate's index, or an array or slice of them."""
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
    """Return where clearing starts for a policy that has only one threshold."""
    return flag_cut if Action.CLEAR in KINDS[kind].actions else len(table)


def _in_any_case(value: str) -> tuple[str, ...]:
    """Return a value and its equals. Each library gives true and false its own letter case."""
    is_truth = value.lower() in ("true", "false")
    return (value, value.lower(), value.title(), value.upper()) if is_truth else (value,)


@dataclass(frozen=True)
class Edges:
    threshold: Threshold | None
    abstain_from: Threshold | None = None


@dataclass(frozen=True)
class Policy:
    """Flag when score >= threshold (<= if lower scores are positive). None flags nothing."""

    kind: Kind
    direction: Direction
    threshold: Threshold | None
    abstain_from: Threshold | None = None
    by: str | None = None  # the column whose values have edges of their own
    groups: dict[str, Edges] | None = field(default=None, hash=False)
    closed: bool | None = None  # there are no overall edges, so a row that would need them has no action
    action: str | None = None  # the column that overrules the score
    spellings: dict[str, tuple[str, ...]] | None = field(default=None, hash=False)  # of its actions
    rule: str | None = None  # the rules, in the user's words

    def __post_init__(self) -> None:
        if self.kind == "band" and self.abstain_from is None:  # a band with no reviews
            object.__setattr__(self, "abstain_from", self.threshold)

    @classmethod
    def at(cls, table: CountTable, kind: Kind, flag_cut: int, clear_cut: int) -> "Policy":
        abstain_from = table.threshold(clear_cut) if kind == "band" else None
        return cls(kind, table.direction, table.threshold(flag_cut), abstain_from)

    @property
    def is_plain(self) -> bool:
        """Say whether a row's score alone decides it, so that a count table gives the cells."""
        return not (self.by or self.action)

    @property
    def uses_scores(self) -> bool:
        return bool(self.groups) or not self.closed

    def of(self, value: str | None) -> "Policy":
        """Return the plain policy that decides the scores of one value of `by`."""
        own = self.groups[key] if self.groups and (key := self._key(value)) is not None else self
        return Policy(self.kind, self.direction, own.threshold, own.abstain_from)

    def covers(self, value: str | None) -> bool:
        return not self.closed or self._key(value) is not None

    def spellings_of(self, value: str) -> list[str]:
        """Return the ways to write a value of `by` that lead to its edges."""
        return [each for each in _in_any_case(value) if self._key(each) == value]

    def _key(self, value: str | None) -> str | None:
        return next((each for each in _in_any_case(value or "") if each in (self.groups or ())), None)

    def with_edges(self, moved: Callable[["Policy"], "Policy"]) -> "Policy":
        """Return this policy with each of its plain policies changed in the same way."""
        overall, own = moved(self.of(None)), {value: moved(self.of(value)) for value in self.groups or ()}
        groups = self.groups and {value: Edges(to.threshold, to.abstain_from) for value, to in own.items()}
        return replace(self, threshold=overall.threshold, abstain_from=overall.abstain_from, groups=groups)

    @property
    def edges(self) -> tuple[float | None, ...]:
        """Return the thresholds that can be set: two in a band, else one."""
        return (self.threshold, self.abstain_from)[: KINDS[self.kind].edges]

    @property
    def review_from(self) -> float | None:
        """Return the score from which cases are reviewed, if a band has room between its edges."""
        return None if self.abstain_from == self.threshold else self.abstain_from

    def edge_cuts(self, table: CountTable) -> list[int]:
        return [table.cut(edge) for edge in self.edges]

    def cuts(self, table: CountTable) -> tuple[int, int]:
        flag_cut = table.cut(self.threshold)
        if self.kind == "band":
            return flag_cut, table.cut(self.abstain_from)
        return flag_cut, second_cut(table, self.kind, flag_cut)

    def counts(self, table: CountTable) -> tuple[int, ...]:
        """Count the cases in each of the six cells."""
        flag_cut, clear_cut = self.cuts(table)
        running = [(0, 0), *((int(table.tp[cut]), int(table.fp[cut])) for cut in (flag_cut, clear_cut, -1))]
        return tuple(to[at] - start[at] for start, to in pairwise(running) for at in (0, 1))

    def reach(self) -> tuple[float, float]:
        """Return the last scores that could be flagged, and that could be flagged or abstained on."""
        first = math.inf if self.direction == "higher" else -math.inf
        second = {"threshold": self.threshold, "band": self.abstain_from, "selective": -first}[self.kind]
        return first if self.threshold is None else self.threshold, first if second is None else second

    def actions(self, cases: Cases) -> NDArray[np.int8]:
        """Return each case's `Action`: that of its rule, or else what its group's edges make of its score."""
        if self.groups:
            assert cases.segments
            own = [self.of(value).edges for value in cases.segments.values]
            edges = np.array(own, np.float64).reshape(-1, len(self.edges))  # no score reaches a NaN
            taken = np.empty(len(cases.scores), np.int8)
            for block in blocks(len(taken)):
                taken[block] = self._by_edges(cases.scores[block], edges[cases.segments.codes[block]].T)
        else:
            taken = self.by_score(cases.scores)
        if self.action:
            assert cases.actions is not None
            np.copyto(taken, cases.actions, where=cases.actions != BY_SCORE)
        return taken

    def leaves_undecided(self, cases: Cases) -> Mask:
        """Say which cases have no rule and lack a score or an edge, so that `actions` only guesses."""
        lacks_edge_or_score = np.isnan(cases.scores) | (not self.uses_scores)
        return lacks_edge_or_score & (cases.actions == BY_SCORE) if self.action else lacks_edge_or_score

    def by_score(self, scores: Floats) -> NDArray[np.int8]:
        """Return the `Action` that the overall edges give each score."""
        return self._by_edges(scores, self.edges)

    def _by_edges(self, scores: Floats, edges: Any) -> NDArray[np.int8]:
        taken = np.zeros(len(scores), np.int8)
        for edge, (above, below) in zip(edges, pairwise(KINDS[self.kind].actions), strict=True):
            taken += ~self._reaches(scores, edge) * np.int8(below - above)
        return taken

    def cells(self, cases: Cases) -> NDArray[np.int8]:
        """Return the `Cell` of each case, as `Action.cells` does for one."""
        return self.actions(cases) * np.int8(2) + ~cases.positive

    def _reaches(self, scores: Floats, threshold: Floats | float | None) -> Mask:
        if threshold is None:
            return np.zeros(len(scores), np.bool_)
        return scores >= threshold if self.direction == "higher" else scores <= threshold

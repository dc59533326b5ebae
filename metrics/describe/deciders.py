"""What each part of a policy decided: its rules, and each segment's edges."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.core.cases import BY_SCORE, Cases, blocks
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.policy import Policy, Threshold


@dataclass(frozen=True)
class Segment:
    """The rows of one value of `by` that their scores decided. With no `by`, the value is None."""

    value: str | None
    cells: tuple[int, ...]
    spans: tuple[tuple[Threshold, Threshold] | None, ...]  # the lowest and highest score of each action


@dataclass(frozen=True)
class Deciders:
    rules: tuple[int, ...]  # the cells of the rows that the action column decided
    segments: tuple[Segment, ...]

    def others(self, policy: Policy) -> list[int]:
        """Return the cells of the rows that the overall edges decided."""
        rest = [each.cells for each in self.segments if each.value not in (policy.groups or ())]
        return [sum(cells[cell] for cells in rest) for cell in Cell]


def deciders(cases: Cases, policy: Policy) -> Deciders:
    segments = cases.segments if policy.by else None
    values: tuple[str | None, ...] = segments.values if segments else (None,)
    size, cells = (len(values) + 1) * len(Cell), policy.cells(cases)
    counts = np.zeros(size, np.int64)
    lowest, highest = np.full(size // 2, np.inf), np.full(size // 2, -np.inf)
    for block in blocks(len(cells)):
        parts = segments.codes[block] if segments else np.zeros(len(cells[block]), np.int32)
        if cases.actions is not None:
            parts = np.where(cases.actions[block] == BY_SCORE, parts, len(values))
        keys = parts * len(Cell) + cells[block]
        each = None if cases.counts is None else cases.counts[block]
        counts += np.bincount(keys, each, size).astype(np.int64)
        scores = np.nan_to_num(cases.scores[block], posinf=np.inf, neginf=-np.inf)  # a rule needs no span
        np.minimum.at(lowest, keys // 2, scores)
        np.maximum.at(highest, keys // 2, scores)
    *own, rules = map(tuple, counts.reshape(-1, len(Cell)).tolist())
    spans = [(low, high) if low <= high else None for low, high in np.stack([lowest, highest], 1).tolist()]
    found = (
        Segment(value, own[at], tuple(spans[at * len(Action) : (at + 1) * len(Action)]))
        for at, value in enumerate(values)
    )
    return Deciders(rules, tuple(each for each in found if any(each.cells)))

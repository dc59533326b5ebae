"""Which of a selective task's classes are taken for which."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.policy import Policy

CLASSES_PICTURED = 12


@dataclass(frozen=True)
class Picture:
    """A row for each of these classes. The columns are the same classes, any other answer, and none."""

    classes: tuple[str, ...]  # all, or else those with most part in wrong answers
    counts: tuple[tuple[int, ...], ...]
    shares: tuple[tuple[float, ...], ...]  # of the row, in service


def picture(cases: Cases, policy: Policy) -> Picture | None:
    if cases.truth is None or cases.predicted is None:
        return None
    names, truths, answers = cases.truth.values, cases.truth.codes, cases.predicted.codes
    cells = policy.cells(cases)
    wrong, each = cells == Cell.FP, cases.each
    weights = each if cases.weights is None else each * cases.weights
    involved = np.add(*(np.bincount(codes[wrong], weights[wrong], len(names)) for codes in (truths, answers)))
    present = np.flatnonzero(np.bincount(truths))
    shown = np.sort(present[np.argsort(-involved[present], kind="stable")[:CLASSES_PICTURED]])
    size, places = len(shown), np.full(len(names), len(shown), np.int16)
    places[shown] = np.arange(size)
    keys = places[truths] * (size + 2) + np.where(cells <= Cell.FP, places[answers], size + 1)
    counts, masses = (
        np.bincount(keys, values, (size + 1) * (size + 2)).reshape(size + 1, -1)[:size]
        for values in (each, weights)
    )
    return Picture(
        tuple(names[at] for at in shown),
        tuple(map(tuple, counts.astype(np.int64).tolist())),
        tuple(map(tuple, (masses / masses.sum(axis=1, keepdims=True)).tolist())),
    )

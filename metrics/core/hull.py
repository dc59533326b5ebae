"""The upper hull of (FP, TP): the only candidates that some costs make optimal.

Its edges are also the blocks of the isotonic regression of the labels on the scores.
"""

from typing import Any

import numpy as np

from signoff.metrics.core.cases import Ints


def vertices(tp: Ints, fp: Ints, rising: Ints) -> Ints:
    """The candidates at the vertices, the first and the last included. TP rises at those in `rising`."""
    last = len(tp) - 1
    candidates: Ints = np.concatenate([[0], rising[rising < last], [last]])
    exact = np.int64 if int(tp[-1]) * int(fp[-1]) < 2**62 else object
    x, y = np.asarray(fp[candidates], exact), np.asarray(tp[candidates], exact)
    # Each pass drops every point under the line between its neighbours, which about halves them.
    while len(candidates) > 64:
        keep = np.concatenate([[True], _bulges(x[:-2], y[:-2], x[1:-1], y[1:-1], x[2:], y[2:]), [True]])
        candidates, x, y = candidates[keep], x[keep], y[keep]
        if keep.all():
            return np.asarray(candidates)
        if keep.mean() > 0.9:
            break
    stack: list[tuple[int, int, int]] = []
    for point in zip(x.tolist(), y.tolist(), candidates.tolist(), strict=True):
        while len(stack) > 1 and not _bulges(*stack[-2][:2], *stack[-1][:2], *point[:2]):
            stack.pop()
        stack.append(point)
    return np.array([candidate for *_, candidate in stack])


def _bulges(x0: Any, y0: Any, x1: Any, y1: Any, x2: Any, y2: Any) -> Any:
    return (y1 - y0) * (x2 - x1) > (y2 - y1) * (x1 - x0)

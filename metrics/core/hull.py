"""The upper hull of (FP, TP): the only candidates that some costs make optimal.

Its edges are also the blocks of the isotonic regression of the labels on the scores.
"""

import numpy as np

from signoff.metrics.core.cases import Ints


def vertices(tp: Ints, fp: Ints, rising: Ints) -> Ints:
    """The candidates at the vertices, the first and the last included. TP rises at those in `rising`."""
    last = len(tp) - 1
    candidates: Ints = np.concatenate([[0], rising[rising < last], [last]])
    x, y = fp[candidates], tp[candidates]
    # Each pass drops every point that is plainly under the line between its neighbours, about half of them.
    while len(candidates) > 64:
        across, up = (np.diff(running).astype(np.float64) for running in (x, y))
        before, after = up[:-1] * across[1:], up[1:] * across[:-1]
        may_bulge = (before > after) | ((before == after) & (before >= 2**53))
        keep = np.concatenate([[True], may_bulge, [True]])
        candidates, x, y = candidates[keep], x[keep], y[keep]
        if keep.mean() > 0.9:
            break
    stack: list[tuple[int, int, int]] = []
    for point in zip(x.tolist(), y.tolist(), candidates.tolist(), strict=True):
        while len(stack) > 1 and not _bulges(*stack[-2][:2], *stack[-1][:2], *point[:2]):
            stack.pop()
        stack.append(point)
    return np.array([candidate for *_, candidate in stack])


def _bulges(x0: int, y0: int, x1: int, y1: int, x2: int, y2: int) -> bool:
    return (y1 - y0) * (x2 - x1) > (y2 - y1) * (x1 - x0)

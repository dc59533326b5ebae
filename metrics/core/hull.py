"""The upper hull of (FP, TP): the only candidates that some costs make optimal.

Its edges are also the blocks of the isotonic regression of the labels on the scores.
"""

import numpy as np

from signoff.metrics.core.cases import Ints, blocks


def vertices(tp: Ints, fp: Ints, rising: Ints) -> Ints:
    """Return the candidates at the vertices, the first and the last included.

    TP rises at those in `rising`.
    """
    last = len(tp) - 1
    pieces = [_thinned(tp, fp, rising[block]) for block in blocks(len(rising))]
    inner = np.concatenate([rising[:0], *pieces])
    candidates = _thinned(tp, fp, np.concatenate([[0], inner[inner < last], [last]]))
    x, y = fp[candidates], tp[candidates]
    stack: list[tuple[int, int, int]] = []
    for point in zip(x.tolist(), y.tolist(), candidates.tolist(), strict=True):
        while len(stack) > 1 and not _bulges(*stack[-2][:2], *stack[-1][:2], *point[:2]):
            stack.pop()
        stack.append(point)
    return np.array([candidate for *_, candidate in stack])


def _thinned(tp: Ints, fp: Ints, candidates: Ints) -> Ints:
    """Drop the points that are plainly under the line between their neighbours, about half in each pass."""
    while len(candidates) > 64:
        across, up = (np.diff(running[candidates]).astype(np.float64) for running in (fp, tp))
        before, after = up[:-1] * across[1:], up[1:] * across[:-1]
        may_bulge = (before > after) | ((before == after) & (before >= 2**53))
        candidates = np.compress(np.concatenate([[True], may_bulge, [True]]), candidates)
        if may_bulge.mean() > 0.9:
            break
    return candidates


def _bulges(x0: int, y0: int, x1: int, y1: int, x2: int, y2: int) -> bool:
    return (y1 - y0) * (x2 - x1) > (y2 - y1) * (x1 - x0)

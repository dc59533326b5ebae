"""A bound on a rate when rows come in clusters: Gaffke's bound for a ratio. Approximate."""

import math

import numpy as np

from signoff.metrics.cases import Floats, Ints


def distinct_rows(matrix: Ints, weights: Ints | None = None) -> tuple[Ints, Ints]:
    """The distinct rows of a matrix of counts, in order, and the weight of each."""
    shape = [int(top) + 1 for top in matrix.max(axis=0)]
    if math.prod(shape) < 2**62:  # one integer a row sorts far faster than whole rows
        keys, place = np.unique(np.ravel_multi_index(tuple(matrix.T), shape), return_inverse=True)
        rows = np.column_stack(np.unravel_index(keys, shape))
    else:
        rows, place = np.unique(matrix, axis=0, return_inverse=True)
    return rows, np.bincount(place, weights).astype(np.int64)


def upper_bound(events: Ints, sizes: Ints, clusters: Ints, delta: float) -> float:
    """The 1 - delta quantile of Σwe / Σwm under flat Dirichlet weights.

    `clusters[j]` clusters have `events[j]` events among `sizes[j]` cases. One phantom cluster, as
    large as the largest and all events, stands for those not seen.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtri

    if (events == sizes).all():
        return 1.0
    largest = sizes.max()
    pairs, weights = distinct_rows(
        np.column_stack([np.append(events, largest), np.append(sizes, largest)]), np.append(clusters, 1)
    )
    counts = weights.astype(np.float64)

    def excess(rate: float) -> float:
        gaps = pairs[:, 0] - rate * pairs[:, 1]
        gaps /= math.sqrt((counts * gaps**2).sum())
        mean = float((counts * gaps).sum())
        if abs(mean) > 4 - math.log(delta):  # beyond even an exponential tail, only the sign matters
            return math.copysign(abs(mean) + 1, mean)
        if gaps.min() >= 0 or gaps.max() <= 0:
            return math.copysign(8, mean)
        # On the probit scale this is almost a line, so the root takes few steps.
        return float(ndtri(np.clip(_chance_positive(gaps, counts, mean), 1e-12, 1 - 1e-12)) - ndtri(delta))

    return float(brentq(excess, 0, 1, xtol=1e-18, rtol=1e-11))


def _chance_positive(gaps: Floats, counts: Floats, mean: float) -> float:
    """P(Σ gap × Gamma(count) > 0), by Gil-Pelaez inversion with a trapezoid rule in log t."""
    step, start = 0.3 / max(3.0, abs(mean)), -9.0
    total = mean * math.exp(start) / math.expm1(step)  # below the grid the integrand is mean × t
    while start < 30:
        scaled = np.exp(start + step * np.arange(32))[:, None] * gaps
        modulus = np.exp(-0.5 * (np.log1p(scaled**2) * counts).sum(axis=1))
        total += float((modulus * np.sin((np.arctan(scaled) * counts).sum(axis=1))).sum())
        if modulus[-1] < 1e-13:
            break
        start += 32 * step
    return 0.5 + step * total / math.pi

"""A bound on a rate when rows come in clusters: Gaffke's bound for a ratio. Approximate."""

import math

import numpy as np

from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.designs.sample import distinct_rows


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
        return float(ndtri(np.clip(_chance_positive(gaps, counts), 1e-14, 1 - 1e-14)) - ndtri(delta))

    return float(brentq(excess, 0, 1, xtol=1e-18, rtol=1e-11))


def _chance_positive(gaps: Floats, counts: Floats) -> float:
    """P(Σ gap × Gamma(count) > 0) at unit variance, by Gil-Pelaez inversion.

    A trapezoid rule in u, where t = exp(u - exp(-u)), covers every scale of t in a few hundred points.
    """
    from scipy.special import erfc

    step, total = 1 / 32, 0.0
    for u in np.arange(-112, 1040).reshape(6, -1) * step:
        taper = np.exp(-u)
        scaled = np.exp(u - taper)[:, None] * gaps
        squared = scaled**2
        modulus = np.exp(-0.5 * (np.log1p(squared) @ counts))
        # With few events among many clusters the integrand turns faster than any grid can follow.
        # Those turns cancel, so they are faded out: sampled, they would not.
        turning = (scaled / (1 + squared)) @ counts
        faded = modulus * erfc((np.abs(turning) - 60) / 11) / 2
        total += float((faded * np.sin(np.arctan(scaled) @ counts)) @ (1 + taper))
        if modulus[-1] < 1e-15:
            break
    return 0.5 + step * total / math.pi

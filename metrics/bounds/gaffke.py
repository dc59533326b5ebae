"""Gaffke's bound on a ratio Σe / Σm over independent units: rows, clusters, or pairs of two models' actions.

To test that it is at most r, each unit gets the gap e − r·m, and one phantom unit the largest gap that
any could have. The p-value is the chance that Σ gap × an exponential weight is above 0. For rows that
are right or wrong this is Clopper-Pearson.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from signoff.metrics.bounds.roots import falling_root
from signoff.metrics.core.cases import Floats

MOST_GAPS = 1024
_STEP = 1 / 32
# A trapezoid rule in u, where t = exp(u - exp(-u)), covers every scale of t in a few hundred points.
_NODES = [
    (np.exp(u - np.exp(-u))[:, None], 1 + np.exp(-u)) for u in np.arange(-112, 1040).reshape(6, -1) * _STEP
]


class Units(NamedTuple):
    """`alike[j]` units have `totals[j]` over `sizes[j]` cases, exactly or on average."""

    totals: Floats
    sizes: Floats
    alike: Floats
    spread: tuple[Floats, Floats, Floats] | None = None  # the total's variance, the covariance, the size's

    def mirrored(self) -> "Units":
        spread = self.spread and (self.spread[0], -self.spread[1], self.spread[2])
        return Units(-self.totals, self.sizes, self.alike, spread)

    def gaps(self, rate: float) -> tuple[Floats, Floats]:
        """Return the units' gaps from a rate, and how many units have each.

        Units that vary stand at two points with their mean and variance.
        """
        means = self.totals - rate * self.sizes
        if self.spread is None:
            return means, self.alike
        of_total, together, of_size = self.spread
        deviations = np.sqrt(np.maximum(of_total - 2 * rate * together + rate**2 * of_size, 0))
        return np.concatenate([means - deviations, means + deviations]), np.tile(self.alike / 2, 2)


def upper_bound(totals: Any, sizes: Any, alike: Any, delta: float, *, most_gaps: float = MOST_GAPS) -> float:
    """Bound a ratio from above, with a phantom as large as the largest unit, at 1 for each case."""
    largest = float(sizes.max())
    return ratio_bound(distinct_units(totals, sizes, alike), [(largest, largest)], delta, most_gaps)


def distinct_units(totals: Any, sizes: Any, alike: Any) -> Units:
    units, place = np.unique(totals + 1j * sizes, return_inverse=True)
    return Units(units.real, units.imag, np.bincount(place, alike).astype(np.float64))


def ratio_bound(
    units: Units, phantoms: Sequence[tuple[float, float]], delta: float, most_gaps: float = MOST_GAPS
) -> float:
    """Bound a ratio from above.

    `phantoms` are the totals and sizes among which the worst possible unit lies.
    """
    counted = units.sizes > 0
    least = float((units.totals[counted] / units.sizes[counted]).min())
    worst = max(total / size for total, size in phantoms if size)
    if worst - least <= 1e-15 * abs(worst):
        return worst

    def with_phantom(rate: float) -> tuple[Floats, Floats]:
        gaps, counts = units.gaps(rate)
        return np.append(gaps, max(total - rate * size for total, size in phantoms)), np.append(counts, 1)

    total, size = max(phantoms)
    cases = float((units.alike * units.sizes).sum()) + size
    centre = (float((units.alike * units.totals).sum()) + total) / cases
    return root_of_test(with_phantom, (least, worst), centre, cases, delta, most_gaps)


def root_of_test(
    with_phantom: Callable[[float], tuple[Floats, Floats]],
    within: tuple[float, float],
    centre: float,
    cases: float,
    delta: float,
    most_gaps: float = MOST_GAPS,
) -> float:
    """Find the rate at which the p-value is δ, starting from a ratio of `centre` over so many cases."""
    gaps, counts = with_phantom(centre)
    spread = math.sqrt((counts * gaps**2).sum()) / cases or 1.0
    return falling_root(
        lambda rate: excess(*with_phantom(rate), delta, most_gaps),
        *within,
        guess=centre - NormalDist().inv_cdf(delta) * spread,
        slope=-1 / spread,
    )


def excess(gaps: Floats, counts: Floats, delta: float, most_gaps: float = MOST_GAPS) -> float:
    """Return how far the p-value lies above δ on the probit scale, where its root takes few steps."""
    gaps = gaps / (math.sqrt((counts * gaps**2).sum()) or 1)
    mean, normal = float((counts * gaps).sum()), NormalDist()
    if abs(mean) > 4 - math.log(delta):  # beyond even an exponential tail, only the sign matters
        return math.copysign(abs(mean) + 1, mean)
    if gaps.min() >= 0 or gaps.max() <= 0:
        return math.copysign(8, mean)
    chance = _chance_positive(*(_on_grid(gaps, counts) if len(gaps) > most_gaps else (gaps, counts)))
    return normal.inv_cdf(min(max(chance, 1e-14), 1 - 1e-14)) - normal.inv_cdf(delta)


def _on_grid(gaps: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Share each gap between its neighbours on a grid, which keeps the mean and adds a little spread."""
    grid, step = np.linspace(gaps.min(), gaps.max(), MOST_GAPS, retstep=True)
    below = np.minimum(((gaps - grid[0]) / step).astype(np.int64), MOST_GAPS - 2)
    upward = counts * np.clip((gaps - grid[below]) / step, 0, 1)
    shared = np.bincount(below, counts - upward, MOST_GAPS) + np.bincount(below + 1, upward, MOST_GAPS)
    return grid[shared > 0], shared[shared > 0].astype(np.float64)


def _chance_positive(gaps: Floats, counts: Floats) -> float:
    """Return P(Σ gap × Gamma(count) > 0) at unit variance, by Gil-Pelaez inversion."""
    from scipy.special import erfc

    total = 0.0
    for scales, weights in _NODES:
        scaled = scales * gaps
        squared = scaled**2
        modulus = np.exp(-0.5 * (np.log1p(squared) @ counts))
        # With few events among many clusters the integrand turns faster than any grid can follow.
        # Those turns cancel, so they are faded out: sampled, they would not.
        turning = (scaled / (1 + squared)) @ counts
        faded = modulus * erfc((np.abs(turning) - 60) / 11) / 2
        total += float((faded * np.sin(np.arctan(scaled) @ counts)) @ weights)
        if modulus[-1] < 1e-15:
            break
    return 0.5 + _STEP * total / math.pi

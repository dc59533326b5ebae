"""Populations whose true rates are known, to hold bounds and certificates against."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from signoff.metrics.core.cases import Cases, Floats, Ints
from signoff.metrics.core.counts import CountTable

_STRIPS = 8000


@dataclass(frozen=True)
class ErrorCurve:
    """A row at uniform quantile u scores 1 - u, and is an error (a negative) with chance `error(u)`."""

    error: Callable[[Floats], Floats]
    levels: int | None = None  # scores are rounded up to so many tied values

    @cached_property
    def _chances(self) -> Floats:
        return self.error((np.arange(_STRIPS) + 0.5) / _STRIPS)

    @cached_property
    def _errors_above(self) -> Floats:
        return np.append(0, np.cumsum(self._chances)) / _STRIPS

    def sample(self, rng: np.random.Generator, rows: int) -> Cases:
        u = rng.random(rows)
        scores = 1 - (np.floor(u * self.levels) / self.levels if self.levels else u)
        return Cases(scores, rng.random(rows) >= self._chances[(u * _STRIPS).astype(int)])

    def coverage(self, threshold: Any) -> Any:
        if not self.levels:
            return 1 - threshold
        reached = np.floor((1 - threshold) * self.levels + 1e-9) + 1
        return np.minimum(reached / self.levels, 1)

    def flagged(self, threshold: Any) -> tuple[Any, Any]:
        """The shares of the population that are true and false positives."""
        coverage = self.coverage(threshold)
        wrong = np.interp(coverage * _STRIPS, np.arange(_STRIPS + 1), self._errors_above)
        return coverage - wrong, wrong

    def rates(self, threshold: Any) -> dict[str, Any]:
        (tp, fp), (positives, negatives) = self.flagged(threshold), self.flagged(0.0)
        return {
            "risk": fp / (tp + fp),
            "precision": tp / (tp + fp),
            "recall": tp / positives,
            "false_positive_rate": fp / negatives,
        }

    def cells(self, threshold: float, abstain_from: float) -> Floats:
        """The population's share in each of a band's six cells."""
        return np.diff([(0, 0), *map(self.flagged, (threshold, abstain_from, 0.0))], axis=0).ravel()

    def best_coverage(self, limit: float) -> float:
        thresholds = np.arange(_STRIPS) / _STRIPS
        return float(self.coverage(thresholds[self.rates(thresholds)["risk"] <= limit].min()))


def _flat(u: Floats) -> Floats:
    """Every threshold just breaks a 5% limit, which is the hardest case for a certificate."""
    return np.full_like(u, 0.05001)


def _rising(u: Floats) -> Floats:
    return 0.002 + 0.6 * u**4


SLOPED = {
    "Rising": ErrorCurve(_rising),
    "Confidently wrong": ErrorCurve(lambda u: np.where(u < 0.005, 0.6, _rising(u))),
    "Tied": ErrorCurve(_rising, levels=8),
    "Linear": ErrorCurve(lambda u: 0.01 + 0.22 * u),
    "Non-monotone": ErrorCurve(lambda u: 0.004 + 0.5 * u**4 + 0.22 * ((u > 0.2) & (u < 0.27))),
}
CURVES = {"Flat": ErrorCurve(_flat), "Flat and tied": ErrorCurve(_flat, levels=101), **SLOPED}


@dataclass(frozen=True)
class Clusters:
    """Each cluster is of one kind: (its chance, its rows, the error rate within it)."""

    count: int
    kinds: tuple[tuple[float, int, float], ...]

    @property
    def error_rate(self) -> float:
        chance, size, rate = np.array(self.kinds).T
        return float((chance * size) @ rate / (chance @ size))

    def sample(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The errors and the rows of each cluster."""
        _, size, rate = rng.choice(np.array(self.kinds), self.count, p=[kind[0] for kind in self.kinds]).T
        return rng.binomial(size.astype(np.int64), rate), size.astype(np.int64)


CLUSTERS = {
    "Single rows": Clusters(300, ((1, 1, 0.05),)),
    "A few bad clusters": Clusters(50, ((0.9, 20, 0.02), (0.1, 20, 0.3))),
    "All or nothing": Clusters(100, ((0.95, 20, 0), (0.05, 20, 1))),
    "Large ones worse": Clusters(200, ((0.6, 3, 0.01), (0.3, 15, 0.03), (0.07, 60, 0.05), (0.03, 60, 0.5))),
    "Rare giant": Clusters(100, ((0.995, 5, 0.02), (0.005, 500, 0.5))),
}


@dataclass(frozen=True)
class Binormal:
    """Unit normal scores, shifted up for the positives, which are a tenth of the rows."""

    shift: float
    baseline_shift: float
    correlation: float
    grid: float | None = None  # scores are rounded down to its multiples

    def sample(self, rng: np.random.Generator, positives: int) -> Cases:
        """With so many positives on average."""
        positive = rng.random(10 * positives) < 0.1
        own, apart = rng.normal(size=(2, len(positive)))
        other = self.correlation * own + (1 - self.correlation**2) ** 0.5 * apart
        scores = np.array([own + self.shift * positive, other + self.baseline_shift * positive])
        if self.grid:
            scores = np.floor(scores / self.grid) * self.grid
        return Cases(scores[0], positive, baseline=scores[1])

    @cached_property
    def truth(self) -> tuple[Floats, Floats]:
        """The AP and AUC of the model, and of the baseline."""
        return self._areas(self.shift), self._areas(self.baseline_shift)

    def _areas(self, shift: float) -> Floats:
        cuts = np.arange(12, -12, -(self.grid or 0.001))
        tp, fp = (
            np.round(rows * ndtr(mean - cuts)).astype(np.int64) for rows, mean in ((1e13, shift), (9e13, 0))
        )
        table = CountTable(cuts[1:], tp, fp)
        return np.array([table.average_precision, table.roc_auc])


BINORMAL = {
    "Weak": Binormal(1, 0.7, 0.5),
    "Strong": Binormal(3, 2.5, 0.7),
    "Near twins": Binormal(2, 1.95, 0.995),
    "Tied": Binormal(2, 1.5, 0.7, grid=1),
}

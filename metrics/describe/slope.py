"""The calibration slope and intercept: logistic regressions of the label on the log odds (Cox 1958)."""

import math
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Cases, Floats
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.describe.influence import sandwich, two_sided_z

_MOST_SCORES = 2**15  # beyond so many, neighbours are merged
_STEPS = 50


def slope_and_intercept(
    cases: Cases, counted: CountTable, alpha: float
) -> tuple[Estimate | None, Estimate | None]:
    """Return the slope, and the intercept at a slope of 1. Either is None if it has no finite value.

    Probabilities of exactly 0 and 1 have no log odds, and are left out.
    """
    from scipy.special import expit

    odds, positives, negatives = _log_odds(counted.in_service)
    is_plain = cases.clusters is None and cases.weights is None

    def fitted(with_slope: bool) -> Estimate | None:
        columns = np.stack([np.ones(len(odds)), odds][: 1 + with_slope])
        found = _fit(columns, 0 * odds if with_slope else odds, positives, negatives)
        if found is None:
            return None
        fit, inverse = found
        value, variance = float(fit[-1]), float(inverse[-1, -1])
        if not is_plain:
            own, is_finite = _logit(cases.scores)
            residuals = (cases.positive - expit(fit[0] + (value if with_slope else 1) * own)) * is_finite
            residuals *= inverse[1, 0] + inverse[1, 1] * own if with_slope else variance
            spread = sandwich(cases, residuals.__getitem__)
            variance = spread.widened(alpha) if spread else 0
        reach = two_sided_z(alpha) * math.sqrt(variance)
        return Estimate(
            n=counted.rows,
            value=round(value, 8),
            lower=round(value - reach, 8) if reach else None,
            upper=round(value + reach, 8) if reach else None,
            delta=alpha / 2,
            formula="wald/1" if is_plain else "sandwich/1",
            standing=Standing.APPROXIMATE if reach else Standing.DESCRIPTIVE,
        )

    if not (positives.any() and negatives.any()):
        return None, None
    of_positives, of_negatives = odds[positives > 0], odds[negatives > 0]
    classes_overlap = of_positives.min() < of_negatives.max() and of_negatives.min() < of_positives.max()
    return fitted(with_slope=True) if classes_overlap else None, fitted(with_slope=False)


def _logit(chances: Floats) -> tuple[Floats, np.ndarray]:
    """Return the log odds, with 0 in place of an infinite one, and which are finite."""
    is_finite = (chances > 0) & (chances < 1)
    inner = np.where(is_finite, chances, 0.5)
    return np.log(inner / (1 - inner)), is_finite


def _log_odds(table: CountTable) -> tuple[Floats, Floats, Floats]:
    """Return the distinct finite log odds, with the positives and the negatives at each."""
    rising = table.scores[::-1]
    first, last = len(table) - np.searchsorted(rising, 1), len(table) - np.searchsorted(rising, 0, "right")
    knots = np.append(np.arange(first, last, -(-len(table) // _MOST_SCORES)), last)
    odds = _logit(table.scores[(knots[:-1] + knots[1:] - 1) // 2])[0]
    odds = (odds + _logit(table.scores[(knots[:-1] + knots[1:]) // 2])[0]) / 2
    return odds, np.diff(table.tp[knots]) * 1.0, np.diff(table.fp[knots]) * 1.0


def _fit(
    columns: Floats, offset: Floats, positives: Floats, negatives: Floats
) -> tuple[Floats, Floats] | None:
    """Return the coefficients by Newton's method, and the inverse of their information."""
    from scipy.special import expit, log_expit

    def likelihood(at: Floats) -> float:
        odds = at @ columns + offset
        return float((positives * log_expit(odds) + negatives * log_expit(-odds)).sum())

    fit, rows = np.zeros(len(columns)), positives + negatives
    for _ in range(_STEPS):
        chances = expit(fit @ columns + offset)
        inverse: Any = np.linalg.pinv((columns * (rows * chances * (1 - chances))) @ columns.T)
        step = inverse @ (columns @ (positives - rows * chances))
        if np.abs(step).max() < 1e-10 * (1 + np.abs(fit).max()):
            return (fit, inverse) if inverse[-1, -1] > 0 else None
        floor = likelihood(fit) * (1 + 1e-12)
        while likelihood(fit + step) < floor:
            step /= 2
        fit += step
    return None

"""The share of positives that each stratum is believed to have. It steers, so it may be rough.

A stratum holds few validation rows, so its neighbours speak for it: this is a logistic regression that is
smooth over the bands, with a term for each hint, each action of the baseline and each class of amount.
"""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.core.cases import Cases, Floats, Ints
from signoff.metrics.draw.layout import Layout

# Standard deviations, in log odds, of what the model allows beforehand.
_BEND = 4.0  # the change of slope over one normal quantile of the ranking
_TERM = 3.0
_OWN = 0.25  # a stratum's departure from the rest of the model
_LEVEL = 30.0

SUREST = 1e-9  # no share is believed to be nearer than this to 0 or 1


@dataclass(frozen=True)
class Beliefs:
    shares: Floats
    doubt: Floats  # times independent standard normals, the error of the log odds

    def error_of(self, slopes: Floats) -> Floats:
        """Return the variance of each sum of slope × share. Strata are the last axis."""
        return np.asarray((((slopes * self.shares * (1 - self.shares)) @ self.doubt) ** 2).sum(axis=-1))


def believe(layout: Layout, cases: Cases, strata: Ints, sizes: Floats) -> Beliefs:
    """Fit each stratum's share of positives to the labelled cases.

    `strata` are those of the labelled cases, and `sizes` those of the pool.
    """
    from scipy.special import expit, ndtri

    bands, *others = layout.places
    counts = by_class(cases, strata, len(layout), weighted=False)
    offsets = _offsets(counts, by_class(cases, strata, len(layout), weighted=True))
    in_band = np.bincount(bands, sizes + counts.sum(axis=0)) + 1
    quantiles = ndtri((np.cumsum(in_band) - in_band / 2) / in_band.sum())
    # The bands' curve is a line plus a bend at each band, so that the prior is diagonal.
    widths = np.gradient(quantiles) if len(quantiles) > 1 else np.ones(1)
    centre = quantiles[np.argmax(np.bincount(bands, counts.min(axis=0)))]
    outward = np.where(quantiles >= centre, 1, -1)
    bends = np.maximum(outward * (quantiles[:, None] - quantiles), 0) * np.sqrt(widths) * _BEND
    features = np.column_stack(
        [
            np.full(len(layout), _LEVEL),
            _LEVEL * (quantiles[bands] - centre),
            _LEVEL * _typical_scores(cases.scores, bands[strata], quantiles)[bands],
            bends[bands],
            *(_TERM * np.eye(places.max() + 1)[places] for places in others if places.any()),
            _OWN * np.eye(len(layout))[:, counts.any(axis=0)],
        ]
    )
    terms, curvature = _fit(features, offsets, *counts)
    doubt = np.linalg.solve(np.linalg.cholesky(curvature), features.T).T
    return Beliefs(np.clip(expit(features @ terms), SUREST, 1 - SUREST), doubt)


def _typical_scores(scores: Floats, bands: Ints, quantiles: Floats) -> Floats:
    """Return each band's mean score, standardised. Scores that may be probabilities count as log odds."""
    from scipy.special import logit

    if scores.min() >= 0 and scores.max() <= 1:
        scores = logit(np.clip(scores, 1e-7, 1 - 1e-7))
    scores = np.clip(scores, -1e100, 1e100)
    rows, totals = (np.bincount(bands, each, len(quantiles)) for each in (None, scores))
    means = np.interp(quantiles, quantiles[rows > 0], totals[rows > 0] / rows[rows > 0])
    return np.asarray((means - means.mean()) / (means.std() or 1))


def by_class(cases: Cases, strata: Ints, size: int, *, weighted: bool) -> Floats:
    """Count the cases, or sum their weights, by [positive or negative][stratum]."""
    each = cases.each * cases.weights if weighted and cases.weights is not None else cases.each
    return np.bincount(strata + size * ~cases.positive, each, 2 * size).reshape(2, size).astype(np.float64)


def _offsets(counts: Floats, weights: Floats) -> Floats:
    """Return how far the rows as counted overstate the log odds in service."""
    both = counts.min(axis=0) > 0
    each = weights[:, both] / counts[:, both]
    offsets = np.log(each[1] / each[0])
    found = np.full(len(both), np.median(offsets) if both.any() else 0.0)
    found[both] = offsets
    return found


def _fit(features: Floats, offsets: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Return the mode under a standard normal prior, by Newton's method, and the curvature there."""
    from scipy.special import expit, log_expit

    def fitness(terms: Floats) -> float:
        odds = features @ terms + offsets
        return float(positives @ log_expit(odds) + negatives @ log_expit(-odds) - terms @ terms / 2)

    terms, rows = np.zeros(features.shape[1]), positives + negatives
    for _ in range(100):
        shares = expit(features @ terms + offsets)
        curvature = (features.T * rows * shares * (1 - shares)) @ features + np.eye(len(terms))
        slope = features.T @ (positives - rows * shares) - terms
        step = np.linalg.solve(curvature, slope)
        if slope @ step < 1e-8:
            break
        while fitness(terms + step) < fitness(terms):
            step /= 2
        terms = terms + step
    return terms, curvature

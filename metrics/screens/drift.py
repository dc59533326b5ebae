"""What has moved between two sets of rows under one policy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from signoff.metrics.bounds.design import design_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Floats
from signoff.metrics.core.cells import EVERY, POSITIVES
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS, MeasureName
from signoff.metrics.core.measures import RATES, Rate
from signoff.metrics.core.policy import Threshold

_PREVALENCE = {"prevalence": Rate(POSITIVES, EVERY, "both")}
_BY_ANSWER = {"answered_if_right": RATES["recall"], "answered_if_wrong": RATES["false_positive_rate"]}
_MARKERS = 1000  # scores at which two distributions are compared
_LEAST_SHARE = 1e-4  # stands for an empty tenth, whose logarithm would be infinite


@dataclass(frozen=True)
class Shift:
    measure: str
    then: Estimate
    now: Estimate
    moved: bool  # the two ranges do not overlap

    @classmethod
    def between(cls, measure: str, then: Estimate, now: Estimate) -> "Shift":
        return cls(measure, then, now, then.clearly_above(now) or now.clearly_above(then))

    @property
    def change(self) -> float | None:
        return None if self.then.value is None or self.now.value is None else self.now.value - self.then.value


def followed(name: str, sample: CountedSample, estimator: Estimator) -> Estimate:
    """Estimate a measure, or one of the shares that are followed beside the measures."""
    if share := (_PREVALENCE | _BY_ANSWER).get(name):
        return estimator.like("cost", share.measure, sample)
    return estimator.named(cast(MeasureName, name), sample)


def watched(sample: CountedSample, estimator: Estimator, names: Iterable[MeasureName]) -> dict[str, Estimate]:
    """Estimate the share of positives, unless that was stated, and then the named measures."""
    seen = {} if estimator.design.name == "by-class" else _PREVALENCE
    shares = seen | (_BY_ANSWER if estimator.prices.kind == "selective" else {})
    return {name: followed(name, sample, estimator) for name in (*shares, *names)}


def as_earlier(then: CountedSample, estimator: Estimator) -> Estimator:
    """Return the estimator for the earlier rows, which uses today's prices and claims nothing."""
    return replace(estimator.unsupported(), design=design_of(then))


def shifts(then: CountedSample, now: CountedSample, estimator: Estimator) -> tuple[Shift, ...]:
    names = KINDS[estimator.prices.kind].watched
    before, after = watched(then, as_earlier(then, estimator), names), watched(now, estimator, names)
    return tuple(Shift.between(name, old, after[name]) for name, old in before.items() if name in after)


@dataclass(frozen=True, kw_only=True)
class ScoreSpread:
    """Where the scores of the cases in service lie. None of it needs a label."""

    low: Threshold  # a tenth of the cases score less, and a tenth more than `high`
    median: Threshold
    high: Threshold
    shift: float | None = None  # the largest change in the share above any one score; positive if they rose
    moved: bool | None = None  # beyond chance. None unless both sets are plain rows
    psi: float | None = None  # the population stability index, over the tenths of the earlier scores


class ScoreProfile:
    """One set's distribution of scores, to a thousandth of its cases, to hold others against."""

    def __init__(self, table: CountTable, plain_rows: bool) -> None:
        self.rows, self.plain_rows = table.rows, plain_rows
        scores, shares = _cumulative(table)
        self.spread = _spread(scores, shares)
        places = np.searchsorted(shares[1:], np.linspace(0, 1, _MARKERS + 1))
        # Halfway between two scores, so that the same scores with more digits make no shift.
        above = (
            np.unique(np.clip([places, places + 1], 1, len(scores) - 1)) if len(scores) > 1 else places[:0]
        )
        lower, upper = (np.nan_to_num(scores[at]) / 2 for at in (above - 1, above))
        self._markers = np.clip(lower + upper, np.nextafter(scores[above - 1], np.inf), scores[above])
        self._shares = shares[above]
        # Tied scores stay in one tenth, so there may be fewer than ten.
        tenths = np.searchsorted(self._shares, np.arange(1, 10) / 10 - 1e-12)
        self._tenths = np.unique(np.minimum(tenths, len(above) - 1))

    def compared(self, table: CountTable, plain_rows: bool, delta: float) -> ScoreSpread:
        """Describe a table's scores, and their shift from these.

        The shift is Kolmogorov's distance, with a sign. Massart's (1990) inequality bounds its noise.
        """
        scores, shares = _cumulative(table)
        if not len(self._markers):
            return _spread(scores, shares)
        below = shares[np.searchsorted(scores, self._markers)]
        gaps = self._shares - below
        shift = float(gaps[np.abs(gaps).argmax()])
        noise = sum(math.sqrt(math.log(4 / delta) / (2 * rows)) for rows in (self.rows, table.rows))
        moved = abs(shift) > noise if plain_rows and self.plain_rows else None
        then, now = (
            np.maximum(np.diff(each[self._tenths], prepend=0, append=1), _LEAST_SHARE)
            for each in (self._shares, below)
        )
        psi = float((now - then) @ np.log(now / then))
        return replace(_spread(scores, shares), shift=shift, moved=moved, psi=psi)


def spread_of(table: CountTable) -> ScoreSpread:
    return _spread(*_cumulative(table))


def _cumulative(table: CountTable) -> tuple[Floats, Floats]:
    """Return the scores from the lowest, and the share of cases below each and then below none."""
    seen = table.in_service.tp + table.in_service.fp
    if table.direction == "lower":
        return table.scores, seen / seen[-1]
    return np.ascontiguousarray(table.scores[::-1]), (seen[-1] - seen[::-1]) / seen[-1]


def _spread(scores: Floats, shares: Floats) -> ScoreSpread:
    low, median, high = scores[np.searchsorted(shares[1:], [0.1, 0.5, 0.9])].tolist()
    return ScoreSpread(low=low, median=median, high=high)

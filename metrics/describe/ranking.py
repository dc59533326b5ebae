"""How well the scores rank: average precision, ROC AUC and the area under risk against coverage."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from signoff.metrics.core.cases import Floats, Ints, blocks


@dataclass(frozen=True, eq=False)
class Steps:
    """The tie groups that hold a positive. AP and AUC depend on no others."""

    candidates: Ints
    gained: Floats  # positives in the group
    tp: Floats
    fp_before: Floats
    fp: Floats
    positives: int
    negatives: int

    @classmethod
    def of(cls, tp: Ints, fp: Ints) -> "Steps":
        before = np.flatnonzero(tp[1:] != tp[:-1])
        at = before + 1
        reached, fp_before, fp_at = (column.astype(np.float64) for column in (tp[at], fp[before], fp[at]))
        return cls(at, np.diff(reached, prepend=0.0), reached, fp_before, fp_at, int(tp[-1]), int(fp[-1]))

    @cached_property
    def average_precision(self) -> float | None:
        """Σ Δrecall × precision over the tie groups, with no interpolation."""
        if not self.positives:
            return None
        return float((self.gained * (self.tp / (self.tp + self.fp))).sum() / self.positives)

    @property
    def placements(self) -> Floats:
        """The share of negatives that each step's positives outrank, with ties as half."""
        return (self.negatives - (self.fp_before + self.fp) / 2) / self.negatives

    @cached_property
    def roc_auc(self) -> float | None:
        if not (self.positives and self.negatives):
            return None
        outranked = self.negatives - (self.fp_before + self.fp) / 2
        return min(1.0, float((self.gained * outranked).sum() / (self.positives * self.negatives)))

    def delong_variance(self) -> float | None:
        """DeLong, DeLong and Clarke-Pearson 1988, from the tie groups."""
        auc = self.roc_auc
        if auc is None or min(self.positives, self.negatives) < 2:
            return None
        of_positives = (self.gained * (self.placements - auc) ** 2).sum()
        # A negative is tied with a step, or lies between two, or above the first.
        tied, between = self.fp - self.fp_before, np.append(self.fp_before[1:], self.negatives) - self.fp
        of_negatives = (
            (tied * ((self.tp - self.gained / 2) / self.positives - auc) ** 2).sum()
            + (between * (self.tp / self.positives - auc) ** 2).sum()
            + self.fp_before[0] * auc**2
        )
        return float(
            of_positives / (self.positives - 1) / self.positives
            + of_negatives / (self.negatives - 1) / self.negatives
        )

    def average_precision_range(self) -> tuple[float, float]:
        """The least and the most that AP can be under any order within the tie groups."""
        from scipy.special import digamma

        ahead = self.tp - self.gained + self.fp
        # A sum of 1/k over the group; the difference of digammas is only rounding noise far down.
        harmonic = np.where(
            ahead < 1e6,
            digamma(ahead + self.gained + 1) - digamma(ahead + 1),
            np.log1p(self.gained / (ahead + 0.5)),
        )
        least = (self.gained - self.fp * harmonic).sum()
        most = (self.gained * self.tp / (self.tp + self.fp_before)).sum()
        return float(least / self.positives), float(most / self.positives)

    def roc_auc_range(self) -> tuple[float, float]:
        pairs = self.positives * self.negatives
        least, most = ((self.gained * (self.negatives - fp)).sum() for fp in (self.fp, self.fp_before))
        return float(least / pairs), float(most / pairs)


@dataclass(frozen=True)
class Area:
    """An area under a curve. The interval is two-sided and approximate."""

    value: float | None
    lower: float | None = None
    upper: float | None = None
    variance: float | None = None
    grid_range: tuple[float, float] | None = None  # where it lies for the scores before rounding


@dataclass(frozen=True)
class Ranking:
    average_precision: Area
    roc_auc: Area
    aurc: Area


def rank(steps: Steps, alpha: float | None, on_grid: bool = False, aurc: float | None = None) -> Ranking:
    """AP and AUC, with logit intervals unless `alpha` is None, as it is for clustered rows."""
    ap, auc = steps.average_precision, steps.roc_auc
    variance = None if alpha is None else steps.delong_variance()
    # Boyd, Eng and Page 2013 treat AP as a proportion of the positives.
    ap_interval = _logit_interval(ap, None if ap is None else ap * (1 - ap) / steps.positives, alpha)
    return Ranking(
        Area(ap, *ap_interval, None, steps.average_precision_range() if on_grid and ap is not None else None),
        Area(
            auc,
            *_logit_interval(auc, variance, alpha),
            variance,
            steps.roc_auc_range() if on_grid and auc is not None else None,
        ),
        Area(aurc),
    )


def _logit_interval(
    value: float | None, variance: float | None, alpha: float | None
) -> tuple[float | None, float | None]:
    if value is None or alpha is None or not variance or not 0 < value < 1:
        return None, None
    reach = NormalDist().inv_cdf(1 - alpha / 2) * math.sqrt(variance) / (value * (1 - value))
    shrink, odds = math.exp(-reach), value / (1 - value)
    return odds * shrink / (1 + odds * shrink), odds / (shrink + odds)


def aurc(correct: Ints, wrong: Ints) -> float:
    """The mean risk over all ranks, averaged over the orders within ties, from running counts.

    Each error raises the risk at its own rank and all later ones, so only tie groups with an error
    need a term.
    """
    from scipy.special import digamma

    erring, rows, total = np.flatnonzero(wrong[1:] != wrong[:-1]), float(correct[-1] + wrong[-1]), 0.0
    for block in blocks(len(erring)):
        before = erring[block]
        start, end = ((correct[at] + wrong[at]).astype(np.float64) for at in (before, before + 1))
        at_end = digamma(end + 1)
        within = 1 - start / (end - start) * (at_end - digamma(start + 1))
        total += float(((wrong[before + 1] - wrong[before]) * (within + digamma(rows + 1) - at_end)).sum())
    return total / rows

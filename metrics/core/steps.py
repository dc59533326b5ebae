"""The steps of a count table at which recall rises, and the areas that follow from them."""

from dataclasses import dataclass
from functools import cached_property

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
        if min(self.positives, self.negatives) < 2:
            return None
        of_positives, of_negatives = self.placement_moments(2)
        return (
            of_positives / (self.positives - 1) / self.positives
            + of_negatives / (self.negatives - 1) / self.negatives
        )

    def placement_moments(self, power: int) -> tuple[float, float]:
        """Σ (placement − AUC) to an even power, over the positives and over the negatives. Needs both."""
        auc = self.roc_auc
        assert auc is not None

        def total(cases: Floats, placements: Floats) -> float:
            return float((cases * ((placements - auc) ** 2) ** (power // 2)).sum())

        # A negative is tied with a step, or lies between two, or above the first.
        tied, between = self.fp - self.fp_before, np.append(self.fp_before[1:], self.negatives) - self.fp
        of_negatives = (
            total(tied, (self.tp - self.gained / 2) / self.positives)
            + total(between, self.tp / self.positives)
            + float(self.fp_before[0]) * auc**power
        )
        return total(self.gained, self.placements), of_negatives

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

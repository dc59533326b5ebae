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
        at = np.flatnonzero(tp[1:] != tp[:-1])
        at += 1
        gained, reached, fp_before, fp_at = columns = np.empty((4, len(at)))
        for block in blocks(len(at)):
            own, before = at[block], at[block] - 1
            columns[:, block] = tp[own] - tp[before], tp[own], fp[before], fp[own]
        return cls(at, gained, reached, fp_before, fp_at, int(tp[-1]), int(fp[-1]))

    @cached_property
    def average_precision(self) -> float | None:
        """Return Σ Δrecall × precision over the tie groups, with no interpolation."""
        if not self.positives:
            return None
        gained, tp, fp = self.gained, self.tp, self.fp
        total = sum((gained[at] * (tp[at] / (tp[at] + fp[at]))).sum() for at in blocks(len(tp)))
        return float(total / self.positives)

    @property
    def placements(self) -> Floats:
        """Return the share of negatives that each step's positives outrank, with ties as half."""
        return self._outranked(slice(None)) / self.negatives

    def _outranked(self, at: slice) -> Floats:
        return self.negatives - (self.fp_before[at] + self.fp[at]) / 2

    @cached_property
    def roc_auc(self) -> float | None:
        if not (self.positives and self.negatives):
            return None
        pairs = sum((self.gained[block] * self._outranked(block)).sum() for block in blocks(len(self.tp)))
        return min(1.0, float(pairs / (self.positives * self.negatives)))

    def ks(self) -> float | None:
        """Return the largest distance between the two classes' distributions of the score."""
        if not (self.positives and self.negatives):
            return None
        largest = 0.0
        for block in blocks(len(self.tp)):
            recall = self.tp[block] / self.positives
            ahead = recall - self.fp[block] / self.negatives
            behind = self.fp_before[block] / self.negatives - recall + self.gained[block] / self.positives
            largest = max(largest, float(ahead.max()), float(behind.max()))
        return largest

    def delong_variance(self) -> float | None:
        """Return the AUC's variance (DeLong, DeLong and Clarke-Pearson 1988), from the tie groups."""
        if min(self.positives, self.negatives) < 2:
            return None
        of_positives, of_negatives = self.placement_moments(2)
        return (
            of_positives / (self.positives - 1) / self.positives
            + of_negatives / (self.negatives - 1) / self.negatives
        )

    def placement_moments(self, power: int) -> tuple[float, float]:
        """Return Σ (placement − AUC) to an even power, over the positives and over the negatives.

        Both classes must be present.
        """
        auc = self.roc_auc
        assert auc is not None

        def total(cases: Floats, placements: Floats) -> float:
            return float((cases * ((placements - auc) ** 2) ** (power // 2)).sum())

        # A negative is tied with a step, or lies between two, or above the first.
        of_positives = of_negatives = 0.0
        for block in blocks(len(self.tp)):
            gained, tp, before, fp = (each[block] for each in (self.gained, self.tp, self.fp_before, self.fp))
            following = np.append(self.fp_before[block.start + 1 : block.stop + 1], self.negatives)[: len(fp)]
            of_positives += total(gained, self._outranked(block) / self.negatives)
            of_negatives += total(fp - before, (tp - gained / 2) / self.positives)
            of_negatives += total(following - fp, tp / self.positives)
        return of_positives, of_negatives + float(self.fp_before[0]) * auc**power

    def average_precision_range(self) -> tuple[float, float]:
        """Return the least and the most that AP can be under any order within the tie groups."""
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
    """Return the mean risk over all ranks, averaged over the orders within ties, from running counts.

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

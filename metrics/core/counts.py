"""The count table, from which every curve, optimum and bound is read."""

import hashlib
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from signoff.metrics.core.cases import Cases, Direction, Floats, Ints, Mask, blocks
from signoff.metrics.core.hull import vertices
from signoff.metrics.core.steps import Steps


@dataclass(frozen=True, eq=False)
class CountTable:
    """The distinct scores in the order in which they are flagged, with running counts.

    Candidate 0 flags nothing. Candidate i flags down to `scores[i - 1]`, which takes in `tp[i]`
    positives and `fp[i]` negatives.

    >>> table = CountTable.of(np.array([0.9, 0.8, 0.8, 0.1]), np.array([True, True, False, False]))
    >>> table.scores.tolist(), table.tp.tolist(), table.fp.tolist()
    ([0.9, 0.8, 0.1], [0, 1, 2, 2], [0, 0, 1, 2])
    """

    scores: Floats
    tp: Ints
    fp: Ints
    direction: Direction = "higher"

    @classmethod
    def of_cases(cls, cases: Cases, direction: Direction) -> "CountTable":
        return cls.of(cases.scores, cases.positive, cases.counts, direction)

    @classmethod
    def of(
        cls, scores: Floats, positive: Mask, counts: Ints | None = None, direction: Direction = "higher"
    ) -> "CountTable":
        if counts is None:
            ranked, is_positive = _sort_rows(scores, positive, direction)
            tp = _running(is_positive)
            seen = np.arange(len(tp))
        else:
            order = np.argsort(-scores if direction == "higher" else scores)
            ranked, counts = scores[order] + 0.0, counts[order]  # adding 0.0 turns -0.0 into 0.0
            tp, seen = _running(counts * positive[order]), _running(counts)
        ends_tie = np.ones(len(tp), np.bool_)
        np.not_equal(ranked[1:], ranked[:-1], out=ends_tie[1:-1])
        if not ends_tie.all():
            ranked = ranked[ends_tie[1:]]
            tp = tp[ends_tie]
            seen = seen[ends_tie]
        return cls(ranked, tp, np.subtract(seen, tp, out=seen), direction)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def positives(self) -> int:
        return int(self.tp[-1])

    @property
    def negatives(self) -> int:
        return int(self.fp[-1])

    @property
    def rows(self) -> int:
        return self.positives + self.negatives

    @property
    def tie_sizes(self) -> Ints:
        """How many cases have each score."""
        return np.diff(self.tp + self.fp)

    @property
    def fn(self) -> Ints:
        return self.positives - self.tp

    @property
    def tn(self) -> Ints:
        return self.negatives - self.fp

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.tp, self.fp)

    @cached_property
    def hull(self) -> Ints:
        """The candidates on the ROC convex hull."""
        return vertices(self.tp, self.fp, self.steps.candidates)

    @property
    def average_precision(self) -> float | None:
        """None without positives."""
        return self.steps.average_precision

    @property
    def roc_auc(self) -> float | None:
        """None unless both classes are present."""
        return self.steps.roc_auc

    def threshold(self, candidate: int) -> float | None:
        return float(self.scores[candidate - 1]) if candidate else None

    def cut(self, threshold: float | None) -> int:
        """The candidate that flags the same cases as this threshold."""
        if threshold is None:
            return 0
        sign = -1.0 if self.direction == "higher" else 1.0
        return bisect_right(self.scores, sign * threshold, key=lambda score: sign * float(score))

    def take(self, candidates: Ints) -> "CountTable":
        """The table with only these candidates, which ascend from the first to the last."""
        return CountTable(
            self.scores[candidates[1:] - 1], self.tp[candidates], self.fp[candidates], self.direction
        )

    @cached_property
    def signature(self) -> int:
        """A stored format like `digest`, but two tables' add up, modulo 2**64, to that of their union."""
        total = 0
        for block in blocks(len(self)):
            mixed = self.scores[block].view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for running in (self.tp, self.fp):  # each class gets its own scrambling of the score's bits
                for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                    mixed ^= mixed >> np.uint64(shift)
                    mixed *= np.uint64(factor)
                total += int((mixed * np.diff(running[block.start : block.stop + 1]).view(np.uint64)).sum())
        return total % 2**64

    @cached_property
    def digest(self) -> str:
        """Recognises the rows, whatever their order and the declared direction.

        Ledgers and policies store it, so its bytes must never change.
        """
        if self.direction == "lower":
            return CountTable(self.scores[::-1], self.fn[::-1], self.tn[::-1]).digest
        sha = hashlib.sha256()
        for column, layout in ((self.scores, "<f8"), (self.tp, "<i8"), (self.fp, "<i8")):
            sha.update(np.ascontiguousarray(column, layout).data)
        return sha.hexdigest()


def _running(values: Mask | Ints) -> Ints:
    total = np.empty(len(values) + 1, np.int64)
    total[0], total[1:] = 0, values
    return np.cumsum(total, out=total)


def _sort_rows(scores: Floats, positive: Mask, direction: Direction) -> tuple[Floats, Mask]:
    """Sort scores with their labels, several times faster than argsort.

    Doubles of one sign order like their bits. Shifting the sign out makes room for the label, so
    each sign's rows are sorted as plain integers.
    """
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= positive
    below_zero = scores < 0
    negatives = int(np.count_nonzero(below_zero))
    descending = direction == "higher"
    # The first part runs from large magnitudes to small, the second from small to large.
    boundary = len(keys) - negatives if descending else negatives
    if 0 < boundary < len(keys):
        in_first = below_zero ^ descending
        parted = np.empty_like(keys)
        np.compress(in_first, keys, out=parted[:boundary])
        np.compress(~in_first, keys, out=parted[boundary:])
        keys = parted
    first, second = keys[:boundary], keys[boundary:]
    np.invert(first, out=first).sort()
    np.invert(first, out=first)
    second.sort()
    is_positive = (keys.astype(np.uint8) & np.uint8(1)).view(np.bool_)
    keys >>= np.uint64(1)
    ranked = keys.view(np.float64)
    signed = ranked[boundary:] if descending else ranked[:boundary]
    np.negative(signed, out=signed)
    return ranked, is_positive

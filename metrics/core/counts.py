"""The count table, from which every curve, optimum and bound is read."""

import hashlib
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Cases, Direction, Floats, Ints, Mask, blocks, flagging_sign
from signoff.metrics.core.hull import vertices
from signoff.metrics.core.scale import Scale
from signoff.metrics.core.steps import Steps


@dataclass(frozen=True, eq=False)
class CountTable:
    """The distinct scores in the order in which they are flagged, with running counts.

    Candidate 0 flags nothing. Candidate i flags down to `scores[i - 1]`, which takes in `tp[i]`
    positives and `fp[i]` negatives. Those are rows as counted. Rates, areas and costs are read from
    `in_service`, which counts each as often as it weighs.

    >>> table = CountTable.of(np.array([0.9, 0.8, 0.8, 0.1]), np.array([True, True, False, False]))
    >>> table.scores.tolist(), table.tp.tolist(), table.fp.tolist()
    ([0.9, 0.8, 0.1], [0, 1, 2, 2], [0, 0, 1, 2])
    """

    scores: Floats
    tp: Ints
    fp: Ints
    direction: Direction = "higher"
    weights: "CountTable | None" = None  # the same candidates, counted in the scale's units
    amounts: "CountTable | None" = None
    scale: Scale | None = None

    @classmethod
    def of_cases(cls, cases: Cases, direction: Direction) -> "CountTable":
        """Return the table of the cases that have a score."""
        cases, scale = cases.scored(), cases.scale
        if scale is None:
            return cls.of(cases.scores, cases.positive, cases.counts, direction)
        if scale.by_class and cases.amounts is None:
            table = cls.of(cases.scores, cases.positive, cases.counts, direction)
            positive, negative = scale.heaviest[0]
            return replace(
                table, weights=replace(table, tp=table.tp * positive, fp=table.fp * negative), scale=scale
            )
        ranks = _Ranks(cases.scores, cases.positive, cases.counts, direction)
        weights, amounts = (
            None if column is None else ranks.table(column) for column in (cases.weights, cases.amounts)
        )
        return replace(ranks.table(), weights=weights, amounts=amounts, scale=scale)

    @classmethod
    def of(
        cls, scores: Floats, positive: Mask, counts: Ints | None = None, direction: Direction = "higher"
    ) -> "CountTable":
        if counts is not None:
            return _Ranks(scores, positive, counts, direction).table()
        ranked, is_positive = _sort_rows(scores, positive, direction)
        ends_tie = _tie_ends(ranked)
        tp = _running(is_positive)[ends_tie]
        seen = np.arange(len(ranked) + 1)[ends_tie]
        return cls(_distinct(ranked, ends_tie), tp, np.subtract(seen, tp, out=seen), direction)

    @classmethod
    def without_amounts(cls, cases: Cases, direction: Direction) -> "CountTable":
        """Return a smaller table, which serves for everything but choosing a policy."""
        bare = replace(cases, amounts=None, scale=None if cases.weights is None else cases.scale)
        return replace(cls.of_cases(bare, direction), scale=cases.scale)

    @classmethod
    def of_scores(cls, cases: Cases, direction: Direction) -> "CountTable":
        """Return a table of the scores alone, for cases whose labels are not known. All count in `fp`."""
        cases = cases.scored()
        scale = cases.scale and replace(cases.scale, by_class=False) if cases.weights is not None else None
        unlabelled = np.zeros(len(cases.scores), np.bool_)
        return cls.of_cases(
            Cases(cases.scores, unlabelled, cases.counts, weights=cases.weights, scale=scale), direction
        )

    @classmethod
    def of_actions(cls, cases: Cases) -> "CountTable":
        """Return a table with a candidate for each action, to total and recognise rows that lack scores."""
        assert cases.actions is not None
        return cls.of_cases(replace(cases, scores=cases.actions.astype(np.float64), actions=None), "lower")

    @property
    def in_service(self) -> "CountTable":
        return self if self.weights is None else self.weights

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
        """Count the cases that have each score."""
        return np.diff(self.tp + self.fp)

    @property
    def fn(self) -> Ints:
        return self.positives - self.tp

    @property
    def tn(self) -> Ints:
        return self.negatives - self.fp

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.in_service.tp, self.in_service.fp)

    @cached_property
    def hull(self) -> Ints:
        """Return the candidates on the ROC convex hull."""
        return vertices(self.in_service.tp, self.in_service.fp, self.steps.candidates)

    @property
    def average_precision(self) -> float | None:
        """Return the average precision, or None without positives."""
        return self.steps.average_precision

    @property
    def roc_auc(self) -> float | None:
        """Return the ROC AUC, or None unless both classes are present."""
        return self.steps.roc_auc

    def threshold(self, candidate: int) -> float | None:
        return float(self.scores[candidate - 1]) if candidate else None

    def cut(self, threshold: float | None) -> int:
        """Return the candidate that flags the same cases as this threshold."""
        if threshold is None:
            return 0
        sign = flagging_sign(self.direction)
        return bisect_right(self.scores, sign * threshold, key=lambda score: sign * float(score))

    def evenly(self, steps: int) -> Ints:
        """Return candidates at even steps of each class and of the positives' amounts, with both ends."""
        columns = [self.tp, self.fp, *(() if self.amounts is None else [self.amounts.tp])]
        spread = (np.searchsorted(of, np.linspace(0, of[-1], steps).astype(np.int64)) for of in columns)
        return np.unique(np.concatenate([*spread, [len(self)]]))

    def take(self, candidates: Ints) -> "CountTable":
        """Return the table with only these candidates, which ascend from the first to the last."""
        weights, amounts = (
            None if of is None else of.take(candidates) for of in (self.weights, self.amounts)
        )
        counted = self.scores[candidates[1:] - 1], self.tp[candidates], self.fp[candidates]
        return CountTable(*counted, self.direction, weights, amounts, self.scale)

    @cached_property
    def signature(self) -> int:
        """Return a hash that adds up: two tables' sum, modulo 2**64, is that of their union.

        It is a stored format, like `digest`.
        """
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
        """Return a hash that recognises the rows, whatever their order and the declared direction.

        Ledgers and policies store it, so its bytes must never change.
        """
        if self.direction == "lower":
            return CountTable(self.scores[::-1], self.fn[::-1], self.tn[::-1]).digest
        sha = hashlib.sha256()
        for column, layout in ((self.scores, "<f8"), (self.tp, "<i8"), (self.fp, "<i8")):
            sha.update(np.ascontiguousarray(column, layout).data)
        return sha.hexdigest()


@dataclass(frozen=True)
class RowsDigest:
    """Recognises a set of rows without holding any of them."""

    rows: int
    positives: int
    signature: str
    counts: str | None = None  # the table's SHA-256; a union has none
    ids: str | None = None

    @classmethod
    def of(cls, table: CountTable, ids: str | None) -> "RowsDigest":
        return cls(table.rows, table.positives, f"{table.signature:016x}", table.digest, ids)

    def __add__(self, other: "RowsDigest") -> "RowsDigest":
        signature = (int(self.signature, 16) + int(other.signature, 16)) % 2**64
        return RowsDigest(self.rows + other.rows, self.positives + other.positives, f"{signature:016x}")

    def matches(self, other: "RowsDigest | None") -> bool:
        if other is None:
            return False
        return self.signature == other.signature or (self.ids is not None and self.ids == other.ids)


class _Ranks:
    """The entries in the order of flagging, to sum any column along."""

    def __init__(self, scores: Floats, positive: Mask, counts: Ints | None, direction: Direction) -> None:
        self._order, ranked = in_order(scores, direction)
        ranked += 0.0  # which turns -0.0 into 0.0
        self._positive, self._counts, self._direction = positive[self._order], counts, direction
        self._ends_tie = _tie_ends(ranked)
        self._scores = _distinct(ranked, self._ends_tie)

    def table(self, column: Ints | None = None) -> CountTable:
        tp, fp = (np.zeros(len(self._order) + 1, np.int64) for _ in range(2))
        for block in blocks(len(self._order)):
            entries = self._order[block]
            each = 1 if column is None else column[entries]
            each = each if self._counts is None else each * self._counts[entries]
            tp[1:][block] = each * self._positive[block]
            fp[1:][block] = each - tp[1:][block]
        tp, fp = (np.cumsum(running, out=running)[self._ends_tie] for running in (tp, fp))
        return CountTable(self._scores, tp, fp, self._direction)


def in_order(scores: Floats, direction: Direction) -> tuple[NDArray[np.int32], Floats]:
    """Return the order of flagging, and the scores in that order.

    This is faster than argsort: the leading bits sort along with the index, which leaves little to put right.
    """
    index_bits = np.uint64(len(scores).bit_length())
    keys = np.empty(len(scores), np.uint64)
    for block in blocks(len(scores)):
        bits = (0.0 - scores[block] if direction == "higher" else scores[block] + 0.0).view(np.int64)
        rising = (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)
        keys[block] = rising >> index_bits << index_bits | np.arange(len(bits), dtype=np.uint64) + block.start
    keys.sort()
    order, alike = np.empty(len(keys), np.int32), np.zeros(len(keys) + 1, np.bool_)
    for block in blocks(len(keys)):
        order[block] = keys[block] & (np.uint64(1) << index_bits) - np.uint64(1)
        leading = keys[block.start : block.stop + 1] >> index_bits
        alike[1:-1][block] = leading[1:] == leading[:-1]
    ranked = keys.view(np.float64)
    for block in blocks(len(keys)):
        ranked[block] = scores[order[block]]
    sign = flagging_sign(direction)
    if (ranked[1:] > ranked[:-1] if direction == "higher" else ranked[1:] < ranked[:-1]).any():
        close = np.flatnonzero(alike[1:] | alike[:-1])
        sorted_out = close[np.argsort(sign * ranked[close], kind="stable")]
        order[close], ranked[close] = order[sorted_out], ranked[sorted_out]
    return order, ranked


def _tie_ends(ranked: Floats) -> Mask | slice:
    """Return an index that picks flag-nothing, and the end of each tie, from running counts."""
    ends = np.ones(len(ranked) + 1, np.bool_)
    np.not_equal(ranked[1:], ranked[:-1], out=ends[1:-1])
    return slice(None) if ends.all() else ends


def _distinct(ranked: Floats, ends_tie: Mask | slice) -> Floats:
    return ranked if isinstance(ends_tie, slice) else ranked[ends_tie[1:]]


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

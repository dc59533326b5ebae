"""This model's AP and AUC minus a baseline's, on the same rows. The intervals are approximate."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from signoff.metrics.bounds import rank_blocks
from signoff.metrics.core.cases import Cases, Floats, Ints, Mask, blocks, flagging_sign
from signoff.metrics.core.counts import CountTable, in_order
from signoff.metrics.core.estimate import Standing
from signoff.metrics.core.steps import Steps
from signoff.metrics.describe.influence import Spread
from signoff.metrics.describe.ranking import Ranker, Ranking
from signoff.metrics.gates.contrasts import Difference

_BITS = 31  # hold any place
_LOW = 2**_BITS - 1
_MOST_BLUR = 0.01  # of AUC
_CHUNK = 2**18  # entries that are sorted together, to be looked up in order
_PLACES = 2**13  # of this model, that are summed together
Influence: TypeAlias = Callable[[Ints], Floats]  # how far one case at each of these places moves an area


@dataclass(frozen=True, eq=False)
class Ladder:
    """All that AP and AUC take from a count table, which is far less than the table."""

    steps: Steps
    scores: Floats  # of the steps, times the sign
    sign: float  # that makes them rise
    rows: int

    @classmethod
    def of(cls, table: CountTable) -> "Ladder":
        sign = flagging_sign(table.direction)
        scores = table.scores[table.steps.candidates - 1]
        scores *= sign
        return cls(table.steps, scores, sign, table.rows)

    def places(self, scores: Floats) -> Ints:
        """Return twice the number of steps ahead of each score, and one more if it is tied with the next."""
        order, rising = in_order(self.sign * scores, "lower")
        ahead = np.searchsorted(self.scores, rising)
        places = np.empty(len(scores), np.int64)
        places[order] = 2 * ahead + (self.scores.take(ahead, mode="clip") == rising)
        return places


class PairedBlocks:
    """The blocks of a difference in AUC. Sorting the pairs takes time, so a variance can share that."""

    def __init__(self, cases: Cases, own: Ladder, baseline: Ladder) -> None:
        self._cases, self._ladders = cases, (own, baseline)
        self._shuffler = rank_blocks.shuffler_for(*((each.scores, each.steps) for each in self._ladders))
        self._classes: list[Ints] = []

    def deal(self, keys: Ints, counts: Ints) -> None:
        """Shuffle the sorted pairs of the positives, and on the next call those of the negatives."""
        self._classes.append(keys[rank_blocks.drawn(np.cumsum(counts), self._shuffler)])

    def tally(self) -> rank_blocks.BlockTally:
        """Return the blocks. There are none unless both models rank the same two classes."""
        cases, steps = self._cases, self._ladders[0].steps
        if cases.baseline_right is not None or not (steps.positives and steps.negatives):
            return ()
        if not self._classes:
            for positive in (True, False):
                self.deal(*_pairs(cases, *self._ladders, cases.positive == positive))
        positives, negatives = self._classes
        mine = rank_blocks.halves(positives >> _BITS, negatives >> _BITS)
        theirs = rank_blocks.halves(positives & _LOW, negatives & _LOW)
        return rank_blocks.tally(mine - theirs, min(len(positives), len(negatives)))


def compare_rankings(
    cases: Cases,
    own: Ladder,
    baseline: Ladder,
    ranker: Ranker,
    ranked: Ranking | None = None,
    *,
    blocks: PairedBlocks | None = None,
) -> tuple[Difference, Difference]:
    """Return the differences in AP and in AUC.

    There are none if a grid has blurred the baseline's, as `ranked`.
    """
    least, most = (ranked.roc_auc.grid_range if ranked else None) or (0, 0)
    blurred = most - least > _MOST_BLUR

    def minus(mine: float | None, theirs: float | None) -> Difference:
        value = None if blurred or mine is None or theirs is None else mine - theirs
        return Difference(
            n=own.rows, value=value, delta=ranker.alpha / 2, formula="normal/1", standing=Standing.DESCRIPTIVE
        )

    ap = minus(own.steps.average_precision, baseline.steps.average_precision)
    auc = minus(own.steps.roc_auc, baseline.steps.roc_auc)
    same_truth = cases.baseline_right is None
    if blurred or not (ranker.intervals and same_truth) or min(own.steps.positives, own.steps.negatives) < 2:
        return ap, auc
    of_ap, of_auc = paired_variances(cases, own, baseline, blocks)
    return _normal(ap, of_ap), _normal(auc, of_auc)


def paired_variances(
    cases: Cases, own: Ladder, baseline: Ladder, blocks: PairedBlocks | None = None
) -> tuple[Spread, Spread]:
    """Return the variances of the differences in AP and in AUC, by the delta method.

    For AUC that is DeLong's paired variance. Each class must have two cases.
    """
    sums = np.zeros((2, 2))
    for positive, size in ((True, own.steps.positives), (False, own.steps.negatives)):
        pairs = _pairs(cases, own, baseline, cases.positive == positive)
        if blocks:
            blocks.deal(*pairs)
        influences = [
            (on(own.steps, positive), on(baseline.steps, positive))
            for on in (_on_average_precision, _on_roc_auc)
        ]
        for keys, counts in _merged(*pairs):
            for area, (mine, theirs) in enumerate(influences):
                squares = (mine(keys >> _BITS) - theirs(keys & _LOW)) ** 2
                sums[area] += (squares * counts).sum() * size / (size - 1), (squares**2 * counts).sum()
        del pairs, influences
    return Spread(*sums[0].tolist()), Spread(*sums[1].tolist())


def _normal(difference: Difference, spread: Spread) -> Difference:
    variance = spread.variance
    if difference.value is None or variance < 1e-30:
        return difference
    error = math.sqrt(variance)
    reach, z = NormalDist().inv_cdf(1 - difference.delta) * error, difference.value / error
    reach *= spread.widening(2 * difference.delta)
    return replace(
        difference,
        lower=max(difference.value - reach, -1.0),
        upper=min(difference.value + reach, 1.0),
        standing=Standing.APPROXIMATE,
        z=z,
        p=math.erfc(abs(z) / math.sqrt(2)),
    )


def _on_roc_auc(steps: Steps, positive: bool) -> Influence:
    """Return a case's influence on AUC: its placement among the other class.

    The method is that of DeLong, DeLong and Clarke-Pearson 1988.
    """
    auc = steps.roc_auc
    assert auc is not None
    if positive:
        moved = (steps.placements - auc) / steps.positives
        return lambda places: moved[places >> 1]
    passed = np.append(0.0, steps.tp)  # the positives ahead of each step

    def influence(places: Ints) -> Floats:
        above = (passed[places >> 1] + passed[places + 1 >> 1]) / (2 * steps.positives)
        return np.asarray((above - auc) / steps.negatives)

    return influence


def _on_average_precision(steps: Steps, positive: bool) -> Influence:
    """Return a case's influence on AP: the derivative of Σ gained × TP / (TP + FP) / P.

    A case moves the precision of every later step.
    """
    assert steps.average_precision is not None
    moved = np.zeros(len(steps.tp) + 1)  # the last is for a negative that no step is behind
    for block in blocks(len(steps.tp)):
        flagged = steps.tp[block] + steps.fp[block]
        moved[:-1][block] = (
            steps.gained[block] * (steps.fp[block] if positive else -steps.tp[block]) / flagged**2
        )
    np.cumsum(moved[::-1], out=moved[::-1])
    if positive:
        for block in blocks(len(steps.tp)):
            precision = steps.tp[block] / (steps.tp[block] + steps.fp[block])
            moved[:-1][block] += precision - steps.average_precision
    moved /= steps.positives
    return lambda places: moved[places >> 1]


def _pairs(cases: Cases, own: Ladder, other: Ladder, members: Mask) -> tuple[Ints, Ints]:
    """Return these cases' two places in one number, and how many have each.

    They are sorted, so that the order of the rows makes no difference.
    """
    assert cases.baseline is not None
    baseline, keys = cases.baseline, np.empty(np.count_nonzero(members), np.int64)
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(members), _CHUNK)]

    def place(chunk: slice) -> None:
        start, rows = np.count_nonzero(members[: chunk.start]), np.flatnonzero(members[chunk])
        mine, theirs = own.places(cases.scores[chunk][rows]), other.places(baseline[chunk][rows])
        keys[start : start + len(rows)] = mine << _BITS | theirs

    with ThreadPoolExecutor(2) as cores:
        list(cores.map(place, chunks))
    if cases.counts is None:
        keys.sort()
        return keys, np.broadcast_to(np.int64(1), len(keys))
    order = np.argsort(keys)
    return keys[order], cases.counts[members][order]


def _merged(keys: Ints, counts: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield blocks of distinct keys with their counts, whether like cases came as rows or as a count."""
    edges = np.searchsorted(keys, np.arange(0, (keys[-1] >> _BITS) + _PLACES + 1, _PLACES) << _BITS)
    for start, stop in pairwise(np.unique(edges)):
        firsts = np.flatnonzero(np.diff(keys[start:stop], prepend=-1))
        yield keys[start:stop][firsts], np.add.reduceat(counts[start:stop], firsts)

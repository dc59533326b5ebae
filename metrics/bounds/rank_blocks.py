"""The ROC AUC as a mean over independent blocks, so that Gaffke's bound applies to it.

Each case of the smaller class gets its own block of the other class. The share of a block's pairs that are
ranked rightly has the AUC as its mean, and no two blocks have a case in common. A shuffle of the
sorted cases makes the blocks, so the order of the rows has no part in them. Its seed is a hash of the scores:
one fixed seed would pair the same ranks in every sample of a size, and so bias the bound.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from signoff.metrics.bounds.gaffke import Units, ratio_bound
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.steps import Steps

# Each kind of block: the pairs that it ranks rightly in halves, its pairs, and how many blocks are like that.
# In a comparison, the baseline's halves are taken off.
BlockTally: TypeAlias = tuple[tuple[int, int, int], ...]

MOST_CASES = 2**20  # of each class. More would cost seconds, and seldom move a bound by 0.001


def shuffler_for(*rankings: tuple[Floats, Steps]) -> np.random.Generator:
    """Return a generator that is seeded by each model's steps and their scores."""
    sha = hashlib.sha256()
    for scores, steps in rankings:
        for column in (np.abs(scores), steps.tp, steps.fp_before, steps.fp):
            sha.update(np.ascontiguousarray(column, "<f8").data)
    return np.random.default_rng(int.from_bytes(sha.digest()))


def drawn(running: Ints, shuffler: np.random.Generator) -> Ints:
    """Return the entries of one class's cases in shuffled order, given the running count of those cases."""
    cases = int(running[-1])
    ranks = np.sort(shuffler.choice(cases, min(cases, MOST_CASES), replace=False, shuffle=False))
    return shuffler.permutation(np.searchsorted(running, ranks, "right"))


def halves(positives: Ints, negatives: Ints) -> Ints:
    """Return 2 for each pair whose positive comes first, and 1 for a tie. The smaller class repeats."""
    pairs = max(len(positives), len(negatives))
    return np.asarray(np.sign(np.resize(negatives, pairs) - np.resize(positives, pairs)) + 1)


def tally(by_pair: Ints, blocks: int) -> BlockTally:
    """Sum up pairs that were dealt to so many blocks in turn."""
    block = np.arange(len(by_pair)) % blocks
    totals, pairs = np.bincount(block, by_pair).astype(np.int64), np.bincount(block)
    radix = int(pairs[0]) + 1
    kinds, alike = np.unique(totals * radix + pairs, return_counts=True)
    return tuple((*divmod(kind, radix), n) for kind, n in zip(kinds.tolist(), alike.tolist(), strict=True))


def of_table(table: CountTable) -> BlockTally:
    if not (table.positives and table.negatives):
        return ()
    shuffler = shuffler_for((table.scores[table.steps.candidates - 1], table.steps))
    positives, negatives = drawn(table.tp, shuffler), drawn(table.fp, shuffler)
    return tally(halves(positives, negatives), min(len(positives), len(negatives)))


def shares(blocks: BlockTally) -> tuple[Floats, Floats]:
    """Return each kind of block's share of rightly ranked pairs, and how many blocks have it."""
    right, pairs, alike = np.array(blocks, np.float64).T
    return right / (2 * pairs), alike


@lru_cache(maxsize=64)
def bounds(blocks: BlockTally, delta: float, *, paired: bool) -> tuple[float, float]:
    """Return both bounds on the AUC, or on a paired difference in it."""
    values, alike = shares(blocks)
    units, least = Units(values, np.ones(len(values)), alike), -1.0 if paired else 0.0
    return 0.0 - ratio_bound(units.mirrored(), [(-least, 1)], delta), ratio_bound(units, [(1, 1)], delta)


def fit(blocks: BlockTally, classes: Sequence[int], area: float, *, paired: bool) -> bool:
    """Say whether these could be the blocks of classes of these sizes, with this AUC or difference in it."""
    fewer, more = sorted(min(cases, MOST_CASES) for cases in classes)
    least = -1 if paired else 0
    if not fewer or not all(
        n > 0 and pairs - more // fewer in (0, 1) and least <= right / (2 * pairs) <= 1
        for right, pairs, n in blocks
    ):
        return False
    uses_all = sum(n for _, _, n in blocks) == fewer and sum(pairs * n for _, pairs, n in blocks) == more
    lower, upper = bounds(blocks, 1e-9, paired=paired)
    return uses_all and lower <= area <= upper

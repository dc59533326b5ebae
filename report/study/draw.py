"""A sample's design, which is frozen before any label, and what came of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from signoff.inputs.rows.pooled import Hints
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cases import Ints, Mask, blocks
from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Hashes, Probe
from signoff.metrics.draw.planning import Plan

SET_ASIDE_ONE_IN = 10
AGAIN = "Undo that, or draw anew with `signoff sample --again`, which the ledger counts as another attempt."


@dataclass(frozen=True, kw_only=True)
class SampleDesign:
    digest: str  # of the rest
    model: str
    version: str
    seed: int
    pool_rows: int
    pool_digest: str
    sets_aside: bool  # a tenth of the pool gave the strata's sizes, and has no other part
    validation: RowsDigest
    settings: dict[str, str]  # a digest of each that may not change
    test_worth: int  # the policy was chosen for a test of so many rows like the validation rows
    slivers: tuple[Policy, ...]  # what the policy comes to if scores pass through float32
    hints: Hints | None
    plan: Plan
    stricter: float = 1  # it was planned for a try whose error level is so many times below the usual one

    def first_looks(self, hashes: Hashes, strata: NDArray[np.int16], complete: Mask) -> NDArray[np.int8]:
        """The look at which each row is drawn, or 0. A later look holds the earlier ones."""
        chances, looks = np.array(self.plan.chances), np.zeros(len(hashes), np.int8)
        chances[chances == 1] = np.inf  # the largest hashes round up to 1
        for block in blocks(len(hashes)):
            draws, own = hashes[block] / 2.0**64, strata[block]
            drawn = np.flatnonzero(draws < chances[-1][own])
            drawn = drawn[self.in_use(hashes[block][drawn], complete[block][drawn])]
            looks[block][drawn] = 1 + (draws[drawn] >= chances[:, own[drawn]]).sum(axis=0)
        return looks

    def in_use(self, hashes: Hashes, complete: Mask) -> Mask:
        return complete & ~is_set_aside(hashes) if self.sets_aside else complete


def is_set_aside(hashes: Hashes) -> Mask:
    aside = np.empty(len(hashes), np.bool_)
    for block in blocks(len(hashes)):
        aside[block] = hashes[block] % np.uint64(SET_ASIDE_ONE_IN) == 0
    return aside


@dataclass(frozen=True, kw_only=True)
class Round:
    """The rows that one look added."""

    asked: int
    cells: tuple[int, ...]  # of those that have a label
    labels: str  # a digest, too short to find them by


@dataclass(frozen=True, kw_only=True)
class Drawn:
    design: SampleDesign
    batches: tuple[Round, ...]  # up to this look
    set_aside: int
    dropped: int = 0  # rows of the pool with a missing value, which could not be drawn

    @property
    def look(self) -> int:
        return len(self.batches)

    @property
    def asked(self) -> int:
        return sum(batch.asked for batch in self.batches)

    @property
    def unanswered(self) -> int:
        return self.asked - sum(sum(batch.cells) for batch in self.batches)


@dataclass(frozen=True, kw_only=True)
class PoolCounts:
    """Each array has the rows, positives, negatives and unanswered of every stratum."""

    drawn: Drawn
    whole: Ints
    groups: dict[str, dict[str, Ints]]
    probe: Probe  # of the pool's ids
    gaps: dict[str, dict[str, int]]  # each group's rows that could not be drawn

    def strata(self, counts: Ints, policy: Policy | None = None) -> tuple[Stratum, ...]:
        return self.drawn.design.plan.tally(self.drawn.look, counts, policy)

"""A sample's design, which is frozen before any of its labels, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from signoff.inputs.dataset import Dataset
from signoff.inputs.rows.pooled import Hints
from signoff.metrics.bounds.sample import ClusterTally, CountedSample
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cases import Ints, Mask, blocks
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Hashes, Probe
from signoff.metrics.draw.planning import DrawPlan

SET_ASIDE_ONE_IN = 10
AGAIN = "Undo that, or draw anew with `signoff sample --again`, which page 1 will count as another draw."


@dataclass(frozen=True, kw_only=True)
class FirstSheet:
    """Some of the rows that a pool sets aside, whose labels make them the validation rows."""

    seed: int
    labels: int  # at most
    one_in: int  # of the pool's units are set aside
    pool_digest: str


@dataclass(frozen=True, kw_only=True)
class SampleDesign:
    """One target's part in a draw, with those of the `others`. The digest is the same for all."""

    digest: str  # of the rest
    model: str
    version: str
    seed: int
    pool_rows: int
    pool_digest: str
    sets_aside: bool  # some of the pool gave the strata's sizes and any first sheet, and has no other part
    validation: RowsDigest | None
    settings: dict[str, str]  # a digest of each that may not change
    test_worth: int  # the policy was chosen for a test of so many rows like the validation rows
    slivers: tuple[Policy, ...]  # what the policy comes to if scores pass through float32
    hints: Hints | None
    plan: DrawPlan
    stricter: float = 1  # it was planned for a try whose error level is so many times below the usual one
    first: FirstSheet | None = None
    ceiling: int | None = None  # the most rows on its sheets
    salt: str | None = None  # which is mixed into the hashes, as 16 hexadecimal digits
    recurring: float | None = None  # the share of the pool's clusters that earlier validation rows have too
    target: str | None = None
    others: tuple["SampleDesign", ...] = ()

    @property
    def one_in(self) -> int:
        return _one_in(self.first)

    @property
    def parts(self) -> dict[str | None, "SampleDesign"]:
        return {each.target: replace(each, others=()) for each in (self, *self.others)}

    def led_by(self, target: str | None) -> "SampleDesign":
        parts = self.parts
        return replace(parts.pop(target), others=tuple(parts.values()))


def _one_in(first: FirstSheet | None) -> int:
    return first.one_in if first else SET_ASIDE_ONE_IN


def is_set_aside(units: Hashes, first: FirstSheet | None) -> Mask:
    """Say which rows belong to the units that a pool sets aside. A first sheet says how many those are."""
    aside = np.empty(len(units), np.bool_)
    for block in blocks(len(units)):
        aside[block] = units[block] % np.uint64(_one_in(first)) == 0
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
    rated: int = 0  # rows that two raters labelled
    agreed: int = 0  # and labelled alike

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
class InPool:
    """The pool, or a group of it."""

    counts: Ints  # the rows, positives, negatives and unanswered of each stratum
    undrawable: int  # rows that lack a value and count as the worst case, unless they are among the judged
    clusters: Callable[[list[int]], ClusterTally] | None = None  # by action, given that of each stratum

    def beside(self, sample: CountedSample, strata: tuple[Stratum, ...]) -> CountedSample:
        """Return a sample of its labelled rows, with what is known of all its rows."""
        actions = [int(Cell(each.cells[0]).action) for each in strata]
        return replace(sample, strata=strata, pool_clusters=self.clusters(actions) if self.clusters else None)


@dataclass(frozen=True, kw_only=True)
class PoolCounts:
    drawn: Drawn
    whole: InPool
    groups: dict[str, dict[str, InPool]]
    probe: Probe  # of the pool's ids
    open_rows: dict[str, list[str]]  # the ids that somebody has to look at, which no record keeps

    def strata(self, part: InPool, policy: Policy | None = None) -> tuple[Stratum, ...]:
        return self.drawn.design.plan.tally(self.drawn.look, part.counts, policy)


@dataclass(frozen=True, kw_only=True)
class DrawnRows(Dataset):
    """A dataset whose judged rows were drawn from a pool."""

    pool: PoolCounts

"""What a set of rows holds, and what a policy does on it."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.bounds.sample import ClusterTally, CountedSample, Gaps, Sizes
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cells import ABSTAINED, ANSWERED, UNLABELLED, WRONG, Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import measure
from signoff.metrics.core.scale import Scale


@dataclass(frozen=True)
class Counts:
    rows: int
    positives: int
    negatives: int
    distinct_scores: int
    tied_rows: int  # rows that share their score with another
    largest_tie: int
    dropped: int = 0
    share_in_service: float | None = None  # of positives, if the rows stand for other shares
    scale: Scale | None = None

    @property
    def counted_share(self) -> float:
        return self.positives / self.rows

    @property
    def prevalence(self) -> float:
        return self.counted_share if self.share_in_service is None else self.share_in_service

    @property
    def negative_share(self) -> float:
        return self.negatives / self.rows if self.share_in_service is None else 1 - self.share_in_service

    @classmethod
    def of(cls, table: CountTable, dropped: int = 0) -> "Counts":
        tied, largest = 0, min(table.rows, 1)
        if table.rows > len(table):
            sizes = table.tie_sizes
            tied, largest = table.rows - int(np.count_nonzero(sizes == 1)), int(sizes.max())
        share = (
            None if table.weights is None or not table.rows else table.weights.positives / table.weights.rows
        )
        counted = table.rows, table.positives, table.negatives, len(table), tied, largest
        return cls(*counted, dropped, share, table.scale)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """`cells`, `clusters`, `sizes`, `strata` and `gaps` are the record; the rest is read from them."""

    tp: int | None  # these four are None in a selective task
    fp: int | None
    fn: int | None
    tn: int | None
    accepted: int
    errors: int
    abstained: int
    total_cost: float  # of as many cases in service as there are rows
    cells: tuple[int, ...]  # flagged, abstained, cleared; positives before negatives in each
    clusters: ClusterTally | None
    unlabelled: tuple[int, ...] = ()  # by action, if some rows have a score but no label
    sizes: Sizes | None = None
    strata: tuple[Stratum, ...] = ()
    gaps: Gaps | None = None
    pool_clusters: ClusterTally | None = None

    @classmethod
    def of(cls, sample: CountedSample, prices: Prices) -> "Outcome":
        def cases(cell: Cell) -> int | None:
            return None if prices.kind == "selective" else sample.cells[cell]

        return cls(
            tp=cases(Cell.TP),
            fp=cases(Cell.FP),
            fn=cases(Cell.FN),
            tn=cases(Cell.TN),
            accepted=sample.count(ANSWERED),
            errors=sample.count(WRONG),
            abstained=sample.count(ABSTAINED),
            total_cost=float((sample.exact_mean(measure("cost", prices)) or 0) * sample.count(Cell)),
            cells=sample.cells[: len(Cell)],
            unlabelled=sample.cells[len(Cell) :],
            clusters=sample.clusters,
            sizes=sample.sizes,
            strata=sample.strata,
            gaps=sample.gaps,
            pool_clusters=sample.pool_clusters,
        )

    @property
    def sample(self) -> CountedSample:
        counted = self.cells + self.unlabelled, self.clusters, self.sizes, self.strata
        return CountedSample(*counted, gaps=self.gaps, pool_clusters=self.pool_clusters)

    @property
    def only_action(self) -> Action | None:
        """Return the action that every case got, if there was just one."""
        taken = {action for action in Action if self.sample.count([*action.cells, UNLABELLED[action]])}
        return taken.pop() if len(taken) == 1 else None


def with_reviews_as(action: Action, outcome: Outcome) -> CountedSample:
    """Return the counts as they would be had every reviewed case been flagged, or cleared."""
    targets: list[int] = [cell.under(action) if cell in ABSTAINED else cell for cell in Cell]
    targets += list(UNLABELLED.values())[: len(outcome.unlabelled)]
    return CountedSample(outcome.sample.cells, sizes=outcome.sizes).merged(targets, len(targets))

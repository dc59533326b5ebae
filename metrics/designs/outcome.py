"""What a policy does on a set of rows, and the measures read from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import ABSTAINED, ANSWERED, RATES, WRONG, MeasureName, measure_names
from signoff.metrics.core.policy import CELLS, FN, FP, TN, TP, Policy
from signoff.metrics.describe import ranking
from signoff.metrics.designs.design import ClusterTally, Estimate, Sample, tally_clusters


@dataclass(frozen=True)
class Counts:
    rows: int
    positives: int
    negatives: int
    distinct_scores: int
    tied_rows: int  # rows that share their score with another
    largest_tie: int
    dropped: int = 0

    @property
    def prevalence(self) -> float:
        return self.positives / self.rows

    @property
    def negative_share(self) -> float:
        return self.negatives / self.rows

    @classmethod
    def of(cls, table: CountTable, dropped: int = 0) -> "Counts":
        tied, largest = 0, 1
        if table.rows > len(table):
            sizes = np.diff(table.tp + table.fp)
            tied, largest = table.rows - int(np.count_nonzero(sizes == 1)), int(sizes.max())
        return cls(table.rows, table.positives, table.negatives, len(table), tied, largest, dropped)


@dataclass(frozen=True)
class Outcome:
    """`cells` and `clusters` are the record; the rest is read from them."""

    tp: int | None  # these four are None in a selective task
    fp: int | None
    fn: int | None
    tn: int | None
    accepted: int
    errors: int
    abstained: int
    total_cost: float
    cells: tuple[int, ...]  # flagged, abstained, cleared; positives before negatives in each
    clusters: ClusterTally | None

    @classmethod
    def of(cls, cells: tuple[int, ...], prices: Prices, clusters: ClusterTally | None = None) -> "Outcome":
        tp, fp, fn, tn = (None if prices.kind == "selective" else cells[c] for c in (TP, FP, FN, TN))
        accepted, errors, abstained = map(Sample(cells).count, (ANSWERED, WRONG, ABSTAINED))
        return cls(tp, fp, fn, tn, accepted, errors, abstained, float(prices.total(cells)), cells, clusters)

    @classmethod
    def under(cls, policy: Policy, prices: Prices, table: CountTable, cases: Cases) -> "Outcome":
        clusters = None
        if cases.clusters is not None:
            cells = policy.cells(cases.scores, cases.positive)
            clusters = tally_clusters(cases.clusters, cells, cases.counts, CELLS)
        return cls.of(policy.counts(table), prices, clusters)

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.cells, self.clusters)

    @property
    def cluster_count(self) -> int | None:
        return sum(kind[-1] for kind in self.clusters) if self.clusters else None

    @property
    def only_action(self) -> int | None:
        """The action that every case got, if there was just one."""
        taken = {cell // 2 for cell, cases in enumerate(self.cells) if cases}
        return taken.pop() if len(taken) == 1 else None

    def with_reviews_as(self, action: int, prices: Prices) -> "Outcome":
        """The counts had every reviewed case been flagged, or cleared."""
        cells = list(self.cells)
        for reviewed in ABSTAINED:
            cells[2 * action + reviewed % 2] += cells[reviewed]
            cells[reviewed] = 0
        return Outcome.of(tuple(cells), prices)

    def measure(self, name: MeasureName, prices: Prices, delta: float) -> Estimate:
        if name == "cost":
            return self.sample.mean(prices.by_cell, delta)
        return self.sample.share(RATES[name].events, RATES[name].among, delta)

    def measures(self, prices: Prices, delta: float) -> dict[MeasureName, Estimate]:
        return {name: self.measure(name, prices, delta) for name in measure_names(prices.kind)}


@dataclass(frozen=True)
class Assessment:
    """All that is measured on one set of rows: the judged rows, or a group of them."""

    counts: Counts
    ranking: ranking.Ranking
    outcome: Outcome | None  # None when there is no policy
    measures: dict[MeasureName, Estimate]


@dataclass(frozen=True)
class Assessor:
    """A policy with the settings under which any set of rows is measured."""

    policy: Policy | None
    prices: Prices
    delta: float  # of one bound
    alpha: float  # of a two-sided interval
    on_grid: bool = False

    def rank(self, table: CountTable, clustered: bool) -> ranking.Ranking:
        aurc = ranking.aurc(table.tp, table.fp) if self.prices.kind == "selective" else None
        return ranking.rank(table.steps, None if clustered else self.alpha, self.on_grid, aurc)

    def assess(self, cases: Cases, table: CountTable, dropped: int = 0) -> Assessment:
        ranked = self.rank(table, cases.clusters is not None)
        outcome = Outcome.under(self.policy, self.prices, table, cases) if self.policy else None
        measures = outcome.measures(self.prices, self.delta) if outcome else {}
        return Assessment(Counts.of(table, dropped), ranked, outcome, measures)

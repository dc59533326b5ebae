"""The chance that a policy passes a test of a known size. It only steers, so it may be approximate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import CLEARED, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import RATES, Limit, measure
from signoff.metrics.core.policy import cell_counts
from signoff.metrics.designs.binomial import beta_exceeds, most_events
from signoff.metrics.designs.sample import Sample, as_array

_MOST_EXACT = 3000  # distinct counts; beyond that many, they are large enough for the normal model
_SURE = 6  # standard deviations


@dataclass(frozen=True)
class Clustering:
    inflation: float = 1.0  # of the variance
    largest: int = 1

    @classmethod
    def of(cls, sample: Sample, name: MeasureName, prices: Prices) -> "Clustering":
        of = measure(name, prices)
        mean, cells = sample.mean(of), [cell for cell in of.worth if cell < len(sample.cells)]
        if sample.clusters is None or mean is None:
            return cls()
        kinds, gaps = as_array(sample.clusters), np.array([float(of.worth[cell]) - mean for cell in cells])
        cases, alike = kinds[:, cells], kinds[:, -1]
        apart, together = (
            (alike * (cases * gaps**2).sum(axis=1)).sum(),
            (alike * (cases * gaps).sum(axis=1) ** 2).sum(),
        )
        return cls(max(float(together / apart), 1.0) if apart else 1.0, int(cases.sum(axis=1).max()))


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """Cuts are the table's candidates, in arrays that broadcast. `growth` is test rows per choosing row."""

    table: CountTable
    prices: Prices
    gates: list[Limit]
    delta: float
    groups: Mapping[str, Sequence[CountTable]] = field(default_factory=dict)
    clustering: Mapping[MeasureName, Clustering] | None = None  # None for plain rows

    def of_all(self, flag_cuts: Ints, clear_cuts: Ints, growth: float) -> Floats:
        chance = np.ones(np.broadcast_shapes(flag_cuts.shape, clear_cuts.shape))
        for gate in self.gates:
            chance *= self.of_gate(gate, flag_cuts, clear_cuts, growth)
        return chance

    def of_gate(self, gate: Limit, flag_cuts: Ints, clear_cuts: Ints, growth: float) -> Floats:
        parts = [(self.table, flag_cuts, clear_cuts)]
        if gate.by:
            parts = [
                (part, self._within(part, flag_cuts), self._within(part, clear_cuts))
                for part in self.groups[gate.by]
            ]

        def cases(*cells: Cell) -> Ints:
            """With a leading axis for the groups."""
            ones = np.ones((1,) * flag_cuts.ndim, np.int64)
            return np.stack([cell_counts(*part, cells) * ones for part in parts])

        if gate.measure in RATES and self.clustering is None:
            events, among = cases(*RATES[gate.measure].events), cases(*RATES[gate.measure].among)
            errors, rate = (events, gate.value) if gate.side == "max" else (among - events, 1 - gate.value)
            chance = _of_rate(*np.broadcast_arrays(errors, among), rate=rate, growth=growth, delta=self.delta)
        else:
            sign, worth = 1 if gate.side == "max" else -1, measure(gate.measure, self.prices).worth
            by_worth = [(sign * float(worth[cell]), cases(cell)) for cell in Cell if cell in worth]
            clustering = self.clustering[gate.measure] if self.clustering else Clustering()
            chance = _of_mean(by_worth, sign * gate.value, clustering, growth=growth, delta=self.delta)
        if self.prices.kind != "selective" and gate.measure != "precision":  # a test must clear some row
            cleared = cell_counts(self.table, flag_cuts, clear_cuts, CLEARED)
            return np.asarray(chance.prod(axis=0) * -np.expm1(-cleared * np.log1p(growth)))
        return np.asarray(chance.prod(axis=0))

    def _within(self, part: CountTable, cuts: Ints) -> Ints:
        """The same thresholds, as a group's own candidates."""
        edges = self.table.scores[cuts - 1]
        if part.direction == "higher":
            reached = len(part) - np.searchsorted(part.scores[::-1], edges)
        else:
            reached = np.searchsorted(part.scores, edges, "right")
        return np.where(cuts > 0, reached, 0)


def _of_rate(errors: Ints, cases: Ints, *, rate: float, growth: float, delta: float) -> Floats:
    """BetaBinomial(the most errors that pass; the cases to come, errors + 1, cases − errors)."""
    from scipy.special import ndtr

    coming = np.minimum(np.round(cases * growth), 1e15)
    with np.errstate(divide="ignore", invalid="ignore"):
        seen, variance = (errors + 0.5) / cases, rate * (1 - rate)
        slack = rate + NormalDist().inv_cdf(delta) * np.sqrt(variance / coming) - 0.5 / coming - seen
        z = slack / np.sqrt(np.maximum(seen * (1 - seen), variance / 2) * (1 / cases + 1 / coming))
    possible = (coming > 0) & (errors < cases) & (rate > 0)
    chance = np.where(possible, ndtr(z), 0.0) if rate < 1 else (coming > 0).astype(np.float64)
    doubtful = possible & (rate < 1) & (np.abs(z) < _SURE)
    counts, place = np.unique(errors[doubtful] + 1j * cases[doubtful], return_inverse=True)
    if 0 < len(counts) <= _MOST_EXACT:
        k, n = counts.real, counts.imag
        sizes, which = np.unique(np.minimum(np.round(n * growth), 1e15), return_inverse=True)
        allowed, m = most_events(sizes, rate, delta)[which], sizes[which]
        exact = beta_exceeds((np.maximum(allowed, 0) + 1, m - allowed), (k + 1, n - k))
        chance[doubtful] = np.where(allowed < 0, 0.0, exact)[place]
    return chance


def _of_mean(
    by_worth: list[tuple[float, Any]], limit: float, clustering: Clustering, *, growth: float, delta: float
) -> Floats:
    """A normal model with both samples' variances, for a mean that must be at most `limit`."""
    from scipy.special import ndtr

    cases = sum(count for _, count in by_worth)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sum(worth * count for worth, count in by_worth) / cases
        variance = (
            clustering.inflation * sum((worth - mean) ** 2 * count for worth, count in by_worth) / cases
        )
        phantom, coming = clustering.largest * (max(worth for worth, _ in by_worth) - mean), cases * growth
        reach = phantom / coming - NormalDist().inv_cdf(delta) * np.sqrt(
            variance / coming + (phantom / coming) ** 2
        )
        # What the choosing rows have not seen may still come, so they get a phantom too.
        spread = np.sqrt((variance + phantom**2 / cases) * (1 / cases + 1 / coming))
        z = (limit - mean - phantom / cases / 2 - reach) / spread
    return np.asarray(np.nan_to_num(ndtr(z)))

"""The chance that a policy passes a test of a known size. It only steers, so it may be approximate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np

from signoff.metrics.bounds import measured, melded
from signoff.metrics.bounds.binomial import beta_exceeds, most_events
from signoff.metrics.choice.comparing import ChoosingArea, ChoosingLevel, Coming, Incumbent, in_logs, minus
from signoff.metrics.choice.normal_model import Clustering, Part, chance_of_mean, together
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import CLEARED, NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import ONLY_IF_GATED
from signoff.metrics.core.measured import MeasuredRate
from signoff.metrics.core.measures import RATES, Limit, follows_prevalence, measure, rate_of
from signoff.metrics.core.policy import cell_counts

_AtCuts: TypeAlias = tuple[Part, Ints, Ints]

_MOST_EXACT = 3000  # distinct counts; beyond that many, they are large enough for the normal model
_SURE = 6  # standard deviations
_FEW_ERRORS = 12  # expected in the test at the limit
_BY_CHANCE = 1.5  # times the log of the groups: about the squared z of the furthest, if they are alike
_MOST_BORROWED = 3  # times a group's own cases, since a small group cannot show that it differs
_QUANTILES = np.array([NormalDist().inv_cdf((at + 0.5) / 15) for at in range(15)])


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """The chance that a policy passes its test.

    Cuts are the table's candidates, in arrays that broadcast. `growth` is test rows per choosing row.
    """

    whole: Part
    prices: Prices
    gates: list[Limit]
    delta: float
    groups: Mapping[str, Sequence[Part]] = field(default_factory=dict)
    groups_share_cuts: bool = False  # so groups that look alike were not made to by the search
    clustering: Mapping[Limit, Clustering] = field(default_factory=dict)
    fixed_classes: bool = False  # so many of each were drawn
    areas: Mapping[Limit, Sequence[ChoosingArea | ChoosingLevel]] = field(
        default_factory=dict
    )  # of gates that no cut moves
    # The baseline, if it has a policy: in each of a column's groups, or under None in all the rows.
    incumbents: Mapping[str | None, Sequence[Incumbent]] = field(default_factory=dict)
    # The same parts with their dropped rows as errors, if those count as the worst case.
    at_worst: Mapping[str | None, Sequence[Part]] = field(default_factory=dict)
    prevalence: MeasuredRate | None = None  # if it is known only from these counts
    odds: float = 1.0  # of a positive, over those that the rows are weighted to

    def of_all(self, flag_cuts: Ints, clear_cuts: Ints, growth: float) -> Floats:
        chance = np.ones(np.broadcast_shapes(flag_cuts.shape, clear_cuts.shape))
        for gate in self.gates:
            chance *= self.of_gate(gate, flag_cuts, clear_cuts, growth)
        return chance

    def of_gate(self, gate: Limit, flag_cuts: Ints, clear_cuts: Ints, growth: float) -> Floats:
        if at_limits := self._at_limits(gate):
            return reduce(
                np.minimum, (each.of_gate(gate, flag_cuts, clear_cuts, growth) for each in at_limits)
            )
        parts = [(self.whole, flag_cuts, clear_cuts)]
        if gate.scope and not self.groups[gate.scope]:  # these rows have none of its groups, so cannot tell
            return np.ones(1)
        at_worst = None if gate.against else self.at_worst.get(gate.scope)
        if others := at_worst or (gate.scope and self.groups[gate.scope]):
            parts = [
                (part, part.as_own(flag_cuts, self.whole), part.as_own(clear_cuts, self.whole))
                for part in others
            ]
        if gate.against and gate.scope not in self.incumbents:
            return np.zeros(1)
        if gate in self.areas:
            chance: Any = math.prod(area.chance(gate, growth, self.delta) for area in self.areas[gate])
        elif gate.measure in ONLY_IF_GATED or (gate.is_difference and not gate.is_paired):
            chance = self._of_figures(gate, parts, growth)
        elif self._is_binomial(gate):
            chance = self._of_binomials(gate, parts, growth)
        else:
            chance = self._of_means(gate, parts, growth)
        if self.prices.kind != "selective" and gate.measure != "precision":  # a test must clear some row
            cleared = cell_counts(self.whole.table, flag_cuts, clear_cuts, CLEARED)
            return np.asarray(chance * -np.expm1(-cleared * np.log1p(growth)))
        return np.asarray(chance * np.ones(np.broadcast(flag_cuts, clear_cuts).shape))

    def _at_limits(self, gate: Limit) -> list["Forecast"]:
        """Return the forecasts at each limit of the measured rates that a gate rests on, if there are any."""
        half = self.delta / 2
        if limits := measured.prices_at_limits(self.prices, gate.measure, half):
            return [replace(self, prices=prices, delta=half) for prices in limits]
        if self.prevalence and follows_prevalence(gate.measure):
            odds = measured.odds_at_limits(self.prevalence, half)
            return [replace(self, prevalence=None, odds=float(each), delta=half) for each in odds]
        return []

    def _of_binomials(self, gate: Limit, parts: list[_AtCuts], growth: float) -> Any:
        def cases(*cells: Cell) -> Any:
            """Count the cases in these cells, with a leading axis for the groups."""
            ones = np.ones((1,) * parts[0][1].ndim, np.int64)
            return np.stack(
                [cell_counts(part.table, flag, clear, cells) * ones for part, flag, clear in parts]
            )

        of = rate_of(gate.measure, self.prices.kind)
        events, among = cases(*of.events), cases(*of.among)
        errors, rate = (events, gate.value) if gate.side == "max" else (among - events, 1 - gate.value)
        errors, among = np.broadcast_arrays(errors, among)
        known = _borrowing(errors, among) if self.groups_share_cuts and len(parts) > 1 else (errors, among)
        rows = self.at_worst.get(None, [self.whole])[0].table.rows
        return _of_rate(*known, own=among, rows=rows, rate=rate, growth=growth, delta=self.delta).prod(axis=0)

    def _of_means(self, gate: Limit, parts: list[_AtCuts], growth: float) -> Any:
        of, clustering = (
            measure(gate.measure, self.prices, gate.by_amount),
            self.clustering.get(gate, Clustering()),
        )
        by_class = self.fixed_classes and not gate.by and follows_prevalence(gate.measure)
        melds = not gate.against and melded.suits(of, (POSITIVES, NEGATIVES))
        chance: Any = 1.0
        for at, (part, *cuts) in enumerate(parts):
            if gate.against:
                gaps = self.incumbents[gate.scope][at].paired_gaps(of, gate, part, *cuts)
            else:
                gaps = part.gaps(of, gate, *cuts)
            gaps[0] = gaps[0].times(self.odds)
            chance = chance * chance_of_mean(
                gaps if by_class else [together(*gaps)],
                clustering,
                melded=melds,
                growth=growth,
                delta=self.delta,
            )
        return chance

    def _of_figures(self, gate: Limit, parts: list[_AtCuts], growth: float) -> Any:
        melds = bool(gate.between) and gate.measure != "f1" and self._is_binomial(gate)
        on_pairs = gate.is_paired_ratio and not self.fixed_classes
        coming = Coming(
            gate=gate,
            prices=self.prices,
            clustering=self.clustering.get(gate, Clustering()),
            growth=growth,
            delta=self.delta / 2 if gate.is_difference and not (melds or on_pairs) else self.delta,
            fixed_classes=self.fixed_classes and not gate.column,
        )
        if on_pairs:
            pairs = zip(parts, self.incumbents[gate.scope], strict=True)
            return math.prod(
                coming.chance(coming.paired_ratio(part, theirs, *cuts)) for (part, *cuts), theirs in pairs
            )
        figures = [coming.figure(*each) for each in parts]
        if gate.ratio:
            as_gap = replace(gate, side="max", value=-math.log(max(gate.value, 1e-300)))
            return replace(coming, gate=as_gap).chance_of_small_gaps(list(map(in_logs, figures)), melds)
        if gate.between:
            return coming.chance_of_small_gaps(figures, melds)
        if gate.against:
            theirs = (
                coming.figure(each.own, *map(np.array, each.cuts)) for each in self.incumbents[gate.scope]
            )
            figures = list(map(minus, figures, theirs))
        return math.prod(map(coming.chance, figures))

    def _is_binomial(self, gate: Limit) -> bool:
        table = self.whole.table
        if gate.measure not in RATES or gate.by_amount or gate.against:
            return False
        if self.clustering.get(gate, Clustering()).largest > 1:
            return False
        if gate.measure == "miss_rate" and self.prices.reviewers_miss:
            return False
        return table.weights is None or bool(
            table.scale
            and table.scale.by_class
            and not gate.of_classes
            and not follows_prevalence(gate.measure)
        )


def _borrowing(errors: Ints, cases: Ints) -> tuple[Floats, Floats]:
    """Return each group's errors and cases with some of the others' added, as far as the groups look alike.

    The worst of several alike groups looks worse than it is, so a forecast from each alone is too cautious.
    """
    all_errors, all_cases = errors.sum(axis=0), np.maximum(cases.sum(axis=0), 1)
    pooled, share = (all_errors + 0.5) / (all_cases + 1), cases / all_cases
    variance = np.maximum(cases * (1 - share) * pooled * (1 - pooled), 1e-9)
    furthest = ((errors - share * all_errors) ** 2 / variance).max(axis=0)
    alike = 1 / (1 + (furthest / (_BY_CHANCE * math.log(len(cases)))) ** 3)
    others = all_cases - cases
    borrowed = np.minimum(cases / np.maximum(1 - alike * (1 - share), 1e-9) - cases, _MOST_BORROWED * cases)
    return errors + borrowed * (all_errors - errors) / np.maximum(others, 1), cases + borrowed


def _of_rate(
    errors: Any, cases: Any, *, own: Ints, rows: int, rate: float, growth: float, delta: float
) -> Floats:
    """Return BetaBinomial(the most errors that pass; the cases to come, errors + 1, cases − errors).

    The cases to come follow from `own`, which leaves out any that were borrowed.
    """
    from scipy.special import ndtr

    coming = np.minimum(np.round(own * growth), 1e15)
    with np.errstate(divide="ignore", invalid="ignore"):
        seen, variance = (errors + 0.5) / cases, rate * (1 - rate)
        slack = rate + NormalDist().inv_cdf(delta) * np.sqrt(variance / coming) - 0.5 / coming - seen
        z = slack / np.sqrt(np.maximum(seen * (1 - seen), variance / 2) * (1 / cases + 1 / coming))
    possible = (coming > 0) & (errors < cases) & (rate > 0)
    chance = np.where(possible, ndtr(z), 0.0) if rate < 1 else (coming > 0).astype(np.float64)
    few = coming * rate < _FEW_ERRORS
    doubtful = possible & (rate < 1) & ((np.abs(z) < _SURE) | (few & (seen < 2 * rate)))
    counts, first, place = np.unique(
        errors[doubtful] + 1j * cases[doubtful], return_index=True, return_inverse=True
    )
    if 0 < len(counts) <= _MOST_EXACT:
        k, n, size = counts.real, counts.imag, own[doubtful][first]
        exact = _exactly(k, n, size * growth, rate, delta)
        # Where few errors pass, a few cases more or less decide, and their number is itself left to chance.
        if (small := size * growth * rate < _FEW_ERRORS).any():
            k, n, size = k[small], n[small], size[small]
            deviation = np.sqrt(size * (1 - size / rows) * (growth + growth**2))
            sizes = np.maximum(size * growth + deviation * _QUANTILES[:, None], 0)
            exact[small] = _exactly(k, n, sizes, rate, delta).mean(axis=0)
        chance[doubtful] = exact[place]
    return chance


def _exactly(errors: Floats, cases: Floats, coming: Floats, rate: float, delta: float) -> Floats:
    sizes, which = np.unique(np.clip(np.round(coming), 1, 1e15), return_inverse=True)
    allowed, size = most_events(sizes, rate, delta)[which], sizes[which]
    errors, cases = (np.broadcast_to(column, size.shape).ravel() for column in (errors, cases))
    exact = beta_exceeds(
        ((np.maximum(allowed, 0) + 1).ravel(), (size - allowed).ravel()), (errors + 1, cases - errors)
    )
    return np.where(allowed < 0, 0.0, exact.reshape(size.shape))

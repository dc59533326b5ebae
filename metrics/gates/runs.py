"""Judges a gate on a run of periods that ends with the latest. This is the method windows/1.

A period's error level is shared among a few windows of fixed lengths. Each is tested exactly, so their
errors add up to no more than that level, at any sample size.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from signoff.metrics.bounds.sample import CountedSample, GapKind, Gaps, Rival
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import RATES, Limit
from signoff.metrics.gates.samples import Samples

METHOD = "windows/1"
Scope: TypeAlias = tuple[Limit, str | None]  # a gate, and one of its groups or else all the rows
Bounding: TypeAlias = Callable[[Samples, Scope, float], Estimate]  # at an error level

_SHARES = (1 / 4, 1 / 8, 1 / 8, 1 / 2)  # of the error level, from the shortest window
_LEVELS = [2 ** (-1 - step / 4) for step in range(63)]  # a p-value is rounded up to one of these


@dataclass(frozen=True)
class Rhythm:
    """How many periods a year has, and the lengths of the windows that look for a breach and for a hold."""

    year: int
    breaking: tuple[int, ...]
    holding: tuple[int, ...]


def rhythm_of(every: str | None) -> Rhythm:
    """Return the rhythm of weeks, quarters or months. Batches count as months."""
    others = {"week": Rhythm(52, (1, 4, 13, 40), (4, 13, 52)), "quarter": Rhythm(4, (1, 2, 3, 4), (2, 4))}
    return others.get(every or "", Rhythm(12, (1, 3, 6, 10), (3, 6, 12)))


@dataclass(frozen=True)
class Step:
    """One period. `statuses` has the scopes on which its rows give a bound that holds."""

    name: str
    samples: Samples
    statuses: Mapping[Scope, str]


@dataclass(frozen=True, kw_only=True)
class Run:
    """What several periods show of a gate: a bound on their pooled rows, or else their combined p-value."""

    periods: tuple[str, ...]
    limit: Limit
    group: str | None
    delta: float
    estimate: Estimate | None = None
    p: float | None = None


@dataclass(frozen=True)
class Windows:
    """The windows that end with the last of these steps."""

    steps: Sequence[Step]
    rhythm: Rhythm
    bounding: Bounding

    def own_level(self, scope: Scope, delta: float) -> float:
        """Return the part of a period's error level at which it is judged alone."""
        return _levels(self.rhythm.breaking, _SHARES, len(self._showing(scope)), delta)[1]

    def breach(self, scope: Scope, delta: float) -> Run | None:
        """Return the shortest run that misses a limit by more than chance explains, if one does."""
        steps, (limit, group) = self._showing(scope), scope
        p_values: list[float] = []  # from the latest period back
        for length, level in _levels(self.rhythm.breaking, _SHARES, len(steps), delta).items():
            window = steps[-length:]
            if length == 1 or any(step.statuses[scope] == "holds" for step in window):
                continue
            run = Run(periods=tuple(step.name for step in window), limit=limit, group=group, delta=level)
            if together := _pooled(window, scope):
                estimate = self.bounding(together, scope, level)
                if _misses_at_best(limit, estimate):
                    return replace(run, estimate=estimate)
                continue
            p_values += [self._p_value(step, scope) for step in window[::-1][len(p_values) :]]
            if (p := combined(p_values)) <= level:
                return replace(run, p=p)
        return None

    def holding(self, scopes: Sequence[Scope], delta: float) -> tuple[Run, ...]:
        """Return the shortest run over which every gate holds, where single periods are too thin to."""
        steps = [step for step in self.steps if all(scope in step.statuses for scope in scopes)]
        if not (scopes and steps and steps[-1] is self.steps[-1]):
            return ()
        lengths = self.rhythm.holding
        for length, level in _levels(lengths, [1 / len(lengths)] * len(lengths), len(steps), delta).items():
            window = steps[-length:]
            statuses = [{step.statuses[scope] for scope in scopes} for step in window]
            # Pooled with periods that held by themselves, a fall would be hidden.
            are_thin = 2 * statuses.count({"holds"}) < length
            if length > 1 and are_thin and not any("breached" in each for each in statuses):
                runs = tuple(self._holding(window, scopes, level))
                if len(runs) == len(scopes):
                    return runs
        return ()

    def _holding(self, window: Sequence[Step], scopes: Sequence[Scope], level: float) -> Iterator[Run]:
        """Yield each gate's bound on the pooled rows, until one does not clear its limit."""
        names = tuple(step.name for step in window)
        for limit, group in scopes:
            together = _pooled(window, (limit, group))
            estimate = together and self.bounding(together, (limit, group), level)
            if not (estimate and limit.met_by(estimate.bound(limit.side))):
                return
            yield Run(periods=names, limit=limit, group=group, delta=level, estimate=estimate)

    def _showing(self, scope: Scope) -> list[Step]:
        """Return the steps that bear on a gate. If the last one has no valid bound, it stands alone."""
        if scope not in self.steps[-1].statuses:
            return [self.steps[-1]]
        return [step for step in self.steps if scope in step.statuses]

    def _p_value(self, step: Step, scope: Scope) -> float:
        """Return the lowest level at which a period's bound shows a miss, or 1 if it shows none."""

        def shows_a_miss(level: float) -> bool:
            return _misses_at_best(scope[0], self.bounding(step.samples, scope, level))

        shown, not_shown = -1, len(_LEVELS)
        while not_shown - shown > 1:
            middle = (shown + not_shown) // 2 if shown >= 0 else 0
            shown, not_shown = (middle, not_shown) if shows_a_miss(_LEVELS[middle]) else (shown, middle)
        return _LEVELS[shown] if shown >= 0 else 1.0


def _levels(lengths: Sequence[int], shares: Sequence[float], most: int, delta: float) -> dict[int, float]:
    """Return each window's error level. One that is longer than the `most` periods is cut to those."""
    levels: dict[int, float] = {}
    for length, share in zip(lengths, shares, strict=True):
        levels[min(length, most)] = levels.get(min(length, most), 0) + share * delta
    return levels


def _misses_at_best(limit: Limit, estimate: Estimate) -> bool:
    at_best = estimate.at_best(limit.side)
    return at_best is not None and not limit.met_by(at_best)


def combined(p_values: Sequence[float]) -> float:
    """Combine independent p-values by the product of those up to a half (Zaykin and others 2002).

    >>> round(combined([0.1]), 12), combined([0.9, 1])
    (0.1, 1.0)
    """
    from scipy.special import gammaincc

    size, total = len(p_values), -sum(math.log(p) for p in p_values if p <= 0.5)
    chances = (
        math.comb(size, k) / 2**size * gammaincc(k, max(total - k * math.log(2), 0))
        for k in range(1, size + 1)
    )
    return float(sum(chances)) if total else 1.0


def _pooled(window: Sequence[Step], scope: Scope) -> Samples | None:
    """Return the rows of several periods as one sample. Weights, amounts and ranks cannot be added up."""
    (limit, group), every = scope, [step.samples for step in window]
    is_counted = {each.design for each in every} in ({"independent"}, {"clustered"})
    is_plain_cost = limit.measure == "cost" and not any(each.whole.sizes for each in every)
    if not (is_counted and (limit.measure in RATES or is_plain_cost)) or limit.by_amount:
        return None
    if not limit.column:
        return Samples(design=every[0].design, whole=_added([each.whole for each in every]))
    parts = [each.by(limit.column) for each in every]
    values = sorted({value for part in parts for value in part}) if group is None else [group]
    added = {value: _added([part[value] for part in parts if value in part]) for value in values}
    return replace(every[-1], groups={limit.column: added}, classes=added, answers=added)


def _added(samples: Sequence[CountedSample]) -> CountedSample:
    """Return the cases of several samples, with their gaps and their baseline's."""
    found = _added_cells([Gaps(each, ()) for each in samples]).sample
    if any(each.gaps for each in samples):
        found = replace(found, gaps=_added_cells([each.gaps or Gaps(each, ()) for each in samples]))
    rivals = [each.rival for each in samples if each.rival]
    if len(rivals) < len(samples):
        return found
    theirs, joint = _added([each.sample for each in rivals]), _added([each.joint for each in rivals])
    return replace(found, rival=Rival(theirs, joint))


def _added_cells(parts: Sequence[Gaps]) -> Gaps:
    """Add up cells and clusters. Each part may have other kinds of gap, and lack the unlabelled cells."""
    known = max(len(part.sample.cells) - len(part.kinds) for part in parts)
    kinds: list[GapKind] = list(dict.fromkeys(kind for part in parts for kind in part.kinds))
    moves, clusters = np.eye(known + len(kinds), dtype=np.int64), Counter[tuple[int, ...]]()
    cells = np.zeros(len(moves), np.int64)
    for part in parts:
        own_cells = range(len(part.sample.cells) - len(part.kinds))
        placed = moves[[*own_cells, *(known + kinds.index(kind) for kind in part.kinds)]]
        cells += np.array(part.sample.cells) @ placed
        if part.sample.clusters:
            tally = np.array(part.sample.clusters)
            for kind, alike in zip((tally[:, :-1] @ placed).tolist(), tally[:, -1].tolist(), strict=True):
                clusters[tuple(kind)] += alike
    merged = tuple((*kind, alike) for kind, alike in sorted(clusters.items()))
    return Gaps(CountedSample(tuple(cells.tolist()), merged or None), tuple(kinds))

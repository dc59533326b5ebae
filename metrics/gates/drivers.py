"""What makes a gate's bound wide, found by working the bound out again without each likely cause."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from signoff.metrics.bounds import measured
from signoff.metrics.bounds.design import ByClass, Clusters, Weighted
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample, Rival, Sizes, as_array
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Limit, cells_of, follows_prevalence
from signoff.metrics.gates.samples import Samples

Driver: TypeAlias = Literal[
    "few-cases", "small-group", "cap", "large-cluster", "heavy-row", "reviewers", "prevalence"
]
MEASURED: tuple[Driver, ...] = ("reviewers", "prevalence")

_NOTABLE = 1 / 3  # of a bound's reach
_TINY = 1e-12


@dataclass(frozen=True)
class BoundReach:
    """How far a bound lies from its value, in parts that each shrink in their own way as rows are added."""

    driver: Driver
    phantom: float  # shrinks with the rows
    spread: float  # shrinks with their root
    room: float  # what these two may take, after the error of any measured rate, which does not shrink


@dataclass(frozen=True)
class _Setting:
    samples: Samples
    estimator: Estimator


def reach_of(
    gate: Limit, group: str | None, found: Estimate, samples: Samples, estimator: Estimator
) -> BoundReach | None:
    """Take away one cause after another, and name the one that most of the reach went with."""
    value, bound = found.value, found.bound(gate.side)
    if value is None or bound is None:
        return None
    whole, room = (_distance(gate, value, each) for each in (bound, gate.value))
    setting, left, parts = _Setting(samples, estimator), whole, dict[Driver, float]()
    for driver, without in _causes(gate, found, setting):
        setting = without(setting)
        nearer = setting.samples.measured(gate, group, setting.estimator).estimate.bound(gate.side)
        parts[driver] = max(left - _distance(gate, value, value if nearer is None else nearer), 0)
        left -= parts[driver]
    of_rates = sum(parts.get(driver, 0) for driver in MEASURED)
    # More rows cannot help if a measured rate alone takes up all the room.
    leaves_no_room = bool(of_rates) and of_rates >= room
    candidates = {each: part for each, part in parts.items() if each in MEASURED or not leaves_no_room}
    driver = max(candidates, key=candidates.__getitem__, default="few-cases")
    if not leaves_no_room and parts.get(driver, 0) <= _NOTABLE * whole:
        driver = "small-group" if _is_small(gate, group, samples, estimator) else "few-cases"
    return BoundReach(driver, phantom=sum(parts.values()) - of_rates, spread=left, room=room - of_rates)


def _distance(gate: Limit, value: float, other: float) -> float:
    """Return how far a bound or a limit lies from the value.

    A rate's bound stops at its worst value however large the phantom is, so that end counts as far away.
    """
    distance = abs(other - value)
    if gate.measure in ("cost", "observed_to_expected"):
        return distance
    worst = 1 if gate.side == "max" else -1 if gate.against else 0
    return distance / max(1 - distance / max(abs(worst - value), _TINY), _TINY)


def _causes(
    gate: Limit, found: Estimate, given: _Setting
) -> Iterator[tuple[Driver, Callable[[_Setting], _Setting]]]:
    """Yield each cause that this bound may have, with what takes it away."""
    whole, design, prices = given.samples.whole, given.estimator.design, given.estimator.prices
    if (
        whole.sizes
        and not whole.strata
        and whole.sizes.scale.weight_unit
        and not whole.sizes.scale.edges
        and not whole.sizes.scale.by_class
    ):
        yield "heavy-row", lambda s: _resized(s, _without_heavy_rows)
    if found.max_amount:
        yield "cap", lambda s: _resized(s, _without_cap)
    if whole.clusters and isinstance(design, Clusters | Weighted | ByClass):
        kinds = as_array(whole.clusters)
        sizes = kinds[:, cells_of(gate.measure, prices.kind)].sum(axis=1)
        usual = np.ceil(np.average(sizes[sizes > 0], weights=kinds[sizes > 0, -1])) if sizes.any() else 1
        yield "large-cluster", lambda s: _designed(s, max_cluster=int(usual))
    if measured.prices_at_limits(prices, gate.measure, found.delta):
        yield "reviewers", lambda s: _as_known(s, prices=measured.as_known(prices))
    if isinstance(design, ByClass) and design.prevalence and follows_prevalence(gate.measure):
        yield "prevalence", lambda s: _as_known(_designed(s, prevalence=None), prices=s.estimator.prices)


def _as_known(setting: _Setting, prices: Prices) -> _Setting:
    """Return the setting in which these prices are taken as known.

    The rows keep only their half of the error level, since more rows do make up for the other half.
    """
    return replace(setting, estimator=replace(setting.estimator.divided(2), prices=prices))


def _designed(setting: _Setting, **fields: int | None) -> _Setting:
    design = setting.estimator.design
    assert isinstance(design, Clusters | Weighted | ByClass)
    return replace(setting, estimator=replace(setting.estimator, design=replace(design, **fields)))  # type: ignore[arg-type]


def _resized(setting: _Setting, change: Callable[[CountedSample, Sizes], Sizes]) -> _Setting:
    def changed(sample: CountedSample) -> CountedSample:
        rival = sample.rival and Rival(changed(sample.rival.sample), changed(sample.rival.joint))
        return replace(sample, sizes=sample.sizes and change(sample, sample.sizes), rival=rival)

    def each(parts: dict[str, CountedSample]) -> dict[str, CountedSample]:
        return {value: changed(part) for value, part in parts.items()}

    given = setting.samples
    groups = {column: each(parts) for column, parts in given.groups.items()}
    samples = replace(
        given,
        whole=changed(given.whole),
        groups=groups,
        classes=each(given.classes),
        answers=each(given.answers),
    )
    return replace(setting, samples=samples)


def _without_cap(sample: CountedSample, sizes: Sizes) -> Sizes:
    return replace(sizes, scale=replace(sizes.scale, largest_amount=(sizes.scale.cap or 0) * _TINY))


def _without_heavy_rows(sample: CountedSample, sizes: Sizes) -> Sizes:
    """Return the sizes as if no row could weigh more than the mean of its cell."""
    usual = (
        max(weight // max(rows, 1), 1) for weight, rows in zip(sizes.weights, sample.cells, strict=False)
    )
    return replace(sizes, heaviest=tuple(usual))


def _is_small(gate: Limit, group: str | None, samples: Samples, estimator: Estimator) -> bool:
    """Say whether the group that decides a gate has under half as many cases as the largest."""
    if not gate.column:
        return False
    cells = cells_of(gate.measure, estimator.prices.kind)
    cases = {value: part.count(cells) for value, part in samples.judged(gate).items()}
    return 2 * (min(cases.values()) if group is None else cases[group]) < max(cases.values())

"""From the validation rows and some of the pool's scores, to the chance of drawing each row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from signoff.metrics.bounds.strata import Reach, Stratum
from signoff.metrics.core.cases import Floats, Ints, renumbered
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.allocation import LIKELY, Allocation
from signoff.metrics.draw.layout import Layout
from signoff.metrics.draw.target import Brief, Expectation, Scored
from signoff.metrics.draw.units import DrawUnits, PoolPreview

KNOWN_WITHIN = 0.1
_UNKNOWN_FROM = 0.75  # the width of a range of chances that says next to nothing
_RANGE = 2  # standard errors of the model's true rates, on each side
_SURE = 0.999  # a chance from which on no sample does better
_WORTH_IT = 1.05  # times the labels that a simple sample needs
_STEERINGS = (1, 0.5, 0)  # with clusters, of which a row that is worth a label brings in the rest


@dataclass(frozen=True, kw_only=True)
class Weighing:
    """Each unit weighs one over its own chance, as it must with clusters, amounts or several targets."""

    usual_cluster: int = 1
    largest_cluster: int | None = None
    max_amount: float | None = None


@dataclass(frozen=True, kw_only=True)
class Goal:
    delta: float
    chance: float
    looks: int = 1
    budget: int | None = None  # the most labels over all the looks
    weighing: Weighing | None = None


@dataclass(frozen=True, kw_only=True)
class LabelForecast:
    """The chance of passing every target's gates, by the last look that the draw was planned for."""

    look: int
    labels: int
    chance: float | None  # None without gates
    with_every_label: float | None  # if the model is as good as the validation rows allow
    simple_labels: int | None  # for the same chance; None if the pool has too few rows for that
    between: tuple[float, float] | None = None  # if it is as bad or as good as they allow
    is_guessed: bool = False  # no row had a label, so the model was taken to have room to spare
    open_group: str | None = None  # of which the validation rows say least, if that is a group

    @property
    def is_known(self) -> bool:
        ends = self.between or ()
        return not self.is_guessed and all(abs(end - (self.chance or 0)) <= KNOWN_WITHIN for end in ends)

    @property
    def best_guess(self) -> float | None:
        lowest, highest = self.between or (0, 0)
        return None if self.is_guessed or highest - lowest > _UNKNOWN_FROM else self.chance

    @property
    def can_settle(self) -> bool:
        return self.chance is None or (self.between[1] if self.between else self.chance) >= LIKELY


@dataclass(frozen=True, kw_only=True)
class DrawPlan:
    layout: Layout
    beliefs: tuple[float, ...]  # none in a simple sample
    chances: tuple[tuple[float, ...], ...]  # of having been drawn: [look][stratum]
    forecast: LabelForecast
    weighing: Weighing | None = None

    @property
    def usual_cluster(self) -> int:
        return self.weighing.usual_cluster if self.weighing else 1

    def tally(self, look: int, counts: Ints, policy: Policy | None = None) -> tuple[Stratum, ...]:
        """Return the strata at one look.

        `counts` has the rows, positives, negatives and unanswered of each stratum.
        """
        reaches = self._reaches(look)
        return tuple(
            Stratum(
                cells=actions[0].cells,
                actions=actions,
                chance=self.chances[look - 1][at],
                belief=self.beliefs[at] if self.beliefs else None,
                rows=rows,
                positives=positives,
                negatives=negatives,
                unanswered=unanswered,
                reach=reaches[at] if reaches else None,
            )
            for at, (actions, (rows, positives, negatives, unanswered)) in enumerate(
                zip(self.layout.actions(policy), counts.tolist(), strict=True)
            )
        )

    def _reaches(self, look: int) -> list[Reach]:
        if self.weighing is None:
            return []
        usual = self.weighing.usual_cluster
        largest = self.weighing.largest_cluster
        cap = self.weighing.max_amount
        # A cluster that is so large that it is sure to be drawn weighs 1, however many rows it has.
        least = (largest - 1) / (usual - 1) if largest else 1
        amounts = self.layout.largest_amounts(cap or 0).tolist()
        return [
            Reach(
                weight=max(1 / chance, least),
                money=cap and amount / chance,
                cases=usual,
                largest_cluster=largest,
            )
            for chance, amount in zip(self.chances[look - 1], amounts, strict=True)
        ]


def plan(goal: Goal, targets: Sequence[Brief], rows: int) -> list[DrawPlan]:
    """Return each target's plan for one draw from so many rows."""
    planner = _Planner(goal, targets, [target.set_aside for target in targets], rows)
    look = goal.looks if goal.budget else 1
    steerings = _STEERINGS if goal.weighing and goal.weighing.largest_cluster else (1,)
    options = [(planner.scale_for(steering), steering) for steering in steerings]
    scale, steering = max(options, key=lambda option: planner.merit(planner.chances(*option)))
    drawn = planner.chances(scale, steering)
    forecast = planner.forecast(drawn, look)
    if goal.weighing is None:
        labels = planner.simple_labels(forecast)
        if labels is not None:
            return [_simple(goal, targets[0], replace(forecast, labels=labels), rows)]
    by_look = [planner.chances(scale * each / look, steering) for each in range(1, goal.looks + 1)]
    return [
        DrawPlan(
            layout=target.layout,
            beliefs=planner.beliefs(at),
            chances=_stored(np.maximum.accumulate([each[at] for each in by_look]), target),
            forecast=forecast,
            weighing=goal.weighing,
        )
        for at, target in enumerate(targets)
    ]


def forecast_on(
    goal: Goal, targets: Sequence[Brief], plans: Sequence[DrawPlan], pool: Sequence[Scored]
) -> LabelForecast:
    """Forecast a frozen draw again from all of its rows, of which a tenth can miss a small group."""
    planner, before = _Planner(goal, targets, pool, len(pool[0].cases.scores)), plans[0].forecast
    drawn = [
        np.array(each.chances[before.look - 1])
        if each.beliefs
        else np.full(len(target.layout), each.chances[before.look - 1][0])
        for each, target in zip(plans, targets, strict=True)
    ]
    return replace(
        planner.forecast(drawn, before.look), labels=before.labels, simple_labels=before.simple_labels
    )


class _Planner:
    """Scales what each target's gates ask for, until all together fit a budget or give a chance."""

    def __init__(self, goal: Goal, targets: Sequence[Brief], seen: Sequence[Scored], rows: int) -> None:
        self._goal, self._rows = goal, rows
        usual = goal.weighing.usual_cluster if goal.weighing else None
        self._expected = [
            Expectation(target, own, rows, usual_cluster=usual)
            for target, own in zip(targets, seen, strict=True)
        ]
        self._gated: dict[int, Allocation] = {
            at: each.allocation(goal.delta) for at, each in enumerate(self._expected) if each.target.gates
        }
        self._needs: dict[int, float] = {}
        first = self._expected[0]
        units, alike, scaled_by = DrawUnits([np.arange(len(first.sizes))]), first.sizes, first.scaled_by
        if usual:  # the strata of one target then no longer say which rows are drawn together
            clusters, scaled_by = seen[0].cases.clusters, rows / len(first.strata)
            numbered = None if clusters is None else renumbered(clusters)
            units = DrawUnits([each.strata for each in self._expected], numbered, usual)
            alike = np.full(len(first.strata), scaled_by)
        self._preview = PoolPreview(units=units, alike=alike, scaled_by=scaled_by)

    def beliefs(self, at: int) -> tuple[float, ...]:
        expected = self._expected[at]
        shares = expected.beliefs.shares if at in self._gated else np.full(len(expected.layout), 0.5)
        return tuple(min(_rounded(share, 4), 0.9999) for share in shares)

    def chances(self, scale: float, steering: float) -> list[Floats]:
        """Return each target's chances, at so many times the labels that it needs."""
        if scale == math.inf:
            return [np.ones(len(each.layout)) for each in self._expected]
        asked = {
            at: allocation.spending(min(scale * self._needs[at], self._rows), steering)
            for at, allocation in self._gated.items()
        }
        # Every row has at least this chance, whatever a target with no gate makes of it.
        least = max((each.min() for each in asked.values()), default=min(scale / self._rows, 1))
        return [asked.get(at, np.full(len(each.layout), least)) for at, each in enumerate(self._expected)]

    def scale_for(self, steering: float) -> float:
        goal = self._goal
        if goal.budget and goal.budget >= self._rows:
            return math.inf
        if not self._needs:
            self._needs = self._needs_of_targets()
        if goal.budget:
            return _fitted(
                lambda scale: self._preview.most_labels(self.chances(scale, steering)), goal.budget
            )
        if goal.weighing is None:
            return 1
        # Each target gains from the rows that the others ask for, and a cluster's rows from each other.
        drawn = self.chances(1, 1)
        wanted = min(goal.chance, math.prod(each.chance(drawn[at]) for at, each in self._gated.items()))
        return _least(lambda each: self._chance(self.chances(each, steering), self._gated) >= wanted)

    def _needs_of_targets(self) -> dict[int, float]:
        """Aim each target's allocation, and return its labels: with a budget, as a share of all."""
        goal, gated = self._goal, self._gated
        needs = dict.fromkeys(gated, 1.0)
        if len(gated) > 1 or not goal.budget:
            needs = {at: each.budget_for(goal.chance ** (1 / len(gated))) for at, each in gated.items()}
        if goal.budget:
            needs = {at: need / sum(needs.values()) for at, need in needs.items()}
        for at, allocation in gated.items():
            allocation.aim_at(needs[at] * (goal.budget or 1))
        return needs

    def merit(self, drawn: list[Floats]) -> float:
        if self._goal.budget:
            return self._chance(drawn, {at: each.at_truth(1) for at, each in self._gated.items()})
        return -self._preview.labels(drawn)

    def _chance(self, drawn: list[Floats], allocations: dict[int, Allocation]) -> float:
        usual = self._preview.usual_chances(drawn) if self._goal.weighing else drawn
        return math.prod(each.chance(usual[at], drawn[at]) for at, each in allocations.items())

    def forecast(self, drawn: list[Floats], look: int) -> LabelForecast:
        labels = round(self._preview.labels(drawn))
        if not self._gated:
            return LabelForecast(
                look=look, labels=labels, chance=None, with_every_label=None, simple_labels=labels
            )
        worse, better = (
            {at: each.at_truth(way * _RANGE) for at, each in self._gated.items()} for way in (-1, 1)
        )
        guessed = [at for at in self._gated if self._expected[at].target.validation is None]
        better |= {at: self._gated[at].without_errors() for at in guessed}
        chance, lowest, highest = (
            round(self._chance(drawn, each), 3) for each in (self._gated, worse, better)
        )
        most_open = min(worse, key=lambda at: worse[at].chance(drawn[at]))
        simple = None
        if self._goal.weighing is None:
            as_well = min(chance, _SURE)
            simple = self._gated[0].simple_budget(as_well)
            simple = _rounded(simple, 2) if self._gated[0].simple_chance(simple) >= as_well else None
        return LabelForecast(
            look=look,
            labels=labels,
            chance=chance,
            with_every_label=round(self._chance(self.chances(math.inf, 1), better), 3),
            simple_labels=None if simple is None else int(simple),
            between=(min(lowest, chance), max(highest, chance)),
            is_guessed=bool(guessed),
            open_group=self._gated[most_open].least_known().group,
        )

    def simple_labels(self, forecast: LabelForecast) -> int | None:
        """Return the labels of a simple random sample, if strata would save nothing."""
        if forecast.chance is None:
            return forecast.labels
        simple = self._gated[0].simple_budget(min(forecast.chance, _SURE))
        # Where a pass is unlikely, fewer labels only make luck count for more.
        if forecast.chance < LIKELY or simple >= self._rows or simple > _WORTH_IT * forecast.labels:
            return None
        return forecast.labels if self._goal.budget else round(simple)


def _fitted(most_labels: Callable[[float], float], budget: int) -> float:
    """Return the scale at which the most labels just fit a budget. They are about in proportion to it."""
    scale, found, slope = float(budget), most_labels(budget), 1.0
    for _ in range(8):
        if 0.995 * budget <= found <= budget:
            break
        step = math.log(0.998 * budget / found) / slope
        scale, before = scale * math.exp(step), found
        found = most_labels(scale)
        slope = min(max(math.log(found / before) / step, 0.3), 2)
    return scale * min(budget / found, 1)


def _least(is_reached: Callable[[float], bool]) -> float:
    """Return the scale, not far from 1, from which on a condition holds."""
    low, high = 0.1, 10.0
    for _ in range(8):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_reached(middle) else (middle, high)
    return high


def _simple(goal: Goal, target: Brief, forecast: LabelForecast, rows: int) -> DrawPlan:
    layout = target.plain_layout
    shares = (min(forecast.labels * look / forecast.look / rows, 1) for look in range(1, goal.looks + 1))
    chances = tuple((_rounded(share, 3),) * len(layout) for share in shares)
    return DrawPlan(
        layout=layout, beliefs=(), chances=chances, forecast=replace(forecast, simple_labels=forecast.labels)
    )


def _stored(by_look: Floats, target: Brief) -> tuple[tuple[float, ...], ...]:
    """Round the chances. Rows that another of the policies decides otherwise get their neighbours'."""
    layout = target.layout
    by_band, own = by_look.reshape(-1, *layout.shape).copy(), layout.own_actions()
    for other in target.policies[1:]:
        for band in np.unique(layout.places[0][layout.own_actions(other) != own]):
            by_band[:, band] = by_band[:, max(band - 2, 0) : band + 3].max(axis=1)
    return tuple(tuple(_rounded(value, 3) for value in each.ravel()) for each in by_band)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

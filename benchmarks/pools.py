"""Synthetic pools on which to try `signoff sample`, and one trial on each, without files."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import product
from unittest.mock import patch

import numpy as np

from signoff.metrics.bounds.design import Design, IndependentRows, Stratified
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample, Rival
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.aims import PoolPart, Stakes, claims_of
from signoff.metrics.draw.layout import Layout, edges_of
from signoff.metrics.draw.planning import DrawPlan, Goal, plan
from signoff.metrics.draw.target import Brief, Scored
from signoff.metrics.gates.results import GateJudge, worst
from signoff.metrics.gates.samples import Samples

DELTA = 0.05


@dataclass(frozen=True, kw_only=True)
class Population:
    draw: Callable[[np.random.Generator, int], Scored]
    policy: Policy
    gates: tuple[Limit, ...]
    pool: int
    validation: int
    baseline: Policy | None = None
    hints: int = 1
    truth_from: int = 4_000_000  # rows
    prices: Prices = Prices.of("threshold", 1, 4)  # noqa: RUF009

    @cached_property
    def reference(self) -> dict[tuple[int, int, bool], np.ndarray]:
        """The sorted scores of very many rows, for each hint, action of the baseline and class."""
        rows = self.draw(np.random.default_rng(0), self.truth_from)
        cases, hints = rows.cases, 0 if rows.hints is None else rows.hints
        rivals = self.baseline.by_score(cases.baseline) // 2 if self.baseline else 0
        return {
            (hint, rival, positive): np.sort(
                cases.scores[(hints == hint) & (rivals == rival) & (cases.positive == positive)]
            )
            for hint, rival, positive in product(
                range(self.hints), range(1 + bool(self.baseline)), (True, False)
            )
        }

    def plan(
        self, rng: np.random.Generator, labels: int, *, looks: int = 1, is_ceiling: bool = False
    ) -> DrawPlan:
        """Plan for so many labels on average or, as a user's budget is, at most."""
        brief = Brief(
            gates=self.gates,
            prices=self.prices,
            policies=[self.policy],
            baseline=self.baseline,
            validation=self.draw(rng, self.validation) if self.validation else None,
            set_aside=self.draw(rng, self.pool // 10),
            hints=self.hints,
        )
        goal = Goal(delta=DELTA / looks, chance=0.8, budget=labels, looks=looks)
        with nullcontext() if is_ceiling else patch("signoff.metrics.draw.units._SPARE", 0):
            return plan(goal, [brief], self.pool - self.pool // 10)[0]


def binormal(prevalence: float, shift: float, other: float | None = None) -> Callable[..., Scored]:
    """A baseline with the `other` shift has noise that is correlated 0.97 with this model's."""

    def draw(rng: np.random.Generator, rows: int) -> Scored:
        positive, noise = rng.random(rows) < prevalence, rng.standard_normal(rows)
        baseline = None
        if other:
            baseline = other * positive + 0.97 * noise + (1 - 0.97**2) ** 0.5 * rng.standard_normal(rows)
        return Scored(cases=Cases(shift * positive + noise, positive, baseline=baseline))

    return draw


def answers(grader: tuple[float, float] | None = None) -> Callable[..., Scored]:
    """The risk is 1% down to a confidence of 0.2. The grader doubts these shares of wrong and right."""

    def draw(rng: np.random.Generator, rows: int) -> Scored:
        scores = rng.random(rows)
        wrong = rng.random(rows) < 0.002 + 0.6 * (1 - scores) ** 9.6
        hints = grader and (rng.random(rows) < np.where(wrong, *grader)).astype(np.int64)
        return Scored(cases=Cases(scores, ~wrong), hints=hints)

    return draw


_PRECISE = Limit("precision", "min", 0.9)
_RARE = Population(
    draw=binormal(0.002, 4.6),
    policy=Policy("threshold", "higher", 3.72),
    gates=(_PRECISE,),
    pool=2_000_000,
    validation=200_000,
    truth_from=40_000_000,
)
_ANSWERS = Population(
    draw=answers(),
    policy=Policy("selective", "higher", 0.2),
    gates=(Limit("risk", "max", 0.02),),
    pool=50_000,
    validation=2000,
    prices=Prices.of("selective", abstain=Decimal("0.1")),
)
POPULATIONS = {
    "Rare, precision": _RARE,
    "Rare, with recall": replace(_RARE, gates=(_PRECISE, Limit("recall", "min", 0.7))),
    "Review band": Population(
        draw=binormal(0.078, 3.15),
        policy=Policy("band", "higher", 2.6, 1.4),
        gates=(Limit("miss_rate", "max", 0.08), _PRECISE, Limit("false_positive_rate", "max", 0.01)),
        pool=200_000,
        validation=5000,
        prices=Prices.of("band", 1, 4, Decimal("0.3")),
    ),
    "Answers": _ANSWERS,
    "Answers, with a grader": replace(_ANSWERS, draw=answers((0.8, 0.05)), hints=2),
    "Against a baseline": Population(
        draw=binormal(0.1, 2.6, 2.5),
        policy=Policy("threshold", "higher", 1.6),
        baseline=Policy("threshold", "higher", 1.6),
        gates=(Limit("cost", "max", 0, against="baseline"),),
        pool=200_000,
        validation=5000,
    ),
}


def truth(population: Population, planned: DrawPlan) -> np.ndarray:
    """The share of all cases in each stratum and class: [stratum][positive or negative]."""
    shares = np.zeros((*planned.layout.shape, 2))
    for (hint, rival, positive), scores in population.reference.items():
        below = [len(scores), *np.searchsorted(scores, planned.layout.edges), 0]
        shares[:, min(hint, planned.layout.hints - 1), rival, 0, int(not positive)] -= np.diff(below)
    return shares.reshape(-1, 2) / population.truth_from


def gaps(population: Population, planned: DrawPlan) -> list[np.ndarray]:
    """Of each gate: [positive or negative][stratum]."""
    anywhere = PoolPart(sizes=np.ones(1), shares=np.ones(1))
    return [
        claim.gaps
        for claim in claims_of(
            population.gates, planned.layout, population.prices, DELTA, anywhere, {}, Stakes()
        )
    ]


def simple_passes(rng: np.random.Generator, population: Population, labels: int) -> bool:
    layout = Layout(
        policy=population.policy, baseline=population.baseline, edges=edges_of([population.policy])
    )
    planned = DrawPlan(layout=layout, beliefs=(), chances=((1,) * len(layout),), forecast=None)
    shares = truth(population, planned)
    drawn = rng.multinomial(labels, shares.ravel()).reshape(shares.shape)
    strata = planned.tally(1, np.column_stack([drawn.sum(axis=1), drawn, np.zeros(len(drawn), int)]))
    return _verdict(population, strata, DELTA, IndependentRows()) == "pass"


def passes(
    rng: np.random.Generator, population: Population, planned: DrawPlan, shares: np.ndarray
) -> tuple[bool, int]:
    """Whether some look passes, on a pool drawn from these shares; and the labels by then."""
    pool = rng.multinomial(population.pool - population.pool // 10, shares.ravel()).reshape(shares.shape)
    labelled, before, looks = np.zeros_like(pool), np.zeros(len(pool)), len(planned.chances)
    for look, chances in enumerate(map(np.array, planned.chances), 1):
        more = (chances - before) / np.maximum(1 - before, 1e-300)
        labelled, before = labelled + rng.binomial(pool - labelled, more[:, None]), chances
        strata = planned.tally(look, np.column_stack([pool.sum(axis=1), labelled, np.zeros(len(pool), int)]))
        if _verdict(population, strata, DELTA / looks, Stratified(IndependentRows())) == "pass":
            return True, int(labelled.sum())
    return False, int(labelled.sum())


def _verdict(population: Population, strata: tuple, delta: float, design: Design) -> str | None:
    def sample(width: int, cells: Callable) -> CountedSample:
        moved, counts = tuple(replace(each, cells=cells(each)) for each in strata), [0] * width
        for each in moved:
            counts[each.cells[0]] += each.positives
            counts[each.cells[1]] += each.negatives
        return CountedSample(tuple(counts), strata=moved)

    rival = Rival(
        sample(len(Cell), lambda each: each.actions[1].cells),
        sample(
            len(Cell) * len(Action), lambda each: tuple(3 * cell + each.actions[1] for cell in each.cells)
        ),
    )
    estimator = Estimator(
        design=design,
        prices=population.prices,
        delta=delta,
        supported=frozenset(MEASURE_NAMES),
    )
    whole = replace(sample(len(Cell), lambda each: each.cells), rival=rival)
    judge, samples = GateJudge(estimator=estimator), Samples(design="stratified", whole=whole)
    return worst(each.result for gate in population.gates for each in judge.results(gate, samples))

"""Bounds on rows that were drawn unequally, or that carry amounts, against a population known in full."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from trials import DELTA, Wrong

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds.counting import sample_of
from signoff.metrics.core.cases import Cases, Floats, Mask
from signoff.metrics.core.measures import measure
from signoff.metrics.core.policy import Policy

SIZE, ROWS, CAP, OVERLOOKED = 400_000, 1000, 5000, 0.15
POLICY = Policy("band", "higher", 2.2, 1.0)
COSTS = {"false_positive": 10, "false_negative": {"each": 5, "per_amount": 1}, "abstain": 2}
CLAIMS = {
    "Recall": ("recall", False),
    "Precision": ("precision", False),
    "Miss rate by amount": ("miss_rate", True),
    "Cost": ("cost", False),
}


@dataclass(frozen=True)
class Population:
    scores: Floats
    positive: Mask
    amounts: Floats
    luck: Floats  # uniform, and unrelated to the rest

    @classmethod
    def made(cls) -> "Population":
        """Amounts have a Pareto tail, and large positives are the harder to find."""
        rng = np.random.default_rng(0)
        positive, amounts = (
            rng.random(SIZE) < 0.02,
            np.minimum(20 * (1 + rng.pareto(1.2, SIZE)), CAP).round(2),
        )
        scores = rng.normal(size=SIZE) + positive * (3 - 0.3 * np.log(amounts / 20))
        return cls(scores, positive, amounts, rng.random(SIZE))

    @cached_property
    def truth(self) -> dict[str, float]:
        flagged, cleared = self.scores >= 2.2, self.scores < 1
        missed = self.positive * np.where(cleared, 1, OVERLOOKED * ~flagged)
        costs = missed * (5 + self.amounts) + 10 * (flagged & ~self.positive) + 2 * (~flagged & ~cleared)
        return {
            "Recall": flagged[self.positive].mean(),
            "Precision": self.positive[flagged].mean(),
            "Miss rate by amount": missed @ self.amounts / (self.positive @ self.amounts),
            "Cost": costs.mean(),
        }


POPULATION = Population.made()


@dataclass(frozen=True)
class Drawing:
    """`weight` gives one over each case's chance of being drawn."""

    settings: dict[str, Any]
    weight: Callable[[Population], Any]
    cluster: int = 1  # so many neighbours in score are drawn together

    @cached_property
    def config(self) -> Config:
        data = {"amount": "amount", "max_amount": CAP} | self.settings
        review = {"recall": float(1 - Fraction(str(OVERLOOKED)))}
        return check_config(
            {"model": {"name": "simulated", "version": "1"}, "data": data, "costs": COSTS, "review": review}
        )

    @cached_property
    def _units(self) -> tuple[Any, Floats, Floats]:
        members = np.lexsort((POPULATION.scores, POPULATION.positive)).reshape(-1, self.cluster)
        weights = np.broadcast_to(self.weight(POPULATION), SIZE)[members].min(axis=1).astype(np.float64)
        return members, weights, np.cumsum(1 / weights)

    def sample(self, rng: np.random.Generator) -> Cases:
        members, weights, chances = self._units
        data = self.config.data
        if data.service_prevalence:
            classes = (np.flatnonzero(POPULATION.positive[members[:, 0]] == side) for side in (True, False))
            drawn = np.concatenate([rng.choice(among, ROWS // 2) for among in classes])
        else:
            drawn = np.searchsorted(chances, rng.random(ROWS) * chances[-1])
        rows, amounts = members[drawn].ravel(), POPULATION.amounts[members[drawn].ravel()]
        clusters = np.arange(len(rows), dtype=np.int32) // self.cluster if data.cluster else None
        return weighed(
            Cases(POPULATION.scores[rows], POPULATION.positive[rows], clusters=clusters),
            np.repeat(weights[drawn], self.cluster) if data.weight else None,
            amounts,
            data=data,
            largest_amount=float(amounts.max()),
            name="simulated",
        )


def _by_label(cases: Population) -> Any:
    return np.where(cases.positive, 1, 50)


def _hidden(cases: Population) -> Any:
    """Most false flags and misses are hardly ever drawn."""
    errors = np.where(cases.positive, cases.scores < 1, cases.scores >= 2.2)
    return np.where(errors & (cases.luck < 0.8), 10_000, _by_label(cases))


DRAWINGS = {
    "Simple": Drawing({}, lambda cases: 1),
    "Prevalence": Drawing({"prevalence": float(POPULATION.positive.mean())}, lambda cases: 1),
    "By label": Drawing({"weight": "w", "drawn_by": "label"}, _by_label),
    "By score": Drawing(
        {"weight": "w", "drawn_by": [2, 0.5]},
        lambda cases: np.array([30, 6, 1])[np.digitize(cases.scores, [0.5, 2])],
    ),
    "Heavy tail": Drawing({"weight": "w", "max_weight": 100}, lambda cases: np.minimum(cases.luck**-2, 100)),
    "Clusters": Drawing(
        {"weight": "w", "max_weight": 50, "cluster": "c", "max_cluster": 4}, _by_label, cluster=4
    ),
    "Hidden": Drawing({"weight": "w", "max_weight": 10_000}, _hidden),
    "Hidden, no caps": Drawing({"weight": "w", "max_amount": None}, _hidden),
}


def weighed_bounds(rng: np.random.Generator, drawing: Drawing) -> Wrong:
    config = drawing.config
    sample, wrong = sample_of(drawing.sample(rng), POLICY), {}
    for claim, (name, by_amount) in CLAIMS.items():
        found = config.design.estimate(sample, measure(name, config.prices, by_amount), DELTA, supported=True)
        truth = POPULATION.truth[claim]
        wrong[claim] = None if found.lower is None else (found.lower > truth, (found.upper or 0) < truth)
    return wrong

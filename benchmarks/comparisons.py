"""Simulates the gates that compare on synthetic rows, and rewrites their table in docs/guarantees.md."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from timing import markdown, publish

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds import rank_blocks
from signoff.metrics.bounds.counting import joint_of, sample_of
from signoff.metrics.bounds.design import IndependentRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample, Rival
from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import MEASURE_NAMES
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import parts_of
from signoff.metrics.describe.paired_ranking import Ladder, PairedBlocks
from signoff.metrics.gates.samples import Samples
from signoff.report.study.choose import Prospect, choose

UNITS, DELTA, POWER = 100_000, 0.05, 0.8
POLICY = Policy("threshold", "higher", 1.3, None)
_Z = NormalDist().inv_cdf


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One gate on one population, whose units are rows or clusters."""

    gate: dict[str, Any]
    room: float  # between the truth and the limit of a gate that is truly met
    few: int = 300  # units in a small sample
    share: float = 0.2  # of positives
    apart: float = 2.0  # the classes' scores, in standard deviations
    their_threshold: float = 1.3
    longest: int = 1  # cluster
    burst: float = 0.0  # the share of clusters that are as long as that, and in which this model errs more
    data: dict[str, Any] = field(default_factory=dict)

    def config(self, limit: float) -> Config:
        gate = self.gate | {"max" if "between" in self.gate else "min": limit}
        stated = {"model": {"name": "simulated", "version": "1"}, "data": self.data, "gate": [gate]}
        rival = {"baseline": {"score": "old", "threshold": self.their_threshold}}
        return check_config(stated | (rival if "against" in gate else {}))

    @cached_property
    def _settings(self) -> Config:
        return self.config(0.5)

    @cached_property
    def _population(self) -> tuple[Cases, Any, Any]:
        """Return the rows, with each unit's first row and its length."""
        rng = np.random.default_rng(0)
        is_burst = rng.random(UNITS) < self.burst
        usual = rng.integers(1, (3 if self.burst else self.longest) + 1, UNITS)
        lengths = np.where(is_burst, self.longest, usual)
        unit = np.repeat(np.arange(UNITS), lengths)
        positive = (rng.random(UNITS) < self.share)[unit]
        shared = (
            self.apart * positive + 0.7 * rng.normal(size=UNITS)[unit] + 0.64 * rng.normal(size=len(unit))
        )
        own, theirs = shared + 0.32 * rng.normal(size=(2, len(unit)))
        own += 0.7 * is_burst[unit] * ~positive
        groups = {"g": Categories(rng.integers(2, size=len(unit), dtype=np.int32), ("a", "b"))}
        own += 0.4 * groups["g"].codes * ("between" in self.gate)
        return Cases(own, positive, baseline=theirs, groups=groups), np.cumsum(lengths) - lengths, lengths

    def draw(self, rng: np.random.Generator, units: int) -> Cases:
        rows, firsts, lengths = self._population
        data, weights = self._settings.data, None
        if data.service_prevalence:
            classes = (np.flatnonzero(rows.positive == side) for side in (True, False))
            drawn = np.concatenate([rng.choice(among, units // 2) for among in classes])
        elif data.weight:  # a negative has a fifth of a positive's chance
            drawn = rng.integers(UNITS, size=4 * units)
            drawn = drawn[rows.positive[drawn] | (rng.random(len(drawn)) < 0.2)][:units]
            weights = np.where(rows.positive[drawn], 1.0, 5.0)
        else:
            drawn = rng.integers(UNITS, size=units)
        cluster = np.repeat(np.arange(len(drawn), dtype=np.int32), lengths[drawn])
        within = np.arange(len(cluster)) - (np.cumsum(lengths[drawn]) - lengths[drawn])[cluster]
        cases = replace(
            rows.take(firsts[drawn][cluster] + within), clusters=cluster if data.cluster else None
        )
        return weighed(cases, weights, None, data=data, largest_amount=0, name="simulated")

    @property
    def theirs(self) -> Policy:
        return replace(POLICY, threshold=self.their_threshold)

    def samples(self, cases: Cases, with_blocks: bool = True) -> Samples:
        whole, groups = self._sample(cases, POLICY, with_blocks), {}
        if "between" in self.gate:
            groups = {"g": {value: sample_of(part, POLICY) for value, part in parts_of(cases, "g")}}
        if "against" in self.gate:
            old = cases.as_baseline()
            rival = Rival(self._sample(old, self.theirs, False), joint_of(cases, POLICY, self.theirs))
            if whole.blocks:
                ladders = (Ladder.of(CountTable.of_cases(each, "higher")) for each in (cases, old))
                rival = replace(rival, blocks=PairedBlocks(cases, *ladders).tally())
            whole = replace(whole, rival=rival)
        return Samples(design=self._estimator.design.name, whole=whole, groups=groups)

    def _sample(self, cases: Cases, policy: Policy, with_blocks: bool) -> CountedSample:
        if self.gate["measure"] != "roc_auc":
            return sample_of(cases, policy)
        table = CountTable.of_cases(cases, "higher")
        area, blocks = table.roc_auc or 0, rank_blocks.of_table(table) if with_blocks else ()
        return replace(sample_of(cases, policy, table), roc_auc=(area, area, area), blocks=blocks)

    @cached_property
    def _estimator(self) -> Estimator:
        config = self._settings
        return Estimator(
            design=config.design, prices=config.prices, delta=DELTA, supported=frozenset(MEASURE_NAMES)
        )

    def value(self, samples: Samples, estimator: Estimator | None = None) -> float:
        """Return the gate's figure, signed so that more is better."""
        estimator, whole = estimator or self._estimator, samples.whole
        sides = [*samples.groups.get("g", {}).values()] or [
            whole,
            *([whole.rival.sample] if whole.rival else []),
        ]
        first, *rest = (float(estimator.exact(self.gate["measure"], side) or 0) for side in sides)
        return first - sum(rest)

    def bound(self, samples: Samples) -> float:
        """Return the gate's bound, signed so that more is better."""
        gate = self._settings.gates[0]
        found = samples.measured(gate, None, self._estimator).estimate.bound(gate.side)
        return -math.inf if found is None else -found if gate.between else found

    @cached_property
    def truth(self) -> float:
        plain = replace(self._estimator, design=IndependentRows())
        value = self.value(self.samples(self._population[0], with_blocks=False), plain)
        return -abs(value) if "between" in self.gate else value

    def bounds(self, rng: np.random.Generator, units: int, runs: int) -> Any:
        return np.array([self.bound(self.samples(self.draw(rng, units))) for _ in range(runs)])

    def normal_units(self, rng: np.random.Generator) -> int:
        """Return the units that a normal test with a known variance needs for the planned power."""
        values = [self.value(self.samples(self.draw(rng, 2000), with_blocks=False)) for _ in range(2000)]
        return round(2000 * float(np.var(values)) * ((_Z(1 - DELTA) + _Z(POWER)) / self.room) ** 2)

    def units_needed(self, rng: np.random.Generator, start: int, runs: int) -> int:
        """Return the units at which the bound clears its limit with the planned power, in a few steps."""
        units = start
        for step_runs in (runs // 10, runs // 10, runs // 4, runs):
            reach = self.truth - np.quantile(self.bounds(rng, units, step_runs), 1 - POWER)
            # A bound narrows with the root of the size, but its phantom with the size itself.
            units = round(units * (reach / self.room) ** 1.7)
        return units

    def chances(self, rng: np.random.Generator, units: int, runs: int) -> tuple[float, float]:
        """Return the mean forecast and the rate of passing, with as many validation rows as test rows.

        A forecast knows nothing of where the truth lies, so each run has its own limit, from a wide range.
        Only forecasts of 60% or more count.
        """
        promised, passed = [], []
        for _ in range(runs):
            limit = self.truth - self.room * rng.uniform(0, 2.2)
            choosing, test = self.draw(rng, units), self.draw(rng, units)
            outlook = choose(
                self.config(round(-limit if "between" in self.gate else limit, 9)),
                CountTable.of_cases(choosing, "higher"),
                choosing,
                rows=len(choosing.scores),
                fixed=POLICY,
                prospect=Prospect(rows=len(test.scores)),
                on_grid=False,
                baseline=self.theirs,
            ).outlook
            if outlook and outlook.chance and outlook.chance >= 0.6:
                promised.append(outlook.chance)
                passed.append(self.bound(self.samples(test)) >= limit)
        return float(np.mean(promised)), float(np.mean(passed))


def _against(measure: str) -> dict[str, Any]:
    return {"measure": measure, "against": "baseline"}


_PRECISION, _AUC = _against("precision"), {"measure": "roc_auc"}
TRIALS = {
    "Precision against a baseline": Trial(gate=_PRECISION, room=0.02),
    "The same; the baseline flags a third more": Trial(gate=_PRECISION, room=0.02, their_threshold=0.95),
    "The same; clusters of 1 to 6": Trial(
        gate=_PRECISION, room=0.02, few=30, longest=6, data={"cluster": "c", "max_cluster": 6}
    ),
    "The same; bursts of 40": Trial(
        gate=_PRECISION, room=0.05, few=60, longest=40, burst=0.03, data={"cluster": "c", "max_cluster": 40}
    ),
    "The same; weights of 1 and 5": Trial(
        gate=_PRECISION, room=0.02, data={"weight": "w", "drawn_by": "label"}
    ),
    "NPV against a baseline": Trial(gate=_against("npv"), room=0.005),
    "Risk against a baseline": Trial(gate=_against("risk"), room=0.01),
    "F1 against a baseline": Trial(gate=_against("f1"), room=0.015),
    "AUC of 0.80; 10% positives": Trial(gate=_AUC, room=0.05, share=0.1, apart=1.2),
    "AUC; 10% positives": Trial(gate=_AUC, room=0.03, share=0.1),
    "AUC; 50% positives": Trial(gate=_AUC, room=0.03, share=0.5),
    "AUC against a baseline; 10% positives": Trial(gate=_against("roc_auc"), room=0.01, share=0.1),
    "AUC against a baseline; 50% positives": Trial(gate=_against("roc_auc"), room=0.01, share=0.5),
    "Gap in recall between two groups": Trial(
        gate={"measure": "recall", "between": "g"}, room=0.08, data={"groups": ["g"]}
    ),
    "Precision at a prevalence": Trial(gate={"measure": "precision"}, room=0.04, data={"prevalence": 0.2}),
}


def row(trial: Trial, runs: int = 400) -> list[str]:
    rng = np.random.default_rng(1)
    normal = trial.normal_units(rng)
    needed = trial.units_needed(rng, normal, runs)
    wrong = [np.mean(trial.bounds(rng, units, runs) > trial.truth) for units in (trial.few, needed)]
    shares = (f"{100 * share:.1f}" for share in (*wrong, *trial.chances(rng, needed, runs)))
    return [f"{needed:,}", f"{needed / normal:.2f}", *shares]


def main() -> None:
    head = ["Gate", "Units needed", "Over normal", "False passes, few", "At that size", "Forecast", "Passed"]
    publish(
        "guarantees.md", "comparisons", markdown(head, [[name, *row(each)] for name, each in TRIALS.items()])
    )


if __name__ == "__main__":
    main()

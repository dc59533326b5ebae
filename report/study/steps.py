"""The steps from count tables to findings. `assemble` runs them on the data, and `recompute` on a record."""

from collections.abc import Mapping
from typing import Any

from signoff.inputs.config.schema import Baseline, Config, FixedPolicy
from signoff.metrics.choice.search import Optimum, unconstrained
from signoff.metrics.choice.selection import Chooser, Selection
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import CELLS, Policy
from signoff.metrics.describe.calibration import calibrate
from signoff.metrics.describe.sensitivity import (
    at_prevalences,
    contenders,
    price_ranges,
    price_scenarios,
    trivial_costs,
)
from signoff.metrics.designs.outcome import Assessment, Assessor, Counts, Outcome
from signoff.metrics.judging.gates import Evidence, GateResult, Judge, Verdict, worst
from signoff.report.study.findings import Choice


def fixed_policy(config: Config, stated: FixedPolicy | Baseline | None) -> Policy | None:
    if stated is None or stated.threshold is None:
        return None
    return Policy(config.kind, config.data.direction, stated.threshold, stated.abstain_from)


def choose(
    config: Config, table: CountTable, fixed: Policy | None
) -> tuple[Optimum, Selection | None, Policy | None]:
    if fixed:
        return unconstrained(table, config.prices), None, fixed
    bounds, independent = config.bounds, config.data.cluster is None
    chooser = Chooser(
        config.prices, config.constraints, config.gates, bounds.delta, bounds.search, independent
    )
    optimum, selection = chooser.choose(table)
    return optimum, selection, selection.chosen.policy if selection.chosen else None


def assessor_for(config: Config, policy: Policy | None) -> Assessor:
    on_grid = config.data.resolution is not None
    return Assessor(policy, config.prices, config.bounds.delta, config.bounds.alpha, on_grid)


def describe_choice(
    config: Config,
    table: CountTable,
    dropped: int,
    optimum: Optimum,
    selection: Selection | None,
    outcome: Outcome | None,
) -> Choice:
    prices = config.prices
    vertices = contenders(table, prices)
    watched = dict.fromkeys(limit.measure for limit in config.constraints)
    return Choice(
        Counts.of(table, dropped),
        selection,
        outcome,
        {name: outcome.measure(name, prices, config.bounds.delta) for name in watched} if outcome else {},
        trivial_costs(table, prices),
        price_ranges(vertices, prices, optimum.policy),
        price_scenarios(vertices, prices, outcome.cells) if outcome else (),
    )


def describe_judged(config: Config, table: CountTable, outcome: Outcome | None) -> dict[str, Any]:
    """The fields of the findings that follow from the judged table alone."""
    prices, data, shares = config.prices, config.data, config.sensitivity.prevalence
    found: dict[str, Any] = {
        "score_range": tuple(sorted(table.scores[[0, -1]].tolist())),
        "trivial_costs": trivial_costs(table, prices),
        "calibration": None,
        "prevalence": (),
    }
    if data.scale == "probability":
        found["calibration"] = calibrate(table, prices, on_grid=data.resolution is not None)
    if shares and outcome:
        vertices = contenders(table, prices)
        found["prevalence"] = at_prevalences(vertices, prices, outcome, shares, config.bounds.delta)
    return found


def judge(
    config: Config,
    evidence: Evidence,
    draft: bool,
    outcome: Outcome | None,
    groups: Mapping[str, Mapping[str, Assessment]],
    untested: Mapping[str, tuple[str, ...]],
) -> tuple[tuple[GateResult, ...], Verdict | None]:
    """A group that is known of, but has no judged rows, leaves its gates open."""
    if outcome is None:
        return (), None if draft else "fail"
    nothing = Outcome.of((0,) * CELLS, config.prices)
    outcomes = {
        column: {value: part.outcome or nothing for value, part in parts.items()}
        | dict.fromkeys(untested.get(column, ()), nothing)
        for column, parts in groups.items()
    }
    gates = Judge(config.prices, config.bounds.delta, evidence).judge(config.gates, outcome, outcomes)
    return gates, None if draft else worst(gate.result for gate in gates)

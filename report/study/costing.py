"""What the policy costs and does per case, beside its alternatives. Pages print these and divide nothing."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Literal

from signoff.metrics.bounds.outcome import Outcome, with_reviews_as
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import (
    ABSTAINED,
    ANSWERED,
    FLAGGED,
    NEGATIVES,
    POSITIVES,
    UNLABELLED,
    WRONG,
    Action,
    Cell,
)
from signoff.metrics.core.measures import RATES
from signoff.metrics.core.policy import Policy
from signoff.report.study.judgement import Findings

_WORKLOAD = {
    "flagged": FLAGGED,
    "true_flags": (Cell.TP,),
    "missed": (Cell.FN,),
    "abstained": ABSTAINED,
    "answered": ANSWERED,
    "wrong": WRONG,
    "positives": POSITIVES,
    "negatives": NEGATIVES,
}
# Each part of the workload is unknown if this measure is.
_RESTS_ON = {
    "flagged": "flag_rate",
    "true_flags": "precision",
    "abstained": "coverage",
    "answered": "coverage",
    "wrong": "risk",
    "negatives": "risk",
}


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A step on the way to the policy, or a way of treating every case alike."""

    name: str
    policy: Policy | None
    is_chosen: bool
    total: float  # on the choosing rows, like the next two
    per_case: float
    above_cheapest: float
    per_judged_case: float | None


@dataclass(frozen=True, kw_only=True)
class Reviewed:
    """A band's outcome, with its reviews left alone or all counted one way."""

    name: Literal["review", "flag", "clear"]
    outcome: Outcome
    recall: float | None
    precision: float | None
    cost: float


@dataclass(frozen=True, kw_only=True)
class Costing:
    steps: tuple[Candidate, ...]
    trivial: tuple[Candidate, ...]
    best_trivial: Candidate  # on the judged rows
    saving: float | None  # the share of that which the policy saves, if it does
    raised_by: tuple[Literal["constraints", "gates"], ...]  # what makes the policy dearer than the cheapest
    margin: float | None  # per case, over a policy that only just meets the gates
    # The most, at half or twice the first varied price. None if no price moves the optimum.
    regret: float | None
    # In 1,000 cases in service, or the stated volume. None where it takes labels that an action lacks.
    workload: dict[str, float | None]
    in_service: tuple[float, ...]  # likewise in each cell, if the rows stand for other shares
    period_cost: float | None  # of the stated volume
    reviewed: tuple[Reviewed, ...]


def costing(f: Findings) -> Costing:
    rows, judged_rows, least = f.choice.counts.rows, f.counts.rows, f.optimum.total_cost

    def candidate(name: str, total: float, judged: float | None, policy: Policy | None = None) -> Candidate:
        return Candidate(
            name=name,
            policy=policy,
            is_chosen=policy is not None and judged is not None,
            total=total,
            per_case=total / rows,
            above_cheapest=(total - least) / rows,
            per_judged_case=None if judged is None else judged / judged_rows,
        )

    own, steps = f.outcome.total_cost if f.outcome else None, _steps(f)
    trivial = tuple(
        candidate(name, total, f.trivial_costs[name]) for name, total in f.choice.trivial_costs.items()
    )
    best = min(trivial, key=lambda alike: f.trivial_costs[alike.name])
    alike, volume = f.trivial_costs[best.name], f.model.volume or 1000
    is_priced = f.has_costs and f.choice_shows
    return Costing(
        steps=tuple(
            candidate(name, total, own if at == len(steps) else None, policy)
            for at, (name, policy, total) in enumerate(steps, 1)
        ),
        trivial=trivial,
        best_trivial=best,
        saving=1 - own / alike if own is not None and 0 <= own < alike else None,
        raised_by=_raised_by(f) if is_priced else (),
        margin=_margin(f) if is_priced else None,
        regret=_regret(f) if is_priced else None,
        workload=_workload(f.outcome.sample, volume, f.unknown) if f.outcome else {},
        in_service=_in_service(f.outcome.sample, volume)
        if f.outcome and f.counts.share_in_service is not None and f.can_tell_cost
        else (),
        period_cost=own / judged_rows * volume if own is not None and f.model.volume else None,
        reviewed=_reviewed(f),
    )


def _workload(sample: CountedSample, volume: float, unknown: Container[str]) -> dict[str, float | None]:
    """Scale the counts of the workload to a volume.

    Unlabelled rows count as the labelled ones that got the same action.
    """

    def cases(cells: tuple[Cell, ...], action: Action) -> float | None:
        wanted = [cell for cell in cells if cell.action == action]
        labelled, unlabelled = sample.weight(action.cells), sample.weight([UNLABELLED[action]])
        if len(wanted) != 1 or not unlabelled:
            return sample.weight(wanted) + (unlabelled if wanted else 0)
        return sample.weight(wanted) * (labelled + unlabelled) / labelled if labelled else None

    found: dict[str, float | None] = {}
    whole = sample.weight(range(len(sample.cells)))
    for name, cells in _WORKLOAD.items():
        parts = [cases(cells, action) for action in Action]
        found[name] = None if None in parts else volume * sum(filter(None, parts)) / whole
    return found | {name: None for name, measure in _RESTS_ON.items() if measure in unknown}


def _in_service(sample: CountedSample, volume: float) -> tuple[float, ...]:
    return tuple(volume * sample.weight([cell]) / sample.weight(Cell) for cell in Cell)


def _steps(f: Findings) -> list[tuple[str, Policy, float]]:
    """List the steps from the cheapest of all to the policy, which is the last if there is one."""
    selection, steps = f.choice.selection, [("cheapest", f.optimum.policy, f.optimum.total_cost)]
    if selection and selection.constrained and (f.settings.constraints or f.choice.shares):
        steps.append(("constrained", selection.constrained.policy, selection.constrained.total_cost))
    if selection and selection.bare and _margin(f):
        steps.append(("observed", selection.bare.policy, selection.bare.total_cost))
    tier = selection.tier if selection else "fixed"
    if f.policy and f.choice.outcome and tier:
        name = steps.pop()[0] if tier == "cheapest" else tier
        steps.append((name, f.policy, f.choice.outcome.total_cost))
    return steps


def _margin(f: Findings) -> float | None:
    selection = f.choice.selection
    if not (selection and selection.bare and selection.chosen):
        return None
    return max(selection.chosen.total_cost - selection.bare.total_cost, 0) / f.choice.counts.rows


def _raised_by(f: Findings) -> tuple[Literal["constraints", "gates"], ...]:
    selection = f.choice.selection
    if not (selection and selection.constrained and selection.chosen):
        return ()
    raised: dict[Literal["constraints", "gates"], bool] = {
        "constraints": selection.constrained.total_cost > f.optimum.total_cost,
        "gates": selection.chosen.total_cost > selection.constrained.total_cost,
    }
    return tuple(name for name, dearer in raised.items() if dearer)


def _regret(f: Findings) -> float | None:
    scenarios = f.choice.price_scenarios
    if len({scenario.best for scenario in scenarios}) < 2:
        return None
    return max(
        (s.regret for s in scenarios if s.name == scenarios[0].name and 0.5 <= s.factor <= 2), default=0.0
    )


def _reviewed(f: Findings) -> tuple[Reviewed, ...]:
    if f.kind != "band" or f.outcome is None or not f.outcome.abstained or not f.can_tell_cost:
        return ()
    actions: dict[Literal["review", "flag", "clear"], Action] = {
        "review": Action.ABSTAIN,
        "flag": Action.FLAG,
        "clear": Action.CLEAR,
    }
    found = []
    for name, action in actions.items():
        sample = with_reviews_as(action, f.outcome)
        outcome = Outcome.of(sample, f.prices)
        recall, precision = (sample.mean(RATES[rate].measure) for rate in ("recall", "precision"))
        cost = outcome.total_cost / f.counts.rows
        found.append(
            Reviewed(
                name=name, outcome=replace(outcome, sizes=None), recall=recall, precision=precision, cost=cost
            )
        )
    return tuple(found)

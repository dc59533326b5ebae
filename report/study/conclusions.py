"""Whatever a page concludes: decided once from the findings, and only then put into words."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal, TypeAlias

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import HIGHER_IS_BETTER, Limit, Side
from signoff.metrics.describe.groups import RankedGroup, worst_first
from signoff.metrics.gates.contrasts import error_rate, joint_cells
from signoff.metrics.gates.results import GateResult
from signoff.report.study.costing import Costing, costing
from signoff.report.study.judgement import Findings
from signoff.report.study.margins import margin_over_reach

Headline: TypeAlias = Literal["no-policy", "draft", "no-gates", "passed", "failed", "unearned", "open"]
ChartName: TypeAlias = Literal["precision_recall", "roc", "risk_coverage", "choice"]
FEW_CASES = 100  # of a class


@dataclass(frozen=True, kw_only=True)
class GateSummary:
    """One gate of the configuration. With `by`, it has a result for each group."""

    results: tuple[int, ...]  # places in the findings' gates, the weakest first
    hardest: int  # the open result that would take most rows to settle, or else the weakest
    met: int
    open: int
    chance: float | None  # of passing, as it stood before the test


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    own: Action
    other: Action
    positives: int
    negatives: int


@dataclass(frozen=True, kw_only=True)
class BaselineSummary:
    cost: Literal["cheaper", "same", "dearer", "unknown"]  # this model, as observed
    beyond_chance: bool | None  # None where no bound holds
    ranking_disagrees: bool  # the one with the higher average precision is the dearer
    error_rates: tuple[float, float]  # this model's and the baseline's
    disagreements: tuple[Disagreement, ...]


@dataclass(frozen=True, kw_only=True)
class Conclusions:
    headline: Headline
    gates: tuple[GateSummary, ...]
    leading_gate: int | None  # the one of those that the headline speaks of
    obstacle: int | None  # the place of the violated assumption that the headline speaks of
    uncertifiable: Limit | None  # a gate that one set of rows cannot show
    passive_gates: tuple[Limit, ...]  # those with no say in the choice
    certificate_sought: bool
    key_measure: tuple[MeasureName, Side] | None  # what sums the policy up when there are no gates
    only_action: Action | None  # what every case got, if the scores made no difference
    constraints_met: tuple[tuple[bool, bool], ...]  # as observed, on the choosing and on the judged rows
    few_cases: bool  # of a class, for the approximate intervals
    blind: tuple[str, ...]  # what these rows cannot show
    costing: Costing
    curve: ChartName  # the one that shows most of the limits
    chart: ChartName | None  # for page 1
    groups: dict[str, tuple[RankedGroup, ...]]  # the worst first
    ranked_by: dict[str, MeasureName]
    worst_column: str | None
    classes: tuple[RankedGroup, ...]
    class_measure: MeasureName  # what they are ranked by
    baseline: BaselineSummary | None
    strata: tuple[int, ...] = ()  # the places of those that hold rows, the most labelled first


def conclude(f: Findings) -> Conclusions:
    headline, gates = _headline(f), _gate_summaries(f)
    ranked_by = {column: group_measure(f.settings, column) for column in f.groups}
    groups = {column: worst_first(parts, f.whole, ranked_by[column]) for column, parts in f.groups.items()}
    for column in filter(f.settings.follows_the_score, f.groups):  # a low grade is meant to be cleared
        groups[column] = tuple(replace(group, flaw=None) for group in groups[column])
    aimed = bool(f.choice.selection and f.choice.selection.is_aimed)
    certified = bool(f.choice.selection and f.choice.selection.tier == "certified")
    with_a_say = [
        gate
        for gate in f.settings.gates
        if aimed or gate.steers(f.kind) or (certified and f.settings.certificate_for(gate))
    ]
    passive = tuple(dict.fromkeys(gate for gate in f.settings.gates if gate not in with_a_say))
    searched_for = [gate for gate in f.settings.gates if not gate.is_free_of_policy]
    uncertifiable = [gate for gate in searched_for if not f.settings.certificate_for(gate)]
    of_classes = (gate.measure for gate in f.settings.gates if gate.of_classes)
    has_recall = all("recall" in part.measures for part in f.classes.values())
    class_measure: MeasureName = next(
        of_classes, "recall" if has_recall else "cost" if f.has_costs else "risk"
    )
    strata = f.outcome.strata if f.outcome else ()
    return Conclusions(
        headline=headline,
        gates=gates,
        leading_gate=_leading(
            headline,
            [f.gates[s.results[0] if headline in ("passed", "failed") else s.hardest] for s in gates],
        ),
        obstacle=_obstacle(f),
        uncertifiable=min(uncertifiable, key=lambda gate: gate in passive, default=None),
        passive_gates=passive,
        certificate_sought=bool(f.choice.selection and not aimed) and len(uncertifiable) < len(searched_for),
        few_cases=min(f.counts.positives, f.counts.negatives) < FEW_CASES,
        key_measure=_key_measure(f),
        only_action=_only_action(f),
        constraints_met=tuple(_met(f, limit) for limit in f.settings.constraints if f.outcome),
        blind=tuple(sorted(f.unknown)),
        costing=costing(f),
        curve=curve_of(f),
        chart=_chart(f),
        groups=groups,
        ranked_by=ranked_by,
        worst_column=max(groups, key=lambda column: _concern(f, column, groups[column][0]), default=None),
        classes=worst_first(f.classes, f.whole, class_measure),
        class_measure=class_measure,
        baseline=_baseline(f),
        strata=tuple(
            sorted((at for at, each in enumerate(strata) if each.rows), key=lambda at: -strata[at].labelled)
        ),
    )


def group_measure(config: Config, column: str) -> MeasureName:
    """Name the measure on which a column's groups are compared: its own gate's, another's, or the task's."""
    gates = [gate for gate in config.gates if not gate.of_classes and gate.measure != "observed_to_expected"]
    gates.sort(key=lambda gate: (gate.between != column, gate.by != column))
    of_task: dict[str, MeasureName] = {"binary": "miss_rate", "selective": "risk", "multiclass": "accuracy"}
    return gates[0].measure if gates else of_task[config.data.task]


def _concern(f: Findings, column: str, worst: RankedGroup) -> tuple[bool, bool, float, float]:
    gap = f.gaps[column].estimate if column in f.gaps else None
    sure, seen = (gap.lower or 0, gap.value or 0) if gap else (0, worst.badness)
    return worst.flaw is not None, column in f.settings.gated_columns, sure, seen


def _headline(f: Findings) -> Headline:
    if f.policy is None:
        return "no-policy"
    if f.basis.draft:
        return "draft"
    if f.verdict == "inconclusive":
        return "open" if _obstacle(f) is None else "unearned"
    return "no-gates" if f.verdict is None else "passed" if f.verdict == "pass" else "failed"


def _obstacle(f: Findings) -> int | None:
    """Return the place of the assumption that stands in the way of a claim, if any does.

    That a search could not be certified comes last, since it often follows from the others.
    """
    key = _key_measure(f)
    claims = [gate.measure for gate in f.gates if gate.result != "pass"] if f.gates or not key else [key[0]]
    found = [at for at, each in enumerate(f.assumptions) if any(map(each.undermines, claims))]
    return min(found, key=lambda at: f.assumptions[at].reason == "same-rows", default=None)


def _gate_summaries(f: Findings) -> tuple[GateSummary, ...]:
    gates, outlook = f.gates, f.choice.outlook
    chances = dict(zip(f.settings.gates, outlook.by_gate if outlook else (), strict=False))
    places: dict[Limit, list[int]] = {}
    for at, gate in enumerate(gates):
        places.setdefault(gate.limit, []).append(at)
    summaries = []
    for limit, results in places.items():
        results.sort(key=lambda at: gates[at].strength)
        verdicts = [gates[at].result for at in results]
        summaries.append(
            GateSummary(
                results=tuple(results),
                hardest=next((at for at in results if gates[at].remedy), results[0]),
                met=verdicts.count("pass"),
                open=verdicts.count("inconclusive"),
                chance=chances.get(limit),
            )
        )
    return tuple(summaries)


def _leading(headline: Headline, gates: list[GateResult]) -> int | None:

    def rows_needed(gate: GateResult) -> float:
        if gate.result != "inconclusive":
            return -1
        return gate.fresh_sample.rows if gate.fresh_sample else math.inf

    if not gates:
        return None
    if headline == "passed":
        return gates.index(min(gates, key=margin_over_reach))
    if headline in ("unearned", "open"):
        return gates.index(max(gates, key=rows_needed))
    return gates.index(min(gates, key=lambda gate: gate.strength[0]))


def _key_measure(f: Findings) -> tuple[MeasureName, Side] | None:
    if f.outcome is None:
        return None
    name: MeasureName = next((key for key in f.traits.key_measures if f.measures[key].n), "cost")
    return name, "min" if name in HIGHER_IS_BETTER else "max"


def _only_action(f: Findings) -> Action | None:
    """Return the one action that every case got, if that makes the policy useless.

    A model that answers every case is still of use, since the answers are its own.
    """
    if not (f.outcome and f.counts.positives and f.counts.negatives and f.settings.has_threshold):
        return None
    answers_all = f.kind == "selective" and f.outcome.only_action == Action.FLAG
    return None if answers_all else f.outcome.only_action


def limits_to_draw(f: Findings) -> list[Limit]:
    """Return the limits that a curve is shaded by. With no policy, the gates are beside the point."""
    return f.settings.constraints + (f.settings.gates if f.policy else [])


def on_axis(f: Findings, limit: Limit) -> Limit | None:
    """Return a limit in terms of a curve's axes, or None if no curve can show it as it is judged."""
    if limit.column or limit.against or limit.by_amount:
        return None
    opposites: dict[MeasureName, MeasureName] = {"abstain_rate": "coverage"}
    if f.kind == "threshold":  # in a band, reviews lie between the two
        opposites |= {"miss_rate": "recall", "specificity": "false_positive_rate"}
    if limit.measure not in opposites:
        return limit
    return Limit(opposites[limit.measure], "min" if limit.side == "max" else "max", 1 - limit.value)


def _on_axes(f: Findings) -> set[MeasureName]:
    return {found.measure for limit in limits_to_draw(f) if (found := on_axis(f, limit))}


def curve_of(f: Findings) -> ChartName:
    """Pick the curve whose axes show the limits."""
    limited = _on_axes(f)
    limits_risk = any(limit.measure in ("risk", "coverage") for limit in limits_to_draw(f))
    if f.kind == "selective" or (f.kind == "band" and limits_risk):
        return "risk_coverage"
    return "roc" if "false_positive_rate" in limited and "precision" not in limited else "precision_recall"


def _chart(f: Findings) -> ChartName | None:
    """Pick the chart that suits the question. Without a limit that a curve shows, that is the cost."""
    if not (f.shown_policy.is_plain and f.shows_scores) or f.unknown or f.drawn:
        return None
    if (curve := curve_of(f)) == "risk_coverage":
        return curve
    if not f.shows_ranking:
        return None
    is_limited = _on_axes(f) & {"precision", "recall", "false_positive_rate", "f1"}
    return "choice" if f.has_costs and f.choice_shows and not is_limited else curve


def _met(f: Findings, limit: Limit) -> tuple[bool, bool]:
    return limit.met_by(f.choice.measures[limit.measure].value), limit.met_by(f.measures[limit.measure].value)


def _baseline(f: Findings) -> BaselineSummary | None:
    found = f.comparison
    own = (found.own if found else None) or f.whole
    if not (found and found.cost and found.joint and found.baseline.outcome and own.outcome):
        return None
    joint = CountedSample(sum(found.joint[: len(Cell)], ()))
    cases = Counter[tuple[Action, Action, bool]]()
    for (own_cell, other), count in zip(joint_cells(joint), joint.cells, strict=True):
        cases[Cell(own_cell).action, Cell(other).action, Cell(own_cell).positive] += count
    pairs = [
        Disagreement(
            own=one, other=other, positives=cases[one, other, True], negatives=cases[one, other, False]
        )
        for one, other in permutations(Action, 2)
    ]
    cost, extra, errors = found.cost, found.cost.value or 0, error_rate(f.kind)
    is_known = f.can_tell_cost
    return BaselineSummary(
        cost="unknown" if not is_known else "dearer" if extra > 0 else "cheaper" if extra < 0 else "same",
        beyond_chance=not (cost.lower or 0) <= 0 <= (cost.upper or 0) if cost.holds else None,
        ranking_disagrees=bool(f.settings.baseline and f.settings.baseline.score and not f.unknown)
        and (found.average_precision.value or 0) * extra > 0,
        error_rates=(own.outcome.sample.mean(errors) or 0, found.baseline.outcome.sample.mean(errors) or 0),
        disagreements=tuple(pair for pair in pairs if pair.positives or pair.negatives),
    )

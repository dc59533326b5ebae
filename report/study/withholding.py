"""Takes the figures that the rows cannot show out of a judgement, before any page or export is made of it."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import TypeVar

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.describe.assessment import Assessment, Comparison
from signoff.metrics.describe.ranking import Ranking
from signoff.metrics.gates.results import GateResult
from signoff.report.study.judgement import Findings

AnyEstimate = TypeVar("AnyEstimate", bound=Estimate)


def as_shown(f: Findings) -> Findings:
    """Return the findings without a value for anything in their `unknown`. The record keeps every value."""
    if not (unknown := f.unknown):
        return f
    shown = replace(
        f,
        gates=tuple(_of_gate(gate, unknown) for gate in f.gates),
        measures=known_measures(f.measures, unknown),
        ranking=_of_ranking(f.ranking, unknown),
        groups={column: _of_parts(parts, unknown) for column, parts in f.groups.items()},
        gaps={column: gap for column, gap in f.gaps.items() if not f.is_skewed},
        classes=_of_parts(f.classes, unknown),
        comparison=f.comparison and _of_comparison(f.comparison, unknown),
    )
    if "average_precision" in unknown:  # these also rest on the mix of the classes at every score
        shown = replace(shown, calibration=None, grades=None, usefulness=None)
    return replace(shown, prevalence=(), averages=None) if f.is_skewed else shown


def known_measures(measures: Mapping[str, Estimate], unknown: Container[str]) -> dict[str, Estimate]:
    """Return the measures, without the value of any that is unknown."""
    return {name: _withheld(each) if name in unknown else each for name, each in measures.items()}


def _withheld(estimate: AnyEstimate) -> AnyEstimate:
    """Keep only the bounds that hold, as they do where missing labels count as the worst case."""
    return replace(estimate, value=None) if estimate.holds else _blank(estimate)


def _blank(estimate: AnyEstimate) -> AnyEstimate:
    return replace(estimate, value=None, lower=None, upper=None)


def _of_gate(gate: GateResult, unknown: Container[str]) -> GateResult:
    """Withhold a gate's value if it is unknown. A gate that has failed keeps the value that it failed on."""
    if gate.measure not in unknown or gate.result == "fail":
        return gate
    return replace(gate, estimate=_withheld(gate.estimate))


def _of_ranking(ranking: Ranking, unknown: Container[str]) -> Ranking:
    if "average_precision" in unknown:
        ranking = replace(
            ranking, average_precision=_blank(ranking.average_precision), aurc=_blank(ranking.aurc)
        )
    return replace(ranking, roc_auc=_blank(ranking.roc_auc)) if "roc_auc" in unknown else ranking


def _of_part(part: Assessment, unknown: Container[str]) -> Assessment:
    return replace(
        part, measures=known_measures(part.measures, unknown), ranking=_of_ranking(part.ranking, unknown)
    )


def _of_parts(parts: Mapping[str, Assessment], unknown: Container[str]) -> dict[str, Assessment]:
    return {value: _of_part(part, unknown) for value, part in parts.items()}


def _of_comparison(found: Comparison, unknown: Container[str]) -> Comparison:
    found = replace(found, baseline=_of_part(found.baseline, unknown))
    found = replace(found, own=found.own and _of_part(found.own, unknown))
    if "average_precision" in unknown:
        found = replace(found, average_precision=_blank(found.average_precision))
    if "roc_auc" in unknown:
        found = replace(found, roc_auc=_blank(found.roc_auc))
    if "cost" in unknown and found.cost and found.errors:
        found = replace(found, cost=_withheld(found.cost), errors=_withheld(found.errors))
    return found

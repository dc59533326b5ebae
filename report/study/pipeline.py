"""The one way from tallies and settings to findings, for a report and for `verify` alike."""

from collections.abc import Mapping
from dataclasses import replace

from signoff.inputs.config.schema import Config
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.measures import cells_of, needs_labels
from signoff.metrics.describe.assessment import Assessment, Tally
from signoff.metrics.describe.prevalence import at_prevalences
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.outcome import Outcome
from signoff.metrics.judging.contrasts import compare_decisions
from signoff.metrics.judging.differences import Gap, largest_gap
from signoff.metrics.judging.drift import shifts
from signoff.metrics.judging.gates import GateResult, Judge, worst
from signoff.report.study.assumptions import assumptions, blind, level, supported
from signoff.report.study.cautions import cautions
from signoff.report.study.conclusions import conclude, group_measure
from signoff.report.study.findings import Choice, Comparison, Drift, Findings
from signoff.report.study.provenance import now, without_paths
from signoff.report.study.tallies import Tallies


def findings_from(config: Config, tallies: Tallies) -> Findings:
    """The digest, and the warnings' messages, are left for those who store and word the findings."""
    use, search, sample = tallies.use, tallies.search, tallies.judged.sample
    listed = assumptions(config, tallies)
    sound = supported(listed)
    # On the rows that chose the policy, only the certificate holds, and what no threshold moves.
    by_certificate = sound - {"roc_auc"} if use.searched else frozenset()
    estimator = Estimator(
        design=tallies.design(config),
        prices=config.prices,
        delta=config.bounds.delta,
        supported=sound - by_certificate,
        gated=config.gated_extras,
    )
    judge = Judge(
        estimator=estimator,
        certified=by_certificate,
        blind=blind(listed),
        more_looks=(use.history.look < config.bounds.looks and not use.history.reuse)
        or bool(tallies.drawn and tallies.drawn.unanswered),
    )
    gates = judged_gates(config, tallies, judge)
    verdict = worst(gate.result for gate in gates) if search.policy else "fail"

    def assessed(parts: Mapping[str, Tally], by: Estimator = estimator) -> dict[str, Assessment]:
        return {value: part.assessed(by) for value, part in parts.items()}

    # Unlabelled rows can save a measure of the whole, but are in no class and in no comparison.
    of_labelled = estimator
    if any(each.blinds for each in listed):
        of_labelled = replace(estimator, supported=frozenset(filter(needs_labels, estimator.supported)))

    whole, freeze = tallies.judged.assessed(estimator), tallies.freeze
    findings = Findings.model_construct(  # type: ignore[call-arg]  # the rest follow from these
        format=2,
        digest="",
        issued=now(),
        model=without_paths(config).model,
        task=config.data.task,
        design=estimator.design.name,
        evidence=level(listed, use),
        verdict=None if use.draft else verdict,
        policy=search.policy,
        gates=gates,
        assumptions=listed,
        counts=whole.counts,
        ranking=whole.ranking,
        optimum=search.optimum,
        outcome=whole.outcome,
        measures=whole.measures,
        trivial_costs=tallies.spread.trivial_costs,
        basis=use,
        flaws=tallies.flaws,
        single_precision=tallies.single_precision,
        labels=tallies.labels,
        timing=tallies.timing,
        drawn=tallies.drawn,
        score_range=tallies.spread.score_range,
        choice=_choice(config, tallies, estimator.unsupported()),
        groups={column: assessed(parts) for column, parts in tallies.groups.items()},
        untested_groups=tallies.untested_groups,
        gaps=_gaps(config, tallies, estimator),
        classes=assessed(tallies.classes, of_labelled),
        untested_classes=tallies.untested_classes,
        confusions=tallies.confusions,
        picture=tallies.picture,
        calibration=tallies.spread.calibration,
        prevalence=at_prevalences(tallies.spread.cheapest, sample, estimator) if sample else (),
        comparison=_comparison(config, tallies, of_labelled),
        drift=Drift(freeze, shifts(freeze.outcome.sample, sample, estimator)) if freeze and sample else None,
        settings=without_paths(config),
        provenance=tallies.provenance,
    )
    findings = findings.with_fields(conclusions=conclude(findings))
    return findings.with_fields(warnings=cautions(findings))


def judged_gates(config: Config, tallies: Tallies, judge: Judge) -> tuple[GateResult, ...]:
    if tallies.judged.sample is None:
        return ()
    groups = {column: tallies.samples_by(column) for column in config.gated_columns}
    rival = tallies.baseline.rival if tallies.baseline else None
    return judge.judge(config.gates, tallies.judged.ranked_sample, groups, rival)


def _gaps(config: Config, tallies: Tallies, estimator: Estimator) -> dict[str, Gap]:
    """Of each column, on the measure that matters there. Small groups are left out, or noise would lead."""
    found = {}
    for column in tallies.groups if tallies.judged.sample else ():
        name, samples = group_measure(config, column), tallies.samples_by(column)
        large = {
            value: sample
            for value, sample in samples.items()
            if sample.count(cells_of(name, config.kind)) >= tallies.provenance.small_group
        }
        found[column] = largest_gap(name, large, estimator)
    return found


def _choice(config: Config, tallies: Tallies, estimator: Estimator) -> Choice:
    search, sample = tallies.search, tallies.choosing
    return Choice(
        counts=search.counts,
        selection=search.selection,
        outlook=search.outlook,
        outcome=Outcome.of(sample, config.prices) if sample else None,
        measures={c.measure: estimator.named(c.measure, sample) for c in config.constraints}
        if sample
        else {},
        trivial_costs=search.trivial_costs,
        price_ranges=search.price_ranges,
        price_scenarios=search.price_scenarios,
    )


def _comparison(config: Config, tallies: Tallies, estimator: Estimator) -> Comparison | None:
    baseline = tallies.baseline
    if baseline is None or config.baseline is None:
        return None
    if config.baseline.threshold is None and not tallies.use.test_rows:  # it was chosen on the judged rows
        estimator = estimator.unsupported()
    ranked = Comparison(
        policy=baseline.policy,
        baseline=baseline.tally.assessed(estimator),
        own=baseline.own.assessed(estimator) if baseline.own else None,
        average_precision=baseline.average_precision,
        roc_auc=baseline.roc_auc,
    )
    if (joint := baseline.joint) is None:
        return ranked
    made, width = compare_decisions(joint, estimator), len(joint.cells) // len(Cell)
    return replace(
        ranked,
        cost=made.cost,
        errors=made.errors,
        mcnemar=made.mcnemar,
        joint=tuple(joint.cells[width * cell : width * (cell + 1)] for cell in Cell),
        joint_clusters=joint.clusters,
        joint_sizes=joint.sizes,
        joint_strata=joint.strata,
    )

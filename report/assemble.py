"""From the rows to the findings: choose on one split, judge on the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from signoff.errors import ConfigError
from signoff.inputs.config import Baseline, Config, FixedPolicy
from signoff.inputs.dataset import Dataset, SourceFile, Split
from signoff.metrics.calibration import calibrate
from signoff.metrics.cases import Cases
from signoff.metrics.comparison import compare_decisions, compare_rankings
from signoff.metrics.counts import CountTable
from signoff.metrics.drift import shifts, suspicious_matches
from signoff.metrics.gates import Evidence, GateResult, Judge, Verdict, worst
from signoff.metrics.groups import assess_groups, confusions
from signoff.metrics.outcome import Assessment, Assessor, Counts, Outcome
from signoff.metrics.policy import Policy
from signoff.metrics.search import Optimum, unconstrained
from signoff.metrics.selection import Chooser, Selection
from signoff.metrics.sensitivity import (
    AtPrevalence,
    at_prevalences,
    contenders,
    price_ranges,
    price_scenarios,
    trivial_costs,
)
from signoff.report import ledger
from signoff.report.cautions import cautions
from signoff.report.evidence import Basis, History, Origin, Overlap, RowsDigest, level
from signoff.report.findings import Choice, Comparison, Drift, Findings, Labels, Tables, result_digest
from signoff.report.policy_file import PolicyFile
from signoff.report.provenance import now, provenance, split_paths


@dataclass(frozen=True)
class Run:
    config: Config
    dataset: Dataset
    draft: bool
    frozen: PolicyFile | None
    ledger: Path | None
    other_files: list[SourceFile]


def assemble(run: Run, progress: Callable[[str], None]) -> tuple[Findings, Tables]:
    config, dataset, prices, issued = run.config, run.dataset, run.config.prices, now()
    if run.frozen and run.frozen.positive != dataset.positive:
        raise ConfigError(
            f"policy.from: that policy flags {run.frozen.positive!r}, but the positive class here is "
            f"{dataset.positive!r}. Use the same labels as at the freeze."
        )
    progress("Counting")
    judged = dataset.test or dataset.first
    first = _table(dataset.first.cases, config)
    tables = Tables(first, _table(judged.cases, config) if dataset.test else first)

    progress("Choosing the policy")
    fixed = run.frozen.policy if run.frozen else fixed_policy(config, config.policy)
    optimum, selection, policy = choose(config, tables.choosing, fixed)

    progress("Measuring")
    assessor = assessor_for(config, policy)
    cases, direction = judged.cases, config.data.direction
    whole = assessor.assess(cases, tables.judged, judged.dropped)
    groups = {
        name: assess_groups(cases, column, assessor, direction) for name, column in cases.groups.items()
    }
    first_outcome = whole.outcome
    if dataset.test and policy:
        first_outcome = Outcome.under(policy, prices, first, dataset.first.cases)
    comparison = _compare(config, dataset, tables.judged, assessor)

    basis = _basis(run, tables, policy, is_fixed=fixed is not None)
    evidence = level(basis, config, selection)
    gates, verdict = judge(config, evidence, basis.draft, whole, groups)
    settings, sources = split_paths(config)
    outcome, freeze = whole.outcome, run.frozen.freeze if run.frozen else None
    findings = Findings.model_construct(
        format=1,
        digest="",
        issued=issued,
        model=config.model,
        task=config.data.task,
        evidence=evidence,
        verdict=verdict,
        policy=policy,
        gates=gates,
        warnings=(),
        counts=whole.counts,
        ranking=whole.ranking,
        optimum=optimum,
        outcome=outcome,
        measures=whole.measures,
        trivial_costs=trivial_costs(tables.judged, prices),
        basis=basis,
        labels=Labels(dataset.positive, dataset.negatives),
        score_range=tuple(sorted(tables.judged.scores[[0, -1]].tolist())),
        choice=describe_choice(config, first, dataset.first.dropped, optimum, selection, first_outcome),
        groups=groups,
        classes=assess_groups(cases, cases.truth, assessor, direction) if cases.truth and policy else {},
        confusions=confusions(cases, policy) if policy else (),
        calibration=calibrate(tables.judged, prices) if config.data.scale == "probability" else None,
        prevalence=prevalences(config, tables.judged, outcome),
        comparison=comparison,
        drift=Drift(freeze, shifts(freeze.outcome, outcome, prices, assessor.delta))
        if freeze and outcome
        else None,
        settings=settings,
        provenance=provenance(sources, dataset, run.other_files),
    )
    findings = findings.model_copy(update={"warnings": cautions(findings)})
    return findings.model_copy(update={"digest": result_digest(findings.model_dump(mode="json"))}), tables


def _table(cases: Cases, config: Config) -> CountTable:
    return CountTable.of(cases.scores, cases.positive, cases.counts, config.data.direction)


def fixed_policy(config: Config, stated: FixedPolicy | Baseline | None) -> Policy | None:
    if stated is None or stated.threshold is None:
        return None
    abstain_from = stated.abstain_from
    if config.kind == "band" and abstain_from is None:
        abstain_from = stated.threshold
    return Policy(config.kind, config.data.direction, stated.threshold, abstain_from)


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


def judge(
    config: Config,
    evidence: Evidence,
    draft: bool,
    whole: Assessment,
    groups: dict[str, dict[str, Assessment]],
) -> tuple[tuple[GateResult, ...], Verdict | None]:
    if whole.outcome is None:
        return (), None if draft else "fail"
    outcomes = {
        column: {value: part.outcome for value, part in parts.items() if part.outcome}
        for column, parts in groups.items()
    }
    gates = Judge(config.prices, config.bounds.delta, evidence).judge(config.gates, whole.outcome, outcomes)
    return gates, None if draft else worst(gate.result for gate in gates)


def describe_choice(
    config: Config,
    table: CountTable,
    dropped: int,
    optimum: Optimum,
    selection: Selection | None,
    outcome: Outcome | None,
) -> Choice:
    prices, vertices = config.prices, contenders(table, config.prices)
    watched = dict.fromkeys([*(limit.measure for limit in config.constraints + config.gates), "cost"])
    return Choice(
        Counts.of(table, dropped),
        selection,
        outcome,
        {name: outcome.measure(name, prices, config.bounds.delta) for name in watched} if outcome else {},
        trivial_costs(table, prices),
        price_ranges(vertices, prices, optimum.policy),
        price_scenarios(vertices, prices, outcome.cells) if outcome else (),
    )


def prevalences(config: Config, table: CountTable, outcome: Outcome | None) -> tuple[AtPrevalence, ...]:
    shares = config.sensitivity.prevalence
    if not (shares and outcome):
        return ()
    return at_prevalences(
        contenders(table, config.prices), config.prices, outcome, shares, config.bounds.delta
    )


def _compare(config: Config, dataset: Dataset, table: CountTable, assessor: Assessor) -> Comparison | None:
    if config.baseline is None:
        return None

    def as_baseline(split: Split) -> Cases:
        assert split.cases.baseline is not None
        return replace(split.cases, scores=split.cases.baseline)

    judged = dataset.test or dataset.first
    rival = as_baseline(judged)
    rival_table = _table(rival, config)
    policy = fixed_policy(config, config.baseline)
    if policy is None:
        choosing = _table(as_baseline(dataset.first), config) if dataset.test else rival_table
        policy = choose(config, choosing, None)[2]
    baseline = replace(assessor, policy=policy).assess(rival, rival_table, judged.dropped)
    ap, auc = compare_rankings(judged.cases, table, rival_table, assessor.alpha)
    if policy is None or assessor.policy is None:
        return Comparison(policy, baseline, ap, auc, None, None, None, None)
    made = compare_decisions(judged.cases, assessor.policy, policy, assessor.prices, assessor.delta)
    return Comparison(policy, baseline, ap, auc, made.cost, made.errors, made.mcnemar, made.joint)


def _basis(run: Run, tables: Tables, policy: Policy | None, is_fixed: bool) -> Basis:
    """Look for overlap and for earlier sight of the rows, and enter this run in the ledger."""
    dataset = run.dataset
    choosing_rows = RowsDigest(tables.choosing.rows, tables.choosing.digest, dataset.first.id_digest)
    test_rows, overlap = None, Overlap()
    if dataset.test:
        test_rows = RowsDigest(tables.judged.rows, tables.judged.digest, dataset.test.id_digest)
        overlap = Overlap(
            dataset.shared_ids, dataset.shared_clusters, test_rows.counts == choosing_rows.counts
        )
        if not overlap.found:
            overlap = replace(overlap, matching_scores=suspicious_matches(tables.choosing, tables.judged))
    origin: Origin = "validation" if dataset.test else "same-rows"
    if is_fixed:
        origin = "frozen" if run.frozen else "fixed"
    basis = Basis(origin, run.draft, choosing_rows, test_rows, overlap, History())

    known = History()
    if run.ledger:
        entry = ledger.Entry.of(run.config, run.config.prices, policy, basis)
        together = cache(lambda: tables.choosing.merge(tables.judged).digest)
        known = ledger.history(entry, ledger.record(run.ledger, entry), together)
    if run.frozen and not run.draft and any(map(basis.judged_rows.matches, run.frozen.freeze.chosen_on)):
        known = replace(known, reuse="chose-a-policy")
    return replace(basis, history=known)

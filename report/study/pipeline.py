"""From the rows to the findings: choose on one split, judge on the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile, Split
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import assess_groups, confusions
from signoff.metrics.designs.outcome import Assessor, Outcome
from signoff.metrics.judging.contrasts import compare_decisions, compare_rankings
from signoff.metrics.judging.drift import shifts, suspicious_matches
from signoff.report.record import ledger
from signoff.report.record.policy_file import PolicyFile
from signoff.report.study import steps
from signoff.report.study.cautions import cautions
from signoff.report.study.evidence import Basis, History, Origin, Overlap, RowsDigest, level
from signoff.report.study.findings import Comparison, Drift, Findings, Labels, Tables, result_digest
from signoff.report.study.provenance import now, provenance, split_paths

_TEST_UNUSED = "With no policy to judge, the test rows were checked but not used. They are still fresh."


@dataclass(frozen=True)
class Run:
    config: Config
    draft: bool
    frozen: PolicyFile | None
    ledger: Path | None
    other_files: list[SourceFile]


def assemble(run: Run, dataset: Dataset, progress: Callable[[str], None]) -> tuple[Findings, Tables]:
    config, prices, issued = run.config, run.config.prices, now()
    if run.frozen and run.frozen.positive != dataset.positive:
        raise ConfigError(
            f"policy.from: that policy flags {run.frozen.positive!r}, but the positive class here is "
            f"{dataset.positive!r}. Use the same labels as at the freeze."
        )
    progress("Choosing the policy")
    first = _table(dataset.first.cases, config)
    fixed = run.frozen.policy if run.frozen else steps.fixed_policy(config, config.policy)
    optimum, selection, policy = steps.choose(config, first, fixed)
    if policy is None and dataset.test:
        dataset = replace(dataset, test=None, notes=(*dataset.notes, _TEST_UNUSED))

    progress("Measuring")
    judged = dataset.test or dataset.first
    cases, assessor = judged.cases, steps.assessor_for(config, policy)
    tables = Tables(first, _table(cases, config) if dataset.test else first)
    whole, direction = assessor.assess(cases, tables.judged, judged.dropped), config.data.direction
    groups = {
        name: assess_groups(cases, column, assessor, direction) for name, column in cases.groups.items()
    }
    untested = {
        name: tuple(sorted(dataset.group_values[name] - set(parts))) for name, parts in groups.items()
    }
    outcome = first_outcome = whole.outcome
    if dataset.test and policy:
        first_outcome = Outcome.under(policy, prices, first, dataset.first.cases)
    comparison = _compare(config, dataset, tables.judged, assessor)
    drift = None
    if run.frozen and outcome:
        drift = Drift(run.frozen.freeze, shifts(run.frozen.freeze.outcome, outcome, prices, assessor.delta))

    basis = _basis(run, dataset, tables, policy, is_fixed=fixed is not None)
    evidence = level(basis, config, selection)
    gates, verdict = steps.judge(config, evidence, run.draft, outcome, groups, untested)
    settings, sources = split_paths(config)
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
        basis=basis,
        labels=Labels(dataset.positive, dataset.negatives),
        choice=steps.describe_choice(config, first, dataset.first.dropped, optimum, selection, first_outcome),
        groups=groups,
        untested_groups=untested,
        classes=assess_groups(cases, cases.truth, assessor, direction) if cases.truth and policy else {},
        confusions=confusions(cases, policy) if policy else (),
        comparison=comparison,
        drift=drift,
        settings=settings,
        provenance=provenance(sources, dataset, run.other_files),
        **steps.describe_judged(config, tables.judged, outcome),
    )
    findings = findings.model_copy(update={"warnings": cautions(findings)})
    return findings.model_copy(update={"digest": result_digest(findings.model_dump(mode="json"))}), tables


def _table(cases: Cases, config: Config) -> CountTable:
    return CountTable.of(cases.scores, cases.positive, cases.counts, config.data.direction)


def _compare(config: Config, dataset: Dataset, table: CountTable, assessor: Assessor) -> Comparison | None:
    if config.baseline is None:
        return None

    def as_baseline(split: Split) -> Cases:
        assert split.cases.baseline is not None
        return replace(split.cases, scores=split.cases.baseline)

    judged = dataset.test or dataset.first
    rival = as_baseline(judged)
    rival_table = _table(rival, config)
    policy = steps.fixed_policy(config, config.baseline)
    if policy is None:
        choosing = _table(as_baseline(dataset.first), config) if dataset.test else rival_table
        policy = steps.choose(config, choosing, None)[2]
    baseline = replace(assessor, policy=policy).assess(rival, rival_table, judged.dropped)
    ap, auc = compare_rankings(judged.cases, table, rival_table, assessor.alpha)
    if policy is None or assessor.policy is None:
        return Comparison(policy, baseline, ap, auc, None, None, None, None)
    made = compare_decisions(judged.cases, assessor.policy, policy, assessor.prices, assessor.delta)
    return Comparison(policy, baseline, ap, auc, made.cost, made.errors, made.mcnemar, made.joint)


def _basis(run: Run, dataset: Dataset, tables: Tables, policy: Policy | None, is_fixed: bool) -> Basis:
    """Look for overlap and for earlier sight of the rows, and enter this run in the ledger."""
    choosing_rows = RowsDigest.of(tables.choosing, dataset.first.id_digest)
    test_rows, overlap = None, Overlap()
    origin: Origin = "same-rows"
    if dataset.test:
        origin, test_rows = "validation", RowsDigest.of(tables.judged, dataset.test.id_digest)
        overlap = Overlap(
            dataset.shared_ids, dataset.shared_clusters, test_rows.counts == choosing_rows.counts
        )
        if not overlap.found:
            overlap = replace(overlap, matching_scores=suspicious_matches(tables.choosing, tables.judged))
    if is_fixed:
        origin = "frozen" if run.frozen else "fixed"
    basis = Basis(origin, run.draft, choosing_rows, test_rows, overlap, History())

    known = History()
    if run.ledger:
        entry = ledger.Entry.of(run.config, policy, basis, dataset.files)
        known = ledger.history(entry, ledger.record(run.ledger, entry), run.config.data.split is None)
    if run.frozen and not run.draft and any(map(basis.judged_rows.matches, run.frozen.freeze.chosen_on)):
        known = replace(known, reuse="chose-a-policy")
    return replace(basis, history=known)

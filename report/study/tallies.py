"""From rows to tallies: every step that needs the rows themselves, and none that needs a bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile, Timing
from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Tallier, Tally
from signoff.metrics.describe.groups import Confusion, confusions, divide
from signoff.metrics.describe.paired_ranking import compare_rankings
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.contrasts import Difference, joint_sample
from signoff.metrics.judging.copies import suspicious_matches
from signoff.metrics.judging.overlap import shared_scores
from signoff.report.study.attempts import RowsAtHand
from signoff.report.study.choosing import Prospect, choose
from signoff.report.study.evidence import History, Origin, Overlap, RowFlaws, RowsDigest, RowUse
from signoff.report.study.findings import Freeze, Labels, Provenance, SinglePrecision, Tables
from signoff.report.study.provenance import provenance
from signoff.report.study.screens import flaws, single_precision
from signoff.report.study.search import Search, Spread, ranker, search, spread, stated_policy


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that was given."""

    config: Config
    dataset: Dataset
    draft: bool
    prospect: Prospect | None  # None if one set of rows does both jobs
    frozen: tuple[Policy, Freeze] | None  # from an earlier report
    other_files: tuple[SourceFile, ...]


@dataclass(frozen=True, kw_only=True)
class BaselineTallies:
    policy: Policy | None
    tally: Tally
    own: Tally | None  # this model on the same rows, if the baseline has gaps
    joint: Sample | None  # None unless both have a policy
    average_precision: Difference
    roc_auc: Difference


@dataclass(frozen=True, kw_only=True)
class Tallies:
    """What the pipeline starts from. A report takes them from the rows, and `verify` from a record."""

    search: Search
    choosing: Sample | None  # None, like each sample here, when there is no policy
    judged: Tally
    spread: Spread
    groups: dict[str, dict[str, Tally]]
    untested_groups: dict[str, tuple[str, ...]]
    classes: dict[str, Tally]
    confusions: tuple[Confusion, ...]
    baseline: BaselineTallies | None
    labels: Labels
    timing: Timing | None
    use: RowUse
    flaws: RowFlaws
    single_precision: SinglePrecision | None
    freeze: Freeze | None
    provenance: Provenance


@dataclass(frozen=True)
class Tallied:
    tallies: Tallies
    choosing: RowsAtHand
    judged: RowsAtHand  # the same object, if one set of rows does both jobs

    @property
    def tables(self) -> Tables:
        return Tables(self.choosing.table, self.judged.table)


def tally(run: Run, progress: Callable[[str], None] = lambda step: None) -> Tallied:
    config, dataset, direction = run.config, run.dataset, run.config.data.direction
    progress("Choosing the policy")
    first = CountTable.of_cases(dataset.first.cases, direction)
    fixed = run.frozen[0] if run.frozen else stated_policy(config, config.policy)
    dropped, on_grid = dataset.first.dropped, config.data.resolution is not None
    chosen = choose(
        config,
        first,
        dataset.first.cases,
        rows=dataset.first.size,
        fixed=fixed,
        prospect=run.prospect,
        on_grid=on_grid,
    )
    found = search(config, first, dropped, chosen)
    policy = found.policy
    test_unused = policy is None and dataset.test is not None
    if test_unused:  # they stay fresh for a run with a constraint relaxed
        dataset = replace(dataset, test=None)

    progress("Measuring")
    choosing = judged = RowsAtHand(dataset.first, first)
    if dataset.test:
        judged = RowsAtHand(dataset.test, CountTable.of_cases(dataset.test.cases, direction))
    split, tallier = judged.split, Tallier(policy, config.design, ranker(config))
    cases, unlabelled = split.cases, None
    if split.left_out and split.left_out.only_unlabelled.any() and cases.scale is None:
        unlabelled = split.left_out.unlabelled
    whole = tallier.tally(cases, judged.table, split.dropped, unlabelled)

    def by_value(column: Categories, name: str | None = None) -> dict[str, Tally]:
        extra = dict(divide(unlabelled, unlabelled.groups[name])) if unlabelled and name else {}
        return {
            value: tallier.tally(part, CountTable.of_cases(part, direction), unlabelled=extra.get(value))
            for value, part in divide(cases, column)
        }

    groups = {name: by_value(column, name) for name, column in cases.groups.items()}
    tallies = Tallies(
        search=found,
        choosing=config.design.sample(dataset.first.cases, first, policy)
        if policy and dataset.test
        else whole.sample,
        judged=whole,
        spread=spread(config, judged.table),
        groups=groups,
        untested_groups={
            name: tuple(sorted(dataset.group_values[name] - set(parts))) for name, parts in groups.items()
        },
        classes=by_value(cases.truth) if cases.truth and policy else {},
        confusions=confusions(cases, policy) if policy else (),
        baseline=_baseline(config, run.prospect if policy else None, dataset, judged.table, tallier)
        if config.baseline
        else None,
        labels=Labels(dataset.positive, dataset.negatives),
        timing=dataset.timing,
        use=replace(_use(run, choosing, judged, is_fixed=fixed is not None), test_unused=test_unused),
        single_precision=single_precision(config, judged, policy) if policy else None,
        flaws=flaws(config, judged, policy),
        freeze=run.frozen[1] if run.frozen else None,
        provenance=provenance(config, dataset, run.other_files),
    )
    return Tallied(tallies, choosing, judged)


def _baseline(
    config: Config, prospect: Prospect | None, dataset: Dataset, table: CountTable, own: Tallier
) -> BaselineTallies | None:
    """On the rows that the baseline has scored. None if there are none."""
    assert config.baseline
    direction, judged = config.data.direction, dataset.test or dataset.first

    def scored(cases: Cases) -> Cases:
        assert cases.baseline is not None
        gaps = np.isnan(cases.baseline)
        return cases.take(np.flatnonzero(~gaps)) if gaps.any() else cases

    def as_baseline(cases: Cases) -> Cases:
        assert cases.baseline is not None
        return replace(cases, scores=cases.baseline, scale=cases.scale and cases.scale.without_bands())

    cases, own_tally = scored(judged.cases), None
    if not len(cases.scores):
        return None
    if cases is not judged.cases:
        table = CountTable.of_cases(cases, direction)
        own_tally = own.tally(cases, table)
    rival_table = CountTable.of_cases(as_baseline(cases), direction)
    policy = stated_policy(config, config.baseline)
    if policy is None and len((choosing := scored(dataset.first.cases)).scores):
        choosing_table = (
            CountTable.of_cases(as_baseline(choosing), direction) if dataset.test else rival_table
        )
        policy = choose(
            config,
            choosing_table,
            as_baseline(choosing),
            rows=dataset.first.size,
            fixed=None,
            prospect=replace(prospect, advise=False) if prospect else None,
            on_grid=config.baseline.resolution is not None,
        ).policy
    ranker = replace(own.ranker, on_grid=config.baseline.resolution is not None)
    tally = Tallier(policy, own.design, ranker).tally(as_baseline(cases), rival_table, judged.dropped)
    average_precision, roc_auc = compare_rankings(cases, table, rival_table, own.ranker, tally.ranking)
    return BaselineTallies(
        policy=policy,
        tally=tally,
        own=own_tally,
        joint=joint_sample(cases, own.policy, policy, own.design) if policy and own.policy else None,
        average_precision=average_precision,
        roc_auc=roc_auc,
    )


def _use(run: Run, choosing: RowsAtHand, judged: RowsAtHand, is_fixed: bool) -> RowUse:
    choosing_rows = RowsDigest.of(choosing.table, choosing.split.id_digest)
    test_rows, overlap = None, Overlap()
    origin: Origin = "same-rows"
    if judged is not choosing:
        origin, test_rows = "validation", RowsDigest.of(judged.table, judged.split.id_digest)
        # Split by time, a cluster comes again as it will in service.
        shared_clusters = 0 if run.config.data.test_from else run.dataset.shared_clusters
        overlap = Overlap(run.dataset.shared_ids, shared_clusters, test_rows.counts == choosing_rows.counts)
        if not overlap.found:
            matches = suspicious_matches(choosing.table, judged.table)
            copied = bool(matches) or shared_scores(choosing.marks, judged.marks)
            overlap = replace(overlap, matching_scores=matches, copied_scores=copied)
        elif 2 * overlap.ids > min(choosing_rows.rows, test_rows.rows) and not overlap.clusters:
            overlap = replace(overlap, row_numbers=shared_scores(choosing.marks, judged.marks) is False)
    if is_fixed:
        origin = "frozen" if run.frozen else "fixed"
    return RowUse(origin, run.draft, choosing_rows, test_rows, overlap, History())

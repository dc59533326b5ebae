"""From rows to tallies: every step that needs the rows themselves, and none that needs a bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile
from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Tallier, Tally
from signoff.metrics.describe.groups import Confusion, confusions, divide
from signoff.metrics.describe.paired_ranking import compare_rankings
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.contrasts import Difference, joint_sample
from signoff.metrics.judging.copies import suspicious_matches
from signoff.report.study.evidence import History, Origin, Overlap, RowsDigest, RowUse
from signoff.report.study.findings import Freeze, Labels, Provenance, Tables
from signoff.report.study.provenance import provenance
from signoff.report.study.search import Search, Spread, choose, ranker, search, spread, stated_policy


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that was given."""

    config: Config
    dataset: Dataset
    draft: bool
    frozen: tuple[Policy, Freeze] | None  # from an earlier report
    other_files: tuple[SourceFile, ...]


@dataclass(frozen=True, kw_only=True)
class BaselineTallies:
    policy: Policy | None
    tally: Tally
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
    use: RowUse
    freeze: Freeze | None
    provenance: Provenance


def tally(run: Run, progress: Callable[[str], None] = lambda step: None) -> tuple[Tallies, Tables]:
    config, dataset, direction = run.config, run.dataset, run.config.data.direction
    progress("Choosing the policy")
    first = CountTable.of_cases(dataset.first.cases, direction)
    fixed = run.frozen[0] if run.frozen else stated_policy(config, config.policy)
    found = search(config, first, dataset.first.dropped, fixed)
    policy = found.policy
    test_unused = policy is None and dataset.test is not None
    if test_unused:  # they stay fresh for a run with a constraint relaxed
        dataset = replace(dataset, test=None)

    progress("Measuring")
    judged = dataset.test or dataset.first
    cases, tallier = judged.cases, Tallier(policy, config.design, ranker(config))
    tables = Tables(first, CountTable.of_cases(cases, direction) if dataset.test else first)
    whole = tallier.tally(cases, tables.judged, judged.dropped)
    choosing = (
        config.design.sample(dataset.first.cases, first, policy) if policy and dataset.test else whole.sample
    )

    def by_value(column: Categories) -> dict[str, Tally]:
        return {
            value: tallier.tally(part, CountTable.of_cases(part, direction))
            for value, part in divide(cases, column)
        }

    groups = {name: by_value(column) for name, column in cases.groups.items()}
    return Tallies(
        search=found,
        choosing=choosing,
        judged=whole,
        spread=spread(config, tables.judged),
        groups=groups,
        untested_groups={
            name: tuple(sorted(dataset.group_values[name] - set(parts))) for name, parts in groups.items()
        },
        classes=by_value(cases.truth) if cases.truth and policy else {},
        confusions=confusions(cases, policy) if policy else (),
        baseline=_baseline(config, dataset, tables.judged, tallier) if config.baseline else None,
        labels=Labels(dataset.positive, dataset.negatives),
        use=replace(_use(run, dataset, tables, is_fixed=fixed is not None), test_unused=test_unused),
        freeze=run.frozen[1] if run.frozen else None,
        provenance=provenance(config, dataset, run.other_files),
    ), tables


def _baseline(config: Config, dataset: Dataset, table: CountTable, own: Tallier) -> BaselineTallies:
    def as_baseline(cases: Cases) -> tuple[Cases, CountTable]:
        assert cases.baseline is not None
        rescored = replace(cases, scores=cases.baseline)
        return rescored, CountTable.of_cases(rescored, config.data.direction)

    judged = dataset.test or dataset.first
    rival, rival_table = as_baseline(judged.cases)
    policy = stated_policy(config, config.baseline)
    if policy is None:
        policy = choose(config, as_baseline(dataset.first.cases)[1] if dataset.test else rival_table)[
            1
        ].policy
    average_precision, roc_auc = compare_rankings(judged.cases, table, rival_table, own.ranker)
    return BaselineTallies(
        policy=policy,
        tally=replace(own, policy=policy).tally(rival, rival_table, judged.dropped),
        joint=joint_sample(judged.cases, own.policy, policy, own.design) if policy and own.policy else None,
        average_precision=average_precision,
        roc_auc=roc_auc,
    )


def _use(run: Run, dataset: Dataset, tables: Tables, is_fixed: bool) -> RowUse:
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
    return RowUse(origin, run.draft, choosing_rows, test_rows, overlap, History())

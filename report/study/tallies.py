"""From rows to tallies: every step that needs the rows themselves, and none that needs a bound."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeAlias

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile, Split, Timing
from signoff.metrics.core.cases import ANSWERS, TRUTHS, Categories
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Tallier, Tally
from signoff.metrics.describe.groups import Confusion, confusions, divide, parts_of
from signoff.metrics.describe.picture import Picture, picture
from signoff.metrics.designs.design import Design, Stratified
from signoff.metrics.designs.sample import NOTHING, Sample
from signoff.metrics.judging.copies import suspicious_matches
from signoff.metrics.judging.overlap import shared_scores
from signoff.report.study.attempts import RowsAtHand
from signoff.report.study.baseline import BaselineTallies, baseline_policy, tally_baseline
from signoff.report.study.choosing import Prospect, choose
from signoff.report.study.drawn import Drawn
from signoff.report.study.evidence import History, Origin, Overlap, RowFlaws, RowsDigest, RowUse
from signoff.report.study.findings import Freeze, Labels, Provenance, SinglePrecision, Tables
from signoff.report.study.provenance import provenance
from signoff.report.study.screens import flaws, single_precision
from signoff.report.study.search import Search, Spread, ranker, search, spread, stated_policy
from signoff.report.study.stratify import PoolCounts, stratified

_Hashing: TypeAlias = Callable[[], RowsDigest]  # waits for the rows' digest and their marks


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that was given."""

    config: Config
    dataset: Dataset
    draft: bool
    prospect: Prospect | None  # None if one set of rows does both jobs
    frozen: tuple[Policy, Freeze] | None  # from an earlier report
    other_files: tuple[SourceFile, ...]
    pool: PoolCounts | None = None  # if the test rows were drawn from one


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
    untested_classes: tuple[str, ...]
    confusions: tuple[Confusion, ...]
    picture: Picture | None
    baseline: BaselineTallies | None
    labels: Labels
    timing: Timing | None
    use: RowUse
    flaws: RowFlaws
    single_precision: SinglePrecision | None
    freeze: Freeze | None
    provenance: Provenance
    drawn: Drawn | None = None

    def samples_by(self, column: str) -> dict[str, Sample]:
        """A group or class that is known of, but has no judged rows, has an empty one."""
        if column not in (TRUTHS, ANSWERS):
            found = {value: part.ranked_sample for value, part in self.groups[column].items()}
            return found | dict.fromkeys(self.untested_groups.get(column, ()), NOTHING)
        found = {
            value: part.ranked_sample if column == TRUTHS else part.answered_as or NOTHING
            for value, part in self.classes.items()
        }
        return found | dict.fromkeys(self.untested_classes, NOTHING)

    def design(self, config: Config) -> Design:
        return Stratified(config.design) if self.drawn else config.design


@dataclass(frozen=True)
class Tallied:
    tallies: Tallies
    choosing: RowsAtHand
    judged: RowsAtHand  # the same object, if one set of rows does both jobs

    @property
    def tables(self) -> Tables:
        return Tables(self.choosing.table, self.judged.table)


def tally(
    run: Run, progress: Callable[[str], None] = lambda step: None, *, for_ledger: bool = False
) -> Tallied:
    progress("Choosing the policy")
    with ThreadPoolExecutor(2) as aside:  # rows are hashed while the policy is chosen

        def at_hand(split: Split) -> tuple[RowsAtHand, _Hashing]:
            rows = RowsAtHand(split, CountTable.of_cases(split.cases, run.config.data.direction))
            marking = aside.submit(lambda: rows.marks if for_ledger or run.dataset.test else None)
            digesting = aside.submit(RowsDigest.of, rows.table, split.id_digest)

            def digest() -> RowsDigest:
                marking.result()
                return digesting.result()

            return rows, digest

        return _tally(run, at_hand, progress)


def _tally(
    run: Run,
    at_hand: Callable[[Split], tuple[RowsAtHand, _Hashing]],
    progress: Callable[[str], None],
) -> Tallied:
    config, dataset, direction = run.config, run.dataset, run.config.data.direction
    choosing, choosing_digest = judged, judged_digest = at_hand(dataset.first)
    first = choosing.table
    fixed = run.frozen[0] if run.frozen else stated_policy(config, config.policy)
    dropped, on_grid = dataset.first.dropped, config.data.resolution is not None
    rival = baseline_policy(config, dataset.first, run.prospect) if config.gates_the_baseline else None
    chosen = choose(
        config,
        first,
        dataset.first.cases,
        rows=dataset.first.size,
        fixed=fixed,
        prospect=run.prospect,
        on_grid=on_grid,
        baseline=rival,
    )
    found = search(config, first, dropped, chosen)
    policy = found.policy
    test_unused = policy is None and dataset.test is not None
    if test_unused:  # they stay fresh for a run with a constraint relaxed
        dataset = replace(dataset, test=None)

    progress("Measuring")
    if dataset.test:
        judged, judged_digest = at_hand(dataset.test)
    split, tallier = judged.split, Tallier(policy, config.design, ranker(config, drawn=bool(run.pool)))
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

    def policy_of_baseline(table: CountTable) -> Policy | None:
        prospect = run.prospect if policy else None
        return rival or baseline_policy(config, dataset.first, prospect, None if dataset.test else table)

    groups = {name: by_value(column, name) for name, column in cases.groups.items()}
    classes = {}
    if cases.truth and policy:
        answers = {
            value: config.design.sample(part, None, policy) for value, part in parts_of(cases, ANSWERS)
        }
        classes = {
            value: replace(part, answered_as=answers.get(value, NOTHING))
            for value, part in by_value(cases.truth).items()
        }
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
        classes=classes,
        untested_classes=tuple(sorted(dataset.first.cases.column(TRUTHS).present - set(classes)))
        if classes
        else (),
        picture=picture(cases, policy) if policy else None,
        confusions=confusions(cases, policy) if policy else (),
        baseline=tally_baseline(config, split, judged.table, tallier, policy_of_baseline)
        if config.baseline
        else None,
        labels=Labels(dataset.positive, dataset.negatives),
        timing=dataset.timing,
        use=replace(
            _use(
                run,
                choosing,
                judged,
                (choosing_digest(), judged_digest()),
                is_fixed=fixed is not None,
            ),
            test_unused=test_unused,
        ),
        single_precision=single_precision(config, judged, policy, rival) if policy else None,
        flaws=flaws(config, judged, policy),
        freeze=run.frozen[1] if run.frozen else None,
        provenance=provenance(config, dataset, run.other_files),
    )
    if run.pool:
        tallies = stratified(config, tallies, run.pool, cases)
    return Tallied(tallies, choosing, judged)


def _use(
    run: Run,
    choosing: RowsAtHand,
    judged: RowsAtHand,
    digests: tuple[RowsDigest, RowsDigest],
    *,
    is_fixed: bool,
) -> RowUse:
    choosing_rows = digests[0]
    test_rows, overlap = None, Overlap()
    origin: Origin = "same-rows"
    if judged is not choosing:
        origin, test_rows = "validation", digests[1]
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

"""Counts the judged rows under a policy: all that needs the rows, and nothing that needs a bound."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Split
from signoff.metrics.bounds.counting import gaps_of, joint_of, sample_of
from signoff.metrics.bounds.design import DesignName
from signoff.metrics.bounds.expected import expected_of
from signoff.metrics.bounds.gaps import with_unknown_rows
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.bounds.sample import NOTHING, CountedSample, Rival
from signoff.metrics.core.cases import ANSWERS, BLOCK, TRUTHS, Cases, Direction, LeftOut
from signoff.metrics.core.cells import Action
from signoff.metrics.core.counts import CountTable, RowsDigest
from signoff.metrics.core.estimate import Standing
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Marks, ScoreProber
from signoff.metrics.describe.assessment import Assessment, Comparison, samples_of
from signoff.metrics.describe.groups import divide, parts_of
from signoff.metrics.describe.paired_ranking import Ladder, PairedBlocks, compare_rankings
from signoff.metrics.describe.ranking import Ranker
from signoff.metrics.gates.contrasts import Difference, margins
from signoff.metrics.gates.samples import Samples
from signoff.report.study.basis import RowFlaws
from signoff.report.study.choose import stated_policy
from signoff.report.study.draw import Drawn, InPool, PoolCounts


class Ranked:
    """One split with its count table. That and its hashes are worked out when they are first asked for."""

    def __init__(self, split: Split, direction: Direction, unlabelled: Cases | None = None) -> None:
        self.split, self.unlabelled, self._direction = split, unlabelled, direction

    @cached_property
    def table(self) -> CountTable:
        return CountTable.of_cases(self.split.cases, self._direction)

    @cached_property
    def scores(self) -> CountTable:
        """Return the table of every row that is counted, with a label or without."""
        if self.unlabelled is None:
            return self.table
        return CountTable.of_scores(self.split.cases.joined(self.unlabelled), self.table.direction)

    @cached_property
    def known_by(self) -> CountTable:
        """Return the table by which the rows are recognised: of their scores, or else of their actions."""
        return self.table if len(self.table) else totals_of(self.split.cases, self.table)

    @cached_property
    def digest(self) -> RowsDigest:
        found = RowsDigest.of(self.known_by, self.split.id_digest)
        signature = (int(found.signature, 16) + self.split.confusion_signature) % 2**64
        return replace(found, signature=f"{signature:016x}")

    @cached_property
    def marks(self) -> Marks:
        """Return the marks of the rows. They need no table, so they can be made while the rows are sorted."""
        given, cases = self.split.marks, self.split.cases
        if given.scores:
            return given
        scored = cases.scored()
        keys = (
            scored.scores if len(scored.scores) or cases.actions is None else cases.actions.astype(np.float64)
        )
        counts = (scored if len(scored.scores) else cases).counts
        return replace(given, scores=ScoreProber().add(keys, counts).probes())


def totals_of(cases: Cases, table: CountTable) -> CountTable:
    """Return a table of all the cases: `table`, that of their scores, unless some have none."""
    lacks_scores = cases.actions is not None and np.isnan(cases.scores).any()
    return CountTable.of_actions(cases) if lacks_scores else table


def counts_of(cases: Cases, table: CountTable, dropped: int = 0) -> Counts:
    """Count all the cases, and the ties among those that have a score, whose table is given."""
    counts, totals = Counts.of(table, dropped), totals_of(cases, table)
    if totals is table:
        return counts
    ties = {name: getattr(counts, name) for name in ("distinct_scores", "tied_rows", "largest_tie")}
    return replace(Counts.of(totals, dropped), **ties)


def marks_of(table: CountTable) -> Marks:
    """Return what a table's scores can be recognised by."""
    sizes = table.tie_sizes if table.rows > len(table) else None
    return Marks(scores=ScoreProber().add(table.scores, sizes).probes())


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What was counted for one target in one period."""

    design: DesignName
    policy: Policy | None
    whole: Assessment
    groups: dict[str, dict[str, Assessment]]
    untested_groups: dict[str, tuple[str, ...]]  # values that are known of, but have no judged rows
    classes: dict[str, Assessment]
    untested_classes: tuple[str, ...]
    comparison: Comparison | None
    drawn: Drawn | None
    flaws: RowFlaws = field(default_factory=RowFlaws)
    in_float32: tuple[Samples, ...] = ()  # under each policy that this one may turn into

    @cached_property
    def samples(self) -> Samples:
        return samples_of(
            self.design,
            self.whole,
            groups=self.groups,
            classes=self.classes,
            untested_groups=self.untested_groups,
            untested_classes=self.untested_classes,
        )


@dataclass(frozen=True)
class _Part:
    """The judged rows, or some of them."""

    cases: Cases
    unlabelled: Cases | None = None
    in_pool: InPool | None = None  # if it was drawn from a pool
    left_out: LeftOut | None = None  # if rows that lack a value count as the worst case
    undrawable: int = 0  # rows of the pool that lack a value, if they count as the worst case

    def at_worst(self, sample: CountedSample) -> CountedSample:
        return with_unknown_rows(sample, self.undrawable) if self.undrawable else sample


@dataclass(frozen=True, kw_only=True)
class Counter:
    """Counts one split, and each of its groups and classes, in the same way."""

    config: Config
    rows: Ranked
    policy: Policy | None
    known: Mapping[str, set[str]]  # the groups and classes that a gate must cover, by their column
    rival: Policy | None = None  # the baseline's, if a gate is against it
    pool: PoolCounts | None = None
    keeps_unlabelled_groups: bool = False  # otherwise a group with no label counts as untested

    @cached_property
    def design(self) -> DesignName:
        if self.pool:
            return "stratified"
        if self.rows.split.cases.weights is not None:
            return "weighted" if self.config.data.weight else "by-class"
        return "clustered" if self.config.data.cluster else "independent"

    def evidence(self, baseline_policy: Callable[[CountTable], Policy | None]) -> Evidence:
        """Count everything. If the baseline has no policy yet, `baseline_policy` is given its table."""
        split, whole = self.rows.split, self._whole
        comparison = self._comparison(baseline_policy) if self.config.baseline else None
        assessed = self._assessed(whole, self.rows.table, split.dropped)
        if self.rival:
            assessed = replace(assessed, rival=comparison.rival if comparison else self._rival(whole))
        groups = {column: self._by_value(column) for column in split.cases.groups}
        classes = self._classes() if TRUTHS in self.known and split.cases.truth and self.policy else {}
        return Evidence(
            design=self.design,
            policy=self.policy,
            whole=assessed,
            groups=groups,
            untested_groups={column: self._untested(column, parts) for column, parts in groups.items()},
            classes=classes,
            untested_classes=self._untested(TRUTHS, classes) if classes else (),
            comparison=comparison,
            drawn=self.pool.drawn if self.pool else None,
        )

    def gated_samples(self) -> Samples:
        """Count only what the gates on this policy are judged on."""

        def of_column(column: str) -> dict[str, CountedSample]:
            return {value: self._gated_sample(part, column) for value, part in self._divided(column).items()}

        by_column = {column: of_column(column) for column in self.config.gated_columns}
        return Samples(
            design=self.design,
            whole=self._gated_sample(self._whole, None),
            classes=by_column.pop(TRUTHS, {}),
            answers=by_column.pop(ANSWERS, {}),
            groups=by_column,
        )

    @property
    def _whole(self) -> _Part:
        split, at_worst = self.rows.split, self.config.data.missing == "drop"
        if self.pool:
            return _Part(split.cases, None, self.pool.whole, split.left_out, self.pool.whole.undrawable)
        left_out = split.left_out if at_worst else None
        return _Part(split.cases, self.rows.unlabelled, left_out=left_out)

    @cached_property
    def _ranker(self) -> Ranker:
        data = self.config.data
        return Ranker(
            alpha=self.config.bounds.alpha,
            intervals=self.design == "independent",
            on_grid=data.resolution is not None,
            with_aurc=data.task != "binary",
            may_be_backwards=self.config.has_threshold and not self.config.scores_by_cost,
            with_blocks="roc_auc" in self.config.gated_extras,
        )

    def _untested(self, column: str, tested: Mapping[str, Assessment]) -> tuple[str, ...]:
        left_out = self._whole.left_out if column != TRUTHS else None
        at_worst = left_out.cases.groups[column].present if left_out else set()
        return tuple(sorted((self.known[column] | at_worst) - set(tested)))

    def _is_compared(self, column: str | None) -> bool:
        """Say whether a gate holds each value of a column against the baseline. None is all the rows."""
        return any(gate.against and gate.column == column for gate in self.config.gates)

    def _divided(self, column: str) -> dict[str, _Part]:
        """Return the rows of each value of a group column, or of each true or answered class."""
        cases, unlabelled, compared = self.rows.split.cases, self._whole.unlabelled, self._is_compared(column)
        left_out, undrawable = self._whole.left_out, self._whole.undrawable

        def gaps(value: str) -> LeftOut | None:
            return left_out and left_out.where(column, value)

        if column in (TRUTHS, ANSWERS):
            parts = parts_of(cases, column, with_baseline=compared)
            # A row whose label is not due is in no class yet.
            left_out = left_out and left_out.due
            return {value: _Part(part, left_out=gaps(value), undrawable=undrawable) for value, part in parts}
        labelled = dict(divide(cases, cases.groups[column], with_baseline=compared))
        extra = (
            dict(divide(unlabelled, unlabelled.groups[column], with_baseline=compared)) if unlabelled else {}
        )
        values = sorted(labelled | extra) if self.keeps_unlabelled_groups else labelled
        nothing = cases.take(np.zeros(0, np.int64))
        in_pool = self.pool.groups[column] if self.pool else {}
        return {
            value: _Part(
                labelled.get(value, nothing),
                extra.get(value),
                in_pool.get(value),
                gaps(value),
                in_pool[value].undrawable if in_pool else 0,
            )
            for value in values
        }

    def _by_value(self, column: str) -> dict[str, Assessment]:
        def counted(part: _Part) -> Assessment:
            found = self._assessed(part, CountTable.without_amounts(part.cases, self.config.data.direction))
            return replace(found, rival=self._rival(part)) if self._is_compared(column) else found

        parts = self._divided(column)
        sizes = [len(part.cases.scores) for part in parts.values()]
        # Two large parts at once would raise the peak of memory, and tiny ones would gain nothing.
        is_shared_out = sum(sizes) > BLOCK and 3 * max(sizes) <= sum(sizes)
        with ThreadPoolExecutor(2) as cores:
            assessments = (cores.map if is_shared_out else map)(counted, parts.values())
            return dict(zip(parts, assessments, strict=True))

    def _classes(self) -> dict[str, Assessment]:
        answers = {value: self._sample(part) for value, part in self._divided(ANSWERS).items()}
        return {
            value: replace(part, answered_as=Outcome.of(answers.get(value, NOTHING), self.config.prices))
            for value, part in self._by_value(TRUTHS).items()
        }

    def _assessed(self, part: _Part, table: CountTable, dropped: int = 0) -> Assessment:
        sample = self._sample(part, table) if self.policy else None
        scored = None if self.pool else part.cases.scored()
        found = _assessment(self.config, table, sample, self._ranker, dropped, scored)
        if sample and "observed_to_expected" in self.config.gated_extras:
            grid = float(self.config.data.resolution or 0)
            found = replace(found, expected=expected_of(part.cases, table, part.left_out, grid))
        return (
            found
            if part.cases.actions is None
            else replace(found, counts=counts_of(part.cases, table, dropped))
        )

    def _sample(self, part: _Part, table: CountTable | None = None) -> CountedSample:
        assert self.policy
        sample = sample_of(part.cases, self.policy, table, part.unlabelled)
        if part.left_out:
            sample = replace(sample, gaps=gaps_of(part.cases, part.left_out, self.policy))
        if self.pool and part.in_pool:
            sample = part.in_pool.beside(sample, self.pool.strata(part.in_pool, self.policy))
        return part.at_worst(sample)

    def _gated_sample(self, part: _Part, column: str | None) -> CountedSample:
        return replace(self._sample(part), rival=self._rival(part) if self._is_compared(column) else None)

    def _with_baseline(self, part: _Part, policy: Policy, table: CountTable | None) -> Rival:
        """Count rows that both models scored under the baseline's policy, alone and with this model's."""
        assert self.policy
        unlabelled = part.unlabelled if part.unlabelled and not _has_gaps(part.unlabelled) else None
        joint = joint_of(part.cases, self.policy, policy, unlabelled)
        theirs = sample_of(part.cases.as_baseline(), policy, table, unlabelled and unlabelled.as_baseline())
        if part.left_out:
            left_out = part.left_out if unlabelled else part.left_out.due
            joint = replace(joint, gaps=gaps_of(part.cases, left_out, self.policy, policy))
            theirs = replace(theirs, gaps=gaps_of(part.cases.as_baseline(), left_out.as_baseline(), policy))
        theirs, joint = part.at_worst(theirs), part.at_worst(joint)
        if self.pool is None or part.in_pool is None:
            return Rival(theirs, joint)
        strata = []
        for each in self.pool.strata(part.in_pool, self.policy):
            positive, negative = (cell * len(Action) + each.actions[1] for cell in each.cells)
            strata.append(replace(each, cells=(positive, negative)))
        joint = replace(joint, strata=tuple(strata))
        return Rival(part.in_pool.beside(theirs, margins(joint)[1].strata), joint)

    def _rival(self, part: _Part) -> Rival | None:
        """Return what a gate on these rows is held against. Gaps could hide errors, so they give None."""
        only_unlabelled = part.unlabelled if not len(part.cases.scores) else None
        if not (self.policy and self.rival) or _has_gaps(only_unlabelled or part.cases):
            return None
        table = CountTable.without_amounts(part.cases.as_baseline(), self.rival.direction)
        rival = self._with_baseline(part, self.rival, table)
        if self._pairs_blocks:
            own = Ladder.of(CountTable.of_cases(part.cases, table.direction))
            rival = replace(rival, blocks=PairedBlocks(part.cases, own, Ladder.of(table)).tally())
        return replace(rival, sample=_assessment(self.config, table, rival.sample, self._their_ranker).sample)

    @property
    def _pairs_blocks(self) -> bool:
        """Say whether a gate compares the ROC AUC, and no grid hides how either model ranks a pair."""
        is_gated = any(gate.against and gate.measure == "roc_auc" for gate in self.config.gates)
        return is_gated and not (self._ranker.on_grid or self._their_ranker.on_grid)

    @property
    def _their_ranker(self) -> Ranker:
        assert self.config.baseline
        # Only a baseline with answers of its own is bounded alone, and so needs blocks of its own.
        is_alone = self._ranker.with_blocks and self.rows.split.cases.baseline_right is not None
        return replace(
            self._ranker, on_grid=self.config.baseline.resolution is not None, with_blocks=is_alone
        )

    def _comparison(self, policy_of: Callable[[CountTable], Policy | None]) -> Comparison | None:
        """Compare the models on the rows that the baseline has scored. Return None if there are none."""
        split, table, own = self.rows.split, self.rows.table, None
        part, direction = self._whole, table.direction
        if _has_gaps(split.cases):
            part = _Part(split.cases.scored_by_baseline())
        if not len(part.cases.scores):
            return None
        if part.cases is not split.cases:
            table = CountTable.of_cases(part.cases, direction)
            own = self._assessed(part, table)
        their_cases = part.cases.as_baseline()
        # A policy that is already known is counted first, so that the table does not add to that peak.
        policy = self.rival or stated_policy(self.config, self.config.baseline)
        rival = self._with_baseline(part, policy, None) if policy and self.policy else None
        their_table = (CountTable.without_amounts if policy else CountTable.of_cases)(their_cases, direction)
        if policy is None and (policy := policy_of(their_table)) and self.policy:
            rival = self._with_baseline(part, policy, their_table)
        theirs = rival.sample if rival else None
        if policy and not rival:
            theirs = sample_of(their_cases, policy, their_table)
        baseline = _assessment(self.config, their_table, theirs, self._their_ranker, split.dropped)
        ladder = Ladder.of(their_table)
        del their_table  # which is as large as this model's
        ladders = Ladder.of(table), ladder
        blocks = PairedBlocks(part.cases, *ladders) if self._pairs_blocks else None
        if table.rows == baseline.counts.rows:
            average_precision, roc_auc = compare_rankings(
                part.cases, *ladders, self._ranker, baseline.ranking, blocks=blocks
            )
        else:  # some rows have only an action, so the two rankings are of different rows
            average_precision = roc_auc = Difference(
                n=0,
                value=None,
                delta=self._ranker.alpha / 2,
                formula="normal/1",
                standing=Standing.DESCRIPTIVE,
            )
        found = Comparison(
            policy=policy,
            baseline=baseline,
            own=own,
            average_precision=average_precision,
            roc_auc=roc_auc,
            joint_blocks=blocks.tally() if blocks else (),
        )
        return found.with_joint(rival.joint) if rival else found


def _assessment(
    config: Config,
    table: CountTable,
    sample: CountedSample | None,
    ranker: Ranker,
    dropped: int = 0,
    cases: Cases | None = None,
) -> Assessment:
    outcome = Outcome.of(sample, config.prices) if sample else None
    return Assessment(Counts.of(table, dropped), ranker.rank(table, sample, cases), outcome)


def _has_gaps(cases: Cases) -> bool:
    """Say whether the baseline lacks a score for any of these cases."""
    return cases.baseline is None or bool(np.isnan(cases.baseline).any())

"""One set of rows under one policy, alone or beside the baseline. It is counted first, and then measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from signoff.metrics.bounds.design import DesignName
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.expected import Expected
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.bounds.rank_blocks import BlockTally
from signoff.metrics.bounds.sample import NOTHING, ClusterTally, CountedSample, Gaps, Rival, Sizes
from signoff.metrics.bounds.strata import Stratum
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.ranking import Ranking
from signoff.metrics.gates.contrasts import Difference, McNemar, compare_decisions, joint_cells
from signoff.metrics.gates.samples import Samples


@dataclass(frozen=True)
class Assessment:
    """The judged rows, or a group of them."""

    counts: Counts
    ranking: Ranking
    outcome: Outcome | None  # None when there is no policy
    measures: dict[str, Estimate] = field(default_factory=dict)
    answered_as: Outcome | None = None  # for a true class, the cases whose answer it is
    rival: Rival | None = None  # if a gate on these rows is against the baseline
    expected: Expected | None = None  # if a gate is on observed over expected

    @property
    def sample(self) -> CountedSample:
        """Return the cells with all that a gate may need. It is empty when there is no policy."""
        sample, area = self.outcome.sample if self.outcome else NOTHING, self.ranking.roc_auc
        value = area.value
        roc_auc = None if value is None else (value, *(area.grid_range or (value, value)))
        return replace(sample, roc_auc=roc_auc, rival=self.rival, blocks=area.blocks, expected=self.expected)

    def measured(self, estimator: Estimator) -> "Assessment":
        """Return this with an estimate of every measure."""
        if self.outcome is None:
            return self
        measures = estimator.every_measure(self.sample)
        if self.answered_as:
            measures["recall"] = estimator.named("recall", self.sample)
            measures["precision"] = estimator.named("precision", self.answered_as.sample)
        return replace(self, measures=measures)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """This model minus the baseline. What concerns decisions is None unless both have a policy."""

    policy: Policy | None
    baseline: Assessment
    own: Assessment | None = None  # this model on the same rows, if the baseline has gaps
    average_precision: Difference
    roc_auc: Difference
    cost: Difference | None = None
    errors: Difference | None = None
    mcnemar: McNemar | None = None
    joint: tuple[tuple[int, ...], ...] | None = None  # [this model's cell][the baseline's action or cell]
    joint_clusters: ClusterTally | None = None
    joint_sizes: Sizes | None = None
    joint_strata: tuple[Stratum, ...] = ()
    joint_blocks: BlockTally = ()
    joint_gaps: Gaps | None = None

    def with_joint(self, joint: CountedSample) -> "Comparison":
        rows: list[list[int]] = [[] for _ in range(len(Cell) + len(Action))]
        for (own, _), cases in zip(joint_cells(joint), joint.cells, strict=True):
            rows[own].append(cases)
        table = tuple(tuple(row) for row in rows if row)
        return replace(
            self,
            joint=table,
            joint_clusters=joint.clusters,
            joint_sizes=joint.sizes,
            joint_strata=joint.strata,
            joint_gaps=joint.gaps,
        )

    @property
    def joint_sample(self) -> CountedSample | None:
        if self.joint is None:
            return None
        return CountedSample(
            sum(self.joint, ()),
            self.joint_clusters,
            self.joint_sizes,
            self.joint_strata,
            gaps=self.joint_gaps,
        )

    @property
    def rival(self) -> Rival | None:
        """Return what a gate is held against. Gaps in the baseline could hide errors, so they give None."""
        joint = self.joint_sample
        return Rival(self.baseline.sample, joint, self.joint_blocks) if joint and not self.own else None

    def measured(self, estimator: Estimator) -> "Comparison":
        """Return this with each model's measures, and the differences between their decisions."""
        joint = self.joint_sample
        found = replace(
            self, baseline=self.baseline.measured(estimator), own=self.own and self.own.measured(estimator)
        )
        return replace(found, **vars(compare_decisions(joint, estimator))) if joint else found


def samples_of(
    design: DesignName,
    whole: Assessment,
    *,
    groups: Mapping[str, Mapping[str, Assessment]],
    classes: Mapping[str, Assessment],
    untested_groups: Mapping[str, tuple[str, ...]],
    untested_classes: tuple[str, ...],
) -> Samples:
    """Gather the samples of these rows and their parts. An untested group or class gets an empty one."""

    def of_parts(parts: Mapping[str, Assessment], untested: tuple[str, ...]) -> dict[str, CountedSample]:
        return {value: part.sample for value, part in parts.items()} | dict.fromkeys(untested, NOTHING)

    answers = {value: part.answered_as.sample for value, part in classes.items() if part.answered_as}
    return Samples(
        design=design,
        whole=whole.sample,
        groups={column: of_parts(parts, untested_groups[column]) for column, parts in groups.items()},
        classes=of_parts(classes, untested_classes),
        answers=answers | dict.fromkeys(untested_classes, NOTHING),
    )

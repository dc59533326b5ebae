"""The baseline's policy, and its tallies beside this model's. Rows that it has not scored have no part."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Split
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Tallier, Tally
from signoff.metrics.describe.paired_ranking import Ladder, compare_rankings
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.contrasts import Difference, joint_sample
from signoff.metrics.judging.differences import Rival
from signoff.report.study.choosing import Prospect, choose
from signoff.report.study.search import stated_policy


@dataclass(frozen=True, kw_only=True)
class BaselineTallies:
    policy: Policy | None
    tally: Tally
    own: Tally | None  # this model on the same rows, if the baseline has gaps
    joint: Sample | None  # None unless both have a policy
    average_precision: Difference
    roc_auc: Difference

    @property
    def rival(self) -> Rival | None:
        """None if it has gaps, which could hide this model's errors."""
        return Rival(self.tally.ranked_sample, self.joint) if self.joint and not self.own else None


def baseline_policy(
    config: Config, choosing: Split, prospect: Prospect | None, table: CountTable | None = None
) -> Policy | None:
    """As stated, or else chosen by the same rule. `table` is the baseline's, if that is at hand."""
    if config.baseline is None or config.baseline.threshold is not None:
        return stated_policy(config, config.baseline)
    cases = choosing.cases.scored_by_baseline().as_baseline()
    if not len(cases.scores):
        return None
    return choose(
        config.model_copy(update={"gate": tuple(gate for gate in config.gate if not gate.against)}),
        CountTable.of_cases(cases, config.data.direction) if table is None else table,
        cases,
        rows=choosing.size,
        fixed=None,
        prospect=replace(prospect, advise=False) if prospect else None,
        on_grid=config.baseline.resolution is not None,
    ).policy


def tally_baseline(
    config: Config,
    judged: Split,
    table: CountTable,
    own: Tallier,
    policy_of: Callable[[CountTable], Policy | None],
) -> BaselineTallies | None:
    """None if it has scored no row. `policy_of` is given the baseline's table of the judged rows."""
    assert config.baseline
    direction, cases, own_tally = config.data.direction, judged.cases.scored_by_baseline(), None
    if not len(cases.scores):
        return None
    if cases is not judged.cases:
        table = CountTable.of_cases(cases, direction)
        own_tally = own.tally(cases, table)
    theirs = cases.as_baseline()
    rival_table = CountTable.of_cases(theirs, direction)
    policy, ranker = (
        policy_of(rival_table),
        replace(own.ranker, on_grid=config.baseline.resolution is not None),
    )
    tally = Tallier(policy, own.design, ranker).tally(theirs, rival_table, judged.dropped)
    ladder = Ladder.of(rival_table)
    del rival_table  # which is as large as this model's
    average_precision, roc_auc = compare_rankings(cases, Ladder.of(table), ladder, own.ranker, tally.ranking)
    return BaselineTallies(
        policy=policy,
        tally=tally,
        own=own_tally,
        joint=joint_sample(cases, own.policy, policy, own.design) if policy and own.policy else None,
        average_precision=average_precision,
        roc_auc=roc_auc,
    )

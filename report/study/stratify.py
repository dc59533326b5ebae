"""Ties the tallies of a labelled sample to the pool that it was drawn from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.metrics.core.cases import Cases, Ints
from signoff.metrics.core.cells import Action
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Probe
from signoff.metrics.describe.assessment import Tally
from signoff.metrics.describe.groups import divide
from signoff.metrics.designs.sample import Sample
from signoff.metrics.designs.strata import Stratum
from signoff.metrics.judging.contrasts import joint_sample, margins
from signoff.report.study.drawn import AGAIN, Drawn
from signoff.report.study.evidence import Overlap, RowFlaws
from signoff.report.study.findings import SinglePrecision, Variant

if TYPE_CHECKING:
    from signoff.report.study.tallies import Tallies


@dataclass(frozen=True, kw_only=True)
class PoolCounts:
    """Each array has the rows, positives, negatives and unanswered of every stratum."""

    drawn: Drawn
    whole: Ints
    groups: dict[str, dict[str, Ints]]
    probe: Probe  # of the pool's ids

    def strata(self, counts: Ints, policy: Policy | None = None) -> tuple[Stratum, ...]:
        return self.drawn.design.plan.tally(self.drawn.look, counts, policy)


def stratified(config: Config, tallies: "Tallies", pool: PoolCounts, cases: Cases) -> "Tallies":
    """The pool was screened before the draw, and gaps in the labels count as the worst case."""

    def placed(tally: Tally, counts: Ints) -> Tally:
        assert tally.sample
        return replace(tally, sample=replace(tally.sample, strata=pool.strata(counts)))

    baseline, layout = tallies.baseline, pool.drawn.design.plan.layout
    if (tallies.search.policy, baseline and baseline.policy) != (layout.policy, layout.baseline):
        raise ConfigError(f"The policy or the baseline's changed after the sample was drawn. {AGAIN}")
    if baseline and baseline.joint and baseline.tally.sample:
        joint = _jointly(baseline.joint, pool.strata(pool.whole))
        theirs = replace(baseline.tally.sample, strata=margins(joint)[1].strata)
        baseline = replace(baseline, joint=joint, tally=replace(baseline.tally, sample=theirs))
    return replace(
        tallies,
        drawn=pool.drawn,
        judged=placed(tallies.judged, pool.whole),
        groups={
            column: {value: placed(part, pool.groups[column][value]) for value, part in parts.items()}
            for column, parts in tallies.groups.items()
        },
        baseline=baseline,
        flaws=RowFlaws(),
        use=replace(tallies.use, overlap=Overlap()),
        single_precision=_single_precision(config, pool, cases),
    )


def _jointly(joint: Sample, strata: tuple[Stratum, ...]) -> Sample:
    def moved(each: Stratum) -> Stratum:
        positive, negative = (cell * len(Action) + each.actions[1] for cell in each.cells)
        return replace(each, cells=(positive, negative))

    return replace(joint, strata=tuple(map(moved, strata)))


def _single_precision(config: Config, pool: PoolCounts, cases: Cases) -> SinglePrecision | None:
    design = pool.drawn.design
    layout = design.plan.layout

    def variant(policy: Policy) -> Variant:
        def sample(part: Cases, counts: Ints) -> Sample:
            return replace(config.design.sample(part, None, policy), strata=pool.strata(counts, policy))

        whole, joint = sample(cases, pool.whole), None
        if layout.baseline and config.gates_the_baseline:
            joint = _jointly(joint_sample(cases, policy, layout.baseline, config.design), whole.strata)
        groups = {
            by: {
                value: sample(part, pool.groups[by][value]) for value, part in divide(cases, cases.groups[by])
            }
            for by in config.gated_columns
        }
        return Variant(whole, groups, joint)

    if not design.slivers:
        return None
    return SinglePrecision(tuple(map(variant, design.slivers)), safer=layout.policy)

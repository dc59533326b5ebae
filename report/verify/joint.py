"""Checks what a sign-off says of several targets as one."""

from collections.abc import Iterator

from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.metrics.core.cells import FLAGGED, POSITIVES, Cell
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.results import worst
from signoff.metrics.gates.samples import Samples
from signoff.report.record.schema.record import Findings, Record
from signoff.report.verify import evidence, verdicts
from signoff.report.verify.bounds import BoundChecker, holds
from signoff.report.verify.differences import differences


def of_joint(record: Record) -> Iterator[str]:
    """Name the joint counts, bounds and gates that do not follow."""
    stated, joint = Config.model_validate(record.settings).together(), record.joint
    if joint is None:
        if stated and stated.gates and all(f.policy for f in record.findings):
            yield "joint is missing, although the settings have a joint gate"
        return
    settings, samples = Config.model_validate(joint.settings), joint.samples.to(Samples)
    targets = [Config.model_validate(f.settings) for f in record.findings]
    if not stated or settings.gates != stated.gates or settings.bounds != targets[0].bounds:
        yield "joint.settings are not those of the targets"
    checker = BoundChecker(
        settings=settings.made_stricter(max(1, *(f.basis.history.stricter for f in record.findings))),
        samples=samples,
        assumptions=joint.assumptions,
        chose_the_policy=any(f.basis.origin == "same-rows" for f in record.findings),
    )
    drawn = record.findings[0].drawn
    faults = [
        *evidence.unbalanced(samples),
        *evidence.off_settings(samples, settings, is_drawn=drawn is not None),
        *(evidence.off_design(drawn, samples.whole, ANY_TARGET) if drawn else ()),
        *checker.of_measures("measures.", joint.measures, samples.whole),
        *verdicts.unjudged(settings.gates, joint.gates, samples),
    ]
    for at, gate in enumerate(joint.gates):
        faults += [*checker.of_gate(f"gates[{at}]", gate), *verdicts.unfounded(f"gates[{at}]", gate, checker)]
        if gate.certificate or gate.limit.to(Limit) not in settings.gates:
            faults.append(f"gates[{at}] is no joint gate")
    is_draft = any(f.basis.draft for f in record.findings)
    faults += differences(
        joint.verdict, None if is_draft else worst(g.result for g in joint.gates), "verdict"
    )
    is_exploratory = any(f.evidence == "exploratory" for f in record.findings)
    if is_exploratory and any(
        holds(each) for each in (*joint.measures.values(), *(g.estimate for g in joint.gates))
    ):
        faults.append("assumptions lack the one that these rows violate")
    lacks_labels = any(each.unanswered for each in samples.whole.strata)
    if not (joint.counts.dropped or lacks_labels or targets[0].data.ignore):
        faults += _off_the_targets(samples, record.findings)
    yield from (f"joint.{fault}" for fault in faults)


def _off_the_targets(samples: Samples, findings: tuple[Findings, ...]) -> Iterator[str]:
    """Name where the joint counts do not go with the targets'.

    A union has at least as many rows as its largest part, and at most as many as all of its parts.
    """
    outcomes = [f.outcome.cells for f in findings if f.outcome]
    if any(sum(cells) != samples.whole.count(Cell) for cells in outcomes):
        yield "samples has other rows than the targets"
    for among in (FLAGGED, POSITIVES):
        each = [sum(cells[cell] for cell in among) for cells in outcomes]
        if not max(each) <= samples.whole.count(among) <= sum(each):
            yield "samples does not go with the targets' counts"

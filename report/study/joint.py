"""Judges several targets as one: a row is flagged if any of them flags it, and positive if any label is."""

from collections.abc import Sequence
from dataclasses import replace

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates.results import worst
from signoff.report.study import assumptions, screens
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.choose import stated_policy
from signoff.report.study.count import Counter, Ranked
from signoff.report.study.draw import DrawnRows
from signoff.report.study.groups import refuse_unknown_groups
from signoff.report.study.judge import Judge
from signoff.report.study.judgement import Findings, Joint
from signoff.report.study.provenance import without_paths
from signoff.report.study.sign_off import Counted, Together


def judged_together(
    together: Together | None, findings: Sequence[Findings], counted: Sequence[Counted] = ()
) -> Joint | None:
    """Judge the targets as one, on the rows that judged each. That takes a policy for every one."""
    targets = [(f.settings, f.policy) for f in findings if f.policy]
    dataset = together.read(targets) if together and len(targets) == len(findings) else None
    if together is None or dataset is None:
        return None
    bounds_of_this_try = findings[0].settings.bounds
    config = together.config.model_copy(update={"bounds": bounds_of_this_try})
    if dataset.equal_weights:
        config = config.with_data(weight=False, max_weight=None, drawn_by=None)
    refuse_unknown_groups(config, dataset)
    narrowed = _in_float32(together, targets, counted) if config.gates and counted else []
    return _judge(config.with_data(file=None, validation=None, test=None), dataset, findings, narrowed)


def _in_float32(
    together: Together, targets: Sequence[tuple[Config, Policy]], counted: Sequence[Counted]
) -> list[Dataset]:
    """Read the rows as float32 scores would decide them, where that moves a threshold that was typed."""
    ways = [
        screens.float32_policies(own.model_copy(update={"gate": together.config.gate}), each.judged, policy)
        if each.chosen.selection is None and not each.run.pool
        else []
        for (own, policy), each in zip(targets, counted, strict=True)
    ]
    moved = (
        [(own, (others or [policy])[-at]) for (own, policy), others in zip(targets, ways, strict=True)]
        for at in range(max(map(len, ways)))
    )
    return list(filter(None, map(together.read, moved)))


def _judge(
    config: Config, dataset: Dataset, findings: Sequence[Findings], narrowed: Sequence[Dataset]
) -> Joint:
    first, split = findings[0], dataset.test or dataset.first
    rows, policy = Ranked(split, "higher", split.unlabelled), stated_policy(config, config.policy)
    pool = dataset.pool if isinstance(dataset, DrawnRows) else None
    counter = Counter(config=config, rows=rows, policy=policy, known=dataset.group_values, pool=pool)
    evidence = counter.evidence(lambda table: None)
    if pool is None:  # a pool was screened before the draw
        evidence = replace(evidence, flaws=screens.flaws(config, rows, policy))
    splits = (each.test or each.first for each in narrowed)
    others = (replace(counter, rows=Ranked(each, "higher", each.unlabelled)) for each in splits)
    evidence = replace(evidence, in_float32=tuple(each.gated_samples() for each in others))
    deployed = assumptions.survives_float32(config, evidence, replace(first.basis, origin="fixed"))
    violated = (
        *_inherited(findings),
        *assumptions.violated_in_service(config, evidence),
        *(each for each in deployed if each.status is Status.VIOLATED),
    )
    history = first.basis.history
    judge = Judge(
        config=config,
        samples=evidence.samples,
        assumptions=tuple({each.reason: each for each in violated}.values()),
        more_looks=history.may_top_up(config.bounds.looks) or bool(pool and pool.drawn.unanswered),
    )
    whole = evidence.whole.measured(judge.estimator)
    gates = tuple(result for gate in config.gates for result in judge.results(gate))
    return Joint(
        settings=without_paths(config),
        verdict=None if first.basis.draft else worst(gate.result for gate in gates),
        gates=gates,
        measures=whole.measures,
        assumptions=judge.assumptions,
        counts=whole.counts,
        samples=evidence.samples,
    )


def _inherited(findings: Sequence[Findings]) -> list[Assumption]:
    """Return what is false of any target's rows, and so of all together. No certificate covers them."""
    found = [each for f in findings for each in f.assumptions if each.code in assumptions.OF_THE_ROWS]
    if any(f.basis.searched for f in findings):
        found.append(Assumption("separate", Status.VIOLATED, "same-rows"))
    return [each for each in found if each.status is Status.VIOLATED]

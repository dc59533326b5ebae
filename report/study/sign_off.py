"""A sign-off of one target: choose the policy, count the judged rows, judge the gates, and describe them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile, Split
from signoff.inputs.messages import shown
from signoff.metrics.bounds.counting import sample_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.expected import expected_of
from signoff.metrics.bounds.outcome import Outcome
from signoff.metrics.choice.certify import certifies_at_worst
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.cases import BY_SCORE, TRUTHS
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit, needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.averages import averages
from signoff.metrics.describe.deciders import deciders
from signoff.metrics.describe.groups import SMALL_GROUP, by_answer, confusions
from signoff.metrics.describe.picture import picture
from signoff.metrics.describe.prevalence import Cheapest, at_prevalences, cheapest_at
from signoff.metrics.describe.sensitivity import contenders, price_ranges, price_scenarios, trivial_costs
from signoff.metrics.gates.differences import largest_gap
from signoff.metrics.gates.results import with_remedy, worst
from signoff.metrics.gates.tipping import errors_to_lose
from signoff.metrics.gates.tries import stricter_after
from signoff.metrics.screens.drift import shifts
from signoff.report.record.thresholds import Tables
from signoff.report.study import screens
from signoff.report.study.assumptions import assumptions, level
from signoff.report.study.basis import Freeze, History, Labels, Origin, Overlap, RowUse
from signoff.report.study.cautions import cautions
from signoff.report.study.choose import Chosen, Prospect, baseline_policy, choose, fixed_policy
from signoff.report.study.choose_together import choose_together
from signoff.report.study.conclusions import group_measure
from signoff.report.study.count import Counter, Evidence, Ranked, counts_of, totals_of
from signoff.report.study.describe import calibration_of, grades_of, usefulness_of
from signoff.report.study.draw import AGAIN, PoolCounts
from signoff.report.study.groups import refuse_unknown_groups
from signoff.report.study.judge import Judge
from signoff.report.study.judgement import Choice, Drift, Findings, SinglePrecision
from signoff.report.study.movable import with_movable
from signoff.report.study.provenance import provenance, without_paths


@dataclass(frozen=True)
class Together:
    """All targets as one. Their rows can be read only once each has its policy."""

    config: Config
    read: Callable[[Sequence[tuple[Config, Policy]]], Dataset | None]


@dataclass(frozen=True, kw_only=True)
class SignOffRun:
    """All that one target's sign-off was given."""

    target: str | None
    config: Config
    dataset: Dataset
    draft: bool
    prospect: Prospect | None  # None if one set of rows does both jobs
    frozen: tuple[Policy, Freeze] | None  # from an earlier report
    other_files: tuple[SourceFile, ...]
    together: Together | None = None  # the same for each of several targets
    halved: bool = False  # signoff itself set `test_share`
    pool: PoolCounts | None = None  # if the test rows were drawn from one
    chosen_at: float | None = None  # a draw froze the policy for a try that is so many times stricter
    shares: tuple[Limit, ...] = ()  # of the joint gates, which this target's policy must keep to
    # To recount another release's policy, and its baseline's.
    policies: tuple[Policy | None, Policy | None] | None = None

    @property
    def aimed(self) -> Config:
        """Return the settings by which the policy is chosen."""
        config = self.config.held_to(self.shares)
        return config if self.chosen_at is None else config.made_stricter(self.chosen_at)


@dataclass(frozen=True, kw_only=True)
class Counted:
    """A run whose policy is chosen and whose rows are counted. The ledger has not yet been asked."""

    run: SignOffRun
    chosen: Chosen
    choosing: Ranked
    judged: Ranked  # the same object, if one set of rows does both jobs
    evidence: Evidence
    use: RowUse

    @property
    def tables(self) -> Tables:
        tables, policy = Tables(self.choosing.table, self.judged.table), self.chosen.policy
        if not self.run.config.has_threshold:
            return tables
        rows = self.choosing
        return with_movable(tables, policy or self.chosen.optimum.policy, rows.split.cases, rows.unlabelled)


def count(
    run: SignOffRun,
    progress: Callable[[str], None] = lambda step: None,
    *,
    for_ledger: bool = False,
    at_hand: Sequence[Ranked] = (),
) -> Counted:
    """Choose the policy, and count the judged rows under it. Splits `at_hand` are not ranked again."""
    config, dataset = run.config, run.dataset
    refuse_unknown_groups(config, dataset)
    with ThreadPoolExecutor(2) as aside:  # rows are hashed while the policy is chosen

        def ranked(split: Split) -> Ranked:
            if known := next((rows for rows in at_hand if rows.split is split), None):
                return known
            rows = Ranked(split, config.data.direction, split.unlabelled)
            aside.submit(lambda: rows.marks if for_ledger or dataset.test else None)
            _ = rows.table  # sorted in this thread, beside the marks
            aside.submit(lambda: rows.digest)
            return rows

        progress("Choosing the policy")
        choosing = judged = ranked(dataset.first)
        chosen, rival = chosen_for(run, choosing)
        if run.policies:
            chosen, rival = replace(chosen, policy=run.policies[0]), run.policies[1]
        progress("Measuring")
        # With no policy, the test rows stay fresh for a run with looser constraints.
        if dataset.test and chosen.policy:
            judged = ranked(dataset.test)
        evidence = _evidence(run, judged, chosen.policy, rival, is_held_out=judged is not choosing)
    origin: Origin = "same-rows" if judged is choosing else "validation"
    if chosen.selection is None:
        origin = "frozen" if run.frozen else "fixed"
    is_screened = judged is not choosing and not run.pool  # a pool was screened before the draw
    use = RowUse(
        origin=origin,
        draft=run.draft,
        choosing_rows=choosing.digest,
        test_rows=None if judged is choosing else judged.digest,
        overlap=screens.overlap(dataset, choosing, judged) if is_screened else Overlap(),
        history=History(),
        test_unused=dataset.test is not None and judged is choosing,
        halved=run.halved,
    )
    return Counted(run=run, chosen=chosen, choosing=choosing, judged=judged, evidence=evidence, use=use)


def chosen_for(run: SignOffRun, choosing: Ranked) -> tuple[Chosen, Policy | None]:
    """Return the policy for a run, and the baseline's if a gate needs that."""
    config, split, table = run.aimed, choosing.split, choosing.table
    fixed = run.frozen[0] if run.frozen else fixed_policy(config, split.cases)
    rival = baseline_policy(config, split, run.prospect) if config.gates_the_baseline else None
    if not config.has_plain_policy:
        return choose_together(
            config, split, table, fixed=fixed, prospect=run.prospect, baseline=rival
        ), rival
    chosen = choose(
        config,
        table,
        split.cases,
        rows=split.size,
        fixed=fixed,
        prospect=run.prospect,
        on_grid=config.data.resolution is not None,
        baseline=rival,
        draft=run.draft,
        unlabelled=choosing.unlabelled,
        left_out=split.left_out if config.data.missing == "drop" else None,
    )
    return chosen, rival


def _evidence(
    run: SignOffRun,
    judged: Ranked,
    policy: Policy | None,
    rival: Policy | None,
    is_held_out: bool,
) -> Evidence:
    config, first = run.config, run.dataset.first
    actions = judged.split.cases.actions
    if policy and not policy.uses_scores and actions is not None and (actions == BY_SCORE).any():
        raise DataError(
            f"Some test rows have no action in {shown(policy.action)}, but every validation row has one, "
            "so no threshold could be chosen for them. State one in [policy]."
        )
    classes = {TRUTHS: first.cases.truth.present} if first.cases.truth else {}
    counter = Counter(
        config=config,
        rows=judged,
        policy=policy,
        known=run.dataset.group_values | classes,
        rival=rival,
        pool=run.pool,
    )

    def policy_of_baseline(table: CountTable) -> Policy | None:
        return baseline_policy(
            run.aimed, first, run.prospect if policy else None, None if is_held_out else table
        )

    evidence = counter.evidence(policy_of_baseline)
    if run.pool:
        design, theirs = run.pool.drawn.design, evidence.comparison and evidence.comparison.policy
        if (policy, theirs) != (design.plan.layout.policy, design.plan.layout.baseline):
            raise ConfigError(f"The policy or the baseline's changed after the sample was drawn. {AGAIN}")
        others = list(design.slivers)
    else:
        evidence = replace(evidence, flaws=screens.flaws(config, judged, policy))
        others = screens.float32_policies(config, judged, policy) if policy else []
    return replace(
        evidence, in_float32=tuple(replace(counter, policy=each).gated_samples() for each in others)
    )


def judge(counted: Counted, history: History) -> Findings:
    """Judge the gates, given what the ledger knows of these rows, and describe the result.

    The rows must have been counted at the history's error level.
    """
    run, evidence, chosen, table = counted.run, counted.evidence, counted.chosen, counted.judged.table
    config, policy, samples, cases = run.config, evidence.policy, evidence.samples, counted.judged.split.cases
    use, prices = replace(counted.use, history=history), config.prices
    is_certified = chosen.selection is not None and chosen.selection.tier == "certified"
    if is_certified and use.searched and samples.whole.gaps:  # the edges have moved since the search
        sought = [gate for gate in config.gates if gate.certifiable(prices)]
        is_certified = all(
            certifies_at_worst(samples.whole, gate, config.bounds.delta / len(sought)) for gate in sought
        )
    listed = assumptions(config, evidence, use, run.dataset.doubts, certified=is_certified)
    # What would settle an open gate is another try, and this one will not have passed.
    next_try = stricter_after(
        history.not_passed + (not use.draft), config.bounds.looks, history.stricter == 1
    )
    next_delta = config.made_stricter(max(next_try, history.stricter)).bounds.delta
    awaits_labels = bool(evidence.drawn and evidence.drawn.unanswered)
    judge = Judge(
        config=config,
        samples=samples,
        assumptions=listed,
        searched=use.searched,
        more_looks=history.may_top_up(config.bounds.looks) or awaits_labels,
    )
    judged = (
        [with_remedy(judge.results(gate), samples, judge.estimator, next_delta) for gate in config.gates]
        if policy
        else []
    )
    gates = tuple(result for results in judged for result in results)
    verdict = worst(gate.result for gate in gates) if policy else "fail"

    estimator = of_labelled = judge.estimator
    if judge.blind:  # unlabelled rows can save a measure of the whole, but are in no class
        of_labelled = replace(estimator, supported=frozenset(filter(needs_labels, estimator.supported)))
    dropped = evidence.whole.counts.dropped
    rests_on_chance = verdict == "pass" and dropped and config.data.missing == "random"
    whole, freeze = evidence.whole.measured(estimator), run.frozen[1] if run.frozen else None
    what_if = (
        config.sensitivity.prevalence if policy and whole.counts.positives and whole.counts.negatives else ()
    )
    cheapest = [
        cheapest_at(contenders(table, prices), prices, share) if config.has_plain_policy else Cheapest(share)
        for share in what_if
    ]
    chose_its_baseline = config.baseline and config.baseline.threshold is None and not use.test_rows
    # A draw, a guessed mix of the classes or biased gaps leave the share of positives in too much doubt.
    shows_shares = not (run.pool or config.data.measured_prevalence or "observed_to_expected" in judge.blind)
    described = samples.whole
    is_all_scored = table.rows == whole.counts.rows
    if (
        policy
        and shows_shares
        and is_all_scored
        and config.scores_are_probabilities
        and not described.expected
    ):
        left_out = counted.judged.split.left_out if config.data.missing == "drop" else None
        grid = float(config.data.resolution or 0)
        described = replace(described, expected=expected_of(cases, table, left_out, grid))
    ends = sorted(table.scores[[0, -1]].tolist()) if len(table) else None
    dataset = run.dataset if use.test_rows else replace(run.dataset, test=None)
    answers = by_answer(cases, policy) if policy else cases
    findings = Findings(
        target=run.target,
        settings=without_paths(config),
        provenance=provenance(config, dataset, run.other_files),
        design=evidence.design,
        evidence=level(listed, use),
        verdict=None if use.draft else verdict,
        policy=policy,
        gates=gates,
        assumptions=listed,
        counts=whole.counts,
        ranking=whole.ranking,
        optimum=chosen.optimum,
        outcome=whole.outcome,
        measures=whole.measures,
        trivial_costs=trivial_costs(totals_of(cases, table), prices),
        basis=use,
        flaws=evidence.flaws,
        single_precision=SinglePrecision(policy if run.pool else in_the_gaps(policy, table))
        if policy and evidence.in_float32
        else None,
        labels=Labels(dataset.positive, dataset.negatives),
        timing=dataset.timing,
        ignored=counted.judged.split.ignored,
        errors_to_lose=errors_to_lose(gates, samples, estimator, dropped) if rests_on_chance else None,
        drawn=evidence.drawn,
        score_range=(ends[0], ends[1]) if ends else None,
        deciders=deciders(cases, policy) if policy and not policy.is_plain else None,
        choice=_choice(counted, estimator.unsupported()),
        groups={
            column: {value: part.measured(estimator) for value, part in parts.items()}
            for column, parts in evidence.groups.items()
        },
        untested_groups=evidence.untested_groups,
        # Small groups are left out of the gaps, or noise would lead.
        gaps={
            column: largest_gap(group_measure(config, column), parts, estimator, least_cases=SMALL_GROUP)
            for column, parts in samples.groups.items()
            if policy
        },
        classes={value: part.measured(of_labelled) for value, part in evidence.classes.items()},
        untested_classes=evidence.untested_classes,
        confusions=confusions(answers, policy, priced=bool(config.costs.confusion)) if policy else (),
        averages=averages(answers, policy) if policy else None,
        picture=picture(answers, policy) if policy else None,
        calibration=calibration_of(config, cases, table, described, estimator),
        expected=described.expected,
        grades=grades_of(config, cases.scored(), table, estimator) if shows_shares else None,
        usefulness=usefulness_of(config, policy, samples.whole) if shows_shares else None,
        prevalence=at_prevalences(cheapest, samples.whole, estimator),
        comparison=evidence.comparison
        and evidence.comparison.measured(of_labelled.unsupported() if chose_its_baseline else of_labelled),
        drift=Drift(freeze, shifts(freeze.outcome.sample, samples.whole, estimator)) if freeze else None,
    )
    return replace(findings, warnings=cautions(findings))


def _choice(counted: Counted, estimator: Estimator) -> Choice:
    """Describe the rows that chose the policy, and how the choice depends on the prices."""
    config, chosen, rows = counted.run.config, counted.chosen, counted.choosing
    policy, optimum, table, prices = chosen.policy, chosen.optimum.policy, rows.table, config.prices
    outcome = counted.evidence.whole.outcome
    if policy and rows is not counted.judged:
        outcome = Outcome.of(sample_of(rows.split.cases, policy, table, rows.unlabelled), prices)
    constrained = [limit.measure for limit in config.constraints]
    return Choice(
        counts=counts_of(rows.split.cases, table, rows.split.dropped),
        selection=chosen.selection,
        outlook=chosen.outlook,
        caps=chosen.caps,
        shares=counted.run.shares,
        outcome=outcome,
        measures={name: estimator.named(name, outcome.sample) for name in constrained} if outcome else {},
        trivial_costs=trivial_costs(totals_of(rows.split.cases, table), prices),
        price_ranges=price_ranges(contenders(table, prices), prices, optimum) if optimum.is_plain else (),
        price_scenarios=price_scenarios(table, prices, policy, optimum) if policy and policy.is_plain else (),
    )

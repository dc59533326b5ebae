"""A check of one target: count each period's rows under the policy that was signed off, and judge them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, Split
from signoff.inputs.rows.periods import PeriodRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import TRUTHS, Cases
from signoff.metrics.core.cells import UNLABELLED, Action
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.kinds import KINDS, MEASURE_NAMES, Kind, MeasureName
from signoff.metrics.core.measures import Limit, follows_prevalence, needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates import runs
from signoff.metrics.gates.samples import Samples
from signoff.metrics.screens.drift import ScoreSpread, Shift, as_earlier, spread_of, watched
from signoff.report.study import assumptions, screens
from signoff.report.study.assumptions import Assumption
from signoff.report.study.choose import stated_policy
from signoff.report.study.count import Counter, Ranked
from signoff.report.study.course import Dated, course_of, leading_up
from signoff.report.study.judge import Judge
from signoff.report.study.judgement import (
    WORST_STATUS_FIRST,
    Approval,
    Caution,
    Change,
    Period,
    PeriodGate,
    Request,
    SharedRows,
    Status,
    Watch,
)
from signoff.report.study.margins import gates_like
from signoff.report.study.provenance import Provenance, now, without_paths
from signoff.report.study.reference import Reference
from signoff.report.study.service_cautions import cautions_in_service, doubts_about_sampling

_SCREENED_PERIODS = 12  # that share the error level of the screen for a shift in scores
WORKLOAD: dict[Kind, tuple[MeasureName, ...]] = {
    "threshold": ("flag_rate",),
    "band": ("abstain_rate", "flag_rate"),
    "selective": ("abstain_rate",),
}
_VIOLATED = assumptions.Status.VIOLATED


@dataclass(frozen=True, kw_only=True)
class CountedPeriod:
    """One period's rows, as they were counted."""

    name: str
    days: tuple[str, str] | None
    labels_due: str | None = None
    samples: Samples
    violated: Sequence[Assumption]
    rows: int
    labelled: int  # of those, the ones whose labels are used
    dropped: int  # for want of something other than a label
    scores: ScoreSpread | None = None
    shares: SharedRows | None = None
    score_type: str = "float64"


def count(config: Config, reference: Reference, period: PeriodRows) -> CountedPeriod:
    """Count one period's rows. Labels are used only once half of the rows are due."""
    dataset = _read(config, reference, period)
    split, policy = dataset.first, reference.policy
    rows = Ranked(split, config.data.direction, _counted_without_labels(split))
    gates_classes = split.cases.truth and any(gate.of_classes for gate in config.gates)
    classes = {TRUTHS: set[str]()} if gates_classes else {}
    rival = stated_policy(config, config.baseline)
    counter = Counter(
        config=config,
        rows=rows,
        policy=policy,
        known=dataset.group_values | classes,
        rival=rival,
        keeps_unlabelled_groups=True,
    )
    are_plain = rows.scores.weights is None and not config.data.cluster
    delta, profile, spread = config.bounds.delta / _SCREENED_PERIODS, reference.profile, None
    with ThreadPoolExecutor(1) as aside:  # the sorted rows are hashed while they are counted
        shares = aside.submit(reference.shared_with, rows, period.days)
        evidence = replace(counter.evidence(lambda table: rival), flaws=screens.flaws(config, rows, policy))
        if policy.uses_scores and len(rows.scores):
            spread = profile.compared(rows.scores, are_plain, delta) if profile else spread_of(rows.scores)
    violated = assumptions.violated_in_service(config, evidence)
    if evidence.design == "by-class" and any(each.blinds for each in violated):
        violated.append(_unfair_weights(counts_every_row=rows.unlabelled is not None))
    unlabelled, undated = _left_out(split)
    return CountedPeriod(
        name=period.name,
        days=period.days,
        labels_due=period.labels_due,
        samples=evidence.samples,
        violated=violated,
        rows=split.size - undated,
        labelled=evidence.whole.counts.rows if period.is_due else 0,
        dropped=split.dropped - unlabelled - undated,
        scores=spread,
        shares=shares.result(),
        score_type=dataset.score_type,
    )


def _unfair_weights(*, counts_every_row: bool) -> Assumption:
    """Say that the weights come from numbers of labelled rows, which are no fair sample of a class."""
    spared = tuple(
        name
        for name in MEASURE_NAMES
        if not follows_prevalence(name) or (counts_every_row and not needs_labels(name))
    )
    return Assumption("representative", _VIOLATED, "by-class", spares=spared, blinds=True)


def _left_out(split: Split) -> tuple[int, int]:
    """Count the rows that lack only a label, and those that may belong to another period."""
    if not (gaps := split.left_out):
        return 0, 0
    undated = 0 if gaps.may_be_elsewhere is None else gaps.cases.total(gaps.may_be_elsewhere)
    return gaps.cases.total(gaps.only_unlabelled), undated


def _read(config: Config, reference: Reference, period: PeriodRows) -> Dataset:
    # Rows that were drawn by class are weighed by their labels, due or not.
    is_by_class = bool(config.data.service_prevalence)
    dataset = period.read(labels="due" if period.is_due else "all" if is_by_class else "none")
    if is_by_class and _is_a_queue(dataset.first, reference.policy):
        dataset = period.read(labels="due" if period.is_due else "none", by_class=False)
    if len(dataset.first.cases.scores) and not dataset.has_positive(reference.positive):
        raise ConfigError(
            f"The policy flags {reference.positive!r}, but the positive class here is {dataset.positive!r}. "
            "Use the same labels as at the sign-off."
        )
    return dataset


def _is_a_queue(split: Split, policy: Policy) -> bool:
    """Say whether cases were cleared, and none of them has a label. Such rows were not drawn by class."""

    def has_cleared(cases: Cases) -> bool:
        return bool((policy.actions(cases) == Action.CLEAR).any())

    return bool(split.left_out and has_cleared(split.left_out.unlabelled) and not has_cleared(split.cases))


def _counted_without_labels(split: Split) -> Cases | None:
    """Return the unlabelled rows that count in the workload.

    Among rows that were drawn by class they have no weight. If most rows are like that, these are evidently
    a whole log, and the workload is as counted.
    """
    is_mostly_left_out = 2 * split.dropped >= split.size
    if (
        split.unlabelled is None
        and split.left_out
        and is_mostly_left_out
        and split.left_out.only_unlabelled.any()
    ):
        return split.left_out.unlabelled
    return split.unlabelled


def judge(
    config: Config,
    counted: Sequence[CountedPeriod],
    reference: Reference,
    *,
    target: str | None,
    request: Request,
    provenance: Provenance,
    noticed: Sequence[Caution] = (),
    undated: int = 0,
) -> Watch:
    """Judge each period, alone and with those before it. `noticed` has the warnings of the intake."""
    delta, rhythm, sample_then = config.bounds.delta, runs.rhythm_of(request.every), reference.sample
    today = Estimator(design=config.design, prices=config.prices, delta=delta, supported=frozenset())
    then = as_earlier(sample_then, today)
    measures_then = watched(sample_then, then, _followed(config))
    gates_then = {gate: _gate_then(gate, reference.sign_off, sample_then, then) for gate in config.gates}
    ways = rhythm.year * len(config.gates) * (request.targets or 1)
    alone = [_period(config, each, measures_then, gates_then) for each in counted]
    earlier = leading_up(reference.archived, [Dated.of(each, now().date()) for each in alone], rhythm.year)
    periods: list[Period] = []

    def windows(*latest: Period) -> runs.Windows:
        steps = [_step(each) for each in (*earlier, *latest) if each.samples]
        return runs.Windows(steps, rhythm, partial(_bounded, config))

    doubts = doubts_about_sampling(config, alone, reference, request)
    for period in alone:
        periods.append(_with_breaches(config, period, windows(*periods, period), delta / (ways or 1)))
    course, held_over = course_of(periods), tuple[runs.Run, ...]()
    if course.latest is not None and course.status in ("open", "at-risk"):
        scopes = [(gate.limit, gate.group) for gate in periods[course.latest].gates]
        held_over = windows(*periods[: course.latest + 1]).holding(scopes, delta)
    watch = Watch(
        target=target,
        settings=without_paths(config),
        provenance=provenance,
        policy=reference.policy,
        periods=tuple(periods),
        course=course,
        sign_off=reference.sign_off,
        measures_then=measures_then,
        gates_then=tuple(gates_then[gate] for gate in config.gates),
        breach_delta=delta / ways if config.gates else None,
        false_alarm=min(delta * sum(bool(each.gates) for each in periods) / rhythm.year, 1.0),
        request=request,
        method=runs.METHOD,
        earlier=earlier,
        held_over=held_over,
    )
    return replace(watch, warnings=cautions_in_service(watch, (*noticed, *doubts), undated))


def _step(period: Period) -> runs.Step:
    assert period.samples
    valid = (gate for gate in period.gates if gate.estimate.holds and gate.estimate.value is not None)
    return runs.Step(period.period, period.samples, {(gate.limit, gate.group): gate.status for gate in valid})


def _bounded(config: Config, samples: Samples, scope: runs.Scope, delta: float) -> Estimate:
    estimator = Judge(config=config, samples=samples, assumptions=()).estimator
    return samples.measured(*scope, replace(estimator, delta=delta)).estimate


def _with_breaches(config: Config, period: Period, windows: runs.Windows, delta: float) -> Period:
    """Return a period in which each gate that misses by more than chance explains is breached."""

    def judged(gate: PeriodGate) -> PeriodGate:
        if gate.blind or gate.status == "holds":
            return gate
        assert period.samples
        scope, own = (gate.limit, gate.group), delta / len(period.samples.scopes(gate.limit))
        strict = windows.bounding(period.samples, scope, windows.own_level(scope, own))
        gate = replace(gate, at_best=strict.at_best(gate.limit.side))
        is_breached_alone = gate.at_best is not None and not gate.limit.met_by(gate.at_best)
        run = windows.breach(scope, own) if gate.status == "at-risk" and not is_breached_alone else None
        return replace(gate, status="breached", result="fail", run=run) if is_breached_alone or run else gate

    gates = tuple(map(judged, period.gates))
    return replace(period, gates=gates, status=_status(config, gates, period.labelled > 0))


class GroupInService(NamedTuple):
    value: str
    rows: int
    measures: dict[str, Estimate]


class Grouped(NamedTuple):
    period: int  # its place in the check
    parts: list[GroupInService]


def in_groups(watch: Watch, column: str) -> Grouped:
    """Measure a column's groups, the largest first, in the latest period that has labels or else the last."""
    at = max(range(len(watch.periods)), key=lambda at: (watch.periods[at].labelled > 0, at))
    period = watch.periods[at]
    names = [name for name in _followed(watch.settings) if name in period.measures]
    if not (period.samples and names):
        return Grouped(at, [])
    estimator = Judge(config=watch.settings, samples=period.samples, assumptions=period.assumptions).estimator
    parts = [
        GroupInService(value, sum(sample.cells), {name: estimator.named(name, sample) for name in names})
        for value, sample in period.samples.groups.get(column, {}).items()
    ]
    return Grouped(at, sorted(parts, key=lambda part: -part.rows))


def workload(config: Config) -> tuple[MeasureName, ...]:
    """Return the measures of the work that a policy makes for people."""
    return WORKLOAD[config.kind] if config.has_threshold else ()


def _followed(config: Config) -> list[MeasureName]:
    return list(dict.fromkeys([*config.traits.key_measures, *workload(config), "cost"]))


def _gate_then(
    gate: Limit, sign_off: Approval, sample: CountedSample, estimator: Estimator
) -> Estimate | None:
    """Return a gate's estimate at the sign-off. Its counts come first, since prices may have changed."""
    if not (gate.column or gate.against or gate.is_free_of_policy):
        return estimator.named(gate.measure, sample, gate.by_amount)
    return next((each.estimate for each in gates_like(gate, sign_off.gates or ())), None)


def _period(
    config: Config,
    counted: CountedPeriod,
    measures_then: dict[str, Estimate],
    gates_then: dict[Limit, Estimate | None],
) -> Period:
    """Judge what holds in a period and what misses. Whether a miss is a breach is settled later."""
    chose = [Assumption("unseen", _VIOLATED, "chose-a-policy")] if counted.shares == "choosing" else []
    violated, whole, has_labels = (*chose, *counted.violated), counted.samples.whole, counted.labelled > 0
    judge = Judge(config=config, samples=counted.samples, assumptions=violated, more_looks=True)
    limits = [limit for limit in gates_then if has_labels or not limit.needs_labels]
    gates = tuple(gate for limit in limits for gate in _gates(judge, limit, gates_then[limit]))
    shown = [name for name in _followed(config) if name not in judge.blind]
    shown = sorted(
        (name for name in shown if has_labels or not needs_labels(name)), key=needs_labels, reverse=True
    )
    measures = {str(name): judge.estimator.named(name, whole) for name in shown}
    if "cost" in measures:
        measures = watched(whole, judge.estimator, ()) | measures
    actions = KINDS[config.kind].action_names
    shows_scores = config.has_threshold and WORKLOAD[config.kind][0] not in judge.blind
    return Period(
        period=counted.name,
        status=_status(config, gates, has_labels),
        gates=gates,
        measures=measures,
        # Only the first of each reason is kept. The judge had them all.
        assumptions=tuple({each.reason: each for each in reversed(violated)}.values())[::-1],
        samples=counted.samples,
        days=counted.days,
        rows=counted.rows,
        labelled=counted.labelled,
        dropped=counted.dropped,
        labels_due=counted.labels_due,
        actions={name: whole.count([*action.cells, UNLABELLED[action]]) for action, name in actions.items()},
        changes=dict(_changes(measures_then, measures)),
        scores=counted.scores if shows_scores else None,
        shares=counted.shares,
    )


def _gates(judge: Judge, limit: Limit, then: Estimate | None) -> Iterator[PeriodGate]:
    """Yield a gate's result in each group."""
    is_blind = limit.measure in judge.blind
    for gate in judge.results(limit):
        estimate = gate.estimate
        if is_blind:
            estimate = replace(estimate, value=None, lower=None, upper=None, standing=Standing.DESCRIPTIVE)
        is_missed = estimate.value is not None and gate.is_missed
        status: Status = "holds" if gate.result == "pass" else "at-risk" if is_missed else "open"
        yield PeriodGate(
            **vars(replace(gate, result="pass" if status == "holds" else "inconclusive", estimate=estimate)),
            status=status,
            at_best=None,
            change=Shift.between(limit.measure, then, estimate).change if then and not limit.by else None,
            blind=is_blind,
        )


def _status(config: Config, gates: tuple[PeriodGate, ...], has_labels: bool) -> Status:
    """Return a period's status. With no gates, nothing has been shown to hold."""
    worst: Status = min((gate.status for gate in gates), key=WORST_STATUS_FIRST.index, default="open")
    waiting = not has_labels and (not gates or any(gate.needs_labels for gate in config.gates))
    return "unlabelled" if waiting and worst != "breached" else worst


def _changes(then: dict[str, Estimate], now: dict[str, Estimate]) -> Iterator[tuple[str, Change]]:
    for shift in (Shift.between(name, then[name], now[name]) for name in now if name in then):
        if (size := shift.change) is not None:
            moved = shift.moved and shift.now.holds
            yield (
                shift.measure,
                Change(size=size, direction="up" if size > 0 else "down" if size else "none", moved=moved),
            )

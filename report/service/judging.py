"""The one way from a check's tallies to its findings, for a check and for `verify` alike."""

from collections.abc import Iterator
from dataclasses import replace

from signoff.inputs.config.schema import Config
from signoff.metrics.core.estimate import Estimate, Standing
from signoff.metrics.core.kinds import KINDS, MEASURE_NAMES, MeasureName
from signoff.metrics.core.measures import Limit, follows_prevalence, needs_labels
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.drift import Shift, as_earlier, watched
from signoff.metrics.judging.gates import GateResult, Judge, Verdict
from signoff.report.service.course import course_of
from signoff.report.service.findings import (
    PERIODS_COVERED,
    WORKLOAD,
    WORST_FIRST,
    Change,
    CheckFindings,
    Period,
    PeriodGate,
    Request,
    Status,
)
from signoff.report.service.notices import notices
from signoff.report.service.settings import as_counted
from signoff.report.service.tallies import CheckTallies, PeriodTallies, View
from signoff.report.study import assumptions as assumed
from signoff.report.study.evidence import History
from signoff.report.study.findings import Provenance
from signoff.report.study.pipeline import judged_gates
from signoff.report.study.provenance import now, without_paths

_RESULTS: dict[Status, Verdict] = {"holds": "pass", "breached": "fail", "open": "inconclusive"}


def findings_from(config: Config, tallies: CheckTallies, provenance: Provenance) -> CheckFindings:
    """The digest, and the warnings' messages, are left for those who store and word the findings."""
    estimator = as_earlier(tallies.sample_then, _estimator(config, frozenset()))
    measures_then = watched(tallies.sample_then, estimator, _followed(config))
    gates_then = {gate: _gate_then(gate, tallies, estimator) for gate in config.gates}
    periods = tuple(
        _period(config, each, measures_then, gates_then, _ways(config, tallies.request))
        for each in tallies.periods
    )
    course, delta = course_of(periods), config.bounds.delta
    findings = CheckFindings.model_construct(
        format=2,
        document="check",
        digest="",
        issued=now(),
        model=without_paths(config).model,
        status=course.status,
        policy=tallies.policy,
        periods=periods,
        course=course,
        warnings=(),
        sign_off=tallies.sign_off,
        measures_then=measures_then,
        gates_then=tuple(gates_then[gate] for gate in config.gates),
        breach_delta=delta / _ways(config, tallies.request) if config.gates else None,
        false_alarm=min(delta * sum(bool(each.gates) for each in periods) / PERIODS_COVERED, 1.0),
        request=tallies.request,
        settings=without_paths(config),
        provenance=provenance,
    )
    return findings.with_fields(warnings=notices(findings, tallies.undated))


def _ways(config: Config, request: Request) -> int:
    return PERIODS_COVERED * len(config.gates) * (request.targets or 1)


def _followed(config: Config) -> list[MeasureName]:
    return list(dict.fromkeys([*KINDS[config.kind].key_measures, *WORKLOAD[config.kind], "cost"]))


def _estimator(config: Config, supported: frozenset[MeasureName]) -> Estimator:
    return Estimator(
        design=config.design, prices=config.prices, delta=config.bounds.delta, supported=supported
    )


def _gate_then(gate: Limit, tallies: CheckTallies, estimator: Estimator) -> Estimate | None:
    """From the sign-off's counts if those will do, since prices and limits may have changed."""
    if not (gate.column or gate.against or gate.is_free_of_policy):
        return estimator.named(gate.measure, tallies.sample_then, gate.by_amount)
    alike = (each for each in tallies.sign_off.gates or () if replace(each.limit, value=gate.value) == gate)
    return next((each.estimate for each in alike), None)


class _WithoutRemedies(Judge):
    """The size of a fresh sample is no remedy in service, and is slow to work out."""

    def _with_remedy(self, gate: GateResult, whole: Sample) -> GateResult:
        return gate


class PeriodJudge:
    """One view of a period's rows, under the assumptions that they allow."""

    def __init__(self, config: Config, view: View, chose_the_policy: bool, ways: int) -> None:
        self.view, self._ways = view, ways
        self._config = config if view.weighed else as_counted(config)
        history = History(reuse="chose-a-policy" if chose_the_policy else None)
        self._tallies = replace(view.tallies, use=replace(view.tallies.use, history=history))
        listed = assumed.assumptions(self._config, self._tallies)
        self.violated = [each for each in listed if each.status is assumed.Status.VIOLATED]
        if config.data.service_prevalence and view.weighed and any(each.blinds for each in self.violated):
            # The weights come from the numbers of labelled rows, which are then no fair sample of a class.
            spared = tuple(name for name in MEASURE_NAMES if not follows_prevalence(name))
            self.violated.append(
                assumed.Assumption("representative", assumed.Status.VIOLATED, "by-class", {}, spared, True)
            )
        self.blind = assumed.blind(self.violated)
        self._estimator = _estimator(self._config, assumed.supported(self.violated))

    def measures(self, names: list[MeasureName], with_shares: bool) -> dict[str, Estimate]:
        shown = [name for name in names if name not in self.blind]
        if with_shares and "cost" not in self.blind:
            return watched(self.view.sample, self._estimator, shown)
        return {name: self._estimator.named(name, self.view.sample) for name in shown}

    def gates(self, limit: Limit, then: Estimate | None) -> Iterator[PeriodGate]:
        """A result for each group. Only a gate that does not hold can be breached."""
        results = strict = bounded = self._results(limit, 1)
        if limit.measure not in self.blind and any(each.result != "pass" for each in results):
            strict = bounded = self._results(limit, self._ways)
            if (
                len(results) > 1
            ):  # the judge divided the level among the groups, and kept that bound to itself
                bounded = self._results(limit, self._ways * len(results))
        for gate, strictly, widest in zip(results, strict, bounded, strict=True):
            status: Status = "breached" if strictly.result == "fail" else "open"
            status = "holds" if gate.result == "pass" else status
            blind, estimate = limit.measure in self.blind, gate.estimate
            if blind:
                estimate = replace(
                    estimate, value=None, lower=None, upper=None, standing=Standing.DESCRIPTIVE
                )
            judged = replace(gate, result=_RESULTS[status], estimate=estimate)
            yield PeriodGate(
                **vars(judged),
                status=status,
                at_best=None if blind or status == "holds" else widest.estimate.at_best(limit.side),
                change=Shift.between(limit.measure, then, estimate).change if then and not limit.by else None,
                blind=blind,
            )

    def _results(self, limit: Limit, ways: int) -> list[GateResult]:
        entry = next(each for each in self._config.gate if replace(limit, of_classes=None) in each.limits())
        judge = _WithoutRemedies(estimator=self._estimator.divided(ways), blind=self.blind, more_looks=True)
        found = judged_gates(self._config.model_copy(update={"gate": (entry,)}), self._tallies, judge)
        return [each for each in found if each.limit == limit]


def _period(
    config: Config,
    tallies: PeriodTallies,
    measures_then: dict[str, Estimate],
    gates_then: dict[Limit, Estimate | None],
    ways: int,
) -> Period:
    labelled, whole = (
        view and PeriodJudge(config, view, tallies.shares == "choosing", ways)
        for view in (tallies.labelled, tallies.whole)
    )
    every = whole or labelled
    assert every
    gates = tuple(
        gate
        for limit, then in gates_then.items()
        if (judged := labelled if limit.needs_labels else every)
        for gate in judged.gates(limit, then)
    )
    names = _followed(config)
    measures = labelled.measures(list(filter(needs_labels, names)), with_shares=True) if labelled else {}
    measures |= every.measures([name for name in names if not needs_labels(name)], with_shares=False)
    counts, traits = every.view.tallies.judged.counts, KINDS[config.kind]
    # The labels that stand in for the missing ones are all alike, which says nothing of the rows.
    violated = [each for each in every.violated if every is labelled or each.reason != "one-class"]
    violated = [*(labelled.violated if labelled else ()), *violated]
    return Period(
        period=tallies.name,
        status=_status(config, gates, has_labels=labelled is not None),
        gates=gates,
        days=tallies.days,
        rows=counts.rows + counts.dropped,
        labelled=labelled.view.tallies.judged.counts.rows if labelled else 0,
        dropped=counts.dropped,
        labels_due=tallies.labels_due,
        actions={name: every.view.sample.count(action.cells) for action, name in traits.action_names.items()},
        measures=measures,
        changes=dict(_changes(measures_then, measures)),
        scores=None if WORKLOAD[config.kind][0] in every.blind else tallies.scores,
        shares=tallies.shares,
        violated=tuple({each.reason: each for each in reversed(violated)}.values())[::-1],
    )


def _status(config: Config, gates: tuple[PeriodGate, ...], has_labels: bool) -> Status:
    """With no gates nothing has been shown to hold."""
    worst: Status = min((gate.status for gate in gates), key=WORST_FIRST.index, default="open")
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

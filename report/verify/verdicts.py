"""Checks that each gate's result follows from its bound, and each verdict or status from its gates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from signoff.inputs.config.schema import Config
from signoff.metrics.choice.certify import certifies
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit, needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates.results import worst
from signoff.metrics.gates.samples import Samples
from signoff.report.record.schema import claims
from signoff.report.record.schema.record import Findings, Period, Record, Watch
from signoff.report.verify.bounds import BoundChecker, holds, tighter
from signoff.report.verify.differences import differences
from signoff.report.verify.evidence import unbalanced
from signoff.report.verify.registry import CERTIFICATES, METHODS, objection


def of_sign_off(f: Findings, checker: BoundChecker, table: CountTable | None) -> Iterator[str]:
    """Name the gates and the verdict that do not follow. Without the table, no search is checked."""
    settings = checker.settings
    yield from _unjudged(settings.gates if f.policy else [], f.gates, checker.samples)
    # Until the last look, or while labels are still to come, a gate fails only on its opposite bound.
    may_go_on = settings.bounds.looks > 1 or f.drawn is not None
    for at, gate in enumerate(f.gates):
        where, limit = f"gates[{at}]", gate.limit.to(Limit)
        yield from checker.of_gate(where, gate)
        yield from _unfounded(where, gate, checker)
        is_blind = any(each.blinds and gate.measure not in each.spares for each in f.assumptions)
        fails_as_observed = not (may_go_on or is_blind or limit.column)
        if fails_as_observed and gate.result != "fail" and _is_missed(limit, gate.estimate.value):
            yield f"{where}.result is {gate.result!r}, although its value misses the limit"
        if gate.certificate and f.policy:
            yield from _uncertified(where, gate, f.policy.to(Policy), table, checker)
    due = worst(gate.result for gate in f.gates) if f.policy else "fail"
    yield from differences(f.verdict, None if f.basis.draft else due, "verdict")
    if f.evidence == "exploratory" and f.verdict == "pass":
        yield "verdict is 'pass', although the evidence is exploratory"


def _is_missed(limit: Limit, value: float | None) -> bool:
    return value is not None and not limit.met_by(value)


def _unjudged(limits: Sequence[Limit], gates: Sequence[claims.Gate], samples: Samples) -> Iterator[str]:
    """Every limit must have a result for each of its groups, and nothing else may."""
    due = {(limit, group) for limit in limits for group in samples.scopes(limit)}
    judged = {(gate.limit.to(Limit), gate.group) for gate in gates}
    if judged != due or any(gate.measure != gate.limit.measure for gate in gates):
        yield "gates are not those of the settings"


def _unfounded(where: str, gate: claims.Gate, checker: BoundChecker) -> Iterator[str]:
    limit, estimate = gate.limit.to(Limit), gate.estimate
    is_shown = holds(estimate) and limit.met_by(estimate.lower if limit.side == "min" else estimate.upper)
    is_certified = gate.certificate is not None and not checker.is_undermined(gate.measure)
    if gate.result == "pass" and not (is_shown or is_certified):
        yield f"{where}.result is 'pass', although no bound that holds clears its limit"
    if gate.result != "pass" and is_shown:
        yield f"{where}.result is {gate.result!r}, although its bound clears the limit"
    if gate.result == "fail" and not _is_missed(limit, estimate.value):
        yield f"{where}.result is 'fail', although its value does not miss the limit"


def _uncertified(
    where: str, gate: claims.Gate, policy: Policy, table: CountTable | None, checker: BoundChecker
) -> Iterator[str]:
    name, limit, settings = gate.certificate or "", gate.limit.to(Limit), checker.settings
    if reason := objection(name, CERTIFICATES.get(name)):
        yield f"{where} {reason}"
        return
    delta = settings.bounds.delta / sum(not each.is_free_of_policy for each in settings.gates)
    if search := CERTIFICATES[name].search:
        applies = settings.design.plain_rows and limit.certifiable(settings.prices)
        is_proved = table is None or (applies and certifies(table, policy, limit, delta, search))
    else:
        is_proved = settings.certificate_for(limit) == name and gate.estimate.formula in METHODS
        due = (
            checker.worked_out(gate.estimate.formula, delta, checker.estimating(gate)) if is_proved else None
        )
        is_proved = due is not None and limit.met_by(due.bound(limit.side))
    if not is_proved:
        yield f"{where}.result is 'pass', although {name} does not certify this policy"


def of_watch(watch: Watch, settings: Config) -> Iterator[str]:
    """Name the bounds, results and statuses of one target's periods that do not follow."""
    if (watch.breach_delta or 0) > settings.bounds.delta:
        yield f"breach_delta is {watch.breach_delta!r}, but the settings allow {settings.bounds.delta!r}"
    for at, period in enumerate(watch.periods):
        yield from (f"periods[{at}].{text}" for text in _of_period(period, settings, watch.breach_delta))
    judged = [period.status for period in watch.periods if period.status != "unlabelled"]
    latest = judged[-1] if judged else "unlabelled"
    yield from differences([watch.status, watch.course.status], [latest, latest], "status")
    breaches = [at for at, period in enumerate(watch.periods) if period.status == "breached"]
    since = max((at for at, period in enumerate(watch.periods) if period.status == "holds"), default=-1)
    yield from differences(
        watch.course.broke, next((at for at in breaches if at > since), None), "course.broke"
    )


def _of_period(period: Period, settings: Config, breach_delta: float | None) -> Iterator[str]:
    statuses = {gate.status for gate in period.gates}
    is_held = statuses == {"holds"} and {gate.limit.to(Limit) for gate in period.gates} == set(settings.gates)
    if (period.status == "breached") != ("breached" in statuses) or (period.status == "holds") != is_held:
        yield f"status is {period.status!r}, which does not follow from the gates"
    if period.samples is None:
        return
    labelled = BoundChecker(
        settings=settings, samples=period.samples.to(Samples), assumptions=period.violated
    )
    every = labelled
    if period.workload:
        every = replace(labelled, samples=period.workload.to(Samples), assumptions=())
    yield from unbalanced(labelled.samples)
    for name, claim in period.measures.items():
        checker = labelled if needs_labels(name) else every
        yield from checker.of_measures("measures.", {name: claim}, checker.samples.whole)
    for limit in settings.gates:
        checker = labelled if limit.needs_labels else every
        gates = {at: gate for at, gate in enumerate(period.gates) if gate.limit.to(Limit) == limit}
        yield from _unjudged([limit] if gates else [], list(gates.values()), checker.samples)
        for at, gate in gates.items():
            yield from _of_period_gate(f"gates[{at}]", gate, checker, (breach_delta or 0) / len(gates))


def _of_period_gate(
    where: str, gate: claims.PeriodGate, checker: BoundChecker, delta: float
) -> Iterator[str]:
    results = {"holds": "pass", "breached": "fail", "open": "inconclusive"}
    yield from differences(gate.result, results.get(gate.status), f"{where}.result")
    yield from _unfounded(where, gate, checker)
    if not gate.blind:
        yield from checker.of_gate(where, gate)
    limit = gate.limit.to(Limit)
    if gate.at_best is not None and gate.estimate.formula in METHODS:
        due = checker.worked_out(gate.estimate.formula, delta, checker.estimating(gate)).at_best(limit.side)
        yield from tighter(f"{where}.at_best", gate.at_best, due, is_lower=limit.side == "max")
    if (gate.status == "breached") != _is_missed(limit, gate.at_best):
        yield f"{where}.status is {gate.status!r}, which does not follow from its value at best"


def of_whole(record: Record) -> Iterator[str]:
    """Name what a record says of several targets together that does not follow from each."""
    together = record.together
    if together is None:
        return
    if [part.target for part in record.parts] != [target["name"] for target in record.settings["target"]]:
        yield "targets are not those of the settings"
    yield from differences(
        together.verdict, worst(f.verdict for f in record.findings if f.verdict), "verdict"
    )
    gated = {watch.status for watch in record.watches if watch.settings["gate"]}
    follows = (together.status == "breached") == ("breached" in gated)
    if not (follows and (together.status == "holds") == (gated == {"holds"})):
        yield f"status is {together.status!r}, which does not follow from the targets"

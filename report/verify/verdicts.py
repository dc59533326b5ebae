"""Checks that each gate's result follows from its bound, and each verdict or status from its gates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.metrics.choice.certify import certifies, certifies_at_worst
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Limit, needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates import runs
from signoff.metrics.gates.results import worst
from signoff.metrics.gates.samples import Samples
from signoff.metrics.gates.tries import stricter_after
from signoff.report.record.schema import claims
from signoff.report.record.schema.record import Findings, Period, Record, Watch
from signoff.report.verify.bounds import BoundChecker, holds, tighter
from signoff.report.verify.differences import differences
from signoff.report.verify.evidence import off_settings, unbalanced
from signoff.report.verify.registry import BREACHES, CERTIFICATES, METHODS, objection

_ORIGINS = {"held-out": ("validation",), "certified": ("same-rows",), "prespecified": ("fixed", "frozen")}


def of_sign_off(f: Findings, checker: BoundChecker, table: CountTable | None) -> Iterator[str]:
    """Name the gates and the verdict that do not follow. Without the table, no search is checked."""
    settings = checker.settings
    history = f.basis.history
    if history.stricter < (due_level := stricter_after(history.not_passed, settings.bounds.looks)):
        yield f"basis.history.stricter is {history.stricter!r}, but the earlier tries require {due_level!r}"
    yield from _off_basis(f, settings)
    yield from unjudged(settings.gates if f.policy else [], f.gates, checker.samples)
    # Until the last look, or while labels are still to come, a gate fails only on its opposite bound.
    may_go_on = settings.bounds.looks > 1 or f.drawn is not None
    for at, gate in enumerate(f.gates):
        where, limit = f"gates[{at}]", gate.limit.to(Limit)
        yield from checker.of_gate(where, gate)
        yield from unfounded(where, gate, checker)
        fails_as_observed = not (may_go_on or checker.is_blind(gate.measure) or limit.column)
        if fails_as_observed and gate.result != "fail" and _is_missed(limit, gate.estimate.value):
            yield f"{where}.result is {gate.result!r}, although its value misses the limit"
        if gate.certificate and f.policy:
            yield from _uncertified(where, gate, f.policy.to(Policy), table, checker)
    due = worst(gate.result for gate in f.gates) if f.policy else "fail"
    yield from differences(f.verdict, None if f.basis.draft else due, "verdict")
    if f.evidence == "exploratory" and f.verdict == "pass":
        yield "verdict is 'pass', although the evidence is exploratory"


def _off_basis(f: Findings, settings: Config) -> Iterator[str]:
    """Name what the record's own account of its rows rules out, whichever assumptions it lists."""
    basis, stated = f.basis, settings.policy.threshold if settings.policy else None
    own = f.policy and {value: edges.threshold for value, edges in (f.policy.groups or {}).items()}
    has_no_edges = f.policy is not None and f.policy.closed and not own
    is_as_stated = has_no_edges or (
        f.policy is not None and stated is not None and (own or f.policy.threshold) == stated
    )
    is_possible = {
        "validation": basis.test_rows is not None and basis.test_rows != basis.choosing_rows,
        "same-rows": True,
        "fixed": is_as_stated,
        "frozen": f.drift is not None,
    }
    is_overlapping = bool(basis.overlap.ids or basis.overlap.clusters or basis.overlap.same_counts)
    if not (is_possible[basis.origin] or f.evidence == "exploratory"):
        yield f"basis.origin is {basis.origin!r}, which does not go with the rows and the settings"
    if basis.origin not in _ORIGINS.get(f.evidence, (basis.origin,)):
        yield f"evidence is {f.evidence!r}, although the policy's origin is {basis.origin!r}"
    is_reused = bool(basis.history.reuse) and not (basis.history.reasons or settings.data.reuse_reason)
    if (is_overlapping or is_reused) and f.evidence != "exploratory":
        yield f"evidence is {f.evidence!r}, although the judged rows had been seen"
    is_dependent = bool(f.flaws.repeated or f.flaws.twin_files)
    if (is_dependent or f.evidence == "exploratory") and any(map(holds, f.measures.values())):
        yield "assumptions lack the one that these rows violate"


def _is_missed(limit: Limit, value: float | None) -> bool:
    return value is not None and not limit.met_by(value)


def unjudged(limits: Sequence[Limit], gates: Sequence[claims.Gate], samples: Samples) -> Iterator[str]:
    """Name a fault unless every limit has a result for each of its groups, and nothing else has one."""
    due = {(limit, group) for limit in limits for group in samples.scopes(limit)}
    judged = {(gate.limit.to(Limit), gate.group) for gate in gates}
    is_complete = judged == due and {limit for limit, _ in judged} == set(limits)
    if not is_complete or any(gate.measure != gate.limit.measure for gate in gates):
        yield "gates are not those of the settings"


def unfounded(where: str, gate: claims.Gate, checker: BoundChecker) -> Iterator[str]:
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
        if table is None:
            return
        if applies and checker.samples.whole.gaps:
            is_proved = certifies_at_worst(checker.samples.whole, limit, delta)
        else:
            is_proved = applies and certifies(table, policy, limit, delta, search)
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
    if reason := objection(watch.method, BREACHES.get(watch.method)):
        yield f"method {reason}"
        return
    has_runs = BREACHES[watch.method].bounds is not None
    year = runs.rhythm_of(watch.request.every if has_runs else None).year
    ways = year * len(settings.gates) * (watch.request.targets or 1)
    yield from differences(watch.breach_delta, settings.bounds.delta / ways if ways else None, "breach_delta")
    steps = [_step(each) for each in watch.earlier if each.samples]
    held_over = tuple[runs.Run, ...]()
    for at, period in enumerate(watch.periods):
        windows = None
        if has_runs:
            steps = [*steps, _step(period)]
            windows = _windows(watch, steps, settings)
            if at == watch.course.latest and period.status in ("open", "at-risk"):
                scopes = [(gate.limit.to(Limit), gate.group) for gate in period.gates]
                held_over = windows.holding(scopes, settings.bounds.delta)
        found = _of_period(period, settings, watch.breach_delta, windows)
        yield from (f"periods[{at}].{text}" for text in found)
    yield from differences(_as_json(watch.held_over), _as_json(held_over), "held_over")
    judged = [period.status for period in watch.periods if period.status != "unlabelled"]
    latest = judged[-1] if judged else "unlabelled"
    yield from differences([watch.status, watch.course.status], [latest, latest], "status")
    breaches = [at for at, period in enumerate(watch.periods) if period.status == "breached"]
    since = max((at for at, period in enumerate(watch.periods) if period.status == "holds"), default=-1)
    yield from differences(
        watch.course.broke, next((at for at in breaches if at > since), None), "course.broke"
    )


def _step(period: Period) -> runs.Step:
    assert period.samples
    valid = (gate for gate in period.gates if holds(gate.estimate) and gate.estimate.value is not None)
    statuses = {(gate.limit.to(Limit), gate.group): gate.status for gate in valid}
    return runs.Step(period.period, period.samples.to(Samples), statuses)


def _windows(watch: Watch, steps: Sequence[runs.Step], settings: Config) -> runs.Windows:
    def bounded(samples: Samples, scope: runs.Scope, delta: float) -> Estimate:
        checker = BoundChecker(settings=settings, samples=samples, assumptions=())
        formula = BREACHES[watch.method].bounds or ""
        return checker.worked_out(formula, delta, lambda by: samples.measured(*scope, by).estimate)

    return runs.Windows(steps, runs.rhythm_of(watch.request.every), bounded)


def _as_json(found: Sequence[claims.Run | runs.Run | None]) -> list[object]:
    return [claims.Run.of(each).as_json() for each in found if each]


def _of_period(
    period: Period, settings: Config, breach_delta: float | None, windows: runs.Windows | None
) -> Iterator[str]:
    statuses = {gate.status for gate in period.gates}
    is_held = statuses == {"holds"} and {gate.limit.to(Limit) for gate in period.gates} == set(settings.gates)
    is_breached = "breached" in statuses
    follows = (period.status == "breached") == is_breached and (period.status == "holds") == is_held
    if period.status in ("open", "at-risk"):
        follows = follows and (period.status == "at-risk") == ("at-risk" in statuses)
    if not follows or (period.status == "unlabelled" and period.labelled):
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
    yield from off_settings(labelled.samples, settings, in_service=True)
    # Rows that were drawn by class are counted with their labels before those are due.
    if period.labelled or not (settings.data.service_prevalence or period.labels_due):
        yield from differences(period.labelled, labelled.samples.whole.count(Cell), "labelled")
    for name, claim in period.measures.items():
        checker = labelled if needs_labels(name) else every
        yield from checker.of_measures("measures.", {name: claim}, checker.samples.whole)
    for limit in settings.gates:
        checker = labelled if limit.needs_labels else every
        gates = {at: gate for at, gate in enumerate(period.gates) if gate.limit.to(Limit) == limit}
        if gates or ((period.labelled or not limit.needs_labels) and checker.samples.scopes(limit)):
            yield from unjudged([limit], list(gates.values()), checker.samples)
        for at, gate in gates.items():
            delta = (breach_delta or 0) / len(gates)
            yield from _of_period_gate(f"gates[{at}]", gate, checker, delta, windows)


def _of_period_gate(
    where: str, gate: claims.PeriodGate, checker: BoundChecker, delta: float, windows: runs.Windows | None
) -> Iterator[str]:
    results = {"holds": "pass", "breached": "fail", "open": "inconclusive", "at-risk": "inconclusive"}
    yield from differences(gate.result, results.get(gate.status), f"{where}.result")
    yield from unfounded(where, gate, checker)
    if gate.blind:
        if gate.status != "open" or not any(each.blinds for each in checker.assumptions):
            yield f"{where}.blind does not go with its status and the assumptions"
        return
    yield from checker.of_gate(where, gate)
    limit = gate.limit.to(Limit)
    scope, is_missed = (limit, gate.group), _is_missed(limit, gate.estimate.value)
    if gate.status != "holds" and gate.estimate.formula in METHODS:
        level = windows.own_level(scope, delta) if windows else delta
        due = checker.worked_out(gate.estimate.formula, level, checker.estimating(gate)).at_best(limit.side)
        yield from tighter(f"{where}.at_best", gate.at_best, due, is_lower=limit.side == "max")
        if gate.status != "breached" and _is_missed(limit, due):
            yield f"{where}.status is {gate.status!r}, although its counts show a breach"
    is_breached_alone = _is_missed(limit, gate.at_best)
    run = windows.breach(scope, delta) if windows and is_missed and not is_breached_alone else None
    yield from differences(_as_json([gate.run]), _as_json([run]), f"{where}.run")
    if (gate.status == "breached") != (is_breached_alone or run is not None):
        yield f"{where}.status is {gate.status!r}, which does not follow from its value at best or its run"
    elif gate.status != "breached" and (gate.status == "at-risk") != (is_missed and windows is not None):
        yield f"{where}.status is {gate.status!r}, which does not follow from its value"


def of_whole(record: Record) -> Iterator[str]:
    """Name what a record says of several targets together that does not follow from each."""
    together, whole = record.together, record.part_of
    if whole:
        verdicts = filter(None, (whole.verdict, *(f.verdict for f in record.findings)))
        if whole.shown not in whole.targets or worst(verdicts) != whole.verdict:
            yield "part_of does not go with this target"
    for watch in record.watches:
        if (watch.request.targets or 1) != len(whole.targets if whole else record.watches):
            yield "request.targets is not the number of targets"
    if together is None:
        return
    names = [part.target for part in record.parts if not (record.watches and part.target == ANY_TARGET)]
    has_joint_gates = any(gate.get("joint") for gate in record.settings["gate"])
    if record.watches and has_joint_gates and len(names) == len(record.watches):
        yield "targets lack the check of the joint gates"
    if names != [target["name"] for target in record.settings["target"]]:
        yield "targets are not those of the settings"
    yield from differences(
        together.verdict,
        worst(f.verdict for f in (*record.findings, record.joint) if f and f.verdict),
        "verdict",
    )
    yield from differences(together.draft, any(f.basis.draft for f in record.findings), "draft")
    if record.findings and together.evidence not in {f.evidence for f in record.findings}:
        yield f"evidence is {together.evidence!r}, which is that of no target"
    gated = {watch.status for watch in record.watches if watch.settings["gate"]}
    follows = (together.status == "breached") == ("breached" in gated)
    if not (follows and (together.status == "holds") == (gated == {"holds"})):
        yield f"status is {together.status!r}, which does not follow from the targets"

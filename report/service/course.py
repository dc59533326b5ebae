"""What a run of periods comes to, for one check and for a version's whole history alike."""

from collections.abc import Sequence

from signoff.metrics.core.measures import Limit
from signoff.report.service.findings import WORST_FIRST, Course, Period, PeriodGate


def course_of(periods: Sequence[Period]) -> Course:
    """The periods come from the earliest."""
    judged = [at for at, period in enumerate(periods) if period.status != "unlabelled"]
    breaches = [at for at in judged if periods[at].status == "breached"]
    last_held = max((at for at in judged if periods[at].status == "holds"), default=None)
    gates = periods[judged[-1]].gates if judged else ()
    return Course(
        status=periods[judged[-1]].status if judged else "unlabelled",
        latest=judged[-1] if judged else None,
        leading_gate=gates.index(min(gates, key=_concern)) if gates else None,
        broke=next((at for at in breaches if last_held is None or at > last_held), None),
        last_held=last_held,
        breaches=tuple(breaches),
    )


def most_telling(limits: Sequence[Limit], periods: Sequence[Period], most: int) -> list[Limit]:
    """So many of the limits, in their order. Those that explain a status are kept, the latest first."""
    kept: list[Limit] = []
    for period in reversed(periods):
        causes = [gate for gate in period.gates if gate.status == period.status != "holds"]
        if causes and not any(gate.limit in kept for gate in causes):
            kept.append(min(causes, key=_concern).limit)
    kept = list(dict.fromkeys([*kept, *limits]))[:most]
    return [limit for limit in limits if limit in kept]


def _concern(gate: PeriodGate) -> tuple[int, bool, float]:
    """The worst first, by how far its value is inside the limit in units of its bound's reach."""
    value, bound = gate.estimate.value, gate.bound
    if value is None or bound is None:
        return WORST_FIRST.index(gate.status), True, 0.0
    return WORST_FIRST.index(gate.status), False, gate.margin / (abs(bound - value) or 1e-300)

"""Where periods lie in the calendar, and what a run of them comes to in a check or in a history."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from signoff.metrics.core.measures import Limit
from signoff.report.study.judgement import WORST_STATUS_FIRST, Course, Period, PeriodGate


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
        return WORST_STATUS_FIRST.index(gate.status), True, 0.0
    return WORST_STATUS_FIRST.index(gate.status), False, gate.margin / (abs(bound - value) or 1e-300)


@dataclass(frozen=True)
class Dated:
    period: Period
    unit: Literal["month", "week", "batch"]
    start: date
    end: date  # the day after its last

    @classmethod
    def of(cls, period: Period, issued: date) -> "Dated":
        """A batch with no dates, and no name such as 2027-05, is put on the day of its check."""
        with suppress(ValueError, OverflowError):
            if found := re.fullmatch(r"([0-9]{4})-([0-9]{2})", period.period):
                start = date(int(found[1]), int(found[2]), 1)
                return cls(period, "month", start, (start + timedelta(days=31)).replace(day=1))
            if found := re.fullmatch(r"([0-9]{4})-W([0-9]{2})", period.period):
                start = date.fromisocalendar(int(found[1]), int(found[2]), 1)
                return cls(period, "week", start, start + timedelta(days=7))
        first, last = map(date.fromisoformat, period.days) if period.days else (issued, issued)
        return cls(period, "batch", first, last + timedelta(days=1))

    @property
    def middle(self) -> float:
        return (self.start.toordinal() + self.end.toordinal()) / 2

    def covers_some_of(self, other: "Dated") -> bool:
        undated = any(each.unit == "batch" and not each.period.days for each in (self, other))
        if undated or self.unit == other.unit == "batch":
            return self.period.period == other.period.period
        return self.start < other.end and other.start < self.end

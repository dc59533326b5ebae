"""Where periods lie in the calendar, and what a run of them comes to in a check or in a history."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

from signoff.metrics.core.measures import Limit
from signoff.phrases import natural_order
from signoff.report.study.judgement import WORST_STATUS_FIRST, Course, Period, PeriodGate, Status, Watch
from signoff.report.study.margins import gates_like, margin_over_reach


def course_of(periods: Sequence[Period]) -> Course:
    """Return how periods went, from the earliest. A hold under an easier limit ends no breach."""
    judged = [at for at, period in enumerate(periods) if period.status != "unlabelled"]
    breaches = [at for at in judged if periods[at].status == "breached"]
    last_held, broken = None, set[tuple[Limit, str | None]]()
    for at in judged:
        broken |= {(gate.limit, gate.group) for gate in periods[at].gates if gate.status == "breached"}
        if periods[at].status == "holds" and all(_judges(periods[at], *scope) for scope in broken):
            last_held, broken = at, set()
    gates = periods[judged[-1]].gates if judged else ()
    return Course(
        status=periods[judged[-1]].status if judged else "unlabelled",
        latest=judged[-1] if judged else None,
        leading_gate=gates.index(min(gates, key=_concern)) if gates else None,
        broke=next((at for at in breaches if last_held is None or at > last_held), None),
        last_held=last_held,
        breaches=tuple(breaches),
    )


def _judges(period: Period, limit: Limit, group: str | None) -> bool:
    """Say whether a period was judged on this limit, or on a stricter one; and in this group, if any."""
    alike = (gate for gate in gates_like(limit, period.gates) if group in (None, gate.group))
    return any(limit.met_by(gate.limit.value) for gate in alike)


def whole_course(watch: Watch) -> Course:
    """Return the course of a check's periods, after those of the archived checks that lead up to them."""
    return course_of((*watch.earlier, *watch.periods))


def concern(course: Course, periods: Sequence[Period]) -> tuple[bool, list[object], int]:
    """Return a sort key. The target that broke first leads, and an unlabelled one precedes any that holds."""
    broke = natural_order(periods[course.broke].period) if course.broke is not None else ()
    order = ("breached", "at-risk", "open", "unlabelled", "holds")
    return course.broke is None, list(broke), order.index(course.status)


def together(statuses: Sequence[Status]) -> Status:
    """Return the status of several targets. They hold together only if each does."""
    status = min(statuses, key=WORST_STATUS_FIRST.index)
    return "open" if status == "holds" and "unlabelled" in statuses else status


def most_telling(limits: Sequence[Limit], periods: Sequence[Period], most: int) -> list[Limit]:
    """Pick so many of the limits, in their order. Those that explain a status are kept, the latest first."""
    kept: list[Limit] = []
    for period in reversed(periods):
        causes = [gate for gate in period.gates if gate.status == period.status != "holds"]
        if causes and not any(gate.limit in kept for gate in causes):
            kept.append(min(causes, key=_concern).limit)
    kept = list(dict.fromkeys([*kept, *limits]))[:most]
    return [limit for limit in limits if limit in kept]


def _concern(gate: PeriodGate) -> tuple[int, bool, float]:
    """Return a key that sorts the worst gate first: by status, then by margin over its bound's reach."""
    is_undefined = gate.estimate.value is None or gate.bound is None
    return WORST_STATUS_FIRST.index(gate.status), is_undefined, 0 if is_undefined else margin_over_reach(gate)


@dataclass(frozen=True)
class Dated:
    period: Period
    unit: Literal["month", "week", "quarter", "batch"]
    start: date
    end: date  # the day after its last

    @classmethod
    def of(cls, period: Period, issued: date) -> "Dated":
        """Place a period in the calendar.

        A batch with no dates, and no name such as 2027-05, is put on the day of its check.
        """
        with suppress(ValueError, OverflowError):
            if found := re.fullmatch(r"([0-9]{4})-([0-9]{2})", period.period):
                start = date(int(found[1]), int(found[2]), 1)
                return cls(period, "month", start, (start + timedelta(days=31)).replace(day=1))
            if found := re.fullmatch(r"([0-9]{4})-Q([1-4])", period.period):
                start = date(int(found[1]), 3 * int(found[2]) - 2, 1)
                return cls(period, "quarter", start, (start + timedelta(days=92)).replace(day=1))
            if found := re.fullmatch(r"([0-9]{4})-W([0-9]{2})", period.period):
                start = date.fromisocalendar(int(found[1]), int(found[2]), 1)
                return cls(period, "week", start, start + timedelta(days=7))
        first, last = map(date.fromisoformat, period.days) if period.days else (issued, issued)
        return cls(period, "batch", first, last + timedelta(days=1))

    @property
    def middle(self) -> float:
        return (self.start.toordinal() + self.end.toordinal()) / 2

    @property
    def is_dated(self) -> bool:
        return self.unit != "batch" or self.period.days is not None

    @property
    def span(self) -> tuple[date, date]:
        """Return the days of its first and its last row."""
        first, last = self.period.days or (str(self.start), str(self.end - timedelta(days=1)))
        return date.fromisoformat(first), date.fromisoformat(last)

    def may_share_rows(self, other: "Dated") -> bool:
        if not (self.is_dated and other.is_dated):
            return self.period.period == other.period.period
        return self.span[0] <= other.span[1] and other.span[0] <= self.span[1]

    def includes(self, other: "Dated") -> bool:
        """Say whether all of another's days fall in this period."""
        are_dated = self.is_dated and other.is_dated
        is_within = self.start <= other.span[0] and other.span[1] < self.end
        return self.may_share_rows(other) and (is_within or not are_dated)

    def supersedes(self, old: "Dated") -> bool:
        """Say whether it judges an old period's days again, on about as many rows and on all its limits."""
        has_the_rows = 10 * self.period.rows >= 9 * old.period.rows
        has_the_limits = all(
            _judges(self.period, gate.limit, gate.group if gate.status == "breached" else None)
            for gate in old.period.gates
        )
        return self.includes(old) and has_the_rows and has_the_limits


def merged(periods: Iterable[Dated]) -> list[Dated]:
    """Return what counts of the periods of several checks, which come in the order of their checks."""
    kept: list[Dated] = []
    for new in periods:
        kept = [old for old in kept if not new.supersedes(old)]
        covering = [old.period.status for old in kept if old.includes(new) and old.span[1] >= new.span[1]]
        is_first_result = set(covering) <= {"unlabelled"} and new.period.status != "unlabelled"
        is_new_breach = new.period.status == "breached" and "breached" not in covering
        if not covering or is_first_result or is_new_breach:
            kept.append(new)
    return sorted(kept, key=lambda each: each.span[0])


def leading_up(archived: Sequence[Dated], new: Sequence[Dated], most: int) -> tuple[Period, ...]:
    """Return the `most` archived periods before the new ones, or all since a breach that still stands."""
    before: list[Dated] = []
    for old in archived:
        is_before = old.span[1] < new[0].span[0] or not (old.is_dated or new[0].is_dated)
        if is_before and not any(map(old.may_share_rows, new)):
            shared = [each for each in before if each.may_share_rows(old)]  # no row may count twice
            if not shared or old.period.status == "breached":
                before = [*(each for each in before if not each.may_share_rows(old)), old]
    periods = [each.period for each in before]
    broke = course_of(periods).broke
    return tuple(periods[min(max(len(periods) - most, 0), len(periods) if broke is None else broke) :])


def without_rows(periods: Sequence[Dated]) -> list[str]:
    """Name the weeks, months or quarters that lie among these periods, and have no row with a score."""
    names = [each.period.period for each in periods if not sum(each.period.actions.values())]
    for earlier, later in pairwise(periods):
        while earlier.unit == later.unit != "batch" and earlier.end < later.start:
            day = earlier.end
            name = {"week": f"{day:%G-W%V}", "quarter": f"{day.year}-Q{(day.month + 2) // 3}"}
            names.append(name.get(earlier.unit, f"{day.year:04}-{day.month:02}"))
            earlier = Dated.of(replace(earlier.period, period=names[-1], days=(str(day), str(day))), day)
    return sorted(names)

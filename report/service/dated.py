"""Where a period lies in the calendar."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from signoff.report.service.findings import Period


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

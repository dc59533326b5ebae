"""Finds a source's last time, from which `label_delay` counts back, and refuses one that is a slip."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from signoff.inputs.columns.column import Column
from signoff.inputs.columns.times import DAY, Clock, day_at
from signoff.metrics.core.cases import Floats, Ints

# In days. A gap is long if it is three times the usual one, within these limits.
_SHORTEST_GAP, _LONGEST_GAP = 31, 180
_A_YEAR = 300  # days; a gap that a mistyped year leaves, and hardly anything else
# The most of the rows that can be strays, after a long gap and after that of a year.
_FEW, _FEW_AFTER_A_YEAR = 0.01, 0.05


class Calendar:
    """Counts one source's rows on each day."""

    def __init__(self, whole_column: Callable[[], Iterator[Column]]) -> None:
        self._whole_column, self.clock = whole_column, Clock(whole_column)
        self._rows = Counter[int]()
        self.last = -math.inf

    def add(self, times: Floats, repeats: Ints | None = None) -> None:
        dated = ~np.isnan(times)
        if not dated.any():
            return
        days = np.floor(times[dated] / DAY).astype(np.int64)
        rows = np.bincount(days - days.min(), None if repeats is None else repeats[dated])
        first, self.last = int(days.min()), max(self.last, float(np.nanmax(times)))
        self._rows.update({first + int(at): int(rows[at]) for at in np.flatnonzero(rows)})

    def refuse_strays(self, other_remedy: str = "") -> None:
        """Refuse a few rows dated long after the rest, which would make young labels look final."""
        if (day := self._last_day_before_strays()) is None:
            return
        for column in self._whole_column():
            times = self.clock.read(column)
            column.refuse(
                np.minimum(times.instants, times.written) >= (day + 2) * DAY,  # in any zone
                f"has a few times long after the others, which end on {day_at(day * DAY)}",
                f"`label_delay` counts back from the last time. Correct or remove them{other_remedy}.",
            )

    def _last_day_before_strays(self) -> int | None:
        days = sorted(self._rows)
        gaps, total = np.diff(days), self._rows.total()
        later = total - np.cumsum([self._rows[day] for day in days])[:-1]
        for at in np.flatnonzero(gaps > _SHORTEST_GAP):
            usual = float(np.median(gaps[:at])) if at else 0
            is_long = gaps[at] > min(3 * usual, _LONGEST_GAP)
            are_few = later[at] <= total * (_FEW_AFTER_A_YEAR if gaps[at] > _A_YEAR else _FEW)
            is_alone = later[at] == 1 and gaps[at] > max(3 * usual, _A_YEAR)
            if (is_long and are_few) or is_alone:
                return days[at]
        return None

"""Divides one source's rows into weeks, months or quarters. Each is then read like a file of its own."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, filtered, length, rows_in, stacked_batches, taken
from signoff.inputs.columns.roles import NOT_DUE, UNPLACED, Needs, find_columns, is_label, needs_of, present
from signoff.inputs.columns.times import DAY, Calendar, Times, day_at, seconds_at
from signoff.inputs.columns.times import Every as Every
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.sources import Held, Source
from signoff.inputs.messages import FILL_OR_DROP
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.divide import Division, calendar_of
from signoff.inputs.rows.load import is_spark_frame, open_source
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.validate import LabelUse
from signoff.metrics.core.cases import Floats, Ints, Mask
from signoff.phrases import counted

MAX_PERIODS = 260
MAX_ROWS = 50_000_000  # they are all held, until each period is read
_FIRST_MONDAY = date(1969, 12, 29)


@dataclass(frozen=True, kw_only=True)
class PeriodRows:
    """The rows of one week, month, quarter or batch."""

    name: str
    days: tuple[str, str] | None  # of its first and its last row, as they are written
    labels_due: str | None  # the day on which they all will be, if that is still to come
    records: int
    is_due: bool  # at least half of its rows are
    source: Source
    config: Config
    files: tuple[SourceFile, ...]
    together: AnyTarget | None = None

    def read(self, *, labels: Literal["due", "all", "none"], by_class: bool = True) -> Dataset:
        """Read the rows with these of their labels. Those that then have none are in `left_out`.

        `prevalence` weighs the rows only if `by_class`, and both classes have labels.
        """
        use = LabelUse(used=labels, optional=True, by_class=by_class)
        dataset = Reading([self.source], self.config, use, together=self.together).dataset()
        return replace(dataset, first=replace(dataset.first, files=self.files), files=self.files, timing=None)


@dataclass(frozen=True, kw_only=True)
class Divided:
    periods: Iterator[PeriodRows]  # from the earliest; each is let go once it has been taken
    files: tuple[SourceFile, ...]
    notes: tuple[str, ...]
    undated: int  # rows left out for want of a time
    has_labels: bool = True  # the column is there


def divided(
    data: object,
    config: Config,
    *,
    every: Every,
    batch: str | None,
    as_of: str | None,
    progress: Callable[[str], None],
    together: AnyTarget | None = None,
) -> Divided:
    """Divide rows into periods, or take them as the one period `batch`. Labels are due as of that day."""
    needs, delay = dict(together.needs) if together else needs_of(config), config.data.label_delay
    may_be_undated = bool(batch) and delay is None  # one batch needs dates only to say whose labels are due
    # A Spark frame's columns are sought as it is opened, which is too soon for `_Sorter.sides` to drop one.
    is_sought_early = may_be_undated and "time" in needs and is_spark_frame(data)
    if is_sought_early and not has_column(data, config, needs["time"]):
        del needs["time"]
    with closing(Hasher()) as hasher:
        source = open_source(data, "data", Path(), config, False, hasher, needs)
        sorter = _Sorter(source, needs, config, None if batch else every, as_of)
        for columns, times, sides in sorter.sides(may_be_undated):
            sorter.add(columns, times, sides[0] if sides else None)
            progress(f"Reading {source.name}: {sorter.rows:,} rows")
        if delay and not as_of:
            sorter.calendar.refuse_strays(", or give the day of the labels with --as-of")
        files = tuple(file for path, file in hasher.files() if path in source.scored_from)
    if not sorter.parts:
        raise DataError(f"{source.name}: there are no {'dated ' if sorter.rows else ''}rows to check.")
    # They are no cases, so they are no part of the workload either.
    ignored = [f"{counted(rows, 'row')} left out by `ignore`." for rows in sorter.division.ignored if rows]
    return Divided(
        periods=(replace(each, together=together) for each in sorter.periods(batch, files)),
        files=files,
        notes=(*dict.fromkeys(source.notes), *ignored),
        undated=sorter.undated,
        has_labels="label" in needs,
    )


def has_column(data: Any, config: Config, name: str) -> bool:
    """Say whether a source has a column. Any other fault is left for its reading to name."""
    with closing(Hasher()) as hasher, suppress(DataError):
        if is_spark_frame(data):
            find_columns({"baseline": name}, data.columns, "")
        else:
            next(open_source(data, "data", Path(), config, False, hasher).batches({"baseline": name}), None)
        return True
    return False


class _Sorter:
    """Holds each period's rows until it is read."""

    def __init__(
        self, source: Source, needs: Needs, config: Config, every: Every | None, as_of: str | None
    ) -> None:
        self._source, self._needs, self._config = source, needs, config
        self._every, self._as_of, self._delay = every, as_of, config.data.label_delay
        self.division = Division(source, needs, config.data)
        self.calendar = Calendar(lambda: self.division.whole_column("time"))
        source.keep_periods_apart(every)
        if source.is_tallied and self._delay is not None:  # Spark must know beforehand which rows are due
            self.calendar = self.calendar if as_of else calendar_of(source, needs, config.data)
            source.settled_until = self._due_until
        self.parts: dict[int, list[Batch]] = defaultdict(list)
        self._spans: dict[int, tuple[float, float]] = {}
        self.rows = self.undated = 0
        self._unplaced: list[Batch] = []  # the undated rows, if they count as the worst case

    @property
    def _due_until(self) -> float:
        today = seconds_at(self._as_of) + DAY - 1e-3 if self._as_of else self.calendar.last
        return today - (self._delay or 0) * DAY

    def sides(self, may_be_undated: bool) -> Iterator[tuple[Batch, Times | None, list[Mask] | None]]:
        """Yield the division's batches, without the labels or the times if the source may lack them."""
        try:
            yield from self.division.sides()
        except DataError:
            header = self._source.header
            optional = {role for role in self._needs if is_label(role) or (may_be_undated and role == "time")}
            absent = optional - present(self._needs, header).keys()
            if self.rows or not (header and absent):
                raise
            for role in absent:
                del self._needs[role]
            yield from self.division.sides()

    def add(self, columns: Batch, read: Times | None, are_cases: Mask | None) -> None:
        kept = np.ones(length(columns), bool) if are_cases is None else are_cases
        self.rows += rows_in(columns, kept)
        if self.rows > MAX_ROWS and not self._source.is_tallied:
            raise DataError(
                f"{self._source.name}: more than {MAX_ROWS:,} rows. Check fewer periods at a time, "
                "or merge like rows and name their number as `count`."
            )
        if read is not None:
            self._add_dated(columns, read, self._dated(columns, read, kept))
        elif kept.any():
            self.parts[0].append(filtered(columns, kept))

    def _dated(self, columns: Batch, read: Times, kept: Mask) -> Mask:
        """Return which of the kept rows have a time, and refuse or count the others."""
        time, undated = columns["time"], kept & np.isnan(read.written)
        if self._every == "week" and read.rest is not None:
            time.refuse(
                kept & (read.rest > 0), "has months, which fall in no one week", "Check month by month."
            )
        if self._config.data.missing == "refuse":
            time.refuse(undated, "is missing", FILL_OR_DROP)
        self.undated += rows_in(columns, undated)
        if self._config.data.missing == "drop" and undated.any():
            rows = filtered(columns, undated)
            if ids := rows.get("id"):  # an id may recur in other periods
                rows["id"] = replace(ids, values=ids.values.clear(len(ids.values)))
            self._unplaced.append(rows)
        return kept & ~undated

    def _add_dated(self, columns: Batch, read: Times, kept: Mask) -> None:
        """Sort rows into their periods by the time as it is written, with a month at its end."""
        if not kept.any():
            return
        time, earliest = columns.pop("time"), columns.pop("earliest", None)
        # Spark sends alike rows as one, with the first and last of their times.
        starts = self.division.clock.read(earliest).written if earliest else read.written
        ends = read.written if read.rest is None else read.written + read.rest
        if self._delay is not None:
            columns["time"] = replace(time, values=pl.Series(ends))
            if not self._source.is_tallied:
                self.calendar.add(starts[kept])
        numbers = _numbered(starts[kept], self._every)
        if not kept.all() or (numbers[1:] < numbers[:-1]).any():
            order = np.argsort((numbers - numbers.min()).astype(np.uint16), kind="stable")
            numbers, rows = numbers[order], order if kept.all() else np.flatnonzero(kept)[order]
            columns = taken(columns, rows)
            starts, ends = starts[rows], ends[rows]
        edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(numbers)]
        for own in map(slice, edges, edges[1:]):
            number = int(numbers[own.start])
            self.parts[number].append({role: column[own] for role, column in columns.items()})
            first, last = self._spans.get(number, (math.inf, -math.inf))
            self._spans[number] = min(first, starts[own].min()), max(last, ends[own].max())
        if len(self.parts) > MAX_PERIODS:
            raise DataError(
                f"{self._source.name}: its rows fall in more than {MAX_PERIODS} {self._every}s. "
                f"Check a shorter stretch{', or month by month' if self._every == 'week' else ''}."
            )

    def periods(self, batch: str | None, files: tuple[SourceFile, ...]) -> Iterator[PeriodRows]:
        for number in sorted(self.parts):
            name, span = batch or _named(number, self._every), self._spans.get(number)
            columns, waiting = stacked_batches(self.parts.pop(number)), 0
            records = rows_in(columns, np.ones(length(columns), bool))
            if (time := columns.pop("time", None)) and (not_due := time.values > self._due_until).any():
                columns[NOT_DUE] = replace(time, values=not_due)
                waiting = rows_in(columns, not_due.to_numpy())
            if self._unplaced:
                columns = _with_undated(columns, stacked_batches(self._unplaced))
            yield PeriodRows(
                name=name,
                days=span and (day_at(span[0]), day_at(span[1])),
                labels_due=day_at(span[1] + (self._delay or 0) * DAY) if span and waiting else None,
                records=records,
                is_due=2 * waiting <= records,
                source=Held(f"{self._source.name}, in {name}", columns, self._source),
                config=self._config,
                files=files,
            )


def _with_undated(columns: Batch, undated: Batch) -> Batch:
    """Return a period's rows followed by the undated ones, which are marked as such."""

    def tag(rows: Batch, value: bool) -> Column:
        return replace(rows["label"], values=pl.repeat(value, length(rows), eager=True), original=None)

    tags = {NOT_DUE: tag(undated, False), UNPLACED: tag(undated, True)}
    return stacked_batches([columns | {UNPLACED: tag(columns, False)}, undated | tags])


def _numbered(times: Floats, every: Every | None) -> Ints:
    """Count the months or quarters since January 1970, or the weeks since the Monday before."""
    if every is None:
        return np.zeros(len(times), np.int64)
    days = np.floor(times / DAY).astype(np.int64)
    if every == "week":
        return (days + 3) // 7
    first = days.min()
    months = np.arange(first, days.max() + 1).astype("datetime64[D]").astype("datetime64[M]")
    numbers = months.astype(np.int64) // (3 if every == "quarter" else 1)
    return np.asarray(numbers[days - first])


def _named(number: int, every: Every | None) -> str:
    """Name a period by its number.

    >>> _named(688, "month"), _named(2974, "week")
    ('2027-05', '2026-W53')
    """
    if every == "quarter":
        return f"{1970 + number // 4}-Q{number % 4 + 1}"
    if every == "month":
        return f"{1970 + number // 12}-{number % 12 + 1:02}"
    year, week, _ = (_FIRST_MONDAY + timedelta(weeks=number)).isocalendar()
    return f"{year}-W{week:02}"

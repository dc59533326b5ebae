"""Divides one source's rows into months or weeks, each of which is then read like a file of its own."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.calendar import Calendar
from signoff.inputs.columns.column import Batch, stacked_batches
from signoff.inputs.columns.gaps import blanked
from signoff.inputs.columns.labels import NamedClasses, blank_is_a_class
from signoff.inputs.columns.roles import Needs, folded, needs_of
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_text, without
from signoff.inputs.columns.times import DAY, day_at, seconds_at
from signoff.inputs.config.data import Data
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile
from signoff.inputs.formats.files import Hasher
from signoff.inputs.formats.sources import Source
from signoff.inputs.labelled import Held, read_whole
from signoff.inputs.load import open_source
from signoff.metrics.core.cases import Floats, Ints
from signoff.phrases import counted

Every: TypeAlias = Literal["month", "week"]

MAX_PERIODS = 260
MAX_ROWS = 50_000_000  # they are all held, until each period is read
_FIRST_MONDAY = date(1969, 12, 29)


class Rows(Held):
    """Those of one period."""

    def __init__(self, whole: Source, name: str, columns: Batch, data: Data) -> None:
        super().__init__(name, columns)
        self._whole, self._data, self.header = whole, data, whole.header

    def ahead_of(self, role: str, needs: Needs) -> Iterator[Batch]:
        """Yield the rows of every period, as any of them may settle how a column is written."""
        return self._whole.ahead_of(role, needs)

    def __len__(self) -> int:
        return len(self._columns["label"].places)

    def read(self, config: Config) -> Dataset:
        with closing(Hasher()) as hasher:
            return read_whole(self, config, hasher)

    @property
    def has_labels(self) -> bool:
        labels = as_class(self._columns["label"].values.unique())
        has_blank_class = labels.has_nulls() and blank_is_a_class(self._data)
        return has_blank_class or bool(without(labels, NO_VALUE).count())

    def until(self, seconds: float) -> "Rows":
        early = self._columns["time"].values.to_numpy() <= seconds
        if early.all():
            return self
        return self._with({role: column.filter(early) for role, column in self._columns.items()})

    def labelled_alike(self, config: Config) -> "Rows":
        """With a label that every reader accepts, for what can be measured without one."""
        data, label = config.data, self._columns["label"]
        if data.task == "selective" and data.prediction:
            values = self._columns["prediction"].values
        else:
            word = next(iter(data.probabilities or ()), None) or next(iter(data.positives), "1")
            values = pl.Series([word], dtype=pl.Categorical(pl.Categories.random()))
            values = values.new_from_index(0, len(self))
        return self._with(self._columns | {"label": replace(label, values=values, original=None)})

    def _with(self, columns: Batch) -> "Rows":
        return Rows(self._whole, self.name, columns, self._data)


@dataclass(frozen=True, kw_only=True)
class Period:
    name: str
    days: tuple[str, str] | None  # of its first and its last row, as they are written
    rows: Rows
    settled: Rows | None  # those whose labels are due, if there are any
    labels_due: str | None  # the day on which they all will be, if that is still to come


@dataclass(frozen=True, kw_only=True)
class Divided:
    periods: Iterator[Period]  # from the earliest; each is let go once it has been taken
    files: tuple[SourceFile, ...]
    notes: tuple[str, ...]
    undated: int  # rows left out under missing = "drop"


def divided(
    data: object,
    config: Config,
    *,
    every: Every,
    batch: str | None,
    as_of: str | None,
    progress: Callable[[str], None],
) -> Divided:
    """With `batch`, all the rows are one period of that name. Labels are as they stood on the day `as_of`."""
    with closing(Hasher()) as hasher:
        source = open_source(data, "data", Path(), config, False, hasher)
        if source.is_spark:
            raise ConfigError(
                "A check cannot divide a Spark frame. Group it by day, score and label, name the size of "
                "each group as `count`, and pass its toArrow()."
            )
        sorter = _Sorter(source, config, None if batch else every)
        for columns in sorter.batches():
            sorter.add(columns)
            progress(f"Reading {source.name}: {sorter.rows:,} rows")
        if config.data.label_delay and not as_of:
            sorter.calendar.refuse_strays(", or give the day of the labels with --as-of")
        files = tuple(file for path, file in hasher.files() if path in source.scored_from)
    if not sorter.parts:
        raise DataError(f"{source.name}: there are no {'dated ' if sorter.rows else ''}rows to check.")
    ignored = [f"{counted(sorter.ignored, 'row')} left out by `ignore`."] if sorter.ignored else []
    return Divided(
        periods=sorter.periods(batch, as_of),
        files=files,
        notes=(*dict.fromkeys(source.notes), *ignored),
        undated=sorter.undated,
    )


def has_column(data: object, config: Config, name: str) -> bool:
    """Any other fault of the source is left for its reading to name."""
    with closing(Hasher()) as hasher, suppress(DataError):
        next(open_source(data, "data", Path(), config, False, hasher).batches({"baseline": name}), None)
        return True
    return False


class _Sorter:
    def __init__(self, source: Source, config: Config, every: Every | None) -> None:
        self._source, self._needs, self._data, self._every = source, needs_of(config), config.data, every
        self.calendar = Calendar(lambda: source.whole_column("time", self._needs, self._data))
        self.parts: dict[int, list[Batch]] = defaultdict(list)
        self._spans: dict[int, tuple[float, float]] = {}
        self.rows = self.undated = self.ignored = 0

    def batches(self) -> Iterator[Batch]:
        """One batch needs no dates, unless they say whose labels are due."""
        try:
            yield from self._source.batches(self._needs)
        except DataError:
            needed = self._every or self._data.label_delay is not None
            time = self._needs.get("time")
            if needed or self.rows or not time or folded(time) in map(folded, self._source.header):
                raise
            del self._needs["time"]
            yield from self._source.batches(self._needs)

    def add(self, columns: Batch) -> None:
        columns = blanked(columns, self._data)
        if self._data.ignore:
            columns = self._not_ignored(columns)
        self.rows += len(columns["label"].places)
        if self.rows > MAX_ROWS:
            raise DataError(
                f"{self._source.name}: more than {MAX_ROWS:,} rows. Check fewer periods at a time, "
                "or merge like rows and name their number as `count`."
            )
        if not len(columns["label"].places):
            return
        if "time" not in columns:
            self.parts[0].append(columns)
            return
        columns, times, ends = self._dated(columns)
        if not len(times):
            return
        numbers = _numbered(times, self._every)
        order = np.argsort((numbers - numbers.min()).astype(np.uint16), kind="stable")
        if (numbers[1:] < numbers[:-1]).any():
            columns = {role: column.take(order) for role, column in columns.items()}
            numbers, times, ends = numbers[order], times[order], ends[order]
        starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(numbers)], strict=True):
            self._keep(
                int(numbers[start]),
                columns,
                slice(start, stop),
                times[start:stop].min(),
                ends[start:stop].max(),
            )

    def _not_ignored(self, columns: Batch) -> Batch:
        """They are no cases, so they are no part of the workload either."""
        named, labels = NamedClasses(self._data), as_text(columns["label"].values)
        distinct = labels.unique().drop_nulls()
        is_named = [value is not None and named.key(value) in named.ignored for value in as_class(distinct)]
        ignored = labels.is_in(distinct.filter(is_named).implode()).fill_null(False).to_numpy()
        self.ignored += int(ignored.sum())
        return {role: column.filter(~ignored) for role, column in columns.items()}

    def _dated(self, columns: Batch) -> tuple[Batch, Floats, Floats]:
        """Return the rows that have a time, with that time as it is written, and with a month at its end."""
        time = columns["time"]
        read = self.calendar.clock.read(time)
        times, ends = read.written, read.written if read.rest is None else read.written + read.rest
        if self._every == "week" and read.rest is not None:
            raise time.fault(read.rest > 0, "has months, which fall in no one week", "Check month by month.")
        columns = {role: column for role, column in columns.items() if role != "time"}
        if self._data.label_delay is not None:
            columns["time"] = replace(time, values=pl.Series(ends))
            self.calendar.add(times)
        undated = np.isnan(times)
        if not undated.any():
            return columns, times, ends
        if self._data.missing == "refuse":
            remedy = 'Fill it in, or set missing = "drop" in [data] to leave such rows out.'
            raise time.fault(undated, "is missing", remedy)
        self.undated += int(undated.sum())
        return (
            {role: column.filter(~undated) for role, column in columns.items()},
            times[~undated],
            ends[~undated],
        )

    def _keep(self, number: int, columns: Batch, rows: slice, start: float, end: float) -> None:
        self.parts[number].append({role: column[rows] for role, column in columns.items()})
        first, last = self._spans.get(number, (math.inf, -math.inf))
        self._spans[number] = min(first, start), max(last, end)
        if len(self.parts) > MAX_PERIODS:
            raise DataError(
                f"{self._source.name}: its rows fall in more than {MAX_PERIODS} {self._every}s. "
                f"Check a shorter stretch{', or month by month' if self._every == 'week' else ''}."
            )

    def periods(self, batch: str | None, as_of: str | None) -> Iterator[Period]:
        delay = self._data.label_delay
        today = seconds_at(as_of) + DAY - 1e-3 if as_of else self.calendar.last
        for number in sorted(self.parts):
            name, span = batch or _named(number, self._every), self._spans.get(number)
            rows = Rows(
                self._source,
                f"{self._source.name}, in {name}",
                stacked_batches(self.parts.pop(number)),
                self._data,
            )
            settled = rows if delay is None else rows.until(today - delay * DAY)
            yield Period(
                name=name,
                days=span and (day_at(span[0]), day_at(span[1])),
                rows=rows,
                settled=settled or None,
                labels_due=day_at(span[1] + (delay or 0) * DAY) if span and settled is not rows else None,
            )


def _numbered(times: Floats, every: Every | None) -> Ints:
    """Months since January 1970, or weeks since the Monday before."""
    if every is None:
        return np.zeros(len(times), np.int64)
    days = np.floor(times / DAY).astype(np.int64)
    if every == "week":
        return (days + 3) // 7
    first = days.min()
    months = np.arange(first, days.max() + 1).astype("datetime64[D]").astype("datetime64[M]")
    return np.asarray(months.astype(np.int64)[days - first])


def _named(number: int, every: Every | None) -> str:
    """
    >>> _named(688, "month"), _named(2974, "week")
    ('2027-05', '2026-W53')
    """
    if every == "month":
        return f"{1970 + number // 12}-{number % 12 + 1:02}"
    year, week, _ = (_FIRST_MONDAY + timedelta(weeks=number)).isocalendar()
    return f"{year}-W{week:02}"

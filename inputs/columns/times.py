"""Reads dates and timestamps as people save them. A time with no zone is taken to be in UTC."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.texts import NO_VALUE, as_text, without
from signoff.metrics.core.cases import Floats, Ints, Mask

Every: TypeAlias = Literal["month", "week", "quarter"]

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = ("%Y-%m-%d %H:%M:%S{}", "%Y-%m-%dT%H:%M:%S{}", "%Y-%m-%dT%H:%M:%S{}Z")
# Each is several times quicker than the next: a fixed width, a fraction of any length, and any layout.
_FIXED = ("%Y-%m-%d", *(layout.format(fraction) for layout in _ISO for fraction in ("", ".%3f", ".%6f")))
_ANY_FRACTION = tuple(layout.format("%.f") for layout in _ISO)
_PARTS = (
    r"(?i)^(?<date>.+?)(?:[T ,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:\.\d+)?))?"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours_ahead>\d\d):?(?<minutes_ahead>\d\d)?)?)?$"
)
# The shape of a date whose separators are dashes, and how to read it.
_PLAIN = (
    (r"^\d{4}-\d\d?-\d\d?$", "%Y-%m-%d"),
    (r"^\d{8}$", "%Y%m%d"),
    (r"^\d\d?-[A-Za-z]+-\d{4}$", "%d-%B-%Y"),
    (r"^\d\d?-[A-Za-z]+-\d\d$", "%d-%B-%y"),
    (r"^[A-Za-z]+-\d\d?-\d{4}$", "%B-%d-%Y"),
)
_MONTHS = (
    (r"^\d{4}-\d\d?$", "%Y-%m"),
    (r"^(19|20)\d{4}$", "%Y%m"),
    (r"^\d{4}M\d\d?$", "%YM%m"),
    (r"^\d\d?-\d{4}$", "%m-%Y"),
    (r"^[A-Za-z]+-\d{4}$", "%B-%Y"),
    (r"^\d{4}-[A-Za-z]+$", "%Y-%B"),
)
_DIGITS_TO_HOUR = r"^((?:19|20)\d{6})[T _-]?(\d\d)(?:(\d\d)(?:(\d\d)(?:\.?(\d{3,9}))?)?)?(Z|[+-]\d{4})?$"
# The seconds from 1980 to 2039. Other digits are likelier a date, as 2602150930 is.
_COUNTED_FROM, _COUNTED_UNTIL = 3.2e8, 2.2e9
_MIDNIGHT = r"^\d{4}-\d\d-\d\d([T ]00:00:00(\.0+)?)?$"
_LONG_YEAR, _SHORT_YEAR = r"^\d\d?-\d\d?-\d{4}$", r"^\d\d?-\d\d?-\d\d$"
_ORDERS = {
    "day first": ((_LONG_YEAR, "%d-%m-%Y"), (_SHORT_YEAR, "%d-%m-%y")),
    "month first": ((_LONG_YEAR, "%m-%d-%Y"), (_SHORT_YEAR, "%m-%d-%y")),
    "year first": ((r"^\d\d-\d\d-\d\d$", "%y-%m-%d"),),
}
_IN_DOUBT = r"^\d\d?[-/. ]\d\d?[-/. ]\d\d"
_REMEDY = "Write it like 2026-10-01 or 2026-10-01 14:30:00."
# The shape of a value that is no date, with the cause and the remedy.
_MISTAKES = (
    (
        r"^[2-6]\d{4}([.,]\d+)?$",
        "looks like a spreadsheet's serial dates, which count days",
        "Format the column as dates, like 2026-10-01, and save it again.",
    ),
    (
        r"^([A-Za-z]{3,9}[-/. ]\d\d?|\d\d?[-/. ][A-Za-z]{3,9})$",
        "is ambiguous, as its number could be a day or a year",
        "Write the year in full, like 2026-10 or 2026-10-01.",
    ),
    (r"^\d{9,}$", "is neither a date nor a count of seconds since 1970", _REMEDY),
)
# In days. A gap is long if it is three times the usual one, within these limits.
_SHORTEST_GAP, _LONGEST_GAP = 31, 180
_A_YEAR = 300  # days; a gap that a mistyped year leaves, and hardly anything else
# The most of the rows that can be strays, after a long gap and after that of a year.
_FEW, _FEW_AFTER_A_YEAR = 0.01, 0.05


def seconds_at(moment: str) -> float:
    return (datetime.fromisoformat(moment).replace(tzinfo=UTC) - _EPOCH).total_seconds()


def day_at(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).date().isoformat()


def is_midnight(timestamps: pl.Series) -> bool:
    """Return whether each of these timestamps, as text, is only a date."""
    return timestamps.str.contains(_MIDNIGHT).all()


def as_timestamp_key(timestamps: pl.Series, *, as_date: bool) -> pl.Series:
    """Spell timestamps of any unit as pandas and Spark write them into a text file.

    >>> as_timestamp_key(pl.Series(["2026-10-01T14:30:00.000", "2026-10-01"]), as_date=False).to_list()
    ['2026-10-01 14:30:00', '2026-10-01 00:00:00']
    """
    if as_date:
        return timestamps.str.head(10)
    texts = timestamps.str.replace(r"^(\d{4}-\d\d-\d\d)$", "$1 00:00:00").str.replace(r"(\d)T", "$1 ")
    return texts.str.replace(r"(?:(\.\d*[1-9])|\.)0*([+-]|$)", "$1$2")


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, and NaN where the value is missing. A month is at its first day."""

    instants: Floats  # in UTC
    written: Floats  # by the clock of each time's own zone
    rest: Floats | None = None  # from a month's first day to its last; None if no value is a month

    @property
    def ends(self) -> Floats:
        """Return the instants with each month at its last day."""
        return self.instants if self.rest is None else self.instants + self.rest


class Clock:
    """One column of one source. The order of day and month is settled by all of its rows."""

    def __init__(self, whole_column: Callable[[], Iterator[Column]]) -> None:
        self._whole_column = whole_column
        self._usual_layout: str | None = None  # one that has read a whole batch

    def read(self, column: Column) -> Times:
        values = column.values
        if values.dtype in (pl.Date, pl.Datetime):
            instants, has_zone = _seconds(values), getattr(values.dtype, "time_zone", None)
            times = Times(instants, _seconds(values.dt.replace_time_zone(None)) if has_zone else instants)
        elif (seconds := self._as_usual(values)) is not None:
            times = Times(seconds, seconds)
        else:
            values = without(as_text(values), (*NO_VALUE, "NaT"))
            times = self._parsed(values)
        sane = (times.instants >= seconds_at("1900-01-01")) & (times.instants < seconds_at("2200-01-01"))
        if (bad := values.is_not_null().to_numpy() & ~sane).any():
            raise _no_date(column, bad)
        return times

    def _as_usual(self, values: pl.Series) -> Floats | None:
        """Return the seconds if the usual layout reads every value, so that none needs to be tidied."""
        if self._usual_layout is None or values.dtype != pl.String:
            return None
        seconds = _seconds(_by_layout(values, self._usual_layout))
        if (seconds >= seconds_at("1900-01-01")).all():
            return seconds
        self._usual_layout = None
        return None

    def _parsed(self, texts: pl.Series) -> Times:
        seconds = np.full(len(texts), np.nan)
        left, others = texts.is_not_null().arg_true().to_numpy(), texts.drop_nulls()
        first = others.head(1)
        for layout in (*_FIXED, *_ANY_FRACTION):
            if len(left) and _by_layout(first, layout).count():
                seconds[left] = found = _seconds(_by_layout(others, layout))
                unread = ~(found >= seconds_at("1900-01-01"))  # or it was no year that came first
                left, others = left[unread], others.filter(unread)
                if len(found) == len(texts) and not len(left):
                    self._usual_layout = layout
        if not len(left):
            return Times(seconds, seconds)
        if others.str.contains(_DIGITS_TO_HOUR).any() and self._digits_are_dates:
            others = _with_colons(others)
        parts = _any_layout(others, self._order if others.str.contains(_IN_DOUBT).any() else None)
        ahead, rest = np.zeros(len(texts)), np.zeros(len(texts))
        seconds[left], ahead[left], rest[left] = parts["written"], parts["ahead"], parts["rest"]
        return Times(seconds - ahead, seconds, rest if rest.any() else None)

    @cached_property
    def _digits_are_dates(self) -> bool:
        """Tell 2026021509 from a count of seconds, of which about one in a hundred reads as a date."""
        dates = total = 0
        for column in self._whole_column():
            texts = as_text(column.values).drop_nulls()
            texts = texts.filter(texts.str.contains(_DIGITS_TO_HOUR) | texts.str.contains(r"^\d{9,}$"))
            shaped = texts.filter(texts.str.contains(_DIGITS_TO_HOUR))
            dates += _any_layout(_with_colons(shaped), None)["written"].count()
            total += len(texts)
            if total >= 1000:
                break
        return 2 * dates >= total

    @cached_property
    def _order(self) -> str:
        possible, doubt = list(_ORDERS), None
        for column in self._whole_column():
            texts = as_text(column.values)
            column = column.take(texts.str.contains(_IN_DOUBT).fill_null(False).arg_true().to_numpy())
            texts = as_text(column.values)
            if texts.str.contains(r"^\d\d?\.").any():  # dots go with the day first
                possible = possible[:1]
            readings = {order: _any_layout(texts, order)["written"].to_numpy() for order in possible}
            fitting = [order for order in possible if not np.isnan(readings[order]).any()]
            if not fitting:
                likeliest = min(readings.values(), key=lambda seconds: np.isnan(seconds).sum())
                raise column.fault(np.isnan(likeliest), "is not a date like the others", _REMEDY)
            possible = fitting
            if not doubt and (differ := np.ptp([readings[order] for order in possible], axis=0) > 0).any():
                doubt = column, differ
        if doubt and len(possible) > 1:
            short_year = "year first" in possible
            cause = (
                "its year could be first or last"
                if short_year
                else "its day and month could be in either order"
            )
            raise doubt[0].fault(doubt[1], f"is ambiguous, as {cause}", _REMEDY)
        return possible[0]


def _no_date(column: Column, bad: Mask) -> DataError:
    texts = as_text(column.values)
    for shape, cause, remedy in _MISTAKES:
        if (alike := texts.str.contains(shape).fill_null(False).to_numpy() & bad)[bad.argmax()]:
            return column.fault(alike, cause, remedy)
    return column.fault(bad, "is not a date", _REMEDY)


def _with_colons(texts: pl.Series) -> pl.Series:
    """Write 2026021509 as 20260215 09:00:00, and leave other text as it is."""
    day, hour, minute, second, fraction, zone = texts.str.extract_groups(_DIGITS_TO_HOUR).struct.unnest()
    clock = hour + ":" + minute.fill_null("00") + ":" + second.fill_null("00") + "." + fraction.fill_null("0")
    return (day + " " + clock + zone.fill_null("")).fill_null(texts)


def _by_layout(texts: pl.Series, layout: str) -> pl.Series:
    return texts.str.to_datetime(layout, strict=False, time_unit="us", cache=False)


def _seconds(times: pl.Series) -> Floats:
    return np.asarray(times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _any_layout(texts: pl.Series, order: str | None) -> pl.DataFrame:
    """Return, in seconds, each time as `written`, how far its zone is `ahead`, and the `rest` of a month."""
    date, half = pl.col("date").str.replace_all(r"[-/., ]+", "-"), pl.col("half").str.to_uppercase()
    days = pl.coalesce(
        pl.when(date.str.contains(shape)).then(date).str.to_date(layout, strict=False)
        for shape, layout in (*_PLAIN, *_ORDERS.get(order or "", ()))
    )
    months = pl.coalesce(
        (pl.when(date.str.contains(shape), pl.col("hour").is_null()).then(date) + "-1").str.to_date(
            f"{layout}-%d", strict=False
        )
        for shape, layout in _MONTHS
    )

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "PM"))
    ahead = (60 * number("hours_ahead") + number("minutes_ahead")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    clock = 60 * (60 * hour + number("minute")) + number("second")
    # A count since 1970, in seconds or in thousandths of them, or finer still.
    count = number("date")
    in_seconds = count / 1000 ** ((count.log10() - 8) / 3).floor()
    counted = pl.when(count >= 1e8, in_seconds.is_between(_COUNTED_FROM, _COUNTED_UNTIL)).then(in_seconds)
    parts = texts.str.extract_groups(_PARTS).struct.unnest()
    parts = parts.with_columns(day=days, counted=counted)
    if parts.select((pl.col("day").is_null() & pl.col("counted").is_null()).any()).item():
        parts = parts.with_columns(month=months)
    else:  # which spares the search for months
        parts = parts.with_columns(month=pl.lit(None, pl.Date))
    month = pl.col("month")
    return parts.select(
        written=pl.coalesce(pl.coalesce("day", month).dt.epoch("d") * float(DAY) + clock, "counted"),
        ahead=60 * ahead,
        rest=((month.dt.days_in_month().cast(pl.Float64) - 1) * DAY).fill_null(0),
    )


class Calendar:
    """Counts one source's rows on each day."""

    def __init__(self, whole_column: Callable[[], Iterator[Column]]) -> None:
        self._whole_column, self.clock = whole_column, Clock(whole_column)
        self._rows = Counter[int]()
        self.first, self.last = math.inf, -math.inf

    def add(self, times: Floats, repeats: Ints | None = None) -> None:
        dated = ~np.isnan(times)
        if not dated.any():
            return
        days = np.floor(times[dated] / DAY).astype(np.int64)
        rows = np.bincount(days - days.min(), None if repeats is None else repeats[dated])
        first, self.last = int(days.min()), max(self.last, float(np.nanmax(times)))
        self.first = min(self.first, float(np.nanmin(times)))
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

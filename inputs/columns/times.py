"""Reads dates and timestamps as people save them. A time with no zone is taken to be in UTC."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Column
from signoff.inputs.columns.texts import NO_VALUE, as_text, without
from signoff.metrics.core.cases import Floats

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
_LONG_YEAR, _SHORT_YEAR = r"^\d\d?-\d\d?-\d{4}$", r"^\d\d?-\d\d?-\d\d$"
_ORDERS = {
    "day first": ((_LONG_YEAR, "%d-%m-%Y"), (_SHORT_YEAR, "%d-%m-%y")),
    "month first": ((_LONG_YEAR, "%m-%d-%Y"), (_SHORT_YEAR, "%m-%d-%y")),
    "year first": ((r"^\d\d-\d\d-\d\d$", "%y-%m-%d"),),
}
_IN_DOUBT = r"^\d\d?[-/. ]\d\d?[-/. ]\d\d"
_REMEDY = "Write it like 2026-10-01 or 2026-10-01 14:30:00."


def seconds_at(moment: str) -> float:
    return (datetime.fromisoformat(moment).replace(tzinfo=UTC) - _EPOCH).total_seconds()


def day_at(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).date().isoformat()


class Clock:
    """One column of one source. The order of day and month is settled by all of its rows."""

    def __init__(self, whole_column: Callable[[], Iterator[Column]]) -> None:
        self._whole_column = whole_column

    def read(self, column: Column) -> Floats:
        """Seconds since 1970, and NaN where the value is missing."""
        if column.values.dtype in (pl.Date, pl.Datetime):
            seconds, present = _seconds(column.values), column.values.is_not_null().to_numpy()
        else:
            texts = without(as_text(column.values), (*NO_VALUE, "NaT"))
            seconds, present = self._parsed(texts), texts.is_not_null().to_numpy()
        sane = (seconds >= seconds_at("1900-01-01")) & (seconds < seconds_at("2200-01-01"))
        column.refuse(present & ~sane, "is not a date", _REMEDY)
        return seconds

    def _parsed(self, texts: pl.Series) -> Floats:
        seconds = np.full(len(texts), np.nan)
        rest, others = texts.is_not_null().arg_true().to_numpy(), texts.drop_nulls()
        first = others.head(1)
        for layout in (*_FIXED, *_ANY_FRACTION):
            if len(rest) and _by_layout(first, layout).count():
                seconds[rest] = found = _seconds(_by_layout(others, layout))
                unread = ~(found >= seconds_at("1900-01-01"))  # or it was no year that came first
                rest, others = rest[unread], others.filter(unread)
        if len(rest):
            seconds[rest] = _any_layout(others, self._order if others.str.contains(_IN_DOUBT).any() else None)
        return seconds

    @cached_property
    def _order(self) -> str:
        possible, doubt = list(_ORDERS), None
        for column in self._whole_column():
            texts = as_text(column.values)
            column = column.take(texts.str.contains(_IN_DOUBT).fill_null(False).arg_true().to_numpy())
            texts = as_text(column.values)
            if texts.str.contains(r"^\d\d?\.").any():  # dots go with the day first
                possible = possible[:1]
            readings = {order: _any_layout(texts, order) for order in possible}
            fitting = [order for order in possible if not np.isnan(readings[order]).any()]
            if not fitting:
                likeliest = min(readings.values(), key=lambda seconds: np.isnan(seconds).sum())
                raise column.fault(np.isnan(likeliest), "is not a date like the others", _REMEDY)
            possible = fitting
            if not doubt and (differ := np.ptp([readings[order] for order in possible], axis=0) > 0).any():
                doubt = column.fault(
                    differ, "is ambiguous, as its day and month could be in either order", _REMEDY
                )
        if doubt and len(possible) > 1:
            raise doubt
        return possible[0]


def _by_layout(texts: pl.Series, layout: str) -> pl.Series:
    return texts.str.to_datetime(layout, strict=False, time_unit="us", cache=False)


def _seconds(times: pl.Series) -> Floats:
    return np.asarray(times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _any_layout(texts: pl.Series, order: str | None) -> Floats:
    date, half = pl.col("date").str.replace_all(r"[-/., ]+", "-"), pl.col("half").str.to_uppercase()
    days = pl.coalesce(
        pl.when(date.str.contains(shape)).then(date).str.to_date(layout, strict=False)
        for shape, layout in (*_PLAIN, *_ORDERS.get(order or "", ()))
    )

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "PM"))
    ahead = (60 * number("hours_ahead") + number("minutes_ahead")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    written = days.dt.epoch("d") * float(DAY) + 60 * (60 * hour + number("minute") - ahead) + number("second")
    # A count since 1970, in seconds or in thousandths of them, or finer still.
    count = number("date")
    thousands = ((count.log10() - 8) / 3).floor()
    counted = pl.when(count >= 1e8).then(count / 1000**thousands)
    parts = texts.str.extract_groups(_PARTS).struct.unnest()
    return parts.select(pl.coalesce(written, counted)).to_series().to_numpy()

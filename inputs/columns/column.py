"""A column whose values know where they came from, so that a refusal can name the line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from signoff.errors import DataError
from signoff.inputs.columns.nested import SPARK_VECTOR
from signoff.inputs.columns.texts import as_text
from signoff.inputs.messages import SHOWN, joined, name_the_part, shown
from signoff.metrics.core.cases import Ints, Mask

Original: TypeAlias = Literal["timestamps", "lists"]
_PART = 2**40  # a place is its origin's index times this, plus its line or row


@dataclass(frozen=True)
class Origin:
    name: str
    unit: Literal["line", "row", "record"] | None = "row"  # Spark's rows have no order, and so no number
    separator: str | None = None  # of delimited text, whose numbers may be as a spreadsheet printed them


@dataclass(frozen=True)
class Column:
    name: str
    values: pl.Series
    places: Ints
    origins: tuple[Origin, ...]
    original: Original | None = None  # what the source held, which the reader may have made text of

    def __post_init__(self) -> None:
        if not is_plain(self.values):
            kind, remedy = self.values.dtype, "Give one number or text a row."
            if kind.is_nested():
                keys = [field.name for field in kind.fields] if isinstance(kind, pl.Struct) else SPARK_VECTOR
                example = self.name + ("[1]" if keys == SPARK_VECTOR else f".{''.join(keys[:1])}")
                remedy = name_the_part(example)
            raise DataError(
                f"{self.origins[0].name}: column {shown(self.name)} has the type {kind.base_type()}. {remedy}"
            )

    def __getitem__(self, rows: slice) -> "Column":
        return replace(self, values=self.values[rows], places=self.places[rows])

    def take(self, rows: NDArray[np.integer]) -> "Column":
        return replace(self, values=self.values.gather(rows), places=self.places[rows])

    def filter(self, wanted: Mask) -> "Column":
        return replace(self, values=self.values.filter(wanted), places=self.places[wanted])

    def in_one_piece(self) -> "Column":
        """Return the column in one chunk, from which rows are gathered several times as fast."""
        return replace(self, values=self.values.rechunk())

    def fault(self, bad: Mask | pl.Series, cause: str, remedy: str) -> DataError:
        """Return an error that names the bad rows of the first file that has any."""
        rows = np.flatnonzero(bad.fill_null(False).to_numpy() if isinstance(bad, pl.Series) else bad)
        parts, lines = np.divmod(self.places[rows], _PART)
        origin, rows = self.origins[parts[0]], rows[parts == parts[0]]
        values = ["empty" if value is None else shown(value) for value in self.values.gather(rows[:SHOWN])]
        if origin.unit:
            values = [f"{origin.unit} {line} ({value})" for line, value in zip(lines, values, strict=False)]
        where = joined(values, len(rows))
        return DataError(f"{origin.name}: column {shown(self.name)} {cause}: {where}. {remedy}")

    def refuse(self, bad: Mask | pl.Series, cause: str, remedy: str) -> None:
        if bad.any():
            raise self.fault(bad, cause, remedy)


Batch: TypeAlias = dict[str, Column]  # by role


def length(batch: Batch) -> int:
    """Count a batch's entries."""
    return len(next(iter(batch.values())).places)


def repeats_of(batch: Batch) -> Ints | None:
    """Return how many of the source's rows each entry stands for, if Spark has sent alike rows as one."""
    return batch["repeats"].values.to_numpy() if "repeats" in batch else None


def rows_in(batch: Batch, wanted: Mask) -> int:
    """Count the source's rows among the wanted entries."""
    repeats = repeats_of(batch)
    return int(wanted.sum() if repeats is None else repeats[wanted].sum())


def filtered(batch: Batch, wanted: Mask) -> Batch:
    """Return the wanted entries of every column."""
    mask = pl.Series(wanted)
    return _selected(batch, np.flatnonzero(wanted), lambda values: values.filter(mask))


def taken(batch: Batch, rows: NDArray[np.integer]) -> Batch:
    """Return these entries of every column. They are gathered several times as fast from one chunk."""
    indices = pl.Series(rows, dtype=pl.get_index_type())
    return _selected(batch, rows, lambda values: values.rechunk().gather(indices))


def _selected(batch: Batch, rows: NDArray[np.integer], select: Callable[[pl.Series], pl.Series]) -> Batch:
    """Select these rows. Columns that share their places still do."""
    shared = {id(column.places): column.places for column in batch.values()}
    places = {key: each[rows] for key, each in shared.items()}
    return {
        role: replace(column, values=select(column.values), places=places[id(column.places)])
        for role, column in batch.items()
    }


def stacked(columns: Sequence[Column]) -> Column:
    return Column(columns[0].name, stacked_values(columns), *_places(columns), _original(columns))


def stacked_batches(batches: Sequence[Batch]) -> Batch:
    """Join batches into one. Columns that share their places still hold them only once."""
    places: dict[tuple[int, ...], tuple[Ints, tuple[Origin, ...]]] = {}
    whole = {}
    for role in batches[0]:
        columns = [batch[role] for batch in batches]
        shared = tuple(id(column.places) for column in columns)
        if shared not in places:
            places[shared] = _places(columns)
        whole[role] = Column(columns[0].name, stacked_values(columns), *places[shared], _original(columns))
    return whole


def stacked_values(columns: Sequence[Column]) -> pl.Series:
    values = [column.values for column in columns]
    if len({series.dtype for series in values}) > 1:  # text holds them all exactly
        values = [as_text(series) for series in values]
    return pl.concat(values)


def _original(columns: Sequence[Column]) -> Original | None:
    return next((column.original for column in columns if column.original), None)


def _places(columns: Sequence[Column]) -> tuple[Ints, tuple[Origin, ...]]:
    origins = {origin: None for column in columns for origin in column.origins}
    index = {origin: part for part, origin in enumerate(origins)}
    places = [
        column.places
        if len(origins) == 1
        else np.array([index[origin] for origin in column.origins])[column.places // _PART] * _PART
        + column.places % _PART
        for column in columns
    ]
    return np.concatenate(places), tuple(origins)


def is_plain(values: pl.Series) -> bool:
    """Say whether each value is one number, text or date."""
    opaque = pl.Object | pl.Binary | pl.Duration | pl.BaseExtension
    return not (values.dtype.is_nested() or isinstance(values.dtype, opaque))

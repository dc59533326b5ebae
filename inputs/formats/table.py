"""What every reader yields: batches of columns whose values know where they came from."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, Origin, Original, is_plain
from signoff.inputs.columns.nested import Unreadable, inside, lists_as_text, names_within, unpacked
from signoff.inputs.columns.roles import TWINS_REMEDY, Needs, find_columns, is_label, is_number
from signoff.inputs.columns.texts import as_text
from signoff.inputs.config.data import Data
from signoff.inputs.formats.arrays import as_series, holds_many
from signoff.inputs.messages import listed, shown
from signoff.metrics.core.cases import Ints
from signoff.phrases import counted

Block: TypeAlias = tuple[pl.DataFrame, Ints]  # columns named by their position, and each row's line


@dataclass(frozen=True)
class FileOptions:
    """What the readers of files need to know of the configuration."""

    encoding: str
    sheet: str | None
    header: bool | None

    @classmethod
    def of(cls, data: Data) -> "FileOptions":
        return cls(data.encoding, data.sheet, data.header)


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by their position."""

    used: list[int]
    numbers: set[int] = field(default_factory=set)  # needed only as numbers
    nested: set[int] = field(default_factory=set)  # needed whole, be they lists or objects
    amounts: set[int] = field(default_factory=set)  # which may have been printed as money


class Table(ABC):
    """One file or frame."""

    def __init__(self, origin: Origin, header: Sequence[str]) -> None:
        self.origin, self.header = origin, list(header)
        self.partitions: dict[str, str | None] = {}  # columns that its folders' names give
        self.notes: list[str] = []
        self.nested: set[str] = set()  # columns that are known to hold lists or objects
        self.timestamps: set[int] = set()  # columns that hold those, but are read as text
        self.limit = ""  # a sentence on where the search for columns stopped, if that may have hidden some
        self._reached: set[str] = set()  # nested names that have led to a value
        self.empty_rows = 0
        self.first_empty: int | None = None

    @abstractmethod
    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        """Yield the rows in blocks that have at least the wanted columns."""

    @property
    def names(self) -> list[str]:
        return [*self.header, *(name for name in self.partitions if name not in self.header)]

    def batches(self, needs: Needs) -> Generator[Batch, None, None]:
        names, found = self.names, find_columns(needs, self.names, self.origin.name, self.limit)
        used = {
            at for place in found.values() for at in (place.position, *place.twins) if at < len(self.header)
        }
        labels = {role for role in found if is_label(role)}
        nested = {place.position for place in found.values() if place.steps}
        nested |= {found[role].position for role in labels if self.holds_lists(found[role].position)}
        amounts = {found["amount"].position} if "amount" in found else set()
        texts = {
            at
            for role, place in found.items()
            if not is_number(role)
            for at in (place.position, *place.twins)
        }
        for frame, places in self.blocks(Wanted(sorted(used) or [0], used - texts - nested, nested, amounts)):
            if not len(places):
                continue
            for at in range(len(self.header), len(names)):
                frame = frame.with_columns(pl.lit(self.partitions[names[at]], pl.String).alias(str(at)))
            opened = {at: unpacked(frame[str(at)]) for at in nested}
            batch = {}
            for role, place in found.items():
                name, values = names[place.position], frame[str(place.position)]
                if place.steps:
                    name, values = needs[role], inside(opened[place.position], place.steps)
                is_timestamp = values.dtype == pl.Datetime or place.position in self.timestamps
                original: Original | None = "timestamps" if is_timestamp else None
                if role in labels and (lists := lists_as_text(values)) is not None:
                    values, original = lists, "lists"
                elif values.dtype == pl.Object and place.position in nested:
                    whole = opened[place.position].alias(names[place.position])
                    values = self._plain(values, whole, name, places)
                batch[role] = Column(name, values, places, (self.origin,), original)
                for twin in place.twins:
                    _refuse_unlike(batch[role], frame[str(twin)], len(place.twins) + 1)
            yield batch
        if self.empty_rows:
            self.note(f"{counted(self.empty_rows, f'empty {self.origin.unit}')} passed over")

    def holds_lists(self, position: int) -> bool:
        return self.names[position] in self.nested

    def _plain(self, values: pl.Series, whole: pl.Series, name: str, places: Ints) -> pl.Series:
        """Give a type to the objects that were found within `whole`, each of which must be one value."""
        found = values.to_list()
        for value, place in zip(found, places, strict=True):
            if value is Unreadable or holds_many(value):
                cause = "is in no whole list or object" if value is Unreadable else "has several values"
                raise DataError(
                    f"{self.origin.name}, {self.origin.unit} {place}: {shown(name)} {cause}. Name one number "
                    'or text, such as "out.probs[1]", and save lists in full, as JSON writes them.'
                )
        if name not in self._reached and all(value is None for value in found) and whole.count():
            near = names_within(whole.name, next(each for each in whole.to_list() if each is not None))
            raise DataError(
                f"{self.origin.name}: no column {shown(name)}. Within {shown(whole.name)} are "
                f"{listed(near, 20) or 'only long lists'}. Name the right one in [data]."
            )
        self._reached.add(name)
        return as_series(found, f"{self.origin.name}: column {shown(name)}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.origin.name}: {text}.")

    def pass_over(self, empty: Ints) -> None:
        if len(empty):
            self.empty_rows += len(empty)
            self.first_empty = self.first_empty or int(empty[0])

    def without_empty_rows(self, frame: pl.DataFrame, places: Ints) -> Block:
        """Drop the rows with nothing in any column, all of which `frame` must hold."""
        empty = np.ones(len(places), bool)
        for series in sorted(frame, key=lambda series: series.dtype == pl.String):
            cells = series.str.strip_chars().replace("", None) if series.dtype == pl.String else series
            if not cells.has_nulls():
                return frame, places
            empty &= cells.is_null().to_numpy()
        self.pass_over(places[empty])
        return frame.filter(~empty), places[~empty]


def _refuse_unlike(column: Column, twin: pl.Series, columns: int) -> None:
    """Refuse columns of one name that disagree. Otherwise they are one column."""
    differs = np.ones(len(twin), bool)
    if is_plain(twin):
        mine, theirs = as_text(column.values), as_text(twin)
        differs = mine.ne_missing(theirs).to_numpy()
        if differs.any():  # 0.50 is 0.5
            alike = mine.cast(pl.Float64, strict=False) == theirs.cast(pl.Float64, strict=False)
            decimal = mine.str.contains(".", literal=True) | theirs.str.contains(".", literal=True)
            differs = differs & ~(alike & decimal).fill_null(False).to_numpy()
    column.refuse(
        differs,
        f"is ambiguous, as {columns} columns are called {shown(column.name)} and they differ",
        TWINS_REMEDY,
    )

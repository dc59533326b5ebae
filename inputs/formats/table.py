"""What every reader yields: batches of columns whose values know where they came from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Batch, Column, Origin
from signoff.inputs.columns.roles import Needs, find_columns, is_number
from signoff.metrics.core.cases import Ints
from signoff.phrases import counted

Block: TypeAlias = tuple[pl.DataFrame, Ints]  # columns named by their position, and each row's line


class Table(ABC):
    """One file or frame."""

    def __init__(self, origin: Origin, header: Sequence[str]) -> None:
        self.origin, self.header = origin, list(header)
        self.notes: list[str] = []
        self.nested: set[str] = set()  # columns that cannot be read, as they hold lists or objects
        self.empty_rows = 0
        self.first_empty: int | None = None

    @abstractmethod
    def blocks(self, used: list[int], scores: set[int]) -> Iterator[Block]:
        """At least the `used` columns. Those in `scores` are needed only as numbers."""

    def batches(self, needs: Needs) -> Iterator[Batch]:
        found = find_columns(needs, self.header, self.origin.name)
        used = set(found.values())
        scores = used - {position for role, position in found.items() if not is_number(role)}
        for frame, places in self.blocks(sorted(used), scores):
            if len(places):
                yield {
                    role: Column(self.header[position], frame[str(position)], places, (self.origin,))
                    for role, position in found.items()
                }
        if self.empty_rows:
            self.note(f"{counted(self.empty_rows, f'empty {self.origin.unit}')} passed over")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.origin.name}: {text}.")

    def pass_over(self, empty: Ints) -> None:
        if len(empty):
            self.empty_rows += len(empty)
            self.first_empty = self.first_empty or int(empty[0])

    def without_empty_rows(self, frame: pl.DataFrame, places: Ints) -> Block:
        """`frame` must hold every column: a row with anything in it is never passed over."""
        empty = np.ones(len(places), bool)
        for series in sorted(frame, key=lambda series: series.dtype == pl.String):
            cells = series.str.strip_chars().replace("", None) if series.dtype == pl.String else series
            if not cells.has_nulls():
                return frame, places
            empty &= cells.is_null().to_numpy()
        self.pass_over(places[empty])
        return frame.filter(~empty), places[~empty]

"""Divides one source's rows into the splits, and leaves out training rows, ignored labels and young ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Batch, Column, filtered, length, repeats_of, rows_in
from signoff.inputs.columns.ids import in_test_share
from signoff.inputs.columns.labels import NamedClasses, one_class_each
from signoff.inputs.columns.missing import blanked
from signoff.inputs.columns.roles import UNPLACED, Needs
from signoff.inputs.columns.splits import JUDGED, WORDS, as_split
from signoff.inputs.columns.texts import as_key
from signoff.inputs.columns.times import (
    Calendar,
    Clock,
    Times,
    as_timestamp_key,
    day_at,
    is_midnight,
    seconds_at,
)
from signoff.inputs.columns.vocabulary import Vocabulary, among, new_dictionary
from signoff.inputs.config.data import Data
from signoff.inputs.formats.sources import Source
from signoff.metrics.core.cases import Mask

SPLITS = ("validation", "test")


class Division:
    def __init__(
        self, source: Source, needs: Needs, data: Data, *, draft: bool = False, settled_until: float = np.inf
    ) -> None:
        self.source, self._needs, self._data, self._settled_until = source, needs, data, settled_until
        source.settled_until = settled_until
        self.parts = 2 if data.divider and not draft else 1
        self._splits = Vocabulary(as_split, new_dictionary())
        # A clock that referred to this division would keep the source's rows in memory after the reading.
        self.clock = Clock(partial(source.whole_column, "time", needs, data))
        self.spans = [(np.inf, -np.inf)] * self.parts
        self._named, self._judged_as = NamedClasses(data), set[str]()
        self.unsettled = self.training = 0  # rows
        self.has_undated = False
        self.ignored = [0] * self.parts

    def batches(self) -> Iterator[list[Batch]]:
        """Yield a batch for each split. Rows with none go with the first, unless they count at worst."""
        for batch, times, sides in self.sides():
            if sides is None:
                yield [batch]
                continue
            if times is not None:
                sides = [self._settled(batch, times, side, at) for at, side in enumerate(sides)]
                batch["time"] = replace(batch["time"], values=pl.Series(times.instants, nan_to_null=True))
                batch.pop("earliest", None)
            yield [filtered(batch, side) for side in sides]

    def sides(self) -> Iterator[tuple[Batch, Times | None, list[Mask] | None]]:
        """Yield each batch with its times, and which of its rows are cases of each split, unless all are."""
        position = 0
        for read in self.source.batches(self._needs):
            rows = length(read)
            batch = read if self.source.is_tallied else blanked(read, self._data)  # Spark has done so
            if "label" in batch:
                batch = batch | {"label": one_class_each(batch["label"], self._data)}
            else:  # rows from service may have no labels yet
                nothing = pl.Series(dtype=pl.String).clear(rows)
                batch = batch | {"label": replace(next(iter(batch.values())), values=nothing)}
            if "cluster" in batch and batch["cluster"].original == "timestamps":
                batch["cluster"] = replace(
                    batch["cluster"], values=self._keys(batch["cluster"]), original=None
                )
            times = self.clock.read(batch["time"]) if "time" in batch else None
            test = self._is_test(batch, times, position)
            position += rows
            if test is not None and (unplaced := self._unplaced(batch, times)) is not None:
                test = test | unplaced  # they may be test rows, so the test must allow for them
                batch[UNPLACED] = replace(batch["label"], values=pl.Series(unplaced), original=None)
            if test is None and times is None and not self._data.ignore:
                yield batch, None, None
                continue
            sides = [np.ones(rows, bool)] if test is None else [~test, test][: self.parts]
            if "split" in batch:
                training = among(batch["split"].values, ("train",))
                self.training += rows_in(batch, training)
                sides[0] &= ~training
            if self._data.ignore:
                sides = [self._not_ignored(batch, side, at) for at, side in enumerate(sides)]
            yield batch, times, sides

    def whole_column(self, role: str) -> Iterator[Column]:
        return self.source.whole_column(role, self._needs, self._data)

    def _keys(self, column: Column) -> pl.Series:
        """Return the text of each cluster or id, which for a timestamp is the same in every unit."""
        keys = as_key(column.values)
        if column.original != "timestamps":
            return keys
        return as_timestamp_key(keys, as_date=is_midnight(keys) and self._keys_are_dates)

    @cached_property
    def _keys_are_dates(self) -> bool:
        parts = self.whole_column("cluster" if self._data.cluster else "id")
        return all(is_midnight(as_key(part.values)) for part in parts)

    @property
    def periods(self) -> list[tuple[str, str] | None]:
        return [(day_at(first), day_at(last)) if first <= last else None for first, last in self.spans]

    def _unplaced(self, batch: Batch, times: Times | None) -> Mask | None:
        """Mark the rows that could be of either split, if such rows count as the worst case."""
        if self._data.missing != "drop":
            return None
        if "split" in batch:
            return batch["split"].values.is_null().to_numpy()
        return np.isnan(times.instants) if times is not None and self._data.test_from else None

    def _is_test(self, batch: Batch, times: Times | None, position: int) -> Mask | None:
        if "split" in batch:
            splits = self._splits.code(batch["split"])
            batch["split"].refuse(
                ~among(splits, tuple(WORDS)) & splits.is_not_null().to_numpy(),
                "is not validation, test or train",
                "Rename each value to one of those. Train rows are left out.",
            )
            self._judged_as.update(word for word in JUDGED if among(splits, (word,)).any())
            if len(self._judged_as) > 1:
                raise batch["split"].fault(
                    among(splits, JUDGED),
                    "has both test and holdout rows, such as",
                    "Call those that judge the policy test, and those that may choose it validation.",
                )
            batch["split"] = replace(batch["split"], values=splits)
            return among(splits, JUDGED)
        if self._data.test_from and times is not None:
            return times.instants >= seconds_at(self._data.test_from)
        if not self._data.test_share:
            return None
        keys = pl.int_range(position, position + length(batch), eager=True).cast(pl.String)
        if named := batch.get("cluster") or batch.get("id"):
            keys = self._keys(named).fill_null(keys)
        return in_test_share(keys, self._data.test_share)

    def _not_ignored(self, batch: Batch, side: Mask, at: int) -> Mask:
        ignored = side & self._named.among_ignored(batch["label"].values)
        self.ignored[at] += rows_in(batch, ignored)
        return side & ~ignored

    def _settled(self, batch: Batch, times: Times, side: Mask, at: int) -> Mask:
        young = side & (times.ends > self._settled_until)
        # Spark sends alike rows as one, with the first and last of their times.
        earliest = (self.clock.read(batch["earliest"]) if "earliest" in batch else times).instants
        self.unsettled += rows_in(batch, young)
        self.has_undated |= bool((side & np.isnan(earliest)).any())
        dated, (first, last) = side & ~young & ~np.isnan(earliest), self.spans[at]
        self.spans[at] = earliest.min(where=dated, initial=first), times.ends.max(where=dated, initial=last)
        return side & ~young


def calendar_of(source: Source, needs: Needs, data: Data) -> Calendar:
    """Read only the times, to find the last."""
    calendar = Calendar(partial(source.whole_column, "time", needs, data))
    for batch in source.ahead_of("time", needs):
        times = calendar.clock.read(blanked({"time": batch["time"]}, data)["time"])
        calendar.add(times.instants, repeats_of(batch))
    return calendar

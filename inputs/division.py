"""Divides one source's rows into the splits, and leaves out those whose labels are too young."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Batch
from signoff.inputs.columns.ids import in_test_share
from signoff.inputs.columns.roles import Needs
from signoff.inputs.columns.texts import as_key, as_split
from signoff.inputs.columns.times import Clock, day_at, seconds_at
from signoff.inputs.columns.vocabulary import Vocabulary, among, new_dictionary
from signoff.inputs.config.data import Data
from signoff.inputs.formats.sources import Source
from signoff.metrics.core.cases import Floats, Mask

SPLITS = ("validation", "test")


class Division:
    def __init__(
        self, source: Source, needs: Needs, data: Data, *, draft: bool, settled_until: float
    ) -> None:
        self.source, self._needs, self._data, self._settled_until = source, needs, data, settled_until
        source.settled_until = settled_until
        self.parts = 2 if data.divider and not draft else 1
        self._splits, self._clock = Vocabulary(as_split, new_dictionary()), Clock(lambda: source.times(needs))
        self._spans = [(np.inf, -np.inf)] * self.parts
        self.unsettled = 0

    def batches(self) -> Iterator[list[Batch]]:
        """A batch for each split. Rows with none go with the validation rows, to be refused or dropped."""
        position = 0
        for batch in self.source.batches(self._needs):
            rows = len(batch["label"].places)
            times = self._clock.read(batch["time"]) if "time" in batch else None
            test = self._is_test(batch, times, position)
            position += rows
            if test is None and times is None:
                yield [batch]
                continue
            sides = [np.ones(rows, bool)] if test is None else [~test, test][: self.parts]
            if times is not None:
                sides = [self._settled(batch, times, side, at) for at, side in enumerate(sides)]
                batch["time"] = replace(batch["time"], values=pl.Series(times, nan_to_null=True))
                batch.pop("earliest", None)
            yield [{role: column.filter(side) for role, column in batch.items()} for side in sides]

    @property
    def periods(self) -> list[tuple[str, str] | None]:
        return [(day_at(first), day_at(last)) if first <= last else None for first, last in self._spans]

    def _is_test(self, batch: Batch, times: Floats | None, position: int) -> Mask | None:
        if "split" in batch:
            splits = self._splits.code(batch["split"])
            batch["split"].refuse(
                ~among(splits, SPLITS) & splits.is_not_null().to_numpy(),
                "is neither validation nor test",
                "Rename these values, or remove their rows.",
            )
            batch["split"] = replace(batch["split"], values=splits)
            return among(splits, ("test",))
        if self._data.test_from and times is not None:
            return times >= seconds_at(self._data.test_from)
        if not self._data.test_share:
            return None
        keys = pl.int_range(position, position + len(batch["label"].places), eager=True).cast(pl.String)
        if named := batch.get("cluster") or batch.get("id"):
            keys = as_key(named.values).fill_null(keys)
        return in_test_share(keys, self._data.test_share)

    def _settled(self, batch: Batch, times: Floats, side: Mask, at: int) -> Mask:
        young = side & (times > self._settled_until)
        # Spark sends alike rows as one, with how many they are and the first and last of their times.
        repeats = batch["repeats"].values.to_numpy() if "repeats" in batch else None
        earliest = self._clock.read(batch["earliest"]) if "earliest" in batch else times
        self.unsettled += int(young.sum() if repeats is None else repeats[young].sum())
        dated, (first, last) = side & ~young & ~np.isnan(times), self._spans[at]
        self._spans[at] = earliest.min(where=dated, initial=first), times.max(where=dated, initial=last)
        return side & ~young


def last_time(source: Source, needs: Needs) -> float:
    clock = Clock(lambda: source.times(needs))
    return max(
        (np.nanmax(clock.read(column), initial=-np.inf) for column in source.times(needs)), default=-np.inf
    )

"""Checks each batch, and hands its rows to the tally of their split."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Batch, Column
from signoff.inputs.columns.grid import snap
from signoff.inputs.columns.labels import MAX_LABELS, classes_in_order, spelled
from signoff.inputs.columns.numbers import PROBABILITY_SLACK, Numbers, ScoreType, score_type
from signoff.inputs.columns.roles import CLASS, GROUP, is_score
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_key, as_name, as_split, without
from signoff.inputs.columns.vocabulary import Vocabulary, among, new_dictionary
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import MISSING_GROUP, ReadingRules
from signoff.inputs.messages import shown
from signoff.inputs.tally import Tally
from signoff.metrics.core.cases import MAX_CASES, Floats, Mask

MAX_GROUPS = 1_000
SPLITS = ("validation", "test")
_Readers: TypeAlias = defaultdict[str, Numbers]


class RowChecker:
    """One serves both splits, so that they share their codes and their limits."""

    def __init__(self, config: Config, draft: bool, rules: ReadingRules) -> None:
        self.data = data = config.data
        self.draft, self.rules = draft, rules
        own_grid = config.baseline and config.baseline.resolution
        self.grids = {
            "score": data.resolution,
            "baseline": data.resolution if rules.baseline_on_data_grid else own_grid or None,
        }
        self.score_types: set[ScoreType] = set()
        self.group_values: dict[str, set[str]] = {name: set() for name in data.groups}
        self.unplaced = 0  # rows that were dropped for having no split
        self.classes = classes_in_order(data)
        self.class_codes, self.cluster_codes = new_dictionary(), new_dictionary()
        # A list of classes has no place to name "None", and models do have such a class.
        named = {*spelled([data.positive or "", *(data.negative or ())]), *self.classes}
        named |= {"None"} if data.prediction else set()
        absent = tuple(word for word in NO_VALUE if not word or word not in named)
        limit = None if data.prediction else MAX_LABELS
        self.vocabularies = {
            role: Vocabulary(
                lambda values: without(as_class(values), absent),
                self.class_codes,
                limit,
                "Check that it is the column of true classes.",
            )
            for role in ("label", "prediction")
        }
        self.vocabularies["split"] = Vocabulary(as_split, new_dictionary())
        for name in data.groups:
            self.vocabularies[GROUP + name] = Vocabulary(
                lambda values: as_name(values).fill_null(MISSING_GROUP),
                new_dictionary(),
                MAX_GROUPS,
                "Put them into fewer groups; or, if its rows belong together, make it the `cluster`.",
            )

    def read(self, batches: Iterator[Batch], tallies: list[Tally]) -> None:
        """Two tallies for a source with a split column, except in a draft; else one."""
        readers: _Readers = defaultdict(Numbers, count=Numbers(whole=True))
        for batch in batches:
            for tally, part in zip(tallies, self.divide(batch), strict=True):
                if len(part["label"].places):
                    self._add(part, readers, tally)
        for reader in readers.values():
            reader.finish()

    def divide(self, batch: Batch) -> list[Batch]:
        """Rows with no split go with the validation rows, to be refused or dropped there."""
        if "split" not in batch:
            return [batch]
        splits = self.vocabularies["split"].code(batch["split"])
        test = among(splits, ("test",))
        batch["split"].refuse(
            ~among(splits, SPLITS) & splits.is_not_null().to_numpy(),
            "is neither validation nor test",
            "Rename these values, or remove their rows.",
        )
        parts = [np.flatnonzero(~test)] if self.draft else [np.flatnonzero(~test), np.flatnonzero(test)]
        return [{role: column.take(rows) for role, column in batch.items()} for rows in parts]

    def _add(self, batch: Batch, readers: _Readers, tally: Tally) -> None:
        values: dict[str, pl.Series] = {}
        for role, column in batch.items():
            values[role] = self._values(role, column, readers)
            if values[role].has_nulls() and self.data.missing == "refuse":
                raise column.fault(values[role].is_null(), "is missing", self._remedy(role, column))
        for name, seen in self.group_values.items():
            seen.update(value for value in values[GROUP + name].unique() if value != MISSING_GROUP)
        # Spark sends each distinct row once, with how often it occurs.
        repeats = values.pop("repeats").to_numpy() if "repeats" in values else None
        missing = np.zeros(len(values["label"]), bool)
        for role, series in values.items():
            if series.has_nulls() and role not in self.rules.optional:
                missing |= series.is_null().to_numpy()
        if "split" in values:
            unplaced = values.pop("split").is_null().to_numpy()
            self.unplaced += int(unplaced.sum() if repeats is None else repeats[unplaced].sum())
        ids = values.pop("id", None)
        if ids is not None:
            tally.add_ids(ids.drop_nulls())
        counts = values.pop("count").fill_null(1).to_numpy() if "count" in values else None
        if repeats is not None:
            counts = repeats * (1.0 if counts is None else counts)
        if "score" not in values:
            values |= self._top_class([values.pop(CLASS + name) for name in self.classes.values()])
        if repeats is None:  # Spark probes its rows itself
            self._probe(tally, ids, values, counts, ~missing if counts is None else ~missing & (counts > 0))
        for role in values.keys() & self.grids:
            values[role] = pl.Series(self._on_grid(values[role].to_numpy(), self.grids[role]))
        tally.records += len(missing) if repeats is None else int(repeats.sum())
        tally.add(pl.DataFrame(values), counts, missing)

    def _probe(
        self,
        tally: Tally,
        ids: pl.Series | None,
        values: dict[str, pl.Series],
        counts: Floats | None,
        kept: Mask,
    ) -> None:
        """What the rows can be known by, and their tally will not hold: ids, and scores before the grid."""
        if ids is not None:
            labels = values["label"].filter(kept) if self.data.task == "binary" else None
            tally.id_prober.add(ids.filter(kept), labels)
        if self.data.resolution:
            each = None if counts is None else counts[kept].astype(np.int64)
            tally.score_prober.add(values["score"].to_numpy()[kept], each)

    def _values(self, role: str, column: Column, readers: _Readers) -> pl.Series:
        """Null where missing."""
        if role in self.vocabularies:
            return self.vocabularies[role].code(column)
        if role == "id":
            return as_key(column.values, self.rules.whole_ids)
        if role == "cluster":
            return as_key(column.values, self.rules.whole_ids).cast(self.cluster_codes)
        numbers = readers[role].read(column)
        if role == "count":
            column.refuse(
                (numbers < 0) | (numbers > MAX_CASES) | (np.floor(numbers) < numbers),
                f"is not a whole number from 0 to {MAX_CASES:,}",
                "A count says how many cases a row stands for: no weights, and no thousands separator.",
            )
        if is_score(role) and (self.data.scale == "probability" or self.classes):
            column.refuse(
                (numbers < -PROBABILITY_SLACK) | (numbers > 1 + PROBABILITY_SLACK),
                "is not a probability",
                "Give values from 0 to 1" + ("." if self.classes else ', or remove scale = "probability".'),
            )
        if is_score(role) and role != "baseline":
            self.score_types.add(score_type(column.values.dtype))
        return pl.Series(numbers, nan_to_null=bool(np.isnan(numbers).any()))

    def _top_class(self, probabilities: list[pl.Series]) -> dict[str, pl.Series]:
        matrix = np.stack([series.to_numpy() for series in probabilities])
        names = pl.Series(list(self.classes)).cast(self.class_codes)
        return {"score": pl.Series(matrix.max(0)), "prediction": names.gather(matrix.argmax(0))}

    def _on_grid(self, scores: Floats, resolution: Decimal | None) -> Floats:
        if resolution:
            scores = snap(scores, resolution, self.data.direction)
        return scores if scores.all() else scores + 0.0  # -0.0 is 0.0

    def _remedy(self, role: str, column: Column) -> str:
        remedy = 'Fill it in, or set missing = "drop" in [data] to leave such rows out.'
        if role in self.rules.optional:
            return 'Fill it in, or set missing = "drop" in [data] to judge such rows without it.'
        if role == "label":
            remedy += " If only flagged cases have labels, they can show precision, but not recall."
        if role in ("label", "prediction") and not self.data.correct:
            words = as_name(column.values.unique()).drop_nulls()
            if word := words.filter(words.is_in(NO_VALUE)).min():
                how = "name it in `positive` or `negative`" if self.data.task == "binary" else "rename it"
                return f"{remedy} If {shown(word)} is a class, {how}."
        return remedy

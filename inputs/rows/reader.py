"""Reads opened sources into a `Dataset`, and makes the checks that need every row."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns import ids
from signoff.inputs.columns.answers import interpret_answers
from signoff.inputs.columns.column import Batch, Column, stacked
from signoff.inputs.columns.labels import AS_DIGIT, LabelFault, Meaning, binary
from signoff.inputs.columns.roles import BASELINE_ANSWER, needs_of
from signoff.inputs.columns.texts import as_class, as_hash, as_key
from signoff.inputs.columns.times import day_at
from signoff.inputs.columns.vocabulary import among
from signoff.inputs.columns.weights import refuse_undeclared
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, Split, Timing
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.sources import Source
from signoff.inputs.messages import listed, shown
from signoff.inputs.rows.divide import SPLITS, Division
from signoff.inputs.rows.merge import (
    RowBuffer,
    as_floats,
    distinct,
    lack_only_a_label,
    tags_of,
    to_cases,
    to_left_out,
)
from signoff.inputs.rows.validate import LabelUse, RowValidator
from signoff.inputs.rows.weighing import weighed, weighed_together
from signoff.metrics.core.cases import Cases, Floats, LeftOut
from signoff.metrics.core.probes import Marks
from signoff.phrases import counted

_MAX_NOTES = 20
_AS_CONFIGURED = LabelUse()


def _counted(kept: pl.DataFrame, gone: pl.DataFrame | None, roles: tuple[str, ...]) -> pl.DataFrame:
    """Return these columns of a split's labelled entries, followed by those that lack only a label."""
    parts = [part.select(role for role in roles if role in part) for part in (kept, gone) if part is not None]
    if gone is not None:
        parts[1] = parts[1].filter(lack_only_a_label(gone))
    return pl.concat(parts, how="diagonal")


class Reading:
    """The one reader: it divides each source, validates its rows and merges them into cases."""

    def __init__(
        self,
        sources: list[Source],
        config: Config,
        labels: LabelUse = _AS_CONFIGURED,
        *,
        draft: bool = False,
        settled_until: float = math.inf,
    ) -> None:
        self.sources, self.data, self.needs = sources, config.data, needs_of(config)
        self.baseline = config.baseline
        self.validator, self.settled_until = RowValidator(config, labels), settled_until
        self.labels = labels
        self.divisions = [
            Division(source, self.needs, self.data, draft=draft, settled_until=settled_until)
            for source in sources
        ]
        self.parts = self.divisions[0].parts  # splits in each source
        self.spark: list[Any] = [source for source in sources if source.is_spark]
        if 0 < len(self.spark) < len(sources):
            raise ConfigError(
                "Only one of the splits is a Spark frame. Give both as Spark frames, or neither."
            )

    def dataset(
        self, hasher: Hasher | None = None, progress: Callable[[str], None] = lambda step: None
    ) -> Dataset:
        """Read every row. `hasher` is the one that the sources' files were opened with, if there are any."""
        buffers = [buffer for division in self.divisions for buffer in self._buffers(division, progress)]
        notes = [note for source in self.sources for note in dict.fromkeys(source.notes)]
        left_out_notes = self._left_out_notes()  # before any source is read a second time
        entries = [buffer.finish() for buffer in buffers]
        meaning = self._meaning(entries)
        if BASELINE_ANSWER in self.needs:
            meaning = replace(meaning, baseline=self._of_baseline(entries))
        digests, shared_ids = (
            self._check_ids(buffers) if self.data.id and (self.spark or buffers[0].ids) else ([None, None], 0)
        )
        shared_clusters = 0
        if self.data.cluster and len(entries) == 2:
            clusters = [part["cluster"].unique() for part in entries]
            shared_clusters = int(clusters[0].is_in(clusters[1].implode()).sum())
        files, splits = dict(hasher.files()) if hasher else {}, []
        dropped = [buffer.left_out.finish() if buffer.left_out else None for buffer in buffers]
        sizes = [
            _counted(*both, ("score", "weight", "amount")) for both in zip(entries, dropped, strict=True)
        ]
        if empty := [at for at, part in enumerate(entries) if not len(part) and not len(sizes[at])]:
            raise self._nothing_left(self.sources[empty[0] // self.parts], SPLITS[empty[0] % self.parts])
        equal_weights = "weight" in sizes[0] and self._weigh_alike(sizes)
        largest_amount = max(as_floats(part["amount"]).max() for part in sizes) if self.data.amount else 0
        for at, buffer in enumerate(buffers):
            source, kept, gone, own = (
                self.sources[at // self.parts],
                entries.pop(0),
                dropped.pop(0),
                sizes.pop(0),
            )
            self._check_clusters(at, kept, gone)
            left_out = None if gone is None else to_left_out(gone, kept, meaning)
            cases, tags = to_cases(kept, meaning), tags_of(kept)
            weights = as_floats(own["weight"]) if "weight" in own and not equal_weights else None
            amounts = as_floats(own["amount"]) if self.data.amount else None
            del kept, gone, own
            cases, left_out = self._weighed(
                cases, left_out, weights, amounts, float(largest_amount), source.name
            )
            splits.append(
                Split(
                    cases,
                    tags=tags,
                    records=buffer.records,
                    dropped=buffer.dropped,
                    id_digest=digests[at],
                    left_out=left_out,
                    marks=self._marks(at, buffer, meaning),
                    files=tuple(file for path, file in files.items() if path in source.scored_from),
                )
            )
        if equal_weights:
            notes.append(f"Every row has the same {shown(self.data.weight)}, so they count as unweighted.")
        first, *test = splits
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"{counted(len(notes) - _MAX_NOTES, 'more note')} on the files left out."]
        if unplaced := self.validator.unplaced:
            notes.append(f"{counted(unplaced, 'row')} with no split dropped, and counted under validation.")
        notes += left_out_notes
        types = set().union(*(source.score_types for source in self.sources)) or self.validator.score_types
        return Dataset(
            first=first,
            test=test[0] if test else None,
            positive=meaning.positive,
            negatives=meaning.negatives,
            score_type=types.pop() if len(types) == 1 else "float64",
            shared_ids=shared_ids,
            shared_clusters=shared_clusters,
            files=tuple(files.values()),
            group_values=self.validator.group_values,
            notes=(*notes, *meaning.notes),
            timing=self._timing() if self.data.time else None,
            equal_weights=equal_weights,
        )

    def _weighed(
        self,
        cases: Cases,
        left_out: LeftOut | None,
        weights: Floats | None,
        amounts: Floats | None,
        largest_amount: float,
        name: str,
    ) -> tuple[Cases, LeftOut | None]:
        """Weigh a split. Under `prevalence`, a weight follows from a label, so an unlabelled row has none."""
        settings: dict[str, Any] = {"data": self.data, "largest_amount": largest_amount, "name": name}
        by_class = self.labels.by_class and bool(self.data.service_prevalence)
        if by_class and self.labels.optional:
            by_class = bool(cases.positive.any() and not cases.positive.all())
        if by_class:
            cases = weighed(
                cases, None, None if amounts is None else amounts[: len(cases.scores)], **settings
            )
            return cases, left_out and replace(left_out, cases=replace(left_out.cases, scale=cases.scale))
        has_sizes = weights is not None or amounts is not None
        if has_sizes and left_out and left_out.only_unlabelled.any():
            return weighed_together(cases, left_out, weights, amounts, **settings)
        return weighed(cases, weights, amounts, by_class=False, **settings), left_out

    def _left_out_notes(self) -> list[str]:
        notes = []
        if training := sum(division.training for division in self.divisions):
            notes.append(f"{counted(training, 'training row')} left out.")
        if weightless := self.validator.weightless:
            notes.append(f"{counted(weightless, 'row')} left out for a weight of 0.")
        ignored = [rows for division in self.divisions for rows in division.ignored]
        for rows, split in zip(ignored, SPLITS, strict=False):
            if rows:
                kind = f"{split} row" if len(ignored) > 1 else "row"
                notes.append(
                    f"{counted(rows, kind)} left out for a label in ignore: {listed(self.data.ignore or ())}."
                )
        return notes

    def _weigh_alike(self, entries: list[pl.DataFrame]) -> bool:
        """Say whether each split has one weight, and no heavier row is allowed for."""
        if self.data.band_edges:  # a band that has no row here may weigh anything
            return False
        ends = [(part["weight"].min(), part["weight"].max()) for part in entries]
        return all(least == most and self.data.max_weight in (None, most) for least, most in ends)

    def _check_clusters(self, split: int, kept: pl.DataFrame, gone: pl.DataFrame | None) -> None:
        """Refuse a cluster that has more counted cases, with a label or without, than `max_cluster`."""
        if cap := self.data.max_cluster:
            entries = _counted(kept, gone, ("cluster", "count"))
            sizes = entries.group_by("cluster").agg(
                size=pl.col("count").fill_null(1).sum() if "count" in entries else pl.len()
            )
            largest, size = sizes.sort("size", "cluster").row(-1)
            if size > cap:
                cause = f"has a cluster of {size:,} cases, above max_cluster, {cap:,}"
                wanted = pl.Series([largest], dtype=pl.UInt64)
                raise self._fault(split, "cluster", as_hash, wanted, cause, "Correct it, or raise that cap.")

    def _timing(self) -> Timing:
        return Timing(
            periods=tuple(period for division in self.divisions for period in division.periods),
            unsettled=sum(division.unsettled for division in self.divisions),
            settled_until=day_at(self.settled_until) if math.isfinite(self.settled_until) else None,
        )

    def _marks(self, split: int, buffer: RowBuffer, meaning: Meaning) -> Marks:
        scores = buffer.score_prober.probes() if self.data.resolution else {}
        if self.spark:
            source, test = self.spark[split // self.parts], split % self.parts == 1
            scores = source.probe(buffer.id_prober, test=test, rows=buffer.cases)
        if not self.data.id:
            return Marks(scores=scores)
        return Marks(buffer.id_prober.prober.probe(), scores, buffer.id_prober.label_sums(meaning.positives))

    def _buffers(self, division: Division, progress: Callable[[str], None]) -> list[RowBuffer]:
        source = division.source
        buffers = [
            RowBuffer(source.name, not source.is_tallied, bool(self.data.resolution))
            for _ in range(self.parts)
        ]

        def batches() -> Iterator[list[Batch]]:
            progress(f"Reading {source.name}")
            for parts in division.batches():
                refuse_undeclared(source.header, self.needs, self.data, source.name)
                if rows := sum(buffer.records for buffer in buffers):
                    progress(f"Reading {source.name}: {rows:,} rows")
                yield parts

        self.validator.read(batches(), buffers, division.whole_column)
        for buffer, split, ignored in zip(buffers, SPLITS, division.ignored, strict=False):
            rows = f"{split} rows" if self.data.divider else "rows"
            if ignored and not buffer.records:
                raise DataError(
                    f"{source.name}: all of the {rows} have a label in `ignore`. Check that list."
                )
            if not buffer.records:
                raise DataError(f"{source.name}: {self._why_empty(division, split)}")
            if not buffer.cases and not (self.labels.optional and buffer.dropped):
                raise self._nothing_left(source, split)
            buffer.records += ignored
        return buffers

    def _nothing_left(self, source: Source, split: str) -> DataError:
        rows = f"{split} rows" if self.data.divider else "rows"
        cause = "lack a value or have a count of 0" if self.data.count else "lack a value"
        cause += " or have a weight of 0" if self.validator.weightless else ""
        return DataError(f"{source.name}: all of the {rows} {cause}. Check the columns in [data].")

    def _why_empty(self, division: Division, split: str) -> str:
        data, periods = self.data, [period for period in division.periods if period]
        if division.unsettled and not (data.test_from and split == "validation" and periods):
            return (
                f"no {f'{split} ' if data.divider else ''}row is left, as labels after "
                f"{day_at(self.settled_until)} are not yet settled. Wait for them, or use earlier rows."
            )
        if data.split:
            return f"no row has {split} in column {shown(data.split)}. Add such rows, or remove `split`."
        if data.test_from:
            span = f" Its rows run from {periods[0][0]} to {periods[0][1]}." if periods else ""
            return (
                f"test_from = {data.test_from} leaves no {split} rows.{span} Choose a time within its rows."
            )
        if data.test_share:
            return f"test_share = {data.test_share} leaves no {split} rows. It needs more rows or clusters."
        return "there are no rows. It needs one for each case."

    def _meaning(self, entries: list[pl.DataFrame]) -> Meaning:
        labels = distinct([part["label"] for part in entries])
        try:
            if self.data.task == "binary":
                meaning = binary(self.data, labels.to_list())
                return self._with_top_label(meaning) if self.data.prediction else meaning
            answers = distinct([part["prediction"] for part in entries]) if self.data.prediction else labels
            return interpret_answers(self.data, labels, answers)
        except LabelFault as fault:
            index = next(
                (at for at, part in enumerate(entries) if among(part["label"], fault.values).any()), 0
            )
            values = pl.Series(fault.values, dtype=pl.String)
            raise self._fault(index, "label", as_class, values, fault.cause, fault.remedy) from None

    def _of_baseline(self, entries: list[pl.DataFrame]) -> Meaning:
        """Decide which of the baseline's answers are right. They are coded as this model's are."""
        assert self.baseline
        answers = distinct([part[BASELINE_ANSWER].drop_nulls() for part in entries])
        keys = {"probabilities": None, "prediction": self.baseline.prediction}
        labels = distinct([part["label"] for part in entries]) if self.baseline.prediction else answers
        try:
            found = interpret_answers(self.data.model_copy(update=keys), labels, answers)
        except LabelFault as fault:
            values = pl.Series(fault.values, dtype=pl.String)
            raise self._fault(0, BASELINE_ANSWER, as_class, values, fault.cause, fault.remedy) from None
        return replace(found, by_label=bool(self.baseline.prediction))

    def _with_top_label(self, meaning: Meaning) -> Meaning:
        """Refuse a third class, with which 1 minus one probability is not the other, and note the rule."""
        named, data = self.validator.named, self.data
        classes = {AS_DIGIT.get(key, key) for key in map(named.key, (*meaning.positives, *meaning.negatives))}
        classes |= {AS_DIGIT.get(key, key) for key in (*(named.positives or {"1"}), *named.negatives)}
        if len(classes) > 2:
            raise ConfigError(
                "With more than two classes, the predicted one's probability does not give the positive "
                "one's. Name that as `score`, and remove `prediction`."
            )
        predicted = sorted(self.validator.predicted)
        strays = [
            value for value in predicted if AS_DIGIT.get(named.key(value), named.key(value)) not in classes
        ]
        if len(classes) + len({*map(named.key, strays)}) > 2:
            cause = f"has a class that the labels, {listed((*meaning.positives, *meaning.negatives))}, lack"
            raise self._fault(0, "prediction", as_class, pl.Series(strays), cause, "Code both columns alike.")
        assert self.validator.top_label
        self.validator.top_label.finish()
        note = (
            f"Scores here are the probability of {shown(meaning.positive)}: {shown(data.score)} where "
            f"{shown(data.prediction)} is that class, and 1 minus it elsewhere. The policy applies to these."
        )
        return replace(meaning, notes=(note,))

    def _check_ids(self, buffers: list[RowBuffer]) -> tuple[list[str | None], int]:
        """Refuse a repeated id. Return each split's digest, and how many ids the splits share."""
        if self.spark:
            return [None, None], self.spark[0].count_shared_ids(self.spark[-1], len(buffers) == 2)
        ordered = [pl.concat(buffer.ids).sort() for buffer in buffers]
        for index, values in enumerate(ordered):
            repeated = ids.repeats_in(values)
            if len(repeated):
                several = repeated.n_unique()
                cause = "repeats an id" if several == 1 else f"repeats {several:,} ids, such as this one"
                raise self._fault(index, "id", as_key, repeated.head(1), cause, ids.REPEAT_REMEDY)
        shared = ids.count_shared(*ordered) if len(ordered) == 2 else 0
        return [ids.digest_of(values) for values in ordered], shared

    def _fault(
        self,
        split: int,
        role: str,
        tidy: Callable[[pl.Series], pl.Series],
        values: pl.Series,
        cause: str,
        remedy: str,
    ) -> DataError:
        """Read a split again to name the rows with `values`, which is cheaper than keeping every line."""
        found: list[Column] = []
        for parts in self.divisions[split // self.parts].batches() if len(values) else ():
            column = parts[split % self.parts][role]
            found.append(column.take(tidy(column.values).is_in(values.implode()).arg_true().to_numpy()))
        if total := sum(len(column.places) for column in found):
            return stacked(found).fault(np.ones(total, bool), cause, remedy)
        names = " and ".join(source.name for source in self.sources)
        return DataError(f"{names}: column {shown(self.needs[role])} {cause}. {remedy}")

"""Reads opened sources into a `Dataset`, and makes the checks that need every row."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError, NoRows
from signoff.inputs.columns import ids
from signoff.inputs.columns.answers import interpret_answers, of_grades, of_predictions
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
from signoff.inputs.messages import NO_ROWS, listed, shown
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.confusions import ConfusionCosts, signature_of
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
from signoff.inputs.rows.weighing import weighed_split
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.probes import Marks
from signoff.phrases import counted

_MAX_NOTES = 20
_AS_CONFIGURED = LabelUse()


@dataclass(frozen=True)
class _Entries:
    """One split's merged rows."""

    kept: pl.DataFrame
    gone: pl.DataFrame | None  # these lack a value

    def counted(self, *roles: str, every: bool = False) -> pl.DataFrame:
        """Return those of these columns that there are, for the kept entries and then the unlabelled ones.

        With `every`, all the left-out entries follow.
        """
        parts = [self.kept]
        if self.gone is not None:
            parts.append(self.gone.filter(lack_only_a_label(self.gone) | every))
        # Unlike `select`, this copies no column.
        return pl.concat(
            [pl.DataFrame([part[r] for r in roles if r in part]) for part in parts], how="diagonal"
        )


def _count_clusters(entries: list[pl.DataFrame]) -> tuple[int, int]:
    """Count the clusters that are in both splits, and those of the test rows."""
    if len(entries) < 2 or "cluster" not in entries[0]:
        return 0, 0
    validation, test = (part["cluster"].unique() for part in entries)
    return int(validation.is_in(test.implode()).sum()), len(test)


def _shortened(notes: list[str]) -> list[str]:
    if len(notes) <= _MAX_NOTES:
        return notes
    return [*notes[:_MAX_NOTES], f"{counted(len(notes) - _MAX_NOTES, 'more note')} on the files left out."]


def _segmented(cases: Cases, by: str) -> Cases:
    return replace(cases, segments=cases.groups[by])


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
        together: AnyTarget | None = None,
    ) -> None:
        self.sources, self.data, self.together = sources, config.data, together
        self.needs = together.needs if together else needs_of(config)
        self.baseline, self.by = config.baseline, config.by
        self.costs = ConfusionCosts(config) if config.costs.confusion else None
        self.has_scores = config.has_threshold or bool(config.data.probabilities)
        self.sees_every_class = not (draft or labels.optional)  # a part of the rows may well lack one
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
        # Reading a source a second time would add to its notes and its counts.
        file_notes = [note for source in self.sources for note in dict.fromkeys(source.notes)]
        left_out_notes = self._left_out_notes()
        entries = [buffer.finish() for buffer in buffers]
        meaning = self._meaning(entries)
        digests, shared_ids = self._check_ids(buffers)
        shared_clusters, test_clusters = _count_clusters(entries)
        files = dict(hasher.files()) if hasher else {}
        merged = [
            _Entries(entries.pop(0), buffer.left_out.finish() if buffer.left_out else None)
            for buffer in buffers
        ]
        equal_weights, largest_amount = self._survey(merged)
        splits = []
        for at, (buffer, ignored) in enumerate(zip(buffers, self._ignored, strict=True)):
            source = self.sources[at // self.parts]
            self._check_clusters(at, merged[0])
            tags = tags_of(merged[0].kept)
            cases, left_out = self._cases(merged, meaning, equal_weights, largest_amount, source.name)
            splits.append(
                Split(
                    cases,
                    tags=tags,
                    records=buffer.records,
                    dropped=buffer.dropped,
                    ignored=ignored,
                    id_digest=digests[at],
                    left_out=left_out,
                    confusion_signature=0 if self.has_scores else signature_of(cases),
                    marks=self._marks(at, buffer, meaning),
                    files=tuple(file for path, file in files.items() if path in source.scored_from),
                )
            )
        if equal_weights:
            file_notes.append(
                f"Every row has the same {shown(self.data.weight)}, so they count as unweighted."
            )
        types = set().union(*(source.score_types for source in self.sources)) or self.validator.score_types
        return Dataset(
            first=splits[0],
            test=splits[1] if len(splits) > 1 else None,
            positive=meaning.positive,
            negatives=meaning.negatives,
            score_type=types.pop() if len(types) == 1 else "float64",
            shared_ids=shared_ids,
            shared_clusters=shared_clusters,
            test_clusters=test_clusters,
            is_test_later=self._is_test_later(),
            files=tuple(files.values()),
            group_values=self.validator.group_values,
            notes=(*_shortened(file_notes), *left_out_notes, *meaning.notes),
            timing=self._timing() if self.data.time else None,
            equal_weights=equal_weights,
        )

    @property
    def _ignored(self) -> list[int]:
        """Count each split's rows that have a label in `ignore`."""
        return [rows for division in self.divisions for rows in division.ignored]

    def _survey(self, merged: list[_Entries]) -> tuple[bool, float]:
        """Refuse an empty split. Return whether the weights say nothing, and the largest amount."""
        sizes = [entries.counted("score", "weight", "amount") for entries in merged]
        if empty := [at for at, part in enumerate(sizes) if not len(part)]:
            raise self._nothing_left(self.sources[empty[0] // self.parts], SPLITS[empty[0] % self.parts])
        if self.data.missing == "drop":  # the worst case counts every row
            sizes = [entries.counted("weight", "amount", every=True) for entries in merged]
        largest_amount = (
            max(np.nanmax(part["amount"].to_numpy()) for part in sizes) if self.data.amount else 0
        )
        return "weight" in sizes[0] and self._weigh_alike(sizes), float(largest_amount)

    def _cases(
        self, merged: list[_Entries], meaning: Meaning, equal_weights: bool, largest_amount: float, name: str
    ) -> tuple[Cases, LeftOut | None]:
        """Take the first split out of `merged`, which frees its memory, and return its cases and its gaps."""
        entries = merged.pop(0)
        left_out = None if entries.gone is None else to_left_out(entries.gone, entries.kept, meaning)
        cases, sizes = to_cases(entries.kept, meaning), entries.counted("weight", "amount")
        weights = as_floats(sizes["weight"]) if "weight" in sizes and not equal_weights else None
        amounts = as_floats(sizes["amount"]) if "amount" in sizes else None
        answers = entries.kept if self.costs else None
        del entries, sizes
        cases, left_out = weighed_split(
            cases,
            left_out,
            weights,
            amounts,
            data=self.data,
            largest_amount=largest_amount,
            name=name,
            by_class=self._weighs_by_class(cases),
        )
        del weights, amounts
        if self.costs and answers is not None:
            cases, left_out = self.costs.priced(cases, left_out, answers, meaning)
        if self.by:
            cases = _segmented(cases, self.by)
            left_out = left_out and replace(left_out, cases=_segmented(left_out.cases, self.by))
        return cases, left_out

    def _weighs_by_class(self, cases: Cases) -> bool:
        """Say whether the classes are weighed to `prevalence`. Rows from service may well lack a class."""
        if not (self.labels.by_class and self.data.service_prevalence):
            return False
        return not self.labels.optional or bool(cases.positive.any() and not cases.positive.all())

    def _left_out_notes(self) -> list[str]:
        notes = []
        if unplaced := self.validator.unplaced:
            split = "test" if self.data.missing == "drop" else "validation"
            notes.append(f"{counted(unplaced, 'row')} with no split dropped, and counted under {split}.")
        if training := sum(division.training for division in self.divisions):
            notes.append(f"{counted(training, 'training row')} left out.")
        if weightless := self.validator.weightless:
            notes.append(f"{counted(weightless, 'row')} left out for a weight of 0.")
        for rows, split in zip(self._ignored, SPLITS, strict=False):
            if rows:
                kind = f"{split} row" if len(self._ignored) > 1 else "row"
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

    def _check_clusters(self, split: int, merged: _Entries) -> None:
        """Refuse a cluster that has more counted cases, with a label or without, than `max_cluster`."""
        if cap := self.data.max_cluster:
            entries = merged.counted("cluster", "count")
            sizes = entries.group_by("cluster").agg(
                size=pl.col("count").fill_null(1).sum() if "count" in entries else pl.len()
            )
            largest, size = sizes.sort("size", "cluster").row(-1)
            if size > cap:
                cause = f"has a cluster of {size:,} cases, above max_cluster, {cap:,}"
                wanted = pl.Series([largest], dtype=pl.UInt64)
                raise self._fault(split, "cluster", as_hash, wanted, cause, "Correct it, or raise that cap.")

    def _is_test_later(self) -> bool:
        spans = [span for division in self.divisions for span in division.spans]
        is_dated = bool(self.data.time) and not any(division.has_undated for division in self.divisions)
        return bool(self.data.test_from) or (is_dated and len(spans) == 2 and bool(spans[0][1] < spans[1][0]))

    def _timing(self) -> Timing:
        return Timing(
            periods=tuple(period for division in self.divisions for period in division.periods),
            unsettled=sum(division.unsettled for division in self.divisions),
            settled_until=day_at(self.settled_until) if math.isfinite(self.settled_until) else None,
        )

    def _marks(self, split: int, buffer: RowBuffer, meaning: Meaning) -> Marks:
        scores = buffer.score_prober.probes() if self.validator.probes_scores else {}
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

        combined = self.together.combining(division.whole_column) if self.together else None

        def batches() -> Iterator[list[Batch]]:
            progress(f"Reading {source.name}")
            for parts in division.batches():
                refuse_undeclared(source.header, self.needs, self.data, source.name)
                if rows := sum(buffer.records for buffer in buffers):
                    progress(f"Reading {source.name}: {rows:,} rows")
                yield list(map(combined, parts)) if combined else parts

        self.validator.read(batches(), buffers, division.whole_column)
        for buffer, split, ignored in zip(buffers, SPLITS, division.ignored, strict=False):
            rows = f"{split} rows" if self.data.divider else "rows"
            if ignored and not buffer.records:
                raise DataError(
                    f"{source.name}: all of the {rows} have a label in `ignore`. Check that list."
                )
            if not buffer.records:
                raise NoRows(f"{source.name}: {self._why_empty(division, split)}")
            if not buffer.cases and not (self.labels.optional and buffer.dropped):
                raise self._nothing_left(source, split)
            buffer.records += ignored
        return buffers

    def _nothing_left(self, source: Source, split: str) -> DataError:
        rows = f"{split} rows" if self.data.divider else "rows"
        cause = "lack a value or have a count of 0" if self.data.count else "lack a value"
        cause += " or have a weight of 0" if self.validator.weightless else ""
        error = NoRows if self.labels.optional else DataError  # a check passes over such a period
        return error(f"{source.name}: all of the {rows} {cause}. Check the columns in [data].")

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
        return NO_ROWS

    def _meaning(self, entries: list[pl.DataFrame]) -> Meaning:
        """Decide what the labels and both models' answers mean, from the rows of both splits."""
        meaning = self._of_labels(entries)
        if BASELINE_ANSWER in self.needs:
            meaning = replace(meaning, baseline=self._of_baseline(entries))
        if self.costs and self.data.prediction and self.sees_every_class:
            classes = distinct([part[role] for part in entries for role in ("label", "prediction")])
            self.costs.refuse_unknown(classes.to_list())
        return meaning

    def _of_labels(self, entries: list[pl.DataFrame]) -> Meaning:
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
        try:
            if not self.baseline.prediction:
                return of_grades(self.data, answers)
            labels = distinct([part["label"] for part in entries])
            return replace(of_predictions(labels, answers), by_label=True)
        except LabelFault as fault:
            values = pl.Series(fault.values, dtype=pl.String)
            raise self._fault(0, BASELINE_ANSWER, as_class, values, fault.cause, fault.remedy) from None

    def _with_top_label(self, meaning: Meaning) -> Meaning:
        """Refuse a third class, with which 1 minus one probability is not the other, and note the rule."""
        named, data = self.validator.named, self.data
        classes = set(map(named.class_of, (*meaning.positives, *meaning.negatives)))
        classes |= named.positive_classes | {AS_DIGIT.get(key, key) for key in named.negatives}
        if len(classes) > 2:
            raise ConfigError(
                "With more than two classes, the predicted one's probability does not give the positive "
                "one's. Name that as `score`, and remove `prediction`."
            )
        strays = sorted(value for value in self.validator.predicted if named.class_of(value) not in classes)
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
        if not (self.data.id and (self.spark or buffers[0].ids)):
            return [None, None], 0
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

"""From a configuration, and perhaps data in hand, to a `Dataset`."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError, SignoffError
from signoff.inputs.check import SPLITS, RowChecker
from signoff.inputs.columns import ids
from signoff.inputs.columns.column import Batch, Column, stacked
from signoff.inputs.columns.labels import LabelFault, Meaning, interpret
from signoff.inputs.columns.numbers import Numbers
from signoff.inputs.columns.roles import needs_of
from signoff.inputs.columns.texts import as_class, as_key
from signoff.inputs.columns.vocabulary import among
from signoff.inputs.config.schema import Config, TwoFiles
from signoff.inputs.dataset import Dataset, ReadingRules, Split
from signoff.inputs.entries import distinct, to_cases, to_left_out
from signoff.inputs.formats.files import Hasher
from signoff.inputs.formats.frames import open_frame
from signoff.inputs.formats.sources import Files, Frame, Source
from signoff.inputs.formats.two_files import Joined
from signoff.inputs.messages import shown
from signoff.inputs.tally import Tally
from signoff.metrics.core.cases import MAX_CASES
from signoff.metrics.core.probes import Marks
from signoff.phrases import counted

_MAX_NOTES = 20
_TODAY = ReadingRules()


def read_dataset(
    config: Config,
    base: Path,
    data: object = None,
    *,
    draft: bool = False,
    rules: ReadingRules = _TODAY,
    progress: Callable[[str], None] = lambda _: None,
) -> Dataset:
    """Reads and checks every row.

    The configuration's paths are relative to `base`. `data` replaces them: a path or glob, a frame, a
    mapping of column names to arrays, or {"validation": ..., "test": ...} of any of these. A draft
    leaves the test source alone, and discards the test rows of a split column unchecked.
    """
    with closing(Hasher()) as hasher:
        folder = base if data is None else Path()
        sources = [
            _open(given, name, folder, config, draft, hasher)
            for name, given in _given(config, data, draft).items()
        ]
        return _Reading(sources, config, draft, rules).dataset(hasher, progress)


def has_test_rows(config: Config, data: object = None) -> bool:
    return bool(config.data.split) or "test" in _given(config, data, draft=False)


def count_test_cases(config: Config, base: Path, data: object = None) -> int | None:
    """For a draft, which looks at none of their values. None if they are not there yet, or cannot be read."""
    name, given = [*_given(config, data, draft=False).items()][-1]
    checker, counts, cases = RowChecker(config, False, _TODAY), Numbers(whole=True), 0.0
    with suppress(SignoffError), closing(Hasher()) as hasher:
        for batch in _open(given, name, base if data is None else Path(), config, False, hasher).batches(
            needs_of(config)
        ):
            test = checker.divide(batch)[-1]
            each = (
                np.nan_to_num(counts.read(test["count"]), nan=1)
                if "count" in test
                else np.ones(len(test["label"].places))
            )
            cases += float((each * test["repeats"].values.to_numpy() if "repeats" in test else each).sum())
        return int(cases) if 0 < cases <= MAX_CASES else None
    return None


def _given(config: Config, data: object, draft: bool) -> dict[str, Any]:
    settings = config.data
    given: dict[str, Any]
    if data is None:
        given = {"data": settings.file, "validation": settings.validation, "test": settings.test}
    elif isinstance(data, Mapping) and data and set(data) <= set(SPLITS):
        given = {name: data.get(name) for name in SPLITS}
    else:
        given = {"data": data}
    given = {name: source for name, source in given.items() if source is not None}
    if not given:
        raise ConfigError("There is no data. Set `file`, or `validation` and `test`, in [data].")
    if settings.split and len(given) > 1:
        raise ConfigError("`split` divides a single source. Remove it, or give one source with both splits.")
    if draft and not settings.split:
        given.pop("test", None)
        if not given or (
            config.policy and "validation" not in given
        ):  # a fixed policy's one file is its test
            raise ConfigError("A draft never reads the test rows, and there are no others. Add `validation`.")
    return given


def _open(given: Any, name: str, base: Path, config: Config, draft: bool, hasher: Hasher) -> Source:
    data = config.data
    if isinstance(given, TwoFiles):
        return Joined(Files(given.scores, base, data, hasher), Files(given.labels, base, data, hasher), draft)
    if isinstance(given, str | os.PathLike):
        return Files(os.fspath(given), base, data, hasher)
    name = "the data" if name == "data" else f"the {name} data"
    if "pyspark.sql" in sys.modules and isinstance(given, sys.modules["pyspark.sql"].DataFrame):
        from signoff.inputs.formats.spark import SparkFrame

        return SparkFrame(given, name, config, draft)
    return Frame(open_frame(given, name))


class _Reading:
    def __init__(self, sources: list[Source], config: Config, draft: bool, rules: ReadingRules) -> None:
        self.sources, self.data, self.needs = sources, config.data, needs_of(config)
        self.checker = RowChecker(config, draft, rules)
        self.parts = 2 if self.data.split and not draft else 1  # splits in each source
        self.spark: list[Any] = [source for source in sources if hasattr(source, "count_shared_ids")]
        if 0 < len(self.spark) < len(sources):
            raise ConfigError(
                "Only one of the splits is a Spark frame. Give both as Spark frames, or neither."
            )

    def dataset(self, hasher: Hasher, progress: Callable[[str], None]) -> Dataset:
        tallies = [tally for source in self.sources for tally in self._tallies(source, progress)]
        notes = [note for source in self.sources for note in source.notes]
        entries = [tally.finish() for tally in tallies]
        meaning = self._meaning(entries)
        digests, shared_ids = self._check_ids(tallies) if self.data.id else ([None, None], 0)
        shared_clusters = 0
        if self.data.cluster and len(entries) == 2:
            clusters = [part["cluster"].to_physical().unique() for part in entries]
            shared_clusters = int(clusters[0].is_in(clusters[1].implode()).sum())
        files, splits = dict(hasher.files()), []
        for at, (kept, tally) in enumerate(zip(entries, tallies, strict=True)):
            source = self.sources[at // self.parts]
            splits.append(
                Split(
                    to_cases(kept, meaning),
                    records=tally.records,
                    dropped=tally.dropped,
                    id_digest=digests[at],
                    left_out=to_left_out(tally.left_out.finish(), kept, meaning) if tally.left_out else None,
                    marks=self._marks(at, tally, meaning),
                    files=tuple(file for path, file in files.items() if path in source.scored_from),
                )
            )
        first, *test = splits
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"{counted(len(notes) - _MAX_NOTES, 'more note')} on the files left out."]
        if unplaced := self.checker.unplaced:
            notes.append(f"{counted(unplaced, 'row')} with no split dropped, and counted under validation.")
        types = set().union(*(source.score_types for source in self.spark)) or self.checker.score_types
        return Dataset(
            first=first,
            test=test[0] if test else None,
            positive=meaning.positive,
            negatives=meaning.negatives,
            score_type=types.pop() if len(types) == 1 else "float64",
            shared_ids=shared_ids,
            shared_clusters=shared_clusters,
            files=tuple(files.values()),
            group_values=self.checker.group_values,
            notes=(*notes, *meaning.notes),
        )

    def _marks(self, split: int, tally: Tally, meaning: Meaning) -> Marks:
        scores = tally.score_prober.probes() if self.data.resolution else {}
        if self.spark:
            source, test = self.spark[split // self.parts], split % self.parts == 1
            scores = source.probe(tally.id_prober, test=test, rows=tally.cases)
        if not self.data.id:
            return Marks(scores=scores)
        return Marks(tally.id_prober.prober.probe(), scores, tally.id_prober.label_sums(meaning.positives))

    def _tallies(self, source: Source, progress: Callable[[str], None]) -> list[Tally]:
        tallies = [Tally(source.name, not self.spark, bool(self.data.resolution)) for _ in range(self.parts)]

        def batches() -> Iterator[Batch]:
            progress(f"Reading {source.name}")
            for batch in source.batches(self.needs):
                if rows := sum(tally.records for tally in tallies):
                    progress(f"Reading {source.name}: {rows:,} rows")
                yield batch

        self.checker.read(batches(), tallies)
        for tally, split in zip(tallies, SPLITS, strict=False):
            rows = f"{split} rows" if self.data.split else "rows"
            if self.data.split and not tally.records:
                raise DataError(
                    f"{source.name}: no row has {split} in column {shown(self.data.split)}. "
                    "Add such rows, or remove `split`."
                )
            if not tally.records:
                raise DataError(f"{source.name}: there are no rows. It needs one for each case.")
            if not tally.cases:
                cause = "lack a value or have a count of 0" if self.data.count else "lack a value"
                raise DataError(f"{source.name}: all of the {rows} {cause}. Check the columns in [data].")
        return tallies

    def _meaning(self, entries: list[pl.DataFrame]) -> Meaning:
        labels = distinct([part["label"] for part in entries])
        predictions = distinct([part["prediction"] for part in entries]) if self.data.prediction else labels
        try:
            return interpret(self.data, labels, predictions)
        except LabelFault as fault:
            index = next(
                (at for at, part in enumerate(entries) if among(part["label"], fault.values).any()), 0
            )
            values = pl.Series(fault.values, dtype=pl.String)
            raise self._fault(index, "label", as_class, values, fault.cause, fault.remedy) from None

    def _check_ids(self, tallies: list[Tally]) -> tuple[list[str | None], int]:
        """Each split's digest, and how many ids they share."""
        if self.spark:
            return [None, None], self.spark[0].count_shared_ids(self.spark[-1], len(tallies) == 2)
        ordered = [pl.concat(tally.ids).sort() for tally in tallies]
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
        """Reads a split again for the rows that hold `values`: cheaper than keeping every row's line."""
        found: list[Column] = []
        for batch in self.sources[split // self.parts].batches(self.needs) if len(values) else ():
            column = self.checker.divide(batch)[split % self.parts][role]
            found.append(column.take(tidy(column.values).is_in(values.implode()).arg_true().to_numpy()))
        if total := sum(len(column.places) for column in found):
            return stacked(found).fault(np.ones(total, bool), cause, remedy)
        names = " and ".join(source.name for source in self.sources)
        return DataError(f"{names}: column {shown(self.needs[role])} {cause}. {remedy}")

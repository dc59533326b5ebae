"""Opens the sources that a configuration names, or data in hand, and reads them into a `Dataset`."""

import math
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signoff.errors import ConfigError, DataError, SignoffError
from signoff.inputs.columns.column import length, repeats_of
from signoff.inputs.columns.doubles import Numbers
from signoff.inputs.columns.roles import Needs, needs_of, present
from signoff.inputs.columns.times import DAY
from signoff.inputs.config.data import TwoFiles
from signoff.inputs.config.file import check_config
from signoff.inputs.config.keys import as_paths
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.inputs.formats.frames import open_frame
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.sources import Files, Frame, Source
from signoff.inputs.formats.table import FileOptions
from signoff.inputs.formats.two_files import Joined
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.divide import SPLITS, Division, calendar_of
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.targets import Shared
from signoff.inputs.rows.unused import doubts
from signoff.metrics.core.cases import MAX_CASES


def read_dataset(
    config: Config,
    base: Path,
    data: object = None,
    *,
    draft: bool = False,
    shared: Shared | None = None,
    together: AnyTarget | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Dataset:
    """Read and check every row.

    The configuration's paths are relative to `base`. `data` replaces them: one path or several, a frame, a
    mapping of column names to arrays, or {"validation": ..., "test": ...} of any of these. A draft
    leaves the test source alone, and discards the test rows of a split column unchecked.
    """
    with nullcontext(shared.hasher) if shared and not together else closing(Hasher()) as hasher:
        sources = []
        for name, given in _given(config, data, draft=draft).items():
            opened = partial(open_source, given, name, _folder(base, data), config, draft, hasher)
            sources.append(shared.source(name, opened) if shared else opened())
        until = settled_until(together.first if together else config, base, data, draft=draft)
        reading = Reading(sources, config, draft=draft, settled_until=until, together=together)
        dataset = reading.dataset(hasher, progress)
        if together:
            return dataset
        return replace(dataset, doubts=doubts(sources, needs_of(config), config.data))


def _folder(base: Path, data: object) -> Path:
    """Return where paths start from. Those that replace the configuration's are the caller's own."""
    return base if data is None else Path()


def settled_until(config: Config, base: Path, data: object, *, draft: bool) -> float:
    """Return the time after which labels may still change. A draft reads the test rows' times too."""
    if config.data.label_delay is None:
        return math.inf
    calendars = []
    with closing(Hasher()) as hasher:
        for name, given in _given(config, data).items():
            with suppress(*([SignoffError] if draft and name == "test" else [])):
                source = open_source(given, name, _folder(base, data), config, False, hasher)
                calendars.append(calendar_of(source, needs_of(config), config.data))
        if not calendars:
            return -math.inf
        latest = max(calendars, key=lambda calendar: calendar.last)
        if config.data.label_delay:
            latest.refuse_strays()
    return latest.last - config.data.label_delay * DAY


def without_absent_score(config: Config, base: Path, data: object) -> Config:
    """Return the configuration with no score, if the rows have actions and lack the default column."""
    settings = config.data
    if not settings.action or settings.score != "score" or settings.probabilities or config.target:
        return config
    name, given = next(iter(_given(config, data).items()))
    with closing(Hasher()) as hasher, suppress(DataError):  # which the reading proper will explain
        needs = {role: column for role, column in needs_of(config).items() if role != "score"}
        source = open_source(given, name, _folder(base, data), config, False, hasher, needs)
        if not source.is_spark:
            next(iter(source.batches(needs)), None)
        if present({"score": "score"}, given.columns if source.is_spark else source.header):
            return config
        return check_config(config.with_data(score=False))
    return config


def has_test_rows(config: Config, data: object = None) -> bool:
    return bool(config.data.divider) or "test" in _given(config, data)


def count_test_cases(config: Config, base: Path, data: object = None) -> int | None:
    """Count the test cases for a draft, with no look at their values. Return None if that fails."""
    name, given = [*_given(config, data).items()][-1]
    with suppress(SignoffError), closing(Hasher()) as hasher:
        source = open_source(given, name, _folder(base, data), config, False, hasher)
        until = settled_until(config, base, data, draft=True)
        division = Division(source, needs_of(config), config.data, settled_until=until)
        counts, cases = Numbers("count", partial(division.whole_column, "count")), 0.0
        for *_, test in division.batches():
            each = (
                np.nan_to_num(counts.read(test["count"]), nan=1) if "count" in test else np.ones(length(test))
            )
            repeats = repeats_of(test)
            cases += float((each if repeats is None else each * repeats).sum())
        return int(cases) if 0 < cases <= MAX_CASES else None
    return None


def _given(config: Config, data: object, *, draft: bool = False) -> dict[str, Any]:
    """Return what is to be opened, by the name of its split, or as "data" if it is the only source."""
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
    if settings.divider and len(given) > 1:
        key = settings.dividing_keys[0]
        raise ConfigError(f"`{key}` divides a single source. Remove it, or give one source with both splits.")
    if draft and not settings.divider:
        given.pop("test", None)
        is_only_a_test = config.fixes_policy and "validation" not in given  # as a fixed policy's one file is
        if not given or is_only_a_test:
            raise ConfigError("A draft never reads the test rows, and there are no others. Add `validation`.")
    return given


def is_spark_frame(given: object) -> bool:
    return "pyspark.sql" in sys.modules and isinstance(given, sys.modules["pyspark.sql"].DataFrame)


def open_source(
    given: Any,
    name: str,
    base: Path,
    config: Config,
    draft: bool,
    hasher: Hasher,
    needs: Needs | None = None,
    options: FileOptions | None = None,
) -> Source:
    """Open paths or a frame. A Spark frame's `needs` and a file's `options` default to those configured."""
    options = options or FileOptions.of(config.data)
    if isinstance(given, Source):
        return given
    if isinstance(given, TwoFiles):
        scores, labels = (Files(paths, base, options, hasher) for paths in (given.scores, given.labels))
        return Joined(scores, labels, draft)
    paths = given if isinstance(given, list | tuple) else [given]
    if paths and all(isinstance(each, str | os.PathLike) for each in paths):
        return Files(as_paths(given), base, options, hasher)
    name = "the data" if name == "data" else f"the {name} data"
    if is_spark_frame(given):
        from signoff.inputs.formats.spark import SparkFrame

        return SparkFrame(given, name, config, needs or needs_of(config), draft)
    return Frame(open_frame(given, name))

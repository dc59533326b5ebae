"""Reads a pool and its labels for a run: to design a sample, to draw it, or to judge it."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.data import Data
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, Split
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.paths import file_errors
from signoff.inputs.formats.sources import Held, Source
from signoff.inputs.formats.table import FileOptions
from signoff.inputs.messages import listed
from signoff.inputs.rows.load import open_source
from signoff.inputs.rows.pooled import Hints, PoolRows, read_pool, refuse_shared_ids
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.sheets import Answers, Tagged, match_labels
from signoff.inputs.rows.validate import LabelUse
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds.strata import stand_for
from signoff.metrics.core.cases import Cases, Categories, Ints, Mask
from signoff.metrics.core.cells import Cell
from signoff.metrics.core.counts import CountTable, RowsDigest
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.beliefs import by_class
from signoff.metrics.draw.planning import Scored
from signoff.phrases import counted
from signoff.report.intake.sample_file import sheet_name
from signoff.report.study.designing import design_for, settled
from signoff.report.study.draw import AGAIN, Drawn, PoolCounts, Round, SampleDesign
from signoff.report.study.pool_screens import refuse_diluted

ROLES = ("validation", "pool", "labels")
SHEETS = "to-label-*.csv"
_LABEL_DIGITS = 3
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_BLANK_ROW = re.compile(rb'([^,;]*|"([^"]|"")*"),')  # an id, and no label


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Where the three sets of rows are: in hand, or else as configured."""

    config: Config
    base: Path
    given: Mapping[str, Any]
    progress: Callable[[str], None] = lambda step: None

    def open(self, role: str, hasher: Hasher) -> Source:
        data, sample = self.config.data, self.config.sample
        assert sample
        configured = {"validation": data.validation, "pool": sample.pool, "labels": sample.labels or SHEETS}
        rows = self.given.get(role)
        if rows is None and configured[role] is None:
            raise ConfigError(
                f"A sample needs the {role} rows. Set `{role}` in [{'sample' if role == 'pool' else 'data'}]."
            )
        # The labels come in a sheet of our making, whatever the layout of the other files.
        options = FileOptions(data.encoding, sheet=None, header=None) if role == "labels" else None
        given, base = (configured[role], self.base) if rows is None else (rows, Path())
        return open_source(given, role, base, self.config, False, hasher, options=options)

    def pool(self, seed: int, hasher: Hasher) -> PoolRows:
        refuse_diluted(self.config)
        pool = read_pool(self.open("pool", hasher), self.config, seed, self.progress)
        if pool.cases.baseline is not None and (gaps := np.isnan(pool.cases.baseline) & pool.complete).any():
            column = pool.take(gaps)["baseline"]
            remedy = "The baseline's action is part of the draw. Give a score that stands for what it did."
            raise column.fault(np.ones(len(column.places), bool), "is missing", remedy)
        return pool


class Draw:
    """A design, applied to its pool."""

    def __init__(self, design: SampleDesign, pool: PoolRows, hints: Ints | None) -> None:
        self.design, self.pool = design, pool
        self.strata = design.plan.layout.strata(pool.cases.scores, hints, pool.cases.baseline)
        self.looks = design.first_looks(pool.hashes, self.strata, pool.complete)

    def ids(self, look: int) -> pl.Series:
        """Those that this look adds, as the pool has them, in an order that tells nothing of their strata."""
        added = self.looks == look
        order = np.argsort(self.pool.hashes[added].astype(np.uint32), kind="stable")
        return self.pool.take(added)["id"].values.gather(order)

    def drawn_by(self, look: int) -> Mask:
        return np.asarray((self.looks > 0) & (self.looks <= look))

    @cached_property
    def in_use(self) -> Mask:
        return self.design.in_use(self.pool.hashes, self.pool.complete)


def designed(
    sources: Sources, validation: Split, *, seed: int, frozen: Policy | None, stricter: float
) -> Draw:
    config = sources.config
    assert config.sample
    with closing(Hasher()) as hasher:
        pool = sources.pool(seed, hasher)
        sources.progress("Planning the sample")
        scored = read_pool(sources.open("validation", hasher), config, seed)
        refuse_shared_ids(pool, scored)
        hinted = None
        if config.sample.proxy:
            hints = Hints.of(scored)
            tagged = Tagged(sources.open("validation", hasher), {"hint": hints.for_rows(scored)})
            again = Reading([tagged], config).dataset().first
            hinted = hints, Scored(cases=again.cases, hints=again.tags["hint"]), hints.for_rows(pool)
    design = design_for(config, validation, pool, seed=seed, frozen=frozen, hinted=hinted, stricter=stricter)
    return Draw(design, pool, hinted[2] if hinted else None)


def drawn_again(sources: Sources, validation: Split, design: SampleDesign, hasher: Hasher) -> Draw:
    """Refuses whatever has changed since the design was frozen."""
    config, model = sources.config, sources.config.model
    if (design.model, design.version) != (model.name, model.version):
        raise ConfigError(
            f"The sample was drawn for {design.model} {design.version}, not for this version. {AGAIN}"
        )
    if changed := [name for name, digest in settled(config).items() if design.settings.get(name) != digest]:
        raise ConfigError(f"The {changed[0]} changed after the sample was drawn. {AGAIN}")
    table = CountTable.of_cases(validation.cases, config.data.direction)
    if RowsDigest.of(table, validation.id_digest) != design.validation:
        raise DataError(f"The validation rows changed after the sample was drawn. {AGAIN}")
    pool = sources.pool(design.seed, hasher)
    hints = design.hints.for_rows(pool) if design.hints else None
    if pool.digest(hints) != design.pool_digest:
        now = int(pool.complete.sum())
        what = (
            "a value in it, or the columns that are used" if now == design.pool_rows else "its number of rows"
        )
        raise DataError(f"{pool.name}: the pool changed after the sample was drawn ({what}). {AGAIN}")
    return Draw(design, pool, hints)


def read_answers(sources: Sources, draw: Draw, look: int, hasher: Hasher) -> tuple[Source, Answers]:
    """Return the labels of the rows drawn by this look, and where they were read."""
    assert sources.config.sample
    if sources.given.get("labels") is None and sources.config.sample.labels in (None, SHEETS):
        for each in range(1, look + 1):
            _refuse_unread_workbook(sources.base / sheet_name(each))
    source = sources.open("labels", hasher)
    return source, match_labels(source, draw.pool.take(draw.drawn_by(look)), sources.config)


def _refuse_unread_workbook(sheet: Path) -> None:
    """Refuse a sheet that is blank or gone while a spreadsheet's own copy of it lies beside it."""
    copies = sorted(
        path for path in sheet.parent.glob(f"{sheet.stem}.*") if path.suffix.lower() in _WORKBOOKS
    )
    if not copies:
        return
    with file_errors(sheet.name):
        rows = sheet.read_bytes().splitlines()[1:] if sheet.exists() else []
    if all(_BLANK_ROW.fullmatch(row) for row in rows):
        raise DataError(
            f"{copies[0].name}: the sheet was saved as a workbook, but labels are read from {sheet.name}, "
            "which has none. Save it as CSV under that name, and run again."
        )


def with_labels(
    sources: Sources, dataset: Dataset, design: SampleDesign, look: int
) -> tuple[Dataset, PoolCounts]:
    """The dataset with the labelled rows as its test rows, each weighing as many as it stands for."""
    with closing(Hasher()) as hasher:
        draw = drawn_again(sources, dataset.first, design, hasher)
        drawn = np.flatnonzero(draw.drawn_by(look))
        source, answers = read_answers(sources, draw, look, hasher)
        rows = drawn[answers.places]
        tagged = Tagged(
            Held(source.name, answers.batch), {"stratum": draw.strata[rows], "look": draw.looks[rows]}
        )
        labelled = _as_labelled(sources.config, dataset, tagged, hasher)
    cases, tags, pool = labelled.first.cases, labelled.first.tags, draw.pool
    if not len(cases.scores):
        raise DataError(f"{source.name}: no drawn row has a label yet. Fill them in, and run again.")

    def counts(in_pool: Any = True, among: Any = slice(None)) -> Ints:
        size, members = len(design.plan.layout), np.arange(len(cases.scores))[among]
        rows, asked = (
            np.bincount(draw.strata[wanted & in_pool], minlength=size)
            for wanted in (draw.in_use, draw.drawn_by(look))
        )
        labels = by_class(cases.take(members), tags["stratum"][members], size, weighted=False).astype(
            np.int64
        )
        return np.column_stack([rows, *labels, asked - labels.sum(axis=0)])

    def by_value(column: Categories, name: str) -> dict[str, Ints]:
        return {
            value: counts(pool.cases.groups[name].has(value), column.has(value)) for value in column.values
        }

    found = PoolCounts(
        drawn=Drawn(
            design=design,
            batches=tuple(_batch(draw, cases, tags["look"], each) for each in range(1, look + 1)),
            set_aside=int(pool.complete.sum() - draw.in_use.sum()),
            dropped=len(pool.complete) - design.pool_rows,
        ),
        whole=counts(),
        groups={name: by_value(column, name) for name, column in cases.groups.items()},
        probe=pool.probe(),
        gaps={
            name: {value: int((column.has(value) & ~pool.complete).sum()) for value in column.values}
            for name, column in pool.cases.groups.items()
        },
    )
    weights = stand_for(found.strata(found.whole))[tags["stratum"]]
    cases = weighed(
        cases, weights, None, data=Data(direction=sources.config.data.direction), largest_amount=0, name=""
    )
    assert cases.scale
    test = replace(
        labelled.first,
        cases=replace(cases, scale=replace(cases.scale, only_seen=())),
        dropped=0,
        left_out=None,
        tags={},
    )
    gaps = found.drawn.dropped
    notes = [f"{pool.name}: {counted(gaps, 'row')} with a missing value left out."] if gaps else []
    if answers.unused:
        notes.append(
            f"{source.name}: {counted(answers.unused, 'label')} on rows that were not drawn had no part."
        )
    return replace(
        dataset,
        test=replace(test, records=len(drawn)),
        files=(*dataset.files, *labelled.files),
        group_values={
            name: values | set(pool.cases.groups[name].values)
            for name, values in dataset.group_values.items()
        },
        notes=(*dataset.notes, *notes),
        timing=None,
    ), found


def _as_labelled(config: Config, dataset: Dataset, source: Source, hasher: Hasher) -> Dataset:
    """Read the drawn rows with the classes of the validation rows, so that a slip cannot pass for one."""
    data, classes = config.data, dict[str, object]()
    if dataset.positive:
        classes = {
            "positive": data.positive or dataset.positive,
            "negative": data.negative or dataset.negatives or None,
        }
    try:
        return Reading(
            [source], config.with_data(**classes), LabelUse(optional=True, by_class=False)
        ).dataset(hasher)
    except DataError as error:
        if not dataset.positive:
            raise
        known = listed([dataset.positive, *dataset.negatives])
        cause = str(error).rpartition(". ")[0]
        raise DataError(
            f"{cause}. Write each label as the validation rows do ({known}), or leave it empty."
        ) from None


def _batch(draw: Draw, cases: Cases, looks: Ints, look: int) -> Round:
    own = cases.take(np.flatnonzero(looks == look))
    cells = draw.design.plan.layout.policy.cells(own)
    positives = np.sort(np.repeat(own.scores, own.each * own.positive))
    return Round(
        asked=int((draw.looks == look).sum()),
        cells=tuple(own.count_by(cells, len(Cell)).tolist()),
        labels=hashlib.sha256(positives.data).hexdigest()[:_LABEL_DIGITS],
    )

"""Reads the labels that came back for a draw, and gives them to their rows of the pool."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns import ids
from signoff.inputs.columns.column import Batch
from signoff.inputs.columns.missing import NO_LABEL
from signoff.inputs.columns.roles import needs_of, shared_role
from signoff.inputs.columns.texts import as_key
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.dataset import SourceFile
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.paths import file_errors
from signoff.inputs.formats.sources import Held, Source
from signoff.inputs.messages import listed
from signoff.inputs.rows.pooled import mixed
from signoff.inputs.rows.sheets import SheetAnswers, label_columns, match_labels
from signoff.metrics.core.cases import Floats, Mask
from signoff.metrics.core.probes import SEED, hash_doubles
from signoff.phrases import counted
from signoff.report.intake.pool import SHEETS, Draw, FirstRows, Pools, Sources
from signoff.report.intake.sample_file import SampleFile, sheet_name

OpenRows = dict[str, list[str]]  # the ids that are missing, disputed or unknown, under those words

WEIGHT = "1 / chance"  # the name of the column that a draw gives its rows
_IDS_SHOWN = 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_BLANK_ROW = re.compile(rb'([^,;]*|"([^"]|"")*"),+(v[0-9a-f]+)?')  # an id, no label, and any mark


def answer_marks(sources: Sources, pools: Pools, rows: Mask) -> pl.Series | None:
    """Return a mark that stands for this version's answer to each row, if labels are about that."""
    graded = [pools[name] for name, config in sources.targets.items() if config.data.correct]
    if not graded:
        return None
    model = sources.config.model
    hashes = ids.hashed(f"{model.name}\n{model.version}\n" + as_key(graded[0].take(rows)["id"].values), SEED)
    for pool in graded:
        hashes = mixed(hashes, hash_doubles(pool.cases.scores[rows]))
    return pl.Series([f"v{each >> 40:06x}" for each in hashes.tolist()], dtype=pl.String)


@dataclass(frozen=True)
class Returned:
    """One target's labels for all the rows that were drawn so far."""

    answers: SheetAnswers
    drawn: Mask
    name: str  # of their source
    files: tuple[SourceFile, ...]

    def among(self, rows: Mask) -> SheetAnswers:
        return self.answers.among(rows[self.drawn])


def open_row_lines(open_rows: OpenRows) -> list[tuple[str, str]]:
    """Return a line for the terminal on each kind of row that somebody has to look at."""
    said = {
        "missing": ("No label", "{rows} of the draw: {ids}."),
        "disputed": ("To settle", "The raters differ on {rows}: {ids}. Write the right label beside theirs."),
        "unknown": ("Not drawn", "The labels of {rows} were not used: {ids}."),
    }
    lines = []
    for reason, keys in open_rows.items():
        label, text = said[reason]
        lines.append((label, text.format(rows=counted(len(keys), "row"), ids=listed(keys, _IDS_SHOWN))))
    return lines


def all_open_rows(of_targets: Sequence[OpenRows]) -> OpenRows:
    reasons = dict.fromkeys(reason for each in of_targets for reason in each)
    return {
        reason: list(dict.fromkeys(key for each in of_targets for key in each.get(reason, ())))
        for reason in reasons
    }


class Labelling:
    """A draw as far as it has come, with its labels."""

    def __init__(self, sources: Sources, sample: SampleFile) -> None:
        self.sources, self.sample = sources, sample
        self.returned = cache(self._read)

    @cached_property
    def first(self) -> FirstRows | None:
        sheet = self.sample.first_sheet
        return FirstRows(self.sources, sheet) if sheet else None

    @cached_property
    def draw(self) -> Draw:
        if self.sample.design is None:
            raise ConfigError(
                f"The test rows are not drawn yet. Fill in {sheet_name(0)}, and run `signoff sample` again."
            )
        draw = Draw(self.sources, self.sample.design)
        draw.refuse_another_pool()
        return draw

    @cached_property
    def _drawn_so_far(self) -> Mask:
        drawn = [self.first.drawn] if self.first else []
        drawn += [self.draw.drawn_by(self.sample.look)] if self.sample.design else []
        return np.asarray(np.logical_or.reduce(drawn))

    @property
    def _pools(self) -> Pools:
        return self.first.pools if self.first else self.draw.pools

    def _read(self, target: str | None) -> Returned:
        sources, config, rows = self.sources, self.sources.targets[target], self._drawn_so_far
        assert config.sample
        if sources.given.get("labels") is None and config.sample.labels in (None, SHEETS):
            for look in range(self.sample.look + 1):
                _refuse_unread_workbook(sources.base / sheet_name(look))
        with closing(Hasher()) as hasher:
            source = sources.open("labels", hasher)
            keys = self._pools[target].take(rows)["id"].values
            columns = label_columns(config, target is not None)
            found = match_labels(source, keys, config, columns, answer_marks(sources, self._pools, rows))
            return Returned(found, rows, source.name, tuple(file for _, file in hasher.files()))

    def batch(self, target: str | None, rows: Mask, weights: Floats | None) -> Batch:
        """Return these rows of the pool with their labels. One that was not drawn has none."""
        if target == ANY_TARGET:
            batch = {
                role: each for role, each in self._taken(target, rows, weights).items() if role != "score"
            }
            for name, config in self.sources.targets.items():
                own, needs = self.batch(name, rows, None), needs_of(config)
                batch |= {
                    shared_role(role, needs[role]): own[role]
                    for role in ("score", "label", "prediction")
                    if role in own
                }
                batch.setdefault("label", own["label"])
            return batch
        is_drawn = self._drawn_so_far[rows]
        labels = self.returned(target).among(rows).labels.take(np.maximum(np.cumsum(is_drawn) - 1, 0))
        values = labels.values.set(pl.Series(~is_drawn), NO_LABEL)
        return self._taken(target, rows, weights) | {"label": replace(labels, values=values)}

    def _taken(self, target: str | None, rows: Mask, weights: Floats | None) -> Batch:
        batch = {role: column for role, column in self._pools[target].take(rows).items() if role != "proxy"}
        if weights is None:
            return batch
        return batch | {"weight": replace(batch["id"], name=WEIGHT, values=pl.Series(weights), original=None)}

    def validation(self, target: str | None) -> Source:
        """Return the rows of the first sheet that are cases."""
        assert self.first
        rows, weights = self.validation_rows(target), self.first.weights
        weights = None if weights is None else weights[rows[self.first.drawn]]
        return Held(sheet_name(0), self.batch(target, rows, weights))

    def validation_rows(self, target: str | None) -> Mask:
        """Say which rows of the pool are on the first sheet and not ignored. Each must have its label."""
        assert self.first
        drawn, rows = self.first.drawn, self.first.drawn.copy()
        for name in self.sources.targets if target == ANY_TARGET else [target]:
            returned = self.returned(name)
            answers = returned.among(drawn)
            open_rows = answers.open_rows(self._pools[name].take(drawn)["id"].values)
            open_rows.pop("unknown", None)
            if open_rows:
                lines = " ".join(f"{label}: {text}" for label, text in open_row_lines(open_rows))
                raise DataError(
                    f"{returned.name}: the first sheet is not finished. {lines} Each needs its label."
                )
            rows[drawn] &= ~answers.is_ignored
        return rows

    def reading_first(self, config: Config) -> Config:
        """Return the settings under which the first sheet is read, which has weights if it was steered."""
        assert self.first
        weight = None if self.first.weights is None else WEIGHT
        return config.with_data(weight=weight, time=None, label_delay=None, missing_values=None)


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

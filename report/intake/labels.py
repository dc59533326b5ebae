"""Reads the labels that came back, and makes validation rows and test rows of the rows that have them."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns import ids
from signoff.inputs.columns.column import Batch
from signoff.inputs.columns.missing import NO_LABEL
from signoff.inputs.columns.roles import needs_of, shared_role
from signoff.inputs.columns.texts import as_key
from signoff.inputs.config.data import Data
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.dataset import Dataset, SourceFile, Split
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.paths import file_errors
from signoff.inputs.formats.sources import Held, Source
from signoff.inputs.messages import listed
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.pooled import mixed
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.sheets import Answers, Tagged, label_columns, match_labels
from signoff.inputs.rows.validate import LabelUse
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds.sample import ClusterTally, tally_clusters
from signoff.metrics.bounds.strata import stand_for
from signoff.metrics.core.cases import Cases, Floats, Ints, Mask
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import SEED, hash_doubles
from signoff.metrics.draw.beliefs import by_class
from signoff.phrases import counted
from signoff.report.intake.pool import SHEETS, Draw, FirstRows, Pools, Sources
from signoff.report.intake.sample_file import SampleFile, sheet_name
from signoff.report.study.designing import digest_of, settled
from signoff.report.study.draw import AGAIN, Drawn, DrawnRows, InPool, PoolCounts, Round, SampleDesign

WEIGHT = "1 / chance"  # the name of the column that a draw gives its rows
_LABEL_DIGITS = 3
_IDS_SHOWN = 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_BLANK_ROW = re.compile(rb'([^,;]*|"([^"]|"")*"),+(v[0-9a-f]+)?')  # an id, no label, and any mark


def marks_of(sources: Sources, pools: Pools, rows: Mask) -> pl.Series | None:
    """Return a mark that stands for this version's answer to each row, if labels are about that."""
    graded = [pools[name] for name, config in sources.targets.items() if config.data.correct]
    if not graded:
        return None
    model = sources.config.model
    hashes = ids.hashed(f"{model.name}\n{model.version}\n" + as_key(graded[0].take(rows)["id"].values), SEED)
    for pool in graded:
        hashes = mixed(hashes, hash_doubles(pool.cases.scores[rows]))
    return pl.Series([f"v{each >> 40:06x}" for each in hashes.tolist()], dtype=pl.String)


def refuse_changes(design: SampleDesign, config: Config, validation: Split | None) -> None:
    """Refuse whatever has changed for one target since its design was frozen, the pool aside."""
    if (design.model, design.version) != (config.model.name, config.model.version):
        raise ConfigError(
            f"The sample was drawn for {design.model} {design.version}, not for this version. {AGAIN}"
        )
    now = settled(config, has_validation=design.validation is not None)
    if changed := [name for name in now | design.settings if now.get(name) != design.settings.get(name)]:
        raise ConfigError(f"The {changed[0]} changed after the sample was drawn. {AGAIN}")
    if digest_of(validation, config) != design.validation:
        raise DataError(f"The validation rows changed after the sample was drawn. {AGAIN}")


def open_row_lines(open_rows: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Return a line for the terminal on each kind of row that somebody has to look at."""
    said = {
        "missing": ("No label", "{rows} of the draw: {ids}."),
        "disputed": ("To settle", "The raters differ on {rows}: {ids}. Write the right label beside theirs."),
        "unknown": ("Not drawn", "The labels of {rows} were not used: {ids}."),
    }
    return [
        (
            said[reason][0],
            said[reason][1].format(rows=counted(len(each), "row"), ids=listed(each, _IDS_SHOWN)),
        )
        for reason, each in open_rows.items()
    ]


def all_open_rows(of_targets: Sequence[dict[str, list[str]]]) -> dict[str, list[str]]:
    reasons = dict.fromkeys(reason for each in of_targets for reason in each)
    return {
        reason: list(dict.fromkeys(key for each in of_targets for key in each.get(reason, ())))
        for reason in reasons
    }


class Labelling:
    """A draw as far as it has come, with its labels."""

    def __init__(self, sources: Sources, sample: SampleFile) -> None:
        self.sources, self.sample = sources, sample
        self._answers = cache(self._read_answers)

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

    def answers(self, target: str | None, rows: Mask) -> Answers:
        """Return what came back for some of the rows that were drawn so far."""
        return self._answers(target)[0].among(rows[self._drawn_so_far])

    @cached_property
    def _drawn_so_far(self) -> Mask:
        drawn = [self.first.drawn] if self.first else []
        drawn += [self.draw.drawn_by(self.sample.look)] if self.sample.design else []
        return np.asarray(np.logical_or.reduce(drawn))

    @property
    def _pools(self) -> Pools:
        return self.first.pools if self.first else self.draw.pools

    def _read_answers(self, target: str | None) -> tuple[Answers, str, tuple[SourceFile, ...]]:
        """Return the answers, with the name of their source and its files."""
        sources, config, rows = self.sources, self.sources.targets[target], self._drawn_so_far
        assert config.sample
        if sources.given.get("labels") is None and config.sample.labels in (None, SHEETS):
            for look in range(self.sample.look + 1):
                _refuse_unread_workbook(sources.base / sheet_name(look))
        with closing(Hasher()) as hasher:
            source = sources.open("labels", hasher)
            keys, columns = (
                self._pools[target].take(rows)["id"].values,
                label_columns(config, target is not None),
            )
            found = match_labels(source, keys, config, columns, marks_of(sources, self._pools, rows))
            return found, source.name, tuple(file for _, file in hasher.files())

    def _batch(self, target: str | None, rows: Mask, weights: Floats | None) -> Batch:
        """Return these rows of the pool with their labels. One that was not drawn has none."""
        if target == ANY_TARGET:
            batch = {
                role: each for role, each in self._taken(target, rows, weights).items() if role != "score"
            }
            for name, config in self.sources.targets.items():
                own, needs = self._batch(name, rows, None), needs_of(config)
                batch |= {
                    shared_role(role, needs[role]): own[role]
                    for role in ("score", "label", "prediction")
                    if role in own
                }
                batch.setdefault("label", own["label"])
            return batch
        is_drawn = self._drawn_so_far[rows]
        labels = self.answers(target, rows).labels.take(np.maximum(np.cumsum(is_drawn) - 1, 0))
        values = labels.values.set(pl.Series(~is_drawn), NO_LABEL)
        return self._taken(target, rows, weights) | {"label": replace(labels, values=values)}

    def _taken(self, target: str | None, rows: Mask, weights: Floats | None) -> Batch:
        batch = {role: column for role, column in self._pools[target].take(rows).items() if role != "proxy"}
        if weights is None:
            return batch
        return batch | {"weight": replace(batch["id"], name=WEIGHT, values=pl.Series(weights), original=None)}

    def validation(self, target: str | None) -> Source:
        """Return the rows of the first sheet, which must all have their labels."""
        assert self.first
        rows = self.first.drawn
        for name in self.sources.targets if target == ANY_TARGET else [target]:
            open_rows = self.answers(name, rows).open_rows(self._pools[name].take(rows)["id"].values)
            open_rows.pop("unknown", None)
            if open_rows:
                lines = " ".join(f"{label}: {text}" for label, text in open_row_lines(open_rows))
                raise DataError(f"{sheet_name(0)} is not finished. {lines} Every row needs its label.")
        return Held(sheet_name(0), self._batch(target, rows, self.first.weights))

    def reading_first(self, config: Config) -> Config:
        """Return the settings under which the first sheet is read, which has weights if it was steered."""
        assert self.first
        weight = None if self.first.weights is None else WEIGHT
        return config.with_data(weight=weight, time=None, label_delay=None)

    def test_rows(self, target: str | None, config: Config, dataset: Dataset | None) -> DrawnRows:
        """Return the labelled rows as test rows beside any validation rows, or else as the only rows."""
        if self.sample.design and target in self.sample.design.parts:
            refuse_changes(self.sample.design.parts[target], config, dataset.first if dataset else None)
        return self._judged(target, config, dataset, ())

    def joint_rows(self, config: Config, targets: Sequence[tuple[Config, Policy]]) -> DrawnRows:
        return self._judged(ANY_TARGET, config, None, targets)

    def _judged(
        self,
        target: str | None,
        config: Config,
        dataset: Dataset | None,
        targets: Sequence[tuple[Config, Policy]],
    ) -> DrawnRows:
        draw, look = self.draw, self.sample.look
        design, pool, drawn = draw.design.led_by(target), draw.pools[target], draw.drawn_by(look)
        own = next(iter(self.sources.targets)) if targets else target
        answers, (_, name, files) = self.answers(own, drawn), self._answers(own)
        if answers.is_blank.all():
            raise DataError(f"{name}: no row of {sheet_name(1)} has a label yet. Fill it in, and run again.")
        at_worst = (
            ~pool.complete & ~(draw.is_aside & bool(design.plan.weighing)) & (config.data.missing == "drop")
        )
        rows, weights = drawn, None
        if design.plan.weighing:  # a row that lacks a value is then among them, and stands for itself
            rows = drawn | at_worst
            weights = np.where(drawn[rows], 1 / draw.chances(look)[rows], 1)
        tags = {"stratum": draw.strata[target][rows], "look": draw.looks[rows]}
        labelled = _read(
            Tagged(Held(name, self._batch(target, rows, weights)), tags), config, dataset, weights, targets
        )
        cases, tags = labelled.first.cases, labelled.first.tags
        in_pool = partial(
            _in_pool, draw, target, drawn, np.zeros_like(drawn) if design.plan.weighing else at_worst
        )
        counts = PoolCounts(
            drawn=Drawn(
                design=design,
                batches=tuple(_round(draw, design, cases, tags["look"], each) for each in range(1, look + 1)),
                set_aside=int(pool.complete.sum() - draw.in_use.sum()),
                dropped=len(pool.complete) - design.pool_rows,
                rated=int(answers.is_rated.sum()),
                agreed=int(answers.is_agreed.sum()),
            ),
            whole=in_pool(labelled.first, None),
            groups={
                column: {value: in_pool(labelled.first, (column, value)) for value in values.values}
                for column, values in cases.groups.items()
            },
            probe=pool.probe(),
            open_rows=answers.open_rows(pool.take(drawn)["id"].values),
        )
        test = replace(labelled.first, records=int(drawn.sum()), dropped=0, ignored=0, tags={})
        if not design.plan.weighing:
            weights = stand_for(counts.strata(counts.whole))[tags["stratum"]]
            cases = weighed(
                cases, weights, None, data=Data(direction=config.data.direction), largest_amount=0, name=""
            )
            assert cases.scale
            test = replace(
                test, cases=replace(cases, scale=replace(cases.scale, only_seen=())), left_out=None
            )
        notes = [*dataset.notes] if dataset else []
        if gaps := counts.drawn.dropped:
            notes.append(f"{pool.name}: {counted(gaps, 'row')} with a missing value left out.")
        if unused := len(answers.unknown):
            notes.append(f"{name}: {counted(unused, 'label')} on rows that were not drawn had no part.")
        whole = replace(
            replace(dataset, test=test) if dataset else replace(labelled, first=test),
            files=(*(dataset.files if dataset else ()), *self.sources.files, *files),
            group_values={
                column: values | set(pool.cases.groups[column].values)
                for column, values in (dataset or labelled).group_values.items()
            },
            notes=tuple(notes),
            timing=None,
        )
        return DrawnRows(**{each.name: getattr(whole, each.name) for each in fields(whole)}, pool=counts)


def _read(
    source: Source,
    config: Config,
    validation: Dataset | None,
    weights: Floats | None,
    targets: Sequence[tuple[Config, Policy]],
) -> Dataset:
    """Read the drawn rows, with the classes of any validation rows, so that a slip cannot pass for one."""
    data = config.data
    # No row is left out for its time, and the cap keeps equal weights from being taken for none.
    keys: dict[str, Any] = dict.fromkeys(("drawn_by", "prevalence", "time", "label_delay", "ignore"))
    keys |= {"missing": "drop", "weight": weights is not None and WEIGHT}
    keys["max_weight"] = None if weights is None else float(weights.max()) + 1
    if validation and validation.positive:
        keys["positive"] = data.positive or validation.positive
        keys["negative"] = data.negative or validation.negatives or None
    config = config.with_data(**keys)
    each = [(own.with_data(ignore=None), policy) for own, policy in targets]
    together = AnyTarget(config, each) if each else None
    try:
        return Reading([source], config, LabelUse(optional=True, by_class=False), together=together).dataset()
    except DataError as error:
        if not (validation and validation.positive):
            raise
        known = listed([validation.positive, *validation.negatives])
        cause = str(error).rpartition(". ")[0]
        raise DataError(
            f"{cause}. Write each label as the validation rows do ({known}), or leave it empty."
        ) from None


def _in_pool(
    draw: Draw,
    target: str | None,
    drawn: Mask,
    undrawable: Mask,
    labelled: Split,
    group: tuple[str, str] | None,
) -> InPool:
    """Count the pool, or the rows that have one value in a column, by stratum."""
    pool, strata, size = draw.pools[target], draw.strata[target], len(draw.design.parts[target].plan.layout)
    among = pool.cases.groups[group[0]].has(group[1]) if group else True
    members = np.arange(len(labelled.cases.scores))
    members = members[labelled.cases.groups[group[0]].has(group[1])] if group else members
    in_use, clusters = draw.in_use, pool.clusters
    rows, asked = (np.bincount(strata[wanted & among], minlength=size) for wanted in (in_use, drawn))
    labels = by_class(labelled.cases.take(members), labelled.tags["stratum"][members], size, weighted=False)
    counts = np.column_stack([rows, *labels, asked - labels.sum(axis=0)]).astype(np.int64)
    if clusters is None:
        return InPool(counts=counts, undrawable=int((undrawable & among).sum()))
    own_clusters, own_strata = clusters[in_use & among], strata[in_use & among]

    def by_action(actions: list[int]) -> ClusterTally:
        return tally_clusters(own_clusters, np.array(actions, np.int8)[own_strata], None, len(Action))

    return InPool(counts=counts, undrawable=0, clusters=by_action)


def _round(draw: Draw, design: SampleDesign, cases: Cases, looks: Ints, look: int) -> Round:
    own = cases.take(np.flatnonzero(looks == look))
    cells = design.plan.layout.policy.cells(own)
    positives = np.sort(np.repeat(own.scores, own.each * own.positive))
    return Round(
        asked=int((draw.looks == look).sum()),
        cells=tuple(own.count_by(cells, len(Cell)).tolist()),
        labels=hashlib.sha256(positives.data).hexdigest()[:_LABEL_DIGITS],
    )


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

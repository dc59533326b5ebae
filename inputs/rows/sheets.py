"""Joins the labels that came back to the rows that were drawn, and reads them as any other rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, length, stacked
from signoff.inputs.columns.ids import as_in_sheet
from signoff.inputs.columns.labels import NamedClasses
from signoff.inputs.columns.missing import NO_LABEL, blanked
from signoff.inputs.columns.roles import TAG, Needs, present
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_key, as_text
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.sources import Files, Source
from signoff.inputs.messages import listed, shown
from signoff.metrics.core.cases import Ints, Mask

MARK = "drawn_for"  # the column that ties a sheet to the answers that it is about
_RATERS = ("label:first", "label:second")


def label_columns(config: Config, of_several: bool) -> Needs:
    """Return the columns of a sheet that one target's labels go into. The raters' come first."""
    assert config.sample
    label = config.data.label_column
    raters = (f"{label} {name}" if of_several else name for name in config.sample.raters or ())
    return dict(zip(_RATERS, raters, strict=False)) | {"label": label}


@dataclass(frozen=True, kw_only=True)
class SheetAnswers:
    """What came back for some drawn rows. Each column and mask has an entry for every one of them."""

    labels: Column  # marked as missing where a row has none that counts
    is_blank: Mask
    is_ignored: Mask
    is_rated: Mask  # both raters gave a label
    is_agreed: Mask  # and the same one
    unknown: pl.Series  # the ids that have a label, and were not drawn

    def among(self, wanted: Mask) -> "SheetAnswers":
        masks = {name: each[wanted] for name, each in vars(self).items() if name.startswith("is_")}
        return replace(self, labels=self.labels.filter(wanted), **masks)

    def open_rows(self, ids: pl.Series) -> dict[str, list[str]]:
        """Return the ids that somebody has to look at, by the reason."""
        keys, is_disputed = as_key(ids), self.is_blank & self.is_rated
        found = {
            "missing": keys.filter(self.is_blank & ~is_disputed),
            "disputed": keys.filter(is_disputed),
            "unknown": self.unknown,
        }
        return {reason: each.to_list() for reason, each in found.items() if len(each)}


def match_labels(
    source: Source, ids: pl.Series, config: Config, columns: Needs, marks: pl.Series | None = None
) -> SheetAnswers:
    """Find the labels of the rows with these ids. A row may be labelled in several files, if they agree.

    `marks` are what the sheet gave these rows, if the labels are about one version's answers.
    """
    keys, named = as_key(ids), NamedClasses(config.data)
    given = _read_labels(source, keys, config, columns, marks)
    classes = as_class(given.labels.values)
    classes = classes.replace({each: named.key(each) for each in classes.unique()})
    given.refuse_contradictions(classes)

    first, second, settled = (given.entries(role, len(keys)) for role in (*_RATERS, "label"))
    is_rated, is_agreed = (first >= 0) & (second >= 0), np.zeros(len(keys), np.bool_)
    is_agreed[is_rated] = classes.gather(first[is_rated]) == classes.gather(second[is_rated])
    chosen = np.where(settled >= 0, settled, np.where(is_agreed, first, -1))
    is_blank = chosen < 0

    unknown = pl.concat([as_key(each.values) for each in given.strays])
    unknown = unknown.fill_null("").unique(maintain_order=True)
    if len(unknown):
        _refuse_ids_read_as_numbers(given.strays, keys.filter(is_blank))
    _refuse_unusable(source.name, list(columns.values()), ~is_blank, unknown)

    labels = given.labels.take(np.maximum(chosen, 0))
    is_ignored = named.among_ignored(labels.values) & ~is_blank
    counted = as_text(labels.values).set(pl.Series(is_blank | is_ignored), NO_LABEL)
    return SheetAnswers(
        labels=replace(labels, values=counted),
        is_blank=is_blank,
        is_ignored=is_ignored,
        is_rated=is_rated,
        is_agreed=is_agreed,
        unknown=unknown,
    )


@dataclass(frozen=True, kw_only=True)
class _GivenLabels:
    """Every label that any file gives a drawn row, in any column."""

    labels: Column
    roles: NDArray[np.str_]  # of the column that each is in
    rows: Ints  # the drawn row that each is for
    strays: list[Column]  # the ids that have a label, and were not drawn

    def entries(self, role: str, drawn: int) -> Ints:
        """Return where each drawn row's label in one column is among `labels`, or -1 if it has none."""
        found, own = np.full(drawn, -1), np.flatnonzero(self.roles == role)
        found[self.rows[own]] = own
        return found

    def refuse_contradictions(self, classes: pl.Series) -> None:
        """Refuse two labels for one row in one column, unless their `classes` are the same."""
        given = pl.DataFrame({"role": self.roles, "row": self.rows, "label": classes})
        self.labels.refuse(
            given.select(pl.col("label").n_unique().over("role", "row") > 1).to_series(),
            "has a label that differs from another for the same id",
            "Keep the right one.",
        )


def _read_labels(
    source: Source, keys: pl.Series, config: Config, columns: Needs, marks: pl.Series | None
) -> _GivenLabels:
    """Read the labels of the drawn rows, whose ids may come back with or without the sheet's apostrophe."""
    spellings = pl.DataFrame(
        {"key": pl.concat([as_in_sheet(keys), keys]), "row": np.tile(np.arange(len(keys)), 2)}
    ).unique("key", keep="first")
    no_label = set(NO_VALUE) - NamedClasses(config.data).all - {"None"}
    labels, roles, rows, strays = [], [], [], []
    for batch in _batches(source, {"id": config.data.id or ""}, columns, has_marks=marks is not None):
        own_keys = as_key(batch["id"].values).to_frame("key")
        row = own_keys.join(spellings, "key", "left", maintain_order="left")["row"]
        is_drawn, has_any = row.is_not_null().to_numpy(), np.zeros(len(row), np.bool_)
        for role in columns.keys() & batch.keys():
            column = blanked({"label": batch[role]}, config.data)["label"]
            has_label = (~as_class(column.values).is_in(no_label)).fill_null(False).to_numpy()
            labels.append(column.filter(has_label & is_drawn))
            rows.append(row.filter(has_label & is_drawn).to_numpy())
            roles.append(np.full(len(rows[-1]), role))
            has_any |= has_label
        strays.append(batch["id"].filter(has_any & ~is_drawn))
        if marks is not None and MARK in batch:
            _refuse_other_answers(batch[MARK], marks.gather(row), has_any, config)
    if not labels:
        raise DataError(f"{source.name}: there are no rows. Give the sheet as it was drawn, with its labels.")
    return _GivenLabels(
        labels=stacked(labels), roles=np.concatenate(roles), rows=np.concatenate(rows), strays=strays
    )


def _batches(source: Source, needs: Needs, columns: Needs, *, has_marks: bool) -> Iterator[Batch]:
    """Yield each file's rows with those of the columns that it has. It must have one for labels."""

    def among(header: list[str]) -> Needs:
        marks = present({MARK: MARK}, header) if has_marks else {}
        return needs | (present(columns, header) or columns) | marks

    if not isinstance(source, Files):
        yield from source.batches(among(list(source.header)))
        return
    for table in source.tables([*needs.values(), *columns.values()]):
        yield from source.read(table, among(table.names))


def _refuse_other_answers(given: Column, due: pl.Series, has_label: Mask, config: Config) -> None:
    given.refuse(
        (as_text(given.values) != due).fill_null(False) & pl.Series(has_label),
        f"shows that these labels are not about the answers of {config.model.name} {config.model.version}",
        "Whether an answer was right does not carry over to another version. Label this version's sheet.",
    )


def _refuse_unusable(source: str, columns: list[str], has_label: Mask, unknown: pl.Series) -> None:
    """Refuse a sheet with no label, or that of another draw, which has only a few of these rows by chance."""
    labelled = int(has_label.sum())
    if labelled < min(len(unknown), len(has_label) / 2):
        cause = f"only {labelled:,} of the labels are" if labelled else "no label is"
        raise DataError(
            f"{source}: {cause} for a drawn row, and the others have ids such as "
            f"{listed(unknown[:3].to_list())}. Fill in this draw's own sheet, and keep its ids as they are."
        )
    if not labelled:
        named = f"column {shown(columns[0])} has" if len(columns) == 1 else f"columns {listed(columns)} give"
        raise DataError(f"{source}: {named} no label yet. Fill the sheet in, and run again.")


def _refuse_ids_read_as_numbers(strays: list[Column], unanswered: pl.Series) -> None:
    """Refuse labels whose ids are what a spreadsheet makes of those of drawn rows that lack one."""
    numerals = unanswered.filter(unanswered.str.contains(r"^[0-9]+$"))
    without_zeros = numerals.str.replace(r"^0+([0-9])", "$1")
    remedy = "Put the ids back as the sheet had them, and keep that column as text in the spreadsheet."
    for ids in strays if len(numerals) else ():
        given = as_key(ids.values).fill_null("")
        ids.refuse(given.is_in(without_zeros.implode()), "has an id that has lost its leading zeros", remedy)
        ids.refuse(given.str.contains(r"^[0-9]([.,][0-9]+)?E\+[0-9]+$"), "has an id that was rounded", remedy)


class Tagged(Source):
    """Gives each row of a source some small numbers, which come out as the `tags` of its split."""

    def __init__(self, source: Source, tags: Mapping[str, NDArray[np.integer]]) -> None:
        super().__init__(source.name)
        self._source, self._tags = source, tags

    def batches(self, needs: Needs) -> Iterator[Batch]:
        start = 0
        for batch in self._source.batches(needs):
            rows = slice(start, start := start + length(batch))
            yield batch | {
                TAG + name: replace(batch["id"], values=pl.Series(values[rows]))
                for name, values in self._tags.items()
            }

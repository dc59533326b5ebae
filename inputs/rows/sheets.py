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
from signoff.inputs.columns.roles import TAG, Needs, needs_of
from signoff.inputs.columns.texts import as_class, as_key
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.sources import Source
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Ints


@dataclass(frozen=True)
class Answers:
    batch: Batch  # the drawn rows that have a label, with it
    places: Ints  # of those among the drawn rows
    unused: int  # labels on other rows

    def ignored(self, config: Config) -> int:
        """Return how many of the labels `ignore` lists."""
        named = NamedClasses(config.data)
        return sum(named.key(label) in named.ignored for label in as_class(self.batch["label"].values))


def match_labels(source: Source, drawn: Batch, config: Config) -> Answers:
    """Find the drawn rows' labels. A row may be labelled in several files, if they agree."""
    needs = {role: name for role, name in needs_of(config).items() if role in ("id", "label")}
    keys = as_key(drawn["id"].values)
    spellings = pl.DataFrame(
        {"key": pl.concat([as_in_sheet(keys), keys]), "place": np.tile(np.arange(len(keys)), 2)}
    ).unique("key", keep="first")
    found, places, strays = list[Column](), list[Ints](), list[Column]()
    for batch in source.batches(needs):
        given = (
            as_key(batch["id"].values).to_frame("key").join(spellings, "key", "left", maintain_order="left")
        )
        has_label, is_drawn = as_class(batch["label"].values).is_not_null(), given["place"].is_not_null()
        strays.append(batch["id"].filter((has_label & ~is_drawn).to_numpy()))
        found.append(batch["label"].filter((has_label & is_drawn).to_numpy()))
        places.append(given["place"].filter(has_label & is_drawn).to_numpy())
    unused = sum(len(ids.places) for ids in strays)
    if unused:
        unanswered = np.setdiff1d(np.arange(len(keys)), np.concatenate(places))
        _refuse_ids_read_as_numbers(strays, keys.gather(unanswered))
    if not sum(map(len, places)):
        cause = (
            "no label is for a drawn row" if unused else f"column {shown(needs['label'])} has no label yet"
        )
        remedy = "Keep the ids as the sheet has them." if unused else "Fill it in, and run again."
        raise DataError(f"{source.name}: {cause}. {remedy}")
    labels = stacked(found)
    rows = pl.DataFrame({"place": np.concatenate(places), "label": as_class(labels.values)})
    labels.refuse(
        rows.select(pl.col("label").n_unique().over("place") > 1).to_series(),
        "has a label that differs from another for the same id",
        "Keep the right one.",
    )
    answered, first = np.unique(rows["place"].to_numpy(), return_index=True)
    batch = {role: column.take(answered) for role, column in drawn.items() if role != "proxy"}
    return Answers(batch | {"label": labels.take(first)}, answered, unused)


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

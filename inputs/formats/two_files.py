"""Scores and labels kept apart, joined on their id or by position. Both are held in memory."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, stacked
from signoff.inputs.columns.ids import REPEAT_REMEDY
from signoff.inputs.columns.roles import CLASS, Needs, present
from signoff.inputs.columns.texts import as_key, as_text, is_test
from signoff.inputs.formats.sources import Files, Source
from signoff.metrics.core.cases import Ints


class Joined(Source):
    def __init__(self, scores: Files, labels: Files, draft: bool) -> None:
        super().__init__(f"{scores.name} with {labels.name}")
        self.scores, self.labels, self.draft = scores, labels, draft
        self.scored_from = {path for path, _ in scores.parts}

    def batches(self, needs: Needs) -> Iterator[Batch]:
        score_needs, label_needs = self._divide(needs)
        by_id = "id" in score_needs and "id" in label_needs
        left, right = _whole(self.scores, score_needs, by_id), _whole(self.labels, label_needs, by_id)
        self.notes = self.scores.notes + self.labels.notes
        self.header = self.scores.header | self.labels.header
        if by_id:
            left, right = self._match_ids(left, right)
        elif _length(left) != _length(right):
            raise DataError(
                f"{self.scores.name} has {_length(left):,} rows, but {self.labels.name} has "
                f"{_length(right):,}. They are joined by position: make them equally long, or set `id`."
            )
        else:
            self.notes.append(f"{self.scores.name} and {self.labels.name} were joined by position.")
        for role in sorted(left.keys() & right.keys() - {"id"}):
            differs = as_text(left[role].values).ne_missing(as_text(right[role].values))
            left[role].refuse(differs, f"differs from that of {self.labels.name}", "Keep it in one file.")
        yield right | left

    def _divide(self, needs: Needs) -> tuple[Needs, Needs]:
        """The truth comes only from the labels' file: a `label` beside scores is often the prediction."""
        scores = {role: name for role, name in needs.items() if role == "score" or role.startswith(CLASS)}
        labels = {"label": needs["label"]}
        free = {role: name for role, name in needs.items() if role not in scores | labels}
        for own, files in ((scores, self.scores), (labels, self.labels)):
            header = next(files.tables([*own.values(), *free.values()])).header
            own |= present(free, header)
            if "id" in free and files.parts[0][0].suffix.lower() != ".npy":
                own["id"] = free["id"]
        for role in ("prediction", "baseline"):
            if role in scores:
                labels.pop(role, None)
        return scores | {role: name for role, name in free.items() if role not in labels}, labels

    def _match_ids(self, left: Batch, right: Batch) -> tuple[Batch, Batch]:
        if self.draft and (side := next((side for side in (left, right) if "split" in side), None)):
            unseen = as_key(side["id"].values).filter(is_test(side["split"].values)).implode()
            left, right = (
                _take(side, ~as_key(side["id"].values).is_in(unseen).fill_null(False))
                for side in (left, right)
            )
        keys = [as_key(side["id"].values) for side in (left, right)]
        for side, key in zip((left, right), keys, strict=True):
            side["id"].refuse(key.is_null(), "is missing", "The files are joined on it: give every row one.")
        if len(keys[0]) != len(keys[1]) or (partner := _partners(*keys)) is None:
            for side, key in zip((left, right), keys, strict=True):
                side["id"].refuse(key.is_duplicated(), "repeats an id", REPEAT_REMEDY)
            remedy = "Both files need the same ids, written alike."
            left["id"].refuse(
                ~keys[0].is_in(keys[1].implode()), f"has no match in {self.labels.name}", remedy
            )
            raise right["id"].fault(
                ~keys[1].is_in(keys[0].implode()), f"has no match in {self.scores.name}", remedy
            )
        return left, {role: column.take(partner) for role, column in right.items()}


def _partners(left: pl.Series, right: pl.Series) -> Ints | None:
    """The row on the right for each on the left, if they pair off one to one."""
    rows = right.to_frame("id").with_row_index("row")
    try:
        found = left.to_frame("id").join(rows, "id", validate="m:1", maintain_order="left")
    except pl.exceptions.ComputeError:
        return None
    partner = found["row"].to_numpy().astype(np.int64)
    return partner if np.bincount(partner, minlength=len(right)).all() else None


def _length(batch: Batch) -> int:
    return len(next(iter(batch.values())).places)


def _take(batch: Batch, wanted: pl.Series) -> Batch:
    return {role: column.take(np.flatnonzero(wanted.to_numpy())) for role, column in batch.items()}


def _whole(files: Files, needs: Needs, by_id: bool) -> Batch:
    batches: list[Batch] = []
    for table in files.tables(list(needs.values())):
        read = list(files.read(table, needs))
        last = next(iter(read[-1].values())).places[-1] if read else 0
        if not by_id and table.first_empty and table.first_empty < last:
            raise DataError(
                f"{table.origin.name}, {table.origin.unit} {table.first_empty}: an empty row would shift "
                "the rest, as the files are joined by position. Remove it, or write NA for a missing value."
            )
        batches += read
    if not batches:
        raise DataError(f"{files.name}: there are no rows. It needs one for each case.")
    return {role: stacked([batch[role] for batch in batches]) for role in needs}

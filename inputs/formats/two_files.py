"""Scores and labels kept apart, joined on their id or by position. Both are held in memory."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, stacked
from signoff.inputs.columns.ids import REPEAT_REMEDY, repeats_in
from signoff.inputs.columns.roles import BASELINE_ANSWER, CLASS, Needs, folded, is_score, present
from signoff.inputs.columns.splits import is_test
from signoff.inputs.columns.texts import as_key, as_text
from signoff.inputs.formats.sources import Files, Source
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Ints

_KEY = "key:"  # begins the role of a column that is read only to compare the files
_ANSWERS = ("label", "prediction")
_ROWS_AT_ONCE = 2**19
_MOST_COMPARED = 5  # columns that both files have, besides those named like ids


class Joined(Source):
    def __init__(self, scores: Files, labels: Files, draft: bool) -> None:
        super().__init__(f"{scores.name} with {labels.name}")
        self.scores, self.labels, self.draft = scores, labels, draft
        self.scored_from = {path for path, _ in scores.parts}

    def batches(self, needs: Needs) -> Iterator[Batch]:
        score_needs, label_needs = self._divide(needs)
        by_id = "id" in score_needs and "id" in label_needs
        if not by_id and self.scores.options.rules.doubts_tables:
            score_keys, label_keys = self._possible_ids(score_needs, label_needs)
            score_needs, label_needs = score_needs | score_keys, label_needs | label_keys
        left, right = _whole(self.scores, score_needs, by_id), _whole(self.labels, label_needs, by_id)
        self.notes = self.scores.notes + self.labels.notes
        self.header = self.scores.header | self.labels.header
        partner = None
        if by_id:
            left, right, partner = self._match_ids(left, right)
            del right["id"]
        elif _length(left) != _length(right):
            raise DataError(
                f"{self.scores.name} has {_length(left):,} rows, but {self.labels.name} has "
                f"{_length(right):,}. They are joined by position, so both need the same cases in the same "
                "order. If they have ids, set `id`."
            )
        else:
            keys = [
                [side.pop(role) for role in list(side) if role.startswith(_KEY)] for side in (left, right)
            ]
            for mine, theirs in product(*keys):
                _refuse_disagreement(mine, theirs, self.labels.name)
            self.notes.append(f"{self.scores.name} and {self.labels.name} were joined by position.")
        for start in range(0, _length(left), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            own = {role: column[rows] for role, column in left.items()}
            other = {
                role: column[rows] if partner is None else column.take(partner[rows])
                for role, column in right.items()
            }
            for role in sorted(own.keys() & other.keys() - {"id"}):
                differs = as_text(own[role].values).ne_missing(as_text(other[role].values))
                own[role].refuse(differs, f"differs from that of {self.labels.name}", "Keep it in one file.")
            yield other | own

    def _divide(self, needs: Needs) -> tuple[Needs, Needs]:
        """The truth comes only from the labels' file: a `label` beside scores is often the prediction."""
        scores = {role: name for role, name in needs.items() if role == "score" or role.startswith(CLASS)}
        labels = {"label": needs["label"]}
        free = {role: name for role, name in needs.items() if role not in scores | labels}
        sides = (scores, self.scores), (labels, self.labels)
        headers = [next(files.tables([*own.values(), *free.values()])).names for own, files in sides]
        plain = {folded(name) for header in headers for name in header}  # these win over nested keys
        for (own, files), header in zip(sides, headers, strict=True):
            own |= {
                role: name
                for role, name in present(free, header).items()
                if folded(name) not in plain or folded(name) in map(folded, header)
            }
            if "id" in free and files.parts[0][0].suffix.lower() != ".npy":
                own["id"] = free["id"]
        for role in ("prediction", "baseline", BASELINE_ANSWER):
            if role in scores:
                labels.pop(role, None)
        return scores | {role: name for role, name in free.items() if role not in labels}, labels

    def _possible_ids(self, score_needs: Needs, label_needs: Needs) -> list[Needs]:
        """For each file, the columns that could show its rows to be in another order than the other's."""
        sides = []
        for files, needs in ((self.scores, score_needs), (self.labels, label_needs)):
            tables = list(files.tables(list(needs.values())))
            sides.append(
                [
                    name
                    for name in tables[0].header
                    if all(table.header.count(name) == 1 and name not in table.nested for table in tables)
                ]
            )
        judged = {
            folded(name)
            for role, name in (score_needs | label_needs).items()
            if is_score(role) or role in _ANSWERS
        }
        shared = [name for name in sides[0] if folded(name) in set(map(folded, sides[1])) - judged]
        compared = set(map(folded, shared[:_MOST_COMPARED]))
        return [
            {_KEY + name: name for name in side if folded(name) in compared or _names_id(name)}
            for side in sides
        ]

    def _match_ids(self, left: Batch, right: Batch) -> tuple[Batch, Batch, Ints]:
        """With the row on the right for each on the left."""
        if self.draft and (side := next((side for side in (left, right) if "split" in side), None)):
            unseen = as_key(side["id"].values).filter(is_test(side["split"].values)).implode()
            left, right = (
                _take(side, ~as_key(side["id"].values).is_in(unseen).fill_null(False))
                for side in (left, right)
            )
        if (partner := _partners_by_hash(left["id"].values, right["id"].values)) is not None:
            return left, right, partner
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
        return left, right, partner


def _names_id(name: str) -> bool:
    return bool(re.fullmatch(r"(?i:(.*[ _.-])?(id|uid|uuid|key|idx|index))|.*[a-z]I[dD]", name))


def _refuse_disagreement(mine: Column, theirs: Column, other_file: str) -> None:
    """Ids of one name must agree. So must any column that has the same unique values in both files."""
    keys = as_key(mine.values), as_key(theirs.values)
    differs = (keys[0] != keys[1]).fill_null(False)
    if not differs.any():
        return
    same_name = folded(mine.name) == folded(theirs.name)
    if (same_name and _names_id(mine.name)) or (
        (same_name or (_names_id(mine.name) and _names_id(theirs.name)))
        and keys[0].n_unique() == len(keys[0])
        and keys[0].sort().equals(keys[1].sort())
    ):
        join = (
            f"set id = {shown(mine.name)}"
            if same_name and mine.name
            else "give it one name in both, and set `id`"
        )
        raise mine.fault(
            differs,
            f"differs from {shown(theirs.name)} on the same row of {other_file}",
            f"With no `id` the files are joined by position. To join them on this column, {join} in [data]. "
            "If it does not name the cases, remove it from one file.",
        )


def _partners_by_hash(left: pl.Series, right: pl.Series) -> Ints | None:
    """In a fraction of the memory of a join on the ids themselves. None leaves any doubt to that."""

    def in_order(values: pl.Series) -> tuple[pl.Series, pl.Series]:
        keys = (as_key(values[at : at + _ROWS_AT_ONCE]) for at in range(0, len(values), _ROWS_AT_ONCE))
        hashes = pl.concat([part.hash().set(part.is_null(), None) for part in keys], rechunk=True)
        order = hashes.arg_sort()
        return hashes.gather(order), order

    if len(left) != len(right) or not len(left):
        return None
    (own, own_order), (other, other_order) = in_order(left), in_order(right)
    if own.has_nulls() or not own.equals(other) or len(repeats_in(own)):
        return None
    partner = np.empty(len(left), np.int64)
    partner[own_order.to_numpy()] = other_order.to_numpy()
    return partner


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

"""Scores and labels kept apart, joined on their id or by position. Both are held in memory."""

import hashlib
import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, filtered, length, stacked_batches
from signoff.inputs.columns.ids import REPEAT_REMEDY
from signoff.inputs.columns.roles import BASELINE_ANSWER, CLASS, Needs, folded, is_label, is_score, present
from signoff.inputs.columns.splits import is_test
from signoff.inputs.columns.texts import as_hash, as_key, as_text
from signoff.inputs.columns.vocabulary import new_dictionary
from signoff.inputs.formats.ahead import ahead
from signoff.inputs.formats.sources import Files, Source
from signoff.inputs.messages import NO_ROWS, shown
from signoff.metrics.core.counts import in_order

Partners = NDArray[np.integer]
_KEY = "key:"  # begins the role of a column that is read only to compare the files
_ANSWERS = ("label", "prediction")
_ROWS_AT_ONCE = 2**19
_MOST_COMPARED = 5  # columns that both files have, besides those named like ids


class Hashed:
    """One file's ids in a fraction of their memory, which is enough if all is well."""

    def __init__(self) -> None:
        self._hashes = bytearray()  # grows in place, where joining parts would double it
        self._is_in_doubt = False

    def add(self, ids: Column) -> None:
        hashes = as_hash(ids.values)
        self._is_in_doubt |= hashes.has_nulls()
        self._hashes += hashes.fill_null(0).to_numpy().data

    def sort(self) -> None:
        hashes, self._hashes = np.frombuffer(self._hashes, np.uint64), bytearray()
        hashes >>= np.uint64(2)  # which makes each a finite double
        self._order, rising = in_order(hashes.view(np.float64), "lower")
        self._is_in_doubt |= bool((rising[1:] == rising[:-1]).any())
        self._digest = hashlib.sha256(rising.data).digest()

    def partners_in(self, other: "Hashed") -> Partners | None:
        """Pair rows by their sorted hashes. Return None to leave any doubt to `partners`."""
        if self._is_in_doubt or other._is_in_doubt or self._digest != other._digest:
            return None
        found = np.empty_like(self._order)
        found[self._order] = other._order
        return found


def partners(left: Column, right: Column, names: tuple[str, str]) -> Partners:
    """Pair rows by their ids, or raise unless those match one to one. `names` are the files'."""
    sides = [(column, as_key(column.values)) for column in (left, right)]
    for column, keys in sides:
        column.refuse(keys.is_null(), "is missing", "The files are joined on it: give every row one.")
    for column, keys in sides:
        column.refuse(keys.is_duplicated(), "repeats an id", REPEAT_REMEDY)
    (_, own), (_, other) = sides
    remedy = "Both files need the same ids, written alike."
    rows = other.to_frame("id").with_row_index("row")
    found = own.to_frame("id").join(rows, "id", how="left", maintain_order="left")["row"]
    left.refuse(found.is_null(), f"has no match in {names[1]}", remedy)
    right.refuse(~other.is_in(own.implode()), f"has no match in {names[0]}", remedy)
    return found.to_numpy()


class Joined(Source):
    def __init__(self, scores: Files, labels: Files, draft: bool) -> None:
        super().__init__(f"{scores.name} with {labels.name}")
        self.scores, self.labels, self.draft = scores, labels, draft
        self.scored_from = {path for path, _ in scores.parts}

    def batches(self, needs: Needs) -> Iterator[Batch]:
        score_needs, label_needs = self._divide(needs)
        by_id = "id" in score_needs and "id" in label_needs
        partner = None
        if by_id:
            each = score_needs, label_needs
            left, right, partner = self._by_hashes(*each) or self._by_ids(*each)
            right = {role: column.in_one_piece() for role, column in right.items()}
        else:
            left, right = self._by_position(score_needs, label_needs)
        self.notes = self.scores.notes + self.labels.notes
        self.header = self.scores.header | self.labels.header
        if not by_id:
            self.notes.append(f"{self.scores.name} and {self.labels.name} were joined by position.")
        yield from ahead(self._side_by_side(left, right, partner))

    def _side_by_side(
        self, left: Batch, right: Batch, partner: Partners | None
    ) -> Generator[Batch, None, None]:
        for start in range(0, length(left), _ROWS_AT_ONCE):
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
        """Share out the roles. A `label` beside the scores is often the prediction, so it is not read."""
        scores = {role: name for role, name in needs.items() if role == "score" or role.startswith(CLASS)}
        labels = {role: name for role, name in needs.items() if is_label(role)}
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

    def _by_position(self, score_needs: Needs, label_needs: Needs) -> tuple[Batch, Batch]:
        """Return both files, once their rows are seen to line up."""
        score_keys, label_keys = self._possible_ids(score_needs, label_needs)
        left = _whole(self.scores, score_needs | score_keys, by_id=False)
        right = _whole(self.labels, label_needs | label_keys, by_id=False)
        _check_positions(left, right, self.scores.name, self.labels.name)
        return left, right

    def _possible_ids(self, score_needs: Needs, label_needs: Needs) -> list[Needs]:
        """Return each file's columns that could show its rows to be in another order than the other's."""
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

    def _by_hashes(self, score_needs: Needs, label_needs: Needs) -> tuple[Batch, Batch, Partners] | None:
        """Return both files, the second without its ids, and its row for each row of the first."""
        if self.draft and "split" in score_needs | label_needs:
            return None
        own, other, classes = Hashed(), Hashed(), new_dictionary()

        def kept(batch: Batch) -> Batch:
            own.add(batch["id"])
            return batch

        def slimmed(batch: Batch) -> Batch:
            other.add(batch.pop("id"))
            if "label" in batch and (labels := batch["label"].values).dtype == pl.String:
                batch["label"] = replace(batch["label"], values=labels.cast(classes))
            return batch

        left = _whole(self.scores, score_needs, prepare=kept)
        with ThreadPoolExecutor(1) as aside:
            sorting = aside.submit(own.sort)
            right = _whole(self.labels, label_needs, prepare=slimmed)
            sorting.result()
        other.sort()
        partner = own.partners_in(other)
        return None if partner is None else (left, right, partner)

    def _by_ids(self, score_needs: Needs, label_needs: Needs) -> tuple[Batch, Batch, Partners]:
        """Join on the ids themselves, for a draft that skips its test rows or to find what is wrong."""
        left, right = _whole(self.scores, score_needs), _whole(self.labels, label_needs)
        if self.draft and (side := next((side for side in (left, right) if "split" in side), None)):
            unseen = as_key(side["id"].values).filter(is_test(side["split"].values)).implode()
            left, right = (
                filtered(side, ~as_key(side["id"].values).is_in(unseen).fill_null(False).to_numpy())
                for side in (left, right)
            )
        return left, right, partners(left["id"], right.pop("id"), (self.scores.name, self.labels.name))


def _check_positions(left: Batch, right: Batch, scores: str, labels: str) -> None:
    """Refuse files whose rows do not line up, and take out the columns read only for this."""
    if length(left) != length(right):
        raise DataError(
            f"{scores} has {length(left):,} rows, but {labels} has {length(right):,}. They are joined by "
            "position, so both need the same cases in the same order. If they have ids, set `id`."
        )
    keys = [[side.pop(role) for role in list(side) if role.startswith(_KEY)] for side in (left, right)]
    for mine, theirs in product(*keys):
        _refuse_disagreement(mine, theirs, labels)


def _names_id(name: str) -> bool:
    return bool(re.fullmatch(r"(?i:(.*[ _.-])?(id|uid|uuid|key|idx|index))|.*[a-z]I[dD]", name))


def _are_reordered(first: pl.Series, second: pl.Series) -> bool:
    """Say whether two columns have the same values, each of them once."""
    return first.n_unique() == len(first) and first.sort().equals(second.sort())


def _refuse_disagreement(mine: Column, theirs: Column, other_file: str) -> None:
    """Refuse ids of one name that differ, or a column with the same unique values in another order."""
    keys = as_key(mine.values), as_key(theirs.values)
    differs = (keys[0] != keys[1]).fill_null(False)
    if not differs.any():
        return
    same_name = folded(mine.name) == folded(theirs.name)
    is_one_id = same_name and _names_id(mine.name)
    may_be_one_key = same_name or (_names_id(mine.name) and _names_id(theirs.name))
    if is_one_id or (may_be_one_key and _are_reordered(*keys)):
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


def _whole(
    files: Files, needs: Needs, *, by_id: bool = True, prepare: Callable[[Batch], Batch] = dict
) -> Batch:
    batches: list[Batch] = []
    for table in files.tables(list(needs.values())):
        read = list(map(prepare, files.read(table, needs)))
        last = next(iter(read[-1].values())).places[-1] if read and not by_id else 0
        if table.first_empty and table.first_empty < last:
            raise DataError(
                f"{table.origin.name}, {table.origin.unit} {table.first_empty}: an empty row would shift "
                "the rest, as the files are joined by position. Remove it, or write NA for a missing value."
            )
        batches += read
    if not batches:
        raise DataError(f"{files.name}: {NO_ROWS}")
    return stacked_batches(batches)

"""For each row of one file, the row of another that has the same id."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from signoff.inputs.columns.column import Column
from signoff.inputs.columns.ids import REPEAT_REMEDY
from signoff.inputs.columns.texts import as_hash, as_key
from signoff.metrics.core.counts import in_order

Partners = NDArray[np.integer]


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

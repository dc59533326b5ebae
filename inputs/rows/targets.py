"""Gives each of several targets its own columns, from one read of a source or from two matrices."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column, length, stacked_batches
from signoff.inputs.columns.roles import Needs, find_columns, is_label, needs_of, shared_role
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.sources import Files, Frame, Source

_BATCHES_AT_ONCE = 16
_CELLS_AT_ONCE = 3_000_000


class Shared:
    def __init__(self, configs: Iterable[Config]) -> None:
        self.hasher, self._sources = Hasher(), dict[str, Source]()
        self._needs = {
            shared_role(role, name): name for each in configs for role, name in needs_of(each).items()
        }

    def source(self, name: str, opened: Callable[[], Source]) -> Source:
        """Return a source that is read only once, unless it joins files or is in Spark."""
        if name not in self._sources:
            found = opened()
            if not isinstance(found, Files | Frame):
                return found
            self._sources[name] = _ReadOnce(found, self._needs)
        return self._sources[name]

    def close(self) -> None:
        self.hasher.close()


class _ReadOnce(Source):
    def __init__(self, source: Source, needs: Needs) -> None:
        super().__init__(source.name)
        # A wide file comes in short batches, and every batch has a cost for each target.
        read = source.batches(needs)
        self._batches = [_stacked(some) for some in iter(lambda: list(islice(read, _BATCHES_AT_ONCE)), [])]
        self.notes, self.scored_from, self.header = source.notes, source.scored_from, source.header
        self._source = source

    @property
    def unabridged(self) -> Source:
        return self._source

    def batches(self, needs: Needs) -> Iterator[Batch]:
        find_columns(needs, list(self.header), self.name)  # it refuses one column for two roles
        step = _CELLS_AT_ONCE // len(needs)  # all targets together have many columns, which are then copied
        for batch in self._batches:
            for start in range(0, max(length(batch), 1), step):
                yield {
                    role: batch[shared_role(role, name)][start : start + step] for role, name in needs.items()
                }


def _stacked(batches: list[Batch]) -> Batch:
    return {
        role: (_compact(column) if is_label(role) else column).in_one_piece()
        for role, column in stacked_batches(batches).items()
    }


def _compact(labels: Column) -> Column:
    """Hold labels that are all single digits as numbers, in a sixteenth of the memory."""
    texts = labels.values
    if texts.dtype != pl.String or (texts.str.len_bytes() != 1).any():
        return labels
    digits = texts.cast(pl.Int8, strict=False)
    return replace(labels, values=digits) if digits.null_count() == texts.null_count() else labels


def target_names(scores: Any, labels: Any) -> list[str]:
    """Return the labels' own names or else their places, if both matrices have several columns."""
    if min(width(scores), width(labels)) < 2:
        return []
    return list(map(str, getattr(labels, "columns", range(width(labels)))))


def width(values: Any) -> int:
    if isinstance(values, list | tuple):
        return len(values[0]) if values and isinstance(values[0], list | tuple | np.ndarray) else 0
    shape: Any = getattr(values, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 0


def target_columns(config: Config, scores: Any, labels: Any) -> dict[str, Any]:
    """Name each target's columns in a matrix of scores and one of labels."""
    found, targets = dict[str, Any](), {name: own.data for name, own in config.by_target().items()}
    scored = [data.score or str(data.action) for data in targets.values()]
    labelled = [data.label_column for data in targets.values()]
    if any(data.prediction or data.probabilities for data in targets.values()):
        raise DataError("scores= and labels= hold no predictions. Give every column in a frame, as data=.")
    if len({*scored, *labelled}) < 2 * len(targets):
        raise DataError("scores= and labels= have a column for each target. Give each its own column names.")
    for role, values, wanted in (("score", scores, scored), ("label", labels, labelled)):
        if width(values) != len(targets):
            raise DataError(
                f"{role}s= has {width(values) or 1} columns, and there are {len(targets)} targets. "
                "Give a row for each case and a column for each target."
            )
        found |= named_columns(values, role, wanted, list(targets))
    return found


def named_columns(matrix: Any, role: str, names: list[str], other_names: list[str]) -> dict[str, Any]:
    """Give a matrix's columns these names. They go by place, unless a frame has either set of names."""
    own = {str(name): name for name in getattr(matrix, "columns", ())}
    order = next((each for each in (names, other_names) if set(each) == set(own)), list(own))
    columns = [matrix[own[name]] for name in order] if own else list(_as_array(matrix, role).T)
    return dict(zip(names, columns, strict=True))


def _as_array(values: Any, role: str) -> Any:
    try:
        return np.asanyarray(values.toarray() if hasattr(values, "toarray") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"{role}s= is no array ({error!s:.120}). Give a NumPy array or a frame.") from None

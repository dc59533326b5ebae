"""Sources whose columns are typed already: Parquet, Arrow, .npy, and frames or arrays in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.column import Origin, is_plain
from signoff.inputs.formats.arrays import as_nested, as_series, first_of, refuse_unlike_indexes
from signoff.inputs.formats.table import Block, Table, Wanted
from signoff.inputs.messages import reason, shown

BATCH_ROWS = 2**20


def _batch_rows(used: list[int]) -> int:
    return max(BATCH_ROWS // (1 + len(used) // 16), 1)


class Lazy(Table):
    """A table that Polars streams."""

    def __init__(self, frame: pl.LazyFrame, name: str) -> None:
        self.frame = frame
        with _polars_errors(name):
            schema = frame.collect_schema()
        super().__init__(Origin(name), schema.names())
        self.nested = {title for title, kind in schema.items() if not is_plain(pl.Series(dtype=kind))}

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        query, first = self.frame.select(pl.nth(at).alias(str(at)) for at in wanted.used), 1
        with _polars_errors(self.origin.name):
            for frame in query.collect_batches(chunk_size=_batch_rows(wanted.used)):
                yield frame, np.arange(first, first + len(frame))
                first += len(frame)


class Arrays(Table):
    """Columns that are paired by position. Only those that are used are converted."""

    def __init__(self, name: str, header: Sequence[object], column: Callable[[int], Any]) -> None:
        super().__init__(Origin(name), [str(title) for title in header])
        self.column = column

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        used = wanted.used
        refuse_unlike_indexes({self.header[at]: self.column(at) for at in used}, self.origin.name)
        columns = {at: self._sliceable(at, at in wanted.nested) for at in used}
        self.timestamps = {
            at for at in used if isinstance(first_of(self.column(at)), datetime | np.datetime64)
        }
        length, step = len(columns[used[0]]), _batch_rows(used)
        if other := next((at for at in used if len(columns[at]) != length), None):
            raise DataError(
                f"{self._what(used[0])} has {length:,} values, but {shown(self.header[other])} has "
                f"{len(columns[other]):,}. They are paired by position, so give one of each for every case."
            )
        for start in range(0, length, step):
            part = {str(at): as_series(columns[at][start : start + step], self._what(at)) for at in used}
            yield pl.DataFrame(part), np.arange(start, min(start + step, length)) + 1

    def holds_lists(self, position: int) -> bool:
        values = self.column(position)
        return getattr(values, "ndim", 1) == 1 and isinstance(first_of(values), list | tuple | np.ndarray)

    def _sliceable(self, at: int, nested: bool) -> Any:
        values = self.column(at)
        if nested:
            return as_nested(values, self._what(at))
        on_disk = isinstance(values, np.memmap) and values.ndim == 1
        try:
            with _polars_errors(self._what(at)):
                return values if on_disk else as_series(values, self._what(at))
        except UnicodeError:
            raise DataError(
                f"{self._what(at)} has text that is not valid Unicode. Decode it again."
            ) from None

    def _what(self, at: int) -> str:
        return f"{self.origin.name}: column {shown(self.header[at])}"


@contextmanager
def _polars_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"{name}: cannot be read ({reason(error)}). Check it, or export it again.") from None


def open_parquet(path: Path, name: str) -> Table:
    # An absolute path with globbing off cannot be taken for a URL or a pattern.
    return Lazy(pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False), name)


def open_arrow(path: Path, name: str, *, stream: bool) -> Table:
    with _polars_errors(name):
        if stream:
            with path.open("rb") as file:
                return Lazy(pl.read_ipc_stream(file).lazy(), name)
        return Lazy(pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False), name)


def open_npy(path: Path, name: str, asked_for: str) -> Table:
    try:
        array = np.lib.format.open_memmap(path, "r")  # which cannot unpickle
    except Exception as error:  # a damaged header raises whatever Python's parser does
        raise DataError(
            f"{name}: not a .npy file of numbers or text ({reason(error)}). Pickled objects are never "
            "loaded: save it with numpy.save(..., allow_pickle=False)."
        ) from None
    return _from_array(array, name, asked_for)


def _from_array(array: np.ndarray, name: str, asked_for: str) -> Table:
    if fields := array.dtype.names:
        return Arrays(name, fields, lambda at: array[fields[at]])
    if array.ndim == 1 or array.shape[1:] == (1,):
        return Arrays(name, [asked_for], lambda _: array.reshape(-1))
    if array.ndim == 2:
        return Arrays(name, range(array.shape[1]), lambda at: array[:, at])
    raise DataError(f"{name}: the array has shape {array.shape}. Give one with a row for each case.")


def open_frame(data: Any, name: str) -> Table:
    if isinstance(data, pl.LazyFrame):
        return Lazy(data, name)
    if isinstance(data, pl.DataFrame):
        return Arrays(name, data.columns, data.to_series)
    if isinstance(data, Mapping):
        columns = [list(values) if isinstance(values, Iterator) else values for values in data.values()]
        return Arrays(name, list(data), columns.__getitem__)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = list(dict.fromkeys(key for row in data for key in row))
        return Arrays(name, keys, lambda at: [row.get(keys[at]) for row in data])
    if isinstance(data, np.ndarray):
        return _from_array(data, name, "0")
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return Arrays(name, list(data.columns), lambda at: data.iloc[:, at])
    if hasattr(data, "column_names") and hasattr(data, "column"):
        return Arrays(name, data.column_names, data.column)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        with _polars_errors(name):
            return open_frame(pl.DataFrame(data), name)
    raise ConfigError(
        f"{name}: a {type(data).__name__} cannot be read. Give a path or several, a pandas, Polars, Arrow "
        "or Spark frame, a list of records, or a mapping of column names to arrays."
    )

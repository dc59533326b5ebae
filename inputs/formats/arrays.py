"""Turns an array, a list or another library's column into a Polars Series, changing no value."""

import re
import sys
from collections.abc import Mapping, Set
from itertools import combinations, islice
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.nested import objects
from signoff.inputs.messages import listed, reason, shown

_LOOKED_AT = 1000


def as_series(values: Any, what: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc") and values.ndim == 1 and not isinstance(values.dtype, np.dtype):
        return _from_pandas(values, what)
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "null_count"):
        return pl.Series(values)
    if isinstance(values, np.ndarray):
        return _from_array(values, what)
    if hasattr(values, "__array__"):
        return _from_array(_as_numpy(values, what), what)
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
        raise DataError(
            f"{what} has the type {type(values).__name__}. Give an array or a list, one value a row."
        )
    return _from_objects(list(values), what)


def as_nested(values: Any, what: str) -> pl.Series:
    """Convert a column whose rows may be lists or objects."""
    if isinstance(values, pl.Series) or type(values).__module__.startswith("pyarrow"):
        return pl.Series(values)
    rows = _as_numpy(values, what) if hasattr(values, "__array__") else values
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "fiub":
        return pl.Series(np.ascontiguousarray(rows, rows.dtype.newbyteorder("=")))
    if isinstance(rows, np.ndarray | list | tuple) and any(map(holds_many, rows)):
        return objects(list(rows))
    return as_series(values, what)


def first_of(values: Any) -> Any:
    """Return the first value that is not missing, near the top of a list or a NumPy or pandas column."""
    if not (isinstance(values, list | tuple | np.ndarray) or hasattr(values, "iloc")):
        return None
    top = islice(values, _LOOKED_AT) if getattr(values, "ndim", 1) else ()
    return next((value for value in top if holds_many(value) or _as_text(value) is not None), None)


def holds_many(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | Mapping)
        or hasattr(value, "toArray")
        or bool(getattr(value, "ndim", 0))
    )


def refuse_unlike_indexes(columns: dict[str, Any], source: str) -> None:
    """Refuse columns whose indexes differ, as pandas would pair their rows in another way."""
    indexed = {name: values.index for name, values in columns.items() if hasattr(values, "iloc")}
    for (first, mine), (second, theirs) in combinations(indexed.items(), 2):
        if len(mine) != len(theirs) or mine.equals(theirs):
            continue
        fresh = any(np.array_equal(index, np.arange(len(index))) for index in (mine, theirs))
        if not fresh or set(mine) == set(theirs):
            raise DataError(
                f"{source}: {shown(first)} and {shown(second)} have different pandas indexes, beginning "
                f"{listed(mine[:3])} and {listed(theirs[:3])}. If the index names the cases, put both in one "
                "DataFrame, which aligns them. If the rows pair by position, give each as .to_numpy()."
            )


def _as_numpy(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        # A tensor on a GPU, with a gradient, or in bfloat16.
        remedy = "Convert it to NumPy first."
        if hasattr(values, "detach"):
            narrow = re.search("bfloat16|float8", f"{getattr(values, 'dtype', '')} {error}".lower())
            remedy = f"Give tensor.detach().cpu(){'.float()' if narrow else ''}.numpy()."
        elif hasattr(values, "__cuda_array_interface__"):
            remedy = "Copy it from the GPU first, as with .get() in CuPy or .to_numpy() in cuDF."
        raise DataError(f"{what} cannot be read as an array ({reason(error)}). {remedy}") from None


def _from_pandas(values: Any, what: str) -> pl.Series:
    """Convert one of pandas' own types. Polars would need pyarrow, and fails on intervals."""
    if getattr(values.dtype, "storage", None) == "pyarrow":
        return pl.Series(values)
    if hasattr(values.dtype, "numpy_dtype"):
        numbers = values.to_numpy(values.dtype.numpy_dtype, na_value=0)
        return _from_array(np.ma.array(numbers, mask=values.isna().to_numpy()), what)
    codes, distinct = values.factorize()  # a missing value is -1, and so the last
    return as_series(distinct.to_numpy(), what).extend_constant(None, 1).gather(codes)


def _from_array(array: np.ndarray, what: str) -> pl.Series:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise _not_flat(what, f"has shape {array.shape}")
    kind = array.dtype.kind
    if array.dtype.name.startswith(("bfloat", "float8")):
        raise DataError(f'{what} has the type {array.dtype}. Give it as .astype("float32"), which is exact.')
    if kind in "cV" or (kind == "f" and array.itemsize > 8):
        raise DataError(f"{what} has the type {array.dtype}, which a double cannot hold. Convert it first.")
    if kind in "OSTMm":
        series = _from_objects(list(np.asarray(array)), what)
    else:
        series = pl.Series(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
    if np.ma.is_masked(array):
        return series.clone().scatter(np.flatnonzero(np.ma.getmaskarray(array)), None)
    return series


def _from_objects(values: list[Any], what: str) -> pl.Series:
    types = set(map(type, values))
    if not all(issubclass(kind, str | float | int | np.generic | NoneType) for kind in types):
        if any(map(holds_many, values)):
            raise _not_flat(what, "holds a sequence in each row")
        has_tensors = any(hasattr(kind, "item") and not issubclass(kind, np.generic) for kind in types)
        if has_tensors:  # each of one number
            return _from_objects([each.item() if hasattr(each, "item") else each for each in values], what)
    if len(types) == 1 and isinstance(values[0], np.integer | np.floating):
        return _from_array(np.array(values), what)
    if types - {NoneType} in ({float}, {str}, {bool}):
        return pl.Series(values)
    if types - {NoneType} == {int}:
        try:
            return pl.Series(values, dtype=pl.Int64)
        except (TypeError, OverflowError):
            pass
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _as_text(value: Any) -> str | None:
    """Convert a mixture of types to text, which keeps each value exact."""
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)) or value != value:
        return None
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _not_flat(what: str, fault: str) -> DataError:
    return DataError(
        f"{what} {fault}, but one value a row is needed. From predict_proba, take the positive class's "
        "column, such as [:, 1]; for several classes, give a column each and set `probabilities`. "
        "If these are batches, concatenate them."
    )

"""Names such as out.probs[1], which lead into a column of objects, lists or vectors."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from signoff.inputs.columns.texts import NO_VALUE, as_text, without

Steps: TypeAlias = tuple[str | int, ...]
SPARK_VECTOR = ["type", "size", "indices", "values"]  # how Spark saves one; type 0 is sparse

_STEP = r"\.([^.\[\]]+)|\[(-?[0-9]{1,9})\]|\[[\"']([^\]]+)[\"']\]"
# As NumPy, PyTorch, Spark and PostgreSQL print a vector.
_TYPED_NUMBER = r"(?:np|numpy)\.\w+\(([^()]*)\)"
_ITEM = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:[+-]?(?:inf|infinity|nan)|none|null)"
_ITEMS = rf"(?:{_ITEM})(?:(?:\s*,\s*|\s+)(?:{_ITEM}))*"
_VECTOR = rf"^(?:\w+\()?[\[({{]\s*({_ITEMS})\s*[\])}}](?:(?:,[^()\[\]]*)?\))?$"
_PRINTED_ITEM = r"'[^']*'|[0-9.]+"
_PRINTED_LIST = rf"\[\s*(?:(?:{_PRINTED_ITEM})\s+)+(?:{_PRINTED_ITEM})\]"  # NumPy prints no commas
_SPARSE = r"\((\d+),(\[[\d,]*\]),(\[[^\]]*\])\)"


class Unreadable:
    """Stands where a value has no such parts as the name asks for."""


def split_name(name: str) -> list[tuple[str, Steps]]:
    """List each way to read a name as a column and steps into it, the longest column first.

    >>> split_name("out.p[1]")
    [('out.p', (1,)), ('out', ('p', 1))]
    """
    ways = []
    for start in re.finditer(r"(?<=.)[.\[]", name):
        if re.fullmatch(f"(?:{_STEP})+", rest := name[start.start() :]):
            steps = tuple(int(at) if at else key or quoted for key, at, quoted in re.findall(_STEP, rest))
            ways.append((name[: start.start()], steps))
    return ways[::-1]


def objects(values: Sequence[Any]) -> pl.Series:
    return pl.Series(values, dtype=pl.Object)


def unpacked(values: pl.Series) -> pl.Series:
    """Turn text into the lists or objects that it spells."""
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return values
    texts = without(as_text(values), NO_VALUE).str.replace_all(_TYPED_NUMBER, "$1")
    items = texts.str.extract(_VECTOR)
    if items.null_count() == texts.null_count():
        return items.str.extract_all(r"[^\s,]+")
    return objects([_parsed(text, flat) for text, flat in zip(texts, items, strict=True)])


def lists_as_text(values: pl.Series) -> pl.Series | None:
    """Write each list of plain values as JSON. Return None if the column holds no lists, or other things."""
    if isinstance(values.dtype, pl.List | pl.Array) and not values.dtype.inner.is_nested():
        written = (
            values.cast(pl.List(pl.String)).to_frame("").select(pl.struct(pl.first()).struct.json_encode())
        )
        texts = written.to_series().str.strip_prefix('{"":').str.strip_suffix("}")
        return texts.set(values.is_null(), None)
    if values.dtype != pl.Object:
        return None
    rows = [row.tolist() if hasattr(row, "tolist") else row for row in values.to_list()]
    present = [row for row in rows if row is not None and row == row]
    if not present or not all(map(is_flat_list, present)):
        return None
    return pl.Series([json.dumps(list(map(str, row))) if is_flat_list(row) else None for row in rows])


def is_flat_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not any(
        isinstance(each, list | tuple | dict) for each in value
    )


def list_in(text: str) -> list[str] | None:
    """Return the items of the list of plain values that a text spells, if it spells one.

    >>> list_in("['cat' 'dog']"), list_in("[3, 7]"), list_in("[CLS]")
    (['cat', 'dog'], ['3', '7'], None)
    """
    if re.fullmatch(_PRINTED_LIST, text):
        return [item.strip("'") for item in re.findall(_PRINTED_ITEM, text)]
    found = _parsed(text)
    return [str(item) for item in found if item is not None] if is_flat_list(found) else None


def _parsed(text: str | None, items: str | None = None) -> Any:
    if text is None or items is not None:
        return items and re.findall(r"[^\s,]+", items)
    try:
        if sparse := re.fullmatch(_SPARSE, text):
            return dict(zip(SPARK_VECTOR, [0, *map(json.loads, sparse.groups())], strict=True))
        try:
            return json.loads(text, parse_float=str)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                return Unreadable if "..." in text else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return Unreadable


def inside(values: pl.Series, steps: Steps) -> pl.Series:
    """Follow the steps into each value, giving null where one is absent. Objects stay objects."""
    for at, step in enumerate(steps):
        values = unpacked(values)
        kind = values.dtype
        fields = [field.name for field in kind.fields] if isinstance(kind, pl.Struct) else []
        if isinstance(step, int) and isinstance(kind, pl.List | pl.Array):
            values = (values.arr if isinstance(kind, pl.Array) else values.list).get(step, null_on_oob=True)
        elif str(step) in fields:
            values = values.struct.field(str(step))
        elif isinstance(step, int) and fields == SPARK_VECTOR and values.struct.field("type").min() == 1:
            values = values.struct.field("values").list.get(step, null_on_oob=True)
        else:
            return objects([_follow(value, steps[at:]) for value in values.to_list()])
    return values


def _follow(value: Any, steps: Steps) -> Any:
    for step in steps:
        value = _parsed(value) if isinstance(value, str) else value
        value = value.toArray() if hasattr(value, "toArray") else value  # Spark's vector, through pandas
        if value is None or (isinstance(value, float) and value != value):
            return None
        if isinstance(value, Mapping):
            is_vector = isinstance(step, int) and set(value) == set(SPARK_VECTOR)
            value = _of_vector(value, int(step)) if is_vector else _by_key(value, step)
        elif isinstance(step, int) and (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0):
            value = value[step] if -len(value) <= step < len(value) else None
        else:
            return Unreadable
    return value


def _by_key(value: Mapping[Any, Any], step: str | int) -> Any:
    return next((inner for key, inner in value.items() if str(key) == str(step)), None)


def _of_vector(vector: Mapping[str, Any], at: int) -> Any:
    try:
        if int(vector["type"]):
            return _follow(vector["values"], (at,))
        size, stored = int(vector["size"]), zip(map(int, vector["indices"]), vector["values"], strict=True)
        return dict(stored).get(at % size, 0.0) if -size <= at < size else None
    except (TypeError, ValueError):
        return Unreadable


def names_within(name: str, value: Any, depth: int = 3) -> list[str]:
    """Name the plain values in one example of a column, leaving out long lists."""
    if isinstance(value, str) and value.startswith(("[", "{", "(", "array(", "tensor(")):
        parsed = unpacked(pl.Series([value])).to_list()[0]
        value = value if parsed is Unreadable else parsed
    if isinstance(value, Mapping) and set(value) == set(SPARK_VECTOR):
        value = value["values"] if value["size"] is None else [0.0] * min(int(value["size"]), 11)
    if isinstance(value, Mapping):
        parts = {
            f"{name}.{key}": inner for key, inner in value.items() if re.fullmatch(r"[^.\[\]]+", str(key))
        }
    elif isinstance(value, list | tuple):
        parts = {f"{name}[{at}]": inner for at, inner in enumerate(value)} if len(value) <= 10 else {}
    else:
        return [name]
    return [found for part in parts.items() for found in names_within(*part, depth - 1)] if depth else []

"""JSON's values are read as text, so that a late decimal or a stray word cannot be coerced."""

import json
import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.nested import Unreadable, objects
from signoff.inputs.formats.table import Wanted
from signoff.inputs.messages import shown

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object from its pairs, in which a repeated key has no one value."""
    found = dict(pairs)
    if len(found) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                found[key] = Unreadable
            seen.add(key)
    return found


# NaN and Infinity are Python's extension.
DECODER = json.JSONDecoder(
    object_pairs_hook=_as_object, parse_float=str, parse_int=str, parse_constant=str, strict=False
)


def is_nested(value: Any) -> bool:
    return isinstance(value, list | dict) or value is Unreadable


def as_frame(
    columns: dict[int, list[Any]], places: Iterable[int], header: list[str], wanted: Wanted, origin: Origin
) -> pl.DataFrame:
    """Build a frame from decoded values, which are given by their key's position in the header."""
    series = {}
    for at, values in columns.items():
        if at in wanted.nested:
            series[str(at)] = objects(values)
            continue
        for value, place in zip(values, places, strict=True):
            if is_nested(value):
                raise DataError(
                    f"{origin.name}, {origin.unit} {place}: {shown(header[at])} has several values. "
                    + _remedy(header[at], value)
                )
            if isinstance(value, str) and not value.isascii() and _HALF_CHARACTER.search(value):
                raise DataError(
                    f"{origin.name}, {origin.unit} {place}: {shown(value)} is not valid Unicode. Correct it."
                )
        texts = [str(value).lower() if isinstance(value, bool) else value for value in values]
        series[str(at)] = pl.Series(texts, dtype=pl.String)
    return pl.DataFrame(series)


def _remedy(key: str, value: Any) -> str:
    if value is Unreadable or not value:
        return "Give it just one."
    example = f"{key}.{next(iter(value))}" if isinstance(value, dict) else f"{key}[{len(value) - 1}]"
    return f"Name the one that is meant, in the form {shown(example)}."

"""The kinds of value that a key can take."""

import ast
import inspect
import math
import os
import unicodedata
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    WithJsonSchema,
)

from signoff.metrics.core.measured import MeasuredRate
from signoff.metrics.core.policy import Threshold

KeyPath: TypeAlias = tuple[str | int, ...]  # the tables that lead to a key, such as ("gate", 0, "min")
Fault: TypeAlias = tuple[KeyPath, str]  # where it is, and its cause with the remedy


def _as_text(value: Any) -> Any:
    """Turn a value into text, as TOML lets people write `version = 2` or `positive = true`."""
    value = _from_numpy(value)
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | tuple | dict) else str(value)


def _composed(name: str) -> str:
    """Compose accents, so that either way of typing one leads to the same folder of the archive."""
    return unicodedata.normalize("NFC", name)


def _from_numpy(value: Any) -> Any:
    """Return a NumPy number or array as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_list(value: Any) -> Any:
    value = _from_numpy(value)
    return value if isinstance(value, list | tuple) else [value]


def _unless_one(values: tuple[str, ...] | str) -> tuple[str, ...] | str:
    """Return a list of one as its value, so that both give the same result digest."""
    return values[0] if isinstance(values, tuple) and len(values) == 1 else values


def as_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(as_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_decimal(value: Any) -> Any:
    """Read a NumPy float as it prints, so that a cost of float32(0.1) is 0.1."""
    number = as_number(value)
    return Decimal(str(value)) if isinstance(number, float) and type(value).__module__ == "numpy" else number


def as_number(value: Any) -> Any:
    value = _from_numpy(value)
    if isinstance(value, bool) or (isinstance(value, float | Decimal) and math.isnan(value)):
        raise ValueError("must be a number")
    return value


def _plainest(number: Decimal) -> Decimal:
    """Drop trailing zeros, so that 40 and 40.0 give the same result digest."""
    return Decimal(f"{number.normalize(Context(prec=60)):f}") if number else Decimal()


def as_moment(value: Any) -> str:
    """Write a time in UTC, and as a plain date if it is midnight there."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (TypeError, ValueError, OverflowError):
        raise ValueError("must be a date such as 2026-10-01, with or without a time") from None
    return moment.isoformat().removesuffix("T00:00:00")


def unless_false(value: Any) -> Any:
    if value is True:
        raise ValueError("must be the name of a column, or false")
    return value if value is False else _as_text(value)


def _as_counts(text: str) -> str:
    counts = MeasuredRate.of(text)
    if counts is None or not 0 < counts.k <= counts.n:
        raise ValueError('must be counts such as "26/30"')
    return f"{counts.k}/{counts.n}"


def _not_all(counts: str) -> str:
    if len(set(counts.split("/"))) == 1:
        raise ValueError("must leave some cases negative")
    return counts


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]}, mode="validation")
Text: TypeAlias = Annotated[str, Field(min_length=1, max_length=2000), BeforeValidator(_as_text), _SCALAR]
Name: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=120), BeforeValidator(_as_text), AfterValidator(_composed), _SCALAR
]
Texts: TypeAlias = Annotated[
    tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])
]
# Unlike other text, a label may be empty, which names a blank cell.
_Label: TypeAlias = Annotated[str, Field(max_length=2000), BeforeValidator(_as_text), _SCALAR]
Labels: TypeAlias = Annotated[
    tuple[_Label, ...], BeforeValidator(as_list, json_schema_input_type=_Label | list[_Label])
]
Classes: TypeAlias = Annotated[_Label | Annotated[Labels, Field(min_length=1)], AfterValidator(_unless_one)]
Columns: TypeAlias = Annotated[
    Text | Annotated[Texts, Field(min_length=1, max_length=5)], AfterValidator(_unless_one)
]
GroupValues: TypeAlias = Annotated[
    Texts, Field(min_length=1), AfterValidator(lambda values: tuple(sorted(set(map(_composed, values)))))
]
Edges: TypeAlias = Annotated[
    tuple[Annotated[float, Field(allow_inf_nan=False), BeforeValidator(as_number)], ...],
    Field(min_length=1, max_length=50),
    BeforeValidator(as_list),
]
Amount: TypeAlias = Annotated[
    Decimal,
    Field(ge=-(10**15), le=10**15, decimal_places=24),
    BeforeValidator(_as_decimal),
    AfterValidator(_plainest),
]
Resolution: TypeAlias = Annotated[
    Decimal,
    Field(gt=0, le=10**15, decimal_places=15),
    BeforeValidator(_as_decimal),
    AfterValidator(_plainest),
]
Share: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Positive: TypeAlias = Annotated[float, Field(gt=0, le=10**15), BeforeValidator(as_number)]
Skill: TypeAlias = Annotated[
    Decimal, Field(gt=0, le=1, decimal_places=9), BeforeValidator(_as_decimal), AfterValidator(_plainest)
]
Counts: TypeAlias = Annotated[str, AfterValidator(_as_counts)]
CountedShare: TypeAlias = Annotated[Counts, AfterValidator(_not_all)]
Score: TypeAlias = Annotated[Threshold, BeforeValidator(as_number)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Describe each key by the text under it. pydantic's own setting would parse those in every run."""
        described = handler(schema)
        keys = handler.resolve_ref_schema(described)["properties"]
        for owner in reversed(cls.__mro__[: cls.__mro__.index(Keys)]):
            for name, text in _texts_under_fields(owner):
                keys[cls.model_fields[name].alias or name]["description"] = text
        return described


def _texts_under_fields(model: type) -> Iterator[tuple[str, str]]:
    definition = next(ast.iter_child_nodes(ast.parse(inspect.getsource(model))))
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)

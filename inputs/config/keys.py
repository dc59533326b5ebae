"""The kinds of value that a key can take."""

import math
import unicodedata
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from signoff.metrics.core.policy import Threshold


def _as_text(value: Any) -> Any:
    """TOML lets people write `version = 2`, `positive = true` or `period = 2026-11-30`."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | dict) else str(value)


def _composed(name: str) -> str:
    """An accent typed either way must lead to the same folder of the archive."""
    return unicodedata.normalize("NFC", name)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_number(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, float | Decimal) and math.isnan(value)):
        raise ValueError("must be a number")
    return value


def _plainest(number: Decimal) -> Decimal:
    """So that 40 and 40.0 give the same result digest."""
    return Decimal(f"{number.normalize(Context(prec=60)):f}") if number else Decimal()


def as_moment(value: Any) -> str:
    """In UTC, and as a plain date if it is midnight there."""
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


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]}, mode="validation")
Text: TypeAlias = Annotated[str, Field(min_length=1, max_length=2000), BeforeValidator(_as_text), _SCALAR]
Name: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=120), BeforeValidator(_as_text), AfterValidator(_composed), _SCALAR
]
Texts: TypeAlias = Annotated[
    tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])
]
Amount: TypeAlias = Annotated[
    Decimal,
    Field(ge=-(10**15), le=10**15, decimal_places=24),
    BeforeValidator(as_number),
    AfterValidator(_plainest),
]
Resolution: TypeAlias = Annotated[
    Decimal, Field(gt=0, le=10**15, decimal_places=15), AfterValidator(_plainest)
]
Share: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Positive: TypeAlias = Annotated[float, Field(gt=0, le=10**15), BeforeValidator(as_number)]
Skill: TypeAlias = Annotated[
    Decimal, Field(gt=0, le=1, decimal_places=9), BeforeValidator(as_number), AfterValidator(_plainest)
]
Score: TypeAlias = Annotated[Threshold, BeforeValidator(as_number)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

"""What every stored shape has in common, and how it meets the engine.

A shape takes each of its fields from the engine's attribute of the same name, and nothing else. So a field
that the engine gains is not stored until it is listed here. If the engine renames one, keep the stored name
and give the new one as `Field(alias="new_name")`. A field that is added here needs a default.
"""

import math
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, TypeAdapter, WithJsonSchema

T = TypeVar("T")


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, from_attributes=True, populate_by_name=True)

    @classmethod
    def of(cls, source: object) -> Self:
        """Return the stored form of one of the engine's objects, or of a JSON object."""
        return cls.model_validate(source)

    def to(self, engine_class: type[T]) -> T:
        """Return this as one of the engine's objects."""
        found: T = _adapter(cast(Any, engine_class)).validate_python(self.model_dump(by_alias=True))
        return found

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@cache
def _adapter(engine_class: Any) -> TypeAdapter[Any]:
    return TypeAdapter(engine_class)


def _as_json(settings: object) -> object:
    return settings.model_dump(mode="json") if isinstance(settings, BaseModel) else settings


# Tables of the configuration. `signoff schema config` describes their keys.
Settings: TypeAlias = Annotated[dict[str, Any], BeforeValidator(_as_json)]

# JSON has no infinity, so that is written as text.
Score: TypeAlias = Annotated[
    float,
    PlainSerializer(lambda value: str(value) if math.isinf(value) else value, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf"]}]}),
]

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]
Status: TypeAlias = Literal["breached", "at-risk", "open", "holds", "unlabelled"]

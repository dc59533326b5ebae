"""Constraints and gates, as tables or as on the command line."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias, cast

from pydantic import BeforeValidator, ConfigDict, Field

from signoff.inputs.config.keys import Amount, Columns, GroupValues, Keys
from signoff.metrics.core.kinds import OTHER_NAMES, MeasureName, OtherName
from signoff.metrics.core.measures import Limit, Side

CROSSED = " × "  # joins the columns of a combination, and their values
_WRITTEN = re.compile(
    r"""\s* (?P<measure>\w+) \s* (?P<side>>=|<=|≥|≤) \s* (?P<limit>[+-]?[0-9]*\.?[0-9]+) \s* (?P<percent>%?)
    (?P<by_amount>\s+by\s+amount)? (?:\s+(?P<word>by|between|against)\s+(?P<what>.*?\S))?
    (?P<against>\s+against\s+baseline)? \s*""",
    re.VERBOSE,
)


def parse_gate(text: str) -> dict[str, Any]:
    """Return the keys of a written gate's table, or raise ValueError.

    >>> parse_gate("recall >= -2% against baseline")
    {'measure': 'recall', 'min': Decimal('-0.02'), 'against': 'baseline'}
    """
    if not (found := _WRITTEN.fullmatch(text)):
        raise ValueError('must be written like "recall>=0.8" or "risk<=5%"')
    side = "min" if found["side"] in (">=", "≥") else "max"
    keys = {"measure": found["measure"], side: Decimal(found["limit"]) / (100 if found["percent"] else 1)}
    if found["by_amount"]:
        keys["by_amount"] = True
    if found["against"]:
        keys["against"] = "baseline"
    return keys | ({found["word"]: found["what"]} if found["word"] else {})


def _in_lower_case(name: Any) -> Any:
    return name.lower() if isinstance(name, str) else name


class Constraint(Keys):
    """Must hold as observed on the rows that choose the policy."""

    measure: Annotated[Literal[MeasureName, OtherName], BeforeValidator(_in_lower_case)]
    min: Amount | None = None
    max: Amount | None = None

    @property
    def name(self) -> MeasureName:
        """Return the measure, whichever of its names was typed."""
        return OTHER_NAMES.get(self.measure, cast(MeasureName, self.measure))

    def limits(self) -> list[Limit]:
        sides: dict[Side, Decimal | None] = {"min": self.min, "max": self.max}
        typed = self.measure if self.measure in OTHER_NAMES else None
        return [
            Limit(self.name, side, float(at), typed=typed, **self._scope())
            for side, at in sides.items()
            if at is not None
        ]

    def _scope(self) -> dict[str, Any]:
        return {}


class Gate(Constraint):
    """Must be shown by a bound on the rows that are judged."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    by: Columns | None = None
    """A group column: the gate then applies to each of its values. With several, to each combination."""
    between: Columns | None = None
    """A group column, or several: the limit is then on the largest gap between two of their groups."""
    ratio: bool = False
    """With `between`, the limit is on the lowest group's rate over the highest's."""
    only: GroupValues | None = None
    """The values of a single column that are judged."""
    excepted: GroupValues | None = Field(None, alias="except")
    """Or those that are not."""
    against: Literal["baseline"] | None = None
    """The limit is on this model minus the baseline, on the same rows. With `by`, it is so in each group."""
    by_amount: bool = False
    """Count each case as often as its amount: the share of the money, not of the cases."""
    joint: bool | None = None
    """Judge all targets as one: a row is flagged if any target flags it, and positive if any label is."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the columns whose groups are judged."""
        named = self.by or self.between or ()
        return (named,) if isinstance(named, str) else named

    @property
    def column(self) -> str | None:
        """Return the name of the one group column that those make."""
        return CROSSED.join(self.columns) or None

    def _scope(self) -> dict[str, Any]:
        stated = {
            key: value for key, value in self if key not in (*Constraint.model_fields, "joint") and value
        }
        return stated | dict.fromkeys(stated.keys() & {"by", "between"}, self.column)


def _as_table(gate: Any) -> Any:
    return parse_gate(gate) if isinstance(gate, str) else gate


_WrittenGate: TypeAlias = Annotated[Gate, BeforeValidator(_as_table, json_schema_input_type=Gate | str)]
Gates: TypeAlias = Annotated[tuple[_WrittenGate, ...], Field(max_length=20)]
Constraints: TypeAlias = Annotated[tuple[Constraint, ...], Field(max_length=20)]

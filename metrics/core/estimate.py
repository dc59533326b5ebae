"""A value with its bounds, which must say what those bounds are worth."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from signoff.metrics.core.measures import Side


class Standing(StrEnum):
    GUARANTEED = "guaranteed"  # at any sample size, under the report's assumptions
    APPROXIMATE = "approximate"
    NOMINAL = "nominal"  # what the bounds would be, but for an assumption that does not hold
    DESCRIPTIVE = "descriptive"  # there are no bounds


@dataclass(frozen=True, kw_only=True)
class Estimate:
    k: int | None = None  # the events of a rate
    n: int  # the cases that it is taken over
    value: float | None
    lower: float | None = None
    upper: float | None = None
    delta: float  # the chance that one of the bounds, taken alone, is wrong
    formula: str  # the method and its revision, as in "clopper-pearson/1"
    standing: Standing
    # Where a cap is only the largest seen, the bounds speak for nothing larger.
    largest_unit: int | None = None  # of these cases in one cluster
    largest_weight: float | None = None
    largest_amount: float | None = None
    max_amount: float | None = None  # the stated cap on a unit's total, if the measure uses amounts
    above_cap: float | None = None  # the share of those amounts that lies above it

    @property
    def method(self) -> str:
        return self.formula.partition("/")[0]

    @property
    def holds(self) -> bool:
        """Say whether anything may be claimed from the bounds."""
        return self.standing in (Standing.GUARANTEED, Standing.APPROXIMATE)

    def bound(self, side: Side) -> float | None:
        """Return the bound that has to clear a floor, or a ceiling."""
        return self.lower if side == "min" else self.upper

    def at_best(self, side: Side) -> float | None:
        """Return the other bound. If even this misses a limit, chance is no excuse."""
        return self.upper if side == "min" else self.lower

    def clearly_above(self, other: "Estimate") -> bool:
        """Say whether the two ranges are apart, with this one the higher."""
        return self.lower is not None and other.upper is not None and self.lower > other.upper


def rounded(value: Fraction | None) -> float | None:
    """Round a measure once it is final, so that one that lies on its limit is equal to it."""
    return None if value is None else float(value)

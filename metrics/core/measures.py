"""Each measure, declared once: the cells that it is taken over, and what a case is worth in each."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from signoff.metrics.core.cells import (
    ABSTAINED,
    ANSWERED,
    CLEARED,
    EVERY,
    FLAGGED,
    NEGATIVES,
    POSITIVES,
    UNLABELLED,
    WRONG,
    Action,
    Cell,
)
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import KINDS, Kind, MeasureName

Side: TypeAlias = Literal["min", "max"]
_BY_ACTION = [action.cells for action in Action]


@dataclass(frozen=True)
class Measure:
    """The mean of `worth` over the cases in its cells. In a rate an event is worth 1, and the rest 0."""

    worth: Mapping[int, Fraction]
    is_rate: bool = False


@dataclass(frozen=True)
class Rate:
    events: tuple[Cell, ...]
    among: tuple[Cell, ...]
    moves_with: Literal["flag", "clear", "both"]  # which of a band's two cuts changes it

    @property
    def measure(self) -> Measure:
        worth: dict[int, Fraction] = {cell: Fraction(cell in self.events) for cell in self.among}
        if not self.needs_labels:
            worth |= {cell: worth[action.cells[0]] for action, cell in UNLABELLED.items()}
        return Measure(worth, is_rate=True)

    @property
    def needs_labels(self) -> bool:
        return self.among != EVERY or any(
            (hit in self.events) != (miss in self.events) for hit, miss in _BY_ACTION
        )


RATES: dict[MeasureName, Rate] = {
    "recall": Rate((Cell.TP,), POSITIVES, "flag"),
    "miss_rate": Rate((Cell.FN,), POSITIVES, "clear"),
    "false_positive_rate": Rate((Cell.FP,), NEGATIVES, "flag"),
    "specificity": Rate((Cell.TN,), NEGATIVES, "clear"),
    "precision": Rate((Cell.TP,), FLAGGED, "flag"),
    "npv": Rate((Cell.TN,), CLEARED, "clear"),
    "risk": Rate(WRONG, ANSWERED, "both"),
    "flag_rate": Rate(FLAGGED, EVERY, "flag"),
    "coverage": Rate(ANSWERED, EVERY, "both"),
    "abstain_rate": Rate(ABSTAINED, EVERY, "both"),
}


def measure(name: MeasureName, prices: Prices) -> Measure:
    return RATES[name].measure if name in RATES else Measure(prices.by_cell)


def cells_of(name: MeasureName, kind: Kind) -> list[Cell]:
    """The cells that a measure is taken over, as far as this kind of policy can fill them."""
    return [cell for cell in KINDS[kind].cells if name not in RATES or cell in RATES[name].among]


def needs_labels(name: MeasureName) -> bool:
    return name not in RATES or RATES[name].needs_labels


@dataclass(frozen=True)
class Limit:
    """A floor or a ceiling on a measure: a constraint or a gate."""

    measure: MeasureName
    side: Side
    value: float
    by: str | None = None

    def __str__(self) -> str:
        """As on the command line."""
        return f"{self.measure}{'>=' if self.side == 'min' else '<='}{self.value:.15g}" + (
            f" by {self.by}" if self.by else ""
        )

    def met_by(self, value: Any) -> Any:
        """Works on arrays too. An undefined value, None or NaN, meets nothing."""
        if value is None:
            return False
        return value >= self.value if self.side == "min" else value <= self.value

    def steers(self, kind: Kind) -> bool:
        """Whether the search for a policy can respect this limit."""
        return not (self.by or self.measure not in RATES or (self.measure == "risk" and kind == "band"))

    def certifiable(self, kind: Kind) -> bool:
        """Whether it can be shown on the rows that chose the policy."""
        if not self.steers(kind):
            return False
        if self.measure == "risk":
            return kind == "selective"
        return kind != "band" or RATES[self.measure].moves_with != "both"

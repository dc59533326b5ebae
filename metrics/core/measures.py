"""Each measure, declared once as the cells that it counts and the cells that it counts them among."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from signoff.metrics.core.policy import ABSTAINED_NEGATIVE, ABSTAINED_POSITIVE, FN, FP, TN, TP, Kind

MeasureName: TypeAlias = Literal[
    "recall",
    "miss_rate",
    "false_positive_rate",
    "specificity",
    "precision",
    "npv",
    "risk",
    "flag_rate",
    "coverage",
    "abstain_rate",
    "cost",
]

POSITIVES = (TP, ABSTAINED_POSITIVE, FN)
NEGATIVES = (FP, ABSTAINED_NEGATIVE, TN)
FLAGGED = (TP, FP)
ABSTAINED = (ABSTAINED_POSITIVE, ABSTAINED_NEGATIVE)
CLEARED = (FN, TN)
ANSWERED = FLAGGED + CLEARED
WRONG = (FP, FN)
EVERY = POSITIVES + NEGATIVES


@dataclass(frozen=True)
class Rate:
    events: tuple[int, ...]
    among: tuple[int, ...]
    moves_with: Literal["flag", "clear", "both"]  # which of a band's two cuts changes it


RATES: dict[MeasureName, Rate] = {
    "recall": Rate((TP,), POSITIVES, "flag"),
    "miss_rate": Rate((FN,), POSITIVES, "clear"),
    "false_positive_rate": Rate((FP,), NEGATIVES, "flag"),
    "specificity": Rate((TN,), NEGATIVES, "clear"),
    "precision": Rate((TP,), FLAGGED, "flag"),
    "npv": Rate((TN,), CLEARED, "clear"),
    "risk": Rate(WRONG, ANSWERED, "both"),
    "flag_rate": Rate(FLAGGED, EVERY, "flag"),
    "coverage": Rate(ANSWERED, EVERY, "both"),
    "abstain_rate": Rate(ABSTAINED, EVERY, "both"),
}


def measure_names(kind: Kind) -> list[MeasureName]:
    return ["risk", "coverage", "abstain_rate", "cost"] if kind == "selective" else [*RATES, "cost"]


@dataclass(frozen=True)
class Limit:
    """A floor or a ceiling on a measure: a constraint or a gate."""

    measure: MeasureName
    side: Literal["min", "max"]
    value: float
    by: str | None = None

    def met_by(self, value: Any) -> Any:
        """Works on arrays too. An undefined value, None or NaN, meets nothing."""
        if value is None:
            return False
        return value >= self.value if self.side == "min" else value <= self.value

    def steers(self, kind: Kind) -> bool:
        """Whether the search for a policy can respect this limit."""
        return not (self.by or self.measure == "cost" or (self.measure == "risk" and kind == "band"))

    def certifiable(self, kind: Kind) -> bool:
        """Whether it can be shown on the rows that chose the policy."""
        if not self.steers(kind):
            return False
        if self.measure == "risk":
            return kind == "selective"
        return kind != "band" or RATES[self.measure].moves_with != "both"

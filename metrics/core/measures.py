"""Each measure, declared once: the cells that it is taken over, and what a case is worth in each."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias, TypeVar

from signoff.metrics.core.cases import ANSWERS, TRUTHS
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
from signoff.metrics.core.kinds import FREE_OF_POLICY, KINDS, Kind, MeasureName

Side: TypeAlias = Literal["min", "max"]
T = TypeVar("T")
_BY_ACTION = [action.cells for action in Action]


@dataclass(frozen=True)
class Measure:
    """The mean of `worth` over the cases in its cells. In a rate an event is worth 1, and the rest 0."""

    worth: Mapping[int, Fraction]
    is_rate: bool = False
    per_amount: Mapping[int, Fraction] = field(default_factory=dict)  # on top of `worth`
    by_amount: bool = False  # a case counts as often as its amount

    @property
    def uses_amounts(self) -> bool:
        return self.by_amount or any(self.per_amount.values())

    def within(self, cells: Container[int]) -> "Measure":
        worth, per_amount = (
            {cell: each for cell, each in part.items() if cell in cells}
            for part in (self.worth, self.per_amount)
        )
        return replace(self, worth=worth, per_amount=per_amount)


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
    "accuracy": Rate((Cell.TP, Cell.TN), EVERY, "both"),  # a case that is passed on was not decided rightly
    "f1": Rate((Cell.TP,), (*POSITIVES, Cell.FP), "flag"),  # Jaccard's index, from which F1 follows
}
# In a selective task, of one true class: the cases that were answered rightly, among all.
_CLASS_RECALL = Rate((Cell.TP,), (*FLAGGED, *ABSTAINED), "flag")
OF_CLASSES: tuple[MeasureName, ...] = ("recall", "precision")
HIGHER_IS_BETTER = ("recall", "specificity", "precision", "npv", "coverage", "f1", "roc_auc", "accuracy")


def rate_of(name: MeasureName, kind: Kind) -> Rate:
    return _CLASS_RECALL if (name, kind) == ("recall", "selective") else RATES[name]


def f1_at(jaccard: Any) -> Any:
    """Return the F1 that goes with a Jaccard index.

    >>> f1_at(Fraction(3, 5))
    Fraction(3, 4)
    """
    return 2 * jaccard / (1 + jaccard)


def jaccard_at(f1: float) -> float:
    return f1 / (2 - f1)


def measure(name: MeasureName, prices: Prices, by_amount: bool = False) -> Measure:
    if name == "cost":
        return Measure(prices.by_cell, per_amount={cell: prices.per_amount[cell] for cell in prices.by_cell})
    found = replace(rate_of(name, prices.kind).measure, by_amount=by_amount)
    if name == "miss_rate":
        return replace(found, worth={**found.worth, Cell.ABSTAINED_POSITIVE: prices.overlooked})
    return found


def events_and_size(name: MeasureName, kind: Kind) -> dict[int, tuple[int, int]]:
    """Return what a case in each cell adds to a rate's numerator and denominator. F1 counts a hit twice."""
    rate = rate_of(name, kind)
    hit = 2 if name == "f1" else 1
    return {cell: (hit, hit) if cell in rate.events else (0, 1) for cell in rate.among}


def moves_with(name: MeasureName, prices: Prices) -> Literal["flag", "clear", "both"]:
    return "both" if name == "miss_rate" and prices.reviewers_miss else RATES[name].moves_with


def follows_prevalence(name: MeasureName) -> bool:
    return (
        RATES[name].among not in (POSITIVES, NEGATIVES)
        if name in RATES
        else name in ("cost", "observed_to_expected")
    )


def has_fixed_denominator(name: MeasureName) -> bool:
    """Say whether every policy takes a measure over the same cases, so that two compare case by case."""
    return RATES[name].among in (POSITIVES, NEGATIVES, EVERY) if name in RATES else name == "cost"


def cells_of(name: MeasureName, kind: Kind) -> list[Cell]:
    """Return the cells that a measure is taken over, as far as this kind of policy can fill them."""
    return [cell for cell in KINDS[kind].cells if name not in RATES or cell in rate_of(name, kind).among]


def needs_labels(name: str) -> bool:
    return all(rate.needs_labels for known, rate in RATES.items() if known == name)


@dataclass(frozen=True)
class Limit:
    """A floor or a ceiling on a measure: a constraint or a gate."""

    measure: MeasureName
    side: Side
    value: float
    by: str | None = None
    by_amount: bool = False
    against: Literal["baseline"] | None = None  # the limit is on this model minus that
    between: str | None = None  # or on the largest gap between two groups of this column
    of_classes: bool | None = None  # those groups are a selective task's classes
    ratio: bool = False  # with `between`, it is on the lowest group's value over the highest's
    only: tuple[str, ...] = ()  # the groups that are judged, if not all are
    excepted: tuple[str, ...] = ()  # or those that are not
    typed: str | None = field(default=None, compare=False)  # the measure's other name, if that was used

    def __str__(self) -> str:
        """Spell the limit as on the command line."""
        limit = f"{self.measure}{'>=' if self.side == 'min' else '<='}{self.value:.15g}"
        more = {
            "by": self.by,
            "between": self.between,
            "against": self.against,
            "as": self.ratio and "a ratio",
            "only": list(self.only),
            "except": list(self.excepted),
        }
        limit += " by amount" if self.by_amount else ""
        return limit + "".join(f" {word} {what}" for word, what in more.items() if what)

    @property
    def column(self) -> str | None:
        """Name the column whose groups are judged, each alone or against each other."""
        if self.of_classes:
            return ANSWERS if self.measure == "precision" else TRUTHS
        return self.by or self.between

    @property
    def scope(self) -> str | None:
        """Return a key that the gates on the same groups share. It is None for all the rows."""
        return repr((self.column, self.only, self.excepted)) if self.only or self.excepted else self.column

    def covers(self, group: str) -> bool:
        """Say whether a value of the column is among those that are judged."""
        return group in self.only if self.only else group not in self.excepted

    def covered(self, parts: Iterable[tuple[str, T]]) -> dict[str, T]:
        """Return the parts whose groups are judged."""
        return {group: part for group, part in parts if self.covers(group)}

    @property
    def is_difference(self) -> bool:
        return bool(self.against or self.between)

    @property
    def is_paired(self) -> bool:
        """Say whether a difference from the baseline is bounded case by case."""
        by_money = self.by_amount and follows_prevalence(self.measure)
        return bool(self.against) and has_fixed_denominator(self.measure) and not by_money

    @property
    def is_paired_ratio(self) -> bool:
        """Say whether it compares with the baseline a rate that each model takes over cases of its own."""
        has_own_cases = self.measure in RATES and not has_fixed_denominator(self.measure)
        return bool(self.against) and has_own_cases and not self.by_amount

    @property
    def needs_labels(self) -> bool:
        """Say whether judging the limit takes labels, as any limit on classes does."""
        return needs_labels(self.measure) or bool(self.of_classes)

    @property
    def is_free_of_policy(self) -> bool:
        """Say whether the measure is the same under every policy, so that no search can flatter it."""
        return self.measure in FREE_OF_POLICY

    def met_by(self, value: Any) -> Any:
        """Say whether a value, or each of an array, meets the limit. None and NaN meet nothing."""
        if value is None:
            return False
        return value >= self.value if self.side == "min" else value <= self.value

    def steers(self, kind: Kind) -> bool:
        """Say whether the search for a policy can respect this limit."""
        if self.by or self.by_amount or self.is_difference or self.measure == "f1":
            return False
        return self.measure in RATES and not (self.measure in ("risk", "accuracy") and kind == "band")

    def is_monotone(self, prices: Prices) -> bool:
        """Say whether it limits a rate that one cut moves one way only, in all the rows or in each group."""
        if self.by_amount or self.is_difference or self.of_classes or self.measure not in RATES:
            return False
        if self.measure == "accuracy":  # flagging more gains positives, and loses negatives
            return False
        has_one_cut = prices.kind != "band" or moves_with(self.measure, prices) != "both"
        return has_one_cut and has_fixed_denominator(self.measure)

    def certifiable(self, prices: Prices) -> bool:
        """Say whether the count table of plain rows can show it, although those rows chose the policy."""
        if not self.steers(prices.kind) or self.measure == "accuracy":
            return False
        if self.measure == "risk":
            return prices.kind == "selective"
        return prices.kind != "band" or moves_with(self.measure, prices) != "both"

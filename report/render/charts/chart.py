"""A chart as plain data. It holds no user's text, and nothing of how it looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from signoff.metrics.core.cases import Floats
from signoff.report.render import numbers

Stroke: TypeAlias = Literal["main", "second", "faint", "guide"]
Tone: TypeAlias = Literal["holds", "open", "at-risk", "breached", "plain", "then"]
Steps: TypeAlias = Literal["default", "steps-pre", "steps-post"]
HALF_WIDTH = 84.0  # mm


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def spanning(cls, label: str, low: float, high: float, percent: bool = False) -> "Axis":
        """Return an axis that covers a range, with a few round ticks."""
        if high <= low:
            high = low + (abs(low) or 1)
        rough = Decimal(repr(float(high - low))) / 5
        step = next(s for m in (1, 2, 5, 10) if (s := Decimal(m).scaleb(rough.adjusted())) >= rough * 9 / 10)
        values = [n * step for n in range(math.ceil(low / float(step)), int(high / float(step) + 1e-9) + 1)]
        labels = [numbers.exact(value * 100) + "%" if percent else numbers.exact(value) for value in values]
        return cls(label, low, high, list(zip(map(float, values), labels, strict=True)))

    @property
    def limits(self) -> tuple[float, float]:
        """Return the two ends, with room for a marker at either end."""
        room = (self.high - self.low) * 0.025
        return self.low - room, self.high + room

    def at(self, share: float) -> float:
        """Return the value that far from one limit to the other."""
        low, high = self.limits
        return low + (high - low) * float(share)


@dataclass(frozen=True)
class Line:
    x: Sequence[float]
    y: Sequence[float]
    stroke: Stroke = "main"
    label: str = ""
    steps: Steps = "default"
    dots: bool = False


@dataclass(frozen=True)
class Mark:
    x: Sequence[float]
    y: Sequence[float]
    label: str
    hollow: bool = False


@dataclass(frozen=True)
class Shade:
    spans: Sequence[tuple[float, float]]
    label: str
    floor: int | None = None  # draw as the nth strip along the bottom, not at full height


@dataclass(frozen=True)
class AllowedRegion:
    """Where the gates on both axes are met."""

    x: tuple[float, float]
    y: tuple[float, float]
    label: str
    passed: bool


@dataclass(frozen=True)
class Point:
    """A value in a trend, with its range."""

    x: float
    y: float
    low: float
    high: float
    tone: Tone
    reach: float | None = None  # a further bound, drawn thinner


@dataclass(frozen=True)
class Level:
    """A limit across a trend."""

    y: float
    is_floor: bool
    label: str


@dataclass(frozen=True)
class Blank:
    """A stretch of a trend that has no values, and why."""

    start: float
    end: float
    label: str


@dataclass(frozen=True, eq=False)
class Chart:
    width: float  # mm
    height: float
    x: Axis
    y: Axis
    lines: Sequence[Line]
    marks: Sequence[Mark] = ()
    shades: Sequence[Shade] = ()
    points: Sequence[Point] = ()
    level: Level | None = None
    blanks: Sequence[Blank] = ()
    region: AllowedRegion | None = None

    @property
    def frame(self) -> tuple[float, float, float, float]:
        """Return the plotting area's left, bottom, width and height, as shares of the whole."""
        titled = 4.5 if self.x.label or self.y.label else 0
        left = (3 + titled + 1.5 * max((len(label) for _, label in self.y.ticks), default=0)) / self.width
        bottom, top = (5.5 + titled) / self.height, 2 / self.height
        return left, bottom, 1 - left - 3 / self.width, 1 - bottom - top

    def shares(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return a row for each point: how far it lies across the plotting area, and how far up."""
        low, high = np.array([self.x.limits, self.y.limits]).T
        return np.asarray((np.column_stack([x, y]) - low) / (high - low))

"""What templates build their tables from. Nothing here has any words."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signoff.metrics.core.estimate import Estimate
    from signoff.metrics.core.kinds import MeasureName
    from signoff.metrics.describe.assessment import Assessment
    from signoff.metrics.describe.groups import RankedGroup
    from signoff.metrics.gates.results import GateResult


_LONG_NAME = 24


def told_apart(names: Sequence[str]) -> dict[str, str]:
    """Return each name for a table. Long ones lose the whole words that all of them begin or end with.

    >>> list(told_apart(["category_spam_severity_high", "category_slur_severity_high"]).values())
    ['…spam…', '…slur…']
    """
    words = [re.findall(r"[^\W_]+|[\W_]", name) for name in names]
    head = _shared_words(words)
    tail = _shared_words([each[head:][::-1] for each in words])
    own = ["".join(each[head : len(each) - tail]) for each in words]
    if max(map(len, names), default=0) <= _LONG_NAME or not all(own):
        return {name: name for name in names}
    return {name: "…" * bool(head) + text + "…" * bool(tail) for name, text in zip(names, own, strict=True)}


def _shared_words(names: Sequence[Sequence[str]]) -> int:
    """Return how many words all of these names begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


@dataclass(frozen=True)
class Bar:
    """A value and its range on a track. Places run from 0 to 100."""

    point: float
    start: float
    end: float
    mark: float | None = None  # a limit, or the value to compare with
    good_side: bool = False  # shade the track to the right of the mark

    @property
    def beyond(self) -> float:
        return round(100 - self.end, 1)

    @classmethod
    def on(
        cls, scale: tuple[float, float], value: float | None, *ends: float | None, mark: float | None = None
    ) -> Bar | None:
        """Place a value and its bounds on a track.

        `scale` gives the values at the track's left and right ends.
        """
        if value is None:
            return None

        def place(at: float) -> float:
            share = (at - scale[0]) / (scale[1] - scale[0]) if scale[0] != scale[1] else 0.5
            return round(100 * min(max(share, 0), 1), 1)

        places = [place(at) for at in (value, *ends) if at is not None]
        return cls(places[0], min(places), max(places), None if mark is None else place(mark))

    @classmethod
    def of_rate(cls, estimate: Estimate) -> Bar | None:
        return None if estimate.k is None else cls.on((0, 1), estimate.value, estimate.lower, estimate.upper)

    @classmethod
    def of_gate(cls, gate: GateResult, certified: bool) -> Bar | None:
        """Return a gate's bar, with the limit in the middle and better to the right."""
        value, limit = gate.estimate.value, gate.limit.value
        if value is None or gate.bound is None:
            return None
        reach = 1.15 * max(abs(value - limit), abs(gate.bound - limit))
        worst, best = (
            (limit - reach, limit + reach) if gate.limit.side == "min" else (limit + reach, limit - reach)
        )
        bar = cls.on((worst, best), value, limit if certified else gate.bound, mark=limit)
        return bar and replace(bar, good_side=True)

    @classmethod
    def of_difference(cls, gap: Estimate, higher_is_better: bool) -> Bar | None:
        if gap.lower is None or gap.upper is None:
            return None
        reach = 1.1 * max(abs(gap.lower), abs(gap.upper))
        return cls.on(
            (-reach, reach) if higher_is_better else (reach, -reach), gap.value, gap.lower, gap.upper, mark=0
        )

    @classmethod
    def of_groups(
        cls,
        groups: Sequence[RankedGroup],
        parts: Mapping[str, Assessment],
        name: MeasureName,
        overall: Estimate | None,
    ) -> list[Bar | None]:
        """Return each group's bar for one measure, on one scale.

        The wide bounds of small groups may run off it.
        """
        found = [parts[group.value].measures[name] for group in groups]
        ends = [mark := overall.value if overall else None]
        for group, own in zip(groups, found, strict=True):
            ends += [own.value] if group.small else [own.lower, own.upper]
        known = [end for end in ends if end is not None] or [0]
        return [cls.on((min(known), max(known)), e.value, e.lower, e.upper, mark=mark) for e in found]


@dataclass(frozen=True)
class CellView:
    text: str = ""
    note: str = ""
    style: str = ""
    bar: Bar | None = None
    link: str = ""


@dataclass(frozen=True)
class RowView:
    cells: list[CellView]
    style: str = ""


@dataclass(frozen=True)
class TableView:
    """`layout` gives each column's alignment, l, c or r, and its width in percent: "l40 r30 r30"."""

    layout: str
    head: list[str] = field(default_factory=list)
    rows: list[RowView] = field(default_factory=list)

    def add(self, *cells: Any, style: str = "") -> str:
        """Add a row, and return nothing to print. Each cell is a `CellView`, its text, or a list of those."""
        flat = [cell for each in cells for cell in (each if isinstance(each, list) else [each])]
        self.rows.append(
            RowView([cell if isinstance(cell, CellView) else CellView(cell) for cell in flat], style)
        )
        return ""

    @property
    def style(self) -> str:
        """Return the table's CSS classes.

        Long tables may break across pages, wide ones fold on a phone, and trillions need smaller type.
        """
        texts = (str(cell.text) for row in self.rows for cell in row.cells)
        crowded = any("," in text and re.fullmatch(r"[\d,.]{14,}", text) for text in texts)
        styles = {"long": len(self.rows) > 6, "crowded": crowded, "wide": len(self.columns) > 4}
        return " ".join(name for name, applies in styles.items() if applies)

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(column[0], column[1:]) for column in self.layout.split()]

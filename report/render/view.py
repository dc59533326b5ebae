"""What a section hands to its template: finished text, so that templates only arrange it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from signoff.report.render.chart import Chart
from signoff.report.render.words import Words
from signoff.report.study.findings import Findings, Tables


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
    ) -> "Bar | None":
        """`scale` gives the values at the track's left and right ends."""
        if value is None:
            return None

        def place(at: float) -> float:
            share = (at - scale[0]) / (scale[1] - scale[0]) if scale[0] != scale[1] else 0.5
            return round(100 * min(max(share, 0), 1), 1)

        places = [place(at) for at in (value, *ends) if at is not None]
        return cls(places[0], min(places), max(places), None if mark is None else place(mark))


@dataclass(frozen=True)
class Cell:
    text: str = ""
    note: str = ""
    style: str = ""
    bar: Bar | None = None
    link: str = ""


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    style: str = ""

    @classmethod
    def of(cls, *cells: Cell | str, style: str = "") -> "Row":
        return cls([Cell(cell) if isinstance(cell, str) else cell for cell in cells], style)


@dataclass(frozen=True)
class Table:
    """`layout` gives each column's alignment, l or r, and its width in percent: "l40 r30 r30"."""

    layout: str
    head: Sequence[str]
    rows: Sequence[Row]
    note: str = ""

    @property
    def style(self) -> str:
        """Long tables may break across pages, and counts in the trillions need smaller type."""
        huge = any(
            re.fullmatch(r"[\d,.]{14,}", c.text) and "," in c.text for row in self.rows for c in row.cells
        )
        return " ".join(["long"] * (len(self.rows) > 11) + ["crowded"] * huge)

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(column[0], column[1:]) for column in self.layout.split()]


@dataclass(frozen=True)
class Figure:
    name: str
    chart: Chart
    alt: str
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """`parts` are the variables of templates/<name>.html.j2."""

    name: str
    title: str
    finding: str
    parts: dict[str, Any] = field(default_factory=dict)

    @property
    def figures(self) -> list[Figure]:
        return [part for part in self.parts.values() if isinstance(part, Figure)]


@dataclass(frozen=True)
class Subject:
    """What every section is written from."""

    findings: Findings
    tables: Tables
    words: Words

    @property
    def star(self) -> str:
        """Marks bounds that hold only for a policy fixed beforehand."""
        return "" if self.findings.bounds_hold else "*"

    @property
    def star_note(self) -> str:
        if self.findings.bounds_hold:
            return ""
        return (
            "* Not guaranteed: what the bounds would be had the policy been fixed before these rows were "
            "seen."
        )

    @property
    def bound_note(self) -> str:
        """How the bounds of a table were made, and what they are worth."""
        level = self.words.bound_level
        if self.findings.settings.data.cluster:
            return f"Bounds are {level}, respect the clusters and are approximate. {self.star_note}".strip()
        return f"Bounds are exact {level} bounds, each taken alone. " + (
            self.star_note or "They are guaranteed under the stated assumptions."
        )

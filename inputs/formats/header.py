"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeAlias

from signoff.errors import DataError
from signoff.inputs.columns.roles import folded
from signoff.inputs.formats.table import Table
from signoff.inputs.messages import shown
from signoff.phrases import counted

Rows: TypeAlias = Sequence[Sequence[str]]
HEADER_WITHIN = 100  # rows


def looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?\s*", cell))


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def named_in(row: Sequence[str], names: Collection[str]) -> int:
    return len(set(map(folded, names)).intersection(map(folded, row)))


def find_header(rows: Rows, names: Collection[str]) -> int:
    """The first row with the most of `names`; failing that, the one that looks most like a header."""
    matches = [named_in(row, names) for row in rows]
    if any(matches):
        return matches.index(max(matches))
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used:
        return 0
    width = Counter(filled(rows[index]) for index in reversed(used)).most_common(1)[0][0]
    full = [index for index in used if filled(rows[index]) >= max(width - 1, min(width, 2))]
    numeric = [any(map(looks_numeric, rows[index])) for index in full]
    above_numbers = (
        index for index, *pair in zip(full, numeric, numeric[1:], strict=False) if pair == [False, True]
    )
    return next(above_numbers, full[0])


def pass_over_title(table: Table, title: Rows, names: Collection[str]) -> None:
    """Notes what stands above the header, and refuses it if it could be data."""
    header = list(map(folded, table.header))
    used = [header.index(folded(name)) for name in names if folded(name) in header]
    for number, row in enumerate(title, 1):
        cells = [row[position] for position in used] if len(row) == len(header) else []
        if cells and filled(cells) == len(cells) and looks_numeric(cells[0]):  # the score is named first
            raise DataError(
                f"{table.origin.name}, {table.origin.unit} {number}: this looks like data, but the header is "
                f"below it, on {table.origin.unit} {len(title) + 1}. Put the header first."
            )
    if text := next((cell.strip() for row in title for cell in row if cell.strip()), None):
        lines = counted(len(title), str(table.origin.unit))
        table.note(f"{lines} above the header passed over, beginning {shown(text)}")

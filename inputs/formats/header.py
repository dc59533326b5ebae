"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import TypeAlias

from signoff.errors import DataError
from signoff.inputs.columns.roles import column_names, folded
from signoff.inputs.columns.texts import NO_VALUE, NO_VALUE_WORDS
from signoff.inputs.formats.table import Table
from signoff.inputs.messages import listed, shown
from signoff.phrases import counted

Rows: TypeAlias = Sequence[Sequence[str]]
HEADER_WITHIN = 100  # rows
_LONGEST_NAME = 4000


def looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?\s*", cell))


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def named_in(row: Sequence[str], names: Collection[str]) -> int:
    cells = {folded(cell) for cell in row if len(cell) <= _LONGEST_NAME}
    return sum(not cells.isdisjoint(columns) for columns in _meant_by(tuple(names)))


@lru_cache(maxsize=4)
def _meant_by(names: tuple[str, ...]) -> set[tuple[str, ...]]:
    return {tuple(column_names(name)) for name in names}


def name_the_limit(table: Table, rows_searched: int, names: Collection[str]) -> None:
    """Have the table say how far down its header was sought, if it has none of the names."""
    if rows_searched >= HEADER_WITHIN and not named_in(table.header, names):
        table.limit = f"The header must be within the first {HEADER_WITHIN} {table.origin.unit}s."


def numbered(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def find_header(rows: Rows, names: Collection[str]) -> int:
    """Find the first row with the most of `names`, or else the one most like a header."""
    matches = [named_in(row, names) for row in rows]
    if any(matches):
        best = [index for index, count in enumerate(matches) if count == max(matches)]
        return next((index for index in best if not rows[index][0].startswith("#")), best[0])
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used:
        return 0
    width = Counter(filled(rows[index]) for index in reversed(used)).most_common(1)[0][0]
    full = [index for index in used if filled(rows[index]) >= max(width - 1, min(width, 2))]
    numeric = [any(map(looks_numeric, rows[index])) for index in full]
    above_numbers = [
        index for index, *pair in zip(full, numeric, numeric[1:], strict=False) if pair == [False, True]
    ]
    if numeric[0] and all(numeric[:3]):  # rows of data come first, and a later one only has a gap
        above_numbers = [index for index in above_numbers if set(NO_VALUE_WORDS).isdisjoint(rows[index])]
    return [*above_numbers, *full][0]


def refuse_data_as_header(table: Table, place: int, rows_below: Callable[[], Rows]) -> None:
    """Refuse a header with numbers wherever the rows have them, unless it numbers the columns."""
    numbers = [cell for cell in table.header if looks_numeric(cell)]
    if not numbers:
        return
    rows = [row for row in rows_below() if len(row) == len(table.header)]
    whole = [int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 10]
    counts_up = whole == list(range(min(whole, default=0), min(whole, default=0) + len(numbers)))
    numbering = repeated = False
    for at, title in enumerate(table.header):
        cells = [row[at].strip() for row in rows if row[at].strip() not in NO_VALUE]
        is_gap = title in NO_VALUE and (title or at > 0)  # but pandas gives its index no name
        if cells and not is_gap and all(map(looks_numeric, cells)) != looks_numeric(title):
            return
        numbering |= counts_up and looks_numeric(title) and not any(map(str.isdecimal, cells))
        repeated |= title in cells and not looks_numeric(title)
    if not numbering or repeated:
        raise DataError(
            f"{table.origin.name}, {table.origin.unit} {place}: this looks like data, not a header: "
            f"{listed(table.header)}. If there is none, set header = false in [data]; the columns are "
            'then "0", "1" and so on. If it is the header, set header = true.'
        )


def pass_over_title(table: Table, title: Rows, names: Collection[str]) -> None:
    """Note what stands above the header, and refuse it if it could be data."""
    header = list(map(folded, table.header))
    used = [header.index(folded(name)) for name in names if folded(name) in header]
    for number, row in enumerate(title, 1):
        cells = [row[position] for position in used] if len(row) == len(header) else []
        commented = bool(row) and row[0].startswith("# ")
        has_score = bool(cells) and looks_numeric(cells[0])
        if has_score and filled(cells) == len(cells) and not commented:
            raise DataError(
                f"{table.origin.name}, {table.origin.unit} {number}: this looks like data, but the header is "
                f"below it, on {table.origin.unit} {len(title) + 1}. Put the header first or, if there is "
                "none, set header = false in [data]."
            )
    if text := next((cell.strip() for row in title for cell in row if cell.strip()), None):
        lines = counted(len(title), str(table.origin.unit))
        table.note(f"{lines} above the header passed over, beginning {shown(text)}")

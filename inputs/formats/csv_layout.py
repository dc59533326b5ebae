"""Finds the separator and the header among the first lines of delimited text."""

import csv
import re
from collections.abc import Collection

from signoff.inputs.formats.csv_exact import is_comment, long_fields, records, single_spaced
from signoff.inputs.formats.header import filled, find_header, looks_numeric, named_in

_SEPARATORS = ",;\t| "
_MOST_COLUMNS = 200_000


class Top:
    """The first lines, as one separator divides them."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.separator = separator
        self.lines = [single_spaced(line) for line in lines] if separator == " " else lines

    def record(self, line: int) -> tuple[list[str], int]:
        """Return the fields of the record that starts on a line, and how many lines it takes."""
        if self.lines[line].count(self.separator) > _MOST_COLUMNS:
            return [self.lines[line]], 1
        try:
            with long_fields():
                fields, taken = next(records(self.lines[line:], self.separator), ([], []))
        except csv.Error:
            return self.lines[line].rstrip("\n").split(self.separator), 1
        return fields, len(taken)

    def rows(self, start: int = 0) -> list[list[str]]:
        return [self.record(line)[0] for line in range(start, len(self.lines))]

    def header(self, line: int) -> list[str]:
        fields, taken = self.record(line)
        if self.separator == " " and fields[:1] == ["#"]:  # as NumPy's savetxt writes one
            return fields[1:] if len(fields) - 1 in map(len, self.rows(line + taken)[:1]) else fields
        return ["", *fields] if self._has_row_names(line, line + taken) else fields

    def _has_row_names(self, header: int, first_row: int) -> bool:
        """Say whether rows begin with quoted names that have no header, as R's write.table has them."""
        lines, width = self.lines, len(self.record(header)[0])
        return (
            first_row < len(lines)
            and lines[header][0] == lines[first_row][0] == '"'
            and all(line[0] == '"' for line in lines[first_row:] if line.strip())
            and all(
                len(self.record(line)[0]) == width + 1
                for line in range(first_row, min(first_row + 5, len(lines)))
                if lines[line].strip()
            )
        )


def find_layout(lines: list[str], names: Collection[str], *, headed: bool) -> tuple[Top, int]:
    """Find the separator, and the line from 0 of the header or else of the first row."""
    options = []
    for separator in _SEPARATORS:
        top = Top(lines, separator)
        first = top.record(0)[0]
        plain = headed and len(first) > 1 and not lines[0].startswith("#") and separator != " "
        if plain and named_in(first, names) == len(set(names)) > 0:
            return top, 0
        rows = top.rows()
        at = find_header(rows, names) if headed else _first_row(lines)
        header = top.header(at) if headed else rows[at]
        below = [
            row
            for row, line in zip(rows[at + 1 :], lines[at + 1 :], strict=True)
            if filled(row) and not is_comment(line, row, len(header))
        ]
        even, named = all(len(row) == len(header) for row in below), named_in(header, names) if headed else 0
        # Spaces are in any title, and commas in many a number.
        tabular = even and any(looks_numeric(cell) for row in below or [header] for cell in row)
        divided = len(header) > 1 and (separator != " " or tabular or named > 1)
        numbers = 0 if headed else all(map(looks_numeric, header)) + any(map(looks_numeric, header))
        fit = (
            named if divided or len(header) == 1 else 0,
            divided,
            even,
            numbers,
            -at,
            separator != " ",
            len(header),
        )
        options.append((fit, top, at))
    (_, divided, *_), top, at = max(options, key=lambda option: option[0])
    # In a lone column, a comma can only be a decimal mark.
    return top if divided else Top(lines, "\t"), at


def _first_row(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if not re.match(r"#+\s|\s*$", line)), 0)

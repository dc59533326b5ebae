"""Delimited text: its separator and header are found in the first lines, and it is read block by block."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.printed import has_decimals
from signoff.inputs.formats import text_file
from signoff.inputs.formats.csv_exact import is_comment, long_fields, parse_exactly, records, single_spaced
from signoff.inputs.formats.csv_fast import NumberTypes, parse_regular
from signoff.inputs.formats.footer import without_footer
from signoff.inputs.formats.header import (
    HEADER_WITHIN,
    filled,
    find_header,
    looks_numeric,
    name_the_limit,
    named_in,
    numbered,
    pass_over_title,
    refuse_data_as_header,
)
from signoff.inputs.formats.table import Block, FileOptions, Table, Wanted
from signoff.inputs.formats.text_file import Lines, occurrences, open_lines
from signoff.phrases import counted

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


class CsvFile(Table):
    def __init__(self, path: Path, name: str, options: FileOptions, names: Collection[str]) -> None:
        self.path, self.options = path, options
        with open_lines(path, name, options) as lines:
            first_lines = lines.first(HEADER_WITHIN)
        if not any(map(str.strip, first_lines)):
            raise DataError(f"{name}: the file is empty. It needs a header and a row for each case.")
        top, at = find_layout(first_lines, names, headed=options.header is not False)
        self.separator = top.separator
        super().__init__(Origin(name, "line", self.separator), [])
        if options.header is False:
            self.header, self.skip = numbered(len(top.record(at)[0])), at
            if len(self.header) == 1 and names:  # like a lone array, it is the column that was asked for
                self.header = [next(iter(names))]
        else:
            self.header, self.skip = [cell.strip() for cell in top.header(at)], at + top.record(at)[1]
            if options.header is None:
                refuse_data_as_header(self, at + 1, lambda: top.rows(self.skip))
        name_the_limit(self, len(first_lines), names)
        pass_over_title(self, [top.record(line)[0] for line in range(at)], names)
        self.comments = self.breaks = 0
        self._top = top

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        yield from without_footer(lambda: self._blocks(wanted), self.origin, wanted.numbers)
        if self.comments:
            self.note(f"{counted(self.comments, 'comment line')} passed over")
        if self.breaks:
            self.note(f"{counted(self.breaks, 'line break')} inside quotes read as part of a value")

    def _number_types(self, wanted: Wanted) -> NumberTypes:
        """Return the type of each column whose text is not needed to tell decimals from thousands."""
        if self.separator == ";":
            return {}
        types: NumberTypes = dict.fromkeys(wanted.numbers - wanted.amounts, pl.Float64)
        for at in wanted.numbers & wanted.amounts:
            first = pl.Series(
                [row[at] for row in self._top.rows(self.skip) if at < len(row)], dtype=pl.String
            )
            if (has_decimals(first, ".") & ~first.str.starts_with("-")).any():  # -999.0 may mark a gap
                types[at] = pl.Float64
            elif first.str.contains("^[0-9]*$").all():  # a block with any other value is read as text
                types[at] = pl.Int64
        return types

    def _blocks(self, wanted: Wanted) -> Iterator[Block]:
        width, rows, comments, self.empty_rows = len(self.header), 0, 0, 0
        size = text_file.BLOCK_SIZE * min(1 + len(wanted.used) // 32, 16)
        numbers = self._number_types(wanted)
        with open_lines(self.path, self.origin.name, self.options) as lines:
            for _ in range(self.skip):
                lines.read()
            while (first := lines.count + 1) and (block := _whole_records(lines, size)):
                if self.separator == " ":
                    block = single_spaced(block.decode()).encode()
                length = lines.count + 1 - first
                if regular := parse_regular(block, length, self.separator, width, numbers):
                    frame, places = regular[0], regular[1] + first
                else:
                    frame, places, skipped = parse_exactly(
                        block, lines, first, self.separator, width, self.origin.name
                    )
                    comments += skipped
                rows += len(places)
                yield self.without_empty_rows(frame, places)
            self.comments, self.breaks = comments, lines.count - self.skip - rows - comments


def _whole_records(lines: Lines, size: int) -> bytes:
    """Return a block that ends outside quotes, if such an end is near."""
    parts = [lines.read(size)]
    quotes, added = occurrences(parts[0], '"') if b'"' in parts[0] else 0, 0
    while quotes % 2 and parts[-1] and len(parts) < 1000 and added < text_file.LONGEST_LINE:
        parts.append(lines.read())
        quotes, added = quotes + parts[-1].count(b'"'), added + len(parts[-1])
    return b"".join(parts)

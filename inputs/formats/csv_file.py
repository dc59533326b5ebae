"""Delimited text, read block by block."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.printed import has_decimals
from signoff.inputs.formats import text_file
from signoff.inputs.formats.csv_exact import parse_exactly, single_spaced
from signoff.inputs.formats.csv_fast import NumberTypes, parse_regular
from signoff.inputs.formats.csv_layout import find_layout
from signoff.inputs.formats.footer import without_footer
from signoff.inputs.formats.header import (
    HEADER_WITHIN,
    name_the_limit,
    numbered,
    pass_over_title,
    refuse_data_as_header,
)
from signoff.inputs.formats.table import Block, FileOptions, Table, Wanted
from signoff.inputs.formats.text_file import Lines, occurrences, open_lines
from signoff.phrases import counted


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

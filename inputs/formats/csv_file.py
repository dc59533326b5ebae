"""Delimited text: finds the separator and the header, and then reads block by block."""

import csv
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.formats import text_file
from signoff.inputs.formats.csv_exact import parse_exactly, records
from signoff.inputs.formats.csv_fast import parse_regular
from signoff.inputs.formats.header import HEADER_WITHIN, filled, find_header, named_in, pass_over_title
from signoff.inputs.formats.table import Block, Table
from signoff.inputs.formats.text_file import Lines, not_text, occurrences, open_lines
from signoff.phrases import counted

_SEPARATORS = ",;\t|"


class CsvFile(Table):
    def __init__(self, path: Path, name: str, encoding: str, names: Collection[str]) -> None:
        self.path, self.encoding = path, encoding
        with open_lines(path, name, encoding) as lines:
            top = list(islice(lines, HEADER_WITHIN))
        if not any(map(str.strip, top)):
            raise DataError(f"{name}: the file is empty. It needs a header and a row for each case.")
        if "\0" in top[0]:
            raise not_text(name, encoding)
        self.separator, at = _layout(top, names)
        header, taken = _record(top, at, self.separator)
        self.skip = at + taken
        if _has_row_names(top, at, self.skip, self.separator):
            header = ["", *header]
        super().__init__(Origin(name, "line", self.separator == ";"), [cell.strip() for cell in header])
        pass_over_title(self, [_record(top, line, self.separator)[0] for line in range(at)], names)

    def blocks(self, used: list[int], scores: set[int]) -> Iterator[Block]:
        width, rows = len(self.header), 0
        size = text_file.BLOCK_SIZE * min(1 + len(used) // 32, 16)
        scores = set() if self.origin.semicolons else scores  # the decimal mark is in doubt
        with open_lines(self.path, self.origin.name, self.encoding) as lines:
            for _ in range(self.skip):
                lines.read()
            while (first := lines.count + 1) and (block := _whole_records(lines, size)):
                if regular := parse_regular(block, lines.count + 1 - first, self.separator, width, scores):
                    frame, places = regular[0], regular[1] + first
                else:
                    frame, places = parse_exactly(
                        block, lines, first, self.separator, width, self.origin.name
                    )
                rows += len(places)
                yield self.without_empty_rows(frame, places)
            if breaks := lines.count - self.skip - rows:
                self.note(f"{counted(breaks, 'line break')} inside quotes read as part of a value")


def _whole_records(lines: Lines, size: int) -> bytes:
    """A block that ends outside quotes, if it can be had nearby."""
    parts = [lines.read(size)]
    quotes = occurrences(parts[0], '"') if b'"' in parts[0] else 0
    while quotes % 2 and parts[-1] and len(parts) < 1000:
        parts.append(lines.read())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


def _record(top: list[str], line: int, separator: str) -> tuple[list[str], int]:
    """The fields of the record that starts on a line, and how many lines it takes."""
    try:
        fields, taken = next(records(top[line:], separator), ([], []))
    except csv.Error:
        return top[line].rstrip("\n").split(separator), 1
    return fields, len(taken)


def _layout(top: list[str], names: Collection[str]) -> tuple[str, int]:
    """The separator, and the header's line from 0."""
    options = []
    for separator in _SEPARATORS:
        first = _record(top, 0, separator)[0]
        if len(first) > 1 and named_in(first, names) == len(set(names)) > 0:
            return separator, 0
        rows = [_record(top, line, separator)[0] for line in range(len(top))]
        at = find_header(rows, names)
        even = all(len(row) == len(rows[at]) for row in rows[at:] if filled(row))
        options.append(
            ((named_in(rows[at], names), len(rows[at]) > 1, even, -at, len(rows[at])), separator, at)
        )
    (_, divided, *_), separator, at = max(options, key=lambda option: option[0])
    # In a lone column, a comma can only be a decimal mark.
    return separator if divided else "\t", at


def _has_row_names(top: list[str], header: int, first_row: int, separator: str) -> bool:
    """R's write.table quotes its row names, and gives their column no header."""
    return (
        first_row < len(top)
        and top[header][0] == top[first_row][0] == '"'
        and all(line[0] == '"' for line in top[first_row:] if line.strip())
        and all(
            len(_record(top, line, separator)[0]) == len(_record(top, header, separator)[0]) + 1
            for line in range(first_row, min(first_row + 5, len(top)))
            if top[line].strip()
        )
    )

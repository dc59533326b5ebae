"""Parses a block of CSV with Polars, but only where that is provably right.

Polars pads short rows, and merges rows on a stray quote, without a word. So the block's shape is
worked out from its bytes first, and anything irregular is left to `csv_exact`.
"""

import re
from typing import TypeAlias

import numpy as np
import polars as pl

from signoff.inputs.columns.doubles import needs_its_text
from signoff.inputs.formats.text_file import occurrences
from signoff.metrics.core.cases import Ints

NumberTypes: TypeAlias = dict[int, type[pl.DataType]]  # by position
_QUOTE, _NEWLINE = ord('"'), ord("\n")


def parse_regular(
    block: bytes, lines: int, separator: str, width: int, types: NumberTypes
) -> tuple[pl.DataFrame, Ints] | None:
    """Return every column, and the line of the block on which each row starts, from 0."""
    if b"#" in block and re.search(rb"\n#+[ \n]", b"\n" + block):  # perhaps a comment
        return None
    if b'"' not in block and occurrences(block, separator) == lines * (width - 1):
        starts: Ints | None = np.arange(lines)  # a short row would need a long one, which Polars refuses
    else:
        starts = _row_starts(np.frombuffer(block, np.uint8), ord(separator), width)
    if starts is None:
        return None
    # With a header of our own, no first row can be mistaken for a compression or byte-order mark.
    block = separator.join(map(str, range(width))).encode() + b"\n" + block
    attempts: list[NumberTypes] = [types, {}] if types else [types]  # as numbers, then all as text
    for numbers in attempts:
        schema = {str(at): numbers.get(at, pl.String) for at in range(width)}
        try:
            frame = pl.read_csv(block, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            continue
        if frame.height == len(starts) and not any(needs_its_text(frame[str(at)]) for at in numbers):
            return frame, starts
    return None


def _row_starts(chars: np.ndarray, separator: int, width: int) -> Ints | None:
    is_quote = chars == _QUOTE
    quotes = np.flatnonzero(is_quote)
    if len(quotes) % 2:
        return None
    beside = chars[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]  # index -1 is the last newline
    if ((beside != separator) & (beside != _NEWLINE) & (beside != _QUOTE)).any():
        return None
    marks = np.flatnonzero(is_quote | (chars == separator) | (chars == _NEWLINE))
    kinds = chars[marks]
    quoted = np.logical_xor.accumulate(kinds == _QUOTE)
    line_ends = np.flatnonzero(kinds == _NEWLINE)
    continued = quoted[line_ends]
    if continued.any():
        like_a_row = np.diff(np.cumsum(kinds == separator)[line_ends], prepend=0) == width - 1
        before_blank = np.diff(marks[line_ends]) == 1
        if (continued[:-1] & like_a_row[:-1] & (like_a_row[1:] | before_blank)).any():
            return None  # perhaps rows between two stray quotes
    row_ends = line_ends[~continued]
    fields = np.diff(np.cumsum((kinds == separator) & ~quoted)[row_ends], prepend=0) + 1
    blank = np.diff(marks[row_ends], prepend=-1) == 1
    if ((fields != width) & ~blank).any():
        return None
    return np.concatenate([[0], np.flatnonzero(~continued)[:-1] + 1])

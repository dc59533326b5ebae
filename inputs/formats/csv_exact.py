"""Parses an irregular block of CSV row by row, and names the lines that cannot be read."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.texts import NO_VALUE_WORDS
from signoff.inputs.formats.header import filled, looks_numeric
from signoff.inputs.messages import SHOWN, joined
from signoff.metrics.core.cases import Ints

MOST_LINES = 100_000  # in one record


@contextmanager
def long_fields() -> Iterator[None]:
    """Lift the csv module's limit on a field, which is global and below a document's length."""
    before = csv.field_size_limit(2**26)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def single_spaced(text: str) -> str:
    """Leave one space between columns that were aligned with spaces, and none around them."""
    if not any(padding in text for padding in ("  ", " \n", "\n ", "\t")) and not text.startswith(" "):
        return text
    return re.sub(r'(?m)("[^"]*")|^[ \t]+|[ \t]+$|([ \t])+', lambda gap: gap[1] or " " * bool(gap[2]), text)


def is_comment(line: str, fields: list[str], width: int) -> bool:
    """Say whether a line is a comment. One that could be a case, as with #N/A, is not."""
    if not line.startswith("#"):
        return False
    set_off = bool(re.match(r"#+[ \n]", line))
    wordy = not any(looks_numeric(cell) or cell.strip() in NO_VALUE_WORDS for cell in fields)
    return set_off and wordy if len(fields) == width else set_off or wordy


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each record's fields, and the lines that it took."""
    taken: list[str] = []
    # Spaces after a closing quote, which strict mode would refuse.
    padding = re.compile(f'" +(?=[{separator}\n])' if separator != " " else '" +(?=\n)')

    def feed() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            if len(taken) > MOST_LINES:  # a quote that never closes would swallow the file
                raise csv.Error
            yield padding.sub('"', line) if '" ' in line else line

    for fields in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
        yield fields, taken.copy()
        taken.clear()


def parse_exactly(
    block: bytes, rest: Iterable[str], line: int, separator: str, width: int, name: str
) -> tuple[pl.DataFrame, Ints, int]:
    """Parse a block that starts on `line`. A quoted field that runs past its end reads on in `rest`.

    Returns the rows, the line of each, and how many comments were passed over.
    """
    lines = [text + "\n" for text in block.decode().split("\n")[:-1]]
    end, rows, starts, ragged, comments = line + len(lines), [], [], [], 0
    try:
        with long_fields():
            for fields, taken in records(chain(lines, rest), separator):
                if len(taken) > 1 and _are_rows(taken, separator, width):
                    raise csv.Error
                if len(taken) == 1 and is_comment(taken[0], fields, width):
                    comments += 1
                else:
                    if len(fields) != width and filled(fields):
                        ragged.append(f"line {line} has {len(fields)}")
                    rows.append(fields if len(fields) == width else [""] * width)
                    starts.append(line)
                line += len(taken)
                if line >= end:
                    break
    except csv.Error:
        if not ragged:
            raise DataError(
                f'{name}, line {line}: a quote (") opens a field and does not close it where the field ends. '
                'Remove it, or quote the whole field and write each quote inside as "".'
            ) from None
    if ragged:
        raise DataError(
            f"{name}: ragged rows. The header has {width} fields, but {joined(ragged[:SHOWN], len(ragged))}. "
            f"Complete or remove these rows, and quote any value that holds {separator!r}."
        )
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    return pl.DataFrame(rows, schema, orient="row"), np.array(starts, np.int64), comments


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Say whether a field is really the rows between two stray quotes, such as ditto marks."""
    rows = [line.split(separator) for line in lines if line.strip()]
    return (
        len(rows) > 1
        and all(len(row) == width for row in rows)
        and any(
            all(looks_numeric(cell.strip('"\n')) for cell in column) for column in zip(*rows, strict=True)
        )
    )

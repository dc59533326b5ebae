"""Parses an irregular block of CSV row by row, and names the lines that cannot be read."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.formats.header import filled, looks_numeric
from signoff.inputs.formats.table import Block
from signoff.inputs.messages import SHOWN, joined


@contextmanager
def long_fields() -> Iterator[None]:
    """The csv module's limit is global, and below the length of a document."""
    before = csv.field_size_limit(2**26)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each record's fields, and the lines that it took."""
    taken: list[str] = []
    padding = re.compile(f'" +(?=[{separator}\n])')  # which strict mode would refuse

    def feed() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield padding.sub('"', line) if '" ' in line else line

    for fields in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
        yield fields, taken.copy()
        taken.clear()


def parse_exactly(
    block: bytes, rest: Iterable[str], line: int, separator: str, width: int, name: str
) -> Block:
    """`block` starts on `line`. A quoted field that runs past its end takes lines from `rest`."""
    lines = [text + "\n" for text in block.decode().split("\n")[:-1]]
    end, rows, starts, ragged = line + len(lines), [], [], []
    try:
        with long_fields():
            for fields, taken in records(chain(lines, rest), separator):
                if len(taken) > 1 and _are_rows(taken, separator, width):
                    raise csv.Error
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
    return pl.DataFrame(rows, schema, orient="row"), np.array(starts, np.int64)


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Two stray quotes, such as ditto marks, make one valid field of all the rows between them."""
    rows = [line.split(separator) for line in lines if line.strip()]
    return (
        len(rows) > 1
        and all(len(row) == width for row in rows)
        and any(
            all(looks_numeric(cell.strip('"\n')) for cell in column) for column in zip(*rows, strict=True)
        )
    )

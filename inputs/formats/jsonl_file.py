"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.doubles import needs_its_text
from signoff.inputs.formats import text_file
from signoff.inputs.formats.json_values import DECODER, as_frame, is_nested
from signoff.inputs.formats.table import Block, FileOptions, Table, Wanted
from signoff.inputs.formats.text_file import open_lines
from signoff.inputs.messages import shown

KEYS_WITHIN = 1000  # lines


def holds_nothing(line: str) -> bool:
    """Say whether a line is empty or a comment."""
    return not line.strip() or line.lstrip().startswith(("#", "//"))


class JsonLinesFile(Table):
    def __init__(self, path: Path, name: str, options: FileOptions) -> None:
        super().__init__(Origin(name, "line"), [])
        self.path, self.options = path, options
        keys: dict[str, None] = {}
        with open_lines(path, name, options) as lines:
            for line, text in zip(range(1, KEYS_WITHIN + 1), lines, strict=False):
                record = {} if holds_nothing(text) else self._record(text, line)
                keys |= dict.fromkeys(record)
                self.nested.update(key for key, value in record.items() if is_nested(value))
                if line == KEYS_WITHIN:
                    self.limit = f"A key must first appear within {KEYS_WITHIN:,} lines."
        if not keys:
            raise DataError(f"{name}: the file is empty. It needs a JSON object on a line for each case.")
        self.header = list(keys)

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        keys = {self.header[position]: str(position) for position in wanted.used}
        with open_lines(self.path, self.origin.name, self.options) as lines:
            while (first := lines.count + 1) and (block := lines.read(text_file.BLOCK_SIZE)):
                frame = None
                if not wanted.nested and wanted.numbers:
                    frame = _parse_regular(block, keys, wanted.numbers, pl.Float64)
                if not wanted.nested and frame is None:
                    frame = _parse_regular(block, keys, wanted.numbers, pl.String)
                if frame is not None and frame.height == lines.count + 1 - first:
                    yield frame, np.arange(first, lines.count + 1)
                else:
                    yield self._parse_exactly(block, first, wanted)

    def _parse_exactly(self, block: bytes, first: int, wanted: Wanted) -> Block:
        texts = block.decode().split("\n")[:-1]
        blank = np.array(list(map(holds_nothing, texts)))
        places = np.flatnonzero(~blank) + first
        self.pass_over(np.flatnonzero(blank) + first)
        records = [self._record(texts[line - first], line) for line in places.tolist()]
        columns = {at: [record.get(self.header[at]) for record in records] for at in wanted.used}
        return as_frame(columns, places, self.header, wanted, self.origin), places

    def _record(self, text: str, line: int) -> dict[str, Any]:
        try:
            record = DECODER.decode(text)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DataError(
                f"{self.origin.name}, line {line}: {shown(text.strip())} is not a JSON object. "
                "JSON Lines has one whole {...} on each line, with no commas or brackets between them."
            )
        return record


def _parse_regular(
    block: bytes, keys: dict[str, str], scores: set[int], scores_as: type[pl.DataType]
) -> pl.DataFrame | None:
    """Parse a block with Polars. Return None wherever that may have hidden something."""
    if not block.startswith(b"{"):
        return None
    schema = {key: scores_as if int(position) in scores else pl.String for key, position in keys.items()}
    try:
        frame = pl.read_ndjson(block, schema=schema).rename(keys)
    except pl.exceptions.PolarsError:
        return None
    for key, position in keys.items():
        values = frame[position]
        written = json.dumps(key, ensure_ascii=False).encode()
        mentions = block.count(written)
        if mentions > values.count() and mentions - block.count(written + b": null") > values.count():
            return None  # a repeated key, of which Polars takes the first
        if values.dtype == pl.Float64:
            if needs_its_text(values):
                return None
        # Polars writes a nested value out as text, half a character as NUL, and 1e30 as an integer.
        elif values.str.contains(r"^[\[{]|\x00" + (r"|^-?\d{16}" if int(position) in scores else "")).any():
            return None
    return frame

"""JSON Lines. Values are read as text, so that a late decimal or a stray word cannot be coerced."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.formats import text_file
from signoff.inputs.formats.table import Block, Table
from signoff.inputs.formats.text_file import open_lines
from signoff.inputs.messages import shown

KEYS_WITHIN = 1000  # lines
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# Objects stay tuples of pairs, so that a repeated key is seen. NaN and Infinity are Python's extension.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str, strict=False
)


class JsonLinesFile(Table):
    def __init__(self, path: Path, name: str, encoding: str) -> None:
        super().__init__(Origin(name, "line"), [])
        self.path, self.encoding = path, encoding
        with open_lines(path, name, encoding) as lines:
            top = enumerate(islice(lines, KEYS_WITHIN), 1)
            pairs = [pair for line, text in top if text.strip() for pair in self._pairs(text, line)]
        if not pairs:
            raise DataError(f"{name}: the file is empty. It needs a JSON object on a line for each case.")
        self.header = list(dict(pairs))
        self.nested = {key for key, value in pairs if isinstance(value, list | tuple)}

    def blocks(self, used: list[int], scores: set[int]) -> Iterator[Block]:
        keys = {self.header[position]: str(position) for position in used}
        with open_lines(self.path, self.origin.name, self.encoding) as lines:
            while (first := lines.count + 1) and (block := lines.read(text_file.BLOCK_SIZE)):
                frame = _parse_regular(block, keys, scores)
                if frame is not None and frame.height == lines.count + 1 - first:
                    yield frame, np.arange(first, lines.count + 1)
                else:
                    yield self._parse_exactly(block, first, keys)

    def _parse_exactly(self, block: bytes, first: int, keys: dict[str, str]) -> Block:
        texts = block.decode().split("\n")[:-1]
        blank = np.array([not text.strip() for text in texts])
        places, rows = np.flatnonzero(~blank) + first, []
        self.pass_over(np.flatnonzero(blank) + first)
        for line in places.tolist():
            row: dict[str, str | None] = {}
            for key, value in self._pairs(texts[line - first], line):
                if key in keys and (key in row or isinstance(value, list | tuple)):
                    raise DataError(
                        f"{self.origin.name}, line {line}: {shown(key)} has several values. Give it just one."
                    )
                if key in keys and isinstance(value, str) and _HALF_CHARACTER.search(value):
                    raise DataError(
                        f"{self.origin.name}, line {line}: {shown(value)} is not valid Unicode. Correct it."
                    )
                row[key] = str(value).lower() if isinstance(value, bool) else value
            rows.append([row.get(key) for key in keys])
        return pl.DataFrame(rows, dict.fromkeys(keys.values(), pl.String), orient="row"), places

    def _pairs(self, text: str, line: int) -> tuple[tuple[str, Any], ...]:
        try:
            pairs = _DECODER.decode(text)
        except (ValueError, RecursionError):
            pairs = None
        if not isinstance(pairs, tuple):
            raise DataError(
                f"{self.origin.name}, line {line}: {shown(text.strip())} is not a JSON object. "
                "JSON Lines has one whole {...} on each line, with no commas or brackets between them."
            )
        return pairs


def _parse_regular(block: bytes, keys: dict[str, str], scores: set[int]) -> pl.DataFrame | None:
    """None wherever Polars may have hidden something."""
    if not block.startswith(b"{"):
        return None
    try:
        frame = pl.read_ndjson(block, schema=dict.fromkeys(keys, pl.String)).rename(keys)
    except pl.exceptions.PolarsError:
        return None
    for key, position in keys.items():
        values = frame[position]
        written = json.dumps(key, ensure_ascii=False).encode()
        mentions = block.count(written)
        if mentions > values.count() and mentions - block.count(written + b": null") > values.count():
            return None  # a repeated key, of which Polars takes the first
        # Polars writes a nested value out as text, half a character as NUL, and 1e30 as an integer.
        if values.str.contains(r"^[\[{]|\x00" + (r"|^-?\d{16}" if int(position) in scores else "")).any():
            return None
    return frame

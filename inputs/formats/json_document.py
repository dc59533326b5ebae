"""A table in one JSON document: an array of records, or any form that pandas writes. It is held in memory."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.nested import Unreadable
from signoff.inputs.formats import text_file
from signoff.inputs.formats.header import named_in, numbered
from signoff.inputs.formats.json_values import DECODER, as_frame, is_nested
from signoff.inputs.formats.jsonl_file import JsonLinesFile, holds_nothing
from signoff.inputs.formats.table import Block, FileOptions, Table, Wanted
from signoff.inputs.formats.text_file import open_lines
from signoff.inputs.messages import NO_ROWS, listed, shown

LARGEST = 64_000_000  # characters
Columns: TypeAlias = dict[str, list[Any]]
_SPACE = re.compile(r"\s*")


def open_json(path: Path, name: str, options: FileOptions, names: Collection[str]) -> Table:
    """Open a document, or JSON Lines if the first of several lines holds a whole object."""
    with open_lines(path, name, options, LARGEST) as lines:
        parts: list[str] = []
        filled: list[str] = []
        while len(filled) < 2 and (line := lines.read().decode()):
            parts.append("\n" if holds_nothing(line) else line)
            filled += [line] if not holds_nothing(line) else []
        opens = bool(filled) and filled[0].lstrip().startswith(("[", "{"))
        if not opens or (len(filled) == 2 and re.fullmatch(r"\s*\{.*\}\s*", filled[0], re.S)):
            return JsonLinesFile(path, name, options)
        while sum(map(len, parts)) <= LARGEST and (block := lines.read(text_file.BLOCK_SIZE + 2**16)):
            parts.append(block.decode())
    if sum(map(len, parts)) > LARGEST:
        raise DataError(
            f"{name}: a JSON document of more than {LARGEST:,} characters. Save it as Parquet, or as JSON "
            'Lines: in pandas, to_json(orient="records", lines=True).'
        )
    document = _decoded("".join(parts), name)
    called_lines = bool({".jsonl", ".ndjson"} & {*map(str.lower, path.suffixes)})
    if len(filled) == 1 and isinstance(document, dict) and (called_lines or _is_one_case(document, names)):
        return JsonLinesFile(path, name, options)
    return JsonDocument(document, name, names)


def _decoded(text: str, name: str) -> Any:
    """Decode a document. Several values in a row, as jq prints them, are an array."""
    values, at = [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = DECODER.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{name}, line {min(error.lineno, text.count(chr(10)))}: not valid JSON "
            f"({error.msg.removesuffix(' at')}, column {error.colno}). Correct it, or export it again."
        ) from None
    except RecursionError:
        raise DataError(
            f"{name}: its values are nested too deeply. Save a flat record for each case."
        ) from None
    return values[0] if len(values) == 1 else values


def _is_one_case(document: dict[str, Any], names: Collection[str]) -> bool:
    plain = [key for key, value in document.items() if not is_nested(value)]
    return len(plain) == len(document) or 0 < len(set(names)) == named_in(plain, names)


class JsonDocument(Table):
    def __init__(self, document: Any, name: str, names: Collection[str]) -> None:
        super().__init__(Origin(name, "record"), [])
        self.columns = self._columns(document, names)
        self.header = list(self.columns)
        self.nested = {key for key, values in self.columns.items() if any(map(is_nested, values[:1000]))}

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        columns = {at: self.columns[self.header[at]] for at in wanted.used}
        lengths = {len(values): self.header[at] for at, values in columns.items()}
        if len(lengths) > 1:
            sizes = " and ".join(f"{shown(key)} has {length:,}" for length, key in lengths.items())
            raise DataError(f"{self.origin.name}: {sizes} values. Give one of each for every case.")
        places = np.arange(min(lengths)) + 1
        yield as_frame(columns, places, self.header, wanted, self.origin), places

    def _columns(self, document: Any, names: Collection[str]) -> Columns:
        if isinstance(document, list):
            return self._of_rows(document)
        if not isinstance(document, dict):
            raise self._no_table()
        if repeated := [key for key, value in document.items() if value is Unreadable]:
            raise DataError(f"{self.origin.name}: the key {shown(repeated[0])} is there twice. Keep one.")
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            return self._of_rows(document["data"], [str(title) for title in document["columns"]])
        lists = {key: value for key, value in document.items() if isinstance(value, list)}
        tables = {key: rows for key, rows in lists.items() if rows and isinstance(rows[0], dict)}
        if tables and not named_in(list(lists), names):
            return self._of_one(tables, names)
        if lists:
            return lists
        if not all(isinstance(value, dict) for value in document.values()):
            raise self._no_table()
        inner = dict.fromkeys(key for value in document.values() for key in value)
        by_row = named_in(list(inner), names) - named_in(list(document), names) or len(document) - len(inner)
        if by_row > 0 and not all(key.isdigit() for key in inner):
            return self._of_rows(list(document.values()))
        return {title: [cells.get(key) for key in inner] for title, cells in document.items()}

    def _of_one(self, tables: dict[str, list[Any]], names: Collection[str]) -> Columns:
        """Find the records under a key, beside whatever else the tool wrote."""
        fits = {key: named_in(list(rows[0]), names) for key, rows in tables.items()}
        best = [key for key in tables if fits[key] == max(fits.values())]
        if len(best) > 1:
            raise DataError(
                f"{self.origin.name}: the rows could be under any of {listed(best)}. Keep just one."
            )
        self.note(f"the records under {shown(best[0])} were read")
        return self._of_rows(tables[best[0]])

    def _of_rows(self, rows: list[Any], header: list[str] | None = None) -> Columns:
        if not rows:
            raise DataError(f"{self.origin.name}: {NO_ROWS}")
        if not any(map(is_nested, rows)):
            raise self._no_table()
        kind = list if header or isinstance(rows[0], list) else dict
        header = header or (numbered(len(rows[0])) if kind is list else None)
        for number, row in enumerate(rows, 1):
            if not isinstance(row, kind) or (header and len(row) != len(header)):
                raise DataError(
                    f"{self.origin.name}, record {number}: {shown(row)} is not like the others. "
                    "Give one whole record for each case."
                )
        if header and len(set(header)) < len(header):
            raise DataError(f"{self.origin.name}: two columns have one name. Rename one.")
        if header:
            return {title: [row[at] for row in rows] for at, title in enumerate(header)}
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: [row.get(key) for row in rows] for key in keys}

    def _no_table(self) -> DataError:
        return DataError(
            f"{self.origin.name}: this JSON holds no table. Give an array of records, such as "
            '[{"score": 0.9, "label": 1}], or one such record on each line.'
        )
